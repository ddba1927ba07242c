"""The printable model: by hand, saved, in a study, and as a calculator in a browser. All data are simulated."""

import html
import json
import re
import shutil
import subprocess
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import mgrgcnn as mg
from mgrgcnn.cli import main

QUICK = dict(n_updates=5, random_state=0)
WARD = "</script><b>ward"
BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


def simulate(n=800, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 4))).add_prefix("noise")
    X = X.assign(age=rng.normal(70, 8, n).round(), marker=rng.lognormal(size=n), smoker=rng.integers(2, size=n))
    X[WARD] = rng.choice(["a", "<i>b", "c"], n)
    score = (X["age"] - 70) / 8 + np.log(X["marker"]) + X["smoker"] + (X[WARD] == "c") - 1
    latent = rng.exponential(np.c_[np.full(n, 20), 10 * np.exp(-score), 30 * np.exp(-(X["age"] - 70) / 8)])
    noisy = score + rng.logistic(size=n)
    outcomes = {
        "two": 1 * (noisy > 0),
        "three": np.array(["low", "mid", "top"])[np.digitize(noisy, [-1, 1])],
        "number": 20 + 3 * noisy,
        "causes": pd.DataFrame({"time": latent.min(axis=1), "event": latent.argmin(axis=1)}),
    }
    return X.assign(marker=X["marker"].mask(rng.random(n) < 0.1)), outcomes


def predictions(kind, model, X):
    with warnings.catch_warnings(action="ignore"):  # of odd values
        if kind == "causes":
            return model.predict_risk(X, 5)
        return (
            model.predict(X)[:, None] if kind == "number" else model.predict_proba(X)[:, int(kind == "two") :]
        )


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.fixture(scope="module", params=["two", "three", "number", "causes"])
def fitted(request):
    X, outcomes = simulate()
    estimator = {"number": mg.MGRGCNNRegressor, "causes": mg.MGRGCNNSurvival}.get(request.param, mg.MGRGCNN)
    full = estimator(**QUICK).fit(X, outcomes[request.param])
    return request.param, full, full.simplify(X, max_features=4), X


def by_hand(table, patient):
    """The totals of a patient, from the printed coefficients: a row for each baseline."""
    printed = table.filter(like="coefficient").round(3)
    total = printed.loc["baseline"].to_numpy()
    for name in printed.index.unique("feature").drop("baseline"):
        rows, value = printed.loc[name], patient[name]
        if pd.isna(value) or name in ("smoker", WARD):
            total = total + rows.loc["unknown" if pd.isna(value) else str(value)].to_numpy()
        else:
            total = total + [np.interp(value, rows.index[:-1].astype(float), rows[c][:-1]) for c in rows]
    return total


def test_a_reader_can_work_out_any_prediction(fitted):
    kind, full, simple, X = fitted
    assert set(simple.features_) == {"age", "marker", "smoker", WARD} and simple.r2_ > 0.85
    ours, table = predictions(kind, simple, X), simple.table()
    assert abs(ours.mean(axis=0) - predictions(kind, full, X).mean(axis=0)).max() < 0.02
    for row in range(20):
        totals = by_hand(table, X.iloc[row])
        if kind == "causes":
            start, end = np.array([name.split(" to ") for name in table.loc["baseline"].index], float).T
            odds = np.exp(totals).sum(axis=1)
            free = np.r_[1, np.cumprod((1 + odds) ** -((5 - start) / (end - start)).clip(0, 1))]
            expected = -np.diff(free) @ (np.exp(totals[:, 0]) / odds)
        else:
            expected = {"two": expit, "three": softmax, "number": np.positive}[kind](totals[0])
        np.testing.assert_allclose(ours[row], expected, atol=0.003)


def test_it_saves_recalibrates_and_needs_only_its_columns(fitted):
    kind, _, simple, _ = fitted
    X, outcomes = simulate(seed=1)
    loaded = mg.load(simple.save("simple"))
    assert np.array_equal(predictions(kind, loaded, X[simple.features_]), predictions(kind, simple, X))
    assert loaded.table().equals(simple.table()) and not loaded.inspect()["used"]["noise0"]
    updated = loaded.recalibrate(X, outcomes[kind], slope=True)
    assert updated.recalibration_.slope == pytest.approx(1, abs=0.25) and not updated.table().equals(
        simple.table()
    )
    assert len(simple.plot_nomogram().texts) > 30 and len(simple.risk_table()) > 10


DRIVER = """<iframe src="calculator.html"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, fields = page.querySelectorAll("input, select");
  document.querySelector("pre").textContent = JSON.stringify(PATIENTS.map(values => {
    values.forEach((value, j) => {
      const option = [...fields[j].options ?? []].find(option => option.textContent === value);
      fields[j].value = option ? option.value : value;
      fields[j].dispatchEvent(new Event("input", {bubbles: true}));
    });
    return [...page.querySelectorAll("output, #notes, b, i")].map(node => node.textContent);
  }));
};
</script>"""


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium or Chrome")
def test_the_calculator_agrees_with_the_model_in_a_browser(fitted, tmp_path):
    kind, _, simple, X = fitted
    patients = X[simple.features_][:30].astype(object)
    patients.loc[0, "age"], patients.loc[1, WARD], patients.loc[2, "age"] = np.nan, np.nan, 700
    patients.loc[29] = np.nan
    simple.calculator("calculator.html", horizons=5 if kind == "causes" else None)
    entries = json.dumps(patients.map(lambda value: "" if pd.isna(value) else str(value)).to_numpy().tolist())
    (tmp_path / "driver.html").write_text(DRIVER.replace("PATIENTS", entries))
    options = [
        "--headless",
        "--no-sandbox",
        "--allow-file-access-from-files",
        "--disable-background-networking",
    ]
    command = [BROWSER, *options, f"--user-data-dir={tmp_path}/profile", "--dump-dom", "driver.html"]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    *shown, empty = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", page)[1]))
    values = [
        [float(text.rstrip("%")) / (1 if kind == "number" else 100) for text in row[:-1]] for row in shown
    ]
    np.testing.assert_allclose(values, predictions(kind, simple, patients[:29].infer_objects()), atol=0.006)
    assert "age is unknown" in shown[0][-1] and f"{WARD} is unknown" in shown[1][-1]
    assert "age is out of range" in shown[2][-1] and empty[-1] == "Enter what is known."


def test_a_study_scores_it_and_the_command_writes_it():
    X, outcomes = simulate(300)
    table = X.assign(outcome=outcomes["two"])
    study = mg.evaluate(table, models=["simple", "logistic"], n_splits=1, n_jobs=1, progress=False)
    assert study.failures.empty and study.scores["auc"].min() > 0.7
    table.to_csv("table.csv", index=False)
    mg.MGRGCNN(**QUICK).fit(X, table["outcome"]).save("full.mgrgcnn")
    for line in [
        "simplify table.csv --model full.mgrgcnn --max-features 3",
        "recalibrate table.csv --model results/simple.mgrgcnn",
        "predict table.csv --model results/recalibrated.mgrgcnn",
        "validate table.csv --model results/simple.mgrgcnn --score age",
    ]:
        assert main(line.split()) == 0
    assert pd.read_csv("results/points.csv")["feature"].nunique() == 4
    assert pd.read_csv("results/predictions.csv")["risk"].mean() == pytest.approx(table["outcome"].mean())
    assert set(pd.read_csv("results/validation.csv")["model"]) == {"the model", "age"}
    assert main(["recalibrate", "table.csv", "--model", "results/recalibrated.mgrgcnn", "--overwrite"]) == 2
