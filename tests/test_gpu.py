"""Training on a CUDA GPU gives the models that the CPU does. Skipped where there is none."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

import mgrgcnn as mg
from mgrgcnn.baselines.single_graph import ParisotGCN, SeparableRGCNN

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
TABLE = mg.datasets.make_cohort(300, 20)
X, Y = TABLE.drop(columns=["id", "outcome"]), TABLE["outcome"]


def on_both(make, run):
    return [run(make(device=device, random_state=0)) for device in ("cpu", "cuda")]


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (mg.MGRGCNN.as_published, {}),
        (mg.MGRGCNN.as_published, {"n_terms": 3, "hide_outcomes": True}),
        (ParisotGCN, {}),
        (SeparableRGCNN, {}),
    ],
)
def test_a_published_network(make, settings):
    def run(model):
        model.set_params(max_epochs=5, precision="float32", **settings).fit(X[:280], Y[:280])
        return np.r_[model.predict_proba(X)[:, 1], model.history_.drop(columns="validation_auc").iloc[-1]]

    np.testing.assert_allclose(*on_both(make, run), rtol=1e-2, atol=1e-3)


def test_a_graph_of_ones_own():
    kin = sparse.csr_array(np.kron(np.eye(100), np.ones((3, 3))))

    def run(model):
        return (
            model.set_params(max_epochs=3, precision="float32").fit(X, Y, graphs={"kin": kin}).predict_proba(X)
        )

    np.testing.assert_allclose(*on_both(mg.MGRGCNN.as_published, run), atol=1e-3)


def test_the_default_models():
    visits = X.assign(id=X.index // 3, visit=X.index % 3)
    times = pd.DataFrame({"time": 1 + X.index % 7, "event": Y})
    along = pd.DataFrame(np.eye(20, k=1) + np.eye(20, k=-1), X.columns[2:], X.columns[2:])
    runs = [
        (mg.MGRGCNN, lambda m: m.set_params(feature_graph=along).fit(X, Y).predict_proba(X)),
        (mg.MGRGCNN, lambda m: m.set_params(subject="id", visit="visit").fit(visits, Y).predict_proba(visits)),
        (mg.MGRGCNNRegressor, lambda m: m.fit(X, Y + X["age"] / 20).predict(X)),
        (mg.MGRGCNNSurvival, lambda m: m.fit(X, times).predict_risk(X, [3])),
    ]
    for make, run in runs:
        np.testing.assert_allclose(*on_both(make, run), atol=0.01)


@pytest.mark.parametrize("make", [mg.MGRGCNN, lambda **s: mg.MGRGCNN.as_published(max_epochs=3, **s)])
def test_a_saved_model_opens_where_there_is_no_gpu(make, tmp_path):
    model = make(device="cuda", random_state=0).fit(X[:280], Y[:280])
    model.save(tmp_path / "model", include_subjects=True)
    X.to_parquet(tmp_path / "X")
    program = (
        "import sys, mgrgcnn as mg, numpy as np, pandas as pd; folder = sys.argv[1]; "
        "np.save(folder + '/risk', mg.load(folder + '/model').predict_proba(pd.read_parquet(folder + '/X')))"
    )
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([sys.executable, "-c", program, str(tmp_path)], env=hidden, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "risk.npy"), model.predict_proba(X), atol=1e-3)
