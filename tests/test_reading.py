"""Files as people save them give the clean table, or an error that names the cause."""

import gzip

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

import mgrgcnn as mg
from mgrgcnn.core import tables
from mgrgcnn.reading import grids

CLEAN = pd.DataFrame(
    {
        "id": ["007", "008", "010", "120"],
        "âge": [71.5, 80.25, np.nan, 66.0],
        "sex": ["F", "M", None, "F"],
        "volume": [1234567, 987, 12000, 5],
    }
)
ROWS = ["id,âge,sex,volume", "007,71.5,F,1234567", "008,80.25,M,987", "010,,,12000", "120,66.0,F,5"]
TEXT = "\n".join(ROWS) + "\n"
SAVED = {
    "clean": TEXT.encode(),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "utf-16 with tabs": TEXT.replace(",", "\t").encode("utf-16"),
    "windows": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "old mac": TEXT.replace("\n", "\r").encode(),
    "decimal commas": TEXT.replace(",", ";")
    .replace(".", ",")
    .replace("1234567", "1.234.567")
    .replace("12000", "12.000")
    .encode(),
    "thousands": TEXT.replace("1234567", '"1,234,567"').replace("12000", '"12,000"').encode(),
    "spaced thousands": TEXT.replace("1234567", "1\u00a0234\u00a0567").encode(),
    "title": f"Memory clinic, spring, draft\n\n{TEXT}".encode(),
    "padded title": f"Memory clinic,,,\n,,,\n{TEXT},,,\n".encode(),
    "empty rows": "\n\n  \n".join(ROWS).encode(),
    "empty columns": "\n".join(f",{row},," for row in ROWS).encode(),
    "padding": TEXT.replace(",", " , ").encode(),
    "spellings of missing": TEXT.replace("010,,,", "010,.,N/A,").encode(),
    "spaces": TEXT.replace("010,,,", "010,NA,NA,").replace(",", " ").encode(),
    "NA": TEXT.replace("010,,,", "010,NA, ,").encode(),
}


def read(tmp_path, content, name="table.csv", **options):
    (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return mg.read_table(path, **options)


@pytest.mark.parametrize("content", SAVED.values(), ids=list(SAVED))
def test_text_files(tmp_path, content):
    pd.testing.assert_frame_equal(read(tmp_path, content), CLEAN)
    pd.testing.assert_frame_equal(read(tmp_path, gzip.compress(content), "table.txt.gz"), CLEAN)


def test_spss_labels_and_declared_gaps(tmp_path):
    coded = CLEAN.assign(sex=[2, 1, 9, 2])
    labels = {"sex": {1: "M", 2: "F", 9: "refused"}, "volume": {5: "lowest"}}
    pyreadstat.write_sav(coded, tmp_path / "t.sav", variable_value_labels=labels, missing_ranges={"sex": [9]})
    pd.testing.assert_frame_equal(mg.read_table(tmp_path / "t.sav"), CLEAN)


def test_excel_formats_sheets_and_errors(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    for row in [["id", "tau", "dose"], [7, 1.234, "1,5"], [12, 2.125, "2,5"]]:
        book.active.append(row)
    book.active["A2"].number_format = book.active["A3"].number_format = "000"
    book.create_sheet("other").append(["note"])
    book.save(path)
    with pytest.raises(ValueError, match="several sheets"):
        mg.read_table(path)
    assert mg.read_table(path, sheet="Sheet").to_numpy().tolist() == [["007", 1.234, 1.5], ["012", 2.125, 2.5]]
    for cell, message in {"#DIV/0!": "'tau' is numeric, but row 3", "=B2*2": "B3 is a formula"}.items():
        book.active["B3"] = cell
        book.save(path)
        with pytest.raises(ValueError, match=message):
            mg.read_table(path, sheet="Sheet")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\n" + TEXT.replace("987", "secret"), "'volume' is numeric, but row 5"),
        (TEXT.replace("987", "<200"), "'volume' is numeric, but row 3"),
        (TEXT.replace("987", "secret,9"), "Row 3 doesn't have 4 cells"),
        (TEXT.replace("987", '"secret'), "Row 3 opens a quote"),
        (TEXT.replace(ROWS[2], f'"{ROWS[2]}'), "Row 3 doesn't have 4 cells"),
        (TEXT.replace("volume", "sex "), "Duplicate column names: 'sex'"),
        (TEXT + "Total,,,1247559\n", "Row 6 looks like a total"),
        ("id;volume\n1;1.234\n2;987\n", "'volume', row 2, a point or comma"),
        ("\n".join(ROWS[1:]), "Add a header row"),
        (ROWS[0], "no rows"),
        ("", "empty"),
        (b"\x00\x01\x02\xff" * 9, "isn't text"),
    ],
)
def test_ambiguous_files_are_refused_without_quoting_them(tmp_path, content, message):
    with pytest.raises(ValueError, match=message) as error:
        read(tmp_path, content)
    assert "secret" not in str(error.value)


def test_options_settle_an_ambiguity(tmp_path):
    assert read(tmp_path, "id;volume\n1;1.234\n", decimal=",")["volume"][0] == 1234
    assert read(tmp_path, TEXT.replace("987", "lost"), missing=["lost"])["volume"].isna().sum() == 1
    assert read(tmp_path, TEXT.replace("987", "4a"), text=["volume"])["volume"][1] == "4a"


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.sav", "t.dta", "t.csv.gz"])
def test_a_damaged_file_is_named(tmp_path, name):
    with pytest.raises(ValueError, match=f"{name} is damaged"):
        read(tmp_path, b"not what it says" * 20, name)


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="more columns than the limit"):
        read(tmp_path, ",".join(f"c{j}" for j in range(20_001)) + "\n" + "1," * 20_000 + "1")
    monkeypatch.setattr(grids, "MAX_BYTES", 10_000)
    with pytest.raises(ValueError, match="unpacks to more"):
        read(tmp_path, gzip.compress(b"a,b\n" + b"1,2\n" * 10_000), "t.csv.gz")
    monkeypatch.setattr(tables, "MAX_ROWS", 3)
    CLEAN.to_parquet(tmp_path / "t.parquet")
    with pytest.raises(ValueError, match="more rows than the limit"):
        mg.read_table(tmp_path / "t.parquet")


def test_a_file_with_no_text_column(tmp_path):
    CLEAN[["âge", "volume"]].to_parquet(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(mg.read_table(tmp_path / "t.parquet"), CLEAN[["âge", "volume"]])
