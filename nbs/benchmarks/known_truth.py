"""Simulated tables whose true risks and coefficients are known."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import mgrgcnn as mg

SIGNALS = {
    "linear": lambda x: x[:, :5] @ [0.8, -0.6, 0.5, 0.4, -0.3],
    "curved": lambda x: 1.2 * abs(x[:, 0]) + (x[:, 1] > 0.5) + np.tanh(2 * x[:, 2]) - 1.3,
    "interaction": lambda x: 0.8 * x[:, 0] * x[:, 1] + 0.7 * x[:, 2] - 0.5 * x[:, 3],
    "diffuse": lambda x: x @ np.resize([1, 1, 1, -1, -1, -1], x.shape[1]) / x.shape[1] ** 0.5,
}
HORIZON = 5


def features(n, p, rng):
    """Standard normal columns, of which neighbours have a correlation of 0.3."""
    return rng.normal(size=(n, p)) @ np.linalg.cholesky(0.3 ** abs(np.arange(p) - np.c_[:p])).T


def outcome_and_truth(kind, score, rng):
    """An estimator, a random outcome, and the true value of what `predict_interval` estimates."""
    if kind == "number":
        return mg.MGRGCNNRegressor(), score + rng.normal(size=len(score)), score
    if kind == "survival":
        rates = [0.05, 0.08, 0.03] * np.exp(np.outer(score, [0, 0.7, -0.3]))
        ends, total = rng.exponential(1 / rates).clip(max=[12, 1e9, 1e9]), rates[:, 1:].sum(axis=1)
        y = np.c_[ends.min(axis=1), ends.argmin(axis=1)]
        return mg.MGRGCNNSurvival(), y, rates[:, 1] / total * -np.expm1(-HORIZON * total)
    if kind == "three classes":
        logits = np.outer(score, [-0.6, 0, 0.6])
        y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        return mg.MGRGCNN(), y, softmax(logits, axis=1)[:, 2]
    noisy = score + rng.logistic(size=len(score))
    if kind == "ordered classes":
        return mg.MGRGCNN(order=[0, 1, 2]), np.digitize(noisy, [-0.8, 0.8]), expit(score - 0.8)
    return mg.MGRGCNN(), 1 * (noisy > 0.7), expit(score - 0.7)


def fitted_cohort(kind, signal, n, p, seed, n_new=500):
    """A model with its defaults, new subjects, and their truth. With visits, each repeats their one outcome."""
    rng = np.random.default_rng([seed, n, p])
    x = features(n + n_new, p, rng)
    model, y, truth = outcome_and_truth(kind, SIGNALS[signal](x), rng)
    X = pd.DataFrame(x).add_prefix("x")
    if kind == "visits":
        X = X.loc[X.index.repeat(3)].assign(year=np.tile([0, 1, 2], len(X))).reset_index(names="id")
        y, truth, n = y.repeat(3), truth.repeat(3), 3 * n
        model.set_params(subject="id", visit="year")
    return model.set_params(random_state=seed).fit(X[:n], y[:n]), X[n:], truth[n:]


def gapped_table(scenario, seed, n=400):
    """A complete table, and a copy in which `x`, `smoker` and `site` go missing with `y` and `w`."""
    rng = np.random.default_rng(seed)
    w, x = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], n).T
    if scenario == "skewed":
        x = 1.5 * (np.exp(x / 2) - np.exp(1 / 8))
    smoker = 1 * (0.6 * w + rng.logistic(size=n) > 0.5)
    site = (np.outer(w, [0, 0.5, -0.5]) + rng.gumbel(size=(n, 3))).argmax(axis=1)
    score = 0.5 * x + 0.5 * smoker + np.array([0, 0.5, -0.5])[site] + 0.5 * w
    y = 1 * (score + rng.logistic(size=n) > 0) if scenario == "logistic" else score + rng.normal(size=n)
    complete = pd.DataFrame({"y": y, "w": w, "x": x, "smoker": smoker, "site": np.array(list("abc"))[site]})
    chance = expit(-1.2 + 0.8 * (y - y.mean()) / y.std() + 0.4 * w)
    return complete, complete.mask((rng.random((n, 5)) < chance[:, None]) & (np.arange(5) >= 2))
