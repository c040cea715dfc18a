"""Pairs and triplets files name the rows that their writer meant, or the line at fault."""

import numpy as np
import pytest

from nearfar.encoding.cells import Cells
from nearfar.encoding.table import Table
from nearfar.tables.constraints import read_pairs, read_triplets
from nearfar.tables.options import FileOptions
from nearfar.tables.training_file import TrainingFile


@pytest.fixture
def read(tmp_path):
    def read(reader, content, ids=None):
        (tmp_path / "file").write_text(content)
        ids = ids and np.array(ids, dtype=object)
        table = Table.read([Cells("x", np.arange(4.0))], ".", FileOptions(), {})
        return reader(tmp_path / "file", TrainingFile(table, ids=ids))

    return read


@pytest.mark.parametrize(
    "content",
    [
        "1,2,1\n3,4,0\n",
        "1 2 +1\n3 4 -1\n",
        "a;b;same\r\n1;2;TRUE\r\n\r\n3;4;No\r\n",
        "i\tj\tkind\n1.0\t2.0\tmust-link\n3.0\t4.0\tnot similar\n",
        "a,b,different\n1,2,0\n3,4,1\n",
        "label,a,b\n1,1,2\n0,3,4\n",
        ",a,b,similar\n0,1,2,yes\n1,3,4,no\n",
    ],
)
def test_pairs_as_people_write_them(read, content):
    pairs = read(read_pairs, content)
    assert (pairs.indices.tolist(), pairs.similar.tolist()) == ([[0, 1], [2, 3]], [True, False])


def test_rows_by_id_and_pairs_without_a_third_column(read):
    pairs = read(read_pairs, "left,right\n007,7\nann,A-1\n", ["A-1", "7", "007", "Ann"])
    assert (pairs.indices.tolist(), pairs.similar.tolist()) == ([[2, 1], [3, 0]], [True, True])


@pytest.mark.parametrize(
    "content", ["1,2,4\n", "anchor,near,far\n1,2,4\n", "negative,anchor,positive\n4,1,2\n"]
)
def test_triplets(read, content):
    assert read(read_triplets, content).indices.tolist() == [[0, 1, 3]]


@pytest.mark.parametrize(
    ("reader", "content", "ids", "message"),
    [
        (read_pairs, "0,1\n", None, "Line 1 .*no row 0.*from 1 to 4"),
        (read_pairs, "a,b\n1,2\n1,5\n", None, "Line 3 .*no row 5"),
        (read_pairs, "1,2\n1,x\n", None, "Line 2 .*'x' is not a row number.*--id"),
        (read_pairs, "1,2,yes\n1,3,maybe\n", None, "Line 2 .*'maybe' does not say"),
        (read_pairs, "1,2,4\n1,3,2\n2,3,no\n", None, "Line 3 .*'no' is not a number"),
        (read_pairs, "1,2,1\n1,3,\n", None, "Line 2 .*'' does not say"),
        (read_pairs, "A8,A9\nA1,A2\n", ["A1", "A2", "A3", "A4"], "Line 1 .*'A8' is not in"),
        (read_pairs, "A1,A2\n", ["A1", "A2", "A2", "A4"], "'A2' is the ID of 2 rows"),
        (read_pairs, "a,b\n", None, "no data rows"),
        (read_triplets, "1,2\n", None, "2 columns, but a triplets file has 3"),
    ],
)
def test_a_wrong_line_is_named(read, reader, content, ids, message):
    with pytest.raises(ValueError, match=message):
        read(reader, content, ids)
