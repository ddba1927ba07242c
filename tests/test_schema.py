"""The four rules by which a table is read, through the public calls. Tables are simulated unless shipped."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_score

import mgrgcnn as mg
from mgrgcnn.cli import main
from mgrgcnn.data.encoding import OddRows, changed_columns
from mgrgcnn.data.schema import TableWarning, learn_columns, read_schema
from mgrgcnn.evaluation import resuming, study
from mgrgcnn.outcomes.cohort import check_cohort

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SEEDS = st.integers(0, 10_000)
QUICK = {"models": "logistic", "n_splits": 2, "n_jobs": 1, "progress": False}


def examples(count):
    return settings(max_examples=count, deadline=None, derandomize=True, database=None)


def awkward(seed, n=None):
    """A table with rare levels, rare grades, heavy tails and gaps."""
    rng = np.random.default_rng(seed)
    n = n or rng.choice([40, 60, 300])
    grades = pd.Categorical.from_codes(rng.geometric(0.6, n).clip(max=8) - 1, list("abcdefgh"), ordered=True)
    table = pd.DataFrame(
        {
            "volume": rng.normal(3500, 400, n).round(),
            "marker": rng.lognormal(0, 2.5, n).round(3),
            "change": rng.standard_cauchy(n),
            "falls": rng.poisson(0.4, n),
            "sign": 1.0 * (rng.random(n) < 0.04),
            "dose": rng.lognormal(3, 1, n) * (rng.random(n) < 0.05),
            "ward": np.char.add("ward ", rng.geometric(0.4, n).astype(str)),
            "grade": grades,
        }
    )
    return table.mask(rng.random(table.shape) < 0.05), rng.permutation(np.arange(n) % 2)


def fit(X, y, **options):
    return mg.MGRGCNN(n_updates=2, random_state=0, **options).fit(X, y)


@examples(30)
@given(SEEDS)
def test_every_change_is_listed_and_nothing_is_emptied(seed):
    table = awkward(seed)[0]
    schema = read_schema(table, {})
    learnt, listing = learn_columns(schema, table), mg.inspect(table)
    for name, row in listing.iterrows():
        if name not in schema.features:
            assert not row["used"] and row["note"]
        elif row["kind"] == "category":
            is_whole = table[name].dropna().isin(schema.columns[name].levels).all()
            assert is_whole == (row["note"] == "") == (row["changed"] is not pd.NA)
        else:
            n_changed = (abs(learnt[name] - table[name]) > 0).sum()
            assert learnt[name].isna().equals(table[name].isna()) and bool(n_changed) == bool(row["note"])
            assert row["changed"] is pd.NA or row["changed"] == n_changed


@examples(4)
@given(
    SEEDS, st.permutations(["Left-Caudate", "etomidate", "mandate", "arm", "lipid", "run", "x", "update_score"])
)
def test_renaming_changes_no_number(seed, names):
    X, y = awkward(seed, 60)
    renamed = X.set_axis(names, axis=1)
    assert np.array_equal(fit(X, y).predict_proba(X), fit(renamed, y).predict_proba(renamed))
    first, second = (mg.impute(table, 1, random_state=0)[0] for table in (X, renamed))
    assert first.equals(second.set_axis(X.columns, axis=1))


@examples(6)
@given(SEEDS)
def test_a_model_never_refuses_its_own_rows(seed):
    X, y = awkward(seed)
    encoder = fit(X, y).encoder_
    for name, column in X.items():
        keys = [column.groupby(column).transform("size")]
        keys += [column, -column, column.abs().replace(0, np.nan)] if column.dtype.kind == "f" else []
        for key in keys:
            assert not any(changed_columns(encoder, X.loc[key.nsmallest(k).index]) for k in (3, 8, 25)), name


def test_cross_validation_on_the_liver_cohort_has_no_gap():
    table = mg.datasets.load_pbc()
    X, y = table.drop(columns=["id", "time", "event"]), table["event"] == 1
    assert (
        cross_val_score(mg.MGRGCNN(n_updates=2), X, y, cv=3, scoring="roc_auc", error_score="raise").min() > 0.7
    )


def test_a_rare_strong_factor_is_learnt_and_shown_without_its_count(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"age": rng.normal(70, 9, 300), "sbp": rng.normal(130, 20, 300), "shock": np.arange(300) < 9}
    )
    y = np.r_[[1] * 8, 0, rng.random(291) < 0.13]
    model = mg.MGRGCNN(n_updates=20, random_state=0).fit(X, y)
    assert model.predict_proba(X[:9])[:, 1].mean() > 0.6 and (model.flags(X[:9]) == "").all()
    result = mg.evaluate(X.assign(outcome=y), **QUICK)
    page = result.report(tmp_path / "report.html").read_text()
    assert "0.0% of the cells are missing" in page and ">291" not in page and "How the table was read" in page
    assert result.inspect().drop("outcome").equals(model.inspect())


def test_a_rare_grade_counts_as_its_neighbour_and_is_flagged(tmp_path):
    X, y = awkward(0, 120)
    grades = ["mild", "moderate", "severe", "secret"]
    X = X[["volume"]].assign(grade=pd.Categorical.from_codes([3, *np.arange(119) % 3], grades, ordered=True))
    with pytest.warns(TableWarning, match="'grade' .a grade that one or two") as caught:
        path = fit(X, y).save(tmp_path / "model.mgrgcnn")
    model, pair = mg.load(path), X.iloc[[0, 3]].assign(volume=3500)
    assert len(caught) == 1 and b"secret" not in path.read_bytes() and model.inspect().equals(mg.inspect(X))
    assert np.ptp(model.predict_proba(pair)[:, 1]) < 1e-12
    assert model.flags(pair).tolist() == ["unlike the training table: grade", ""]


def test_trust_settles_one_doubt():
    X, y = awkward(0, 200)
    X = X[["volume", "falls"]].assign(volume=lambda t: t["volume"].mask(t.index < 5, 99999))
    model, other_units = fit(X, y, trust=["volume"]), X.assign(volume=1000 * X["volume"])
    with pytest.raises(mg.InputError, match="'volume:changed'"):
        model.predict(other_units)
    with pytest.warns(OddRows, match="'volume' is unlike the training table's, and was trusted"):
        model.set_params(trust=["volume", "volume:changed"]).predict(other_units)


def test_a_volume_is_no_date_to_impute():
    rng = np.random.default_rng(0)
    caudate = rng.normal(3600, 450, 500).round()
    putamen = np.where(rng.random(500) < 0.4, np.nan, 1500 + 0.9 * caudate + rng.normal(0, 200, 500))
    tables = mg.impute(pd.DataFrame({"Left-Caudate": caudate, "putamen": putamen, "seen": "2011-04-19"}), 5, 0)
    pooled = mg.pool(sm.OLS(t["putamen"], sm.add_constant(t["Left-Caudate"])).fit() for t in tables)
    assert abs(pooled["estimate"]["Left-Caudate"] - 0.9) < 0.07
    assert tables.inspect()["used"].tolist() == [True, True, False]


def test_totals_ids_and_codes_are_no_nodes(tmp_path):
    rng = np.random.default_rng(0)
    items = pd.DataFrame(np.digitize(rng.normal(size=(120, 5)) + rng.normal(size=(120, 1)), [-1, 0, 1]))
    table = items.add_prefix("q").assign(score=items.sum(axis=1), sample=range(500, 620))
    model = mg.BDMCMC(n_sweeps=30, n_jobs=1, random_state=0, progress=False)
    alone = model.fit(table.iloc[:, :5]).edge_probabilities_
    assert model.fit(table).edge_probabilities_.equals(alone)
    assert mg.load(model.save(tmp_path / "net.mgrgcnn")).inspect()["used"].tolist() == [True] * 5 + [False] * 2
    assert "score" in model.fit(table, trust=["score"]).edge_probabilities_
    with pytest.raises(mg.InputError, match=r"'q0': \[-9\]"):
        model.fit(table.assign(q0=table["q0"].mask(table.index < 6, -9)))

    options = {"model": model, "n_permutations": 59, "n_jobs": 1, "progress": False}
    table = table.assign(group=np.arange(120) % 2, arm=rng.normal(30, 3, 120))
    groups = mg.compare_networks(table, **options)
    assert groups.variables.tolist() == [*alone, "arm"] and "total" in groups.inspect()["note"]["score"]
    assert "score" in mg.compare_networks(table, variables=["q0", "q1", "q2", "score"], **options).variables


def test_the_command_lists_every_problem_of_a_file(tmp_path, capsys):
    table = awkward(0, 100)[0][["volume", "marker"]].assign(
        mmse=np.r_[[88, 95, 96] * 5, np.arange(85) % 15 + 16]
    )
    table["volume"] = table["volume"].astype(object).mask(table.index < 12, "not done")
    table["marker"] = table["marker"].astype(object).mask(table.index == 3, "Mr Smith")
    table["crp"] = ["<0.1"] * 11 + [*np.linspace(0.2, 9, 89).round(2)]
    table.assign(seen="2011-04-19", outcome=["left", "right"] * 50).to_csv(
        path := tmp_path / "t.csv", index=False
    )
    assert main(["inspect", str(path)]) == 0
    text = capsys.readouterr().out
    expected = ["('not done')", "'marker' is numeric, but row 5", "[88, 95, 96]", "a date", "is the event?"]
    assert all(part in text for part in expected) and "Smith" not in text
    assert mg.inspect(path)["changed"]["crp"] == 11 and mg.inspect(path)["used"].sum() == 1


def test_a_code_matches_in_single_precision(tmp_path):
    table = pd.DataFrame({"bmi": np.r_[np.linspace(18, 40, 30), 999.9].astype(np.float32)})
    pyreadstat.write_dta(table, path := tmp_path / "t.dta")
    assert mg.read_table(path, missing=[999.9])["bmi"].count() == 30
    with pytest.raises(mg.InputError, match=r"\[999.9\]"):
        mg.read_table(path)


def test_a_stored_study_opens_though_a_new_one_would_ask(tmp_path, monkeypatch):
    X, y = awkward(0, 120)
    table = X[["volume"]].assign(
        hours=np.r_[[-1, -3] * 5, np.arange(110) % 9], outcome=np.where(y, "ASD", "control")
    )
    with monkeypatch.context() as earlier:  # a reading that asked neither question
        answers = {"trust": ["hours"], "positive": "ASD"}
        earlier.setattr(
            study, "resumed_cohort", lambda _, *given, **named: check_cohort(*given, **named | answers)
        )
        stored = mg.evaluate(table, folder=tmp_path, **QUICK)
    monkeypatch.setattr(resuming.Checkpoints, "store", None)
    again = mg.evaluate(table, folder=tmp_path, **QUICK)
    assert again.scores.equals(stored.scores) and sum("This stored study" in t for t in again.warnings) == 2
    with pytest.raises(mg.InputError, match="is the event"):
        mg.evaluate(table, folder=tmp_path / "new", **QUICK)


def test_an_undated_row_holds_traits_and_an_undated_visit_is_refused():
    rows = [(1, None, 74, None, None), (1, "2017-01-10", None, 28, 0), (1, "2018-01-10", None, 20, 1)]
    rows += [(2, "2017-03-01", None, 30, 0), (2, None, 66, None, None), (3, None, 80, None, None)]
    visits = pd.DataFrame(rows, columns=["record_id", "date", "age", "mmse", "ill"])
    options = {"id": "record_id", "time": "date", "event": "ill", "horizon": 365, "features": ["age", "mmse"]}
    cohort = mg.visits_to_cohort(visits, **options)
    assert cohort.table[["age", "mmse"]].to_numpy().tolist() == [[74, 28], [66, 30]]
    assert cohort.flow["subjects_removed"]["no baseline visit"] == 1
    with pytest.raises(mg.InputError, match="'date' is empty in 1 rows, such as row 5"):
        mg.visits_to_cohort(visits.fillna({"mmse": pd.Series({4: 12})}), **options)
