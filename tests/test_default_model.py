import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from scipy import sparse
from scipy.special import logit
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import mgrgcnn as mg
from mgrgcnn.outcomes.metrics import calibration_slope

SAVED = Path(__file__).parent / "saved"


def quick(**settings):
    return mg.MGRGCNN(**{"n_updates": 10, "random_state": 0} | settings)


@pytest.fixture
def model(X, y):
    return quick(attributes=["age", "sex", "scanner"]).fit(X, y)


@parametrize_with_checks([quick(n_updates=2), mg.MGRGCNNRegressor(n_updates=2, random_state=0)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("outcomes", [[False, True], ["stable", "worse"]])
def test_pipelines_and_searches(X, y, outcomes):
    y = y.map(dict(enumerate(outcomes)))
    pipeline = make_pipeline(FunctionTransformer(lambda table: table.drop(columns="smoker")), quick())
    X = X.assign(marker=(y == outcomes[1]) + X.index % 7 / 4)
    assert cross_val_score(pipeline, X, y, cv=2, scoring="roc_auc").min() > 0.7
    assert set(GridSearchCV(quick(), {"n_steps": [1, 2]}, cv=2).fit(X, y).predict(X)) == set(outcomes)


def test_a_subject_gets_one_answer_in_any_batch(model, X):
    new = X[:8].copy()
    new.loc[0, "scanner"], new.loc[1, "age"], new.loc[2, "sex"], new.loc[3, "age"] = "mobile", 130, "X", np.nan
    new.loc[4, new.filter(like="mri").columns], new.loc[5, "mri_0"] = np.nan, 1e12
    risk, filled = model.predict_proba(new), model.impute(new)
    assert np.isfinite(risk).all() and filled.notna().all(axis=None) and filled.loc[0, "scanner"] == "mobile"
    for row in new.index:
        alone = new.loc[[row], new.columns[::-1]]
        np.testing.assert_allclose(model.predict_proba(alone), risk[[row]], atol=1e-12)
        pd.testing.assert_frame_equal(model.impute(alone)[new.columns], filled.loc[[row]], atol=1e-9)
    from_records = pd.DataFrame([new.loc[3].to_dict() | {"age": None}])
    np.testing.assert_allclose(model.predict_proba(from_records), risk[[3]], atol=1e-12)


def test_unlabelled_rows_play_no_part(X, y):
    unknown, changed = y.mask(y.index < 30), X.assign(age=X["age"].mask(X.index < 30, 20))
    assert np.array_equal(*(quick().fit(table, unknown).predict_proba(X) for table in (X, changed)))


def test_a_validation_mask_is_judged_and_not_trained_on(X, y):
    mask = np.arange(len(X)) % 4 == 0
    model = quick().fit(X, y, validation=mask)
    assert np.array_equal(np.isfinite(model.held_out_risk_), mask)
    np.testing.assert_allclose(model.held_out_risk_[mask], model.predict_proba(X[mask])[:, 1], atol=0.05)


def test_imputation_keeps_types_units_and_observed_cells(X, y):
    X = X.assign(count=pd.array(X.index % 5, "Int64"), coded=1.0 + X.index % 2, twice=2000 * X["age"] + 7)
    X = X.astype({"smoker": "boolean", "sex": "category", "mri_0": "float32"}).set_axis(X.index[::-1] // 2)
    holes = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    filled = quick().fit(holes, y).impute(holes)
    assert filled.notna().all(axis=None) and set(filled["coded"]) == {1, 2}
    assert filled.dtypes.drop("count").equals(X.dtypes.drop("count"))
    pd.testing.assert_frame_equal(filled.mask(holes.isna()), holes, check_dtype=False)
    gone = (holes["twice"].isna() & holes["age"].notna()).to_numpy()
    assert (filled["twice"] - X["twice"])[gone].std() < 0.5 * X["twice"].std()


def test_it_learns_an_interaction_and_stays_calibrated():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 4))).add_prefix("x")
    truth = 1.5 * X["x0"] * X["x1"] + X["x2"]
    y = truth + rng.logistic(size=3000) > 0
    risk = mg.MGRGCNN(random_state=0).fit(X[:1000], y[:1000]).predict_proba(X[1000:])[:, 1]
    assert roc_auc_score(y[1000:], risk) > roc_auc_score(y[1000:], truth[1000:]) - 0.025
    assert 0.8 < calibration_slope(y[1000:], risk) < 1.25


def test_importance_finds_the_feature_that_matters(X, y):
    X = X.assign(marker=y + X.index % 7 / 5)
    model = quick().fit(X, y)
    assert model.importance(X).index[0] == ("feature", "marker")
    assert np.corrcoef(model.explain(X).sum(axis=1), logit(model.predict_proba(X)[:, 1]))[0, 1] > 0.98
    assert model.predict_interval(X).eval("low <= risk <= high").all() and model.plot_importance(X[:1])


def test_automatic_attributes():
    table = mg.datasets.make_cohort(400, 30).assign(site=list("abcd") * 100, ward=list("xyzzy") * 80)
    table.iloc[::4, 4:20] += 2 * table.iloc[:, 4:20].std()
    model = quick(attributes="auto").fit(table.drop(columns="outcome"), table["outcome"])
    assert set(model.attributes_) == {"age", "sex", "site"} and model.dropped_features_ == {"id": "identifier"}


def test_search_is_no_worse_on_its_own_criterion(X, y):
    searched, default = (quick(n_trials=n).fit(X, y) for n in (4, 0))
    assert roc_auc_score(y, searched.held_out_risk_) >= roc_auc_score(y, default.held_out_risk_)


def test_a_feature_graph_is_learnt_used_and_saved_without_its_rows(X, y, tmp_path):
    model = quick(feature_graph=mg.BDMCMC(n_sweeps=50)).fit(X, y)
    additive, network = model.stack_.paths.values()
    assert additive.coefficients[..., 1:][..., model.basis_.owners.index == "smooth"].all()
    assert network.predicting.along.abs().max() > 0
    loaded = mg.load(model.save(tmp_path / "m"))
    assert loaded.feature_graph is None and np.array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_a_saved_model_is_the_same_and_holds_no_subject(cohort, tmp_path):
    cohort = cohort.assign(
        id="subject-" + cohort["id"].astype(str), scanner=cohort["scanner"].mask(cohort.index < 2, "rare-site")
    )
    X = cohort.drop(columns="outcome").assign(once=pd.Series({7: 123.456}))
    model = quick(attributes=["age", "sex", "scanner"]).fit(X, cohort["outcome"].map({0: "no", 1: "yes"}))
    loaded = mg.load(path := model.save(tmp_path / "model.mgrgcnn"))
    assert (
        np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
        and (loaded.predict(X) == model.predict(X)).all()
    )
    assert loaded.impute(X).drop(columns="once").equals(model.impute(X).drop(columns="once"))
    assert not any(secret in path.read_bytes() for secret in (b"subject-", b"rare-site", b"123.456"))
    assert loaded.basis_.peers.counts.min() >= 10 and loaded.basis_.peers.counts.sum() == len(X)
    numbers = np.concatenate([array.ravel() for array in load_file(path).values() if len(X) not in array.shape])
    assert len(numbers) == sum(array.size for array in load_file(path).values())
    for cells in (X.filter(like="_").to_numpy(), model.encoder_.transform(X)[:, 1:13]):
        assert not np.isin(cells, numbers).any()


def test_models_that_hold_subjects_save_only_by_consent(X, y, tmp_path):
    ring = sparse.eye_array(len(X), k=1)
    published = mg.MGRGCNN.as_published(max_epochs=2, n_terms=3)
    for model, new in [
        (published.fit(X, y), X.assign(age=X["age"] + X.index % 2)),
        (mg.MGRGCNN.as_published(max_epochs=2).fit(X, y, graphs={"kin": ring + ring.T}), X),
        (quick().fit(X[:30], y[:30]), X),
    ]:
        with pytest.raises(ValueError, match="include_subjects=True"):
            model.save(tmp_path / "refused")
        loaded = mg.load(model.save(tmp_path / "model", include_subjects=True))
        assert np.array_equal(loaded.predict_proba(new), model.predict_proba(new))
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_damaged_and_newer_files(model, tmp_path):
    content = (path := model.save(tmp_path / "model")).read_bytes()
    with safe_open(path, "numpy") as file:
        save_file(load_file(path), tmp_path / "newer", file.metadata() | {"format": "99"})
    with pytest.raises(ValueError, match="newer mgrgcnn"):
        mg.load(tmp_path / "newer")
    for damaged in (b"", content[:-100], content[:-9] + b"x" * 9, content.replace(b"north", b"North")):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            mg.load(path)


@pytest.mark.parametrize("name", ["default", "feature_graph", "no_graphs", "published"])
def test_files_of_format_1_still_open(name, tmp_path):
    """The models were fitted on simulated subjects; the rows and their risks were stored beside them."""
    expected = json.loads((SAVED / "format_1.json").read_text())
    migrated, rows = mg.load(SAVED / f"format_1_{name}.mgrgcnn"), pd.DataFrame(expected["rows"])
    for model in (migrated, mg.load(migrated.save(tmp_path / "again", include_subjects=True))):
        np.testing.assert_allclose(model.predict_proba(rows)[:, 1], expected[name]["risk"], atol=1e-6, rtol=0)
        np.testing.assert_allclose(
            model.impute(rows)["mri_0"].astype(float), expected[name]["mri_0"], atol=1e-4
        )
        assert len(model.history_) and model.classes_.tolist() == [0, 1]
