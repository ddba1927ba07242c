# Writes msm.csv and msm.json: simulated records of illness and death, and what R's msm makes of them.
# Run it from this folder: Rscript write_msm.R
library(msm)
set.seed(1)
n <- 300
x <- round(rnorm(n), 2)
onset <- rexp(n, 0.08 * exp(0.6 * x))
death <- rexp(n, 0.05 * exp(0.2 * x))
death <- round(ifelse(onset < death, onset + rexp(n, 0.15 * exp(0.2 * x)), death), 3) + 0.0005
leaves <- rexp(n, 0.05)
records <- do.call(rbind, lapply(1:n, function(i) {
  visits <- seq(0, 12, 2)
  visits <- visits[visits < min(death[i], leaves[i])]
  data.frame(
    x = x[i], last_well = max(visits[visits < onset[i]]), first_ill = c(visits[visits >= onset[i]], NA)[1],
    last_alive = min(death[i], 13), died = as.integer(death[i] < 13)
  )
}))
write.csv(records, "msm.csv", row.names = FALSE, na = "")

# State 1 is well, 2 is ill, 3 is dead, and 99 is alive in either state.
seen <- do.call(rbind, lapply(1:n, function(i) with(records[i, ], {
  last <- if (died) 3 else if (is.na(first_ill)) 99 else 2
  rows <- data.frame(id = i, x = x, time = c(0, last_well, first_ill, last_alive), state = c(1, 1, 2, last))
  unique(rows[!is.na(rows$time), ])
})))
fit <- msm(
  state ~ time, id, seen, qmatrix = rbind(c(0, 0.1, 0.05), c(0, 0, 0.1), c(0, 0, 0)), covariates = ~x,
  center = FALSE, deathexact = 3, censor = 99, censor.states = c(1, 2), control = list(reltol = 1e-14, fnscale = 1000)
)
moves <- cbind(c(1, 1, 2), c(2, 3, 3))
as_json <- function(values) paste0("[", paste(sprintf("%.12g", values), collapse = ", "), "]")
writeLines(sprintf(
  '{"version": "%s", "loss": %.12g, "log_hazards": %s, "slopes": %s, "states_at_8": %s}',
  packageVersion("msm"), fit$minus2loglik / 2, as_json(fit$Qmatrices$logbaseline[moves]),
  as_json(fit$Qmatrices$x[moves]), as_json(pmatrix.msm(fit, 8, covariates = list(x = 0))[1, ])
), "msm.json")
