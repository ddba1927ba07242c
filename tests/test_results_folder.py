"""Results folders. Those in saved/results/format_1.zip were written by version 0.1.0, on a simulated cohort."""

import json
import runpy
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from threading import Barrier

import numpy as np
import pandas as pd
import pytest
import sklearn.base
import torch
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

import mgrgcnn as mg
from mgrgcnn.baselines.classical import Baseline
from mgrgcnn.baselines.single_graph import ParisotGCN
from mgrgcnn.cli import main
from mgrgcnn.evaluation import resuming
from mgrgcnn.evaluation import study as protocol
from mgrgcnn.evaluation.resuming import Reading, fingerprint, revision

SAVED = Path(__file__).parent / "saved" / "results"
own_models = runpy.run_path(str(SAVED / "write_format_1.py"))["own_models"]
pytestmark = pytest.mark.filterwarnings("ignore:The scores of", "ignore:This study was finished")


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    shutil.unpack_archive(SAVED / "format_1.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(mg.MGRGCNN, "revision", max(2, revision(mg.MGRGCNN())), raising=False)


@pytest.fixture
def fitted(monkeypatch):
    """The model and split of each trial that runs."""
    calls, run = [], protocol.run_trial
    monkeypatch.setattr(protocol, "run_trial", lambda *task: calls.append(task[:2]) or run(*task))
    return calls


def evaluate(folder, table=None, **settings):
    table = pd.read_csv("cohort.csv") if table is None else table
    return mg.evaluate(table, folder=folder, **{"n_splits": 2, "n_jobs": 1, "progress": False} | settings)


def contents(folder, pattern="*"):
    return {path: path.read_bytes() for path in Path(folder).rglob(pattern) if path.is_file()}


def assert_stored_scores(study, folder):
    stored = pd.read_csv(f"{folder}/scores.csv").drop(columns="error")
    pd.testing.assert_frame_equal(study.scores.drop(columns="error"), stored, check_exact=True)


def test_a_finished_folder_opens_with_its_stored_scores(fitted):
    before = contents("default")
    with pytest.warns(UserWarning, match="'mgrgcnn' are stored ones, from its revision 1"):
        study = evaluate("default")
    assert_stored_scores(study, "default")
    assert not fitted and contents("default") == before


def test_the_command_opens_it_too(fitted, capsys):
    before = contents("default")
    assert main(["evaluate", "cohort.csv", "--splits", "2", "--jobs", "1", "--out", "default"]) == 0
    assert not fitted and before.items() <= contents("default").items()
    page = Path("default/report.html").read_text()
    for text in (capsys.readouterr().out, page):
        assert "from its revision 1" in text and "became a default" in text
    assert "The stored trials of mgrgcnn have no record of its graphs, in 2 of 2 splits." in page


def test_models_with_their_own_settings_are_recognised_later_too(fitted):
    evaluate("own", models=["logistic"], hold_out="site")
    fitted.clear()
    assert_stored_scores(evaluate("own", models=own_models(), hold_out="site"), "own")
    assert not fitted
    with pytest.raises(ValueError, match="'model svm'"):
        evaluate("own", models={"svm": LinearSVC(C=0.2)}, hold_out="site")


def test_an_unfinished_folder_keeps_its_trials_and_mixes_no_versions(fitted):
    before = contents("unfinished", "*-*.json")
    stored = {(trial["model"], trial["split"]) for trial in map(json.loads, before.values())}
    assert {("mgrgcnn", 1), ("logistic", 0)} <= stored
    assert main(["evaluate", "cohort.csv", "--splits", "3", "--jobs", "1", "--out", "unfinished"]) == 0
    ran = set(fitted)
    study = evaluate("unfinished", n_splits=3)
    assert ran == {(name, k) for name in study.models for k in range(3)} and len(fitted) == len(ran)
    assert not study.notes
    assert before.items() <= contents("unfinished").items()


def test_a_model_that_has_changed_has_a_new_revision(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)  # the stored studies ran without bfloat16
    for old in [evaluate("default"), evaluate("own", models=own_models(), hold_out="site")]:
        same = {name: model for name, model in old.models.items() if revision(model) == 1}
        new = evaluate(None, models=same, hold_out="site" if old.sites else None)
        gaps = abs(old.predictions.query("model in @same")["risk"].to_numpy() - new.predictions["risk"])
        assert gaps.groupby(new.predictions["model"]).max().loc[lambda gap: gap > 0.01].to_dict() == {}


def test_a_new_default_can_be_added_to_a_finished_folder(fitted):
    evaluate("default", extra_models={"additive": "additive"})
    assert "additive" in evaluate("default").models and fitted == [("additive", 0), ("additive", 1)]


def test_revisions_stay_apart_in_format_2(fitted, monkeypatch):
    models = {"bayes": GaussianNB(), "logistic": "logistic"}
    first = evaluate("new", models=models)
    monkeypatch.setattr(GaussianNB, "revision", 2, raising=False)
    fitted.clear()
    assert "'bayes' are stored ones" in repr(evaluate("new", models=models)) and not fitted
    assert not evaluate("new", models=models, n_splits=3).notes
    assert sorted(fitted) == [("bayes", 0), ("bayes", 1), ("bayes", 2), ("logistic", 2)]
    assert evaluate("new", models=models).scores.equals(first.scores)


@pytest.mark.parametrize("upgraded", [False, True])
def test_a_refusal_leaves_the_folder_untouched(upgraded, fitted):
    if upgraded:
        evaluate("default", models=["mgrgcnn", "logistic"], extra_models={"bayes": GaussianNB()})
        fitted.clear()
    before, table = contents("default"), pd.read_csv("cohort.csv")
    for cause, settings in [
        ("data", {"table": table.assign(age=table["age"] + 1)}),
        ("outcome", {"positive": 0}),
        ("seed", {"random_state": 1}),
        ("design", {"hold_out": "site"}),
        ("model mgrgcnn", {"attributes": ["age"]}),
        ("model mgrgcnn", {"models": {"other": "mlp", "mgrgcnn": mg.MGRGCNN(alpha=0.01)}}),
        ("model logistic", {"models": {"logistic": "forest"}}),
    ]:
        with pytest.raises(mg.InputError, match=f"other data or settings.*'{cause}'"):
            evaluate("default", **settings)
    assert main(["evaluate", "cohort.csv", "--seed", "1", "--out", "default"]) == 2
    assert not fitted and contents("default") == before


@pytest.mark.parametrize("folder", ["default", "new"])
def test_a_trial_is_never_paired_with_other_rows(folder, monkeypatch):
    evaluate(folder, models=["logistic"])
    before, split = contents(folder), protocol.split_cohort
    monkeypatch.setattr(protocol, "split_cohort", lambda cohort, seed, *rest: split(cohort, seed + 1, *rest))
    with pytest.raises(mg.InputError, match="scored on other rows"):
        evaluate(folder, models=["additive", "logistic"])
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("study.json", '{"format": 4}', "newer mgrgcnn"),
        ("study.json", "[1]", "damaged"),
        ("*-0.json", '{"model": ', "damaged"),
        ("*-0.json", "{}", "damaged"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(file, text, message):
    next(Path("default/trials").glob(file)).write_text(text)
    with pytest.raises(mg.InputError, match=message):
        evaluate("default")


def test_the_baselines_outlive_an_upgrade_of_scikit_learn(fitted, monkeypatch):
    monkeypatch.setattr(sklearn.base, "__version__", "9.0")
    assert_stored_scores(evaluate("default"), "default")
    assert not fitted


def test_a_class_may_move_gain_arguments_and_change_defaults():
    fields = {"__module__": "mgrgcnn.moved", "__annotations__": {"n_hidden": int, "added": bool}}
    Later = dataclass(type("ParisotGCN", (ParisotGCN,), fields | {"n_hidden": 8, "added": False}))
    written = json.loads(Path("default/trials/study.json").read_text())["model parisot_gcn"]
    both = ["age", "sex"]
    assert resuming.matches(written, Later(both)) and resuming.matches(written, Later(both, n_hidden=76))
    assert not resuming.matches(written, Later(both, added=True))
    assert not resuming.matches(written, Later(both, n_hidden=9))
    then = Reading(resuming.released_defaults("0.1.0")[0])
    spelled = resuming._Hasher(then, 4).hash(ParisotGCN(both, n_hidden=8))
    assert resuming.matches(spelled, Later(both, n_hidden=8))
    assert fingerprint(Later(both)) == fingerprint(ParisotGCN(both)) != fingerprint(Later(both, added=True))


@pytest.mark.parametrize("before", [{}, {"var_smoothing": 1e-9}, {"var_smoothing": 1e-5}])
def test_the_same_call_opens_a_study_after_a_default_has_changed(before, fitted, monkeypatch):
    first = evaluate("new", models={"bayes": GaussianNB(**before)})
    monkeypatch.setitem(GaussianNB.__init__.__kwdefaults__, "var_smoothing", 1e-5)
    fitted.clear()
    assert evaluate("new", models={"bayes": GaussianNB(**before)}).scores.equals(first.scores) and not fitted
    with pytest.raises(mg.InputError, match="'model bayes'"):
        evaluate("new", models={"bayes": GaussianNB(var_smoothing=0.1)})


def test_a_models_trials_come_from_one_version_of_the_libraries(fitted, monkeypatch):
    models = {"bayes": GaussianNB()}
    first = evaluate("new", models=models)
    installed = resuming.version
    monkeypatch.setattr(resuming, "version", lambda name: "99" if name == "numpy" else installed(name))
    fitted.clear()
    again = evaluate("new", models=models)
    assert again.scores.equals(first.scores) and not fitted and f"numpy {np.__version__}." in again.notes[0]
    assert not evaluate("new", models=models, n_splits=3).notes
    assert fitted == [("bayes", 0), ("bayes", 1), ("bayes", 2)]


def test_of_two_studies_that_start_together_one_is_refused(monkeypatch):
    opened, both_open = resuming.Checkpoints.claimed, Barrier(2, timeout=60)

    def claimed(self):
        both_open.wait()
        return opened(self)

    with monkeypatch.context() as patch, ThreadPoolExecutor(2) as pool:
        patch.setattr(resuming.Checkpoints, "claimed", claimed)
        runs = [pool.submit(evaluate, "new", models=["logistic"], random_state=seed) for seed in (0, 1)]
        errors = [run.exception() for run in runs]
    assert sorted(type(error).__name__ for error in errors) == ["InputError", "NoneType"]
    winner = errors.index(None)
    assert evaluate("new", models=["logistic"], random_state=winner).scores.equals(runs[winner].result().scores)


def test_format_2_keeps_opening(fitted):
    shutil.unpack_archive(SAVED / "format_2.zip", "second")
    models = {"logistic": "logistic", "svm": CalibratedClassifierCV(LinearSVC(C=0.1), cv=KFold(3))}
    assert_stored_scores(evaluate("second", models=models), "second")
    assert not fitted


def test_fingerprints_tell_settings_apart():
    X, y = np.arange(8.0)[:, None], np.arange(8) > 3
    values = [
        *(FrozenEstimator(LogisticRegression().fit(scale * X, y)) for scale in (1, 2)),
        *(FunctionTransformer(function) for function in (np.log, np.exp)),
        *(CalibratedClassifierCV(cv=KFold(k)) for k in (3, 4)),
        *(GaussianNB(priors=np.array([p, 1 - p])) for p in (0.2, 0.3)),
        *(Baseline(GaussianNB(), random_state=np.random.RandomState(seed)) for seed in (0, 1)),
        *(
            mg.MGRGCNN(feature_graph=pd.DataFrame(np.eye(2), names, ["a", "b"]))
            for names in (["a", "b"], ["b", "a"])
        ),
        *(mg.BDMCMC(edge_prior=mg.TruncatedPoisson(rate)) for rate in (1.0, 2.0)),
    ]
    digests = [fingerprint(value) for value in values]
    assert len(set(digests)) == len(values) and digests == [fingerprint(sklearn.clone(v)) for v in values]
    with pytest.raises(mg.InputError, match="lambda"):
        fingerprint(FunctionTransformer(lambda x: x))


def test_a_released_study_keeps_the_event_that_it_chose(fitted):
    table = pd.read_csv("cohort.csv")
    worded = table.assign(outcome=table["outcome"].map({0: "case", 1: "control"}))
    with pytest.warns(UserWarning, match="begun by version 0.1.0, and predicts 'control'"):
        assert_stored_scores(evaluate("default", worded), "default")
    assert not fitted
