"""scikit-survival's models, tuned on the training rows, and its metrics.

It runs in scikit-survival's own environment, where `measure.scikit_survival` calls one function at a time.
"""

import pickle
import sys
from time import perf_counter

import numpy as np
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sksurv.ensemble import GradientBoostingSurvivalAnalysis, RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import (
    brier_score,
    concordance_index_censored,
    cumulative_dynamic_auc,
    integrated_brier_score,
)


def concordance(y, risk):
    event, time = y.dtype.names
    return concordance_index_censored(y[event], y[time], risk)[0]


def tuned_cox(X, y):
    grid = {"alpha": np.logspace(-1, 3, 5)}
    return (
        GridSearchCV(CoxPHSurvivalAnalysis(), grid, cv=KFold(3, shuffle=True, random_state=0))
        .fit(X, y)
        .best_estimator_
    )


def tuned_forest(X, y):
    forests = (
        RandomSurvivalForest(50, min_samples_leaf=leaf, oob_score=True, low_memory=True, random_state=0).fit(
            X, y
        )
        for leaf in (5, 15, 45)
    )
    best = max(forests, key=lambda forest: forest.oob_score_)
    return best.set_params(n_estimators=200, oob_score=False, low_memory=False).fit(X, y)


def tuned_boosting(X, y):
    booster = GradientBoostingSurvivalAnalysis(
        n_estimators=200, max_depth=2, subsample=0.5, min_samples_leaf=10, random_state=0
    )
    X_fit, X_held, y_fit, y_held = train_test_split(X, y, random_state=0)
    stages = list(booster.fit(X_fit, y_fit).staged_predict(X_held))[19::20]
    return booster.set_params(
        n_estimators=20 * (1 + int(np.argmax([concordance(y_held, risk) for risk in stages])))
    ).fit(X, y)


def curves(name, X, y, X_test, times):
    """A tuned model's survival function: a row for each of `X_test`, and a column for each of `times`."""
    model = {"cox": tuned_cox, "forest": tuned_forest, "boosting": tuned_boosting}[name](X, y)
    return np.array([curve(times) for curve in model.predict_survival_function(X_test)])


def forest_seconds(X, y):
    start = perf_counter()
    RandomSurvivalForest(100, min_samples_leaf=15, low_memory=True).fit(X, y)
    return perf_counter() - start


def scores(y, ranking, risks, times):
    return {"C": concordance(y, ranking), "IBS": integrated_brier_score(y, y, 1 - risks, times)}


def censored_metrics(y, risks, times):
    """Every metric, with only equal risks counted as tied."""
    event, time = y.dtype.names
    return {
        "C": concordance_index_censored(y[event], y[time], risks[:, -1], tied_tol=0)[0],
        "AUC": cumulative_dynamic_auc(y, y, risks, times, tied_tol=0)[0],
        "Brier": brier_score(y, y, 1 - risks, times)[1],
        "integrated Brier": integrated_brier_score(y, y, 1 - risks, times),
    }


if __name__ == "__main__":
    pickle.dump(globals()[sys.argv[1]](*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
