"""The ADNI reader, on invented rows."""

import numpy as np
import pandas as pd
import pytest

import mgrgcnn as mg

# The screening diagnosis, the diagnosis by month, and the outcome under the default and the paper's rule.
OUT = "excluded"
HISTORIES = [
    ("LMCI", {0: "MCI", 24: "MCI to Dementia"}, 1, 1),
    ("LMCI", {0: "MCI", 48: "Dementia"}, 1, 1),
    ("EMCI", {0: "MCI", 48: "MCI"}, 0, 0),
    ("EMCI", {0: "MCI", 6: "MCI", 108: "MCI"}, 0, 0),
    ("EMCI", {0: "MCI"}, None, 0),
    ("EMCI", {0: "MCI", 48: ""}, None, 0),
    ("LMCI", {0: "MCI", 48: "MCI", 60: "Dementia"}, 0, OUT),
    ("LMCI", {0: "MCI", 36: "MCI", 60: "Dementia"}, None, OUT),
    ("LMCI", {0: "MCI", 12: "MCI to NL", 36: "NL to Dementia"}, 1, OUT),
    ("LMCI", {0: "MCI", 60: "NL"}, 0, OUT),
    ("LMCI", {0: "", 12: "Dementia"}, 1, 1),
    ("CN", {0: "MCI", 12: "Dementia"}, 1, OUT),
    ("LMCI", {0: "CN", 48: "CN"}, OUT, OUT),
    ("AD", {0: "Dementia"}, OUT, OUT),
    ("LMCI", {12: "MCI", 24: "Dementia"}, OUT, OUT),
]


@pytest.fixture
def visits():
    rows = [
        {
            "RID": rid,
            "VISCODE": f"m{month:02}" if month else "bl",
            "DX.bl": screening,
            "DX": state,
            "Hippocampus": 7000 - month,
        }
        for rid, (screening, states, *_) in enumerate(HISTORIES)
        for month, state in states.items()
    ]
    return pd.DataFrame(rows).assign(
        AGE=70.5, PTGENDER="Female", ABETA=">1700", FDG=-4, MMSE=27, **{"RAVLT.learning": -1}
    )


def read(tmp_path, visits, **options):
    visits.to_csv(tmp_path / "ADNIMERGE.csv", index=False)
    return mg.read_adni(tmp_path / "ADNIMERGE.csv", **options)


@pytest.mark.parametrize(("rule", "position"), [("follow-up", 2), ("paper", 3)])
def test_who_converts(tmp_path, visits, rule, position):
    cohort = read(tmp_path, pd.concat([visits, visits[::3]]).sample(frac=1, random_state=0), rule=rule)
    expected = pd.Series(
        {rid: row[position] for rid, row in enumerate(HISTORIES) if row[position] != OUT}, dtype=float
    )
    np.testing.assert_array_equal(cohort.table[["id", "outcome"]], expected.reset_index())
    assert cohort.flow["subjects_removed"].sum() == len(HISTORIES) - len(expected)
    assert cohort.flow["columns_removed"].sum() == visits.shape[1] - 2


def test_values_come_from_the_baseline(tmp_path, visits):
    table = read(tmp_path, visits, features="all", horizon_months=24).table
    assert table.iloc[0].to_dict() == {
        "id": 0,
        "age": 70.5,
        "sex": "F",
        "outcome": 1,
        "Hippocampus": 7000,
        "ABETA": 1700,
        "MMSE": 27,
        "RAVLT.learning": -1,
    }
    assert np.isnan(table["outcome"][4]) and table["outcome"][1] != 1


def test_bad_files_name_the_cause(tmp_path, visits):
    with pytest.raises(ValueError, match="Unknown diagnosis in column 'DX': 'Lewy'"):
        read(tmp_path, visits.replace("NL", "Lewy"))
    with pytest.raises(ValueError, match="absent.*'VISCODE'"):
        read(tmp_path, visits.drop(columns="VISCODE"))


@pytest.mark.parametrize("layout", ["tadpole", "adnimerge"])
def test_invented_files_leak_nothing(tmp_path, layout):
    path = mg.datasets.write_adni_example(tmp_path / "invented.csv", layout, n_subjects=150)
    table = mg.read_adni(path, features="all", also=["SITE"]).table
    assert table.filter(regex="UCSFFSL|DATE|UID|QC|_bl|^D[12]$|PTID").empty
    assert "SITE" in table and table.filter(like="UCSFFSX").empty == (layout == "adnimerge")
    assert not mg.evaluate(table, models="random_forest", n_splits=1, n_jobs=1).warnings
    with pytest.raises(ValueError, match="exists already"):
        mg.datasets.write_adni_example(path)


def test_visits_by_date_and_repeats_in_any_order():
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
    forwards, backwards = (mg.visits_to_cohort(table, **settings).table for table in (visits, visits[::-1]))
    assert forwards.equals(backwards) and forwards[["outcome", "mmse"]].to_numpy().tolist() == [[1, 28]]
