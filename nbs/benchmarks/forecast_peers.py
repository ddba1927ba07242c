"""Two real cohorts of visits, the folds on which forecasts are scored, and three other ways to forecast."""

import warnings

import numpy as np
import pandas as pd
from measure import real_table
from sklearn.ensemble import HistGradientBoostingRegressor
from statsmodels.regression.mixed_linear_model import MixedLM

import mgrgcnn as mg

AHEAD = 6  # years
SCORED = {
    "paquid": ["MMSE", "BVRT", "IST", "HIER", "CESD"],
    "pbcseq": ["bili", "chol", "albumin", "alk.phos", "ast", "platelet", "protime"],
}
TRAITS = ["age", "male", "other"]


def cohort(name):
    """Its visits, with `visit` in years from the first, the traits, and no column that tells the future."""
    table = real_table(name)
    if name == "paquid":
        first = table.groupby("ID")["age"].transform("min")
        table = table.assign(id=table["ID"], visit=table["age"] - first, age=first, other=table["CEP"])
    else:
        table = table.assign(male=1 * (table["sex"] == "M"), other=table["trt"])
    return table[["id", "visit", *TRAITS, *SCORED[name]]].sort_values(["id", "visit"], ignore_index=True)


def cut(table, n_known):
    """Each subject's first visits, and those in the years after them."""
    is_known = table.groupby("id").cumcount() < n_known
    last = table["visit"].where(is_known).groupby(table["id"]).transform("max")
    return table[is_known], table[~is_known & (table["visit"] <= last + AHEAD)]


def histories(past, future, columns):
    """For each future visit: the traits, its time, and each column's last value, mean and slope."""
    by_subject = past.groupby("id")
    times = past[columns] * 0 + past[["visit"]].to_numpy()
    t, x = (part - part.groupby(past["id"]).transform("mean") for part in (times, past[columns]))
    slopes = (t * x).groupby(past["id"]).sum() / (t * t).groupby(past["id"]).sum()
    parts = [
        by_subject[["visit", *TRAITS, *columns]].last(),
        by_subject[columns].mean(),
        slopes,
        by_subject.size(),
    ]
    known = pd.concat(parts, axis=1).loc[future["id"]].to_numpy()
    return np.c_[known, future["visit"] - known[:, 0]]


def boosting(training, columns):
    """Gradient boosting for each column, trained on the same task."""
    cuts = [cut(training, n_known) for n_known in range(1, 5)]
    X = np.vstack([histories(past, future, columns) for past, future in cuts])
    y = pd.concat(future[columns] for _, future in cuts)
    settings = {"learning_rate": 0.04, "max_iter": 100, "max_depth": 3, "min_samples_leaf": 30, "max_bins": 63}
    models = [HistGradientBoostingRegressor(**settings).fit(X[y[c].notna()], y[c].dropna()) for c in columns]
    return lambda past, future: np.transpose([m.predict(histories(past, future, columns)) for m in models])


def mixed_models(training, columns):
    """For each column, a level and a slope per person, both of which depend on the traits."""
    centre, scale = training[TRAITS].mean(), training[TRAITS].std()

    def designs(rows):
        line = np.c_[np.ones(len(rows)), rows["visit"] / AHEAD]
        traits = np.c_[np.ones(len(rows)), (rows[TRAITS] - centre) / scale]
        return np.c_[traits, traits * line[:, 1:]], line

    fits = {}
    for name in columns:
        X, line = designs(rows := training.dropna(subset=name))
        with warnings.catch_warnings(action="ignore"):  # a slope's variance may be at zero
            fits[name] = MixedLM(rows[name].to_numpy(), X, rows["id"].to_numpy(), line).fit()

    def predict(past, future, name):
        fit, rows = fits[name], past.dropna(subset=name)
        (X, line), (X_new, line_new) = designs(rows), designs(future)
        same, own = (np.equal.outer(part["id"].to_numpy(), rows["id"].to_numpy()) for part in (rows, future))
        V = line @ fit.cov_re @ line.T * same + fit.scale * np.eye(len(rows))
        weights = np.linalg.solve(V, rows[name] - X @ fit.fe_params)
        return X_new @ fit.fe_params + (line_new @ fit.cov_re @ line.T * own) @ weights

    return lambda past, future: np.transpose([predict(past, future, name) for name in columns])


def last_value(training, columns):
    """The last value, or the cohort's mean if there is none."""
    return lambda past, future: (
        past.groupby("id")[columns].last().fillna(training[columns].mean()).loc[future["id"]]
    )


PEERS = {"the last value": last_value, "mixed models": mixed_models, "boosting": boosting}


def scored(name, seed, peers=PEERS, levels=(0.5, 0.9), **options):
    """A row per forecast cell of three folds of subjects: each method's error in SDs, and our coverage."""
    table, columns, results = cohort(name), SCORED[name], []
    subjects = pd.factorize(table["id"])[0]
    folds = (np.random.default_rng(seed).permutation(subjects.max() + 1) % 3)[subjects]
    for fold in range(3):
        training, test = table[folds != fold], table[folds == fold]
        fitted = {method: fit(training, columns) for method, fit in peers.items()}
        for n_known in range(1, 5):
            past, future = cut(test, n_known)
            truth, sds = future[columns].to_numpy().ravel(), np.tile(table[columns].std(), len(future))
            found = {"id": future["id"].to_numpy().repeat(len(columns)), "column": columns * len(future)}
            found |= {method: (np.ravel(f(past, future)) - truth) / sds for method, f in fitted.items()}
            for level in levels:
                ours = mg.forecast(
                    pd.concat([training, past]), at=future, level=level, random_state=seed, **options
                )
                found["mg.forecast"] = (ours["estimate"] - truth) / sds
                found[f"{level:.0%}"] = (ours["low"] <= truth) & (truth <= ours["high"])
            results.append(pd.DataFrame(found).assign(visits=n_known)[~np.isnan(truth)])
    return pd.concat(results)
