"""Validating and recalibrating a frozen model, and a study's verdict. All data are simulated."""

from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import logit
from sklearn import metrics
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from statsmodels.duration.survfunc import CumIncidenceRight
from statsmodels.stats.multitest import multipletests

import mgrgcnn as mg
from mgrgcnn.cli import main
from mgrgcnn.core.parallel import stratified_split
from mgrgcnn.evaluation.study import Study
from mgrgcnn.evaluation.trials import Trial
from mgrgcnn.outcomes.classes import TwoClasses
from mgrgcnn.outcomes.metrics import calibration_intercept

FEATURES = ["age", "marker", "other"]
OUTCOMES = {"binary": "status", "classes": "grade", "number": "score", "survival": ["years", "fate"]}
ESTIMATORS = {"number": mg.MGRGCNNRegressor, "survival": mg.MGRGCNNSurvival}
QUESTION = {"binary": "", "classes": "_AD", "number": "", "survival": "_5"}
every_kind = pytest.mark.parametrize("kind", OUTCOMES)


def simulate(n=300, seed=0, shift=0.0, strength=1.0):
    """The event, "case", sorts first."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(-2, 2, (n, 2)), columns=["marker", "other"])
    signal = shift + strength * table["marker"]
    liability = signal + rng.logistic(size=n)
    latent = rng.exponential(np.c_[np.full(n, 15), 12 * np.exp(-signal), np.full(n, 25)])
    return table.assign(
        id=[f"patient-{seed}-{k}" for k in range(n)],
        age=rng.uniform(60, 90, n),
        site=rng.choice(["<b>north", "$x_$"], n),
        status=np.where(liability > 0, "case", "control"),
        grade=pd.cut(liability, [-np.inf, -1, 1, np.inf], labels=["CN", "MCI", "AD"]),
        score=25 + liability,
        years=latent.min(axis=1),
        fate=latent.argmin(axis=1),
    )


@cache
def fitted(kind):
    table = simulate()
    return ESTIMATORS.get(kind, mg.MGRGCNN)(n_updates=5, random_state=0).fit(
        table[FEATURES], table[OUTCOMES[kind]]
    )


def validate(kind, table, model=None, **settings):
    return mg.validate(
        model or fitted(kind), table, **({"horizons": 5} if kind == "survival" else {}) | settings
    )


def test_two_classes_match_scikit_learn_and_statsmodels(monkeypatch):
    table, model = simulate(seed=1, shift=1), fitted("binary")
    table.loc[:9, "status"] = None
    monkeypatch.setattr(mg.MGRGCNN, "fit", None)
    check = mg.validate(model, table, threshold=0.4)
    ill, risk = 1.0 * (table["status"][10:] == "case").to_numpy(), model.predict_proba(table[10:])[:, 0]
    binomial = sm.families.Binomial()
    expected = {
        "auc": metrics.roc_auc_score(ill, risk),
        "average_precision": metrics.average_precision_score(ill, risk),
        "brier": metrics.brier_score_loss(ill, risk),
        "observed_expected": ill.sum() / risk.sum(),
        "calibration_intercept": sm.GLM(ill, np.ones(290), binomial, offset=logit(risk)).fit().params[0],
        "calibration_slope": sm.GLM(ill, sm.add_constant(logit(risk)), binomial).fit().params[1],
        "ppv": metrics.precision_score(ill, risk >= 0.4),
        "npv": metrics.precision_score(1 - ill, risk < 0.4),
        "sensitivity": metrics.recall_score(ill, risk >= 0.4),
    }
    assert check.summary()["estimate"][list(expected)].to_dict() == pytest.approx(expected, abs=1e-4)
    assert "too low" in check.verdict() and check.predictions.index.equals(table.index[10:])
    assert "too high" in mg.validate(model, table, positive="control").verdict()


@pytest.mark.parametrize("shift", [-9, 9])
def test_the_intercept_is_found_from_far_away(shift):
    labels, risk = np.arange(100) % 2, np.full(100, 1 / (1 + np.exp(shift)))
    assert calibration_intercept(labels, risk, np.ones(100)) == pytest.approx(shift, abs=1e-3)


@pytest.mark.parametrize("cause", [1, 2])
def test_a_horizon_allows_for_censoring_and_competing_causes(cause):
    table = simulate(seed=1)
    found = validate("survival", table, positive=cause).summary()["estimate"]
    oracle = CumIncidenceRight(table["years"].to_numpy(), table["fate"].to_numpy())
    assert found["observed_5"] == pytest.approx(oracle.cinc[cause - 1][oracle.times <= 5][-1])
    assert found["expected_5"] == pytest.approx(fitted("survival").predict_risk(table, 5, cause).mean())


def test_the_interval_of_a_mean_error_covers_it():
    model, population = fitted("number"), simulate(5000, seed=1, shift=1)
    truth = (population["score"] - model.predict(population)).mean()
    ends = [mg.validate(model, population[k::50]).summary().loc["calibration_intercept"] for k in range(50)]
    assert 43 <= sum(row["low"] < truth < row["high"] for row in ends) < 50


def test_visits_are_resampled_by_subject():
    table = simulate(100, seed=1).sort_values("id")
    visits = pd.concat(table.assign(year=year) for year in range(3))
    once, thrice = validate("binary", table), validate("binary", visits, visit="year")
    assert np.allclose(once.summary(), thrice.summary(), atol=1e-3)
    with pytest.raises(mg.InputError, match="repeat a subject"):
        validate("binary", visits)


@every_kind
def test_recalibrating_mends_new_subjects_and_is_saved(kind, tmp_path):
    local, later = (simulate(n, seed, shift=1, strength=0.5) for n, seed in [(3000, 1), (1000, 2)])
    model, names = fitted(kind), [f"calibration_{name}{QUESTION[kind]}" for name in ("intercept", "slope")]
    before = validate(kind, later).predictions
    updated = model.recalibrate(local, local[OUTCOMES[kind]], slope=True)
    loaded = mg.load(updated.save(tmp_path / "updated.mgrgcnn"))
    check = validate(kind, later, loaded)
    assert np.allclose(check.summary()["estimate"][names], [0, 1], atol=0.2)
    assert check.predictions.equals(validate(kind, later, updated).predictions)
    assert 0.3 < loaded.recalibration_.slope < 0.75 and loaded.recalibration_.n_subjects == 3000
    assert validate(kind, later).predictions.equals(before) and model.recalibration_ is None


def test_a_model_in_format_1_is_recalibrated(tmp_path):
    model = mg.load(Path(__file__).parent / "saved/format_1_default.mgrgcnn")
    rng, encoder = np.random.default_rng(0), model.encoder_
    table = pd.DataFrame({name: rng.choice(levels, 60) for name, levels in encoder.levels.items()})
    table = table.assign(**dict.fromkeys(encoder.numeric, np.nan))
    updated = model.recalibrate(table, model.classes_[1 * (np.arange(60) < 45)])
    risk = mg.load(updated.save(tmp_path / "new.mgrgcnn")).predict_proba(table)[:, 1]
    assert risk.mean() == pytest.approx(0.75, abs=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda y: y.replace("case", "ill"), "among the model's classes"),
        (lambda y: y.replace("case", "control"), "No subject has the class 'case'"),
        (lambda y: y.mask(y.index > 8), "Too few subjects"),
        (lambda y: y[::-1], "another order"),
        (lambda y: y[1:], "should match"),
        (lambda y: y.map({"case": "control", "control": "case"}), "doesn't rank them"),
    ],
)
def test_recalibrating_refuses_bad_outcomes(change, message):
    table = simulate(seed=1)
    with pytest.raises(mg.InputError, match=message):
        fitted("binary").recalibrate(table, change(table["status"]), slope=True)


@pytest.mark.parametrize(
    ("kind", "change", "settings", "message"),
    [
        ("binary", {"status": "case"}, {}, "same outcome"),
        ("binary", {"status": None}, {}, "Too few subjects"),
        ("binary", {"marker": lambda t: 1000 * t["marker"]}, {}, "differ from the training table"),
        ("binary", {}, {"threshold": 20}, "between 0 and 1"),
        ("binary", {}, {"horizons": 5}, "time to an event"),
        ("binary", {}, {"site": "clinic"}, "absent"),
        ("classes", {}, {"positive": "AD"}, "two values"),
        ("number", {}, {"threshold": 0.2}, "is a number"),
        ("survival", {}, {"horizons": 500}, "beyond the follow-up"),
        ("survival", {"fate": lambda t: t["fate"].replace(2, 3)}, {}, "Unknown event code"),
    ],
)
def test_validating_refuses_bad_input(kind, change, settings, message):
    with pytest.raises(mg.InputError, match=message):
        validate(kind, simulate(seed=1).assign(**change), **settings)


def test_fitted_models_are_validated_and_unfitted_ones_evaluated():
    table, model = simulate()[[*FEATURES, "status"]], fitted("binary")
    foreign = make_pipeline(GaussianNB()).fit(table[FEATURES], table["status"])
    for settings in [{"models": model}, {"models": {"a": model}}, {"extra_models": {"a": foreign}}]:
        with pytest.raises(mg.InputError, match=r"already fitted.*mg\.validate"):
            mg.evaluate(table, "status", **settings)
    with pytest.raises(mg.InputError, match="mg.evaluate"):
        mg.validate(clone(model), table)
    with pytest.warns(UserWarning, match="training table's very means"):
        mg.validate(model, table)


@every_kind
def test_the_command_writes_a_report(kind, tmp_path, capsys):
    table = simulate(120, seed=1)
    table.to_csv(tmp_path / "other.csv", index=False)
    model = fitted(kind).save(tmp_path / "model.mgrgcnn")
    options = {"survival": "--horizons 5 --threshold 0.3", "binary": "--threshold 0.3 --site site"}.get(
        kind, ""
    )
    words = [
        tmp_path / "other.csv",
        "--model",
        model,
        "--out",
        tmp_path,
        "--subgroups",
        "site",
        *options.split(),
    ]
    assert main(["validate", *map(str, words)]) == 0
    written = pd.read_csv(tmp_path / "validation.csv", index_col="metric")
    assert np.isclose(written["estimate"].iloc[0], validate(kind, table).summary()["estimate"].iloc[0])
    assert written.eval("low <= estimate <= high").all()
    page = (tmp_path / "validation.html").read_text()
    assert "&lt;b&gt;north" in page and "<b>" not in page and "patient-" not in page + capsys.readouterr().out


def test_no_small_group_is_shown_or_left_to_subtract():
    table = simulate(seed=1).assign(site=["tiny"] * 3 + ["small"] * 97 + ["large"] * 200)
    sizes = validate("number", table, site="site").by_site()["subjects"].groupby("site").first()
    assert sizes.to_dict() == {"large": 200, "small, and a few others": 100}


def test_held_out_sites_show_what_the_pooled_result_hides(tmp_path):
    shifts = {"low": -1.5, "usual": 0, "high": 1.5}
    table = pd.concat(simulate(150, k, shifts[name]).assign(site=name) for k, name in enumerate(shifts))
    settings = {
        "models": {"mgrgcnn": mg.MGRGCNN(n_updates=5)},
        "n_jobs": 1,
        "progress": False,
        "folder": tmp_path,
    }
    for _ in range(2):  # the second study is the stored one
        study = mg.evaluate(table[[*FEATURES, "site", "status"]], "status", hold_out="site", **settings)
    rates = study.by_site().xs("observed", level="metric")["estimate"]
    assert rates.to_dict() == pytest.approx((table["status"] == "case").groupby(table["site"]).mean().to_dict())
    overall = study.calibration().loc["calibration_intercept"]
    assert overall["low"] < 0 < overall["high"] and study.intervals()["high"].item() < 1
    assert study.importance().index[0] == "marker" and study.importance().shape == (3, 3)
    page = study.report(tmp_path / "report.html", threshold=0.5, subgroups="other").read_text()
    for text in ["too low at high", "too high at low", "Leading features", "other under", "predictive value"]:
        assert text in page


def study_of(n_splits, **means):
    rng, labels = np.random.default_rng(0), np.arange(100) % 2
    trials = [
        Trial(name, k, scores={"auc": mean + 0.02 * rng.normal()})
        for name, mean in means.items()
        for k in range(n_splits)
    ]
    return Study(
        SimpleNamespace(outcome=TwoClasses()),
        [stratified_split(labels, k) for k in range(n_splits)],
        means,
        trials,
        {},
    )


def test_the_verdict_needs_enough_splits_and_an_adjusted_p_value():
    assert study_of(10, mgrgcnn=0.9, rival=0.6).verdict().startswith("mgrgcnn has the highest mean AUC")
    few = study_of(9, mgrgcnn=0.9, rival=0.6).verdict()
    assert few.startswith("Too few splits") and "above that of rival" in few
    assert "can't be told apart" in study_of(20, mgrgcnn=0.8, rival=0.8).verdict()

    study = study_of(20, mgrgcnn=0.8, rival=0.837, **{f"other {k}": 0.8 for k in range(7)})
    tests = study.compare()
    scores = study.scores.pivot(index="split", columns="model", values="auc")
    gaps = scores[tests.index].sub(scores["mgrgcnn"], axis=0)
    p_values = 2 * stats.t.sf(abs(gaps.mean()) / gaps.std() / np.sqrt(1 / 20 + 2 * 20 / 80), 19)
    assert np.allclose(tests["p_adjusted"], multipletests(p_values, method="holm")[1])
    assert tests["p_corrected"]["rival"] < 0.05 < tests["p_adjusted"]["rival"]
    assert "can't be told apart" in study.verdict() and "below that of rival" in study.verdict()


def test_a_reference_picked_as_the_best_pays_for_every_pair():
    study = study_of(20, a=0.9, b=0.8, c=0.8, d=0.8)
    assert study.compare()["p_adjusted"].min() == pytest.approx(2 * study.compare("a")["p_adjusted"].min())


def test_a_second_table_can_name_a_winner():
    first, second = (simulate(seed=seed)[[*FEATURES, "score"]] for seed in (0, 1))
    models = {"good": Ridge(), "bad": Ridge(1e6)}
    study = mg.evaluate(first, "score", test_table=second, models=models, n_jobs=1, progress=False)
    assert study.verdict().startswith("good has the lowest mean RMSE")
