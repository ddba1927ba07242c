"""From a table of visits to times and events."""

import numpy as np
import pandas as pd
import pytest

import mgrgcnn as mg
from mgrgcnn.core.tables import InputError

NEVER = np.inf
# The condition by year, the year of death, and the record: last well, first ill, last alive, and died.
HISTORIES = {
    "converts": ({0: 0, 2: 0, 4: 1}, None, (2, 4, 4, 0)),
    "converts, then dies": ({0: 0, 2: 1}, 3, (0, 2, 3, 1)),
    "converts, then recovers": ({0: 0, 2: 1, 4: 0}, None, (0, 2, 4, 0)),
    "converts after the horizon": ({0: 0, 2: 0, 4: 0, 6: 0, 8: 1}, None, (6, 8, 8, 0)),
    "dies between visits": ({0: 0, 2: 0}, 3, (2, NEVER, 3, 1)),
    "dies long after leaving": ({0: 0, 2: 0}, 11, (2, NEVER, 11, 1)),
    "dies on the day of a visit": ({0: 0, 2: 0}, 2, (2, NEVER, 2, 1)),
    "is not assessed at the end": ({0: 0, 2: 0, 4: None}, None, (2, NEVER, 4, 0)),
    "is seen once": ({0: 0}, None, (0, NEVER, 0, 0)),
    "is ill from the start": ({0: 1, 2: 0}, None, None),
    "is not assessed at the start": ({0: None, 2: 0}, None, None),
}
RECORDS = {name: list(end) for name, (*_, end) in HISTORIES.items() if end}
WITHOUT_DEATHS = {name: [well, 0] if ill == NEVER else [ill, 1] for name, (well, ill, *_) in RECORDS.items()}
SIMULATED = dict(
    id="id", time="age", event="dementia", horizon=10, death="age_at_death", last_alive="age_last_alive"
)
FEATURES = ["age", "sex", "tau", "memory"]


@pytest.fixture
def visits():
    rows = [
        (name, year, ill, death, 30 - year)
        for name, (states, death, _) in HISTORIES.items()
        for year, ill in states.items()
    ]
    return pd.DataFrame(rows, columns=["who", "year", "ill", "death", "mmse"])


def cohort_of(visits, **options):
    settings = dict(id="who", time="year", event="ill", horizon=5, features=["mmse"], death="death")
    return mg.visits_to_cohort(visits, **settings | options)


def ends(cohort, unit=1):
    rows = cohort.outcome.fillna(NEVER).to_numpy().tolist()
    return {
        who: [*np.divide(row[:-1], unit), row[-1]] for who, row in zip(cohort.table["id"], rows, strict=True)
    }


def test_how_each_history_ends(visits):
    cohort = cohort_of(visits)
    assert ends(cohort) == RECORDS and (cohort.horizon, cohort.visit) == (5, None)
    assert cohort.table.columns.tolist() == ["id", "last_well", "first_ill", "last_alive", "died", "mmse"]
    assert cohort.features.columns.tolist() == ["mmse"] and set(cohort.table["mmse"]) == {30}
    assert cohort.flow["subjects_removed"]["not eligible at baseline"] == 2
    assert ends(cohort_of(visits, onset="visit"))["converts"] == [4, 4, 4, 0]
    assert ends(cohort_of(visits, death=None, onset="visit")) == WITHOUT_DEATHS


def test_the_living_are_followed_until_last_alive(visits):
    expected = {
        name: [well, ill, end if died else 12, died] for name, (well, ill, end, died) in RECORDS.items()
    }
    assert ends(cohort_of(visits, last_alive=12)) == expected
    assert ends(cohort_of(visits.assign(news=visits["death"].fillna(12)), last_alive="news")) == expected


def test_conversions_fall_between_visits_whatever_the_order_and_horizon(visits):
    cohort = cohort_of(visits, death=None)
    for name, (time, event) in ends(cohort).items():
        seen = WITHOUT_DEATHS[name][0]
        assert seen - 2 < time < seen if event == 1 else time == seen
    shuffled = pd.concat([visits, visits[::3]]).sample(frac=1, random_state=0)
    assert cohort_of(shuffled, death=None, horizon=1).table.equals(cohort.table)


@pytest.mark.parametrize("as_text", [False, True])
def test_dates_with_the_death_on_one_row(visits, as_text):
    visits["death"] = visits["death"].where(visits["year"] == 0)
    for name in ["year", "death"]:
        dates = pd.Timestamp("2001-03-01") + pd.to_timedelta(365 * visits[name], unit="D")
        visits[name] = dates.dt.strftime("%Y-%m-%d").fillna("") if as_text else dates
    assert ends(cohort_of(visits), unit=365) == RECORDS
    assert ends(cohort_of(visits, last_alive="2013-02-26"), unit=365)["is seen once"] == [0, NEVER, 12, 0]


def test_being_marked_eligible_admits_the_unassessed_but_not_the_ill(visits):
    admitted = ends(cohort_of(visits.assign(enrolled=True), eligible="enrolled"))
    assert admitted == RECORDS | {"is not assessed at the start": [2, NEVER, 2, 0]}


def test_every_visit_counts_from_itself(visits):
    cohort = cohort_of(visits, every_visit=True, onset="visit", death=None)
    rows = {name: part.drop(columns="id").to_numpy().tolist() for name, part in cohort.table.groupby("id")}
    assert cohort.visit == "visit" and cohort.table.columns.tolist() == ["id", "visit", "time", "event", "mmse"]
    assert cohort.features.columns.tolist() == ["id", "visit", "mmse"]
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
        (lambda t: t.replace({"death": {11: 1}}), {}, "death in 'death' comes before the visit"),
        (lambda t: t.assign(death=t["death"] + t["year"]), {}, "'death' differs within a subject"),
        (lambda t: t.assign(death=t["death"].notna()), {}, "'death' should hold the time of death"),
        (lambda t: t.assign(death="2011-04-19"), {}, "both as numbers or both as dates"),
        (lambda t: pd.concat([t, t[:1].assign(ill=1)]), {}, "one visit disagree on 'ill' in 2 rows"),
        (lambda t: t.assign(time=1), {"features": ["time"], "death": None}, "'time' can't be among"),
        (lambda t: t.assign(died=1), {"features": ["died"]}, "'died' can't be among the features"),
        (lambda t: t.assign(visit=1), {"features": ["visit"], "every_visit": True}, "'visit' can't be among"),
        (lambda t: t, {"features": ["death"]}, "'death' can't be among the features"),
        (lambda t: t, {"death": "dead"}, "absent.*'dead'"),
        (lambda t: t, {"rule": "paper"}, "paper's rule takes neither death"),
        (lambda t: t, {"last_alive": 9}, "death comes after last_alive"),
        (lambda t: t.assign(news=1), {"last_alive": "news"}, "'news' comes before the visit"),
        (lambda t: t, {"last_alive": 12, "death": None}, "last_alive needs death"),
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


def test_only_a_register_of_deaths_needs_last_alive():
    options = SIMULATED | {"last_alive": None, "features": ["sex"]}
    assert len(mg.visits_to_cohort(mg.datasets.make_visits(1000, registry=False), **options).table) == 1000
    with pytest.raises(InputError, match="as from a register.*last_alive="):
        mg.visits_to_cohort(mg.datasets.make_visits(1000, registry=True), **options)
