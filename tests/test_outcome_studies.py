"""Studies of a time to an event, several classes, a number and repeated visits. All data are simulated."""

import json
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from statsmodels.duration.hazard_regression import PHReg

import mgrgcnn as mg
from mgrgcnn.baselines.classical import Baseline
from mgrgcnn.cli import main
from mgrgcnn.evaluation import study as protocol
from mgrgcnn.outcomes.censoring import answers_at, c_index, integrated_brier
from mgrgcnn.outcomes.metrics import auc, brier

SKSURV = json.loads((Path(__file__).parent / "oracles" / "scikit_survival.json").read_text())
GRADES = ["CN", "MCI", "AD"]
FEATURES = ["id", "age", "sex", "site", "marker", "height"]


def simulate(n=240, seed=0):
    rng = np.random.default_rng(seed)
    marker = rng.normal(size=n)
    latent = rng.exponential(np.c_[np.full(n, 15), 10 * np.exp(-marker), np.full(n, 25)])
    return pd.DataFrame(
        {
            "id": range(n),
            "age": rng.normal(70, 8, n),
            "sex": rng.choice(["F", "M"], n),
            "site": rng.choice(["north", "south"], n),
            "marker": marker,
            "height": np.where(rng.random(n) < 0.1, np.nan, rng.normal(170, 9, n)),
            "time": latent.min(axis=1),
            "event": latent.argmin(axis=1),
            "number": 25 + marker + rng.normal(size=n),
            "classes": pd.cut(marker + rng.normal(size=n), [-9, -0.5, 0.7, 9], labels=GRADES),
            "binary": rng.integers(2, size=n),
        }
    )


def table_of(kind, **settings):
    table = simulate(**settings)
    return (
        table[[*FEATURES, "time", "event"]]
        if kind == "survival"
        else table[FEATURES].assign(outcome=table[kind])
    )


def as_visits(table):
    rng = np.random.default_rng(1)
    visits = pd.concat(
        table.assign(year=k, marker=table["marker"] + rng.normal(0, 0.1, len(table))) for k in range(3)
    )
    kept = (visits["year"] == 0) | (rng.random(len(visits)) < 0.85)
    if "time" in visits:
        visits["time"] -= visits["year"]
        kept &= ~(visits["time"] < 0)
    return visits[kept].sample(frac=1, random_state=0, ignore_index=True)


BASELINE = {"survival": "cox", "number": "linear", "classes": GaussianNB(), "binary": GaussianNB()}
ESTIMATOR = {"survival": mg.MGRGCNNSurvival, "number": mg.MGRGCNNRegressor}
new_kinds = pytest.mark.parametrize("kind", ["survival", "number", "classes"])


def evaluate(table, of, **settings):
    usual = {"models": {"plain": BASELINE[of]}, "n_splits": 2, "n_jobs": 1, "progress": False}
    return mg.evaluate(table, **usual | settings)


def ours(kind):
    return {"mgrgcnn": ESTIMATOR.get(kind, mg.MGRGCNN)(n_updates=5)}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def test_the_censored_metrics_equal_those_of_scikit_survival():
    time, event = (np.array(SKSURV["table"][name]) for name in ("time", "event"))
    values, risks, times = np.c_[time, event], np.array(SKSURV["risks"]), np.array(SKSURV["times"])
    pairs = list(zip(risks.T, times, strict=True))
    np.testing.assert_allclose([auc(*answers_at(values, *p)) for p in pairs], SKSURV["auc"])
    np.testing.assert_allclose([brier(*answers_at(values, *p)) for p in pairs], SKSURV["brier"])
    assert np.isclose(integrated_brier(values, risks, times), SKSURV["integrated_brier"])
    assert np.isclose(c_index(values, risks[:, 0]), SKSURV["c_index"])
    assert np.isclose(c_index(np.c_[time.round(), event], risks[:, 0]), SKSURV["c_index_in_whole_years"])


class PlainCox(BaseEstimator):
    """A user's own model with scikit-survival's interface: Cox's, with no penalty and Breslow's baseline."""

    def fit(self, X, y):
        event, time = (y[name] for name in y.dtype.names)
        self.coef_, self.unique_times_ = PHReg(time, X, event).fit().params, np.unique(time)
        times = self.unique_times_[:, None]
        self.hazard_ = np.cumsum(
            ((time == times) & event).sum(axis=1) / ((time >= times) @ np.exp(X @ self.coef_))
        )
        return self

    def predict_survival_function(self, X, return_array):
        return np.exp(-np.outer(np.exp(X @ self.coef_), self.hazard_))


def test_a_survival_study_scores_what_scikit_survival_would():
    table, theirs = pd.DataFrame(SKSURV["table"]), SKSURV["cox"]
    training, test = table[: theirs["n_training"]], table[theirs["n_training"] :]
    study = evaluate(training, "survival", test_table=test, horizons=5, models={"own": PlainCox()})
    scores = study.scores.iloc[0]
    assert np.isclose(scores["c_index"], theirs["c_index"]) and np.isclose(scores["brier_5"], theirs["brier_5"])
    np.testing.assert_allclose(study.predictions["risk_5"], theirs["risk_5"], atol=1e-6)


def test_classes_and_numbers_score_what_scikit_learn_would():
    study = evaluate(table_of("classes"), "classes", n_splits=1, extra_models={"svm": LinearSVC()})
    rows, names = study.predictions[lambda rows: rows["model"] == "plain"], sorted(GRADES)
    truth, risks = rows["outcome"].astype(str), rows[[f"risk_{name}" for name in names]]
    assert np.isclose(study.scores["auc"][0], metrics.roc_auc_score(truth, risks, multi_class="ovo"))
    assert study.scores["auc"].min() > 0.65 and study.scores["log_loss"].isna().tolist() == [False, True]
    expected = metrics.confusion_matrix(truth, rows["predicted"].astype(str), labels=GRADES, normalize="true")
    np.testing.assert_allclose(study.confusion("plain"), expected)
    study = evaluate(table_of("number"), "number", n_splits=1, extra_models={"own": Ridge()})
    rows = study.predictions[lambda rows: rows["model"] == "own"]
    assert np.isclose(study.summary()["r2"]["own"], metrics.r2_score(rows["outcome"], rows["predicted"]))


@new_kinds
@pytest.mark.parametrize("visit", [None, "year"])
def test_every_kind_has_a_summary_and_a_report(kind, visit):
    table = table_of(kind).assign(id=lambda t: "patient-" + t["id"].astype(str))
    table.loc[:9, ["time", "event"] if kind == "survival" else "outcome"] = np.nan
    study = evaluate(as_visits(table) if visit else table, kind, visit=visit, extra_models=ours(kind))
    assert study.failures.empty and study.summary().filter(regex="^(?!p_)").notna().all(axis=None)
    assert len(study.subgroups()) and (study.subgroups()["subjects"] < 140).all()
    page = study.report().read_text()
    assert study.verdict() in page and "patient-" not in page and "<td>in the table</td><td>240</td>" in page
    assert "outcome unknown</td><td>10</td>" in page and "<td>subjects</td><td>n</td><td>240</td>" in page
    assert ("earlier visits" in page) == bool(visit)


@new_kinds
def test_test_outcomes_change_no_prediction(kind):
    table, columns = table_of(kind), ["time", "event"] if kind == "survival" else ["outcome"]
    first, second = table[:160], table[160:]
    shuffled = second.assign(**{name: second[name][::-1].array for name in columns})
    a, b = (evaluate(first, kind, test_table=t, extra_models=ours(kind)) for t in (second, shuffled))
    assert all(np.array_equal(x.risk, y.risk) for x, y in zip(a.trials, b.trials, strict=True))
    assert a.intervals().eval("low < mean < high").all() and a.compare()["p_corrected"].notna().all()


@new_kinds
def test_sites_are_held_out_and_a_folder_resumes(kind, monkeypatch):
    first = evaluate(table_of(kind), kind, hold_out="site", folder="kept")
    monkeypatch.setattr(protocol, "run_trial", None)
    again = evaluate(table_of(kind), kind, hold_out="site", folder="kept")
    assert again.scores.equals(first.scores) and again.predictions.equals(first.predictions)
    assert again.scores["held_out"].tolist() == ["north", "south"]
    other = {
        "survival": {"horizons": 3},
        "number": {"random_state": 1},
        "classes": {"random_state": 1},
    }
    with pytest.raises(mg.InputError, match="other data or settings"):
        evaluate(table_of(kind), kind, hold_out="site", folder="kept", **other[kind])


def test_the_verdict_knows_when_lower_is_better():
    good, bad = Ridge(), Ridge(alpha=1e6)
    study = evaluate(
        table_of("number"), "number", models={"mgrgcnn": good, "bad": bad, "fair": Ridge(1000)}, n_splits=10
    )
    assert study.verdict().startswith("mgrgcnn has the lowest mean RMSE") and "below fair" in study.verdict()
    study = evaluate(table_of("number"), "number", models={"mgrgcnn": bad, "good": good}, n_splits=10)
    assert study.verdict().startswith("A baseline wins: good has a lower mean RMSE")
    assert evaluate(table_of("number"), "number", models={"bad": bad, "good": good}).reference == "good"


def test_a_forest_cannot_predict_a_coin_toss_from_a_subjects_other_visits():
    visits, forest = as_visits(table_of("binary")), {"forest": Baseline(RandomForestClassifier(20))}
    study = evaluate(visits, "binary", visit="year", models=forest, n_splits=4)
    for split in study.splits:
        assert sum(visits["id"][part].nunique() for part in split) == 240 and np.sum(split) == len(visits)
    assert study.scores["auc"].mean() < 0.6
    assert evaluate(visits.drop(columns="id"), "binary", models=forest).scores["auc"].mean() > 0.75


@dataclass(repr=False, eq=False)
class Witness(Baseline):
    """It keeps the tables that it was fitted on and asked about."""

    seen = []

    def _new_table(self, X):
        self.seen.append(X)
        return super()._new_table(X)

    def fit(self, X, y):
        self.seen.append(X)
        return super().fit(X, y)


def test_a_subject_who_moves_site_is_withheld_whole_and_keeps_their_past():
    visits = as_visits(table_of("classes"))
    visits.loc[(visits["year"] == 0) & (visits["id"] < 40), "site"] = "north"
    visits.loc[(visits["year"] == 0) & (visits["id"] > 200), "outcome"] = np.nan
    visits["year"] = pd.Timestamp("2011") + pd.to_timedelta(365 * visits["year"], "D")
    Witness.seen.clear()
    study = evaluate(
        visits, "classes", visit="year", hold_out="site", extra_models={"own": Witness(GaussianNB())}
    )
    assert study.failures.empty and not {"id", "year"} & set(study.cohort.X)
    for split, fitted, asked in zip(study.splits, Witness.seen[::2], Witness.seen[1::2], strict=True):
        tested = visits["id"].isin(visits["id"][split.test])
        assert asked.index.equals(visits.index[tested]) and fitted.index.equals(visits.index[~tested])


def test_copied_visits_narrow_no_interval():
    table = table_of("number")
    copied = pd.concat(table[160:].assign(year=k) for k in range(4))
    once = evaluate(table[:160], "number", models={"own": Ridge()}, test_table=table[160:])
    first = table[:160].assign(year=0)
    often = evaluate(first, "number", models={"own": Ridge()}, visit="year", test_table=copied)
    np.testing.assert_allclose(once.intervals(), often.intervals())


def test_follow_up_is_no_feature_unless_it_is_trusted():
    table = table_of("survival").assign(days=lambda t: 365.25 * t["time"])
    with pytest.warns(UserWarning, match="'days' .left out: known only after"):
        study = evaluate(table, "survival")
    assert study.predictions.equals(evaluate(table.drop(columns="days"), "survival").predictions)
    trusted = evaluate(table, "survival", trust="days", n_splits=1, extra_models=ours("survival"))
    assert "days" in trusted.cohort.X and trusted.models["mgrgcnn"].trust == ("days",)
    with pytest.warns(UserWarning, match="'time' .left out"):
        assert "time" not in evaluate(table_of("binary").assign(time=table["time"]), "binary").cohort.X


def test_causes_are_read_once_and_either_can_be_predicted():
    table = table_of("survival")
    swapped = evaluate(table.replace({"event": {1: 2, 2: 1}}), "survival", positive=2)
    assert swapped.predictions.equals(evaluate(table, "survival").predictions)
    table.loc[0, "event"] = 3
    study = evaluate(
        table.replace({"event": {2: 0, 3: 2}}).rename(columns={"time": "years"}),
        "survival",
        time="years",
        n_splits=8,
    )
    assert study.failures.empty and study.models["plain"].causes == 2


def test_a_cohort_brings_its_horizon_its_visits_and_its_flow():
    people = simulate()
    visits = pd.concat(people.assign(year=k, ill=people["number"] > 28 - k) for k in range(5))
    cohort = mg.visits_to_cohort(visits, id="id", time="year", event="ill", horizon=3, features=["marker"])
    cohort.table, cohort.horizon, cohort.visit = as_visits(table_of("survival")), 3, "year"
    study = evaluate(cohort, "survival")
    assert study.settings["horizons"] == [3] and study.settings["visit"] == "year"
    assert "not eligible at baseline" in study.report().read_text()


@pytest.mark.parametrize(
    ("values", "kind", "metric"),
    [
        ([1, 2, 3, 4], None, "auc"),
        ([1, 2, 3, 4], "number", "rmse"),
        ([0, 0.5, 1], "classes", "auc"),
        (range(24), None, "rmse"),
    ],
)
def test_the_kind_is_inferred_or_given(values, kind, metric):
    table = table_of("number").assign(outcome=np.resize(values, 240))
    study = evaluate(table, "number" if metric == "rmse" else "classes", kind=kind)
    assert study.metric == metric and study.failures.empty


@pytest.mark.parametrize(
    ("kind", "change", "settings", "message"),
    [
        ("survival", {}, {"horizons": [5, 60]}, "60 is beyond the follow-up"),
        ("survival", {}, {"horizons": [1e-9]}, "No subject has event 1"),
        ("survival", {}, {"horizons": [-1]}, "positive numbers"),
        ("survival", {}, {"horizons": ["five"]}, "positive numbers"),
        ("survival", {}, {"positive": 0}, "event code from 1 to 2, not 0"),
        ("survival", {}, {"kind": "number"}, "no time"),
        ("survival", {}, {"visit": "time"}, "different columns"),
        ("survival", {}, {"slow_models": True}, "two values"),
        ("survival", {}, {"models": {"own": mg.MGRGCNN()}}, "predict_survival_function"),
        ("survival", {"time": lambda t: t["time"] - 1}, {}, "time is negative"),
        ("survival", {"time": lambda t: t["time"].mask(t["id"] == 3)}, {}, "time is missing"),
        ("survival", {"event": lambda t: t["event"].replace(2, 9)}, {}, "Unknown event code"),
        ("survival", {"event": lambda t: 1 + (t["event"] == 1)}, {}, "as in R"),
        ("survival", {"event": 0}, {}, "no events"),
        ("survival", {"id": lambda t: t["id"] // 2, "year": 0}, {"visit": "year"}, "two rows for one visit"),
        ("classes", {"outcome": lambda t: t["outcome"].astype(str).mask(t["id"] < 3, "MIC")}, {}, "misspelt"),
        ("classes", {}, {"positive": "AD"}, "two values"),
        ("classes", {}, {"horizons": 5}, "needs a time"),
        ("number", {}, {"models": {"own": GaussianNB()}}, "a regressor"),
        ("number", {"outcome": lambda t: t["id"] % 15}, {}, "kind="),
        ("number", {"outcome": 1.5}, {"kind": "number"}, "two different values"),
    ],
)
def test_bad_input_is_refused_before_any_fit(kind, change, settings, message, monkeypatch):
    monkeypatch.setattr(protocol, "run_trial", None)
    with pytest.raises(mg.InputError, match=message):
        evaluate(table_of(kind).assign(**change), kind, **settings)


def test_no_curve_has_a_point_for_each_subject():
    study = evaluate(table_of("survival"), "survival", n_splits=1)
    most = study.splits[0].test.sum() // 10 + 1
    for plot in (study.plot_roc, study.plot_calibration, study.plot_decision):
        assert 0 < len(plot().lines[0].get_xdata()) <= most
    assert study.risk_groups()["subjects"].min() >= 10


@pytest.mark.parametrize(
    ("kind", "options", "columns"),
    [
        ("survival", "--horizons 2 5", ["risk_2", "risk_5"]),
        ("number", "", ["predicted"]),
        ("classes", "", ["risk_AD", "risk_CN", "risk_MCI"]),
        ("survival", "--horizons 5 --visit year", ["year", "risk_5"]),
    ],
)
def test_the_command_takes_every_kind(kind, options, columns, tmp_path):
    table = table_of(kind, n=120)
    table.loc[:9, ["time", "event"] if kind == "survival" else "outcome"] = np.nan
    (as_visits(table) if "visit" in options else table).to_csv("table.csv", index=False)
    model = "logistic" if kind == "classes" else BASELINE[kind]
    assert main(f"evaluate table.csv {options} --models {model} --splits 2 --jobs 1 --out study".split()) == 0
    assert len(list(tmp_path.glob("study/*.png"))) == 1
    assert main(f"predict table.csv {options} --out fit".split()) == 0
    assert main(f"predict table.csv {options} --model fit/model.mgrgcnn --out scored".split()) == 0
    held, scored = (pd.read_csv(f"{folder}/predictions.csv") for folder in ("fit", "scored"))
    new = held["id"] < 10
    assert held["outcome_known"].equals(~new) and pd.read_csv("fit/completed.csv")["height"].notna().all()
    np.testing.assert_allclose(held[columns][new], scored[columns][new], atol=1e-9)
    gaps = abs(held[columns[-1]] - scored[columns[-1]])[~new]
    assert gaps.min() > 0 and held[columns[-1]].corr(scored[columns[-1]]) > 0.7
