"""Files as people save them give the table that the clean file gives, or one clear message."""

import bz2
import gzip
import io
import keyword
import lzma
import re
import string
import subprocess
import sys
import unicodedata
import warnings
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import bayesnb as bn
from bayesnb.engine.base.errors import InputError, Notice
from bayesnb.engine.data.variables import Variables
from bayesnb.engine.io import csv as text_files
from bayesnb.engine.io import options as sheets
from bayesnb.engine.io import read as reading
from bayesnb.engine.io import sources
from bayesnb.engine.io.sources import as_frames, as_source, decode

few = settings(max_examples=50)
rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "city": rng.choice(["Zürich", "Genève", "Bern"], 60),
        "pain": rng.choice(["None", "Mild", "Severe"], 60),
        "grade": rng.integers(1, 4, 60),
        "price": rng.uniform(-50, 9000, 60).round(2),
    }
)
TABLE.loc[[3, 17], "price"] = np.nan
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
EUROPEAN = TABLE.to_csv(index=False, sep=";", decimal=",", lineterminator="\n")
HEADER, *BODY = CLEAN.splitlines(keepends=True)
DOLLARS = TABLE.to_csv(index=False, float_format="${:,.2f}".format).replace("$-", "-$")
NUMBERS = TABLE[["grade", "price"]]
QUESTIONS = (
    "Where do you live?,How bad is it?,Which grade?,What did you pay?\nQID1,QID2,QID3,QID4\n"
)


def summary(label, values):
    return f"{label},,{values['grade']:.2f},{values['price']:.2f}\n"


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(autouse=True)
def no_unexpected_notices():
    with warnings.catch_warnings():
        warnings.simplefilter("error", Notice)
        yield


def read(content, **options):
    return bn.read_table(io.StringIO(content), **options)


SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "thousands": TABLE.to_csv(index=False, float_format="{:,.2f}".format),
    "thousands, European": TABLE.to_csv(
        index=False, sep=";", float_format=lambda x: f"{x:_.2f}".translate({95: ".", 46: ","})
    ),
    "typographic minus": CLEAN.replace("-", "−"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "padded": CLEAN.replace(",", " ,  "),
    "padded and quoted": TABLE.to_csv(index=False, quoting=1).replace(",", ", "),
    "accents apart": CLEAN.replace("ü", "u\u0308", 3),
    "empty rows": "\n" + HEADER + "\n,,,\n" + "  \n".join(BODY) + "\n\n,,,\n",
    "empty last column": CLEAN.replace("\n", ",\n"),
    "separator after the data only": HEADER + "".join(BODY).replace("\n", ",\n"),
    "empty first column": "".join("," + line for line in [HEADER, *BODY]),
    "title": "Pain survey\n" + CLEAN,
    "title and empty row": "Pain survey, 2024\n\n" + EUROPEAN,
    "padded title": "Pain survey;;;\n;;;\n" + EUROPEAN,
    "comments": "# exported on Monday\n# by the clinic\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "other gap words": CLEAN.replace(",\n", ",?\n", 1).replace(",\n", ", N/A\n"),
    **{
        f"gaps as {x}": CLEAN.replace(",\n", f",{x}\n")
        for x in ["nan", "n/a", "NULL", "#N/A", ".", "*"]
    },
    "dollars": DOLLARS,
    "euros": re.sub(r"(\d)\n", r"\1 €\n", EUROPEAN),
    "per cent": TABLE.to_csv(index=False, float_format="%.2f%%"),
    "brackets": re.sub(r"-(.*)", r"(\1)", CLEAN),
    "aligned": TABLE.to_string(index=False),
    "aligned, with empty cells": TABLE.to_string(index=False, na_rep=""),
    "aligned under a title": "Pain survey of the clinic\n\n" + TABLE.to_string(index=False),
    "single spaces": TABLE.to_csv(index=False, sep=" ", na_rep="NA", quoting=2),
    "JSON lines": TABLE.to_json(orient="records", lines=True),
}


@pytest.mark.parametrize("variant", SAME)
def test_a_variant_gives_the_same_table(write, variant):
    assert_frame_equal(bn.read_table(write(SAME[variant])).reset_index(drop=True), TABLE)


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1252", ["Zürich", "Genève"]),
        ("cp1252", ["café", "thé"]),
        ("cp1252", ["sí", "no"]),
        ("cp1252", ["sì", "no"]),
        ("cp1252", ["può", "no"]),
        ("cp1252", ["Tromsø", "Bodø"]),
        ("cp1252", ["niño", "niña"]),
        ("cp1250", ["Łódź", "Kraków"]),
        ("cp1251", ["высокий", "низкий"]),
        ("cp932", ["東京", "いいえ"]),
    ],
)
def test_a_code_page_is_read_and_announced(write, encoding, labels):
    path = write(("label;n\n" + "".join(f"{label};1\n" for label in labels * 9)).encode(encoding))
    with pytest.warns(Notice, match=f"{labels[0]}.*encoding="):
        assert list(bn.read_table(path)["label"][:2]) == labels
    assert list(bn.read_table(path, encoding=encoding)["label"][:2]) == labels


@pytest.mark.parametrize(("encoding", "town"), [("cp1250", "Łódź"), ("cp1251", "Москва")])
def test_english_labels_do_not_outvote_the_others(write, encoding, town):
    towns = [*(f"{name} town" for name in keyword.kwlist if name.islower()), town]
    with pytest.warns(Notice, match=town):
        assert (
            list(bn.read_table(write("\n".join(["town", *towns]).encode(encoding)))["town"])
            == towns
        )


@few
@given(st.text(st.characters(categories=["L"], min_codepoint=128), min_size=1, max_size=4))
def test_utf8_is_never_taken_for_a_code_page(label):
    table = bn.read_table(io.BytesIO(f"a,b\nx{label},1\n".encode()))
    assert table["a"][0] == unicodedata.normalize("NFC", f"x{label}")


@pytest.mark.parametrize("sample", [300_000, 300_001])
def test_utf8_after_long_ascii_and_across_the_end_of_the_sample(write, monkeypatch, sample):
    monkeypatch.setattr(text_files, "SAMPLE_BYTES", sample)
    notes = [*(letter * 10_000 for letter in string.ascii_lowercase), "é" * 30_000, "ü"]
    assert list(bn.read_table(write("note\n" + "\n".join(notes)))["note"]) == notes


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("table.csv", content)
        archive.writestr("__MACOSX/._table.csv", b"\0")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [
        (".GZ", gzip.compress),
        (".bz2", bz2.compress),
        (".xz", lzma.compress),
        (".zst", lambda content: pa.compress(content, "zstd", asbytes=True)),
        (".zip", zipped),
    ],
)
def test_compressed_files(write, suffix, pack):
    packed = pack(EUROPEAN.encode("utf-16"))
    assert_frame_equal(bn.read_table(write(packed, f"table.csv{suffix}")), TABLE)
    with pytest.raises(InputError, match="cannot be read"):
        bn.read_table(write(packed[: len(packed) // 2], f"cut.csv{suffix}"))


def test_workbooks(tmp_path, write):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["From the clinic"]}).to_excel(book, sheet_name="Notes", index=False)
        TABLE.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "Pain survey"
    assert_frame_equal(bn.read_table(path), TABLE)
    assert_frame_equal(bn.read_table(write(gzip.compress(path.read_bytes()), "b.xlsx.gz")), TABLE)
    assert (
        list(bn.read_table(path, sheet="Notes")) == list(bn.read_table(path, sheet=0)) == ["Notes"]
    )
    with pytest.raises(InputError, match="'Notes', 'Data'"):
        bn.read_table(path, sheet="data")
    with pd.ExcelWriter(path) as book:
        TABLE[:5].to_excel(book, sheet_name="Pilot", index=False)
        TABLE.to_excel(book, sheet_name="Main", index=False)
    with pytest.raises(InputError, match="sheet='Main'"):
        bn.read_table(path)


def test_a_word_in_a_workbook_is_reported_with_its_row(tmp_path):
    table = TABLE.astype({"price": object})
    table.loc[40, "price"] = "ask"
    table.to_excel(tmp_path / "book.xlsx", index=False)
    with pytest.raises(InputError, match="'price'.*line 42.*'ask'"):
        bn.read_table(tmp_path / "book.xlsx")


def test_parquet_keeps_its_types(tmp_path):
    table = TABLE.assign(
        pain=pd.Categorical(TABLE["pain"], ["None", "Mild", "Severe", "NA"], ordered=True),
        code=["1", "2"] * 30,
        flag=[True, False] * 30,
    )
    table.to_parquet(tmp_path / "table.parquet")
    assert_frame_equal(bn.read_table(tmp_path / "table.parquet"), table)
    table.to_parquet(tmp_path / "table.parquet.gzip", compression="gzip")
    assert_frame_equal(bn.read_table(tmp_path / "table.parquet.gzip"), table)
    table[::-1].sample(frac=1, random_state=0).to_parquet(tmp_path / "indexed.parquet")
    assert list(bn.read_table(tmp_path / "indexed.parquet")) == list(table)


def test_a_network_sees_the_order_of_a_parquet_column(tmp_path):
    pain = pd.Categorical(TABLE["pain"], ["None", "Mild", "Severe"], ordered=True)
    TABLE.assign(pain=pain).to_parquet(tmp_path / "table.parquet")
    assert as_source(tmp_path / "table.parquet").variables.ordered == {"pain"}


def test_the_files_of_a_folder_may_declare_different_categories(tmp_path):
    for k, labels in enumerate(["bc", "ac"]):
        pd.DataFrame({"x": pd.Categorical([*labels])}).to_parquet(tmp_path / f"{k}.parquet")
    assert_frame_equal(bn.read_table(tmp_path), pd.DataFrame({"x": pd.Categorical([*"bcac"])}))


def test_a_folder_of_parquet(tmp_path):
    for k in range(12):
        TABLE[5 * k : 5 * k + 5].to_parquet(tmp_path / f"part.{k}.parquet", index=False)
    (tmp_path / "_SUCCESS").touch()
    assert_frame_equal(bn.read_table(tmp_path), TABLE)
    TABLE[["city"]].to_parquet(tmp_path / "part.12.parquet")
    with pytest.raises(InputError, match="part.12.parquet.*'grade'"):
        bn.read_table(tmp_path)


def test_subfolders_are_columns(tmp_path):
    TABLE.to_parquet(tmp_path, partition_cols=["city", "grade"], index=False)
    found = bn.read_table(tmp_path)[list(TABLE)]
    assert_frame_equal(*(t.sort_values(list(TABLE), ignore_index=True) for t in (found, TABLE)))


REFUSED = {
    "stray word": (CLEAN + "\nBern,Mild,1,n.d.\n", r"'price'.*line 63 \(row 61.*'n.d.'.*missing_v"),
    "units row": (HEADER + ",,,CHF\n" + "".join(BODY), "'price'.*line 2"),
    "units": (TABLE.to_csv(index=False, float_format="%.2f kg"), "'price'.*'kg'"),
    "word among amounts": (DOLLARS + "Bern,Mild,1,free\n", "'price'.*line 62.*'free'"),
    "sums without a label": (CLEAN + summary("", NUMBERS.sum()), "Line 62 .*last=61"),
    "sums at both ends": (
        HEADER + summary("", NUMBERS.sum()).join(["", "".join(BODY), ""]),
        "Line 63 .*last=62",
    ),
    "sums in Finnish": (CLEAN + summary("Yhteensä", NUMBERS.sum()), "Line 62 .*last=61"),
    "means": (CLEAN + summary("Average", NUMBERS.mean()), "Line 62 .*last=61"),
    "summary set apart": (CLEAN + ",,,\n" + summary("SD", NUMBERS.std()), "Line 63 .*last=62"),
    "captions": (NUMBERS.to_csv() + "Min,1,-3\nMax,3,8000\n", "Line 62 .*last=61"),
    "note set apart": (CLEAN + "\nPrices in francs,,,\n", "Line 63 .*last=62"),
    "header again": (CLEAN + "\ufeff" + CLEAN, "Line 62 repeats"),
    "a survey tool's headers": (HEADER + QUESTIONS + "".join(BODY), "Line 2 .*first=4"),
    "code for a gap": (CLEAN + "Bern,Mild,-99,1\n" * 3, r"'grade' has -99.*=\[-99\]"),
    "NA or North America": ("region,n\nEU,1\nNA,2\nAS,3\n", "'region', line 3"),
    "day or month": ("day,n\n01/02/24,1\n03/02/24,2\n", "'day'.*line 2.*dayfirst="),
    "letter case": (CLEAN + "bern,Mild,1,2\n", "'city'.*'Bern', 'bern'.*\"merge\".*\"keep\""),
    "long row": (CLEAN + "Bern,Mild,1,2,3\n", "Line 62 .* 5 cells"),
    "cut row": (CLEAN + "Bern,Mi", "Line 62 .* 2 cells"),
    "footnote": (CLEAN + "\nSource: the clinic\n", "Line 63 .*last=62"),
    "totals": (CLEAN + "Total,,120,99999\n", "Line 62 .*totals.*last=61"),
    "two files joined": (CLEAN + CLEAN, "Line 62 repeats"),
    "both marks": ("a;x\n" + "".join(f"a;{i}.5\nb;{i},25\n" for i in range(30)), "'x'.*line 3"),
    "open quote": ('a,b\nx,y\nx,"z\nx,y\n', "line 3 .*closed"),
    "quote closed by the next row": ('a,b\n"x",1\n"y,2\n"z",3\n', "line 3 .*closed"),
    "quote in a file cut short": ('a,b\nx,y\nx,"z', "line 3 .*closed"),
    "zeros in a row": (CLEAN.replace("Bern", "B\0\0n", 1), "not text"),
    "zeros that pass for UTF-16": (CLEAN[:200] + "\0" * 30 + CLEAN[230:400], "not text"),
    "thousands or decimals": ("a;b\nx;1.234\ny;980\n", "'1.234'.*'b'.*line 2.*decimal="),
    "list or decimals": ('a,b\nx,"1,2"\ny,3\n', "'1,2'.*text="),
    "no header": ("".join(BODY), "header=0"),
    "one column of decimal commas": ("kg\n61,5\n70,25\n", "sep="),
    "title above one column": ("Survey\n\ncity\nBern\n", "header="),
    "two names alike": ("a,b,a\n1,2,3\n", "two columns 'a'"),
    "name missing": ("a,,c\nx,y,z\nu,v,w\n", "header=1"),
    "late value without a name": ("a,b,\n" + "x,y,\n" * 200 + "x,y,z\n", "Line 202 .* column 3"),
    "empty": ("", "empty"),
    "binary": (bytes(range(256)) * 9, "not text"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_fault_is_named(write, fault):
    content, message = REFUSED[fault]
    with pytest.raises(InputError, match=message):
        bn.read_table(write(content))


def test_the_option_in_the_message_settles_it():
    assert_frame_equal(read(REFUSED["totals"][0], last=61), TABLE)
    assert_frame_equal(read(REFUSED["footnote"][0], last=62), TABLE)
    assert_frame_equal(read(REFUSED["summary set apart"][0], last=62), TABLE)
    assert_frame_equal(read(REFUSED["a survey tool's headers"][0], first=4), TABLE)
    with pytest.warns(Notice, match="Line 62 .* makes it a case"):
        assert len(read(REFUSED["means"][0], last=62)) == 61
    assert read(REFUSED["code for a gap"][0], missing_values=[-99])["grade"].isna().sum() == 3
    assert read(REFUSED["code for a gap"][0], missing_values=[])["grade"].min() == -99
    for dayfirst, month in ((True, 2), (False, 1)):
        assert read(REFUSED["day or month"][0], dayfirst=dayfirst)["day"][0].month == month
    assert_frame_equal(read(REFUSED["no header"][0], header=0).set_axis(list(TABLE), axis=1), TABLE)
    assert read(REFUSED["stray word"][0], missing_values=["n.d."])["price"].isna().sum() == 3
    assert read(REFUSED["stray word"][0], text="price")["price"].iloc[-1] == "n.d."
    assert read(REFUSED["letter case"][0], case="merge")["city"].iloc[-1] == "Bern"
    assert read(REFUSED["letter case"][0], case="keep")["city"].iloc[-1] == "bern"
    assert list(read(REFUSED["thousands or decimals"][0], decimal=",")["b"]) == [1234, 980]
    assert list(read(REFUSED["thousands or decimals"][0], decimal=".")["b"]) == [1.234, 980]
    assert list(read(REFUSED["list or decimals"][0], text=["b"])["b"]) == ["1,2", "3"]
    assert list(read("kg\n61,5\n70,25\n", sep=";")["kg"]) == [61.5, 70.25]
    assert list(read(REFUSED["title above one column"][0], header=3)["city"]) == ["Bern"]
    assert list(read(REFUSED["name missing"][0], header=1)) == ["a", "Unnamed: 1", "c"]


def test_missing_files_and_bad_options(tmp_path, write):
    with pytest.raises(FileNotFoundError):
        bn.read_table(tmp_path / "absent.csv")
    for name in ("table.xlsx", "table.parquet"):
        with pytest.raises(InputError, match=name):
            bn.read_table(write(CLEAN, name))
    for option in ({"case": "lower"}, {"sep": ";;"}, {"encoding": "utf-9"}, {"delimiter": ";"}):
        with pytest.raises(InputError, match=next(iter(option))):
            read(CLEAN, **option)
    with pytest.raises(InputError, match="encoding="):
        bn.read_table(write(CLEAN.encode("cp1252")), encoding="utf-8")


def test_gaps_and_labels():
    text = "a,b\nNone,1\nnone ,NA\nNA,?\nN/A,NaN\n?,-999\n,2\n"
    table = read(text, case="keep")
    assert list(table["a"].dropna()) == ["None", "none"] and list(table["b"].dropna()) == [
        1,
        -999,
        2,
    ]
    table = read(text, case="keep", missing_values=[-999, "?", "NaN"])
    assert list(table["a"].dropna()) == ["None", "none", "NA", "N/A"]
    assert list(table["b"].dropna()) == ["1", "NA", "2"]
    assert list(read("x\n-999.0\n1.5\n", missing_values=[-999])["x"].dropna()) == [1.5]


def test_numbers_are_exact_and_codes_stay_text():
    table = read("big,zip,x\n9007199254740993,01234,0.1\n-1,90210,0.30000000000000004\n")
    assert table.iloc[0].tolist() == [2**53 + 1, "01234", 0.1] and table["x"][1] == 0.1 + 0.2


def test_a_model_s_states_outrank_gap_words_and_letter_case(write):
    known = Variables(("test", "gene", "dose"), (("NA", "Present"), ("AA", "Aa", "aa"), (0.5, 1)))
    rows = as_source(write("test;gene;dose\nNA;Aa;0,5\n?;aa;1\nPresent;NA;NA\n"), known=known)
    assert [list(column) for column in rows.columns] == [[0, -1, 1], [1, 2, -1], [0, 1, -1]]
    path = write("test,gene,dose\npresent,AA,1\n")
    with pytest.raises(InputError, match="'Present', 'present'"):
        as_source(path, known=known, extend=True)
    assert as_source(path, known=known, extend=True, case="merge").variables == known


def test_unused_columns_are_not_checked(write):
    path = write(REFUSED["stray word"][0])
    assert as_source(path, columns=["grade", "city"]).variables.names == ("grade", "city")
    assert len(as_frames(path).select(["grade"]).head()) == 61
    assert len(as_source(path, discrete=["price"]).variables.states[3]) == 59


def test_a_saved_index_is_left_out(write):
    with pytest.warns(Notice, match="Unnamed: 0"):
        assert as_source(write(TABLE.to_csv())).variables.names == tuple(TABLE)


def test_a_large_text_file_is_read_as_a_small_one(write, monkeypatch):
    """Only the last part has the label Ville, a missing `n`, and a sure decimal comma."""
    filler = "x" * 200
    monkeypatch.setattr(text_files, "BLOCK_CHARACTERS", 2**16)
    body = f"{filler};Bern;1;1.234\n" * 1200 + "\n \n"
    path = write(f"note;city;n;price\n{body}{filler};Ville;;0,5\n")
    whole = bn.read_table(path)
    assert whole["price"].sum() == 1234 * 1200 + 0.5
    monkeypatch.setattr(sheets, "PART_CELLS", 1000)
    monkeypatch.setattr(reading, "HELD_CELLS", 1000)
    frames = as_frames(path)
    assert frames.remote and frames.reduce(lambda part: 1, int.__add__) > 2
    assert_frame_equal(frames.map(lambda part: part), whole)
    assert_frame_equal(decode(as_source(path)), decode(as_source(whole)))
    with pytest.raises(InputError, match="'Bern', 'BERN'"):
        as_source(write(f"note;city;n;price\n{body}{filler};BERN;;0,5\n"))
    numbers = "".join(f"{filler};{k}.5\n" for k in range(1200))
    with pytest.raises(InputError, match="line 1203 .row 1201.*'oops'"):
        as_source(write(f"note;x\n \n{numbers}{filler};oops\n"))


def test_python_exits_with_a_stream_half_read(write):
    path = write(
        gzip.compress(("a,b\n" + ("é" + "e" * 60 + ",1\n") * 1_200_000).encode("utf-16"), 1),
        "big.csv.gz",
    )
    code = (
        "import sys; from bayesnb.engine.io.opening import ReadOptions, open_sheet\n"
        "sheet = open_sheet(sys.argv[1], ReadOptions())\n"
        "parts = sheet.read(sheet.names); next(parts)"
    )
    assert subprocess.run([sys.executable, "-c", code, path], timeout=60).returncode == 0


labels = st.text("abé ,;\"'|\n<=$", min_size=1, max_size=6).map(lambda text: f"x{text}y")


@few
@given(st.lists(st.tuples(labels, st.floats(-1e9, 1e9), labels), min_size=1, max_size=8))
def test_what_pandas_writes_comes_back(rows):
    table = pd.DataFrame(rows, columns=["first", "value", "second"])
    text = table.to_csv(index=False, lineterminator="\n")
    assert_frame_equal(read(text, last=len(rows) + 1), table, check_exact=True)


CELLS = ["0", "7", "-12", "+3", "007", "-00", "1" * 19, "2.5", "1e3", " 4 ", "", "NA", "?", "n.d."]


@given(st.lists(st.sampled_from(CELLS), min_size=1, max_size=5), st.sampled_from([1, 70]))
def test_the_type_of_a_column_is_that_of_its_cells(cells, times):
    gaps = ["", "NA", "?", "n.d."]
    text = "k,x\n" + "".join(f"k{k},{cell}\n" for k, cell in enumerate(cells * times))
    found = read(text, missing_values=gaps)["x"].dropna()
    there = [cell.strip() for cell in cells * times if cell not in gaps]
    whole = all(cell.lstrip("+-").isdigit() for cell in there)
    if whole and {"007", "-00", "1" * 19} & {*there}:
        assert found.tolist() == there
    else:
        assert found.tolist() == list(map(float, there))
        assert found.dtype == (int if whole and len(there) == len(cells) * times else float)


@few
@given(st.lists(st.text('a,"\n', max_size=6), min_size=4, max_size=24), st.integers(1, 30))
def test_blocks_are_cut_between_rows(cells, size):
    table = pd.DataFrame({"a": [f"x{cell}y" for cell in cells], "b": 'five" tall'})
    text = table.to_csv(index=False, lineterminator="\n").replace('"five"" tall"', 'five" tall')
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_files, "BLOCK_CHARACTERS", size)
        patch.setattr(text_files, "BLOCK_ROWS", 0)
        assert_frame_equal(read(text, sep=",", last=len(table) + 1), table)


def test_quotation_marks_that_may_be_ditto_marks():
    with pytest.raises(InputError, match="quotation mark on line 3"):
        read('a,b,c\nx,u,1\ny,",2\nz,",3\n')
    with pytest.warns(Notice, match="line 3 .* look like rows"):
        assert len(read('a,b,c\nx,u,1\ny,"u,2\nz,u",3\n')) == 2
    addresses = 'who,where\nx,"1 High St, Flat 2\nLeeds"\ny,"2 Low Rd\nYork"\n'
    assert list(read(addresses)["where"]) == ["1 High St, Flat 2\nLeeds", "2 Low Rd\nYork"]


def test_a_file_of_repeated_labels_is_held_longer(write, monkeypatch):
    monkeypatch.setattr(reading, "HELD_CELLS", 2000)
    for row, remote in [("yes,no\n", False), ("1,2\n", True), ("1.5,NA\n", True)]:
        path = write("a,b\n" + row * 5000)
        assert reading.open_frames(path, sheets.ReadOptions(), coding=True).remote == remote


def test_row_numbers_as_r_writes_them():
    numbered = HEADER + "".join(f'"{k + 1}",{line}' for k, line in enumerate(BODY))
    assert_frame_equal(read(numbered).drop(columns="Unnamed: 0"), TABLE)


def test_a_stray_word_in_parquet(tmp_path):
    prices = TABLE["price"].dropna().astype(str).tolist()
    pd.DataFrame({"price": [*prices, "ask"]}).to_parquet(tmp_path / "table.parquet")
    with pytest.raises(InputError, match="'price'.*row 58 has 'ask'"):
        as_source(tmp_path / "table.parquet")
    assert as_source(tmp_path / "table.parquet", text="price").variables.sizes[0] == 59


def test_cells_merged_down_a_column(tmp_path):
    table = TABLE.sort_values("city", ignore_index=True)
    table.set_index(["city", "pain"]).to_excel(tmp_path / "book.xlsx", merge_cells=True)
    assert_frame_equal(bn.read_table(tmp_path / "book.xlsx"), table)


def floats(path):
    return pd.read_csv(path, na_values=["?"]).select_dtypes("float").columns


def test_the_reference_tables_agree_with_pandas(shared):
    paths = sorted(shared.glob("*/*.csv"))
    assert paths
    for path in paths:
        # Python's parser rounds every number correctly; the C parser of pandas 2 does not.
        expected = pd.read_csv(path, na_values=["?"], converters=dict.fromkeys(floats(path), float))
        assert_frame_equal(bn.read_table(path), expected, rtol=1e-14, atol=0)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_the_table_can_be_written_to(tmp_path, suffix):
    table = pd.DataFrame({"n": [1, 2, 3], "x": [0.5, 1.5, 2.5], "city": ["Bern", "Chur", "Bern"]})
    path = tmp_path / f"table.{suffix}"
    getattr(table, "to_excel" if suffix == "xlsx" else f"to_{suffix}")(path, index=False)
    changed = bn.read_table(path)
    changed.loc[0] = [7, 9.5, "Sion"]
    assert changed.to_numpy().tolist() == [[7, 9.5, "Sion"], [2, 1.5, "Chur"], [3, 2.5, "Bern"]]
    assert_frame_equal(bn.read_table(path), table)


def test_a_file_held_in_several_parts_is_coded_as_one(write, monkeypatch):
    """The label Sion, the gap and the fraction are only in the last part."""
    filler = "x" * 200
    path = write("note,city,n\n" + f"{filler},Bern,1\n" * 12_000 + f"{filler},Sion,0.5\n,,2\n")
    whole = decode(as_source(bn.read_table(path)))
    monkeypatch.setattr(sheets, "PART_CELLS", 1000)
    monkeypatch.setattr(sources, "KEPT_BYTES", 1000)
    assert_frame_equal(decode(as_source(path, stream=False)), whole)


def test_hexadecimal_is_a_label():
    assert list(read("code\n" + "10\n" * 60 + "0x1F\n")["code"].unique()) == ["10", "0x1F"]


@pytest.mark.parametrize("columns", [["region", "gene"], ["region", "gene", "kg"]])
def test_every_answer_reads_a_file_with_the_model_s_labels(write, columns):
    rng = np.random.default_rng(0)
    region = rng.choice(["NA", "EU"], 60)
    gene = np.where((region == "NA") == (rng.random(60) < 0.9), "Aa", "aa")
    table = pd.DataFrame({"region": region, "gene": gene, "kg": rng.normal(size=60)})[columns]
    new = table[:20].assign(gene=table["gene"].mask(np.arange(60) % 4 == 0))
    net, average = bn.learn(table), bn.average_networks(table, draws=10, nodes="conjugate")
    bayes = bn.NaiveBayes().fit(table, region == "NA")
    for answer in (
        net.impute,
        net.log_probability,
        lambda rows: net.imputations(rows, 1)[0],
        lambda rows: net.predict_proba("gene", rows),
        lambda rows: net.update(rows).counts("gene"),
        average.log_probability,
        lambda rows: average.predict_proba("gene", rows),
        bayes.predict_proba,
    ):
        from_file = answer(write(new.to_csv(index=False)))
        assert_frame_equal(pd.DataFrame(from_file), pd.DataFrame(answer(new)))


@pytest.mark.parametrize("stream", [False, True])
def test_discrete_codes_that_are_one_number_are_not_merged(tmp_path, stream):
    (path := tmp_path / "codes.csv").write_text("code\n" + "250.1\n401.9\n" * 50 + "250.10\n")
    with pytest.raises(bn.InputError, match=r"'250\.1' and '250\.10'.*text="):
        bn.learn(path, discrete=["code"], stream=stream)
    assert bn.learn(path, text=["code"]).states("code") == ("250.1", "250.10", "401.9")
    path.write_text("code\n" + "1\n1.0\n2.5\n" * 10)
    assert bn.learn(path, discrete=["code"], stream=stream).states("code") == (1, 2.5)


def test_na_among_codes_is_a_label_where_gaps_are_empty():
    assert list(read("region,x\nEU,\nNA,2\nAS,3\n")["region"]) == ["EU", "NA", "AS"]
    assert read("region,x\nEU,NA\nNA,2\nAS,3\n")["region"].isna().sum() == 1
    assert list(read("stars,x\n*,1\n**,2\n")["stars"]) == ["*", "**"]


@pytest.mark.parametrize(
    "codes",
    [
        *([999], [998, 999], [-99, -88], [-9, -8], [997, 998, 999], [777, 888, 999], [997, 998]),
        *([-1], [-9], [-9, 999], [-999, -99], [-99, -2, -1], [999, 9999], [999.8, 999.9]),
    ],
    ids=str,
)
def test_every_code_for_a_gap_is_named(codes):
    table = bn.datasets.load("penguins")[["species", "bill_length_mm"]].dropna()
    table.iloc[10:16, 1] = np.resize(codes, 6)
    text = table.to_csv(index=False)
    with pytest.raises(InputError, match=re.escape(f"missing_values={codes}")):
        read(text)
    lengths = read(text, missing_values=codes)["bill_length_mm"]
    assert lengths.isna().sum() == 6 and lengths.dropna().between(32, 60).all()


def test_the_remedy_has_rare_codes_and_those_of_other_columns():
    table = pd.DataFrame({"age": np.arange(12_000) % 60 + 18, "grade": np.arange(12_000) % 5})
    table.loc[100:200, ["age", "grade"]] = 999, -9
    table.loc[301, "age"] = 998
    with pytest.raises(InputError, match=re.escape("missing_values=[-9, 998, 999]")):
        read(table.to_csv(index=False))


@pytest.mark.parametrize(
    "values", [range(60, 100), range(-9, 10), range(990, 1000), [0, 0, 0, -1, -2]], ids=str
)
def test_numbers_that_only_look_like_codes(values):
    assert list(read("x\n" + "".join(f"{x}\n" for x in [*values] * 3))["x"]) == [*values] * 3


@pytest.mark.parametrize(
    ("top", "first"),
    [
        *((summary(label, NUMBERS.sum()), 3) for label in ("Total", "", "Yhteensä")),
        (summary("Average", NUMBERS.mean()), 3),
        (summary("", NUMBERS.sum()) + summary("", NUMBERS.mean()), 4),
        (summary("", NUMBERS.sum()) + "\n", 3),
        ("Total,,7,99999\n", 3),
    ],
)
def test_a_summary_under_the_header(top, first):
    text = HEADER + top + "".join(BODY)
    with pytest.raises(InputError, match=f"Line {first - 1} .*totals.*first={first}.*first=2"):
        read(text)
    assert_frame_equal(read(text, first=first).reset_index(drop=True), TABLE)
    with pytest.warns(Notice, match="first=2 makes it a case"):
        assert len(read(text, first=2)) == len(TABLE) + first - 2


def test_sums_under_the_header_of_a_workbook(tmp_path):
    pd.concat([NUMBERS.sum().to_frame().T, NUMBERS]).to_excel(tmp_path / "t.xlsx", index=False)
    with pytest.raises(InputError, match="Line 2 holds the totals"):
        bn.read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize("other", ["€{}", "{} €", "(€{})", "-£{}", "{} CHF", "₽{}", "{}%"])
@pytest.mark.parametrize(("dollars", "others"), [(2, 2), (30, 30), (500, 1)])
def test_mixed_currencies_are_named(other, dollars, others):
    amounts = [f"${k}.50" for k in range(dollars)] + [other.format(k + 1) for k in range(others)]
    text = "item,price\n" + "".join(f"desk,{amount}\n" for amount in amounts)
    with pytest.raises(InputError, match=f"'price' mixes currencies.*line {dollars + 2} .*text="):
        read(text)
    assert list(read(text, text=["price"])["price"]) == amounts


def test_labels_with_currency_signs_are_labels():
    labels = ["$", "€€", "$10-$20", "€10-€20", "under $5"]
    assert list(read("n,band\n" + "".join(f"1,{x}\n" for x in labels))["band"]) == labels


@pytest.mark.parametrize("stream", [None, True])
def test_a_regression_sees_a_row_of_sums(write, stream):
    with pytest.raises(InputError, match="Line 62 holds the totals"):
        bn.regress("price ~ grade", write(CLEAN + summary("", NUMBERS.sum())), stream=stream)


@pytest.mark.parametrize("stream", [None, True])
@pytest.mark.parametrize("top", [False, True])
def test_a_row_of_sums_in_a_file_of_many_parts(write, monkeypatch, stream, top):
    monkeypatch.setattr(sheets, "PART_CELLS", 1000)
    monkeypatch.setattr(text_files, "BLOCK_CHARACTERS", 2**17)
    body, sums = "1.5,2\n2.5,7\n" * 40_000, "160000,360000\n"
    assert as_source(write("x,y\n" + body), stream=stream).total == 80_000
    with pytest.raises(InputError, match=f"Line {2 if top else 80_002} holds the totals"):
        as_source(write("x,y\n" + (sums + body if top else body + sums)), stream=stream)


def test_subtotals():
    groups = TABLE.groupby("city")
    rows = [each for _, rows in groups for each in (rows, rows[list(NUMBERS)].sum().to_frame().T)]
    text, first = pd.concat(rows).to_csv(index=False), len(rows[0]) + 2
    with pytest.raises(InputError, match=f"Lines {first}, .* 64 hold the totals.*first=2"):
        read(text)
    with pytest.warns(Notice, match="makes them cases"):
        assert len(read(text, first=2)) == 63


@pytest.mark.parametrize("form", ["%d/%m/%y", "%m/%d/%Y", "%d-%b-%y", "%Y-%m-%d", "%d.%m.%Y %H:%M"])
def test_dates_are_treated_as_in_a_data_frame(write, form):
    days = pd.date_range("2024-01-01", periods=60, freq="5D").as_unit("us")
    table = TABLE.assign(day=days, wave=days[[3, 40] * 30]).dropna().reset_index(drop=True)
    path = write(table.to_csv(index=False, date_format=form))
    assert_frame_equal(bn.read_table(path), table)
    with pytest.warns(Notice, match="'day' .it holds dates"):
        assert as_source(path).variables == as_source(table).variables
    assert_frame_equal(*(bn.regress("price ~ day", data).summary() for data in (path, table)))
    net = bn.fit([("wave", "pain")], table, nodes="conjugate")
    assert_frame_equal(*(net.predict_proba("pain", data) for data in (path, table)))


@pytest.mark.parametrize("suffix", ["sav", "dta", "xpt"])
def test_value_labels_and_declared_gaps(tmp_path, suffix):
    table = pd.DataFrame({"pain": [2.0, 1, 9, 2], "scale": [1.0, 4, 7, np.nan], "who": [*"abab"]})
    labels = {"pain": {1: "None", 2: "Mild", 9: "Refused"}, "scale": {1: "low", 7: "high"}}
    path, expected = tmp_path / f"survey.{suffix}", table.mask(table == 9)
    if suffix == "sav":
        pyreadstat.write_sav(
            table, path, variable_value_labels=labels, missing_ranges={"pain": [9]}
        )
    elif suffix == "dta":
        expected.to_stata(path, write_index=False, value_labels=labels)
    else:
        pyreadstat.write_xport(expected, path)
    if suffix != "xpt":
        expected["pain"] = pd.Categorical(["Mild", "None", None, "Mild"], ["None", "Mild"])
    assert_frame_equal(bn.read_table(path), expected)
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(InputError, match="cannot be read"):
        bn.read_table(path)


def test_a_delta_lake_is_refused(tmp_path):
    TABLE.to_parquet(tmp_path / "part-0.parquet")
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta Lake"):
        bn.read_table(tmp_path)


def test_answers_leave_other_cells_alone_and_join_back(write, tmp_path):
    net = bn.fit([("city", "pain")], TABLE, nodes="conjugate")
    text = (
        "key,version,note,n,city,pain\n"
        "123456789012345678,3.10,NA,1,Bern,Mild\n"
        ",3.1,yes,2,Bern,\n"
        ",,,,,\n"
        "123456789012345679,4, Yes,-99,Bern,Severe\n"
    )
    path = write(text)
    for filled in (net.impute(path), *net.imputations(path, 1)):
        cells = [line.split(",")[:4] for line in filled.to_csv(index=False).splitlines()]
        assert cells == [line.split(",")[:4] for line in text.splitlines()]
        assert filled[["city", "pain"]].notna().all(axis=None)
    found = net.predict_proba("city", path)
    assert len(found) == 4 and np.allclose(found.loc[2], net.query("city"))
    assert list(bn.read_table(path, columns=["key", "pain"]).index) == [0, 1, 3]
    keys = pd.array([2**60, None, 2**60 + 1], "Int64")
    TABLE[:3].assign(key=keys).to_parquet(path := tmp_path / "keys.parquet")
    assert net.impute(path)["key"].array.equals(keys)
    assert bn.read_table(write(text), columns=["key"])["key"].nunique() == 2


def test_missing_values_apply_to_arrow_text():
    table = pd.DataFrame({"a": ["x", "y", "?"] * 20}).convert_dtypes(dtype_backend="pyarrow")
    assert list(bn.learn(table, missing_values=["?", -99]).states("a")) == ["x", "y"]


def test_day_and_month_are_in_doubt_however_late_they_first_differ():
    minutes = pd.date_range("2024-01-01", periods=5000, freq="min")
    text = "t\n" + "\n".join(minutes.strftime("%m/%d/%Y %H:%M"))
    with pytest.raises(InputError, match="dayfirst"):
        bn.read_table(io.StringIO(text))
    assert bn.read_table(io.StringIO(text), dayfirst=False)["t"].tolist() == minutes.tolist()


@pytest.mark.parametrize("names", [("1", "2", "3"), ("Mazda RX4", "Datsun", "Hornet")])
@pytest.mark.parametrize(
    ("sep", "options"), [(" ", {}), (",", {"header": 1}), ("\t", {"header": 1})]
)
def test_r_writes_nothing_above_its_row_names(names, sep, options):
    text = '"mpg"|"cyl"\n"{}"|21|6\n"{}"|22.8|4\n"{}"|21.4|8\n'.format(*names).replace("|", sep)
    table = bn.read_table(io.StringIO(text), **options)
    assert table["mpg"].tolist() == [21, 22.8, 21.4] and table["cyl"].tolist() == [6, 4, 8]


def test_a_word_and_a_number_may_be_one_cell_or_two():
    text = "Age group\nUnder 18\nOver 65\nUnder 18\n"
    with pytest.raises(InputError, match="one cell or two"):
        bn.read_table(io.StringIO(text))
    assert [bn.read_table(io.StringIO(text), sep=sep).shape for sep in ", "] == [(3, 1), (3, 2)]


@pytest.mark.parametrize("suffix", [".parquet", ".jsonl", ".dta"])
def test_options_that_choose_lines_are_not_ignored(suffix, tmp_path):
    path = tmp_path / f"table{suffix}"
    lines = {"orient": "records", "lines": True}
    save = {".parquet": NUMBERS.to_parquet, ".dta": NUMBERS.to_stata}
    save.get(suffix, lambda path: NUMBERS.to_json(path, **lines))(path)
    assert len(bn.read_table(path)) == 60
    assert_frame_equal(bn.read_table(path, first=3, last=10), bn.read_table(path)[2:10])
    with pytest.raises(InputError, match="header= does not apply"):
        bn.read_table(path, header=2)


MEASURED = pd.DataFrame(np.random.default_rng(0).gamma(9, size=(60, 3)).round(2)).add_prefix("x")


@pytest.mark.parametrize(
    "statistics",
    ["sum mean min max", "mean std min max", "min max", "max min mean", "count mean std median"],
)
def test_a_block_of_statistics_is_not_cases(statistics):
    text = pd.concat([MEASURED, MEASURED.agg(statistics.split()).round(2)]).to_csv(index=False)
    with pytest.raises(InputError, match="Line 62 .* statistics .* last=61"):
        bn.read_table(io.StringIO(text))
    assert_frame_equal(bn.read_table(io.StringIO(text), last=61), MEASURED)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("suffix", [".parquet", ".json", ".dta"])
def test_a_row_of_sums_is_found_in_formats_without_lines(suffix, stream, tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "PART_CELLS", 50)
    path, table = tmp_path / f"t{suffix}", pd.concat([MEASURED, MEASURED.agg(["sum"])])
    table = table.reset_index(drop=True)
    save = {".parquet": table.to_parquet, ".dta": table.to_stata}
    save.get(suffix, lambda path: table.to_json(path, orient="records"))(path)
    with pytest.raises(InputError, match="totals.* last=60"):
        bn.fit([("x0", "x1")], path, stream=stream)
    found = bn.fit([("x0", "x1")], path, last=60, stream=stream).query("x1").mean()
    assert found == pytest.approx(bn.fit([("x0", "x1")], MEASURED).query("x1").mean())


def test_dotted_thousands_between_tabs_are_not_taken_for_decimals():
    with pytest.raises(InputError, match="two ways"):
        bn.read_table(io.StringIO("car\tkg\n" + "a\t2.620\n" * 25 + "b\t980\n"))
    assert bn.read_table(io.StringIO("car\tt\na\t2.620\nb\t1.513\n"))["t"][0] == 2.62


def test_years_of_two_digits_are_not_decades_ahead():
    born = bn.read_table(io.StringIO("born,n\n23/04/65,1\n01/02/99,2\n03/04/05,4\n"))["born"]
    assert born.dt.year.tolist() == [1965, 1999, 2005]


def test_diagnosis_codes_stay_labels_and_padded_measurements_numbers():
    table = bn.read_table(io.StringIO("icd,t\n" + "250.00,05.3\n250.0,12\n" * 15 + "038.9,07.0\n"))
    assert set(table["icd"]) == {"250.00", "250.0", "038.9"} and table["t"][0] == 5.3
    assert bn.read_table(io.StringIO("icd\n038.9\n250.01\n401.9\n"))["icd"][0] == "038.9"


def test_only_what_r_writes_is_read_as_row_names():
    prices = bn.read_table(io.StringIO("name,price\napple,1,50\npear,2,30\n"), header=1)
    assert prices["name"].tolist() == ["apple", "pear"]
    ages = bn.read_table(io.StringIO('"Age group"\nUnder 18\nOver 65\n'))
    assert ages["Age group"].tolist() == ["Under 18", "Over 65"]


@pytest.mark.parametrize("names", [["T (°C)", "rain"], ["m²", "€"]])
def test_units_in_a_western_header(names):
    content = (",".join(names) + "\n1.5,20\n2.5,31\n").encode("cp1252")
    with pytest.warns(Notice, match="1252"):
        assert list(bn.read_table(io.BytesIO(content))) == names


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_imputing_keeps_long_keys_beside_a_null(library):
    keys = [10**17 + 1, 10**17 + 2, None]
    make = pytest.importorskip("polars").DataFrame if library == "polars" else pa.table
    net = bn.fit(bn.DAG([], ["a"]), pd.DataFrame({"a": list("xxy")}))
    filled = net.impute(make({"key": keys, "a": ["x", None, "y"]}))
    assert filled["key"].dropna().tolist() == keys[:2]


@pytest.mark.parametrize("weight", [np.nan, -1])
def test_a_check_refuses_weights_that_are_no_counts(weight):
    table = pd.DataFrame({"a": list("xy") * 20, "b": list("uuvv") * 10, "n": 1.0})
    with pytest.raises(InputError, match="missing or negative"):
        bn.learn(table, weights="n").check(table.assign(n=[weight] + [1] * 39))
