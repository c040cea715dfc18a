"""The command writes the vectors and codes that Python gives."""

import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearfar as nf
from nearfar.adapter.adaptation import Adaptation
from nearfar.cli import main

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def run(line):
    return main(line.split())


@pytest.fixture
def X(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = rng.normal(size=(40, 12))
    nf.Metric(rng.normal(size=(10, 12)), normalize=True).save("metric.npz")
    adaptation = Adaptation(rng.normal(size=(12, 12)) / 9, X[:3] / 9, X[3:6], 4.0)
    nf.QueryAdapter()._commit(adaptation, [{"name": "both", "chosen": True}], 12).save("a.npz")
    np.save("X.npy", X)
    np.savetxt("X.csv", X, delimiter=",")
    pq.write_table(pa.table({"id": [f"q{n}" for n in range(40)], "v": list(X)}), "X.parquet")
    return X


def listed(path):
    table = pq.read_table(path)
    assert table.column_names == ["id", "v"]
    return np.stack(table["v"].to_numpy())


@pytest.mark.parametrize("precision", ["bits", "int8"])
def test_codes_are_those_of_python(X, precision):
    assert run(f"quantize metric.npz X.npy --precision {precision} -o small.npz") == 0
    codes = nf.Quantizer(nf.load("metric.npz"), X, precision).transform(X)
    assert run("transform small.npz X.csv -o Z.npy") == 0
    assert run("transform small.npz X.parquet --vector v -o Z.parquet") == 0
    assert run("transform small.npz X.npy -o Z.csv") == 0
    for written in np.load("Z.npy"), listed("Z.parquet"):
        assert_array_equal(written, codes, strict=True)
    assert_array_equal(np.loadtxt("Z.csv", int, delimiter=",", skiprows=1), codes)


@pytest.mark.parametrize("model", ["metric.npz", "a.npz"])
def test_floats(X, model):
    Z = nf.load(model).transform(X)
    assert run(f"transform {model} X.csv -o Z.npy") == 0
    assert_allclose(np.load("Z.npy"), Z, strict=True)
    assert run(f"transform {model} X.npy --float32 -o Z.npy") == 0
    assert run(f"transform {model} X.parquet --float32 --vector v -o Z.parquet") == 0
    for written in np.load("Z.npy"), listed("Z.parquet"):
        assert_allclose(written, Z.astype(np.float32), rtol=1e-6, strict=True)


def test_an_adapter_exports_to_onnx(X):
    assert run("export a.npz -o a.onnx") == 0
    Z = onnxruntime.InferenceSession("a.onnx").run(["Z"], {"X": X.astype(np.float32)})[0]
    assert_allclose(Z, nf.load("a.npz").transform(X), atol=1e-5)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("transform metric.npz X.npy --vector v -o Z.csv", "end its name in .parquet"),
        ("transform small.npz X.npy --float32 -o Z.npy", "leave out --float32"),
        ("transform huge.npz X.npy --float32 -o Z.npy", "too large for float32"),
        ("export small.npz -o small.onnx", "is a quantizer"),
        ("export a.npz -o a.faiss", "only to ONNX"),
        ("quantize a.npz X.npy -o b.npz", "is a query adapter"),
    ],
)
def test_errors_name_the_cause(X, line, cause, capsys):
    nf.Quantizer(nf.load("metric.npz"), X, "int8").save("small.npz")
    nf.Metric(1e50 * np.eye(12)).save("huge.npz")
    assert run(line) == 1
    assert cause in " ".join(capsys.readouterr().err.split())
