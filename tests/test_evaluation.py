import json
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster
from joblib import parallel_config
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import mgrgcnn as mg
from mgrgcnn.baselines.classical import Baseline


def evaluate(table, **settings):
    return mg.evaluate(
        table, **{"models": {"bayes": GaussianNB()}, "n_splits": 3, "n_jobs": 1, "progress": False} | settings
    )


def test_splits_are_stratified_disjoint_and_skip_unknown_outcomes(cohort):
    cohort["outcome"] = cohort["outcome"].mask(cohort.index < 20)
    for split in evaluate(cohort).splits:
        assert np.array_equal(np.sum(split, axis=0), cohort["outcome"].notna())
        assert [part.sum() for part in split] == [60, 20, 20]
        assert abs(cohort["outcome"][split.test].sum() - cohort["outcome"].sum() / 5) < 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(outcome=1), "one class only"),
        (lambda t: t.assign(outcome=t["outcome"].mask(t["id"] % 3 == 0, 9)), "3 values"),
        (lambda t: t.assign(outcome=t["outcome"].mask(t["id"] == 5, 2)), "3 values.*misspelt"),
        (lambda t: t.drop(columns="outcome"), "absent.*'outcome'"),
        (lambda t: t[:12], "Too few subjects"),
        (lambda t: t.assign(mri_0=np.inf), "Infinite value in 'mri_0'"),
        (lambda t: t.assign(id=t["id"] // 2), "repeat a subject"),
        (lambda t: t.assign(PatientID=t["id"] * 7919 % 1009), "an id.*'PatientID'"),
        (lambda t: t.assign(code="S" + t["id"].astype(str)), "an id.*'code'"),
        (lambda t: t.assign(seen=pd.Timestamp("2011") + pd.to_timedelta(t["id"], "D")), "a date.*'seen'"),
        (lambda t: t.assign(seen=20110101 + t["id"] % 28), "a date.*'seen'"),
        (lambda t: t.rename(columns={"mri_1": "mri_0"}), "Duplicate column names: 'mri_0'"),
    ],
)
def test_mistakes_are_stopped(cohort, change, message):
    with pytest.raises(ValueError, match=message):
        evaluate(change(cohort))


def test_spellings_are_merged(cohort):
    careless = cohort.assign(sex=cohort["sex"].mask((cohort["sex"] == "F") & (cohort.index % 5 == 0), "f "))
    assert evaluate(careless).predictions.equals(evaluate(cohort).predictions)


def test_copies_of_a_row_share_a_split(cohort):
    study = evaluate(pd.concat([cohort, cohort]).drop(columns="id"))
    assert all(np.array_equal(split.test[:120], split.test[120:]) for split in study.splits)


@pytest.mark.parametrize(
    "leak", [lambda y: y * 3.0, lambda y: y.map({0: "no", 1: "yes"}), lambda y: y.where(y == 1) * y.index / 7]
)
def test_a_proxy_of_the_outcome_is_named(cohort, leak):
    with pytest.warns(UserWarning, match="'treated' alone"):
        study = evaluate(cohort.assign(treated=leak(cohort["outcome"])))
    assert repr(study).startswith("WARNING: 'treated'")


def test_any_classifier_can_join(cohort):
    columns = make_column_transformer((OneHotEncoder(), ["sex"]), ("passthrough", ["age"]))
    study = evaluate(
        cohort, extra_models={"svm": LinearSVC(), "own": make_pipeline(columns, LogisticRegression())}
    )
    assert study.summary()["auc_mean"].notna().all()
    assert study.summary()["brier"].isna().tolist() == [False, True, False]


def test_the_positive_class_can_be_chosen(cohort):
    words = cohort.assign(outcome=cohort["outcome"].map({0: "stable", 1: "converter"}))
    assert evaluate(words, positive="converter").predictions.equals(evaluate(cohort).predictions)


class FailsSometimes(GaussianNB):
    def fit(self, X, y):
        if X[0, 0] > 0.55 and len(X) > 80:
            raise RuntimeError(f"the secret is {X[0, 0]}")
        return super().fit(X, y)


def test_a_failure_is_recorded_and_the_rest_go_on(cohort, tmp_path):
    cohort["age"] = cohort["age"].mask(cohort.index == 0, 99).mask(cohort.index == 1, 55)
    with pytest.warns(UserWarning, match="'fragile' failed on"):
        study = evaluate(cohort, extra_models={"fragile": FailsSometimes()}, n_splits=12)
    assert 0 < len(study.failures) < 12 and study.summary()["splits"].tolist() == [12, 12 - len(study.failures)]
    page = study.report(tmp_path / "report.html").read_text()
    assert "RuntimeError" in page and "secret" not in page


def test_a_second_table_is_only_tested_on(cohort, tmp_path):
    first, second = cohort[:80], cohort[80:]
    with pytest.raises(ValueError, match="40 values of 'id' are in both tables"):
        evaluate(first, test_table=second.assign(id=range(1, 41)))
    study = evaluate(first, test_table=second, extra_models={"logistic": "logistic"})
    flipped = evaluate(first, test_table=second.assign(outcome=1 - second["outcome"]))
    assert study.predictions["risk"][:40].equals(flipped.predictions["risk"])
    assert study.predictions["row"].min() == 80
    assert study.intervals().eval("low < mean < high").all() and study.compare()["p_corrected"].notna().all()
    assert "resampling the test subjects" in study.report(tmp_path / "report.html").read_text()


def test_the_verdict_says_when_a_baseline_wins(cohort):
    study = evaluate(
        cohort.assign(marker=cohort["outcome"] + cohort["id"] % 5 / 3),
        extra_models={
            "mgrgcnn": make_pipeline(make_column_transformer(("passthrough", ["smoker"])), GaussianNB())
        },
        n_splits=20,
    )
    assert study.verdict().startswith("A baseline wins: bayes")


class NamesGraphs(Baseline):
    """Its graphs show which rows it was fitted on."""

    def fit(self, X, y):
        graphs = {"age": (f"age among {len(X)}", ["mri_0", "mri_1"] if 0 in X.index else ["mri_0"])}
        if 0 in X.index:
            graphs["age:sex"] = ("both", ["pet_7"])
        self.graphs_ = pd.DataFrame(graphs, ["links", "features"]).T.rename_axis("graph")
        return super().fit(X, y)


def test_the_report_has_the_graphs_that_were_used(cohort, tmp_path):
    settings = dict(models={"own": NamesGraphs(GaussianNB())}, n_splits=10, folder=tmp_path)
    first, study = evaluate(cohort, **settings), evaluate(cohort, **settings)
    assert first.graphs().equals(study.graphs())
    n = sum(not split.test[0] for split in study.splits)
    page = study.report(tmp_path / "report.html").read_text()
    assert 0 < n < 10
    for row in [
        ["age", "age among 96", "10 of 10", f"{1 + n / 10:.1f}", f"mri_0 (10), mri_1 ({n})"],
        ["age:sex", "both", f"{n} of 10", f"{n / 10:.1f}", f"pet_7 ({n})"],
    ]:
        assert "</td><td>".join(row) in page


@pytest.mark.filterwarnings("error")
def test_the_additive_baseline_takes_small_and_coarse_tables(cohort):
    small = cohort.groupby("outcome").head(10)
    for table in [cohort[["outcome", "sex", "smoker", "scanner"]], small[["outcome", "age", "mri_0"]]]:
        assert evaluate(table, models=["additive"], n_splits=1).failures.empty


def test_a_killed_study_resumes_to_the_same_result(tmp_path):
    settings = dict(models=["random_forest"], n_splits=8, n_jobs=1)
    program = f"import mgrgcnn as mg; mg.evaluate(mg.datasets.make_cohort(100, 5), folder='.', **{settings})"
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path) as process:
        while len(stored := list(tmp_path.glob("trials/*-*.json"))) < 2 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    seconds = [json.loads(path.read_text())["seconds"] for path in stored]
    table = mg.datasets.make_cohort(100, 5)
    resumed = mg.evaluate(table, folder=tmp_path, **settings)
    assert seconds and set(seconds) <= set(resumed.scores["seconds"])
    assert resumed.scores.drop(columns="seconds").equals(
        mg.evaluate(table, **settings).scores.drop(columns="seconds")
    )


def test_a_folder_refuses_other_data_or_settings(cohort, tmp_path):
    evaluate(cohort, folder=tmp_path)
    evaluate(cohort.copy(), folder=tmp_path, n_splits=4)
    for table, settings in [
        (cohort.assign(age=cohort["age"] + 1), {}),
        (cohort, {"random_state": 1}),
        (cohort, {"models": {"bayes": GaussianNB(var_smoothing=0.1)}}),
    ]:
        with pytest.raises(ValueError, match="other data or settings"):
            evaluate(table, folder=tmp_path, **settings)


def test_a_dask_cluster_gives_the_serial_results(cohort):
    study = mg.datasets.make_brain_study(6, sizes={"a": 40, "b": 30}).table

    def everything(n_jobs):
        common = dict(n_jobs=n_jobs, progress=False, random_state=0)
        return [
            mg.evaluate(cohort, models=["mgrgcnn", "logistic"], n_splits=2, **common).predictions,
            mg.BDMCMC(n_sweeps=300, **common)
            .fit(mg.datasets.make_network(n_variables=50).data)
            .edge_probabilities_,
            mg.compare_networks(study, model=mg.BDMCMC(n_sweeps=40), n_permutations=19, **common).summary(),
        ]

    serial = everything(1)
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, Client(cluster) as client, parallel_config(backend="dask"):
        clustered = everything(None)
        ran = client.run_on_scheduler(lambda dask_scheduler: " ".join(dask_scheduler.task_prefixes))
    assert "_on_one_thread" in ran
    for ours, theirs in zip(serial, clustered, strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
