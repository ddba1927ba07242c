"""A workbook gives what its maker saw, or an error that names the cell."""

import re
from datetime import date, datetime, time
from io import BytesIO
from struct import pack
from zipfile import ZipFile, is_zipfile

import openpyxl
import pytest

import mgrgcnn as mg
from mgrgcnn.core import tables
from mgrgcnn.reading import cells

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


def test_leading_zeros_are_found_wherever_the_table_is(tmp_path, book):
    book.create_sheet("empty", 0)
    page = book["Sheet"]
    page.title = "âge & <tau>"
    page.move_range("A1:C4", rows=2, cols=26)
    for row in (4, 5, 6):
        for column in ("AA", "AB", "AC"):
            page[f"{column}{row}"].number_format = "000"
    assert read(tmp_path, book) == [["001", "AD", 1.5], ["002", "AD", 2.5], ["003", "CN", 3.5]]


def test_cells_need_not_give_their_places(tmp_path, book):
    def unplaced(xml):
        return re.sub(rb' r="\w+"', b"", xml)

    book.active["A3"].number_format = "00"
    assert [row[0] for row in read(tmp_path, book, unplaced)] == ["1", "02", "3"]
    book.active["C3"] = "=C2*2"
    with pytest.raises(mg.InputError, match="R3C3 is a formula"):
        read(tmp_path, book, unplaced)


def test_a_long_id_keeps_its_digits(tmp_path, book):
    rows = read(tmp_path, book, lambda xml: xml.replace(b"<v>3</v>", b"<v>123456789012345679</v>"))
    assert rows[2][0] == "123456789012345679"


@pytest.mark.parametrize("epoch", [datetime(1899, 12, 30), datetime(1904, 1, 1)])
def test_dates_and_times(tmp_path, book, epoch):
    book.epoch = epoch
    book.active["B2"], book.active["B3"] = date(2020, 1, 2), datetime(2020, 1, 2, 3, 4, 5)
    book.active["B4"] = time(8, 30)
    assert [row[1] for row in read(tmp_path, book)] == ["2020-01-02", "2020-01-02 03:04:05", "08:30:00"]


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


def test_merged_cells_may_end_the_table(tmp_path, book):
    book.active.merge_cells("A4:A5")
    assert [row[0] for row in read(tmp_path, book)] == [1, 2, 3, 3]


def test_a_formula_below_the_last_value_is_found(tmp_path, book):
    book.active["D6"] = "=C2*2"
    with pytest.raises(mg.InputError, match="D6 is a formula"):
        read(tmp_path, book)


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


def test_limits(tmp_path, book, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 3)
    with pytest.raises(mg.InputError, match="more rows than the limit"):
        read(tmp_path, book)
    book.active["XFD10000"] = "stray"
    with pytest.raises(mg.InputError, match="more cells than the limit"):
        read(tmp_path, book)
    monkeypatch.setattr(cells, "MAX_BYTES", (tmp_path / "saved.xlsx").stat().st_size)
    with pytest.raises(mg.InputError, match="unpacks to more"):
        mg.read_table(tmp_path / "saved.xlsx")


def record(kind, content=b""):
    return pack("<HH", kind, len(content)) + content


def xls_cell(i, j, value):
    place = pack("<3H", i, j, 0)
    if value == "#DIV/0!":
        return record(0x205, place + b"\x07\x01")
    if isinstance(value, str):
        return record(0x204, place + pack("<HB", len(value), 1) + value.encode("utf-16-le"))
    return record(0x203, place + pack("<d", value))


def compound_file(stream):
    """The container of an .xls file: a header, a table of 512-byte sectors, a directory and one stream."""
    end, free = -2, -1

    def entry(name, kind, child, start, size):
        name = f"{name}\0".encode("utf-16-le")
        return pack("<64sHBB3i36xiQ", name, len(name), kind, 1, free, free, child, start, size)

    header = bytes.fromhex("d0cf11e0a1b11ae1") + pack("<16x5H10x", 62, 3, 0xFFFE, 9, 6)
    header += pack("<117i", 1, 1, 0, 4096, end, 0, end, 0, 0, *[free] * 108)
    sectors = pack("<128i", -3, end, *range(3, 10), end, *[free] * 118)
    directory = entry("Root Entry", 5, 1, end, 0) + entry("Workbook", 2, free, 2, 4096)
    return header + sectors + directory.ljust(512, b"\0") + stream.ljust(4096, b"\0")


def xls(rows, merged):
    """A workbook of Excel 97, with a zipped theme. `merged` is the first and last row, then column."""
    with ZipFile(theme := BytesIO(), "w") as archive:
        archive.writestr("theme/theme1.xml", "<theme/>")
    start = record(0x809, pack("<HH12x", 0x600, 5)) + record(0x896, bytes(16) + theme.getvalue())
    end = record(0xA)
    sheet_at = len(start) + 13 + len(end)
    book = start + record(0x85, pack("<I2xBx", sheet_at, 1) + b"S") + end
    cells = b"".join(xls_cell(i, j, value) for i, row in enumerate(rows) for j, value in enumerate(row))
    sheet = record(0x809, pack("<HH12x", 0x600, 16)) + cells + record(0xE5, pack("<5H", 1, *merged)) + end
    return compound_file(book + sheet)


@pytest.mark.parametrize("name", ["t.xls", "t.xlsx"])
def test_either_format_is_read_under_either_name(tmp_path, book, name):
    path = tmp_path / name
    path.write_bytes(xls([*ROWS[:2], [2, "", 2.5], ROWS[3]], merged=(1, 2, 1, 1)))
    assert is_zipfile(path)
    assert mg.read_table(path).to_numpy().tolist() == ROWS[1:]
    book.save(path)
    assert mg.read_table(path).to_numpy().tolist() == ROWS[1:]


def test_an_error_in_an_xls_file_is_no_data(tmp_path):
    (path := tmp_path / "t.xls").write_bytes(xls([*ROWS, [4, "CN", "#DIV/0!"]], merged=(1, 2, 1, 1)))
    with pytest.raises(mg.InputError, match="'tau' is numeric, but row 5"):
        mg.read_table(path)
