"""From a table of visits to times and events."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.survfunc import CumIncidenceRight

import mgrgcnn as mg
from mgrgcnn.core.tables import InputError

# The condition by year, the year of death, and the time and event when a conversion is dated at its visit.
HISTORIES = {
    "converts": ({0: 0, 2: 0, 4: 1}, None, (4, 1)),
    "converts, then dies": ({0: 0, 2: 1}, 3, (2, 1)),
    "converts, then recovers": ({0: 0, 2: 1, 4: 0}, None, (2, 1)),
    "converts after the horizon": ({0: 0, 2: 0, 4: 0, 6: 0, 8: 1}, None, (8, 1)),
    "dies between visits": ({0: 0, 2: 0}, 3, (3, 2)),
    "dies long after leaving": ({0: 0, 2: 0}, 11, (2, 0)),
    "dies on the day of a visit": ({0: 0, 2: 0}, 2, (2, 2)),
    "is not assessed at the end": ({0: 0, 2: 0, 4: None}, None, (2, 0)),
    "is seen once": ({0: 0}, None, (0, 0)),
    "is ill from the start": ({0: 1, 2: 0}, None, None),
    "is not assessed at the start": ({0: None, 2: 0}, None, None),
}
EXPECTED = {name: list(end) for name, (*_, end) in HISTORIES.items() if end}
SIMULATED = dict(id="id", time="age", event="dementia", horizon=10, death="age_at_death")
FEATURES = ["age", "sex", "tau", "memory"]


@pytest.fixture
def visits():
    rows = [
        (name, year, ill, death, 30 - year)
        for name, (states, death, _) in HISTORIES.items()
        for year, ill in states.items()
    ]
    return pd.DataFrame(rows, columns=["who", "year", "ill", "died", "mmse"])


def cohort_of(visits, **options):
    settings = dict(id="who", time="year", event="ill", horizon=5, features=["mmse"], death="died")
    return mg.visits_to_cohort(visits, **settings | options)


def ends(cohort, unit=1):
    return {row.id: [row.time / unit, row.event] for row in cohort.table.itertuples()}


def test_how_each_history_ends(visits):
    cohort = cohort_of(visits, onset="visit")
    assert ends(cohort) == EXPECTED and (cohort.horizon, cohort.visit) == (5, None)
    assert cohort.table.columns.tolist() == ["id", "time", "event", "mmse"] and set(cohort.table["mmse"]) == {
        30
    }
    assert cohort.flow["subjects_removed"]["not eligible at baseline"] == 2
    assert ends(cohort_of(visits, death_within=9))["dies long after leaving"] == [11, 2]
    assert ends(cohort_of(visits, death=None))["dies between visits"] == [2, 0]
    assert cohort_of(visits.assign(died=None)).table.equals(cohort_of(visits, death=None).table)


def test_conversions_fall_between_visits_whatever_the_order_and_horizon(visits):
    cohort = cohort_of(visits)
    for name, (time, event) in ends(cohort).items():
        seen = EXPECTED[name][0]
        assert seen - 2 < time < seen if event == 1 else time == seen
    shuffled = pd.concat([visits, visits[::3]]).sample(frac=1, random_state=0)
    assert cohort_of(shuffled, horizon=1).table.equals(cohort.table)


@pytest.mark.parametrize("as_text", [False, True])
def test_dates_with_the_death_on_one_row(visits, as_text):
    visits["died"] = visits["died"].where(visits["year"] == 0)
    for name in ["year", "died"]:
        dates = pd.Timestamp("2001-03-01") + pd.to_timedelta(365 * visits[name], unit="D")
        visits[name] = dates.dt.strftime("%Y-%m-%d").fillna("") if as_text else dates
    assert ends(cohort_of(visits, onset="visit"), unit=365) == EXPECTED


def test_being_marked_eligible_admits_the_unassessed_but_not_the_ill(visits):
    admitted = ends(cohort_of(visits.assign(enrolled=True), eligible="enrolled", onset="visit"))
    assert admitted == EXPECTED | {"is not assessed at the start": [2, 0]}


def test_every_visit_counts_from_itself(visits):
    cohort = cohort_of(visits, every_visit=True, onset="visit")
    rows = {name: part.drop(columns="id").to_numpy().tolist() for name, part in cohort.table.groupby("id")}
    assert cohort.visit == "visit" and cohort.table.columns.tolist() == ["id", "visit", "time", "event", "mmse"]
    assert rows["converts"] == [[0, 4, 1, 30], [2, 2, 1, 28]]
    assert rows["converts, then recovers"] == [[0, 2, 1, 30]]
    assert rows["is not assessed at the end"] == [[0, 2, 0, 30], [2, 0, 0, 28]]
    assert rows["is not assessed at the start"] == [[2, 0, 0, 28]] and "is ill from the start" not in rows


def test_later_visits_change_neither_who_has_a_row_nor_its_features():
    visits = mg.datasets.make_visits(200)
    whole, early = (
        mg.visits_to_cohort(part, features=FEATURES, every_visit=True, **SIMULATED).table
        for part in (visits, visits[visits["year"] < 4.5].assign(age_at_death=np.nan))
    )
    known = ["id", "visit", *FEATURES]
    pd.testing.assert_frame_equal(whole.loc[whole["visit"] < 4.5, known].reset_index(drop=True), early[known])
    first = whole[whole["visit"] == 0].drop(columns="visit").reset_index(drop=True)
    pd.testing.assert_frame_equal(first, mg.visits_to_cohort(visits, features=FEATURES, **SIMULATED).table)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.replace({"died": {11: 1}}), {}, "death in 'died' comes before the visit"),
        (lambda t: t.assign(died=t["died"] + t["year"]), {}, "'died' differs within a subject"),
        (lambda t: t.assign(died=t["died"].notna()), {}, "'died' should hold the time of death"),
        (lambda t: t.assign(died="2011-04-19"), {}, "both as numbers or both as dates"),
        (lambda t: pd.concat([t, t[:1].assign(ill=1)]), {}, "one visit disagree on 'ill' in 2 rows"),
        (lambda t: t.assign(time=1), {"features": ["time"]}, "'time' can't be among the features"),
        (lambda t: t.assign(event=1), {"features": ["event"]}, "'event' can't be among the features"),
        (lambda t: t.assign(visit=1), {"features": ["visit"], "every_visit": True}, "'visit' can't be among"),
        (lambda t: t, {"features": ["died"]}, "'died' can't be among the features"),
        (lambda t: t, {"death": "dead"}, "absent.*'dead'"),
        (lambda t: t, {"rule": "paper"}, "paper's rule takes neither death"),
        (lambda t: t, {"death_within": -1}, "death_within should be"),
        (lambda t: t, {"baseline": 1}, "No subject is left"),
        (lambda t: t.assign(ill=1), {}, "No subject is left"),
    ],
)
def test_bad_input_names_the_cause(visits, change, options, message):
    with pytest.raises(InputError, match=message):
        cohort_of(change(visits), **options)


def test_repeats_merge_in_any_order_and_warn_if_they_differ():
    visits = pd.DataFrame(
        {
            "person": "a",
            "day": ["2011-01-01", "2011-01-01", "2011-01-01", "2011-12-01"],
            "ill": [False, False, None, True],
            "tau": [1, 2, np.nan, 9],
            "mmse": [np.nan, np.nan, 28, 20],
        }
    )
    settings = dict(id="person", time="day", event="ill", horizon=365, features=["tau", "mmse"])
    with pytest.warns(UserWarning, match="one visit differ in 'tau'"):
        forwards, backwards = (mg.visits_to_cohort(part, **settings).table for part in (visits, visits[::-1]))
    assert forwards.equals(backwards)
    assert forwards[["time", "event", "mmse"]].to_numpy().tolist() == [[334 / 2, 1, 28]]


def test_a_registry_of_deaths_does_not_bias_either_risk():
    visits, truth = mg.datasets.make_visits(20_000, drop_out=0.1, excess_mortality=1, return_truth=True)
    table = mg.visits_to_cohort(visits, features=["sex"], **SIMULATED).table
    observed = CumIncidenceRight(table["time"], table["event"])
    for cause, curve in enumerate(observed.cinc, 1):
        assert np.interp(10, observed.times, curve) == pytest.approx(truth.risk(10, cause).mean(), abs=0.02)


def test_the_default_model_finds_the_true_ten_year_risk():
    visits, truth = mg.datasets.make_visits(5000, return_truth=True)
    table = mg.visits_to_cohort(visits, features=FEATURES, **SIMULATED).table
    model = mg.MGRGCNNSurvival(random_state=0).fit(table[FEATURES], table[["time", "event"]])
    risk = model.predict_risk(table[FEATURES], 10)[:, 0]
    assert risk.mean() == pytest.approx(truth.risk(10).mean(), abs=0.015)
    assert np.corrcoef(risk, truth.risk(10))[0, 1] > 0.75
