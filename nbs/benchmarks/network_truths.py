"""Real tables of networks, simulated ones with their effect sizes, and R's BDgraph."""

import os
import subprocess
from functools import cache
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from measure import ONE_CORE, in_new_process, real_table, remembered, timed
from scipy.spatial.distance import squareform

import mgrgcnn as mg

WEAKEST = 0.04
RACES = ["Gaussian, 400 x 100", "items, 400 x 17", "bfi, 400 x 17", "bfi, 2800 x 25"]


def real_nodes(name):
    """The nodes of a real table. Brain measures come with age, sex, site and head size regressed out."""
    if name == "genes":
        return real_table("gene_expression")
    if name == "proteins":
        return mg.datasets.load_alzheimer_csf().loc[:, :"Ab_42"].iloc[:, -30:]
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
    """BDgraph's default run. On the whole of bfi, its time is that of a fiftieth of the run, times 50."""
    method, part = "ggm" if case.startswith("Gaussian") else "gcgm", 50 if "2800" in case else 1
    call = f"bdgraph(x, method = '{method}', iter = {5000 // part}, cores = 1, verbose = FALSE)"
    probabilities, seconds = bdgraph(race_table(case, seed)[0], call)
    return probabilities, part * seconds


@remembered
def thousand_variables(seed):
    return in_new_process(
        f"truth = mg.datasets.make_network('random', 1000, 400, random_state={seed})",
        "net = mg.BDMCMC(random_state=0).fit(truth.data)",
        "net.summary()[['sweeps', 'chains agree', 'largest difference']], "
        "area=mg.score_graph(net.edge_probabilities_, truth.graph)['average_precision']",
    )


@remembered
def first_fit():
    """The seconds of a first fit, of a first comparison after it, and of that fit in the next process."""
    fit = "mg.BDMCMC().fit(table)"
    compare = (
        "mg.compare_networks(pd.DataFrame(table).assign(group=[0, 1] * 100), model=mg.BDMCMC(n_sweeps=20))"
    )
    with TemporaryDirectory() as folder:
        setup = f"import os, numpy as np, pandas as pd; os.environ['NUMBA_CACHE_DIR'] = {folder!r}; "
        setup += "table = np.random.default_rng(0).normal(size=(200, 10))"
        calls = {"first fit": fit, "first comparison": compare, "a later fit": fit}
        return {name: in_new_process(setup, call)["seconds"] for name, call in calls.items()}


@remembered
def questionnaire_comparisons():
    def compare(n_items, n, **settings):
        table = real_table("bfi").iloc[: 2 * n, :n_items].assign(group=np.arange(2 * n) % 2)
        return mg.compare_networks(table, progress=False, **settings)

    compare(4, 50, model=mg.BDMCMC(n_sweeps=40))
    runs = {
        size: timed(lambda size=size: compare(*size)) for size in [(8, 150), (12, 300), (20, 200), (20, 500)]
    }
    return [
        {"items": p, "rows in each": n, "seconds": seconds, "warnings": len(groups.warnings)}
        for (p, n), (groups, seconds) in runs.items()
    ]


@remembered
def slides_study():
    facts = """dict(groups.seconds, **{
    name: f"area {mg.score_graph(net.edge_probabilities_, study.partial_correlations[name] != 0).iloc[1]:.2f}; "
    f"after {net.n_sweeps_} sweeps the chains differ by up to {net.max_difference_:.2f}"
    for name, net in groups.networks.items()})"""
    work = "groups = mg.compare_networks(study.table, covariates=['age', 'sex', 'education', 'site'])"
    return in_new_process("study = mg.datasets.make_brain_study()", work, facts)
