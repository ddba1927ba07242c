"""Simulated tables that have structure, with cells missing at random, and the analysis of each."""

import numpy as np
import pandas as pd
from scipy.special import expit


def visits(seed, n=200):
    """Four yearly visits. Low scorers drop out, and the gene is more often unknown in those who start low."""
    rng = np.random.default_rng(seed)
    gene, year = 1 * (rng.random((n, 1)) < 0.4), np.arange(4)
    level, slope = rng.multivariate_normal([0, 0], [[4, 0.2], [0.2, 0.25]], n).T[:, :, None]
    score = 25 - 2 * gene + level + (-1 - 0.5 * gene + slope) * year + rng.normal(size=(n, 4))
    marker = np.exp(0.3 * gene - 0.1 * level + rng.normal(0, 0.3, (n, 1)) + rng.normal(0, 0.2, (n, 4)))
    columns = {"id": np.arange(n).repeat(4), "visit": np.tile(year, n), "gene": gene.repeat(4)}
    complete = pd.DataFrame(columns | {"score": score.ravel(), "marker": marker.ravel()})
    leaves = rng.random((n, 3)) < expit(-1.7 - 0.35 * (score[:, :3] - 24 + year[:3]))
    left = np.c_[np.zeros(n, bool), leaves.cumsum(axis=1) > 0].ravel()
    unknown = (rng.random(n) < expit(-1.3 - 0.3 * (score[:, 0] - 24))).repeat(4)
    gone = {"gene": unknown, "score": left, "marker": left | (rng.random(4 * n) < 0.2)}
    return complete, complete.assign(**{name: complete[name].mask(rows) for name, rows in gone.items()})


def follow_up(seed, n=500):
    """A log hazard ratio of 1 for `x`, 40% of which is missing, more often after an event or a high `z`."""
    rng = np.random.default_rng(seed)
    x, z = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], n).T
    ends = np.c_[rng.exponential(10, n).clip(max=8), rng.exponential(5 / np.exp(x + 0.5 * z))]
    complete = pd.DataFrame({"time": ends.min(axis=1), "event": ends.argmin(axis=1), "x": x, "z": z})
    gone = rng.random(n) < expit(-0.9 + 0.9 * complete["event"] + 0.5 * z)
    return complete, complete.assign(x=complete["x"].mask(gone))


def skipped(seed, n=500):
    """Only smokers have cigarettes. Their number goes missing with the score, and the gate at random."""
    rng = np.random.default_rng(seed)
    age = rng.normal(size=n)
    smoker = 1 * (rng.logistic(size=n) > 0.4 + 0.5 * age)
    cigarettes = rng.gamma(5, 3.2 * np.exp(0.15 * age)).round().clip(1)
    score = 0.5 * age + smoker * (0.5 + 0.1 * (cigarettes - 16)) + rng.normal(size=n)
    columns = {"smoker": smoker, "cigarettes": np.where(smoker, cigarettes, np.nan), "age": age, "score": score}
    complete = pd.DataFrame(columns)
    gone = {"cigarettes": rng.random(n) < expit(-1.2 + 0.7 * score), "smoker": rng.random(n) < 0.1}
    return complete, complete.assign(**{name: complete[name].mask(rows) for name, rows in gone.items()})


def wide_visits(n, p=563, seed=0):
    """Three visits of `p` columns that share ten causes, with a tenth of the cells missing."""
    rng = np.random.default_rng(seed)
    loadings, year = rng.normal(0, 0.3, (10, p)), np.arange(3)[:, None]
    level, slope = (rng.normal(size=(n, 1, 10)) @ loadings + rng.normal(0, 0.5, (n, 1, p)) for _ in range(2))
    noise = rng.normal(0, 0.2, (n, 3, 10)) @ loadings + rng.normal(0, 0.4, (n, 3, p))
    complete = pd.DataFrame((level + 0.2 * slope * year + noise).reshape(-1, p)).add_prefix("x")
    keys = pd.DataFrame({"id": np.arange(n).repeat(3), "visit": np.tile(np.arange(3), n)})
    return keys.join(complete), keys.join(complete.mask(rng.random(complete.shape) < 0.1))
