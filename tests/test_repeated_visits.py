"""Models whose rows are visits."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import mgrgcnn as mg

BY_VISIT = {"subject": "id", "visit": "visit", "random_state": 0}


def visits(n_subjects, seed=0):
    """Shuffled visits, at which a score is a person's own level, less a step if they are declining."""
    rng = np.random.default_rng(seed)
    who = np.arange(n_subjects).repeat(rng.integers(1, 6, n_subjects))
    table = pd.DataFrame({"id": who, "visit": rng.uniform(0.5, 1.5, len(who))})
    table["visit"] = table.groupby("id")["visit"].cumsum()
    level, trait, declining = rng.normal(0, 3, (3, n_subjects))[:, who]
    table["score"] = level - (declining > 0) * table["visit"] + rng.normal(0, 0.2, len(who))
    table["trait"] = trait + rng.normal(0, 0.5, len(who))
    table = table.assign(outcome=declining > 0).sample(frac=1, random_state=0).reset_index(drop=True)
    return table.drop(columns="outcome"), table["outcome"]


@pytest.fixture(scope="module")
def model():
    return mg.MGRGCNN(**BY_VISIT).fit(*visits(300))


def test_the_past_predicts_and_fills(model):
    X, y = visits(300, seed=1)
    later = X["visit"] > X.groupby("id")["visit"].transform("min")
    assert roc_auc_score(y[later], model.predict_proba(X)[later, 1]) > 0.95
    gone = later & (X.index % 4 == 0)
    errors = (model.impute(X.assign(trait=X["trait"].mask(gone)))["trait"] - X["trait"])[gone]
    assert errors.std() < 0.35 * X["trait"].std()
    assert (
        model.stack_.paths["network"].predicting.visits.weight.abs().max() > 0
        and "visits" in model.graphs_.index
    )


def test_a_later_visit_or_another_subject_changes_nothing(model, tmp_path):
    X = visits(700, seed=1)[0]
    X = X.mask((np.random.default_rng(0).random(X.shape) < 0.2) & X.columns.isin(["score", "trait"]))
    early = (X["visit"] < 2.5) & (X["id"] % 2 == 0)
    loaded = mg.load(model.save(tmp_path / "model"))
    for other in (X, X.assign(score=X["score"].where(early, 4), trait=X["trait"].where(early))):
        np.testing.assert_allclose(
            model.predict_proba(other)[early], loaded.predict_proba(X[early]), atol=1e-10
        )
        pd.testing.assert_frame_equal(model.impute(other)[early], loaded.impute(X[early]), atol=1e-9)


def test_a_coin_toss_per_person_is_not_learnt():
    X, _ = visits(300)
    coin = np.random.default_rng(2).integers(2, size=300)[X["id"]]
    X = X.assign(fingerprint=np.random.default_rng(1).normal(size=300)[X["id"]])
    assert roc_auc_score(coin, mg.MGRGCNN(**BY_VISIT).fit(X, coin).held_out_risk_) < 0.58
    with pytest.raises(mg.InputError, match="visit="):
        mg.MGRGCNN().fit(X, coin)


def test_dates_unknown_outcomes_and_other_kinds():
    X, y = visits(80)
    X = X.assign(
        id="p" + X["id"].astype(str), visit=pd.Timestamp("2010") + pd.to_timedelta(365 * X["visit"], "D")
    )
    unknown = X.index % 3 == 0
    model = mg.MGRGCNN(n_updates=5, **BY_VISIT).fit(X, y.mask(unknown))
    assert np.array_equal(np.isnan(model.held_out_risk_), unknown) and set(model.dropped_features_) == {
        "id",
        "visit",
    }
    times = pd.DataFrame({"time": 7 - (X["visit"] - pd.Timestamp("2009")).dt.days / 500, "event": y})
    assert np.isfinite(mg.MGRGCNNSurvival(n_updates=5, **BY_VISIT).fit(X, times).predict_risk(X, 3)).all()
    assert np.isfinite(mg.MGRGCNNRegressor(n_updates=5, **BY_VISIT).fit(X, 1.0 * y).predict(X)).all()


def test_one_persons_many_visits_are_not_a_group(tmp_path):
    X, y = visits(60)
    X = pd.concat(
        [X, pd.DataFrame({"id": 999, "visit": range(30), "score": 0.0, "dose": 487.25, "ward": "secret"})]
    )
    path = mg.MGRGCNN(n_updates=2, **BY_VISIT).fit(X, np.r_[y, [True] * 30]).save(tmp_path / "model")
    assert b"secret" not in path.read_bytes() and b"487.25" not in path.read_bytes()


def test_bad_visits_name_their_cause():
    X, y = visits(40)
    for table, settings, message in [
        (X.assign(visit=X["visit"] // 3), {}, "two rows for one visit"),
        (X.assign(visit=X["visit"].mask(X.index == 0)), {}, "Every visit needs a time"),
        (X.assign(id=X["id"].mask(X.index == 0)), {}, "Every visit needs a subject"),
        (X, {"validation": X.index % 2 == 0}, "all of a subject's visits"),
    ]:
        with pytest.raises(mg.InputError, match=message):
            mg.MGRGCNN(**BY_VISIT).fit(table, y, **settings)
