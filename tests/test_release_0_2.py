"""What version 0.2.0 saved, on Python 3.11, must keep opening. Never rewrite saved/release_0_2.zip."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import mgrgcnn as mg
from mgrgcnn.cli import main

SAVED = Path(__file__).parent / "saved"
WRITER = runpy.run_path(str(SAVED / "write_release_0_2.py"))
MODELS = ["binary", "classes", "ordered", "number", "survival", "visits", "published", "recalibrated"]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def expected(tmp_path, monkeypatch):
    shutil.unpack_archive(SAVED / "release_0_2.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text())


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_answers_as_it_did(name, expected):
    rows = pd.read_csv("visits.csv").query("id < 5")
    model = mg.load(f"{name}.mgrgcnn")
    if name == "published":
        model.set_params(precision="float32")  # as it ran; by default it follows the processor
    assert_same(WRITER["answers"](model, rows), expected["models"][name])
    again = mg.load(model.save("again.mgrgcnn", include_subjects=name == "published"))
    assert_same(WRITER["answers"](again, rows), expected["models"][name])


@pytest.mark.parametrize("name", ["gaussian", "copula"])
def test_a_network_answers_as_it_did(name, expected):
    assert_same(WRITER["summaries"](mg.load(f"{name}.mgrgcnn")), expected["networks"][name])


@pytest.mark.parametrize("name", WRITER["studies"]())
def test_a_finished_study_opens_with_its_scores(name):
    before = contents(name)
    study = WRITER["run_study"](pd.read_csv("cohort.csv"), name)
    stored = pd.read_csv(f"{name}/scores.csv").drop(columns="error")
    pd.testing.assert_frame_equal(study.scores[list(stored)], stored, check_exact=True)
    assert contents(name) == before and "are stored ones" in study.notes[0]


def test_another_penalty_is_another_model():
    table = pd.read_csv("cohort.csv")[[*WRITER["FEATURES"], "ill"]]
    with pytest.raises(mg.InputError, match="'model spelled'"):
        mg.evaluate(table, "ill", n_splits=2, models={"spelled": LogisticRegression(C=0.5)}, folder="own")


@pytest.mark.filterwarnings("ignore:.*deprecated:FutureWarning")  # the call is that of the stored study
def test_an_unfinished_study_keeps_its_finished_models_and_mixes_no_libraries():
    before = contents("unfinished").keys() - {Path("unfinished/trials/study.json")}
    study = WRITER["run_study"](pd.read_csv("cohort.csv"), "own", folder="unfinished")
    added = [json.loads(text) for path, text in contents("unfinished").items() if path not in before]
    refitted = {(trial["model"], trial["split"]) for trial in added if "model" in trial}
    assert refitted == {(name, k) for name in ["spelled", "piped"] for k in (0, 1)}
    assert study.failures.empty and before <= contents("unfinished").keys()
    assert [note.partition(" are stored ones")[0][14:] for note in study.notes] == ["'plain'", "'ours'"]


def test_the_command_knows_its_own_earlier_files():
    stored = pd.read_csv("predicted/predictions.csv")
    assert main(["predict", "cohort.csv", "--model", "number.mgrgcnn", "--out", "predicted"]) == 0
    np.testing.assert_allclose(pd.read_csv("predicted/predictions.csv")["predicted"], stored["predicted"])
