"""Run with version 0.1.0 of mgrgcnn, in an empty folder, to write format_1.zip. The cohort is simulated."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.svm import LinearSVC

import mgrgcnn as mg


def own_models():
    """Models with settings of their own, one of each kind that format 1 could hold."""
    from mgrgcnn.baselines.single_graph import SeparableRGCNN

    names = ["mri_0", "mri_1"]
    matrix = pd.DataFrame(1 - np.eye(2), names, names)
    sampler = mg.BDMCMC(edge_prior=mg.TruncatedPoisson(3.0), n_sweeps=20, n_jobs=1, progress=False)
    return {
        "matrix": mg.MGRGCNN(n_updates=10, thresholds={"age": 3}, feature_graph=matrix),
        "sampled": mg.MGRGCNN(n_updates=10, feature_graph=sampler),
        "published": mg.MGRGCNN.as_published(max_epochs=2),
        "vivar": SeparableRGCNN(max_epochs=2),
        "svm": LinearSVC(C=0.1),
    }


if __name__ == "__main__":
    from mgrgcnn.cli import main

    assert Path(mg.__file__).with_name("rgcnn").joinpath("estimator.py").exists(), "This isn't version 0.1.0."
    cohort = mg.datasets.make_cohort(80, 6, missing=0.1, random_state=3).round(3)
    Path("all").mkdir()
    cohort.assign(site=np.resize(["north", "south"], 80)).to_csv("all/cohort.csv", index=False)
    main(["evaluate", "all/cohort.csv", "--splits", "2", "--jobs", "1", "--out", "all/default"])
    for name in ("report.html", "roc.png"):
        Path("all/default", name).unlink()
    study = mg.evaluate(
        pd.read_csv("all/cohort.csv"), models=own_models(), hold_out="site", folder="all/own", n_jobs=1
    )
    study.scores.to_csv("all/own/scores.csv", index=False)

    # A study of three splits, interrupted once it has stored the first split and half of the second.
    from mgrgcnn.evaluation.resuming import Checkpoints

    def store_then_stop(self, trial, store=Checkpoints.store):
        store(self, trial)
        if (trial.model, trial.split) == ("random_forest", 1):
            raise KeyboardInterrupt

    Checkpoints.store = store_then_stop
    main(["evaluate", "all/cohort.csv", "--splits", "3", "--jobs", "1", "--out", "all/unfinished"])
    shutil.make_archive("format_1", "zip", "all")
