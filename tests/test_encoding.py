"""Frames are encoded as the training file was."""

import json
from dataclasses import replace
from datetime import UTC, date, datetime

import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from nearfar.encoding.columns.category import CategoryColumn
from nearfar.encoding.columns.date import DateColumn
from nearfar.encoding.columns.number import NumberColumn
from nearfar.encoding.dates import parse_date
from nearfar.encoding.encoded import Encoded
from nearfar.encoding.encoding import Encoding
from nearfar.encoding.frames import Frame
from nearfar.encoding.text import MISSING
from nearfar.encoding.unusual import UnusualCells
from nearfar.storage.parts import NewerFormatError, from_data, from_json

ENCODING = Encoding(
    (NumberColumn("size", 2.5), CategoryColumn("colour", ("1", "red"))), (*MISSING, "-999")
)
frames = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])


def parsed(text):
    return from_data(from_json(text, {}))


def encode(encoding, frame):
    return Encoded(encoding, encoding.read_frame(Frame(frame), UnusualCells())).numbers()


@frames
def test_columns_are_found_by_name_filled_and_one_hot(frame):
    data = {
        "colour": [" Red", "unseen", None, "1.0"],
        "extra": ["a", "b", "c", "d"],
        "Size ": [1.0, None, -999.0, 4.0],
    }
    expected = [[1, 0, 1], [2.5, 0, 0], [2.5, 0, 0], [4, 1, 0]]
    assert_array_equal(encode(ENCODING, frame(data)), expected)


@frames
def test_the_type_that_a_reader_gave_a_column_does_not_matter(frame):
    data = {"size": ["1.5", "?", "-999"], "colour": [1, None, 2]}
    assert_array_equal(encode(ENCODING, frame(data)), [[1.5, 1, 0], [2.5, 0, 0], [2.5, 0, 0]])


def test_nullable_pandas_columns_are_read_and_not_modified():
    frame = pd.DataFrame({"size": [1, None], "colour": ["red", None]}).convert_dtypes()
    assert_array_equal(encode(ENCODING, frame), [[1, 0, 1], [2.5, 0, 0]])
    assert frame["size"].isna().tolist() == [False, True]


@frames
def test_a_wrong_frame_is_refused_by_column(frame):
    with pytest.raises(ValueError, match="1 column that X lacks: 'colour'"):
        encode(ENCODING, frame({"size": [1.0]}))
    with pytest.raises(ValueError, match="Row 0, column 'size': 'big' is not a plain number"):
        encode(ENCODING, frame({"size": ["big"], "colour": ["red"]}))


def test_case_can_matter():
    encoding = Encoding((CategoryColumn("gene", ("Aa", "aa")),), match_case=True)
    assert_array_equal(
        encode(encoding, pd.DataFrame({"gene": ["aa", "Aa", "AA"]})), [[0, 1], [1, 0], [0, 0]]
    )


def test_json_round_trip():
    assert parsed(ENCODING.to_json()) == ENCODING


def test_an_unknown_kind_is_from_a_newer_release():
    stored = json.loads(ENCODING.to_json())
    stored["columns"].append({"kind": "hologram", "name": "day"})
    with pytest.raises(NewerFormatError, match="'hologram'"):
        parsed(json.dumps(stored))


DAY = date(2024, 3, 15).toordinal() - date(1970, 1, 1).toordinal()
DATED = Encoding((DateColumn("day", 7.0),), decimal=",", file_columns=("day", "y"), label="y")


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        *[(text, 0) for text in ("2024-03-15", "2024/3/15", "20240315", "15.03.2024", "15/3/24")],
        *[(text, 0) for text in ("15-Mar-24", "15MAR2024", "Friday, March 15th, 2024")],
        ("2024-03-15T18:00:00Z", 18),
        ("2024-03-15 23:30:00+05:30", 18),
        ("2024-03-15 18:00:00 UTC", 18),
        ("15 March 2024 13:00 -0500", 18),
        ("15/03/2024 6:00 PM", 18),
        ("Mar 15, 2024, 12:00 a.m.", 0),
        ("2024-03", -14 * 24),
    ],
)
def test_every_spelling_of_a_date_is_the_same_number(text, hours):
    assert parse_date(text, "dmy") == DAY + hours / 24


@pytest.mark.parametrize("text", ["2024-02-30", "March", "12", "1.5", "2024-03-15 25:00", "1/2/24"])
def test_a_date_is_never_guessed(text):
    assert parse_date(text, None) is None


@frames
@pytest.mark.parametrize(
    "cell",
    [date(2024, 3, 15), datetime(2024, 3, 15), datetime(2024, 3, 15, tzinfo=UTC), "3/15/2024"],
)
def test_datetime_and_text_columns_are_alike(frame, cell):
    assert_array_equal(encode(DATED, frame({"day": [cell, None]})), [[DAY], [7]])


@frames
def test_doubtful_dates_follow_the_training_file_or_are_refused(frame):
    doubtful = frame({"day": ["01/03/2024"]})
    assert encode(Encoding((DateColumn("day", 0, "dmy"),)), doubtful) == DAY - 14
    with pytest.raises(ValueError, match=r"'01/03/2024'.*day or the month first"):
        encode(DATED, doubtful)
    with pytest.raises(ValueError, match="'1710460800' is not a date"):
        encode(DATED, frame({"day": [1710460800]}))


@frames
def test_text_has_the_decimal_mark_of_the_training_file(frame):
    encoding = Encoding((NumberColumn("x", 0),), decimal=",")
    assert_array_equal(encode(encoding, frame({"x": ["1,5", "1.250"]})), [[1.5], [1250]])
    assert_array_equal(encode(encoding, frame({"x": ["1.5", "1.250"]})), [[1.5], [1.25]])
    assert encode(replace(encoding, decimal="."), frame({"x": ["1,250"]})) == 1250
    mixed = pd.DataFrame({"x": ["1,5", 1.125]})
    assert_array_equal(encode(encoding, mixed), [[1.5], [1.125]])


def test_dates_and_the_layout_are_stored():
    assert parsed(DATED.to_json()) == DATED
