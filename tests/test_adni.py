"""The ADNI reader, on invented rows."""

import numpy as np
import pandas as pd
import pytest

import mgrgcnn as mg

# The screening diagnosis, the diagnosis by month, the default rule's time and event, and the paper's outcome.
OUT = "excluded"
HISTORIES = [
    ("LMCI", {0: "MCI", 24: "MCI to Dementia"}, (24, 1), 1),
    ("LMCI", {0: "MCI", 48: "Dementia"}, (48, 1), 1),
    ("EMCI", {0: "MCI", 48: "MCI"}, (48, 0), 0),
    ("EMCI", {0: "MCI", 6: "MCI", 108: "MCI"}, (108, 0), 0),
    ("EMCI", {0: "MCI"}, (0, 0), 0),
    ("EMCI", {0: "MCI", 48: ""}, (0, 0), 0),
    ("LMCI", {0: "MCI", 48: "MCI", 60: "Dementia"}, (60, 1), OUT),
    ("LMCI", {0: "MCI", 36: "MCI", 60: "Dementia"}, (60, 1), OUT),
    ("LMCI", {0: "MCI", 12: "MCI to NL", 36: "NL to Dementia"}, (36, 1), OUT),
    ("LMCI", {0: "MCI", 60: "NL"}, (60, 0), OUT),
    ("LMCI", {0: "", 12: "Dementia"}, (12, 1), 1),
    ("CN", {0: "MCI", 12: "Dementia"}, (12, 1), OUT),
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


@pytest.mark.parametrize(
    ("rule", "position", "columns"), [("follow-up", 2, ["time", "event"]), ("paper", 3, ["outcome"])]
)
def test_who_converts(tmp_path, visits, rule, position, columns):
    cohort = read(tmp_path, pd.concat([visits, visits[::3]]).sample(frac=1, random_state=0), rule=rule)
    expected = [np.r_[rid, row[position]] for rid, row in enumerate(HISTORIES) if row[position] != OUT]
    np.testing.assert_array_equal(cohort.table[["id", *columns]], expected)
    assert cohort.flow["subjects_removed"].sum() == len(HISTORIES) - len(expected)
    assert cohort.flow["columns_removed"].sum() == visits.shape[1] - 2


def test_values_come_from_the_baseline(tmp_path, visits):
    cohort = read(tmp_path, visits, features="all", horizon_months=12)
    assert cohort.table.iloc[0].to_dict() == {
        "id": 0,
        "age": 70.5,
        "sex": "F",
        "time": 24,
        "event": 1,
        "Hippocampus": 7000,
        "ABETA": 1700,
        "MMSE": 27,
        "RAVLT.learning": -1,
    }
    assert cohort.horizon == 12 and cohort.visit is None


def test_dementia_prevails_where_two_rows_for_a_visit_disagree(tmp_path, visits):
    table = read(tmp_path, pd.concat([visits, visits[1:2].assign(DX="MCI")])).table
    assert table.equals(read(tmp_path, visits).table)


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
    as_paper = mg.read_adni(path, rule="paper", features="all", also=["SITE"]).table
    assert not mg.evaluate(as_paper, models="random_forest", n_splits=1, n_jobs=1).warnings
    with pytest.raises(ValueError, match="exists already"):
        mg.datasets.write_adni_example(path)
