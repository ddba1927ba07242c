"""Contributions, effects and intervals, for every kind of outcome. All data are simulated."""

import json
from functools import cache
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import mgrgcnn as mg
from mgrgcnn.cli import main
from mgrgcnn.cli.scoring import complete_table

pytestmark = pytest.mark.filterwarnings("ignore::mgrgcnn.data.encoding.OddRows")
KINDS = ["binary", "classes", "ordered", "number", "survival", "visits"]
SAVED = Path(__file__).parent / "saved"


@cache
def fitted(kind):
    """A model and its table, in which `tau` raises the outcome and interacts with `age`."""
    rng, n = np.random.default_rng(0), 240
    age, noise = rng.normal(size=(2, n))
    tau = 0.5 * age + rng.normal(size=n)
    X = pd.DataFrame({"age": 70 + 8 * age, "sex": rng.choice(["F", "M"], n), "tau": 300 + 50 * tau})
    X["site"], X["noise"] = rng.choice(["north", "south", "$east$"], n), np.where(noise > 1, np.nan, noise)
    score = 1.5 * tau + tau * age / 2 + rng.normal(size=n)
    ends = rng.exponential(np.c_[np.full(n, 15), 8 * np.exp(-score / 2), np.full(n, 20)])
    if kind == "visits":
        X = X.assign(id=np.arange(n) // 3, year=np.arange(n) % 3).sample(frac=1, random_state=0)
    model, y = {
        "binary": (mg.MGRGCNN(), np.where(score > 0.5, "case", "control")),
        "classes": (mg.MGRGCNN(), np.digitize(score, [-1, 1])),
        "ordered": (mg.MGRGCNN(order=[0, 1, 2]), np.digitize(score, [-1, 1])),
        "number": (mg.MGRGCNNRegressor(), 1000 + 100 * score),
        "survival": (mg.MGRGCNNSurvival(), np.c_[ends.min(axis=1), ends.argmin(axis=1)]),
        "visits": (mg.MGRGCNN(subject="id", visit="year"), 1 * (score[X.index] > 0)),
    }[kind]
    return model.set_params(n_updates=40, random_state=0).fit(X, y), X


def on_link(kind, X, target=None):
    """The prediction on the link's scale, from the public predictions."""
    model = fitted(kind)[0]
    if kind == "number":
        return model.predict(X)
    if kind == "survival":
        risks = np.array([model.predict_risk(X, model.likelihood_.cuts, cause) for cause in (1, 2)])
        return np.log(np.diff(risks[(target or 1) - 1]) / (1 - risks.sum(axis=0))[:, 1:]).mean(axis=1)
    p = model.predict_proba(X)
    if kind == "ordered":
        return (logit(1 - p[:, 0]) + np.log(p[:, 2] / p[:, 1])) / 2
    own = model.classes_.tolist().index(model.positive_ if target is None else target)
    return np.log(p[:, own]) - np.log(p).mean(axis=1) if kind == "classes" else logit(p[:, own])


def interval(model, X, level=0.9):
    return model.predict_interval(X, level, **({"time": 3} if isinstance(model, mg.MGRGCNNSurvival) else {}))


@pytest.mark.parametrize("kind", KINDS)
def test_contributions_add_up_in_a_loaded_model(kind, tmp_path):
    model, X = fitted(kind)
    loaded = mg.load(model.save(tmp_path / "model"))
    np.testing.assert_allclose(loaded.baseline_ + loaded.explain(X).sum(axis=1), on_link(kind, X), atol=1e-4)
    pd.testing.assert_frame_equal(interval(loaded, X), interval(model, X))
    pd.testing.assert_frame_equal(loaded.effect("tau"), model.effect("tau"))


@pytest.mark.parametrize(("kind", "target"), [("binary", "control"), ("classes", 0), ("survival", 2)])
def test_contributions_add_up_for_another_target(kind, target):
    model, X = fitted(kind)
    total = model.baseline(target) + model.explain(X, target).sum(axis=1)
    np.testing.assert_allclose(total, on_link(kind, X, target), atol=1e-4)


def test_a_visit_is_explained_by_its_past_and_not_its_future():
    model, X = fitted("visits")
    parts, early = model.explain(X), X["year"] < 2
    pd.testing.assert_frame_equal(parts[early], model.explain(X[early]))
    assert ((parts["graph", "visits"].abs() < 1e-12) == (X["year"] == 0)).all()


@pytest.mark.parametrize("name", ["default", "feature_graph", "no_graphs"])
def test_a_model_of_format_1_explains_but_has_no_intervals(name):
    stored = json.loads((SAVED / "format_1.json").read_text())
    model, rows = mg.load(SAVED / f"format_1_{name}.mgrgcnn"), pd.DataFrame(stored["rows"])
    total = model.baseline_ + model.explain(rows).sum(axis=1)
    np.testing.assert_allclose(expit(total), stored[name]["risk"], atol=1e-6)
    assert np.ptp(model.plot_effect("mri_0").lines[0].get_ydata()) > 0
    with pytest.raises(mg.InputError, match="version 0.1"):
        model.predict_interval(rows)


@pytest.mark.parametrize("kind", KINDS)
def test_an_effect_is_the_change_in_a_usual_subjects_prediction(kind):
    model, X = fitted(kind)
    effect, usual = model.effect("tau"), {**X.mode().iloc[0], **X.mean(numeric_only=True)}
    rows = pd.DataFrame([usual] * (1 + len(effect))).assign(tau=[usual["tau"], *effect.index])
    link = on_link(kind, rows.assign(id=rows.index) if kind == "visits" else rows)
    np.testing.assert_allclose(effect["effect"], link[1:] - link[0], atol=1e-4)
    assert effect["low"].iloc[80] > 0 > effect["high"].iloc[20]
    assert model.effect("noise").eval("low <= 0 <= high").mean() > 0.5


def test_a_plot_has_the_features_units_and_no_ones_value():
    model, X = fitted("binary")
    curve, rug = (line.get_xdata() for line in model.plot_effect("tau").lines[:2])
    assert X["tau"].min() < min(curve) == rug[0] < 250 < 350 < max(curve) < X["tau"].max()
    assert len(rug) == len(X) // 10 and not np.isclose(rug[:, None], X["tau"], rtol=1e-7).any()
    assert len(model.plot_effect("site").get_xticklabels()) == 3
    plt.close("all")


@pytest.mark.parametrize("kind", KINDS)
def test_intervals_are_nested_around_the_prediction(kind):
    model, X = fitted(kind)
    narrow, wide = (interval(model, X, level).to_numpy().T for level in (0.5, 0.95))
    assert (np.diff([wide[1], narrow[1], narrow[0], narrow[2], wide[2]], axis=0) > 0).all()
    if kind == "survival":
        np.testing.assert_allclose(narrow[0], model.predict_risk(X, 3)[:, 0])
    elif kind == "number":
        np.testing.assert_allclose(narrow[0], model.predict(X))
    else:
        np.testing.assert_allclose(
            narrow[0], model.predict_proba(X)[:, model.classes_ == model.positive_][:, 0]
        )


def test_intervals_cover_the_true_risk_and_narrow_with_more_subjects():
    rng, covered, widths = np.random.default_rng(0), [], []
    for seed, n in enumerate([200] * 12 + [1000] * 2):
        X = rng.normal(size=(n + 300, 8))
        truth = expit(X[:, 0] - 0.6 * X[:, 1] + abs(X[:, 2]) + 0.3 * X[:, 3] * X[:, 4] - 1)
        model = mg.MGRGCNN(random_state=seed).fit(X[:n], rng.random(n) < truth[:n])
        _, low, high = model.predict_interval(X[n:]).to_numpy().T
        covered.append(np.mean((low < truth[n:]) & (truth[n:] < high)))
        widths.append(np.mean(high - low))
    assert 0.85 < np.mean(covered) < 0.95 and widths[-1] < 0.8 * np.mean(widths[:12])


def test_a_model_with_a_validation_mask_has_intervals(X, y):
    model = mg.MGRGCNN(n_updates=10, random_state=0).fit(X, y, validation=X.index % 3 == 0)
    assert model.predict_interval(X).eval("0 < low < risk < high < 1").all()


def test_bad_arguments_are_refused():
    model, X = fitted("survival")
    for message, call in {
        "level should be": lambda: model.predict_interval(X, 90, time=3),
        "time=5": lambda: model.predict_interval(X),
        "beyond the follow-up": lambda: model.predict_interval(X, time=1e6),
        "'Tau' isn't a feature": lambda: model.plot_effect("Tau"),
    }.items():
        with pytest.raises(mg.InputError, match=message):
            call()


@pytest.mark.parametrize("kind", KINDS)
def test_a_scored_table_has_the_models_intervals_and_contributions(kind):
    model, X = fitted(kind)
    result = complete_table(
        X, model, horizons=[1, 3] if kind == "survival" else None, interval=0.9, explain=True
    )
    last = {"classes": "low_risk_2", "ordered": "low_risk_2", "survival": "low_risk_3"}.get(kind, "low")
    np.testing.assert_allclose(result.predictions[last].astype(float), interval(model, X)["low"])
    total = result.explanations.loc[:, "baseline":].sum(axis=1)
    np.testing.assert_allclose(total, on_link(kind, X), atol=1e-4)


def test_the_command_writes_both(cohort, tmp_path):
    cohort.to_csv(path := tmp_path / "cohort.csv", index=False)
    assert main(["predict", str(path), "--interval", "--explain", "--out", str(tmp_path)]) == 0
    predictions, parts = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("predictions", "explanations"))
    assert predictions.eval("low < risk < high").all() and parts["id"].equals(cohort["id"])
    np.testing.assert_allclose(expit(parts.loc[:, "baseline":].sum(axis=1)), predictions["risk"], atol=1e-4)
