"""Which class is the event, copies, and new tables held against the training one. All data are simulated."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import IterativeImputer
from sklearn.metrics import roc_auc_score

import mgrgcnn as mg
from mgrgcnn.data.encoding import OddRows

pytestmark = pytest.mark.filterwarnings("ignore::mgrgcnn.data.encoding.OddRows")


def patients(n=300, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "Age": rng.integers(55, 90, n),
            "SEX": rng.choice(["F", "M"], n),
            "tau": rng.normal(300, 40, n),
            "crp": rng.lognormal(0, 1.2, n),
            "falls": rng.poisson(1.5, n),
            "diabetic": rng.integers(2, size=n),
            "smoker": rng.choice(["never", "former", "current"], n),
            "grade": rng.choice(["1", "2", "3"], n),
        }
    )
    return X, pd.Series((X["tau"] + rng.normal(0, 30, n) > 300).astype(int), name="ill")


def fit(X, y, **settings):
    return mg.MGRGCNN(n_updates=20, random_state=0, **settings).fit(X, y)


def evaluate(table, **settings):
    return mg.evaluate(
        table, **{"models": "logistic", "n_splits": 2, "n_jobs": 1, "progress": False} | settings
    )


X, y = patients()
NEW = patients(200, seed=1)[0]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return mg.load(fit(X, y).save(tmp_path_factory.mktemp("saved") / "model.mgrgcnn"))


@pytest.mark.parametrize("words", [("no", "Yes"), ("control", "case"), ("CN", "AD"), ("Survived", "Died")])
def test_risks_are_of_the_event(words):
    labels = y.map(dict(enumerate(words)))
    study = evaluate(X.assign(outcome=labels))
    assert np.array_equal(study.cohort.values, y) and study.outcome.event == words[1]
    model = fit(X, labels)
    assert model.positive_ == words[1] and model.classes_.tolist() == sorted(words)
    assert roc_auc_score(y, model.held_out_risk_) > 0.75
    assert model.explain(X)["feature", "tau"].corr(X["tau"]) > 0.8
    assert roc_auc_score(labels == model.classes_[1], model.predict_proba(X)[:, 1]) > 0.75


def test_words_that_dont_say_are_asked_about():
    table = X.assign(outcome=y.map({0: "right", 1: "left"}))
    with pytest.raises(mg.InputError, match="Which of 'left', 'right' is the event"):
        evaluate(table)
    assert np.array_equal(evaluate(table, positive="left").cohort.values, y)
    with pytest.raises(mg.InputError, match="is the event"):
        fit(X, table["outcome"]).explain(X)


def test_two_spellings_and_blanks_are_one_class():
    with pytest.raises(mg.InputError, match="one class only"):
        evaluate(X.assign(outcome=["Yes", "yes", None] * 100))


def test_copies_leave_a_random_outcome_at_chance():
    table = pd.concat(
        [X[["Age", "SEX", "tau", "falls"]].assign(outcome=y.to_numpy()[::-1])] * 3, ignore_index=True
    )
    risk = fit(table.drop(columns="outcome"), table["outcome"]).held_out_risk_
    assert roc_auc_score(table["outcome"], risk) < 0.6
    assert evaluate(table, models={"forest": RandomForestClassifier(20)}).scores["auc"].mean() < 0.65


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("smoker", lambda c: c.map({"never": "N", "former": "F", "current": "C"})),
        ("SEX", lambda c: c.map({"F": 1, "M": 2})),
        ("tau", lambda c: c / 1000),
        ("crp", lambda c: c * 10),
        ("Age", lambda c: c * 12),
        ("diabetic", lambda c: c + 1),
        ("diabetic", lambda c: c.mask(c.index % 10 == 0, 9)),
    ],
)
def test_a_changed_column_is_refused_by_name(model, name, change):
    changed = NEW.assign(**{name: change(NEW[name])})
    with pytest.raises(mg.InputError, match=f"1 column.*'{name}'"):
        model.predict_proba(changed)
    try:
        assert len(model.set_params(trust=[name]).predict_proba(changed)) == len(NEW)
    finally:
        model.set_params(trust=())


def test_fresh_samples_of_any_size_are_never_refused(model):
    for seed in range(2, 102):
        assert np.isfinite(model.predict_proba(patients([3, 10, 40, 400][seed % 4], seed)[0])).all()


def test_the_same_values_in_other_types_and_orders_score_the_same(model):
    retyped = NEW.assign(
        diabetic=NEW["diabetic"] == 1, grade=NEW["grade"].astype(float), falls=NEW["falls"] * 1.0
    )
    text = NEW.assign(diabetic=(NEW["diabetic"] * 1.0).astype(str), grade=NEW["grade"] + ".0")
    backwards = NEW[NEW.columns[::-1]]
    for table in (retyped, text, pl.from_pandas(backwards), pa.Table.from_pandas(backwards)):
        np.testing.assert_allclose(model.predict_proba(table), model.predict_proba(NEW), atol=1e-12)


def test_an_empty_column_is_missing_and_an_odd_patient_is_flagged(model):
    table = X[:50].assign(crp=None, tau=X["tau"].mask(X.index == 0, 3000)).astype(object)
    table.iloc[1] = None
    with pytest.warns(OddRows, match="2 row"):
        assert np.isfinite(model.predict_proba(table)).all()
    assert model.flags(table).tolist() == ["unlike the training table: tau", "no feature is known"] + [""] * 48


def test_a_shift_between_sites_is_reported_and_scored():
    table = X.assign(outcome=y, site=np.arange(300) % 3)
    table["crp"] *= np.where(table["site"] == 2, 100, 1)
    with pytest.warns(UserWarning, match="is unlike the others in 'crp'") as caught:
        study = evaluate(table, hold_out="site", models={"ours": mg.MGRGCNN(n_updates=5)})
    assert study.failures.empty and not any(w.category is OddRows for w in caught)
    assert any("group '2'" in text for text in study.warnings)


def test_roles_and_attributes_are_known_in_any_case(model):
    assert model.attributes_ == ["Age", "SEX"] and model.encoder_.schema.roles == {"outcome": "ill"}


@pytest.mark.parametrize(
    ("features", "outcome", "message"),
    [
        (X, y.sample(frac=1, random_state=0), "index of y is that of X in another order"),
        (X.assign(PatientID=np.arange(300) * 7919 % 1009), y, "an id.*'PatientID'"),
        (X.assign(Age=X["Age"].mask(X.index < 30, 999)), y, "codes for a missing cell.*'Age'"),
    ],
)
def test_fit_refuses(features, outcome, message):
    with pytest.raises(mg.InputError, match=message):
        fit(features, outcome)


def test_categories_from_cut_are_saved(tmp_path):
    table = X.assign(band=pd.cut(X["tau"], 3))
    model = fit(table, y)
    loaded = mg.load(model.save(tmp_path / "cut.mgrgcnn"))
    np.testing.assert_allclose(loaded.predict_proba(table), model.predict_proba(table))
    assert loaded.impute(table.mask(table.index.to_series() % 9 == 0, axis=0)[1:9])["band"].notna().all()


@pytest.mark.parametrize("slip", [300, 30_000, 9000])
def test_filled_values_are_possible_whatever_one_value_was_typed_as(slip):
    holes = X.mask(np.random.default_rng(0).random(X.shape) < 0.2)
    holes.loc[0, "tau"] = slip
    filled = fit(holes, y).impute(holes)[1:]
    for name in ["Age", "tau", "crp", "falls", "diabetic"]:
        assert filled[name].between(X[name].min(), X[name].max()).all()
    assert (filled[["Age", "falls", "diabetic"]] % 1 == 0).all(axis=None)
    assert filled["tau"][holes["tau"].isna()].between(260, 340).all()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["determined", "extreme"])
def test_imputation_matches_chained_equations_where_they_are_strongest(kind):
    rng, n = np.random.default_rng(0), 1500
    height, bmi, total = rng.normal(1.7, 0.09, n), rng.lognormal(3.25, 0.16, n), rng.lognormal(0, 1.3, n)
    related = {
        "determined": {"a": bmi, "b": bmi * height**2, "c": height},
        "extreme": {"a": total, "b": total * rng.lognormal(0, 0.1, n)},
    }
    table = pd.DataFrame(related[kind] | {f"noise_{j}": rng.normal(size=n) for j in range(4)})
    training, new = table[:700].mask(rng.random(table[:700].shape) < 0.1), table[700:].assign(a=np.nan)
    ours = fit(training, rng.integers(2, size=700)).impute(new)["a"]
    peer = IterativeImputer(random_state=0).fit(training).transform(new)[:, 0]
    peer = peer.clip(training["a"].min(), training["a"].max())  # ours must stay in the range too
    ours, peer = (np.sqrt(np.mean((guess - table["a"][700:]) ** 2)) for guess in (ours, peer))
    assert ours < 1.05 * peer
