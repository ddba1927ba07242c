"""Every public call and command, on simulated tables of a given size. Later calls use earlier ones' results."""

import io
from contextlib import redirect_stderr, redirect_stdout

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import mgrgcnn as mg
from mgrgcnn.cli import main

QUIET = {"progress": False}


def with_times(table, risk):
    """A simulated cohort with a time and an event in place of its outcome."""
    latent = np.random.default_rng(0).exponential(np.c_[np.full(len(risk), 8), 2 / risk])
    return table.drop(columns="outcome").assign(time=latent.min(axis=1), event=latent.argmin(axis=1))


def visits_of(table):
    """Three visits for each subject, of which the later two show the outcome."""
    features = table.drop(columns="outcome")
    return pd.concat(features.assign(month=month, ill=table["outcome"] * (month > 0)) for month in (0, 24, 48))


def tables(n, p, n_regions, out):
    table = mg.datasets.make_cohort(n, p)
    visits, features = visits_of(table), table.columns.drop(["id", "outcome"])
    table.to_csv(out / "cohort.csv", index=False)
    table.to_parquet(out / "cohort.parquet")
    mg.datasets.write_adni_example(out / "adni.csv", n_subjects=n // 6, n_features=p)
    mg.datasets.write_adni_example(out / "adni", "tables", n_subjects=n // 6, n_features=p)
    yield "make_cohort", lambda: mg.datasets.make_cohort(n, p)
    yield "read_table, CSV", lambda: mg.read_table(out / "cohort.csv")
    yield "read_table, Parquet", lambda: mg.read_table(out / "cohort.parquet")
    yield "read_adni, a file", lambda: mg.read_adni(out / "adni.csv")
    yield "read_adni, a folder", lambda: mg.read_adni(out / "adni")
    roles = {"id": "id", "time": "month", "event": "ill"}
    yield "visits_to_cohort", lambda: mg.visits_to_cohort(visits, **roles, horizon=48, features=features)
    yield "inspect", lambda: mg.inspect(table)
    yield "summarise", lambda: mg.summarise(table)
    yield "plot_missing", lambda: mg.plot_missing(table).figure.savefig(io.BytesIO())
    filled = []
    yield "impute, 5 imputations", lambda: filled.extend(mg.impute(table, 5, random_state=0))
    fits = [smf.ols("outcome ~ age + sex", one).fit() for one in filled]
    yield "pool", lambda: mg.pool(fits)


def models(n, p, n_regions, out):
    table, truth = mg.datasets.make_cohort(n, p, return_truth=True)
    X, y, model = table.drop(columns=["id", "outcome"]), table["outcome"], mg.MGRGCNN(random_state=0)
    yield "MGRGCNN.fit", lambda: model.fit(X, y)
    for name in ("predict_proba", "predict_interval", "impute", "explain", "flags"):
        yield name, lambda name=name: getattr(model, name)(X)
    yield "effect", lambda: model.effect("age")
    yield "simplify", lambda: model.simplify(X).calculator(out / "calculator.html")
    yield "recalibrate", lambda: model.recalibrate(X, y, slope=True)
    yield "save and load", lambda: mg.load(model.save(out / "model"))
    yield "MGRGCNNRegressor.fit", lambda: mg.MGRGCNNRegressor(random_state=0).fit(X, y + truth.risk)
    survival, times = mg.MGRGCNNSurvival(random_state=0), with_times(table, truth.risk)[["time", "event"]]
    yield "MGRGCNNSurvival.fit", lambda: survival.fit(X, times)
    yield "predict_risk", lambda: survival.predict_risk(X, [1, 5])
    yield "as_published, 2 epochs", lambda: mg.MGRGCNN.as_published(max_epochs=2).fit(X, y)

    kept = {}
    yield "validate", lambda: kept.update(check=mg.validate(model, table))
    yield "its report", lambda: kept["check"].report(out / "validation.html")
    one_split = {"n_splits": 1, "models": ["mgrgcnn"], "n_jobs": 1, **QUIET}
    yield "evaluate, 1 split of mgrgcnn", lambda: kept.update(study=mg.evaluate(table, **one_split))
    yield "study.report", lambda: kept["study"].report(out / "report.html")


def networks(n, p, n_regions, out):
    brain = mg.datasets.make_brain_study(n_regions, {"a": n // 2, "b": n // 2}).table
    regions, net = brain.iloc[:, 6:], mg.BDMCMC(n_sweeps=200, random_state=0, **QUIET)
    correlations = regions.corr()
    yield "fit_correlation, 200 sweeps", lambda: net.fit_correlation(correlations, n)
    yield (
        "sample_prior, 200 sweeps",
        lambda: mg.BDMCMC(n_sweeps=200, edge_prior=0.02, **QUIET).sample_prior(3 * n_regions),
    )
    yield "BDMCMC.fit, 200 sweeps", lambda: net.fit(regions)
    for name in ("edges", "evidence", "diagnostics", "centrality", "explained_variance", "communities"):
        yield name, getattr(net, name)
    yield "report", lambda: net.report(out / "network.html")
    yield "save and load", lambda: mg.load(net.save(out / "net"))

    kept, short = {}, {"model": mg.BDMCMC(n_sweeps=100), **QUIET}
    yield "compare_networks, 100 sweeps", lambda: kept.update(groups=mg.compare_networks(brain, **short))
    yield "groups.statistics", lambda: kept["groups"].statistics()
    yield "groups.report", lambda: kept["groups"].report(out / "networks.html")
    yield "groups.export", lambda: kept["groups"].export(out / "tables")


def commands(n, p, n_regions, out):
    def command(line):
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            assert main([*line.split(), "--out", str(out / line.split()[0]), "--overwrite"]) == 0

    table = mg.datasets.make_cohort(n, p)
    visits_of(table).to_csv(out / "visits.csv", index=False)
    features = " ".join(table.columns.drop(["id", "outcome"]))
    saved = f"{out}/cohort.csv --model {out}/predict/model.mgrgcnn"
    lines = {
        "cohort": f"cohort {out}/visits.csv --time month --event ill --horizon 48 --features {features}",
        "evaluate, 2 splits of mgrgcnn": f"evaluate {out}/cohort.csv --splits 2 --models mgrgcnn --jobs 1",
        "predict": f"predict {out}/cohort.csv",
        "validate": f"validate {saved}",
        "recalibrate": f"recalibrate {saved}",
        "simplify": f"simplify {saved}",
        "predict --model --interval --explain": f"predict {saved} --interval --explain",
    }
    for name, line in lines.items():
        yield name, lambda line=line: command(line)


TOPICS = [tables, models, commands]
