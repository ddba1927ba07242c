"""Where a few subjects have a value, or differ from the rest, changing their values changes nothing that is
printed of under ten, or saved of one or two. All data are simulated."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mgrgcnn as mg
from mgrgcnn.data.schema import learn_columns, read_schema

N = 160
OUTCOMES = ["binary", "classes", "number", "survival", "visits"]
ESTIMATORS = {"number": mg.MGRGCNNRegressor, "survival": mg.MGRGCNNSurvival}


def private_columns(secret, n_few, seed=0):
    """A column of each kind. Only the values of the first `n_few` subjects depend on `secret`."""
    shared, rng = np.random.default_rng(seed), np.random.default_rng([seed, secret])

    def column(rest, few):
        return [*few, *np.broadcast_to(rest, N)[n_few:].tolist()]

    def numbers():
        return rng.uniform(20, 900, n_few).round(2)

    def words():
        return [f"{rng.choice(['a', 'z'])} secret {k}" for k in rng.integers(3 * secret, size=n_few)]

    return pd.DataFrame(
        {
            "psa": column(np.nan, numbers()),
            "dose": column(0.0, numbers()),
            "shared_dose": column(0, [rng.integers(2, 50)] * n_few),
            "tablets": column(shared.integers(2, size=N), numbers()),
            "stage": column(shared.integers(4, size=N), numbers()),
            "mostly_one": column(
                np.where(np.arange(N) <= 9, 1.0, np.nan), [numbers()[0]] + [1.0] * (n_few - 1)
            ),
            "dominated": column(
                np.where(np.arange(N) < 20, shared.random(N), np.nan), [numbers()[0]] + [0.5] * (n_few - 1)
            ),
            "note": column(None, words()),
            "diagnosis": column("none", words()),
            "hand": column(shared.choice(["left", "right"], N), words()),
            "site": pd.Categorical(column(shared.choice(["north", "south", "east"], N), words())),
        }
    )


def cohort_of(kind, secret, n_few, seed=0):
    rng = np.random.default_rng(seed + 100)
    tau = rng.normal(size=N)
    score, ends = tau + rng.normal(size=N), rng.exponential(np.c_[np.full(N, 15), 8 * np.exp(-tau)])
    outcome = {
        "classes": {"outcome": np.digitize(score, [-0.6, 0.6])},
        "number": {"outcome": score},
        "survival": {"time": ends.min(axis=1), "event": ends.argmin(axis=1)},
    }.get(kind, {"outcome": 1 * (score > 0)})
    common = {"id": range(N), "age": rng.normal(70, 8, N), "sex": rng.choice(["F", "M"], N), "tau": tau}
    table = pd.DataFrame(common | outcome).join(private_columns(secret, n_few, seed))
    if kind == "visits":  # so that the few have over ten rows between them
        return pd.concat(
            [table.assign(year=k, tau=tau + rng.normal(size=N)) for k in range(3)], ignore_index=True
        )
    return table


def test_the_pairs_of_tables_differ_in_every_private_column():
    first, second = private_columns(1, 4).astype(str), private_columns(2, 4).astype(str)
    assert (first != second)[:4].any().all() and first[4:].equals(second[4:])


@pytest.mark.parametrize(("kind", "n_few"), list(zip(OUTCOMES, [1, 2, 1, 2, 2], strict=True)))
def test_a_saved_model(kind, n_few, tmp_path):
    def saved(secret):
        table = cohort_of(kind, secret, n_few)
        y = table[["time", "event"]] if kind == "survival" else table["outcome"]
        keys = {"subject": "id", "visit": "year"} if kind == "visits" else {}
        model = ESTIMATORS.get(kind, mg.MGRGCNN)(n_updates=10, random_state=0, **keys)
        model.fit(table.drop(columns=["outcome", "time", "event"], errors="ignore"), y)
        content = model.save(tmp_path / "model.mgrgcnn").read_bytes()
        return re.search(rb'"sha256":"(\w+)"', content)[1]  # of everything in the file

    assert saved(1) == saved(2)


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 1000), st.integers(1, 2))
def test_nothing_is_learnt_or_listed_of_the_values_of_one_or_two(seed, n_few):
    def learnt(secret):
        table = private_columns(secret, n_few, seed)
        schema = read_schema(table, {})
        return (
            learn_columns(schema, table)[schema.features].select_dtypes("number").to_csv(),
            schema,
            mg.inspect(table).to_csv(),
        )

    assert learnt(1) == learnt(2)


@pytest.mark.parametrize("kind", ["binary", "classes", "survival", "visits"])
@pytest.mark.parametrize("n_few", [1, 2, 5, 9])
def test_a_summary(kind, n_few):
    for seed in range(3):
        first, second = (mg.summarise(cohort_of(kind, secret, n_few, seed)) for secret in (1, 2))
        pd.testing.assert_frame_equal(first, second)
        assert "secret" not in first.to_string() and first["all"]["tau", "mean (SD)"]


@pytest.mark.parametrize("values", [[873.0, 12.5], ["yes", "no"], [1, 0]])
@pytest.mark.parametrize("group", ["measured in one case", "unknown", "rare"])
def test_a_small_group_is_not_the_total_less_the_others(values, group):
    def summary(value):
        rng = np.random.default_rng(0)
        rest = rng.normal(5, 2, N) if isinstance(value, float) else rng.choice(values, N)
        table = pd.DataFrame({"outcome": ["case", "control"] * (N // 2), "psa": rest})
        if group == "measured in one case":
            table["psa"] = table["psa"].mask(table["outcome"] == "case")
        else:
            table.loc[0, "outcome"] = None if group == "unknown" else f"rare {value}"
        table.loc[0, "psa"] = value
        return mg.summarise(table)

    first, second = map(summary, values)
    pd.testing.assert_frame_equal(first, second)
    assert first["all"]["psa"].str.endswith("*").all() and (first["outcome control"] != "").all()


def test_a_value_that_is_lone_within_its_group():
    def summary(dose):
        doses = np.r_[dose, np.zeros(79), np.linspace(5, 50, 80)]
        return mg.summarise(pd.DataFrame({"outcome": np.arange(N) // 80, "dose": doses}))

    pd.testing.assert_frame_equal(summary(487.25), summary(3.0))


def test_no_count_under_ten_is_shown_or_left_over():
    rng = np.random.default_rng(0)
    n_split = 0
    for _ in range(60):
        groups, levels = (
            rng.choice(list(names), N, p=rng.dirichlet(np.full(4, 1.5))) for names in ("abcd", "wxyz")
        )
        summary = mg.summarise(pd.DataFrame({"outcome": groups, "x": levels})).drop(columns="missing")
        counts = summary.apply(lambda cells: cells.str.extract(r"(\d+)")[0]).astype(float)
        shown, sizes = counts.loc["x"], counts.iloc[0]
        left = [
            *(sizes - shown.sum())[1:][shown.count()[1:] > 0],
            *(shown["all"] - shown.iloc[:, 1:].sum(axis=1)),
        ]
        assert shown.min(axis=None) >= 10 and not any(0 < count < 10 for count in left)
        n_split += shown.iloc[:, 1:].notna().any(axis=None)
    assert n_split > 20


def test_an_ordinary_summary_is_exact():
    table = mg.datasets.load_alzheimer_csf()
    summary = mg.summarise(table)
    for name in table.columns[table.nunique() > 30].drop("id"):
        for heading, values in [("all", table[name]), ("outcome 1", table[name][table["outcome"] == 1])]:
            assert summary[heading][name, "mean (SD)"] == f"{values.mean():.4g} ({values.std():.3g})"


@pytest.mark.parametrize("kind", ["binary", "survival"])
def test_a_study_and_its_report(kind, tmp_path):
    def shown(secret):
        models = {"mgrgcnn": ESTIMATORS.get(kind, mg.MGRGCNN)(n_updates=5)}
        table = cohort_of(kind, secret, 2).drop(columns="dominated")  # a wild value is scored as it is
        study = mg.evaluate(table, models=models, n_splits=2, n_jobs=1, progress=False)
        page = study.report(tmp_path / "report.html").read_text()
        assert "secret" not in page + str(study)
        return page[page.index("Participants and missing data</h") : page.index("Performance</h")]

    assert shown(1) == shown(2)


def test_networks_and_their_report(tmp_path):
    def shown(secret, name):
        table = cohort_of("binary", secret, 2)
        options = dict(model=mg.BDMCMC(n_sweeps=50), n_permutations=99, n_jobs=1, progress=False)
        groups = mg.compare_networks(table, "outcome", ["tau", "stage", name], **options)
        return str(groups), groups.edges(0).to_csv(), groups.report(tmp_path / "networks.html").read_text()

    assert shown(1, "tablets") == shown(2, "tablets")
    assert shown(1, "dose") == shown(2, "dose")


def test_a_number_that_only_one_subject_has_is_no_outcome():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)))
    with pytest.raises(mg.InputError, match="same for all but under 3"):
        mg.MGRGCNNRegressor().fit(X, np.r_[487.25, np.zeros(99)])
