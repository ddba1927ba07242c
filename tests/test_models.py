"""The contract that every model keeps."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mgrgcnn as mg
from mgrgcnn.contract import seeded
from mgrgcnn.core.parallel import stratified_split
from mgrgcnn.evaluation.trials import choose_models, fit_and_predict

SHORT = {"max_epochs": 6, "n_steps": 2, "classifier__n_estimators": 30, "classifier__max_trees": 20}
MODELS = {
    name: model.set_params(**{key: value for key, value in SHORT.items() if key in model.get_params()})
    for name, model in choose_models(slow_models=True).items()
}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=list(MODELS))


@every_model
def test_test_labels_change_no_prediction(model, X, y):
    labels = y.to_numpy(dtype=float)
    split = stratified_split(labels, 0)
    honest = fit_and_predict(model, X, labels, split, 0)
    flipped = fit_and_predict(model, X, np.where(split.test, 1 - labels, labels), split, 0)
    np.testing.assert_array_equal(np.r_[*honest], np.r_[*flipped])


def test_shuffled_labels_score_chance():
    aucs = []
    for seed in range(4):
        table = mg.datasets.make_cohort(300, 10, random_state=seed)
        table["outcome"] = np.random.default_rng(seed).permutation(table["outcome"])
        aucs.append(mg.evaluate(table, models=MODELS, n_splits=1, n_jobs=1).scores.set_index("model")["auc"])
    assert (abs(pd.concat(aucs, axis=1).mean(axis=1, skipna=False) - 0.5) < 0.12).all()  # three standard errors


def test_one_seed_gives_one_result_whatever_n_jobs(cohort):
    serial, parallel = (mg.evaluate(cohort, models=MODELS, n_splits=1, n_jobs=n) for n in (1, 2))
    assert serial.failures.empty
    pd.testing.assert_frame_equal(serial.predictions, parallel.predictions, check_exact=True)


@every_model
def test_text_outcomes_unknown_outcomes_and_column_order(model, X, y):
    words = y.map({0: "Stable", 1: "converter"}).mask(y.index < 20)
    fitted = seeded(model, 0).fit(X, words)
    assert fitted.classes_.tolist() == ["Stable", "converter"]
    np.testing.assert_allclose(
        fitted.predict_proba(X[X.columns[::-1]][:20]), fitted.predict_proba(X)[:20], atol=1e-6
    )
    with pytest.raises(ValueError, match="absent.*'mri_1'"):
        fitted.predict(X.drop(columns="mri_1"))


@every_model
def test_bad_input_names_its_cause(model, X, y):
    for table, outcome, message in [
        (X, y * 0, "one class only"),
        (X[:3], [0, 1, 1], "Too few subjects"),
        (X.assign(mri_2=X["mri_2"].mask(X.index == 5, np.inf)), y, "Infinite value in 'mri_2'"),
        (X, y.mask(y.index == 0, 2), "3 values"),
        (X, y[:-1], "120 rows and y has 119"),
    ]:
        with pytest.raises(ValueError, match=message):
            seeded(model, 0).fit(table, outcome)


def test_published_drops_and_reports_features_but_fills_them(X, y):
    X = X.assign(flat=1.0, rare=X["mri_0"].where(X.index % 4 == 0), age=X["age"].mask(X.index == 3))
    model = mg.MGRGCNN.as_published(max_epochs=2, n_terms=3, weight_by_size=True).fit(X, y)
    assert model.dropped_features_ == {
        "flat": "constant",
        "rare": "over 50% missing",
        "age": "attribute",
        "sex": "attribute",
    }
    filled = model.impute(X)
    assert filled.notna().all(axis=None) and set(filled["scanner"]) == {"north", "south", "east"}
    pd.testing.assert_frame_equal(filled.mask(X.isna()), X)


def test_published_scaling_and_subsets_ignore_unlabelled_rows(X, y):
    unknown = y.mask(y.index < 30)
    moved = X.assign(mri_0=X["mri_0"] + 1000 * (X.index < 30) * X["age"])
    a, b = (mg.MGRGCNN.as_published(max_epochs=1, random_state=0).fit(table, unknown) for table in (X, moved))
    assert np.array_equal(a.encoder_.scale, b.encoder_.scale)
    assert all(np.array_equal(a.subsets_[term], b.subsets_[term]) for term in a.subsets_)


def test_published_takes_more_attributes_and_a_graph_of_its_own(X, y):
    ring = sparse.eye_array(len(X), k=1)
    model = mg.MGRGCNN.as_published(["age", "sex", "scanner"], max_epochs=2).fit(
        X, y, graphs={"kin": ring + ring.T}
    )
    assert model.history_.filter(like="dirichlet").shape == (2, 8)
    assert (model.history_["dirichlet kin"] > 0).all()


def test_published_keeps_the_weights_of_its_best_epoch(X, y):
    model = mg.MGRGCNN.as_published(max_epochs=8, random_state=0).fit(X, y)
    again = model._run(model._tensor(model.cohort_.matrix()), model._graphs(model.cohort_))
    assert model.best_epoch_ == model.history_["validation_auc"].idxmax()
    np.testing.assert_allclose(again, model.output_, atol=1e-6)
