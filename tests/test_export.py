"""Exports give the library's neighbours, in the runtimes that they are for."""

import json

import faiss
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearfar as nf
from nearfar.cli import exporting, main
from nearfar.encoding.columns.number import NumberColumn
from nearfar.encoding.encoding import Encoding
from nearfar.export.faiss_index import faiss_index
from nearfar.export.onnx_graph import onnx_model

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(params=[False, True], ids=["linear", "unit length"])
def case(request, rng, tmp_path, monkeypatch):
    """A saved metric, and rows far from the origin."""
    monkeypatch.chdir(tmp_path)
    X = (rng.normal(size=(300, 6)) + 500).astype(np.float32)
    center = X.mean(axis=0, dtype=np.float64)
    metric = nf.Metric(rng.normal(size=(4, 6)), center=center, normalize=request.param)
    metric.save("model.npz")
    return metric, X


def run_onnx(model, X):
    return onnxruntime.InferenceSession(model).run(["Z"], {"X": X})[0]


def nearest(distances):
    return np.argsort(distances, axis=1)[:, :5]


def test_onnx_gives_the_same_neighbours(case):
    metric, X = case
    assert main(["export", "model.npz", "-o", "model.onnx"]) == 0
    onnx.checker.check_model("model.onnx", full_check=True)
    Z = run_onnx("model.onnx", X)
    assert_allclose(Z, metric.transform(X), atol=5e-6)  # X @ A + b would be 100 times worse
    found = nearest(np.linalg.norm(Z[:50, None] - Z[50:], axis=2))
    assert_array_equal(found, nearest(metric.pairwise(X[:50], X[50:])))
    stored = {entry.key: entry.value for entry in onnx.load("model.onnx").metadata_props}
    assert json.loads(stored["columns"]) == [f"column{number}" for number in range(1, 7)]


def test_faiss_gives_the_same_neighbours(case):
    metric, X = case
    assert main(["export", "model.npz", "-o", "model.faiss"]) == 0
    index = faiss.read_index("model.faiss")
    index.add(X[50:])
    squares, found = index.search(X[:50], 5)
    expected = metric.pairwise(X[:50], X[50:], squared=True)
    assert_array_equal(found, nearest(expected))
    assert_allclose(squares, np.sort(expected)[:, :5], atol=1e-4)


@pytest.mark.parametrize(("width", "offset"), [(6, 500), (5000, 1)])
def test_faiss_can_clone_the_index(rng, width, offset):
    X = (rng.normal(size=(20, width)) + offset).astype(np.float32)
    metric = nf.Metric(rng.normal(size=(4, width)) / width**0.5, center=X.mean(axis=0, dtype=float))
    stored = np.frombuffer(faiss_index(metric), np.uint8)
    assert len(stored) < 1e6
    index = faiss.clone_index(faiss.deserialize_index(stored))
    index.add(X)
    assert_allclose(index.index.reconstruct_n(0, 20), metric.transform(X), atol=1e-5)


def test_the_matrix_holds_all_of_the_map(case, capsys):
    metric, X = case
    assert main(["export", "model.npz", "-o", "matrix.csv", "--json"]) == 0
    table = pd.read_csv("matrix.csv", index_col="column")
    assert list(table.index) == json.loads(capsys.readouterr().out)["columns"]
    Z = (X - table.center.to_numpy()) @ table.filter(like="z").to_numpy()
    if table.unit_length.all():
        Z /= np.linalg.norm(Z, axis=1, keepdims=True)
    assert_allclose(Z, metric.transform(X), atol=1e-9)


def test_the_centre_itself_has_no_length_to_divide_by():
    metric = nf.Metric(np.eye(2), center=[1, 2], normalize=True)
    assert_array_equal(run_onnx(onnx_model(metric), np.float32([[1, 2]])), [[0, 0]])


@pytest.mark.parametrize("export", [onnx_model, faiss_index])
def test_what_float32_cannot_hold_is_named(export):
    names = ("size", "time")
    encoding = Encoding((NumberColumn("size", 0), NumberColumn("time", 1.7e9)))
    for known in ({"center": [0, 1.7e9], "feature_names": names}, {"encoding": encoding}):
        with pytest.warns(UserWarning, match=r"'time' has values near 1.7e\+09"):
            export(nf.Metric(np.eye(2), **known))
    assert export(nf.Metric(np.diag([1, 1e-7]), center=[0, 1.7e9]))  # its spread is large too
    for weight in (1e-60, 1e60):
        with pytest.raises(ValueError, match="'time' is beyond the range of float32"):
            export(nf.Metric(np.diag([1, weight]), feature_names=names))


@pytest.mark.parametrize("normalize", [False, True])
def test_float64_keeps_any_offset(rng, normalize):
    X = rng.normal(size=(20, 2)) + 1.7e9
    metric = nf.Metric(rng.normal(size=(2, 2)), center=X.mean(axis=0), normalize=normalize)
    assert_allclose(run_onnx(onnx_model(metric, float64=True), X), metric.transform(X), atol=1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "out.onnx"], "pip install '.[onnx]'"),
        (["-o", "out.bin", "--format", "faiss"], "pip install '.[faiss]'"),
        (["-o", "out.bin"], "Cannot tell the format"),
        (["-o", "out.csv", "--format", "onnx"], "does not suit"),
        (["-o", "out.faiss", "--float64"], "only in float32"),
        (["-o", "model.npz", "--format", "onnx"], "also an input"),
    ],
)
def test_refusals(tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(exporting, "find_spec", lambda name: None)
    nf.Metric([[1.0]]).save("model.npz")
    assert main(["export", "model.npz", *options]) == 1
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["model.npz"]
