"""Files as people save them give the clean table, or an error that names the cause."""

import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import mgrgcnn as mg
from mgrgcnn.core import tables
from mgrgcnn.core.files import write_csv
from mgrgcnn.reading import cells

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
    "utf-16 with no mark": TEXT.encode("utf-16-le"),
    "big-endian utf-16": TEXT.encode("utf-16-be"),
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
        (bytes(range(256)), "isn't text"),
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
    monkeypatch.setattr(cells, "MAX_BYTES", 10_000)
    with pytest.raises(ValueError, match="unpacks to more"):
        read(tmp_path, gzip.compress(b"a,b\n" + b"1,2\n" * 10_000), "t.csv.gz")
    monkeypatch.setattr(tables, "MAX_ROWS", 3)
    CLEAN.to_parquet(tmp_path / "t.parquet")
    with pytest.raises(ValueError, match="more rows than the limit"):
        mg.read_table(tmp_path / "t.parquet")


def test_a_file_with_no_text_column(tmp_path):
    CLEAN[["âge", "volume"]].to_parquet(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(mg.read_table(tmp_path / "t.parquet"), CLEAN[["âge", "volume"]])


def test_the_parts_of_nested_parquet_columns_are_not_columns(tmp_path):
    nested = {"id": [1, 2], "doses": [[1], [2, 3]], "drugs": [["a"], []], "scan": [{"id": 7}, {"id": 8}]}
    parquet.write_table(pa.table(nested), path := tmp_path / "t.parquet")
    for missing in [(), [-99]]:
        assert pa.Table.from_pandas(mg.read_table(path, missing=missing)).to_pydict() == nested
    parquet.write_table(pa.table([[[1]], [2]], names=["doses", "doses"]), path)
    with pytest.raises(mg.InputError, match="Duplicate column names: 'doses'"):
        mg.read_table(path)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["décédé", "à jeun", "€", "µg/L", "Größe", "não", "°C"]),
        ("utf-8", ["隔岛吝膀", "Aβ42", "ж", "Tromsø", "Łódź", "≥65 ✅"]),
    ],
)
def test_usual_encodings_need_no_name(tmp_path, encoding, words):
    for word in words:
        text = "id,site\n" + "".join(f"{k},other\n" for k in range(300)) + f"300,{word}\n"
        assert read(tmp_path, text.encode(encoding))["site"][300] == word


@pytest.mark.parametrize(
    ("code_page", "header", "cells"),
    [
        ("cp1250", "płeć;miejscowość", ["kobieta;Łódź", "mężczyzna;Gdańsk"]),
        ("cp1250", "pohlaví;město", ["žena;Plzeň", "muž;Brno"]),
        ("cp1251", "пол;исход", ["муж;выздоровление", "жен;Москва"]),
        ("cp1252", "sexe;état", ["femme;décès précoce", "homme;à domicile"]),
        ("cp1252", "Geschlecht;Größe", ["männlich;groß", "weiblich;klein"]),
        ("cp1252", "kyn;staður", ["karl;Þórshöfn", "kona;Ísafjörður"]),
        ("cp1252", "sex;unit", ["F;µg/L", "M;°C"]),
        ("cp1253", "φύλο;πόλη", ["άνδρας;Αθήνα", "γυναίκα;Πάτρα"]),
        ("cp1254", "cinsiyet;şehir", ["kadın;İzmir", "erkek;Muğla"]),
        ("utf-8", "性别;रोग", ["男;糖尿病", "女;मधुमेह"]),
        ("cp932", "性別;都市", ["男性;東京", "女性;大阪"]),
        ("ascii", "sex;site", ["F;Leeds", "M;York"]),
    ],
)
def test_a_table_reads_the_same_in_its_code_page_and_in_unicode(tmp_path, code_page, header, cells):
    text = f"id;{header}\n" + "".join(f"{k};{cells[k % 2]}\n" for k in range(40))
    for encoding in [code_page, "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]:
        table = read(tmp_path, text.encode(encoding))
        assert table.to_csv(sep=";", index=False, lineterminator="\n") == text


@pytest.mark.parametrize(("encoding", "word"), [("utf-8", "Łódź"), ("utf-8", "café"), ("cp1252", "café")])
def test_the_only_accent_may_end_a_long_file(tmp_path, encoding, word):
    text = "id,site\n" + "".join(f"{k},other\n" for k in range(50_000)) + f"50000,{word}\n"
    assert read(tmp_path, text.encode(encoding))["site"].iloc[-1] == word


@pytest.mark.parametrize(("encoding", "word"), [("cp1251", "муж"), ("cp1250", "věk"), ("cp1253", "Αθήνα")])
def test_a_code_page_with_one_word_to_go_by_can_be_named(tmp_path, encoding, word):
    assert read(tmp_path, f"id,site\n1,{word}\n".encode(encoding), encoding=encoding)["site"][0] == word


def test_other_encodings_can_be_named(tmp_path):
    content = "id,site\n1,Łódź\n".encode("cp1250")
    assert read(tmp_path, content, encoding="cp1250")["site"][0] == "Łódź"
    with pytest.raises(mg.InputError, match="in another encoding"):
        read(tmp_path, content, encoding="utf-8")
    with pytest.raises(mg.InputError, match="encoding should be a name"):
        read(tmp_path, content, encoding="polish")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('id,site,tau\n1,Leeds,1\n2,",2\n3,York,3\n4,",4\n', "Row 3 opens a quote"),
        ('id,tau,site\n1,1,Leeds\n2,2,"\n3,3,"\n4,4,York\n', "Row 3 opens a quote"),
        ("id,tau\n1,1\n2,2\n3,3\nMean,2\nSD,1\n", "Row 5 looks like a total"),
        ("age,tau\n1,1\n2,2\n3,3\nmean ± sd,2\n", "Row 5 looks like a total"),
        ("id,arm,tau\n1,a,1\n2,b,2\n,Mean,2\n,SD,1\n", "Row 4 looks like a total"),
        ("id,tau\n1,1\n2,2\n3,3\nMoyenne,2\n", "Row 5 looks like a total"),
        ("id,tau\n1,1\n2,3\nMean,2\n3,3\n4,5\n5,6\n", "Row 4 looks like a total"),
        ('id,boxes\n1,"1,3"\n2,2\n3,"2,4"\n', "'boxes', row 2.*decimal="),
        ('id,boxes,tau\n1,"1,3",1.5\n2,"2,4",2.5\n', "'boxes', row 2.*decimal="),
        ("id\tplatelets\n1\t250.000\n2\t980\n3\t1.250\n", "'platelets', row 2.*decimal="),
        ("age\ttau\nP1\t70\t1.5\nP2\t65\t2.5\n", "Column 3 has values but no name"),
    ],
)
def test_rows_and_numbers_are_never_guessed(tmp_path, content, message):
    with pytest.raises(mg.InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id,x\n1,<0.01\n2,< 0.01\n3,<0.01\n4,0.5\n5,>100\n", [0.01, 0.01, 0.01, 0.5, 100]),
        ("id;x\n1;<0,01\n2;<0,01\n3;0,5\n", [0.01, 0.01, 0.5]),
        ("id,x\n1,<65\n2,≥65\n", ["<65", "≥65"]),
        ("id,x\n1,5'10\"\n2,6'1\"\n", ["5'10\"", "6'1\""]),
        ('id,x\n1,"two\nlines"\n2,one\n', ["two\nlines", "one"]),
        ("x,age\nTotal,50\nPartial,60\nTotal,70\n", ["Total", "Partial", "Total"]),
        ('"age" "x"\n"1" 70 1.5\n"2" NA 2.5\n', [1.5, 2.5]),
        ('"age","x"\n"P1",70,"a b"\n"P2",65,"c"\n', ["a b", "c"]),
    ],
)
def test_odd_but_clear_files(tmp_path, content, expected):
    assert read(tmp_path, content)["x"].tolist() == expected


@pytest.mark.parametrize("seed", range(8))
def test_what_we_write_reads_back_the_same(tmp_path, seed):
    rng = np.random.default_rng(seed)
    kinds = {
        "+/-": ["+", "-", "++", "+/-"],
        "=note": ["=A1", "'=A1", "@x", "''-", "'t Hart", 'a "b", c', "d;\ne", None],
        "visits": ["0", "1", "2", "5+"],
        "Aβ": ["τ", "é", "ж"],
        "code": ["007", "120"],
        "flag": [True, False],
        "dose": [1.25, 980.0, 1.234, -1e-20, 0.1 + 0.2, np.nan],
    }
    table = pd.DataFrame(
        {name: rng.permutation(np.resize(cells, 30)).tolist() for name, cells in kinds.items()}
    )
    table = table.iloc[:, rng.permutation(len(kinds))]
    pd.testing.assert_frame_equal(mg.read_table(write_csv(table, tmp_path / "t.csv")), table, check_exact=True)


@pytest.mark.filterwarnings("error")
def test_an_infinite_cell_is_read_without_a_warning(tmp_path):
    (tmp_path / "table.csv").write_text("id,ratio\n1,2\n2,Infinity\n3,4\n")
    assert mg.read_table(tmp_path / "table.csv")["ratio"].tolist() == [2, float("inf"), 4]
