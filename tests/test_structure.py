"""Imputing tables that have structure, and forecasts. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

import mgrgcnn as mg
from mgrgcnn.cli import main
from mgrgcnn.data.pooling import joint_test
from mgrgcnn.data.schema import TableWarning

pytestmark = [
    pytest.mark.filterwarnings("ignore::mgrgcnn.data.schema.TableWarning"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]


def holes(table, names, share=0.25, seed=0):
    gone = np.random.default_rng(seed).random(table.shape) < share
    return table.mask(gone & table.columns.isin(names))


def keeps_observed(filled, table):
    return all(filled[name][cells.notna()].equals(cells.dropna()) for name, cells in table.items())


def visits(n=150, n_visits=4, seed=0):
    rng = np.random.default_rng(seed)
    who, year = np.repeat(np.arange(n), n_visits), np.tile(np.arange(n_visits), n)
    health = rng.normal(0, 3, n)[who] + rng.normal(-0.7, 0.3, n)[who] * year
    state = np.digitize(rng.normal(0, 0.5, len(who)) - health, [0, 3])
    return pd.DataFrame(
        {
            "id": np.char.add("p", who.astype(str)),
            "visit": year,
            "sex": rng.choice(["F", "M"], n)[who],
            "school": rng.integers(8, 21, n)[who].astype(float),
            "age": (rng.uniform(60, 85, n).round(1)[who] + year).round(1),
            "score": (50 + health + rng.normal(0, 1, len(who))).round(2),
            "mmse": (27 + health + rng.normal(0, 1, len(who))).round().clip(0, 30),
            "crp": np.exp(rng.normal(size=n)[who] + rng.normal(0, 0.5, len(who))),
            "state": np.array(["well", "mild", "ill"])[state],
        }
    )


def test_a_persons_rows_are_one_record():
    complete = visits().sample(frac=1, random_state=0)
    table = holes(complete, complete.columns[2:], 0.35)
    tables = mg.impute(table, 3, random_state=0)
    for filled in tables:
        assert filled.notna().all(axis=None) and keeps_observed(filled, table)
        by_person = filled.assign(born=(filled["age"] - filled["visit"]).round(1)).groupby("id")
        assert (by_person[["sex", "school", "born"]].nunique() == 1).all(axis=None)
        found, true = (
            t.pivot(index="id", columns="visit", values="score").corr()[0][1] for t in (filled, complete)
        )
        assert (
            abs(found - true) < 0.05
            and (filled["state"] == complete["state"])[table["state"].isna()].mean() > 0.6
        )
    for listing in (tables.inspect(), mg.inspect(table, visit="visit")):
        assert listing["note"].str[:7].tolist()[2:6] == ["a trait", "a trait", "a clock", ""]
    assert mg.inspect(table, visit="visit", trust=["school"])["note"]["school"].startswith("trusted")


def test_a_decline_is_followed_below_the_observed_range():
    table = visits()[["id", "visit", "score"]]
    table["score"] = (table["score"] - 4 * table["visit"]).round(2)
    gone = (table["score"].shift() < 39) & (table["visit"] == 3)
    filled = mg.impute(table.assign(score=table["score"].mask(gone)), 1, random_state=0)[0]["score"]
    assert filled.min() < table["score"][~gone].min() - 2 and abs((filled - table["score"])[gone].mean()) < 0.8


def test_sites_are_clusters():
    rng = np.random.default_rng(0)
    site = rng.integers(25, size=600)
    table = pd.DataFrame(
        {"id": range(600), "site": site, "y": rng.normal(0, 3, 25)[site] + rng.normal(size=600)}
    )
    filled = mg.impute(holes(table, ["y"], 0.5), 1, random_state=0, subject="site")[0]
    assert abs(filled.groupby("site")["y"].var().mean() - 1) < 0.25


@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 1000), st.integers(3, 30), st.integers(1, 5), st.sampled_from([None, "visit"]))
def test_any_small_table_of_visits_is_filled(seed, n, n_columns, visit):
    complete = visits(n, 3, seed).sample(frac=0.8, random_state=seed)
    names = np.random.default_rng(seed).permutation(complete.columns[2:])[:n_columns].tolist()
    table = holes(complete[["id", *filter(None, [visit]), *names]], names, 0.2, seed)
    tables = mg.impute(table, 1, random_state=seed)
    used = tables.inspect().query("used").index
    assert keeps_observed(tables[0], table) and tables[0][used].notna().all(axis=None)


def smokers(n=600):
    rng = np.random.default_rng(0)
    smoker = rng.random(n) < 0.4
    inhales = np.where(smoker, rng.choice(["yes", "no"], n, p=[0.7, 0.3]), None)
    columns = {"smoker": np.where(smoker, "Yes", "No"), "inhales": inhales, "age": rng.normal(60, 8, n).round()}
    columns["cigarettes"] = np.where(smoker, rng.poisson(17, n), np.nan)
    return pd.DataFrame(columns | {"depth": np.where(inhales == "yes", rng.integers(1, 4, n), np.nan)})


@pytest.mark.parametrize("stated", [{}, {"cigarettes": lambda t: t.smoker == "Yes"}])
def test_a_skipped_question_stays_empty_even_behind_a_missing_gate(stated):
    complete = smokers()
    table = holes(complete, ["smoker", "inhales", "cigarettes", "depth"])
    with pytest.warns(TableWarning, match="'inhales'.*skipped question.*'smoker' is 'No'"):
        tables = mg.impute(table, 3, random_state=0, only_if=stated)
    for filled in tables:
        assert keeps_observed(filled, table) and filled["smoker"].notna().all()
        assert filled["cigarettes"].notna().equals(filled["smoker"] == "Yes")
        assert filled["depth"].notna().equals(filled["inhales"] == "yes")
        assert abs((filled["smoker"] == "Yes").mean() - (complete["smoker"] == "Yes").mean()) < 0.025
    assert "skipped" in mg.inspect(table)["note"]["cigarettes"]


def test_what_a_site_did_not_measure_is_filled():
    table = smokers()[["smoker", "age", "cigarettes"]]
    assert mg.impute(table.rename(columns={"smoker": "site"}), 1)[0].notna().all(axis=None)
    assert mg.impute(table, 1, trust=["cigarettes:skipped"])[0].notna().all(axis=None)


def bodies(n=200):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"height": rng.normal(1.7, 0.09, n).round(2), "weight": rng.normal(76, 12, n).round(1)}
    )
    table["bmi"] = (table["weight"] / table["height"] ** 2).round(1)
    return table.assign(sbp=(90 + 1.5 * table["bmi"] + rng.normal(0, 5, n)).round())


@pytest.mark.parametrize("stated", [{}, {"bmi": lambda t: t.weight / t.height**2}])
def test_a_ratio_is_kept_whichever_cells_are_missing(stated):
    table = holes(bodies(), ["height", "weight", "bmi"])
    for filled in mg.impute(table, 2, random_state=0, derived=stated):
        assert keeps_observed(filled, table) and filled.notna().all(axis=None)
        assert (filled["bmi"] - filled["weight"] / filled["height"] ** 2).abs().max() <= 0.0501
    assert "derived from 'height', 'weight'" in mg.inspect(table)["note"]["bmi"]


def test_a_total_equals_its_parts():
    rng = np.random.default_rng(0)
    items = pd.DataFrame(np.digitize(rng.normal(size=(200, 5)) + rng.normal(size=(200, 1)), [-1, 0, 1]))
    table = items.add_prefix("q").assign(total=items.sum(axis=1)).astype("Int64")
    table = holes(table, table.columns)
    filled = mg.impute(table, 1, random_state=0)[0]
    assert keeps_observed(filled, table) and filled.iloc[:, :5].isin(range(4)).all(axis=None)
    assert filled["total"].equals(filled.iloc[:, :5].sum(axis=1))


def test_rules_may_read_each_other_and_traits():
    rng, people = np.random.default_rng(0), bodies(60)
    table = people.loc[people.index.repeat(3), ["height", "weight"]].reset_index(names="id")
    table["weight"] = (table["weight"] + rng.normal(0, 2, 180)).round(1)
    rules = {"size": lambda t: np.where(t.bmi >= 27, "large", "small"), "bmi": lambda t: t.weight / t.height**2}
    table["bmi"] = rules["bmi"](table).round(1)
    table["size"] = rules["size"](table)
    table = holes(table, table.columns[1:], 0.4)
    filled = mg.impute(table, 1, random_state=0, derived=rules | {"tall": lambda t: t.height > 1.8})[0]
    assert keeps_observed(filled, table) and filled.groupby("id")["height"].nunique().max() == 1
    assert (filled["bmi"] - rules["bmi"](filled)).abs().max() < 0.25
    assert (filled["size"] == rules["size"](filled)).all() and (
        filled["tall"] == (filled["height"] > 1.8)
    ).all()


def follow_up(n=1500):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n)
    ends = np.c_[rng.uniform(0, 3, n), rng.exponential(np.exp(-x))]
    table = pd.DataFrame({"time": ends.min(axis=1), "event": ends.argmin(axis=1), "x": x})
    return table.assign(x=table["x"].mask(rng.random(n) < expit(table["event"] - 0.8)))


@pytest.mark.parametrize("form", ["plain", "durations", "words", "visits", "late"])
def test_a_hazard_ratio_is_kept(form):
    table, options, entry = follow_up(), {}, None
    if form == "late":
        table = table.assign(entry=np.random.default_rng(1).uniform(0, 0.4, len(table))).query("entry < time")
        options, entry = {"entry": "entry"}, table["entry"].to_numpy()
    passed = table
    if form == "durations":
        passed = table.assign(time=pd.to_timedelta(365 * table["time"], unit="D"))
    elif form == "words":
        passed = table.rename(columns={"time": "years"}).assign(event=np.where(table["event"], "died", "left"))
        options = {"time": "years"}
    elif form == "visits":
        later = table.query("time > 0.5").assign(visit=0.5, time=lambda t: t["time"] - 0.5)
        passed = pd.concat([table.assign(visit=0.0), later]).reset_index(names="id")
    tables = mg.impute(passed, 4, random_state=0, **options)
    assert keeps_observed(tables[0], passed)
    drawn = [table.assign(x=t["x"].to_numpy()[: len(table)]) for t in tables]
    fits = [smf.phreg("time ~ x", t, status=t["event"].to_numpy(), entry=entry).fit() for t in drawn]
    pooled = mg.pool(fits).loc["x"]
    assert abs(pooled["estimate"] - 1) < 2.5 * pooled["standard_error"] < 0.22


def test_a_duration_is_a_number():
    table = bodies()[["bmi", "sbp"]]
    table = holes(table.assign(stay=pd.to_timedelta(table.pop("sbp"), unit="D")), ["stay"])
    filled = mg.impute(table, 1, random_state=0)[0]
    assert keeps_observed(filled, table) and filled["stay"].isin(table["stay"].dropna()).all()
    assert filled["stay"].dt.days[table["stay"].isna()].corr(filled["bmi"]) > 0.6
    assert "duration" in mg.inspect(table)["note"]["stay"]


def test_the_test_of_a_factor_keeps_its_level():
    rng, p_values = np.random.default_rng(0), []
    for _ in range(3000):  # a third of the information is missing, as Rubin's rules assume it to be
        estimates = rng.normal(0, 1.5**0.5, (3, 1)) + rng.normal(0, 0.5**0.5, (3, 8))
        p_values.append(joint_test(estimates, np.eye(3), np.inf)["p_value"])
    assert (
        stats.kstest(p_values, "uniform").pvalue > 0.01 and abs(np.mean(np.less(p_values, 0.05)) - 0.05) < 0.012
    )

    fit = smf.ols("score ~ C(state) * visit + sex", visits()).fit()
    pooled = mg.pool([fit, fit], test=["state", "state:visit"])
    named = mg.pool([fit, fit], test={"both": ["visit", "sex[T.M]"]})
    wald = fit.wald_test_terms(scalar=True).table["statistic"]
    np.testing.assert_allclose(pooled["F"][-2:], wald[["C(state)", "C(state):visit"]].astype(float))
    assert np.isclose(named["F"]["both (all)"], fit.f_test("visit = 0, sex[T.M] = 0").fvalue)
    with pytest.raises(mg.InputError, match="no factor 'site'"):
        mg.pool([fit, fit], test="site")


def test_forecasts_are_calibrated_and_possible():
    table = visits(300, 6)
    n_known = 1 + np.arange(300).repeat(6) % 8
    past, future = (
        holes(table[table["visit"] < n_known], table.columns[2:], 0.1),
        table[table["visit"] >= n_known],
    )
    forecasts = mg.forecast(past, at=future, random_state=0, n_sweeps=150)
    by_column = {name: rows.reset_index() for name, rows in forecasts.groupby("column")}
    assert by_column.keys() == {"score", "mmse", "crp", "state"}
    covered = []
    for name in ("score", "mmse", "crp"):
        rows, truth = by_column[name], future[name].to_numpy()
        covered.append(np.mean((rows["low"] <= truth) & (truth <= rows["high"])))
        assert rows.eval("0 <= low <= estimate <= high").all()
    assert abs(np.mean(covered) - 0.9) < 0.05 and min(covered) > 0.8
    assert by_column["mmse"]["high"].max() == 30 and by_column["crp"]["low"].min() > 0
    assert (by_column["score"]["estimate"] - future["score"].to_numpy()).std() < 1.7
    chances = by_column["state"].assign(true=future["state"].repeat(3).to_numpy())
    np.testing.assert_allclose(chances.groupby(["id", "visit"])["estimate"].sum(), 1)
    bins = chances.assign(hit=chances["level"] == chances["true"]).groupby(chances["estimate"] // (1 / 3))
    assert (bins["hit"].mean() - bins["estimate"].mean()).abs().max() < 0.1 and len(bins) == 3


def test_a_trend_goes_straight_on_beyond_the_follow_up():
    table = mg.datasets.make_visits(150, years=6)[["id", "year", "tau", "memory"]]
    at = pd.DataFrame({"id": table["id"].unique(), "year": 9})
    means = (
        mg.forecast(table, at=at, visit="year", n_sweeps=100, random_state=0)
        .groupby("column")["estimate"]
        .mean()
    )
    assert abs(means["tau"] - 293) < 25 and abs(means["memory"] - 45.5) < 2  # the simulation's own


def test_forecasts_take_dates_and_leave_out_the_future_and_the_skipped():
    table = visits(60)[["id", "visit", "sex", "score"]]
    dated = table.assign(visit=pd.Timestamp("2020-01-01") + pd.to_timedelta(365 * table["visit"], unit="D"))
    with_outcome = dated.assign(time=table["id"].str[1:].astype(int) + 2000, event=table["sex"] == "M")
    first, second = (mg.forecast(t, [365], n_sweeps=20, random_state=0) for t in (dated, with_outcome))
    assert pd.DataFrame(first).equals(second) and (first["visit"] == pd.Timestamp("2023-12-31")).all()
    assert mg.plot_forecast(first, dated, "p3")[0].get_ylabel() == "score"

    asked = table.assign(flushes=np.random.default_rng(0).poisson(5, 240)).query("sex == 'F'")
    rows = mg.forecast(pd.concat([asked, table.query("sex == 'M'")]), 1, n_sweeps=20).query(
        "column == 'flushes'"
    )
    assert rows["estimate"].notna().equals(rows["id"].isin(asked["id"]))


def test_bad_structure_is_refused_by_its_cause():
    table, body, smoking = visits(20), bodies(), smokers()
    for message, call in {
        "two rows for one visit": lambda: mg.impute(pd.concat([table, table[:1]])),
        "'score' is under traits=, but differs": lambda: mg.impute(table, traits=["sex", "score"]),
        "needs subject=": lambda: mg.impute(table.drop(columns="id"), visit="visit"),
        "'bmi' is not what derived= gives": lambda: mg.impute(
            body, derived={"bmi": lambda t: t.weight / t.height}
        ),
        "'cigarettes' has a value where only_if=": lambda: mg.impute(
            smoking, only_if={"cigarettes": lambda t: t.smoker == "No"}
        ),
        "true or false": lambda: mg.impute(smoking, only_if={"cigarettes": lambda t: t.age}),
        "read each other": lambda: mg.impute(body, derived={"bmi": lambda t: t.sbp, "sbp": lambda t: t.bmi}),
        "take a dictionary": lambda: mg.impute(body, derived=["bmi"]),
        "both time= and event=": lambda: mg.impute(body, time="sbp"),
        "how each follow-up ended": lambda: mg.impute(body, time="sbp", event="bmi"),
        "up to about 4.5 after": lambda: mg.forecast(table, [1, 30]),
        "either after=": lambda: mg.forecast(table),
        "above zero": lambda: mg.forecast(table, [-1]),
        "subject with no visit": lambda: mg.forecast(table, at=pd.DataFrame({"id": ["new"], "visit": [1]})),
        "several visits": lambda: mg.forecast(table.drop_duplicates("id"), [1]),
        "nothing to forecast": lambda: mg.forecast(table[["id", "visit", "sex"]], [1]),
    }.items():
        with pytest.raises(mg.InputError, match=message) as caught:
            call()
        assert "p0" not in str(caught.value)


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = holes(visits(30), ["sex", "score", "crp"]).rename(columns={"id": "who"})
    table.to_csv("visits.csv", index=False)
    table[["who", "visit"]][:1].assign(visit=5).to_csv("at.csv", index=False)
    line = "impute visits.csv --id who --imputations 2 --drop crp --derived half=score/2"
    assert main(line.split()) == 0 and "sex: a trait" in capsys.readouterr().out
    stacked = pd.read_csv("results/imputations.csv")
    assert stacked.columns.tolist() == ["imputation", *table, "half"] and len(stacked) == 240
    assert stacked["crp"].count() == 2 * table["crp"].count() and np.allclose(
        stacked["half"], stacked["score"] / 2
    )
    assert main(["forecast", "visits.csv", "--id", "who", "--at", "at.csv", "--level", "0.5"]) == 0
    forecasts = pd.read_csv("results/forecasts.csv")
    assert forecasts["level"].dropna().tolist() == ["ill", "mild", "well"] and set(forecasts["visit"]) == {5}
    assert main(["impute", "visits.csv", "--only-if", "score=sex=='F'", "--out", "other"]) == 2
    assert "--only-if" in capsys.readouterr().err
