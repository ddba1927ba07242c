"""Run with version 0.2.0 of mgrgcnn, in an empty folder, to write release_0_2.zip. All data are simulated."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mgrgcnn as mg

FEATURES = ["age", "sex", "mri_0", "mri_1", "mri_2", "site"]
SMALL = {"n_updates": 10, "n_hidden": 4, "random_state": 0}


def studies():
    """The arguments of each study, by its folder."""
    own = {
        "spelled": LogisticRegression(C=1.0),
        "plain": LogisticRegression(),
        "piped": make_pipeline(StandardScaler(), LogisticRegression(C=0.3)),
        "ours": mg.MGRGCNN(n_updates=10, feature_graph=mg.BDMCMC(n_sweeps=20, n_jobs=1, progress=False)),
    }
    return {
        "binary": {"outcome": "ill"},
        "own": {"outcome": "ill", "models": own},
        "classes": {"outcome": "stage", "models": ["logistic"]},
        "number": {"outcome": "memory", "models": {"linear": "linear", "ridge": Ridge(alpha=1.0)}},
        "survival": {"outcome": "event", "time": "time", "horizons": [2, 4]},
    }


def run_study(table, name, folder=None, n_splits=2):
    arguments = studies()[name]
    columns = FEATURES + [arguments[role] for role in ("outcome", "time") if role in arguments]
    quiet = {"n_jobs": 1, "progress": False}
    return mg.evaluate(table[columns], folder=folder or name, n_splits=n_splits, **arguments, **quiet)


def answers(model, X):
    """Everything that a saved model says of some rows."""
    found = {"impute": model.impute(X)[["mri_0", "mri_1"]]}
    if isinstance(model, mg.MGRGCNNSurvival):
        found["risk"] = model.predict_risk(X, [2, 4])
        found["interval"] = model.predict_interval(X, time=2)
    else:
        found["predicted"] = getattr(model, "predict_proba", model.predict)(X)
        if hasattr(model, "predict_interval"):
            found["interval"] = model.predict_interval(X)
    if hasattr(model, "explain"):
        found["explain"] = model.explain(X)
        found["effect"] = model.effect("mri_0")[::20]
    return {name: np.asarray(values, dtype=float).tolist() for name, values in found.items()}


def summaries(network):
    """Everything that a saved network says."""
    found = {
        "edges": network.edge_probabilities_,
        "precision": network.precision_,
        "centrality": network.centrality(),
        "explained": network.explained_variance(),
    }
    return {name: np.asarray(values, dtype=float).tolist() for name, values in found.items()}


def write_tables():
    rng = np.random.default_rng(0)
    table = mg.datasets.make_cohort(150, 6, missing=0.1, random_state=3).rename(columns={"outcome": "ill"})
    level = table["ill"] + rng.normal(size=150)
    onset, death, leaving = rng.exponential([8 * np.exp(-level), np.full(150, 20), np.full(150, 15)])
    table = table.assign(
        site=np.resize(["north", "south", "east"], 150),
        stage=pd.qcut(level, 3, labels=["mild", "moderate", "severe"]),
        memory=25 - 2 * level,
        time=np.min([onset, death, leaving], axis=0),
        event=np.argmin([leaving, onset, death], axis=0),
    )
    table = table[["id", *FEATURES, "ill", "stage", "memory", "time", "event"]].round(3)
    table.to_csv("cohort.csv", index=False)
    visits = pd.concat(
        table.assign(year=year, time=table["time"] - year, mri_0=table["mri_0"] + rng.normal(0, 0.3, 150))
        for year in range(3)
    )
    visits.query("time > 0").round(3).to_csv("visits.csv", index=False)


def write_models(table, visits):
    X, followed = table[FEATURES], visits[["id", "year", *FEATURES]]
    models = {
        "binary": mg.MGRGCNN(**SMALL).fit(X, table["ill"].map({0: "control", 1: "case"})),
        "classes": mg.MGRGCNN(**SMALL).fit(X, table["stage"]),
        "ordered": mg.MGRGCNN(order=["mild", "moderate", "severe"], **SMALL).fit(X, table["stage"]),
        "number": mg.MGRGCNNRegressor(**SMALL).fit(X, table["memory"]),
        "survival": mg.MGRGCNNSurvival(**SMALL).fit(X, table[["time", "event"]]),
        "visits": mg.MGRGCNNSurvival(subject="id", visit="year", **SMALL),
        "published": mg.MGRGCNN.as_published(max_epochs=2, n_hidden=4, random_state=0).fit(X, table["ill"]),
    }
    models["visits"].fit(followed, visits[["time", "event"]])
    models["recalibrated"] = models["survival"].recalibrate(X[::2], table[["time", "event"]][::2])
    for name, model in models.items():
        model.save(f"{name}.mgrgcnn", include_subjects=name == "published")
    rows = visits.query("id < 5")
    return {name: answers(mg.load(f"{name}.mgrgcnn"), rows) for name in models}


def write_networks(table):
    for likelihood in ("gaussian", "copula"):
        sampler = mg.BDMCMC(likelihood, n_sweeps=100, n_draws=40, n_jobs=1, progress=False, random_state=0)
        sampler.fit(table[["mri_0", "mri_1", "mri_2", "memory", "age"]], covariates=["age"])
        yield likelihood, summaries(mg.load(sampler.save(f"{likelihood}.mgrgcnn")))


if __name__ == "__main__":
    from contextlib import chdir

    from mgrgcnn.cli import main

    assert Path(mg.__file__).with_name("evaluation").joinpath("tasks.py").exists(), "This isn't version 0.2.0."
    Path("all").mkdir()
    with chdir("all"):
        write_tables()
        table = pd.read_csv("cohort.csv")
        expected = {
            "models": write_models(table, pd.read_csv("visits.csv")),
            "networks": dict(write_networks(table)),
        }
        Path("expected.json").write_text(json.dumps(expected))
        for name in studies():
            run_study(table, name).scores.to_csv(f"{name}/scores.csv", index=False)

        # A study of two splits, stopped when two models had finished and the others had not.
        shutil.copytree("own/trials", "unfinished/trials")
        for path in Path("unfinished/trials").glob("*-1.json"):
            if json.loads(path.read_text())["model"] != "plain":
                path.unlink()
        main(["predict", "cohort.csv", "--model", "number.mgrgcnn", "--out", "predicted"])
    shutil.make_archive("release_0_2", "zip", "all")
