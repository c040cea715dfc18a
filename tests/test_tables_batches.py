"""A stream is read as the whole file would be, and its later batches as its first."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from support import encoded, streamed

from nearfar import Metric
from nearfar.encoding.unusual import UnusualCells
from nearfar.tables import layout
from nearfar.tables.options import FileOptions
from nearfar.tables.training_file import read_table

TRAINING = "code,size,colour,day,kind\nA1,1.5,red,2024-01-05,a\nA2,2.5,blue,2024-01-07,b\n"
TRAINING += "A3,6,red,2024-01-06,a\n"
PLAIN = Metric(np.eye(2))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(layout, "BLOCK_CELLS", 1)
    monkeypatch.setattr(layout, "_TOP_CELLS", 1)


@pytest.fixture
def batches(tmp_path):
    def batches(content, trained=TRAINING, label="last", unusual=None, **options):
        path = tmp_path / "table.csv"
        if isinstance(trained, str):
            path.write_text(trained)
            encoding = read_table(path, FileOptions(label)).table.learn(for_metric=False).encoding
            trained = Metric(np.eye(len(encoding.outputs)), encoding=encoding)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return streamed(path, trained, FileOptions(None, **options), unusual)

    return batches


def rows(batches):
    return np.vstack([batch.rows.numbers() for batch in batches])


def test_columns_are_matched_by_name_and_the_rest_is_carried(batches):
    [batch] = batches(
        "Day,no,colour,size\n6 Jan 2024,007,green,\n,1.50,RED,4\n",
        unusual=(unusual := UnusualCells()),
    )
    assert_array_equal(batch.rows.numbers(), [[2.5, 0, 0, 19728], [4, 0, 1, 19728]])
    assert {name: list(cells) for name, cells in batch.others.items()} == {"no": ["007", "1.50"]}
    assert (batch.n_filled, unusual.unseen) == (2, {"colour": 1})
    with pytest.raises(ValueError, match=r"lacks: 'colour'; did you mean 'color'"):
        next(batches("day,color,size\n2024-01-05,red,1\n"))


def test_one_row_of_missing_cells_is_a_row(batches):
    assert_array_equal(rows(batches("size,colour,day\nNA,,?\n")), [[2.5, 0, 0, 19728]])


def test_a_file_without_a_header_may_lack_the_label(batches):
    trained = "a,1,2,0\nb,3,5,0\na,4,7,0\nb,2,2,0\n"
    for content in ("a,8,9,0\na,6,7,0\n", "8,9,0\n6,7,0\n", "8,9\n6,7\n"):
        assert_array_equal(rows(batches(content, trained, label="1")), [[8, 9], [6, 7]])


def test_a_metric_from_python_is_matched_by_its_names_or_by_position(batches):
    named = Metric(np.eye(2), feature_names=("b", "a"))
    assert_array_equal(rows(batches("a,b,c\n1,2,3\n", named)), [[2, 1]])
    assert_array_equal(rows(batches("who,a,b\nAnn,1,2\nBo,3,4\n", PLAIN)), [[1, 2], [3, 4]])
    assert_array_equal(rows(batches("n,a,b\n7,1,2\n", PLAIN, id="n")), [[1, 2]])
    with pytest.raises(ValueError, match=r"3 columns and the metric reads 2.*--ignore"):
        rows(batches("n,a,b\n7,1,2\n", PLAIN))
    with pytest.raises(ValueError, match=r"Line 3, column 'b'.*no fill values"):
        rows(batches("a,b\n1,2\n3,\n", PLAIN))


@pytest.mark.parametrize("n_rows", [199, 200, 201, 202, 650])
def test_every_row_comes_once_and_as_in_the_whole_file(batches, tmp_path, n_rows):
    lines = [f"{row}{',5' * (row > 300)};{'ab'[row % 2]};{row % 3}" for row in range(n_rows)]
    content = "Title\nx;c;y\n" + "\n\n".join(lines).replace("7;", "70;") + "\nTotal;;\n"
    pieces = list(batches(content, content))
    assert_array_equal(rows(pieces), encoded(read_table(tmp_path / "table.csv", FileOptions())))
    assert len(rows(pieces)) == n_rows
    assert max(len(piece.rows.numbers()) for piece in pieces) <= 200
    assert sum(len(piece.notes) for piece in pieces) == 2


@pytest.mark.parametrize(
    ("early", "late", "message"),
    [
        ("1.5;2024-01-05", "big;2024-01-05", "column 'size': 'big'"),
        ("1,5;2024-01-05", "2.5;2024-01-05", "column 'size'.*decimal mark here is ','"),
        ("1.5;2024-01-05", "2,5;2024-01-05", r"column 'size'.*decimal mark here is '\.'"),
        ("1;2024-01-05", "1,234;2024-01-05", "column 'size'.*add --decimal"),
        ("1;13/01/2024", "1;01/13/2024", "column 'day'.*order dmy"),
        ("1;2024-01-05", "1;01/02/2024", "column 'day'.*--dates dmy"),
        ("1;2024-01-05", "1", "has 2 cells"),
        ("1;2024-01-05", '"1;2024-01-05', "quote"),
    ],
)
def test_a_late_cell_names_its_line_and_changes_nothing_earlier(batches, early, late, message):
    content = "colour;size;day\n" + f"red;{early}\r\n" * 1000 + f"\nred;{late}\n"
    stream = batches(content.encode("latin-1"))
    assert len(next(stream).rows) == 200
    with pytest.raises(ValueError, match=f"Line 1003.*{message}"):
        list(stream)


def test_what_an_early_batch_settled_holds_for_doubtful_cells(batches):
    content = "colour;size;day\nred;0,5;13/01/1970\n" + "red;1.250;01/02/1970\n" * 500
    assert_array_equal(rows(batches(content))[1:], [[1250, 0, 1, 31]] * 500)


def test_the_training_file_settles_what_a_new_file_cannot(batches):
    trained = "size;day;y\n1,5;13/01/1970;a\n2,5;14/01/1970;b\n"
    assert_array_equal(rows(batches("size;day\n1,250;01/02/1970\n", trained)), [[1.25, 31]])


def test_parquet_and_arrays_come_in_order_and_in_pieces(tmp_path):
    X = np.arange(600_000.0).reshape(-1, 2)
    np.save(tmp_path / "x.npy", X)
    pl.DataFrame(X).write_parquet(tmp_path / "x.parquet", row_group_size=70_000)
    for name in ("x.npy", "x.parquet"):
        pieces = list(streamed(tmp_path / name, PLAIN, FileOptions(None)))
        assert len(pieces) > 1
        assert_array_equal(rows(pieces), X)
