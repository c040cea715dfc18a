"""Every format gives the same table, whatever the file is called."""

import bz2
import gzip
import io
import lzma
import zipfile
from datetime import datetime

import numpy as np
import openpyxl
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file
from support import encoded, streamed, values_of

import nearfar as nf
from nearfar import Metric
from nearfar.tables.formats import open_source, zstd
from nearfar.tables.options import FileOptions
from nearfar.tables.training_file import read_table

X = np.random.default_rng(0).integers(-40, 40, size=(12, 3)) / 8
Y = np.arange(12) % 3
FRAME = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "y": Y})
CSV = FRAME.write_csv().encode()


def written(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def zipped(**members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return written(book.save)


def npz(**arrays):
    return written(lambda stream: np.savez(stream, **arrays))


def npy(array):
    return written(lambda stream: np.save(stream, array))


ARFF = b"% data\n@relation r\n@attribute a real\n@attribute\t'b'\tinteger\n@ATTRIBUTE c NUMERIC\n"
FILES = {
    "gzip": gzip.compress(CSV),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zstd": zstd.compress(CSV),
    "zip": zipped(**{"t.csv": CSV, "__MACOSX/._t.csv": b"\0"}),
    "parquet": written(FRAME.write_parquet),
    "parquet of lists": written(pl.DataFrame({"v": X.tolist(), "y": Y}).write_parquet),
    "xlsx": workbook(cover=[["Hello"]], data=[["Title"], [], FRAME.columns, *FRAME.rows()]),
    "arff": ARFF + b"@attribute y {0,1,2}\n@data\n" + CSV.split(b"\n", 1)[1],
    "libsvm": written(lambda stream: dump_svmlight_file(X, Y, stream, zero_based=False)),
    "libsvm from 0": written(lambda stream: dump_svmlight_file(X, Y, stream)),
    "npy": npy(np.column_stack([X, Y])),
    "npy in gzip": gzip.compress(npy(np.asfortranarray(np.column_stack([X, Y])))),
    "npy of records": npy(FRAME.to_numpy(structured=True)),
    "npz": npz(y=Y, X=X.astype(np.float16)),
}


@pytest.fixture
def save(tmp_path):
    def save(content, name="data[1]*.txt"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


def stream(path, table):
    encoding = table.table.learn(for_metric=False).encoding
    metric = Metric(np.eye(len(encoding.outputs)), encoding=encoding)
    [batch] = streamed(path, metric, FileOptions(None))
    return batch


@pytest.mark.parametrize("kind", FILES)
def test_every_format_gives_the_same_rows_whole_and_streamed(save, kind):
    path = save(FILES[kind])
    table = read_table(path, FileOptions())
    assert_array_equal(encoded(table), X)
    assert list(table.labels) == list(map(str, Y))
    batch = stream(path, table)
    assert_array_equal(batch.rows.numbers(), X)
    assert list(batch.others[table.label]) == list(table.labels)


@pytest.mark.parametrize("kind", ["npy", "npz", "libsvm", "libsvm from 0", "xlsx", "parquet"])
def test_a_metric_from_one_format_reads_another(save, kind):
    for training in (CSV, FILES["npz"], FILES["libsvm from 0"]):
        table = read_table(save(training), FileOptions())
        if training is CSV or kind not in ("npy", "xlsx", "parquet"):
            assert_array_equal(stream(save(FILES[kind]), table).rows.numbers(), X)


@pytest.mark.parametrize(
    "kind", [kind for kind in FILES if not kind.startswith(("libsvm", "arff"))]
)
def test_a_truncated_file_is_named(save, kind):
    with pytest.raises(ValueError, match=r"cut\.bin cannot be read as"):
        read_table(save(FILES[kind][:-30], "cut.bin"), FileOptions())


def test_a_sparse_file_keeps_its_columns_when_some_are_all_zeros(save):
    for kind, line in (("libsvm", b"1 2:5\n"), ("libsvm from 0", b"1 1:5\n")):
        table = read_table(save(FILES[kind]), FileOptions("1"))
        assert_array_equal(stream(save(line), table).rows.numbers(), [[0, 5, 0]])


def test_arff_keeps_quotes_gaps_and_sparse_rows(save):
    content = r"""@relation 'a b'
        @attribute 'its size' integer
        @attribute note string
        @attribute kind{'big, red',"o'k",7}
        @data
        1.5, 'it\'s "żółw"', "o'k"
        % a comment
        ?,'?',? % and another
        {1 'a\tb', 2 7}
        {0 -2, 1 ?}
    """
    with open_source(save(content.encode()), FileOptions()) as source:
        [block] = source.blocks
    assert (source.names, source.categorical) == (("its size", "note", "kind"), ("kind",))
    assert_array_equal(block.columns[0], [1.5, np.nan, 0, -2])
    assert list(block.columns[1]) == ['it\'s "żółw"', "?", "a\tb", ""]
    assert list(block.columns[2]) == ["o'k", "", "7", "big, red"]


def test_the_labels_of_an_array_can_be_in_a_second_file(save):
    names = np.array(["big cat", "dog, small", "emu"])[Y]
    text = "\n".join(names).encode()
    for content in (npy(names), text, b"animal\n" + text):
        table = read_table(save(npy(X)), FileOptions(str(save(content, "labels"))))
        assert list(table.labels) == list(names)
        assert_array_equal(encoded(table), X)
    with pytest.raises(ValueError, match=r"has 5 labels, but .* has 12 rows"):
        read_table(save(npy(X)), FileOptions(str(save(npy(Y[:5]), "labels"))))


def test_arrays_and_sheets_are_chosen_by_name(save):
    path = save(npz(X_train=X, y_train=Y, X_test=X[:6], y_test=Y[:6], row=np.arange(12) * 7))
    assert len(read_table(path, FileOptions("y_test")).table) == 6
    table = read_table(path, FileOptions("y_train", sheet="X_train", id="row"))
    assert (len(values_of(table.table)), table.ids[2]) == (3, "14")
    rows = [FRAME.columns, *FRAME.rows()]
    book = save(workbook(first=rows, second=rows[:7]), "book")
    assert "--sheet reads 'second'" in read_table(book, FileOptions()).notes[0]
    assert len(read_table(book, FileOptions(sheet="Second")).table) == 6


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (npz(A=X, B=X, y=Y), {"label": "y"}, "several matrices.*--sheet"),
        (npz(X=X, y=Y, z=Y), {}, "name 'y' or 'z'"),
        (npz(X=X, y=Y[:5]), {"label": "y"}, "one label for each of the 12 rows"),
        (npz(X=X, y=Y.astype(object)), {"label": "y"}, "Python objects"),
        (npy(X.astype(object)), {}, "Python objects"),
        (npy(np.ones((3, 4, 4))), {}, r"shape \(3, 4, 4\)"),
        (npy(X * 1j), {}, "complex"),
        (zipped(a=CSV, b=CSV), {}, "'a', 'b'.*--sheet"),
        (FILES["xlsx"], {"sheet": "dta"}, "did you mean 'data'"),
        (CSV, {"sheet": "data"}, "no sheets"),
        (b"1 1:2 99999999:1\n", {}, "the limit is"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_doubt_about_a_format_names_the_cause(save, content, options, message):
    with pytest.raises(ValueError, match=message):
        read_table(save(content), FileOptions(**options))


def test_typed_dates_gaps_and_long_ids_match_their_text(save):
    frame = pl.DataFrame(
        {
            "day": [datetime(2024, 1, 5, 6), None, datetime(2023, 12, 31), datetime(2020, 2, 2)],
            "size": [1, 5, None, 2],
            "open": [True, False, None, True],
            "y": ["a", "b", None, "a"],
        }
    )
    expected = read_table(save(frame.write_csv().encode()), FileOptions())
    arff = (
        b'@relation r\n@attribute day date "yyyy-MM-dd"\n@attribute size numeric\n'
        b"@attribute open {true,false}\n@attribute y string\n@data\n"
    ) + frame.write_csv(include_header=False, null_value="?").encode()
    zoned = frame.with_columns(pl.col("day").dt.replace_time_zone("Asia/Tokyo"))
    book = workbook(data=[frame.columns, *frame.rows()])
    for content in (written(frame.write_parquet), written(zoned.write_parquet), book, arff):
        file = read_table(save(content), FileOptions())
        encoding, rows = file.table.learn(for_metric=False).encoding, encoded(file)
        assert encoding == expected.table.learn(for_metric=False).encoding
        assert_array_equal(rows, encoded(expected))
    assert_array_equal(nf.Metric(np.eye(4), encoding=encoding).transform(zoned), encoded(expected))
    long = frame.with_columns(key=pl.Series([2**62 + 1, None, 3, 4]))
    table = read_table(save(written(long.write_parquet)), FileOptions("y", id="key"))
    assert list(table.ids) == [str(2**62 + 1), "", "3", "4"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1", "1 values for 2"),
        ("1,x,2", "3 values for 2"),
        ("1,z", "'z' is not among"),
        ("one,x", "'one'"),
        ("1,'x", "quote is not closed"),
        ("{2 5}", "no attribute number 2"),
    ],
)
def test_a_bad_line_of_arff_is_named(save, line, message):
    content = f"@relation r\n@attribute a real\n@attribute b {{x, y}}\n@data\n1,x\n\n{line}\n"
    with pytest.raises(ValueError, match=f"line 7: .*{message}"):
        read_table(save(content.encode()), FileOptions())
