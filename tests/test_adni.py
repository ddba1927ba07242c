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
    study = mg.evaluate(as_paper, models="random_forest", n_splits=1, n_jobs=1)
    assert not any("equals the outcome" in text or "follow-up" in text for text in study.warnings)
    with pytest.raises(ValueError, match="exists already"):
        mg.datasets.write_adni_example(path)


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ({"VISCODE": "m24", "DIAGNOSIS": 3}, 24),
        ({"VISCODE": "m24", "DIAGNOSIS": "DEM"}, 24),
        ({"VISCODE": "m24", "DXCURREN": 3}, 24),
        ({"VISCODE": "m24", "DXCHANGE": "Conversion: MCI to Dementia"}, 24),
        ({"VISCODE": "y1", "M": 120, "DX": "Dementia"}, 120),
        ({"VISCODE": "y1", "VISCODE2": "m120", "DX": "Dementia"}, 120),
        ({"VISCODE": "y1", "EXAMDATE": "2016-01-10", "DX": "Dementia"}, 120),
        ({"VISCODE": "y1", "DX": "Dementia"}, 12),
        ({"VISCODE": "nv", "M": 0, "EXAMDATE": "2007-07-01", "DX": "Dementia"}, 18),
    ],
)
def test_each_phase_names_visits_and_diagnoses_in_its_own_way(tmp_path, later, expected):
    rows = pd.DataFrame([{"VISCODE": "bl", "M": 0, "EXAMDATE": "2006-01-01", "DX": "MCI"}, later])
    table = read(tmp_path, rows.assign(RID=2, AGE=70, PTGENDER="Male", DX_bl="LMCI")).table
    assert table[["time", "event"]].to_numpy().tolist() == [[expected, 1]]


def test_a_visit_that_nothing_places_is_left_out_and_counted(tmp_path, visits):
    with pytest.warns(UserWarning, match="left out: 2 in all"):
        cohort = read(tmp_path, pd.concat([visits, visits[:2].assign(VISCODE=["nv", "y1"], Hippocampus=1)]))
    assert cohort.table.equals(read(tmp_path, visits).table)
    assert "visits with no month or date: 2" in cohort.flow.index


def test_changes_over_time_are_no_baseline_features(tmp_path, visits):
    stems = ["HCI", "NL1HIPP", "NL2PARI", "NL3FRONT", "DECLADFR", "LONGHCI"]
    table = read(tmp_path, visits.assign(**{f"{stem}_BAIPETNMRC_09_12_16": 1.5 for stem in stems})).table
    assert list(table.filter(like="BAIPET")) == ["HCI_BAIPETNMRC_09_12_16"]


# Subject 2 converts in a later phase, 3 is stable and has no bl row, 4 failed screening, and 5 is normal.
DOWNLOAD = {
    "All_Subjects_DXSUM_17Feb2026.csv": """
        PHASE,RID,VISCODE,VISCODE2,EXAMDATE,DXCURREN,DXCHANGE,DIAGNOSIS,SITEID
        ADNI1,2,sc,sc,2005-12-10,2,-4,,7
        ADNI1,2,bl,bl,2006-01-15,2,-4,,7
        ADNI2,2,v11,m72,2012-01-15,,2,,8
        ADNI3,2,y1,m144,2018-01-15,,,3,8
        ADNI4,3,4_sc,sc,2023-07-01,,,MCI,9
        ADNI4,3,uns1,uns1,2024-04-01,,,MCI,9
        ADNI4,4,4_sc,sc,2023-07-01,,,2,9
        ADNI3,5,bl,bl,2018-01-01,,,1,9""",
    "Subject/PTDEMOG.csv": """RID,VISCODE2,PTGENDER,PTDOB,PTDOBYY,PTEDUCAT,PTADDX
        2,m144,1,,,16,2018
        2,sc,1,01/1936,1936,16,-4
        3,sc,Female,,1950-01-01,12,-4""",
    "UCSFFSX7_01Jan2026 (1).csv": """RID,VISCODE2,IMAGEUID,OVERALLQC,ST29SV
        0002,scmri,11,Pass,3100
        0002,m12,12,Pass,2900
        0003,sc,13,Fail,90
        0003,scmri,14,,3500""",
    "UCSFFSX7_DICT.csv": "FLDNAME,TEXT\nST29SV,hippocampus",
    "UCSFFSL51.csv": "RID,VISCODE2,ST30SV\n2,sc,1\n3,sc,2",
    "UPENNBIOMK_ROCHE_ELECSYS.csv": """RID,VISCODE2,BATCH,ABETA42,TAU
        2,bl,9,>1700,-4
        3,bl,9,800,250
        3,m24,9,1,1""",
    "UCBERKELEY_AMY_6MM_01Jan2026.csv": """
        RID,VISCODE,SCANDATE,qc_flag,TRACER,AMYLOID_STATUS,CENTILOIDS,SUMMARY_SUVR
        2,v11,2006-02-01,2,FBP,0,-4,0.98
        2,y1,2018-01-20,2,FBP,1,90,1.5
        3,nv,2023-07-02,0,FBB,1,300,2.9
        3,nv,2023-08-01,2,FBB,1,60,1.4""",
    "MMSE.csv": "RID,VISCODE2,MMSCORE\n2,sc,27\n2,bl,\n3,sc,-1\n3,m12,20",
    "APOERES.csv": "RID,GENOTYPE\n2,3/4\n3,4/4",
}


def download(tmp_path, changes=None):
    (tmp_path / "Subject").mkdir()
    for name, text in (DOWNLOAD | (changes or {})).items():
        if text:
            (tmp_path / name).write_text(text)
    return tmp_path


def test_a_folder_of_separate_tables(tmp_path):
    cohort = mg.read_adni(download(tmp_path), features="all", also=["PTEDUCAT", "SITEID", "PTADDX"])
    expected = {
        "id": [2, 3],
        "age": [70, 73],
        "sex": ["M", "F"],
        "time": [144, 9],
        "event": [1, 0],
        "PTEDUCAT": [16, 12],
        "SITEID": [7, 9],
        "PTADDX": [np.nan, np.nan],
        "MMSE": [27, np.nan],
        "CENTILOIDS": [-4, 60],
        "SUMMARY_SUVR_FBB": [np.nan, 1.4],
        "SUMMARY_SUVR_FBP": [0.98, np.nan],
        "ST29SV": [3100, 3500],
        "ABETA42": [1700, 800],
        "TAU": [np.nan, 250],
        "APOE4": [1, 2],
    }
    pd.testing.assert_frame_equal(cohort.table, pd.DataFrame(expected), check_dtype=False)
    assert cohort.flow["subjects_removed"].tolist() == [0, 0, 1, 1, 0]
    assert not {"MMSE", "APOE4"} & set(mg.read_adni(tmp_path).table)


def test_the_phases_of_freesurfer_are_one_block(tmp_path):
    phases = {
        "UCSFFSX51_11_08_19.csv": "RID,VISCODE2,ST29SV\n2,sc,2800\n3,sc,2700",
        "UCSFFSX7_01Jan2026 (1).csv": "RID,VISCODE2,ST29SV\n3,sc,3500",
    }
    table = mg.read_adni(download(tmp_path, phases), max_missing=0).table
    assert table.filter(like="ST29").to_dict("list") == {"ST29SV": [2800, 3500]}


def test_withdrawn_participants_are_left_out_and_counted(tmp_path):
    scores = {"MMSE.csv": "RID,PTID,VISCODE2,MMSCORE\n2,381_S_0002,sc,27\n3,381_S_10003,sc,25"}
    cohort = mg.read_adni(download(tmp_path, scores), features="all")
    assert cohort.table["id"].tolist() == [2] and cohort.flow["subjects_removed"]["withdrawn by ADNI"] == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"Subject/PTDEMOG.csv": None}, "no CSV file for 'PTDEMOG'"),
        ({"DXSUM_PDXCONV_ADNIALL.csv": "RID\n2"}, "holds DXSUM twice"),
        ({"Subject/PTDEMOG.csv": "RID,VISCODE2,PTGENDER\n2,sc,1"}, "No age can be worked out"),
        ({"UCSFFSX6.csv": "PTID,ST29SV\na,1"}, "absent from UCSFFSX6.csv: 'RID'"),
        ({"UCSFFSX6.csv": "RID,ST29SV\nnumber,mm3\n2,1"}, "'RID' in row 2 of UCSFFSX6.csv"),
        ({"UCSFFSX6.csv": "RID,EXAMDATE,ST29SV\n2,15.01.2006,1"}, "dates in UCSFFSX6.csv"),
        ({"UCSFFSX6.csv": "RID,ST29SV\n2,1"}, "UCSFFSX6.csv doesn't say when"),
    ],
)
def test_bad_folders_name_the_cause(tmp_path, changes, message):
    with pytest.raises(mg.InputError, match=message):
        mg.read_adni(download(tmp_path, changes))


@pytest.mark.parametrize("rule", ["follow-up", "paper"])
def test_a_folder_and_a_merged_file_of_the_same_people_agree(tmp_path, rule):
    merged, separate = (
        mg.read_adni(
            mg.datasets.write_adni_example(tmp_path / name, layout, 120), rule=rule, features="all"
        ).table
        for name, layout in [("merged.csv", "tadpole"), ("ADNI", "tables")]
    )
    merged = merged.rename(columns=lambda name: name.split("_U")[0]).rename(columns={"ABETA": "ABETA42"})
    shared = separate.filter(regex="^(?!age|CENTILOIDS|SUMMARY)")
    pd.testing.assert_frame_equal(shared, merged[shared.columns])
    assert shared.shape[1] > 15 and (separate["age"] - merged["age"]).abs().max() < 0.15


def test_deaths_by_rid_make_a_record(tmp_path, visits):
    month = visits["VISCODE"].str[1:].replace("l", "0").astype(int)
    visits["EXAMDATE"] = (pd.Timestamp("2006-01-01") + pd.to_timedelta(30.4375 * month, "D")).dt.date
    in_months = read(tmp_path, visits, death={0: 30, 2: 50}).table.set_index("id")
    assert in_months.loc[0, ["last_well", "first_ill", "last_alive", "died"]].tolist() == [0, 24, 30, 1]
    assert in_months.loc[3, ["last_well", "last_alive", "died"]].tolist() == [108, 108, 0]
    pd.DataFrame({"RID": [0, 2], "DTHDATE": ["2008-07-02", "2010-03-03"]}).to_csv(
        tmp_path / "d.csv", index=False
    )
    dated = read(tmp_path, visits, death=tmp_path / "d.csv", last_alive="2016-01-01").table.set_index("id")
    np.testing.assert_allclose(dated["last_alive"][[0, 2, 3]], [30, 50, 120], atol=0.1)
    with pytest.raises(mg.InputError, match="RIDs of this download"):
        read(tmp_path, visits, death={999: 30})
