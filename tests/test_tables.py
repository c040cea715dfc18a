"""A table gives the same result however it was saved, or a message that names the cause."""

import gzip
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import encoded, streamed, values_of

from nearfar import Metric
from nearfar.tables.options import FileOptions
from nearfar.tables.training_file import read_table

HEADER = "width,height,colour,kind"
WIDTHS = [1.5 + row / 4 for row in range(12)]
HEIGHTS = [(row * 7) % 5 + 10 for row in range(12)]
COLOURS = ["red", "blue"] * 6
KINDS = ["cat", "dog", "émeu"] * 4
ROWS = [",".join(map(str, row)) for row in zip(WIDTHS, HEIGHTS, COLOURS, KINDS, strict=True)]
BODY = "\n".join(ROWS) + "\n"
CLEAN = f"{HEADER}\n{BODY}"
EXPECTED = np.column_stack([WIDTHS, HEIGHTS, [0, 1] * 6, [1, 0] * 6])


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, FileOptions(**options))

    return read


def with_line(number, text):
    lines = CLEAN.splitlines()
    lines[number - 1] = text
    return "\n".join(lines)


def with_column(name, cells):
    return f"{name},{HEADER}\n" + "\n".join(map("{},{}".format, cells, ROWS))


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 3),
    "Windows-1252": CLEAN.encode("cp1252"),
    "Unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "big-endian UTF-16": CLEAN.encode("utf-16-be"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas, no header": BODY.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "bars and decimal commas": CLEAN.replace(",", "|").replace(".", ","),
    "titles with commas": "Animals, by size\nMay 1, 2024, noon\n"
    + CLEAN.replace(",", ";").replace(".", ","),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "  " + CLEAN.replace(",", "   ").replace("\n", "\n  "),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "no header": BODY,
    "a name that is also a value": CLEAN.replace("kind", "cat"),
    "title": "Animals, by size\n\n" + CLEAN,
    "padded title": "Animals,,,\nRows:,12,,\n,,,\n" + CLEAN,
    "title, no header": "Animals\n" + BODY,
    "group names": "Size,,Other,\n" + CLEAN,
    "units": f"{HEADER}\ncm,mm,,\n{BODY}",
    "no units": f"{HEADER}\n-,-,,\n{BODY}",
    "column numbers": f"{HEADER}\n(1),(2),(3),(4)\n{BODY}",
    "Markdown code block": f"```csv\n{CLEAN}```\n",
    "empty rows": CLEAN.replace("dog\n", "dog\n\n  \n,,,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in data": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "row names from R": with_column("", range(1, 13))[1:],
    "index from pandas": with_column("", range(12)),
    "total": CLEAN + "Total,144,,\n",
    "spaces after quotes": CLEAN.replace("red", ' "red" '),
    "all at once": "\ufeffAnimals\r\n\r\n"
    + CLEAN.replace(",", ";").replace(".", ",").replace("\n", ";\r\n;;;;\r\n"),
    "case": CLEAN.replace("cat", "Cat", 1).replace("red", "RED", 2),
    "separate accents": CLEAN.replace("é", "e\u0301", 1),
}


@pytest.mark.parametrize("variant", SAME)
def test_every_way_of_saving_gives_the_same_table(read, variant):
    table = read(SAME[variant])
    assert_array_equal(encoded(table), EXPECTED)
    assert [label.lower() for label in table.labels] == KINDS


@pytest.mark.parametrize(
    ("cell", "value"),
    [("(2.5)", -2.5), ("2.5-", -2.5), ('"(1,234.5)"', -1234.5), ("(15%)", -0.15), ("(3)", -3)],
)
def test_a_loss_may_have_brackets_or_its_sign_last(read, cell, value):
    assert encoded(read(with_line(2, f"{cell},10,red,cat")))[0, 0] == value


def test_lines_that_are_passed_over_are_reported(read):
    notes = " ".join(read(f"Animals\n\n{HEADER}\ncm,mm,,\n{BODY}").notes)
    assert "line 1, which is not data: 'Animals'" in notes
    assert "line 4, which is not data: 'cm,mm,,'" in notes


@pytest.mark.parametrize("name", ["a*.csv", "a[1].csv", "it's.data", "plain.gz", "a.parquet"])
def test_a_name_is_neither_a_pattern_nor_a_format(read, tmp_path, name):
    (tmp_path / "a1.csv").write_text("x,y\n1,2\n")
    assert list(read(CLEAN, name).labels) == KINDS


@pytest.mark.parametrize("line", [2, 6])
@pytest.mark.parametrize("marker", ["", "n/a", "NA", " ? ", "NaN"])
def test_a_missing_number_is_filled_with_the_median(read, marker, line):
    table = read(with_line(line, f"{marker},10,red,cat"))
    assert table.table.missing_cells() == {"width": 1}
    assert encoded(table)[line - 2, 0] == np.median(np.delete(WIDTHS, line - 2))


def test_fill_values_and_categories_come_from_the_training_rows(read):
    table = read(with_line(13, ",10,green,cat")).table
    encoding = table[np.arange(3)].learn(for_metric=False).encoding
    X = replace(table, encoding=encoding).numbers()
    assert encoding.outputs == ("width", "height", "colour=blue", "colour=red")
    assert list(X[-1]) == [WIDTHS[1], 10, 0, 0]


REFUSED = [
    (with_line(5, "about 2,10,red,cat"), "Line 5, column 'width'.*--missing 'about 2'"),
    ("\n\n" + with_line(2, "big,huge,red,cat"), "Line 4, column 'width': 'big'"),
    (with_line(5, "12.-,10,red,cat"), "Line 5, column 'width': '12.-'"),
    (with_line(5, "2,5,10,red,cat"), "Line 5 has 5 cells where the table has 4"),
    (with_line(13, "2.5,10"), "Line 13 has 2 cells"),
    (with_line(5, '2.5,10,"red,cat'), "(?i)line 5 .*quote"),
    (with_line(5, '"2,5",10,red,cat'), "Line 5, column 'width'.*--decimal"),
    (CLEAN + CLEAN, "Line 14, column 'width'"),
    (with_column("mass", [*(f"{row} kg" for row in range(11)), "1O kg"]), "Line 13.*'1O kg'"),
    (with_column("price", ['"1,100"', '"1,200"'] * 6).replace(".", ""), "'1,100'.*--decimal"),
    (with_line(1, "400,410,420,kind"), "Line 1 .*--header or --no-header"),
    (CLEAN.encode("utf-16")[:-1], "not .*UTF|truncated"),
    (with_column("cost", ["$5", "6 €"] * 6), "Line 3, column 'cost'.*another currency"),
    (gzip.compress(CLEAN.encode())[:-20], "truncated"),
    (b"PAR1\x15\x04", "Parquet"),
    (b"PK\x03\x04\x14", "xlsx"),
    ("% Iris\n@RELATION iris\n", "ARFF"),
    ("", "empty"),
    (HEADER, "no data rows"),
    ("x\n1\n2\n", "Only one column"),
    ("x,y\n1,a\n1,b\n1,a\n", r"No column is left.*'x' \(constant\)"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[case[1] for case in REFUSED])
def test_a_doubtful_file_gets_a_message_that_names_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_the_options_that_messages_name_settle_the_doubt(read):
    assert read(with_line(5, "lost,10,red,cat"), missing=("lost",)).table.missing_cells() == {
        "width": 1
    }
    assert (
        read(with_line(5, "-999.0,10,red,cat"), missing=("-999",)).table.missing_cells()["width"]
        == 1
    )
    prices = with_column("price", ['"1,100"', '"1,200"'] * 6).replace(".", "")
    assert values_of(read(prices, decimal=".").table)["price"][0] == 1100
    assert values_of(read(prices, decimal=",").table)["price"][0] == 1.1
    numbered = with_line(1, "400,410,420,kind")
    assert list(values_of(read(numbered, header=True).table)) == ["400", "410", "420"]
    assert list(values_of(read(numbered, label="kind").table)) == ["400", "410", "420"]
    assert len(read(numbered, header=False, categorical=("3",)).labels) == 13
    assert list(read("1,2,red,cat\n" + CLEAN, skip=1).labels) == KINDS
    assert list(read(CLEAN.replace(",", ":"), separator=":").labels) == KINDS
    assert (
        "height=10"
        in read(CLEAN, categorical=("height",)).table.learn(for_metric=False).encoding.outputs
    )
    assert read(with_column("year", range(2000, 2012)), keep=("year",)).table.left_out == {}
    assert read(SAME["case"], match_case=True).labels[0] == "Cat"
    assert "--match-case" in read(SAME["case"]).notes[0]


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("n", range(1, 13), "a row counter"),
        ("patient_id", [row**2 for row in range(12)], "an ID"),
        ("code", [f"A-{row}" for row in range(12)], "IDs or names"),
        ("note", [f'"seen on day {row},\nlooked well"' for row in range(12)], "--text note"),
        ("site", ["north"] * 12, "constant"),
        ("spare", [""] * 12, "empty"),
    ],
)
def test_columns_that_say_nothing_are_left_out_with_a_reason(read, name, cells, reason):
    table = read(with_column(name, cells))
    assert reason in table.table.left_out[name]
    assert_array_equal(encoded(table), EXPECTED)


def test_a_table_of_text_alone(read):
    body = "red,small,cat\nblue,big,dog\nred,big,dog\nblue,small,cat\n"
    assert list(values_of(read("colour,size,kind\n" + body).table)) == ["colour", "size"]
    assert len(read(body).labels) == 4


@pytest.mark.parametrize(
    ("cell", "decimal", "number"),
    [
        ("15.3%", ".", 0.153),
        ("15,3 %", ",", 0.153),
        ("$43,175.05", ".", 43175.05),
        ("43.175,05 €", ",", 43175.05),
        ("USD 1,234.00", ".", 1234),
        ("$1,234", ".", 1234),
        ("-$5.50", ".", -5.5),
        ("($5.50)", ".", -5.5),
        ("$ (5.50)", ".", -5.5),
        ("-5,50\xa0€", ",", -5.5),
        (" $-   ", ".", 0),
    ],
)
def test_percent_and_currency_cells_are_numbers(read, cell, decimal, number):
    content = with_column("x", [f'"{cell}"', 7] * 6)
    content = content if decimal == "." else CLEAN.replace(",", ";").replace(".", ",")
    if decimal == ",":
        lines = zip(["x", *[cell, 7] * 6], content.splitlines(), strict=True)
        content = "\n".join(f"{first};{rest}" for first, rest in lines)
    assert list(values_of(read(content).table)["x"][:2]) == [number, 7]


def test_the_text_encoding_is_said_and_can_be_named(read):
    late = (CLEAN.replace("é", "e") + BODY.replace("é", "e") * 900 + BODY).encode("cp1252")
    assert "Read the text as Windows-1252" in read(late).notes[0]
    assert read(late).labels[-1] == "émeu"
    assert read(CLEAN.replace("é", "ř").encode("cp1250"), encoding="cp1250").labels[2] == "řmeu"
    for name in "日本語", "✓→★🙂", "Ã©":
        assert read(CLEAN.replace("émeu", name)).labels[2] == name
    with pytest.raises(ValueError, match=r"Line 4 .* is not utf-8 text"):
        read(CLEAN.encode("cp1252"), encoding="utf-8")
    with pytest.raises(ValueError, match="no text encoding 'zip'"):
        read(CLEAN, encoding="zip")


@pytest.mark.parametrize("n_plain", [0, 700])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_short_cells_of_symbols_are_decoded_wherever_they_come(read, encoding, n_plain):
    names = ["€½±", "“µ°”", "Müller"]
    rows = "".join(f"1,10,red,{name}\n" for name in names)
    text = f"{HEADER}\n" + BODY.replace("é", "e") * n_plain + rows + "2,11,blue,cat\n"
    for ending in "\r\n", "\r":
        assert list(read(text.replace("\n", ending).encode(encoding)).labels[-4:-1]) == names


def test_a_late_line_in_another_encoding_is_named(read):
    content = (CLEAN + BODY * 700).encode() + "1,10,red,émeu\n".encode("cp1252")
    with pytest.raises(ValueError, match=r"Line 8414 .* is not UTF-8 text"):
        read(content)
    with pytest.raises(ValueError, match=r"Line 4 .*--encoding"):
        read(CLEAN.replace("é", "ť").encode("cp1250"))


@pytest.mark.parametrize("mark", [";", "|", " "])
def test_a_mark_inside_every_row_is_not_the_separator(read, mark):
    assert read(CLEAN.replace("red", f"r{mark}d").replace("blue", f"b{mark}e")).labels[0] == "cat"


def test_numerals_can_be_kept_apart_as_written(read):
    content = with_column("code", ["1.1", "1.10", "01", "001"] * 3)
    assert len(values_of(read(content, categorical=("code",)).table)["code"].names) == 2
    options = {"categorical": ("code",), "match_case": True}
    assert len(values_of(read(content, **options).table)["code"].names) == 4
    assert len(set(read(content, label="code", **options).labels)) == 4


@pytest.mark.parametrize("label", ["", "?", "NA"])
def test_a_row_without_a_label_is_kept(read, label):
    assert list(read(with_line(2, f"1.5,10,red,{label}")).labels) == [None, *KINDS[1:]]


@pytest.mark.parametrize("label", ["kind", "KIND", "4", "last"])
def test_a_column_is_a_name_a_number_or_last(read, label):
    table = read(CLEAN, label=label, ignore=("1", "colour"))
    assert (table.label, list(values_of(table.table))) == ("kind", ["height"])


def test_repeated_names_stay_apart(read):
    assert list(values_of(read(with_line(1, "x,x,x,kind")).table)) == ["x", "x.1", "x.2"]


@pytest.mark.parametrize("variant", SAME)
def test_every_way_of_saving_gives_the_same_stream(read, tmp_path, variant):
    encoding = read(CLEAN).table.learn(for_metric=False).encoding
    metric = Metric(np.eye(4), encoding=encoding)
    read(SAME[variant], "new.csv")
    [batch] = streamed(tmp_path / "new.csv", metric, FileOptions(None))
    assert_array_equal(batch.rows.numbers(), EXPECTED)


def test_labels_keep_their_first_spelling(read):
    assert list(read(SAME["case"]).labels[:4]) == ["Cat", "dog", "émeu", "Cat"]


def test_fractional_labels_are_continuous(read):
    table = read(with_line(2, "?,10,red,cat"), label="width")
    assert table.continuous
    assert_array_equal(table.labels, [np.nan, *WIDTHS[1:]])
    assert not read(CLEAN, label="height").continuous
    assert not read(CLEAN, label="width", categorical=("width",)).continuous


def test_ids_are_kept_as_written_and_a_label_is_optional(read):
    codes = [f"{row * row:03}" for row in range(12)]
    table = read(with_column("code", codes), id="code", label=None)
    assert (list(table.ids), len(table.table), table.label, table.labels) == (codes, 12, None, None)
    assert [each.kind for each in table.table.encoding.columns] == ["number"] * 2 + ["category"] * 2


def test_dates_are_days_and_a_doubtful_order_is_asked_for(read):
    for cells in (["1970-01-03", "1970-02-14"], ["3/1/1970", "14/2/1970"], ["1/3/70", "2/14/70"]):
        table = read(with_column("day", cells * 6))
        assert (table.table.encoding.columns[0].kind, list(values_of(table.table)["day"][:2])) == (
            "date",
            [2, 44],
        )
    doubtful = with_column("day", ["03/01/1970", "04/02/1970"] * 6)
    with pytest.raises(ValueError, match=r"Line 2, column 'day': '03/01/1970'.*--dates dmy"):
        read(doubtful)
    assert values_of(read(doubtful, dates="dmy").table)["day"][0] == 2
    assert values_of(read(doubtful, dates="mdy").table)["day"][0] == 59
    with pytest.raises(ValueError, match=r"Line 13, column 'day': 'soon' is not a date"):
        read(with_column("day", [*["1970-01-03"] * 11, "soon"]))
