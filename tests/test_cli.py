"""The command, as a user types it. All data are simulated."""

import io
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import mgrgcnn as mg
from mgrgcnn.bdmcmc import chains
from mgrgcnn.bdmcmc.chains import holding_interrupts
from mgrgcnn.cli import main
from mgrgcnn.core.files import sole_use

QUICK = "--splits 2 --jobs 1 --models"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: main(line.split())


@pytest.fixture
def no_fits(monkeypatch):
    def fail(*_, **__):
        pytest.fail("It computed before it checked.")

    for model in (mg.MGRGCNN, mg.MGRGCNNSurvival, mg.BDMCMC):
        monkeypatch.setattr(model, "fit", fail)


def clinic(n=120, seed=0):
    rng = np.random.default_rng(seed)
    tau, smoker = rng.normal(300, 60, n).round(1), rng.choice(["+", "-"], n)
    return pd.DataFrame(
        {
            "patient": [f"p{seed}-{k}" for k in range(n)],
            "age": rng.integers(50, 90, n),
            "tau": tau,
            "bmi": np.where(np.arange(n) % 10 == 5, np.nan, rng.normal(26, 4, n).round(1)),
            "smoker": smoker,
            "status": np.where(tau + rng.normal(0, 50, n) > 310, "case", "control"),
        }
    )


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """The folder of a fit in which two outcomes were unknown, and one patient had a note and a PSA."""
    folder, table = tmp_path_factory.mktemp("fit"), clinic()
    table.loc[0, ["note", "psa"]], table.loc[1:2, "status"] = ["a private remark", 1234.567], None
    table.to_csv(folder / "clinic.csv", index=False)
    options = ["--id", "patient", "--outcome", "status", "--out", str(folder)]
    assert main(["predict", str(folder / "clinic.csv"), *options]) == 0
    return folder


@pytest.fixture
def score(run, fitted):
    def score(table, options=""):
        table.to_csv("new.csv", index=False)
        return main(["predict", "new.csv", "--model", str(fitted / "model.mgrgcnn"), *options.split()])

    return score


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def visible(folder="results"):
    return {path.name for path in Path(folder).iterdir()} - {".mgrgcnn.json"}


def test_importing_and_help_load_nothing_heavy():
    program = (
        "import sys, mgrgcnn.cli as c; c.build_parser(); print({'torch', 'numba', 'pandas'} & set(sys.modules))"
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
    assert completed.drop(columns=["outcome", "predicted_outcome"]).notna().all(axis=None)
    assert "'@cmd()" in Path("out/completed.csv").read_text() and "@cmd()" in set(completed["scanner"])
    assert completed["outcome"].equals(cohort["outcome"]) and predictions["id"][0] == "0001"
    mg.read_table("cohort.csv")[:10].drop(columns="outcome").to_excel("new.xlsx", index=False)
    assert run("predict new.xlsx --model out/model.mgrgcnn --out scored") == 0
    np.testing.assert_allclose(
        pd.read_csv("scored/predictions.csv")["risk"], predictions["risk"][:10], atol=1e-9
    )


def test_a_file_that_is_held_open_leaves_all_the_old_files(run, fitted, monkeypatch, capsys):
    shutil.copytree(fitted, "out")
    before, replace = contents("out"), Path.replace

    def held_open(path, target):
        if Path(target) == Path("out/predictions.csv"):
            raise PermissionError(13, "in use by another process", str(target))
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", held_open)
    clinic(seed=1).to_csv("other.csv", index=False)
    assert run("predict other.csv --id patient --outcome status --out out --overwrite") == 2
    assert contents("out") == before and "close it" in capsys.readouterr().err


def test_a_second_command_waits_for_the_folder_and_then_checks_it(run, fitted):
    clinic().to_csv("new.csv", index=False)
    with ThreadPoolExecutor(1) as pool, sole_use(Path("out")):
        second = pool.submit(run, "predict new.csv --id patient --outcome status --out out")
        assert not wait([second], timeout=0.3).done
        shutil.copy(fitted / "predictions.csv", "out")
    assert second.result() == 2 and visible("out") == {"predictions.csv"}


def test_networks(run, tmp_path):
    study = mg.datasets.make_brain_study(6, sizes={"a": 80, "b": 60})
    study.table.rename(columns={"volume_L0": "$x_$"}).to_csv("regions.csv", index=False)
    study.nodes.rename(index={"volume_L0": "$x_$"}, columns={"lobe": "block"}).to_csv("nodes.csv")
    assert (
        run("networks regions.csv --drop education --nodes nodes.csv --permutations 9 --max-sweeps 8 --out out")
        == 0
    )
    assert (
        len(pd.read_csv("out/summary.csv")) == 8
        and (tmp_path / "out/networks.html").read_text().count("<img") == 7
    )


def test_one_network(run, capsys):
    truth = mg.datasets.make_network("AR1", 4, 300)
    truth.data.assign(patient=np.arange(300) // 3, age=np.arange(300) % 41).to_csv("items.csv", index=False)
    assert run("networks items.csv --id patient --max-sweeps 40") == 0
    printed = capsys.readouterr().out
    assert "Adjusted for age." in printed and "within people: 300 rows of 100 people" in printed
    assert visible() == {"network.html", "network.mgrgcnn", "network.graphml", "edges.csv", "nodes.csv"}
    assert mg.load("results/network.mgrgcnn").select(0.01).equals(truth.graph)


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
        ("networks scores.csv --group arm", "'arm'"),
        ("networks scores.csv --trend", "no column 'group'"),
        ("predict scores.csv --out scores.csv/inner", "should be a folder"),
        ("predict scores.csv --horizons 5", "needs a time to an event"),
        ("predict scores.csv --positive 7", "not a value of the outcome"),
        ("predict scores.csv --trust tua", "'tua'"),
        ("predict scores.csv --missing -9 age=99", "not both"),
        ("predict scores.csv --encoding klingon", "encoding should be"),
        ("cohort scores.csv --time age", "needs --event, --horizon, --features"),
        ("cohort scores.csv --adni --time age", "Leave out --time"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(run, no_fits, cohort, tmp_path, capsys, line, message):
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


def test_a_fit_names_its_event_and_invents_no_outcome_or_private_cell(fitted):
    table, predictions, completed = (
        mg.read_table(fitted / f"{name}.csv") for name in ("clinic", "predictions", "completed")
    )
    assert set(predictions["risk_of"]) == {"case"} and predictions["patient"].equals(table["patient"])
    assert roc_auc_score(table["status"][3:] == "case", predictions["risk"][3:]) > 0.75
    assert ((predictions["risk"] > 0.5) == (predictions["predicted"] == "case")).all()
    pd.testing.assert_frame_equal(completed[table.columns].drop(columns="bmi"), table.drop(columns="bmi"))
    assert completed["bmi"].notna().all()
    assert completed["predicted_status"].dropna().equals(predictions["predicted"][1:3])


def test_a_saved_model_knows_its_columns(score, capsys):
    new = clinic(30, seed=1).drop(columns="status").assign(outcome=["discharged", None] * 15)
    assert score(new) == 0 and "Risks are of status = case" in capsys.readouterr().out
    completed, risk = pd.read_csv("results/completed.csv"), pd.read_csv("results/predictions.csv")["risk"]
    assert completed["outcome"].count() == 15 and completed["predicted_status"].count() == 30
    assert "status" not in completed and "patient" in pd.read_csv("results/predictions.csv")
    assert score(new, "--positive control --out other") == 0
    np.testing.assert_allclose(pd.read_csv("other/predictions.csv")["risk"], 1 - risk)
    assert score(new, "--outcome outcome --out third") == 2 and "is 'status'" in capsys.readouterr().err


def test_words_that_dont_say_are_asked_about_before_the_fit(run, no_fits, capsys):
    clinic().replace({"case": "left", "control": "right"}).to_csv("clinic.csv", index=False)
    assert run("predict clinic.csv --id patient --outcome status") == 2
    assert "--positive" in capsys.readouterr().err


def test_a_recoded_file_is_refused_unless_trusted_or_dropped(score, capsys):
    new = clinic(60, seed=1).assign(tau=lambda t: t["tau"] / 1000, smoker=["Y", "N"] * 30)
    assert score(new) == 2 and not Path("results").exists()
    error = capsys.readouterr().err
    assert "'tau'" in error and "'smoker'" in error
    assert score(new, "--trust tau") == 2 and "'tau'" not in capsys.readouterr().err
    assert score(new, "--trust tau smoker") == 0
    assert pd.read_csv("results/predictions.csv")["flag"].str.contains("tau, smoker").all()
    assert score(new, "--drop tau smoker --out without") == 0
    assert pd.read_csv("without/predictions.csv")["flag"].str.startswith("lacks a leading predictor: tau").all()
    np.testing.assert_allclose(pd.read_csv("without/completed.csv")["tau"], new["tau"])


def test_odd_and_empty_patients_are_scored_and_flagged(score, capsys):
    new = clinic(30, seed=1)
    new.loc[0, "tau"], new.loc[1, ["age", "tau", "bmi", "smoker"]] = 3000, None
    assert score(new) == 0 and capsys.readouterr().err.count("2 row(s) are odd, or lack") == 1
    predictions = pd.read_csv("results/predictions.csv")
    assert predictions["risk"].notna().all()
    assert predictions["flag"].dropna().tolist() == ["unlike the training table: tau", "no feature is known"]


def test_codes_and_encodings_reach_the_reader(run, score, fitted, capsys):
    new = clinic(30, seed=1).assign(ward="Łódź")
    new.loc[0, ["age", "bmi"]] = [99, 999]
    assert score(new) == 2 and "--missing" in capsys.readouterr().err
    new.to_csv("new.csv", index=False, encoding="cp1250")
    options = [
        "--model",
        str(fitted / "model.mgrgcnn"),
        "--missing",
        "bmi=999",
        "bmi=99",
        "--encoding",
        "cp1250",
    ]
    assert main(["predict", "new.csv", *options]) == 0
    first = mg.read_table("results/completed.csv", trust=["age"]).iloc[0]
    assert first["age"] == 99 and 15 < first["bmi"] < 40 and first["ward"] == "Łódź"


def test_the_papers_model_is_scored_and_checked_too(run):
    table = clinic().drop(columns="patient")
    model = mg.MGRGCNN.as_published(max_epochs=2).fit(table.drop(columns="status"), table["status"])
    model.save("paper.mgrgcnn", include_subjects=True)
    table.to_csv("new.csv", index=False)
    table.assign(smoker="Y").to_csv("recoded.csv", index=False)
    assert run("predict recoded.csv --model paper.mgrgcnn") == 2
    assert run("predict new.csv --model paper.mgrgcnn --outcome status") == 0
    assert set(pd.read_csv("results/predictions.csv")["risk_of"]) == {"case"}


def test_visits_become_a_cohort_whose_causes_keep_their_codes(run, capsys):
    visits = mg.datasets.make_visits(300)
    visits.to_csv("visits.csv", index=False)
    options = "--time age --event dementia --horizon 5 --features age sex tau --death age_at_death"
    assert run(f"cohort visits.csv {options} --last-alive age_last_alive") == 0
    settings = dict(id="id", time="age", event="dementia", horizon=5, features=["age", "sex", "tau"])
    expected = mg.visits_to_cohort(visits, **settings, death="age_at_death", last_alive="age_last_alive").table
    pd.testing.assert_frame_equal(mg.read_table("results/cohort.csv"), expected, check_dtype=False)
    advice = capsys.readouterr().out.split("To analyse it: mgrgcnn ")[1].splitlines()[0]
    assert run(f"{advice} {QUICK} cox") == 0 and "auc_5" in pd.read_csv("results/scores.csv")

    expected = mg.datasets.load_pbc()[["id", "time", "event", "age", "bili", "albumin"]]
    expected.rename(columns={"time": "years", "event": "fate"}).to_csv("named.csv", index=False)
    assert run("predict named.csv --outcome fate --time years --horizons 5 10 --positive 2") == 0
    assert run("predict named.csv --model results/model.mgrgcnn --horizons 10 --positive 2 --out new") == 0
    held_out, scored = (pd.read_csv(f"{name}/predictions.csv") for name in ("results", "new"))
    deaths = mg.load("results/model.mgrgcnn").predict_risk(expected, 10, cause=2)[:, 0]
    np.testing.assert_allclose(scored["risk_10"], deaths)
    assert set(scored["risk_of"]) == {2} and scored["outcome_known"].all()
    assert (
        held_out["risk_10"].corr(scored["risk_10"]) > 0.9 and (held_out["risk_10"] != scored["risk_10"]).all()
    )


def test_a_late_horizon_is_refused_before_the_fit(run, no_fits, capsys):
    mg.datasets.load_pbc().to_csv("pbc.csv", index=False)
    assert run("predict pbc.csv --horizons 60") == 2 and "beyond the follow-up" in capsys.readouterr().err


def test_an_adni_file_becomes_a_cohort(run):
    mg.datasets.write_adni_example("invented.csv", n_subjects=100)
    assert run("cohort invented.csv --adni all --features SITE --horizon 36") == 0
    expected = mg.read_adni("invented.csv", 36, features="all", also=["SITE"]).table
    assert pd.read_csv("results/cohort.csv").shape == expected.shape and visible() == {"cohort.csv", "flow.csv"}


def test_predictions_replace_only_their_own(run, score, fitted, capsys):
    first, second = clinic(20, seed=1), clinic(20, seed=2)
    assert score(first) == 0 and score(first) == 0
    Path("results/notes.txt").write_text("mine")
    before = contents("results")
    assert score(second) == 2 and "--overwrite" in capsys.readouterr().err and contents("results") == before
    Path("results/predictions.csv").write_text("annotated")
    assert score(first) == 2

    Path("results/model.mgrgcnn").write_bytes((fitted / "model.mgrgcnn").read_bytes())
    assert (
        run("predict new.csv --model results/model.mgrgcnn --overwrite") == 0 and "model.mgrgcnn" in visible()
    )
    assert score(first) == 2 and "'model.mgrgcnn'" in capsys.readouterr().err
    assert score(second, "--overwrite") == 0 and visible() == {"predictions.csv", "completed.csv", "notes.txt"}


def test_a_study_is_replaced_whole_and_only_once_the_new_one_is_ready(run, cohort):
    cohort.to_csv("cohort.csv", index=False)
    assert run(f"evaluate cohort.csv {QUICK} logistic") == 0
    before, number = contents("results"), f"evaluate cohort.csv --outcome mri_0 {QUICK} linear"
    assert run(number) == 2 and run("demo") == 2 and run(f"{number} magic --overwrite") == 2
    assert contents("results") == before
    assert run(f"{number} --overwrite") == 0
    assert visible() == {"scores.csv", "calibration.png", "report.html", "trials"}
    trials = contents("results/trials")
    assert len(trials) == 3 and run(number) == 0 and contents("results/trials") == trials


def regions(names):
    sizes = dict.fromkeys(names, 40)
    mg.datasets.make_brain_study(6, sizes=sizes).table.to_csv("regions.csv", index=False)
    return "networks regions.csv --variables volume_L0 volume_L1 volume_L2 --permutations 3 --max-sweeps 20"


def test_networks_survive_a_narrow_console_and_leave_no_stale_graph(run, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert run(regions(["Aβ pos", "b"])) == 0 and rb"A\u03b2 pos" in sys.stdout.buffer.getvalue()
    assert "Aβ pos" in Path("results/networks.html").read_text(encoding="utf-8")
    assert run(line := regions(["c", "d"])) == 2 and run(f"{line} --overwrite") == 0
    assert {name for name in visible() if "graphml" in name} == {"network_1_c.graphml", "network_2_d.graphml"}


def test_results_are_saved_before_they_are_printed(score, monkeypatch):
    class Closed(io.StringIO):
        def write(self, text):
            raise BrokenPipeError

    monkeypatch.setattr(sys, "stdout", Closed())
    score(clinic(20, seed=1))
    assert len(pd.read_csv("results/predictions.csv")) == 20


def test_an_interrupt_in_a_chain_stops_networks(run, monkeypatch):
    block = chains._block

    def interrupted(chain, first, *rest):
        if first:
            raise KeyboardInterrupt
        return block(chain, first, *rest)

    monkeypatch.setattr(chains, "_block", interrupted)
    assert run(regions(["a", "b"])) == 130 and not Path("results").exists()


def test_an_interrupt_waits_for_the_kernel():
    usual, finished = signal.signal(signal.SIGINT, signal.default_int_handler), False
    with pytest.raises(KeyboardInterrupt), holding_interrupts():
        signal.raise_signal(signal.SIGINT)
        finished = True
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler and finished
