"""New patients who lack a predictor. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import mgrgcnn as mg


def simulate(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.normal(60, 10, n), "smoker": rng.choice(["no", "yes"], n)})
    X = X.assign(pressure=X["age"] + rng.normal(70, 12, n), noise=rng.normal(size=n))
    truth = expit((X["age"] - 60) / 6 + (X["pressure"] - 130) / 30 + (X["smoker"] == "yes") - 3)
    return X, 1 * (rng.random(n) < truth), truth


@pytest.fixture(scope="module")
def model():
    return mg.MGRGCNN(n_updates=30, random_state=0).fit(*simulate(2000, 0)[:2])


@pytest.mark.parametrize("blank", [["age"], ["age", "pressure"], ["smoker"]])
def test_the_risk_and_its_interval_allow_for_what_is_unknown(model, blank):
    X, _, truth = simulate(1000, 1)
    known, found = model.predict_interval(X), model.predict_interval(X.assign(**dict.fromkeys(blank, np.nan)))
    assert truth.between(found["low"], found["high"]).mean() > 0.85
    assert found["risk"].mean() == pytest.approx(known["risk"].mean(), abs=0.02)
    assert (found["high"] - found["low"]).mean() > (known["high"] - known["low"]).mean()


def test_a_blank_is_explained_flagged_saved_and_recalibrated_like_any_value(model, tmp_path):
    X, y, _ = simulate(300, 2)
    X.loc[::2, "age"] = np.nan
    risk = model.predict_proba(X)[:, 1]
    np.testing.assert_allclose(model.baseline_ + model.explain(X).sum(axis=1), logit(risk))
    np.testing.assert_allclose(mg.load(model.save(tmp_path / "model")).predict_proba(X[:1])[0, 1], risk[0])
    assert model.flags(X[:2]).tolist() == ["lacks a leading predictor: age", ""]
    assert model.recalibrate(X, y, slope=True).predict_proba(X)[:, 1].mean() == pytest.approx(y.mean())
    with pytest.warns(UserWarning, match="'age' have no value in this table"):
        mg.validate(model, X.assign(age=np.nan, outcome=y))


def test_one_patient_may_be_a_dictionary_or_a_series(model):
    X = simulate(3, 3)[0].assign(noise=np.nan)
    for patient in (X.iloc[1], X.iloc[1].to_dict() | {"noise": None}):
        np.testing.assert_allclose(model.predict_interval(patient), model.predict_interval(X)[1:2])
    with pytest.raises(mg.InputError, match="absent from the table: 'age'"):
        model.predict_proba(X.iloc[1].drop("age"))


@pytest.mark.parametrize("share", [0.04, 0.3])
def test_an_informative_absence_keeps_its_effect(share):
    X, y, _ = simulate(1500, 4)
    untested = X.index < share * len(X)
    X.loc[untested, "age"] = np.nan
    model = mg.MGRGCNN(n_updates=10, random_state=0).fit(X, y.mask(untested, 1))
    assert model.predict_proba(X[untested])[:, 1].mean() > 0.7
