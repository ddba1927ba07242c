"""No result depends on torch's default type. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
import torch

import mgrgcnn as mg
from mgrgcnn.baselines.single_graph import ParisotGCN, SeparableRGCNN


def assert_the_same_under_float64(run):
    expected = run()
    torch.set_default_dtype(torch.float64)
    try:
        found = run()
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    for ours, usual in zip(found, expected, strict=True):
        pd.testing.assert_frame_equal(pd.DataFrame(ours), pd.DataFrame(usual), check_exact=True)


@pytest.mark.parametrize("kind", ["classes", "number", "survival", "visits", "feature graph"])
def test_the_default_model(kind, X, y, tmp_path):
    make = {"number": mg.MGRGCNNRegressor, "survival": mg.MGRGCNNSurvival}.get(kind, mg.MGRGCNN)
    y = {"number": y + X["age"] / 20, "survival": np.c_[1 + X.index % 7, y]}.get(kind, y)
    settings = {
        "visits": {"subject": "id", "visit": "visit"},
        "feature graph": {"feature_graph": pd.DataFrame(1 - np.eye(2), *[["mri_0", "mri_1"]] * 2)},
    }.get(kind, {})
    if kind == "visits":
        X = X.assign(id=X.index // 3, visit=X.index % 3)

    def run():
        model = make(n_updates=5, random_state=0, **settings).fit(X, y)
        loaded = mg.load(model.save(tmp_path / "model"))
        calls = ["predict_proba" if make is mg.MGRGCNN else "predict", "impute", "explain"]
        return [model.history_, *(getattr(each, call)(X[:12]) for each in (model, loaded) for call in calls)]

    assert_the_same_under_float64(run)


@pytest.mark.parametrize("settings", [{"precision": "float32"}, {"precision": "bfloat16", "n_terms": 3}])
def test_the_published_model(settings, X, y, tmp_path):
    def run():
        model = mg.MGRGCNN.as_published(max_epochs=2, n_steps=2, hide_outcomes=True, random_state=0, **settings)
        loaded = mg.load(model.fit(X[:100], y[:100]).save(tmp_path / "model", include_subjects=True))
        return [model.history_, model.predict_proba(X), loaded.predict_proba(X), loaded.impute(X)]

    assert_the_same_under_float64(run)


@pytest.mark.parametrize("make", [ParisotGCN, SeparableRGCNN])
def test_a_single_graph_network(make, X, y):
    def run():
        model = make(max_epochs=2, random_state=0).fit(X[:100], y[:100])
        return [model.history_, model.predict_proba(X)]

    assert_the_same_under_float64(run)
