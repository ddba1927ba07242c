"""A workbook gives what its maker saw, or an error that names the cell."""

import re
from zipfile import ZipFile

import openpyxl
import pytest

import mgrgcnn as mg

ROWS = [["id", "group", "tau"], [1, "AD", 1.5], [2, "AD", 2.5], [3, "CN", 3.5]]


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    return book


def read(tmp_path, book, edit=lambda xml: xml, **options):
    """Save the workbook, pass its XML through `edit` as another program would write it, and read it."""
    book.save(tmp_path / "saved.xlsx")
    with ZipFile(tmp_path / "saved.xlsx") as saved, ZipFile(tmp_path / "t.xlsx", "w") as edited:
        for name in saved.namelist():
            edited.writestr(name, edit(saved.read(name)))
    return mg.read_table(tmp_path / "t.xlsx", **options).to_numpy().tolist()


def test_formats_and_sheets(tmp_path, book):
    book.active["A2"].number_format = "000"
    book.active["C2"], book.active["C3"] = 1.234, 2
    book.create_sheet("other").append(["note"])
    with pytest.raises(mg.InputError, match="several sheets"):
        read(tmp_path, book)
    assert read(tmp_path, book, sheet="Sheet")[:2] == [["001", "AD", 1.234], ["2", "AD", 2]]


def test_text_with_decimal_commas(tmp_path, book):
    for row in (2, 3, 4):
        book.active[f"C{row}"] = f"{row - 1},5"
    assert read(tmp_path, book) == ROWS[1:]


def test_merged_cells_each_hold_the_value(tmp_path, book):
    book.active.insert_rows(1)
    book.active["A1"] = "Memory clinic"
    book.active.merge_cells("A1:C1")
    book.active.merge_cells("B3:B4")
    assert read(tmp_path, book) == ROWS[1:]


@pytest.mark.parametrize(
    ("cell", "message"), [("#DIV/0!", "'tau' is numeric, but row 3"), ("=C2*2", "C3 is a formula")]
)
def test_a_failed_formula_is_no_data(tmp_path, book, cell, message):
    book.active["C3"] = cell
    with pytest.raises(mg.InputError, match=message):
        read(tmp_path, book)


def test_a_stored_zero_counts_only_after_a_calculation(tmp_path, book):
    def zero(xml):
        return re.sub(rb"</f><v ?/>|</f><v></v>", b"</f><v>0</v>", xml)

    book.active["C3"] = "=C2-1.5"
    with pytest.raises(mg.InputError, match="C3 is a formula"):
        read(tmp_path, book, zero)
    book.calculation.fullCalcOnLoad = False
    assert read(tmp_path, book, zero)[1] == [2, "AD", 0]


def test_a_bad_formula_on_another_sheet_blocks_nothing(tmp_path, book):
    book.create_sheet("sums").append(["total", "=SUM(Sheet!C:C)", "#REF!"])
    assert read(tmp_path, book, sheet="Sheet") == ROWS[1:]


def test_a_damaged_or_misnamed_workbook(tmp_path, book):
    with pytest.raises(mg.InputError, match="t.xlsx is damaged"):
        read(tmp_path, book, lambda xml: xml.replace(b"</sheetData>", b"<"))
    whole = (tmp_path / "saved.xlsx").read_bytes()
    for name, content, advice in [
        ("cut.xlsx", whole[:2000], "cut.xlsx is damaged"),
        ("text.xlsx", b"id,tau\n1,2\n", "rename it to .csv"),
        ("text.xls", b"id,tau\n1,2\n", "rename it to .csv"),
        ("book.csv", whole, "rename it to .xlsx"),
    ]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(mg.InputError, match=advice):
            mg.read_table(tmp_path / name)
