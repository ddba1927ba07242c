"""scikit-survival's models, tuned on the training rows, and its metrics. It is a peer, and no dependency."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sksurv.ensemble import GradientBoostingSurvivalAnalysis, RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored, integrated_brier_score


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


class Tuned(BaseEstimator):
    """One of the three, as `SurvivalBaseline` takes it."""

    def __init__(self, name):
        self.name = name

    def fit(self, X, y):
        self.model_ = {"cox": tuned_cox, "forest": tuned_forest, "boosting": tuned_boosting}[self.name](X, y)
        self.unique_times_ = self.model_.unique_times_
        return self

    def predict_survival_function(self, X, return_array):
        return self.model_.predict_survival_function(X, return_array=return_array)


def scores(model, training, test):
    """Harrell's C, and the Brier score integrated from the 10th to the 80th percentile of the test times."""
    X, X_test = (table.drop(columns=["id", "time", "event"]) for table in (training, test))
    y, y_test = (np.rec.fromarrays([table["event"] == 1, table["time"]]) for table in (training, test))
    times = np.linspace(*test["time"].quantile([0.1, 0.8]), 20)
    risks = model.fit(X, y).predict_risk(X_test, times)
    return {
        "C": concordance(y_test, model.predict(X_test)),
        "IBS": integrated_brier_score(y_test, y_test, 1 - risks, times),
    }
