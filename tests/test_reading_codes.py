"""Codes for a missing cell, and the labels of SPSS, Stata and SAS files."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import mgrgcnn as mg
from mgrgcnn.core.tables import suspected_codes

SAVERS = {
    "t.csv": lambda table, path: table.to_csv(path, index=False),
    "t.txt": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=",", float_format="%.2f"),
    "t.xlsx": lambda table, path: table.to_excel(path, index=False),
    "t.parquet": pd.DataFrame.to_parquet,
    "t.sav": pyreadstat.write_sav,
    "t.dta": pyreadstat.write_dta,
    "t.xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("name", SAVERS)
def test_codes_match_by_value_and_by_column(tmp_path, name):
    clean = pd.DataFrame(
        {"id": range(980, 1000), "tau": np.arange(20) * 10.5 + 200, "bmi": np.arange(20) + 17.5}
    )
    clean.loc[3, "tau"] = clean.loc[5, "bmi"] = np.nan
    SAVERS[name](clean.fillna({"tau": -99, "bmi": 999}), path := tmp_path / name)
    for missing in [["-99", "999"], [-99.0, 999], {"tau": -99, "bmi": ["999"]}]:
        pd.testing.assert_frame_equal(mg.read_table(path, missing=missing), clean)
    with pytest.raises(mg.InputError, match=r"\{'tau': \[-99\], 'bmi': \[999\]\}"):
        mg.read_table(path)
    assert mg.read_table(path, missing={"tau": [-99, 999]}, trust=["bmi"])["bmi"][5] == 999
    with pytest.raises(mg.InputError, match="absent.*'BMI'"):
        mg.read_table(path, missing={"BMI": 999})


def test_real_measurements_are_seldom_taken_for_codes():
    rng = np.random.default_rng(0)
    columns = [
        draw.round(digits)
        for n in rng.integers(30, 1000, 200)
        for digits in (0, 1)
        for draw in (rng.lognormal(rng.uniform(0, 5), 1, n), rng.standard_t(3, n), rng.poisson(1, n) * 1.0)
    ]
    assert np.mean([bool(suspected_codes(column)) for column in columns]) < 0.005


def labelled(tmp_path, columns, labels, name="t.sav", **options):
    SAVERS[name](pd.DataFrame(columns), tmp_path / name, variable_value_labels=labels, **options)
    return tmp_path / name


@pytest.mark.parametrize("name", ["t.sav", "t.dta"])
@pytest.mark.parametrize(
    "words", [["Survived", "Died"], ["none", "mild", "moderate", "severe"], ["0", "1", "2", "3", "4", "5+"]]
)
def test_labels_keep_the_order_of_their_codes(tmp_path, name, words):
    codes = np.arange(len(words))[::-1]
    column = mg.read_table(labelled(tmp_path, {"x": codes}, {"x": dict(enumerate(words))}, name))["x"]
    assert column.cat.ordered and column.cat.categories.tolist() == words
    assert column.cat.codes.tolist() == codes.tolist()


def test_a_partly_labelled_column_has_one_type_in_every_file(tmp_path):
    labels = {"race": {1: "White", 2: "Black", 3: "Asian"}, "age": {90: "90 or older"}}
    for race, age in [([1, 2], [90, 90]), ([4, 4], [61, 90]), ([3, 4], [61, 75])]:
        table = mg.read_table(labelled(tmp_path, {"race": race, "age": age}, labels))
        assert table["race"].cat.categories.tolist()[:3] == ["White", "Black", "Asian"]
        assert table["age"].tolist() == age


def test_gaps_are_declared_by_the_file_by_code_or_by_label(tmp_path):
    columns = {"smoker": [0, 1, 9], "mmse": [99, 25, 28]}
    labels = {"smoker": {0: "no", 1: "yes", 9: "unknown"}, "mmse": {99: "refused"}}
    for missing, declared in [([9, 99], {}), (["unknown", "refused"], {}), ((), {"smoker": [9], "mmse": [99]})]:
        table = mg.read_table(labelled(tmp_path, columns, labels, missing_ranges=declared), missing=missing)
        assert table["smoker"].cat.categories.tolist() == ["no", "yes"]
        assert table.isna().to_numpy().tolist() == [[False, True], [False, False], [True, False]]


def test_the_encoding_of_an_spss_file_can_be_overruled(tmp_path):
    path = labelled(tmp_path, {"site": ["abcdef"]}, {}, row_compress=False)
    path.write_bytes(path.read_bytes().replace(b"abcdef", "Москва".encode("cp1251")))
    with pytest.raises(mg.InputError, match="encoding="):
        mg.read_table(path)
    assert mg.read_table(path, encoding="cp1251")["site"][0] == "Москва"


def test_labelled_grades_are_fit_for_the_copula(tmp_path):
    rng = np.random.default_rng(0)
    grade = rng.integers(0, 4, 80)
    columns = {"grade": grade, "tau": grade + rng.normal(0, 0.5, 80), "noise": rng.normal(size=80)}
    path = labelled(tmp_path, columns, {"grade": dict(enumerate(["none", "mild", "moderate", "severe"]))})
    edges = (
        mg.BDMCMC(likelihood="copula", n_sweeps=200, n_chains=1, random_state=0)
        .fit(mg.read_table(path))
        .edges()
    )
    assert edges["partial_correlation"].max() > 0.7
