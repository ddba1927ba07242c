"""Real tables of networks, simulated ones with their effect sizes, and R's BDgraph."""

import os
import subprocess
from functools import cache
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from measure import ONE_CORE, real_table, remembered
from scipy.spatial.distance import squareform

import mgrgcnn as mg

WEAKEST = 0.04


def real_nodes(name):
    """The nodes of a real table. Brain measures come with age, sex, site and head size regressed out."""
    if name.startswith("bfi"):
        return real_table("bfi").iloc[:, : 17 if name == "bfi, 17 items" else 25]
    table = real_table("brain_impac").dropna()
    design = pd.get_dummies(table[["age", "sex", "site", "eTIV"]], columns=["sex", "site"]).astype(float)
    design["eTIV"] /= design["eTIV"].std()
    nodes = table.filter(regex="^lh_.*thickness") if name == "brain, one side" else table.iloc[:, 6:]
    return nodes - design.to_numpy() @ np.linalg.lstsq(design, nodes)[0]


@cache
def true_weights(name):
    """A real table's partial correlations, with the weakest set to zero, and no nearer to singular."""
    K = np.linalg.inv(real_nodes(name).dropna().corr())
    every = np.eye(len(K)) - K / np.sqrt(np.outer(K.diagonal(), K.diagonal()))
    kept = np.where(abs(every) < WEAKEST, 0, every)
    return kept * min(1, np.linalg.eigvalsh(every)[-1] / np.linalg.eigvalsh(kept)[-1])


def rows_from(weights, n, rng, items=False):
    """Simulated rows with these partial correlations: Gaussian, or cut into six-point items."""
    covariance = np.linalg.inv(np.eye(len(weights)) - weights)
    z = rng.normal(size=(n, len(weights))) @ np.linalg.cholesky(covariance).T / np.sqrt(covariance.diagonal())
    return pd.DataFrame(np.digitize(z, [-1.5, -0.9, -0.4, 0.2, 0.9]) if items else z).add_prefix("x")


def race_table(case, seed):
    """A table on which we race BDgraph, and its true graph if it is simulated."""
    if case == "Gaussian, 400 x 100":
        truth = mg.datasets.make_network("random", 100, 400, random_state=seed)
        return (truth.data - truth.data.mean()) / truth.data.std(), squareform(truth.graph)
    if case == "items, 400 x 17":
        weights = true_weights("bfi, 17 items")
        return rows_from(weights, 400, np.random.default_rng(seed), items=True), squareform(weights != 0)
    return (real_nodes("bfi") if case == "bfi, 2800 x 25" else real_nodes("bfi, 17 items")[:400]), None


def bdgraph(data, call):
    """BDgraph's edge probabilities, and the processor seconds that `call` took."""
    script = f"""library(BDgraph); set.seed(1); x <- as.matrix(read.csv("x.csv"))
    time <- sum(system.time(fit <- {call})[1:2])
    write.csv(fit$p_links, "p.csv", row.names = FALSE); cat(time)"""
    with TemporaryDirectory() as folder:
        data.to_csv(f"{folder}/x.csv", index=False, na_rep="NA")
        done = subprocess.run(
            ["Rscript", "-e", script], cwd=folder, env=os.environ | ONE_CORE, capture_output=True, check=True
        )
        return squareform(pd.read_csv(f"{folder}/p.csv"), checks=False).tolist(), float(done.stdout.split()[-1])


@remembered
def default_bdgraph(case, seed):
    method = "ggm" if case.startswith("Gaussian") else "gcgm"
    return bdgraph(race_table(case, seed)[0], f"bdgraph(x, method = '{method}', cores = 1, verbose = FALSE)")
