"""Programs written for a release keep working, and what it stored still opens."""

import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from released import pin, pin_pickles, pin_predictors, pin_vectors
from sklearn.base import clone

import nearfar as nf
from nearfar.cli import main

RELEASE = Path(pin.__file__).with_name("0.1.0")
PICKLES = zipfile.Path(RELEASE / "pickles.zip")
NOW_AUTO = {
    ("nearfar:NCA", "scale"),
    ("nearfar:NCA", "regularization"),
    ("nearfar:LMNN", "n_passes"),
}


def test_names_parameters_and_flags_remain():
    then, now = json.loads((RELEASE / "interface.json").read_text()), pin.interface()
    for command, flags in then["commands"].items():
        assert set(flags) <= set(now["commands"][command]), command
    for name, old in then["names"].items():
        new = now["names"][name]
        if old is not None:
            by_place = [each for each in old if each[1].startswith("POSITIONAL")]
            assert new[: len(by_place)] == by_place, name
            # Such a default is 'auto', and the old one can still be asked for.
            old = [[*each[:2], "'auto'"] if (name, each[0]) in NOW_AUTO else each for each in old]
            assert all(each in new for each in old), name
            assert all(each in old or each[2] is not None for each in new), name


@pytest.mark.parametrize("name", [entry.name for entry in PICKLES.iterdir()])
def test_a_pickle_gives_the_same_numbers_and_goes_on_learning(name):
    with (PICKLES / name).open("rb") as stream:
        stored, (attributes, expected) = pickle.load(stream), pickle.load(stream)
    assert all(hasattr(stored, attribute) for attribute in attributes)
    found = pin.numbers(name, pickle.loads(pickle.dumps(stored)))
    assert found.keys() == expected.keys()
    for key, tolerance in {"mapped": 1e-9, "chances": 1e-9, "later": 0.02, "iterations": 2}.items():
        if key in expected:
            np.testing.assert_allclose(found[key], expected[key], atol=tolerance, rtol=1e-3)
    if isinstance(stored, tuple(getattr(nf, each) for each in ("LLML", "LRMLMR", "AutoMetric"))):
        refitted = clone(stored).fit(pin.X, pin.y)
        assert set(attributes) - {"feature_names_in_"} <= set(dir(refitted))


def test_a_pickle_opens_before_nearfar_is_imported(tmp_path):
    (tmp_path / "old").write_bytes((PICKLES / "SHLML, fitted, streaming").read_bytes())
    code = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb')).transform([[0, 0, 0, 0]])"
    subprocess.run([sys.executable, "-c", code, tmp_path / "old"], check=True)


def test_a_model_of_the_command_reads_its_table(tmp_path):
    model, data, expected = RELEASE / "model.npz", RELEASE / "table.csv", RELEASE / "mapped.npy"
    assert main(["transform", str(model), str(data), "-o", str(tmp_path / "now.npy")]) == 0
    np.testing.assert_allclose(np.load(tmp_path / "now.npy"), np.load(expected), atol=1e-9)
    for metric in nf.load(model), pickle.loads((RELEASE / "metric.pickle").read_bytes()):
        np.testing.assert_allclose(
            metric.transform(pd.read_csv(data)), np.load(expected), atol=1e-9
        )


@pytest.fixture(params=["file", "pickle"])
def stored(request, name):
    if request.param == "file":
        return nf.load(pin_pickles.DATA / f"{name}.npz")
    return pickle.loads(zipfile.Path(pin_pickles.PICKLES, name).read_bytes())


@pytest.mark.parametrize("name", ["classifier", "regressor", "index"])
def test_a_saved_predictor_or_index_gives_its_stored_answers(name, stored):
    expected = json.loads((pin_predictors.DATA / "answers.json").read_text("utf-8"))[name]
    found = pin_predictors.answers(stored)
    assert found.keys() == expected.keys()
    for key, values in expected.items():
        if np.asarray(values).dtype.kind == "f":
            np.testing.assert_allclose(found[key], values, rtol=1e-6, atol=1e-7, err_msg=key)
        else:
            assert found[key] == values, key


@pytest.mark.parametrize("name", pin_vectors.NAMES)
def test_a_saved_model_of_vectors_gives_its_stored_answers(name, stored):
    expected = np.load(pin_vectors.DATA / "vector-answers.npz")[name]
    np.testing.assert_allclose(pin_vectors.answers(name, stored), expected, rtol=1e-6, atol=1e-7)
