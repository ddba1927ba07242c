"""Every kind of outcome, through the same paths."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import cross_val_score
from sklearn.utils import estimator_checks

import mgrgcnn as mg
from mgrgcnn.outcomes.classes import Logistic, Normal, Softmax
from mgrgcnn.outcomes.hazards import GradeHazards, time_hazards
from mgrgcnn.predictor.additive import ridge_path

QUICK = {"n_updates": 10, "random_state": 0}


def follow_up(score, rng, rates=(0.08, 0.1, 0.05)):
    """Drop-out and two causes with constant hazards, and the true risk of the first cause by a time."""
    rates = rates * np.exp(np.outer(score, [0, 1, -0.5]))
    latent, total = rng.exponential(1 / rates).clip(max=[15, 1e9, 1e9]), rates[:, 1:].sum(axis=1)
    y = pd.DataFrame({"time": latent.min(axis=1), "event": latent.argmin(axis=1)})
    return y, lambda time: rates[:, 1] / total * -np.expm1(-time * total)


@pytest.fixture(params=["classes", "ordered", "number", "survival"])
def task(request, X):
    """An estimator, an outcome for it, and how it predicts."""
    rng = np.random.default_rng(0)
    score = (X["age"] - 73) / 7 + rng.normal(size=len(X))
    grades = pd.cut(score, [-np.inf, -0.7, 0.7, np.inf], labels=["CN", "MCI", "AD"])
    return {
        "classes": (mg.MGRGCNN(**QUICK), grades.astype(str), mg.MGRGCNN.predict_proba),
        "ordered": (mg.MGRGCNN(**QUICK), grades, mg.MGRGCNN.predict_proba),
        "number": (mg.MGRGCNNRegressor(**QUICK), 100 + 10 * score, mg.MGRGCNNRegressor.predict),
        "survival": (
            mg.MGRGCNNSurvival(**QUICK),
            follow_up(score, rng)[0],
            lambda m, X: m.predict_risk(X, [2, 5]),
        ),
    }[request.param]


@pytest.mark.parametrize("kind", ["two", "several", "ordered", "number", "survival"])
def test_gradient_and_curvature_are_the_derivatives_of_the_loss(kind):
    rng = np.random.default_rng(0)
    times = follow_up(np.zeros(60), rng)[0].to_numpy()
    outcome, values = {
        "two": (Logistic(), np.arange(60.0) % 2),
        "several": (Softmax(np.zeros(4)), np.arange(60.0) % 4),
        "ordered": (GradeHazards(np.zeros((3, 1)), np.array([2, 0, 3, 1])), np.arange(60.0) % 4),
        "number": (Normal(), rng.normal(5, 3, 60)),
        "survival": (time_hazards(times, 2, 10, (0, 15)), times),
    }[kind]
    labels, weights = outcome.encode(values), rng.random(60)
    outcome, scores = outcome.fitted(labels, weights), rng.normal(size=(5, 60, outcome.n_outputs))
    assert abs(weights @ outcome.gradient(labels, 0 * scores[0])).max() < 0.1
    for function, derivative in [(outcome.loss, outcome.gradient), (outcome.gradient, outcome.curvature)]:
        steps = 1e-5 * np.eye(outcome.n_outputs)
        numeric = [(function(labels, scores + step) - function(labels, scores - step)) / 2e-5 for step in steps]
        np.testing.assert_allclose(derivative(labels, scores), np.stack(numeric, axis=-1), atol=1e-6)


def test_ridge_equals_scikit_learn_for_classes_and_numbers():
    rng = np.random.default_rng(0)
    X, penalties, classes = rng.normal(size=(200, 8)), [100, 3, 0.01], Softmax(np.zeros(3))
    y, same = (X[:, :3] + rng.gumbel(size=(200, 3))).argmax(axis=1), (np.ones((1, 200)), np.ones((1, 8)))
    paths = (
        ridge_path(X, classes, classes.encode(y), *same, penalties),
        ridge_path(X, Normal(), y, *same, penalties),
    )
    for penalty, (several, _), (number, _) in zip(penalties, *paths, strict=True):
        oracle = LogisticRegression(alpha=penalty, tol=1e-10).fit(X, y)
        np.testing.assert_allclose((several[0] - several[0].mean(axis=0))[:, 1:], oracle.coef_, atol=1e-3)
        np.testing.assert_allclose(number[0, 0, 1:], Ridge(penalty).fit(X, y).coef_, atol=1e-3)


def test_it_fits_explains_imputes_and_saves(task, X, tmp_path):
    model, y, predict = task
    y = y.mask(y.index.to_series() < 10, axis=0)
    loaded = mg.load(model.fit(X, y).save(tmp_path / "model"))
    assert type(loaded) is type(model) and np.array_equal(predict(loaded, X), predict(model, X))
    target = "AD" if isinstance(model, mg.MGRGCNN) else None
    assert loaded.impute(X).notna().all(axis=None) and loaded.importance(X, target).index[0] == (
        "feature",
        "age",
    )
    np.testing.assert_allclose(predict(model, X[7:8]), predict(model, X)[7:8], atol=1e-10)


def test_a_weight_is_as_good_as_copies_and_its_scale_is_free(task, X):
    model, y, predict = task
    counts = np.random.default_rng(0).integers(4, size=len(X))
    copies = np.random.default_rng(1).permutation(X.index.repeat(counts))
    weighted = predict(model.fit(X, y, sample_weight=1024 * counts), X)
    np.testing.assert_allclose(weighted, predict(clone(model).fit(X.loc[copies], y.loc[copies]), X))


def test_weights_move_the_risk(X, y):
    risk = mg.MGRGCNN(**QUICK).fit(X, y, sample_weight=1 + 4 * y).predict_proba(X)[:, 1]
    assert abs(np.average(risk, weights=1 + 4 * y) - np.average(y, weights=1 + 4 * y)) < 0.05


class FromClasses(mg.MGRGCNNSurvival):
    """scikit-learn's checks give one column of y, from which we make a time and an event."""

    def fit(self, X, y, sample_weight=None):
        if y is not None and np.ndim(y := np.asarray(y)) == 1:
            y = np.c_[1 + abs(y.astype(float)), np.ones(len(y))]
        return super().fit(X, y, sample_weight=sample_weight)

    def score(self, X, y):
        return self.predict(X).mean()


@estimator_checks.parametrize_with_checks([FromClasses(n_updates=2, random_state=0)])
def test_survival_keeps_the_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [mg.MGRGCNN, mg.MGRGCNNRegressor, FromClasses])
def test_the_column_name_check(kind):
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind(n_updates=2))


def test_risks_are_near_the_truth_and_coherent():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2500, 3)), columns=["tau", "volume", "noise"])
    y, truth = follow_up(X["tau"] - 0.5 * abs(X["volume"]), rng)
    model = mg.MGRGCNNSurvival(random_state=0).fit(X, y)
    first, second = (model.predict_risk(X, [0, 1, 5, 10, 15], cause) for cause in (1, 2))
    assert abs(first[:, 3].mean() - truth(10).mean()) < 0.015 and abs(first[:, 3] - truth(10)).mean() < 0.04
    assert not first[:, 0].any() and (np.diff(first) >= 0).all() and (first + second).max() <= 1 + 1e-12
    assert len(model.plot_risk(X[:3], cause=2).lines) == 3
    with pytest.raises(mg.InputError, match="beyond the follow-up"):
        model.predict_risk(X, [5, 16])
    with pytest.raises(mg.InputError, match="cause should be"):
        model.predict_risk(X, 5, cause=3)


def test_every_form_of_y_gives_one_model_and_follow_up_is_no_feature(X):
    y = follow_up(np.zeros(len(X)), np.random.default_rng(0), rates=(0.1, 0.1, 1e-12))[0]
    expected = mg.MGRGCNNSurvival(**QUICK).fit(X, y).predict(X)
    for same in (y[["event", "time"]], y.to_numpy(), np.rec.fromarrays([y["event"] == 1, y["time"]])):
        assert np.array_equal(mg.MGRGCNNSurvival(**QUICK).fit(X, same).predict(X), expected)
    with pytest.warns(UserWarning, match="'event', 'days'"):
        model = mg.MGRGCNNSurvival(**QUICK).fit(X.assign(event=y["event"], days=365 * y["time"]), y)
    assert np.array_equal(model.predict(X), expected)
    with pytest.warns(UserWarning, match="'time'"):
        assert "time" in mg.MGRGCNN(**QUICK).fit(X.join(y["time"]), y["event"]).dropped_features_
    assert not mg.MGRGCNN(trust="time", **QUICK).fit(X.join(y["time"]), y["event"]).dropped_features_


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda y: y.assign(time=y["time"].mask(y.index == 3, -1)), "time is negative in 1 rows"),
        (lambda y: y.assign(time=y["time"].mask(y.index == 3)), "time is missing"),
        (lambda y: y.assign(event=y["event"].mask(y.index == 3)), "event is missing"),
        (lambda y: y.assign(event=y["event"].mask(y.index == 3, 9)), "Unknown event code"),
        (lambda y: y.assign(event=y["event"].map({0: "a", 1: "b", 2: "b"})), "words in 'event' don't say"),
        (lambda y: y.assign(event=1 + y["event"].clip(upper=1)), "as in R"),
        (lambda y: y.assign(event=0), "no events"),
        (lambda y: y["event"], "two columns"),
    ],
)
def test_bad_follow_up_names_its_cause(X, change, message):
    with pytest.raises(mg.InputError, match=message):
        mg.MGRGCNNSurvival().fit(X, change(follow_up(np.zeros(len(X)), np.random.default_rng(0))[0]))


def test_order_helps_where_classes_have_one():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2200, 15)))
    y = pd.cut(
        X.sum(axis=1) / 2 + rng.logistic(size=2200), [-np.inf, -2, -0.5, 0.5, 2, np.inf], labels=list("ebdac")
    )
    ordered, plain = (mg.MGRGCNN(**QUICK).fit(X[:200], labels[:200]) for labels in (y, y.astype(str)))
    assert ordered.classes_.tolist() == list("abcde")
    assert (
        log_loss(y[200:].astype(str), ordered.predict_proba(X[200:]))
        < log_loss(y[200:].astype(str), plain.predict_proba(X[200:])) - 0.03
    )
    named = mg.MGRGCNN(order=list("ebdac"), **QUICK).fit(X[:200], y[:200].astype(str))
    assert np.array_equal(named.predict_proba(X), ordered.predict_proba(X))


def test_a_number_that_is_nearly_a_line_in_skewed_features():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.lognormal(0, 0.5, (600, 5)))
    y = X @ [3, 2, 1, 0, 0] + rng.normal(0, 0.1, 600)
    assert r2_score(y[400:], mg.MGRGCNNRegressor(random_state=0).fit(X[:400], y[:400]).predict(X[400:])) > 0.99
    assert cross_val_score(mg.MGRGCNNRegressor(**QUICK), X, y, cv=2).min() > 0.98
