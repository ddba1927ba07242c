"""Validating scores and other libraries' models, together and with weights. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import LinearSVC

import mgrgcnn as mg
from mgrgcnn.evaluation import estimates
from mgrgcnn.evaluation.comparison import paired_tests
from mgrgcnn.evaluation.trials import usual_splits
from mgrgcnn.outcomes.classes import read_classes
from mgrgcnn.outcomes.survival import read_times


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(estimates, "N_DRAWS", 30)


def simulate(n=400, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 2)), columns=["a", "b"])
    table["risk"] = expit(1.5 * table["a"] - 1)
    table["points"] = (3 * table["b"] + table["a"]).round()
    return table.assign(outcome=np.where(rng.random(n) < table["risk"], "case", "control"))


def test_columns_and_other_libraries_models_side_by_side(tmp_path):
    training, table = simulate(), simulate(seed=1)
    X, ill = training[["a", "b"]], table["outcome"] == "case"
    models = {
        "risk": "risk",
        "points": "points",
        "logistic": LogisticRegression().fit(X, training["outcome"]),
        "svm": LinearSVC().fit(X, training["outcome"]),
    }
    check = mg.validate(models, table, threshold=0.3)
    scores = [table["risk"], table["points"], models["logistic"].predict_proba(table[["a", "b"]])[:, 0]]
    expected = [
        metrics.roc_auc_score(ill, score)
        for score in [*scores, -models["svm"].decision_function(table[["a", "b"]])]
    ]
    found = check.summary()["estimate"]
    np.testing.assert_allclose(found.xs("auc", level="metric"), expected)
    assert "brier" in found["logistic"] and "brier" not in found["points"]
    paired = check.compare()
    np.testing.assert_allclose(paired["difference"], np.subtract(expected[1:], expected[0]))
    assert paired["high"]["points"] < 0 and paired["p_adjusted"]["logistic"] > 0.05
    assert "Paired tests" in check.report(tmp_path / "several.html").read_text()
    assert "only its ranking" in mg.validate("points", table).report(tmp_path / "points.html").read_text()

    formula = smf.logit("ill ~ a", training.assign(ill=1 * (training["outcome"] == "case"))).fit(disp=False)
    assert mg.validate(formula, table).summary()["estimate"]["auc"] == pytest.approx(expected[0])
    line = LinearRegression().fit(X, training["points"])
    found = mg.validate(line, table, "points", kind="number").summary()["estimate"]["r2"]
    assert found == pytest.approx(line.score(table[["a", "b"]], table["points"]))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("gappy", {}, "'gappy' has no value for 3 rows"),
        ("absent", {}, "absent.*'absent'"),
        (LogisticRegression(), {}, "fitted model"),
        ([], {}, "fitted model"),
        ("risk", {"sample_weight": "a"}, "sample_weight should be positive"),
    ],
)
def test_bad_input_names_its_cause(model, options, message):
    table = simulate().assign(gappy=lambda t: t["risk"].mask(t.index < 3))
    with pytest.raises(mg.InputError, match=message):
        mg.validate(model, table, **options)


@pytest.mark.parametrize("kind", ["two", "three", "causes"])
def test_a_weight_is_as_many_copies_of_a_row(kind):
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 5, 200)
    if kind == "causes":
        outcome, values = read_times(np.c_[rng.integers(1, 20, 200), rng.integers(3, size=200)])
        outcome = outcome.at(10)
        predicted = np.sort(rng.random((200, len(outcome.times) + 1)))
    else:
        outcome, values = read_classes(rng.integers(2 if kind == "two" else 3, size=200))
        predicted = rng.random(200) if kind == "two" else softmax(rng.normal(size=(200, 3)), axis=1)
    for name, metric in (outcome.metrics | outcome.calibration).items():
        copied = metric.function(values.repeat(counts, axis=0), predicted.repeat(counts, axis=0))
        assert metric.function(values, predicted, counts) == pytest.approx(copied, abs=1e-4), name


def test_a_case_cohort_sample_gives_the_whole_cohorts_calibration(tmp_path):
    rng = np.random.default_rng(0)
    rate = 0.005 * rng.lognormal(size=20_000)
    onset, leaves = rng.exponential(1 / rate), rng.uniform(3, 10, 20_000)
    cohort = pd.DataFrame(
        {"years": np.minimum(onset, leaves), "event": onset < leaves, "risk": -np.expm1(-5 * rate)}
    )
    sample = cohort.assign(weight=np.where(cohort["event"], 1, 10))[cohort["event"] | (cohort.index % 10 == 0)]
    check = mg.validate("risk", sample, "event", time="years", horizons=5, sample_weight="weight")
    assert check.summary()["estimate"]["observed_expected_5"] == pytest.approx(1, abs=0.1)
    page = check.report(tmp_path / "page.html").read_text()
    assert "years, by the reverse Kaplan-Meier" in page and "still at risk" in page and "scaled Brier" in page
    with pytest.raises(mg.InputError, match="Give that time as horizons"):
        mg.validate("risk", sample, "event", time="years", horizons=[2, 5])


def test_a_site_with_two_events_moves_no_pooled_slope():
    table = simulate(1500).assign(site=np.resize(["a", "b", "c"], 1500))
    tiny = simulate(40, seed=1).sort_values("risk").assign(site="tiny", outcome=["control"] * 38 + ["case"] * 2)
    check = mg.validate("risk", pd.concat([table, tiny], ignore_index=True), site="site")
    pooled = check.pooled_sites().loc["calibration_slope"]
    assert pooled["sites"] == 3 and pooled["estimate"] == pytest.approx(1, abs=0.15)
    assert check.by_site()["events"]["tiny"].iloc[0] == 2


@pytest.mark.parametrize("ratio", [0.25, None])
def test_an_interval_leaves_out_zero_exactly_when_its_p_value_is_small(ratio):
    rng = np.random.default_rng(0)
    tests = pd.concat(
        paired_tests(pd.DataFrame(rng.normal(rng.normal(0, 2, 6), 1, (15, 6))), 0, ratio, True)
        for _ in range(20)
    )
    assert ((tests["low"] * tests["high"] > 0) == (tests["p_adjusted"] < 0.05)).all()
    assert 0.05 < (tests["p_adjusted"] < 0.05).mean() < 0.9


def test_the_default_number_of_splits_goes_by_size_and_stays_with_a_folder(tmp_path, monkeypatch):
    options = dict(models={"own": LinearRegression()}, n_jobs=1, progress=False, folder=tmp_path)
    table = simulate(60)[["a", "b"]]
    assert len(mg.evaluate(table, "a", **options).splits) == usual_splits(60) > usual_splits(4000)
    monkeypatch.setattr("mgrgcnn.evaluation.study.usual_splits", lambda n: 2)
    assert len(mg.evaluate(table, "a", **options).splits) == usual_splits(60)
