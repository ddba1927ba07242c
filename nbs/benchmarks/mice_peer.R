# Rscript mice_peer.R SCENARIO [METHOD]: imputes each table of tables.csv with mice, set up as its manual advises,
# and writes the five completed copies of each to completed.csv. It prints the processor seconds that mice took.
suppressMessages(library(mice))
set.seed(0)
arguments <- commandArgs(TRUE)

visits <- function(t) {
  t$both <- t$gene * t$visit
  predictors <- make.predictorMatrix(t)
  predictors[, "id"] <- -2
  predictors[c("score", "marker"), "visit"] <- 2 # a random slope
  predictors["gene", c("visit", "both")] <- 0
  predictors[c("id", "visit", "both"), ] <- 0
  method <- c(id = "", visit = "", gene = "2lonly.pmm", score = arguments[2], marker = arguments[2],
              both = "~I(gene * visit)")
  if (arguments[2] == "2l.norm") predictors[predictors == 1 & row(predictors) > 3] <- 2 # it has no fixed effects
  mice(t, method = method, predictorMatrix = predictors, printFlag = FALSE)
}

follow_up <- function(t) { # White and Royston: the event and the cumulative hazard, in place of the time
  t$hazard <- nelsonaalen(t, time, event)
  predictors <- make.predictorMatrix(t)
  predictors[, "time"] <- 0
  mice(t, predictorMatrix = predictors, printFlag = FALSE)
}

skipped <- function(t) { # those who don't smoke have no cigarettes
  t$cigarettes[t$smoker %in% 0] <- 0
  predictors <- make.predictorMatrix(t)
  predictors["smoker", "cigarettes"] <- 0
  post <- make.post(t)
  post["cigarettes"] <- "imp[[j]][data$smoker[!r[, j]] == 0, i] <- 0"
  mice(t, predictorMatrix = predictors, post = post, printFlag = FALSE)
}

tables <- read.csv("tables.csv")
seconds <- system.time(completed <- lapply(split(tables, tables$seed), function(t) {
  imputed <- suppressWarnings(get(arguments[1])(t[names(t) != "seed"]))
  cbind(seed = t$seed[1], complete(imputed, "long"))
}))
write.csv(do.call(rbind, completed), "completed.csv", row.names = FALSE)
cat(sum(seconds[1:2]))
