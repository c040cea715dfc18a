"""Metric's maths, and its file."""

import copy
import json
import math
import pickle
from dataclasses import FrozenInstanceError, fields
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import nearfar as nf
from nearfar.encoding.columns.number import NumberColumn
from nearfar.encoding.encoding import Encoding

VERSION_1 = Path(__file__).parent / "data" / "version-1.npz"
rng = np.random.default_rng(0)
L, CENTER, A, B = (rng.normal(size=shape) for shape in [(2, 3), 3, (5, 3), (5, 3)])
METRIC = nf.Metric(L, center=CENTER, squared_threshold=4.0, feature_names=["a", "b", "c"])


def assert_same(left, right):
    for field in fields(left):
        assert_array_equal(getattr(left, field.name), getattr(right, field.name), strict=True)


def rewritten(tmp_path, **changes):
    with np.load(VERSION_1) as archive:
        entries = dict(archive) | changes
    path = tmp_path / "changed.npz"
    np.savez(path, **{name: value for name, value in entries.items() if value is not None})
    return path


def test_methods_agree_with_the_definition():
    squares = np.array([[(a - b) @ L.T @ L @ (a - b) for b in B] for a in A])
    assert_allclose(METRIC.matrix, sum(np.outer(row, row) for row in L))
    assert_allclose(METRIC.transform(A), [L @ (a - CENTER) for a in A])
    assert_allclose(METRIC.pairwise(A, B, squared=True), squares)
    assert_allclose(METRIC.pairwise(A, B), np.sqrt(squares))
    assert_allclose(METRIC.distance(A, B, squared=True), np.diag(squares))
    assert_allclose(METRIC.distance(A, B), np.sqrt(np.diag(squares)))
    assert_array_equal(METRIC.predict_pairs(A, B), np.diag(squares) < 4)
    assert_array_equal(np.diag(METRIC.pairwise(A)), 0)


def test_normalize_gives_unit_rows_and_leaves_zero_alone():
    metric = nf.Metric(np.eye(2), normalize=True)
    assert_allclose(metric.transform([[3, 4], [0, 0]]), [[0.6, 0.8], [0, 0]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nf.Metric([1.0, 2.0]), "must be a matrix"),
        (lambda: nf.Metric([[math.nan]]), "must be finite"),
        (lambda: nf.Metric(L, center=[0]), "center must have shape"),
        (lambda: nf.Metric(L, squared_threshold=-1), ">= 0"),
        (lambda: nf.Metric(L, feature_names=["a"]), "must name 3"),
        (lambda: nf.Metric(L, encoding=Encoding((NumberColumn("a", 0),))), "must produce 3"),
        (lambda: nf.Metric(L).predict_pairs(A, B), "no threshold"),
        (lambda: METRIC.transform([[1, 2]]), r"shape \(n, 3\)"),
        (lambda: METRIC.transform([[1, math.nan, 3]]), "NaN in column 'b'"),
        (lambda: METRIC.transform(A * 1j), "complex"),
        (lambda: METRIC.distance(A, B[:1]), "row by row"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_it_is_immutable_even_after_copying(duplicate):
    original = nf.load(VERSION_1)
    copied = duplicate(original)
    assert_same(copied, original)
    for metric in (original, copied):
        with pytest.raises(FrozenInstanceError):
            metric.normalize = True
        for array in (metric.components, metric.center):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 0


def test_it_does_not_share_the_callers_array():
    components = np.ones((1, 2))
    metric = nf.Metric(components)
    components[:] = 0
    assert_array_equal(metric.components, [[1, 1]])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_saved_metric_checks_feature_names(tmp_path, frame):
    METRIC.save(tmp_path / "model.npz")
    metric = nf.load(tmp_path / "model.npz")
    assert_allclose(
        metric.transform(frame(dict(zip("abc", A.T, strict=True)))), metric.transform(A)
    )
    for names, message in [("cba", "another order"), ("abz", r"missing \['c'\]")]:
        with pytest.raises(ValueError, match=message):
            metric.transform(frame(dict(zip(names, A.T, strict=True))))


@st.composite
def metrics(draw):
    finite = st.floats(allow_nan=False, allow_infinity=False)
    height, width = draw(st.integers(1, 3)), draw(st.integers(1, 3))
    # NumPy's text arrays drop NULs from the end of a string.
    text = st.text(st.characters(exclude_characters="\0"), max_size=5)
    names = draw(st.lists(text, min_size=width, max_size=width))
    encoding = Encoding(tuple(NumberColumn(name, draw(finite)) for name in names))
    return nf.Metric(
        draw(arrays(float, (height, width), elements=finite)),
        center=draw(st.none() | arrays(float, width, elements=finite)),
        squared_threshold=draw(st.none() | st.floats(min_value=0)),
        normalize=draw(st.booleans()),
        feature_names=draw(st.sampled_from([None, names])),
        encoding=draw(st.sampled_from([None, encoding])),
    )


@settings(derandomize=True, deadline=None, max_examples=40)
@given(metric=metrics())
def test_save_and_load_change_nothing(tmp_path_factory, metric):
    path = tmp_path_factory.getbasetemp() / "a name without an extension"
    metric.save(path)
    assert_same(nf.load(path), metric)


def test_numpy_alone_reads_the_file(tmp_path):
    metric = nf.load(VERSION_1)
    metric.save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz", allow_pickle=False) as archive:
        entries = dict(archive)
    assert_allclose((A - entries["center"]) @ entries["components"].T, metric.transform(A))
    assert json.loads(str(entries["encoding"]))["columns"][0]["fill"] == 2.5


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch, failure):
    def write_half(stream, *_, **__):
        stream.write(b"PK")
        raise failure

    path = tmp_path / "model.npz"
    path.write_bytes(b"old")
    monkeypatch.setattr(np.lib.format, "write_array", write_half)
    with pytest.raises(failure):
        METRIC.save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_truncated_file_is_refused(tmp_path):
    content, path = VERSION_1.read_bytes(), tmp_path / "model.npz"
    for length in [*range(0, len(content), 13), len(content) - 1]:
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match="truncated"):
            nf.load(path)


def test_a_damaged_byte_is_refused_or_harmless(tmp_path):
    content, path, original = VERSION_1.read_bytes(), tmp_path / "model.npz", nf.load(VERSION_1)
    directory = content.index(b"PK\x01\x02")
    for place in [*range(0, directory, 17), *range(directory, len(content))]:
        path.write_bytes(content[:place] + bytes([content[place] ^ 0xFF]) + content[place + 1 :])
        try:
            metric = nf.load(path)
        except ValueError as error:
            assert "nearfar model file" in str(error)
        else:
            assert_same(metric, original)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": None}, "not a nearfar model"),
        ({"format": "other"}, "not a nearfar model"),
        ({"version": 4, "components": None}, "version 4.*newer nearfar"),
        ({"encoding": '{"columns": [{"kind": "hologram"}]}'}, "'hologram'.*newer nearfar"),
        ({"encoding": "{"}, "damaged"),
        ({"encoding": "[]"}, "damaged"),
        ({"version": None}, "damaged"),
        ({"center": None}, "damaged"),
        ({"components": np.ones(3)}, "damaged"),
        ({"components": np.array([{}], dtype=object)}, "damaged"),
    ],
)
def test_foreign_newer_and_incomplete_archives_are_refused(tmp_path, changes, message):
    with pytest.raises(ValueError, match=message):
        nf.load(rewritten(tmp_path, **changes))


@pytest.mark.parametrize("content", [b"a,b\n1,2\n", pickle.dumps(METRIC)], ids=["text", "pickle"])
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "model.npz").write_bytes(content)
    with pytest.raises(ValueError, match="not a nearfar model"):
        nf.load(tmp_path / "model.npz")


def test_a_version_1_file_loads_for_ever():
    """Users have files like this one: never write it again."""
    metric = nf.load(VERSION_1)
    assert_array_equal(metric.components, [[2, 0, 1], [0, 3, -1]])
    assert_array_equal(metric.center, [1, 0.5, 0.5])
    assert (metric.squared_threshold, metric.normalize) == (4, False)
    assert metric.feature_names == ("size", "colour=blue", "colour=red")
    frame = pd.DataFrame({"colour": ["Red", "green"], "id": [1, 2], "size": [3, None]})
    assert_array_equal(metric.transform(frame), [[4.5, -2], [2.5, -1]])
    assert_array_equal(metric.transform([[3, 0, 1]]), [[4.5, -2]])


def test_a_version_2_file_loads_for_ever():
    path = VERSION_1.with_name("version-2.npz")
    cells = {"size": 1.5, "weight": None, "colour": "red", "seen": "2024-02-01", "grade": "mid"}
    assert np.load(path)["version"] == 2
    mapped = nf.load(path).transform(pd.DataFrame([cells]))
    np.testing.assert_allclose(mapped, [[-1.3190403626169547, 2.005839797037257]])
