"""Simulated studies in which the groups have one network, each awkward in its own way."""

import numpy as np
import pandas as pd
from measure import real_table
from scipy.signal import lfilter

import mgrgcnn as mg

P = 12


def table_of(values, first, **columns):
    """A table whose first `first` rows are group a."""
    groups = np.where(np.arange(len(values)) < first, "a", "b")
    return pd.DataFrame(values).add_prefix("x").assign(group=groups, **columns)


def rows(rng, n, p=P):
    """From a new random network, with G-Wishart strengths, some of which are very strong."""
    return mg.datasets.make_network("random", p, n, random_state=rng).data.to_numpy(copy=True)


def changing(change):
    """A design of 269 and 85 in which `change` is made to the second group's values."""

    def design(rng):
        values = rows(rng, 354)
        values[269:] = change(values[269:], rng)
        return table_of(values, 269)

    return design


def outliers(rng):
    values = rows(rng, 354)
    values[[0, 300, 301]] += 12
    return table_of(values * np.where(rng.random(values.shape) < 0.01, 10, 1), 269)


def noisy_site(rng):
    values, noisy = rows(rng, 354), rng.random(354) < np.where(np.arange(354) < 269, 0.15, 0.85)
    return table_of(values + noisy[:, None] * rng.normal(1, 1, values.shape), 269, site=1 * noisy)


def items(coarsen):
    """A design whose items follow age, and whose second group is older."""

    def design(rng):
        age = rng.normal(np.where(np.arange(354) < 269, 0, 0.7))
        return table_of(coarsen(rows(rng, 354) + 0.7 * age[:, None]), 269, age=age)

    return design


def paired(rng):
    person, before, after = np.split(rows(rng, 240), 3)
    return table_of(np.r_[person + 0.6 * before, 1 + person + 0.6 * after], 80, id=np.tile(range(80), 2))


def many_rows(rng):
    """Forty autocorrelated series of 60 rows, each subject with a twist of their own."""
    series = lfilter([1], [1, -0.6], rows(rng, 2400).reshape(40, 60, P), axis=1)
    series = series @ (np.eye(P) + rng.normal(0, 0.08, (40, P, P))) + rng.normal(size=(40, 1, P))
    return table_of(series.reshape(-1, P), 25 * 60, id=np.arange(2400) // 60)


def trend(rng):
    age = rng.lognormal(0, 0.5, 250)
    return table_of((rows(rng, 250) + 1) * np.sqrt(age)[:, None], 0).assign(group=age)


def halves(name, n):
    def design(rng):
        table = real_table(name).sample(n, random_state=rng).iloc[:, :25]
        return table.assign(group=np.arange(n) % 2)

    return design


DESIGNS = {
    "equal sizes": lambda rng: table_of(rows(rng, 200), 100),
    "unequal sizes": lambda rng: table_of(rows(rng, 354, 30), 269),
    "other variances": changing(lambda x, rng: x * rng.uniform(1, 5, P)),
    "skew": changing(lambda x, rng: np.exp(x)),
    "outliers": outliers,
    "30% missing in one group": changing(lambda x, rng: np.where(rng.random(x.shape) < 0.3, np.nan, x)),
    "a noisy site": noisy_site,
    "binary items, with age": items(lambda z: 1 * (z > np.linspace(0, 2.2, P))),
    "floor-heavy items, with age": items(lambda z: np.digitize(z, [0.7, 1.2, 1.8])),
    "paired": paired,
    "many rows a subject": many_rows,
    "a trend in age": trend,
    "halves of reinis": halves("reinis", 1841),
    "halves of bfi": halves("bfi", 2800),
}
