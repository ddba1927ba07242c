import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import mgrgcnn as mg
from mgrgcnn.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: main(line.split())


def test_importing_and_help_load_nothing_heavy():
    program = (
        "import sys, mgrgcnn.cli as c; c._parser(); print({'torch', 'numba', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_evaluate(run, cohort, tmp_path, capsys):
    cohort.to_csv("cohort.csv", sep=";", decimal=",", index=False)
    assert run("evaluate cohort.csv --splits 2 --models logistic random_forest --jobs 1 --out out") == 0
    expected = mg.evaluate(cohort, models=["logistic", "random_forest"], n_splits=2, n_jobs=1)
    np.testing.assert_allclose(pd.read_csv("out/scores.csv")["auc"], expected.scores["auc"])
    assert "auc_mean" in capsys.readouterr().out and (tmp_path / "out/report.html").exists()
    assert run("evaluate cohort.csv --splits 2 --models logistic --seed 1 --out out") == 2


def test_predict_and_then_score_new_subjects(run, cohort):
    cohort = cohort.assign(
        id=[f"{k:04}" for k in cohort["id"]], outcome=cohort["outcome"].mask(cohort.index < 10)
    )
    cohort.assign(scanner=cohort["scanner"].replace("east", "@cmd()")).to_csv("cohort.csv", index=False)
    assert run("predict cohort.csv --out out") == 0
    completed = mg.read_table("out/completed.csv")
    predictions = mg.read_table("out/predictions.csv")
    assert completed.notna().all(axis=None) and "'@cmd()" in set(completed["scanner"])
    assert (completed["outcome"] == cohort["outcome"])[10:].all() and predictions["id"][0] == "0001"
    mg.read_table("cohort.csv")[:10].drop(columns="outcome").to_excel("new.xlsx", index=False)
    assert run("predict new.xlsx --model out/model.mgrgcnn --out scored") == 0
    np.testing.assert_allclose(
        pd.read_csv("scored/predictions.csv")["risk"], predictions["risk"][:10], atol=1e-9
    )


def test_networks(run, tmp_path):
    study = mg.datasets.make_brain_study(6, sizes={"a": 80, "b": 60})
    study.table.rename(columns={"volume_L0": "$x_$"}).to_csv("regions.csv", index=False)
    study.nodes.rename(index={"volume_L0": "$x_$"}, columns={"lobe": "block"}).to_csv("nodes.csv")
    assert (
        run("networks regions.csv --drop education --nodes nodes.csv --permutations 19 --jobs 1 --out out") == 0
    )
    assert (
        len(pd.read_csv("out/summary.csv")) == 7
        and (tmp_path / "out/networks.html").read_text().count("<img") == 5
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate absent.csv", "no file at absent.csv"),
        ("evaluate scores.csv --out .", "would be overwritten"),
        ("evaluate scores.csv --out scores.csv", "should be a folder"),
        ("evaluate scores.csv --outcome status", "'status'"),
        ("evaluate scores.csv --models magic", "'magic'"),
        ("predict scores.csv --model scores.csv", "isn't a model"),
        ("predict scores.csv --id scanner", "repeat a subject"),
        ("networks scores.csv", "'group'"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(run, cohort, tmp_path, capsys, line, message):
    cohort.to_csv("scores.csv", index=False)
    before = (tmp_path / "scores.csv").read_bytes()
    assert run(line) == 2
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_test_table_needs_no_column_that_is_dropped(run, cohort):
    cohort[::2].to_csv("first.csv", index=False)
    cohort[1::2].drop(columns="scanner").to_csv("second.csv", index=False)
    assert run("evaluate first.csv --test-table second.csv --drop scanner --models logistic --jobs 1") == 0
    assert len(pd.read_csv("results/scores.csv")) == 1
