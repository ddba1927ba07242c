"""Follow-up as studies record it: hidden onsets, delayed entry, start and stop rows. All data are simulated."""

import json
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mgrgcnn as mg
from mgrgcnn.cli import main
from mgrgcnn.outcomes.illness_death import DESIGN, ThreeHazards, encode_record
from mgrgcnn.reading.visits import RECORD

ORACLES = Path(__file__).parent / "oracles"
ROLES = dict(id="id", time="age", event="dementia", death="age_at_death", last_alive="age_last_alive")
FEATURES = ["age", "sex", "tau", "memory"]
STUDY = dict(n_splits=1, n_jobs=1, progress=False)


def quick(**options):
    return mg.MGRGCNNSurvival(n_updates=5, random_state=0, **options)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def cohort_of(n, seed=0, **options):
    visits, truth = mg.datasets.make_visits(n, gap=3, excess_mortality=4, random_state=seed, return_truth=True)
    return mg.visits_to_cohort(visits, **ROLES, horizon=9, features=FEATURES, **options), truth


@pytest.fixture(scope="module")
def fitted():
    cohort, truth = cohort_of(3000)
    return mg.MGRGCNNSurvival(random_state=0).fit(cohort.features, cohort.outcome), cohort, truth


def plain(n=600, seed=0):
    """A marker, and a time and an event that depend on it."""
    rng = np.random.default_rng(seed)
    marker = rng.normal(size=n)
    onset, leaves = rng.exponential([10 * np.exp(-marker), np.full(n, 15)])
    return pd.DataFrame({"marker": marker, "time": np.minimum(onset, leaves), "event": 1 * (onset < leaves)})


def test_the_likelihood_and_the_states_equal_those_of_msm():
    table, theirs = pd.read_csv(ORACLES / "msm.csv"), json.loads((ORACLES / "msm.json").read_text())
    likelihood = ThreeHazards(np.tile(theirs["log_hazards"], (3, 1)).T, np.array([0, 3, 7, 13]))
    labels = likelihood.encode(encode_record(table[RECORD]))
    scores = np.outer(table["x"], np.linalg.solve(DESIGN, theirs["slopes"]))
    assert likelihood.loss(labels, scores).sum() == pytest.approx(theirs["loss"], rel=1e-8)
    assert abs(table["x"].to_numpy() @ likelihood.gradient(labels, scores)).max() < 0.01
    onset, dead_first, ill = likelihood.risks(np.zeros((1, 3)), np.array([8.0]), np.zeros(1))[0, 0]
    np.testing.assert_allclose([1 - onset - dead_first, ill], theirs["states_at_8"][:2], rtol=1e-7)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([1, 3]))
def test_the_gradient_is_that_of_the_loss_and_the_risks_are_coherent(seed, n_hazards):
    rng = np.random.default_rng(seed)
    entry, well, ill, alive = np.sort(rng.integers(0, 11, (4, 40)), axis=0)
    died = (rng.random(40) < 0.5) * (n_hazards == 3)
    columns = [well, np.where(np.arange(40) % 2, ill, np.nan), alive, died, entry]
    likelihood = ThreeHazards(rng.normal(-2, 1, (n_hazards, 3)), np.array([0, 2.5, 6, 10]))
    labels = likelihood.encode(encode_record(pd.DataFrame(dict(zip([*RECORD, "entry"], columns, strict=True)))))
    scores, steps = rng.normal(size=(2, 40, n_hazards)), 1e-5 * np.eye(n_hazards)
    numeric = [
        (likelihood.loss(labels, scores + h) - likelihood.loss(labels, scores - h)) / 2e-5 for h in steps
    ]
    np.testing.assert_allclose(likelihood.gradient(labels, scores), np.stack(numeric, axis=-1), atol=1e-5)
    risks = likelihood.risks(scores[0], np.linspace(1, 10, 10), np.ones(1))
    assert (np.diff(risks[..., :2], axis=1) >= 0).all() and (risks[..., :2].sum(axis=2) <= 1 + 1e-12).all()
    assert (risks[..., 2] <= risks[..., 0] + 1e-9).all() and not risks[:, 0].any()


def test_the_default_model_finds_the_onsets_that_death_hides(fitted):
    model, cohort, truth = fitted
    risk, dying = (model.predict_risk(cohort.features, 9, cause)[:, 0] for cause in (1, 2))
    assert risk.mean() == pytest.approx(truth.risk(9).mean(), abs=0.02)
    assert dying.mean() == pytest.approx(truth.risk(9, 2).mean(), abs=0.02)
    assert np.corrcoef(risk, truth.risk(9))[0, 1] > 0.75
    ill = (truth.times["onset"] < 9) & (truth.times["death"] > 9)
    assert model.predict_risk(cohort.features, 9, "ill").mean() == pytest.approx(ill.mean(), abs=0.02)
    free = truth.times[["onset", "death"]].min(axis=1).clip(upper=9)
    assert model.predict_time(cohort.features, 9).mean() == pytest.approx(free.mean(), abs=0.15)


def test_a_model_of_illness_and_death_has_every_call(fitted):
    model, cohort, _ = fitted
    X = cohort.features[:50]
    risk = model.predict_risk(X, 9)[:, 0]
    assert np.array_equal(mg.load(model.save("model")).predict_risk(X, 9)[:, 0], risk)
    bounds = model.predict_interval(X, time=9).to_numpy()
    assert (bounds.min(axis=1) < risk).all() and (risk < bounds.max(axis=1)).all()
    assert np.corrcoef(model.explain(X).sum(axis=1), np.log(risk))[0, 1] > 0.8
    assert model.explain(X, target="ill").shape == model.explain(X).shape and len(model.effect("age"))
    assert len(model.plot_risk(X[:2]).lines) == 2 and model.score(cohort.features, cohort.outcome) > 0.6

    other, truth = cohort_of(1500, seed=1)
    check = mg.validate(model, other)
    assert check.summary()["estimate"]["observed_expected_9"] == pytest.approx(1, abs=0.15)
    assert "illness-death" in check.report().read_text()
    updated = model.recalibrate(other.features, other.outcome)
    assert updated.predict_risk(other.features, 9).mean() == pytest.approx(truth.risk(9).mean(), abs=0.03)


def test_with_no_deaths_it_is_interval_censoring():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"marker": rng.normal(size=1500)})
    rate = 0.1 * np.exp(X["marker"])
    well = np.minimum(4 * (rng.exponential(1 / rate) // 4), 12)
    y = pd.DataFrame({"last_well": well, "first_ill": np.where(well < 12, well + 4, np.nan)})
    model = quick().fit(X, y.assign(last_alive=12, died=0))
    assert model.n_causes_ == 1 and abs(model.predict_risk(X, 8)[:, 0] + np.expm1(-8 * rate)).mean() < 0.03


def test_a_study_of_visits_with_deaths():
    cohort, _ = cohort_of(400, every_visit=True)
    models = {"mgrgcnn": quick(), "illness_death": "illness_death", "cox": "cox"}
    study = mg.evaluate(cohort, horizons=6, models=models, folder="kept", **STUDY)
    assert study.failures.empty and study.metric == "weighted_c_index"
    assert study.scores["loss"].isna().tolist() == [False, False, True]
    assert study.scores["weighted_c_index"].min() > 0.55 and len(study.by_time())
    assert mg.evaluate(cohort, horizons=6, models=models, folder="kept", **STUDY).scores.equals(study.scores)


def test_the_command_takes_a_record():
    cohort_of(300)[0].table.to_csv("cohort.csv", index=False)
    for line in [
        "evaluate cohort.csv --horizons 6 --models illness_death --splits 1 --jobs 1",
        "predict cohort.csv --horizons 6 --out fit",
        "predict cohort.csv --model fit/model.mgrgcnn --positive ill --out ill",
        "validate cohort.csv --model fit/model.mgrgcnn",
    ]:
        assert main(line.split()) == 0
    onset, ill = (pd.read_csv(f"{name}/predictions.csv")["risk_6"] for name in ("fit", "ill"))
    assert 0 < ill.mean() < onset.mean() and "loss" in pd.read_csv("results/scores.csv")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"first_ill": 3, "last_well": 4}, "first_ill comes before last_well"),
        ({"first_ill": 9, "last_well": 4, "last_alive": 8}, "onset comes after the death"),
        ({"first_ill": np.nan, "last_well": 9, "last_alive": 8}, "last_well comes after the death"),
        ({"first_ill": np.nan, "last_well": 4, "last_alive": 8, "entry": 5}, "entry comes after last_well"),
        ({"died": 2}, "died is neither 0 nor 1"),
        ({"last_alive": np.nan}, "is missing"),
    ],
)
def test_a_record_out_of_order_names_its_cause(change, message):
    cohort, _ = cohort_of(100)
    y = cohort.outcome.assign(entry=0.0)
    y.loc[6, list(change)] = list(change.values())
    with pytest.raises(mg.InputError, match=f"{message}.* row 7"):
        quick().fit(cohort.features, y)


def late_entries(n, seed=0):
    """People who enter between 60 and 80 if they are still well, with a hazard that rises with age."""
    rng = np.random.default_rng(seed)
    marker, entry = rng.normal(size=n), rng.uniform(60, 80, n)
    onset = 60 + 10 * np.log1p(rng.exponential(10 * np.exp(-0.7 * marker)))
    leaves = entry + rng.uniform(2, 12, n)
    table = pd.DataFrame({"marker": marker, "entry": entry, "time": np.minimum(onset, leaves)})
    return table.assign(event=1 * (onset < leaves))[onset > entry]


def test_delayed_entry_counts_from_the_entry():
    table = late_entries(4000)
    X, y = table[["marker"]], table[["entry", "time", "event"]]
    model = quick().fit(X, y)
    for since, age in [(60, 80), (70, 80), (np.linspace(60, 75, len(X)), 80)]:
        hazard = 0.1 * np.exp(0.7 * X["marker"]) * (np.exp((age - 60) / 10) - np.exp((since - 60) / 10))
        assert abs(model.predict_risk(X, age, since=since)[:, 0] + np.expm1(-hazard)).mean() < 0.03
    with pytest.warns(UserWarning, match="free of any event at 60, the earliest entry"):
        assert np.array_equal(model.predict_risk(X, 80), model.predict_risk(X, 80, since=60))
    with pytest.raises(mg.InputError, match="Nobody was at risk"):
        model.predict_risk(X, 80, since=50)
    with pytest.raises(mg.InputError, match="entry comes after the exit"):
        quick().fit(X, y.assign(entry=y["entry"] + 3))

    check = mg.validate(mg.load(model.save("model")), late_entries(2000, seed=1), horizons=80)
    assert check.summary()["estimate"]["observed_expected_80"] == pytest.approx(1, abs=0.15)
    study = mg.evaluate(table[:800], horizons=80, models=["cox", "boosting"], **STUDY)
    assert study.failures.empty and "entry" not in study.cohort.X and study.scores[study.metric].min() > 0.55


def intervals(n=600, seed=0):
    """Start and stop rows, a year long, with a feature that is noise. The three-year risk is 0.31."""
    rng = np.random.default_rng(seed)
    onset, leaves = rng.exponential(8, n), rng.uniform(2, 8, n)
    end = np.minimum(onset, leaves)
    who, start = np.nonzero(np.arange(8) < end[:, None])
    stop = np.minimum(start + 1, end[who])
    table = pd.DataFrame({"id": who, "start": 1.0 * start, "stop": stop, "event": 1 * (stop == onset[who])})
    return table.assign(lab=rng.normal(size=len(who))).sample(frac=1, random_state=0)


def test_start_and_stop_rows_are_visits():
    table = intervals()
    X = table[["id", "start", "lab"]]
    model = quick(subject="id", visit="start").fit(X, table[["start", "stop", "event"]])
    assert model.predict_risk(X, 3)[X["start"] == 0].mean() == pytest.approx(0.31, abs=0.04)
    study = mg.evaluate(table, "event", time="stop", entry="start", horizons=3, models=["cox"], **STUDY)
    assert study.scores[study.metric].item() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("time", "event", "message"),
    [
        ("stop", "event", 'stop of a start and stop layout.*entry="start"'),
        ("stop - start", "event", "length of each interval"),
        ("end", "fate", "whole follow-up, on every row"),
        ("end - start", "start == 0", "Recurrent events"),
    ],
)
def test_rows_that_disagree_about_the_end_are_refused(time, event, message):
    table = intervals(100)
    table[["end", "fate"]] = table.groupby("id")[["stop", "event"]].transform("max")
    rows = table[["id", "start", "lab"]].assign(time=table.eval(time), event=1 * table.eval(event))
    with pytest.raises(mg.InputError, match=message):
        quick(subject="id", visit="start").fit(rows[["id", "start", "lab"]], rows[["time", "event"]])
    with pytest.raises(mg.InputError, match=message):
        mg.evaluate(rows, visit="start", **STUDY)


def test_recurrent_start_and_stop_rows_are_refused():
    table = intervals(100).assign(event=lambda t: 1 * (t["start"] == 1))
    with pytest.raises(mg.InputError, match="Recurrent events"):
        mg.evaluate(table, "event", time="stop", entry="start", **STUDY)


def test_events_are_read_as_they_are_coded():
    table = plain(200)
    X, time = table[["marker"]], table[["time"]]
    expected = quick().fit(X, table[["time", "event"]]).predict_risk(X, 5)
    for name in ("censored", "CNSR", "is_censored"):
        with pytest.warns(UserWarning, match="flag for censoring"):
            model = quick().fit(X, time.assign(**{name: 1 - table["event"]}))
        assert np.array_equal(model.predict_risk(X, 5), expected)
    worded = quick().fit(X, time.assign(status=table["event"].map({0: "Alive", 1: "Dead"})))
    assert np.array_equal(worded.predict_risk(X, 5), expected)
    with pytest.raises(mg.InputError, match="censored, or the event"):
        quick().fit(X, time.assign(cens=table["event"]))


def test_validate_checks_the_codes_and_recalibrate_needs_no_competing_event():
    table, local = plain(), plain(seed=1)
    table.loc[table.index % 7 == 0, "event"] = 2
    model = quick().fit(table[["marker"]], table[["time", "event"]])
    with pytest.raises(mg.InputError, match="as in R"):
        mg.validate(model, local.assign(event=local["event"] + 1))
    with pytest.warns(UserWarning, match="keeps its level"):
        updated = model.recalibrate(local[["marker"]], local[["time", "event"]])
    assert updated.recalibration_.intercept[0] > 0 and updated.recalibration_.intercept[1] == 0


def test_events_on_day_zero_count_from_day_zero():
    table = plain(1000)
    table.loc[:79, ["time", "event"]] = 0, 1
    risks = quick().fit(table[["marker"]], table[["time", "event"]]).predict_risk(table[["marker"]], [0, 0.01])
    np.testing.assert_allclose(risks.mean(axis=0), 0.08, atol=0.01)


def test_a_correct_model_looks_correct_when_the_old_leave_sooner():
    def draw(seed, n):
        rng = np.random.default_rng(seed)
        age = rng.normal(size=n)
        onset, leaves = rng.exponential([15 * np.exp(-0.9 * age), 8 * np.exp(-0.9 * age)])
        return pd.DataFrame({"age": 70 + 8 * age, "time": np.minimum(onset, leaves), "event": onset < leaves})

    training = draw(0, 4000)
    model = quick().fit(training[["age"]], training[["time", "event"]])
    with warnings.catch_warnings(action="ignore"):  # of a few very old subjects
        check = mg.validate(model, draw(1, 3000), horizons=5)
    found = check.outcome.calibration["observed_expected_5"].function
    scored = check.tests[0].scored
    assert found(scored.values, scored.predicted) == pytest.approx(1, abs=0.07)
    assert found(scored.values[:, :2], scored.predicted) < 0.9
