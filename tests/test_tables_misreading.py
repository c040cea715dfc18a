"""Files that could be misread in silence give the clean file's rows, or an error with the line."""

import csv
import io
from datetime import timedelta

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import encoded, streamed, values_of

import nearfar as nf
from nearfar.tables import layout, totals
from nearfar.tables.constraints import read_pairs
from nearfar.tables.formats import open_source
from nearfar.tables.options import FileOptions
from nearfar.tables.record_file import read_records
from nearfar.tables.training_file import read_table
from nearfar.tables.vectors import read_vector_file
from nearfar.tables.writing import write_table

RNG = np.random.default_rng(0)
SALES = pd.DataFrame(
    {
        "name": [f"Client {n}" for n in range(30)],
        "area": RNG.uniform(30, 200, 30).round(1),
        "age": RNG.integers(1, 80, 30),
        "price": RNG.uniform(1000, 5000, 30).round(2),
    }
)
CSV = SALES.to_csv(index=False, lineterminator="\n")
SUMS = f",{SALES.area.sum():.1f},{SALES.age.sum()},{SALES.price.sum():.2f}\n"
MEANS = f",{SALES.area.mean():.1f},{SALES.age.mean():.0f},{SALES.price.mean():.2f}\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


@pytest.fixture
def rows(path):
    def rows(text):
        path.write_bytes(text.encode())
        with open_source(path, FileOptions()) as source:
            return [list(row) for each in source.blocks for row in zip(*each.columns, strict=True)]

    return rows


def learned(table):
    encoding = table.table.learn(for_metric=False).encoding
    return nf.Metric(np.eye(len(encoding.outputs)), encoding=encoding)


@pytest.mark.parametrize("mark", ["\t", ",", ";", "|"])
@pytest.mark.parametrize(
    "odd",
    [
        {10: '"', 50: '"'},
        {10: '"', 11: '"', 12: '"'},
        {290: '"'},
        {10: '"Best buy', 250: 'pipe 5"'},
        {10: '"Best buy', 11: 'pipe 5"'},
    ],
)
def test_a_stray_quote_swallows_no_rows(rows, mark, odd):
    table = [[f"{n / 8}", odd.get(n, "bolt"), "ab"[n % 2]] for n in range(300)]
    assert rows("\n".join(map(mark.join, [["w", "part", "y"], *table]))) == table


def test_text_between_tabs_may_start_with_a_quotation(rows):
    table = [["ham", "Hello"], ["spam", '"Win" it says'], ["ham", '"Never closed'], ["ham", "Bye"]]
    assert rows("\n".join(map("\t".join, [["y", "text"], *table]))) == table


@pytest.mark.parametrize("mark", ["\t", ","])
@pytest.mark.parametrize("cell", ["Hi{}you\nthere", "Costs\n1,000", "\nx\n", "a\nb{}c\nd{}e"])
def test_a_quoted_cell_of_several_lines_stays_one(rows, mark, cell):
    table = [[str(n), cell.replace("{}", mark) if n == 5 else f"text {n}"] for n in range(12)]
    csv.writer(stream := io.StringIO(), delimiter=mark).writerows([["n", "text"], *table])
    assert rows(stream.getvalue()) == table


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("rooms,age,tax\n2,7,1,250\n", 2),
        ("rooms,age,tax\n1,7,1,250\n2,9,2,100\n", 2),
        ("town,tax\nAldwick,1,250\nCorby,2,100\nDeal,1,900\n", 2),
        ("name,age\nTarn, Jon,34\nBrell, Ana,51\nOrr, Kim,28\n", 2),
        ("a\tb\n1.5\t2\tx\n2.5\t3\ty\n3.5\t4\tx\n", 2),
        ("rooms,tax,note\n2,900,\n3,800,new\n4,1,250,\n5,700,\n", 4),
    ],
)
def test_a_cell_too_many_shifts_no_column(rows, text, line):
    with pytest.raises(ValueError, match=f"Line {line} has . cells"):
        rows(text)


@pytest.mark.parametrize(
    "text",
    [
        '"a","b"\n"7",1,2\n',
        "a,b\n1,5,2\n2,6,3\n3,7,4\n",
        "a,b\nMazda,2.5,1\nFiat,3.5,2\n",
        "a\tb\ng1\t1\t2\n",
    ],
)
def test_row_names_from_r_are_still_read(rows, text):
    assert {len(row) for row in rows(text)} == {3}


@pytest.mark.parametrize(
    "cell", ["2024-01-{} 10:30", "{} kg", "March {}, 2024", "{},5 €", "1h {}m"]
)
def test_one_column_can_have_spaces(rows, cell):
    cells = [cell.format(n) for n in range(11, 20)]
    assert rows("\n".join(["x", *cells])) == [[each] for each in cells]


def test_one_column_can_have_decimal_commas(path):
    path.write_text("Readings\ntemp\n21,5\n27\n-3,25\n")
    assert_array_equal(encoded(read_table(path, FileOptions(None))), [[21.5], [27], [-3.25]])


@pytest.mark.parametrize("german", [False, True])
@pytest.mark.parametrize(
    "foot",
    [
        SUMS,
        "All clients" + SUMS,
        "合計" + SUMS,
        f",,,{SALES.price.sum():.0f}\n",
        f"Total{SUMS}Source: CRM,,,\n",
        f"{SUMS}\nPrinted on Monday\n",
        f"Summe{SUMS}Average{MEANS}Max,200,80,5000\n",
        "Average" + MEANS,
        "Source: CRM\n* estimated\n",
    ],
)
def test_totals_and_notes_below_a_table_are_skipped_and_reported(path, foot, german):
    text = CSV + foot
    path.write_text(text.translate(str.maketrans(",.", ";,")) if german else text, "utf-8")
    table = read_table(path, FileOptions())
    assert_array_equal(table.labels, SALES.price)
    assert sum("Skipped line" in note for note in table.notes) == len(foot.split("\n")) - 1 - (
        "\n\n" in foot
    )


def test_a_total_of_formatted_numbers_after_many_blocks(rows, monkeypatch):
    monkeypatch.setattr(layout, "BLOCK_CELLS", 1)
    monkeypatch.setattr(totals, "_BUDGET", 1)
    prices = np.random.default_rng(0).uniform(500, 3000, 650)
    lines = [f'x{n},"${price:,.0f}"' for n, price in enumerate([*prices, prices.sum()])]
    assert len(rows("\n".join(["name,price", *lines]))) == 650


@pytest.mark.parametrize("seed", range(5))
def test_a_total_with_all_its_digits(rows, seed):
    numbers = np.random.default_rng(seed).uniform(size=9).tolist()
    lines = [f"x{n},{number!r}" for n, number in enumerate([*numbers, sum(numbers[::-1])])]
    assert len(rows("\n".join(["name,share", *lines]))) == 9


def test_subtotals_are_skipped(path):
    parts = [SALES[:12], SALES[12:]]
    text = "".join(
        part.to_csv(index=False, header=not n) + f"Region {n} Total,,,{part.price.sum():.2f}\n"
        for n, part in enumerate(parts)
    )
    path.write_text(f"{text}Grand Total{SUMS}", newline="")
    table = read_table(path, FileOptions())
    assert_array_equal(table.labels, SALES.price)
    assert "Skipped 2 subtotals, from line 14 on." in table.notes


@pytest.mark.parametrize(
    "text",
    [
        CSV + "Average,99.5,3,1200.5\n",
        CSV + "Oil Total,99.5,3,1200.5\n",
        CSV + "Note: a tall house,99.5,3,1200.5\n",
        CSV + "Client 30,,,\n",
        CSV + f"Client 30,99.5,{SALES.age.sum()},1200.5\n",
        "n,y\n" + "".join(f"{2**n},a\n" for n in range(20)),
        "a,b\n" + "0,1\n1,0\n" + "0,0\n" * 9 + "1,1\n",
    ],
)
def test_a_last_row_of_data_is_kept(rows, text):
    assert len(rows(text)) == text.count("\n") - 1


@pytest.mark.parametrize("index", [None, "name", ["name", "age"]])
def test_the_index_of_a_frame_is_not_its_last_column(path, index):
    frame = SALES.set_axis(np.arange(30) ** 3 % 1009)
    (frame.set_index(index) if index else frame).to_parquet(path)
    table = read_table(path, FileOptions())
    assert (table.label, tuple(values_of(table.table))) == ("price", ("area", "age"))
    assert not any("index" in name for name in read_records(path, FileOptions()).records.names)
    [batch] = streamed(path, learned(table), FileOptions(None))
    assert_array_equal(batch.rows.numbers(), SALES[["area", "age"]])


def test_the_index_of_a_frame_grades_no_pairs(path, tmp_path):
    path.write_text(CSV)
    pd.DataFrame({"a": [1, 2, 3], "b": [4, 5, 6]}, index=[7, 2, 9]).to_parquet(tmp_path / "pairs")
    assert isinstance(read_pairs(tmp_path / "pairs", read_table(path, FileOptions())), nf.Pairs)


UNUSED = {
    "tags": [[7] * (n % 3) for n in range(1100)],
    "late": [[0.5, 1.5]] * 1099 + [[0.5]],
    "empty": pa.array([[]] * 1100, pa.list_(pa.int64())),
    "words": [["a", "b"][: n % 3] for n in range(1100)],
    "nested": [[[1], [2, 3]]] * 1100,
    "struct": [{"a": 1, "b": [2]}] * 1100,
    "map": pa.array([[("a", 1)]] * 1100, pa.map_(pa.string(), pa.int64())),
    "bytes": [b"\xff\0"] * 1100,
    "nothing": pa.nulls(1100),
    # Older releases of pyarrow cannot read back a gap among lists of one size.
    "no vectors": pa.nulls(1100, pa.list_(pa.float32(), 2 if pa.__version__ >= "27" else -1)),
}


def test_parquet_columns_that_are_not_used_can_hold_anything(path):
    X = np.random.default_rng(0).normal(size=(1100, 2))
    pq.write_table(pa.table({"a": X[:, 0], "b": X[:, 1], **UNUSED}), path)
    [batch] = streamed(path, nf.Metric(np.eye(2), feature_names=("a", "b")), FileOptions(None))
    assert_array_equal(batch.rows.numbers(), X)
    assert list(batch.others["tags"][:3]) == ["", "[7]", "[7, 7]"]
    assert_array_equal(encoded(read_table(path, FileOptions(None, ignore=tuple(UNUSED)))), X)
    for read in read_table, read_vector_file:
        with pytest.raises(ValueError, match=r"'late' differ in length, from 1 to 2.*--ignore"):
            read(path, FileOptions(None))


def test_a_parquet_tensor_is_a_vector(path):
    X = np.random.default_rng(0).normal(size=(20, 2, 3))
    pq.write_table(pa.table({"v": pa.FixedShapeTensorArray.from_numpy_ndarray(X)}), path)
    assert_array_equal(encoded(read_table(path, FileOptions(None))), X.reshape(20, 6))
    assert_array_equal(read_vector_file(path, FileOptions(None)).rows, X.reshape(20, 6))


@pytest.mark.parametrize("saved", ["xlsx", "pandas", "python", "clock"])
def test_durations_of_over_a_day_are_numbers(path, saved):
    hours = [0.5, 7, 23, 24, 30.5, 49, 100, 1000.25]
    spans = [timedelta(hours=each) for each in hours]
    if saved == "xlsx":
        book = openpyxl.Workbook()
        for cell in ["took", *spans]:
            book.active.append([cell])
        book.save(path)
    else:
        clock = [f"{each // 1:.0f}:{each % 1 * 60:02.0f}:00" for each in hours]
        cells = {"pandas": spans, "python": list(map(str, spans)), "clock": clock}[saved]
        pd.DataFrame({"took": cells}).to_csv(path, index=False)
    assert_allclose(values_of(read_table(path, FileOptions(None)).table)["took"] * 24, hours)


def test_text_like_an_escape_survives_a_workbook(tmp_path):
    cells = ["_x0041_", "a_x000D_b", "_x0041_x0042_", "_x005F_", "_x41_"]
    write_table(path := tmp_path / "t.xlsx", [{"a_x0020_b": np.array(cells, object)}])
    found = read_records(path, FileOptions(None, header=True)).columns
    assert {name: list(each) for name, each in found.items()} == {"a_x0020_b": cells}


def arff(path, kind, row, classes="pq"):
    head = f"@relation r\n@attribute c {kind}\n@attribute y {{{','.join(classes)}}}\n@data\n"
    lines = (row.format(10 + n**2 % 7, classes[n % 2]) + "\n" for n in range(12))
    path.write_text(head + "".join(lines))
    return read_table(path, FileOptions())


@pytest.mark.parametrize(
    ("form", "cell", "moment"),
    [
        ('"yy-MM-dd"', "15-11-{}", "2015-11-10"),
        ("MM/dd/yyyy", "03/{}/2024", "2024-03-10"),
        ("yyyyMMdd", "202403{}", "2024-03-10"),
        ("'dd.MM.yy hh:mm a'", "'{}.03.51 02:30 PM'", "1951-03-10T14:30"),
        ("\"yyyy-MM-dd'T'HH:mm:ssZ\"", "2024-03-{}T09:00:00+0200", "2024-03-10T09:00"),
        ("", "2024-03-{}T09:00:00", "2024-03-10T09:00"),
    ],
)
def test_arff_dates_follow_their_declared_format(path, form, cell, moment):
    days = values_of(arff(path, f"date {form}", cell + ",{}").table)["c"]
    assert days[0] == pytest.approx(np.datetime64(moment, "m").astype(int) / 1440, abs=1e-6)


@pytest.mark.parametrize("row", ["{}\t{}", "{} {}", "{},{}%it's", "{},{},", "{{0 {}, 1 {}}} % x"])
def test_arff_has_several_separators_and_comments(path, row):
    table = arff(path, "numeric", row)
    assert (list(encoded(table)[:3, 0]), list(table.labels[:2])) == ([10, 11, 14], ["p", "q"])


@pytest.mark.parametrize("row", ["{},{}, {{5}}", "{} {} {{5}}", "{{0 {}, 1 {}}}, {{5}}"])
def test_arff_rows_have_weights(path, row):
    table = arff(path, "numeric", row)
    assert (table.label, tuple(values_of(table.table)), set(table.weights)) == ("y", ("c",), {5})


@pytest.mark.parametrize("classes", ["bB", ("1", "01"), ("10%", "20%")])
def test_arff_values_are_as_declared(path, classes):
    assert set(arff(path, "numeric", "{},{}", classes).labels) == set(classes)


def test_a_bad_line_of_libsvm_is_named(rows):
    with pytest.raises(ValueError, match=r"line 6 .*'1 2:x'"):
        rows("1 1:2\n" * 5 + "1 2:x\n" + "0 2:1\n" * 7)


def test_the_other_rows_do_not_change_what_a_date_means(path):
    path.write_text("day\n13/01/2024\n20/12/2024\n")
    metric = learned(read_table(path, FileOptions(None)))

    def days(*cells):
        return metric.transform(pd.DataFrame({"day": cells}))[:, 0]

    def from_file(*cells, **options):
        path.write_text("\n".join(["day", *cells]))
        [batch] = streamed(path, metric, FileOptions(None, **options))
        return batch.rows.numbers()[:, 0]

    september, march = days("2024-09-03", "2024-03-09")
    american = "03/09/2024", "03/25/2024", "03/26/2024", "03/27/2024"
    for read in days, from_file:
        assert read("03/09/2024")[0] == read("03/09/2024", "25/03/2024")[0] == september
        assert read("03/25/2024")[0] == march + 16
        with pytest.raises(ValueError, match=r"'03/25/2024' is not in the order dmy of the fit"):
            read(*american[:2])
    with pytest.raises(ValueError, match="convert the column"):
        days(*american)
    assert from_file(*american)[0] == from_file(*american[:2], dates="mdy")[0] == march


def test_a_long_cell_that_is_nearly_a_vector_ends(path):
    path.write_text("v,x\n" + "".join(f'"[{"123456, " * 60}{n}x]",{n**2}\n' for n in range(5)))
    assert len(read_table(path, FileOptions(None)).table) == 5
