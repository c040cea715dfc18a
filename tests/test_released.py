"""Programs written for a release keep working, and what it stored still opens."""

import json
import pickle
import pkgutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from released import pin, pin_fitted, pin_pickles, pin_predictors, pin_vectors
from sklearn.base import clone

import nearfar as nf
from nearfar.cli import main

FOLDERS = {name: Path(pin.__file__).with_name(name) for name in ("0.1.0", "0.2.0", "0.3.0")}
PICKLES = {name: zipfile.Path(folder / "pickles.zip") for name, folder in FOLDERS.items()}
FITTED = {name: zipfile.ZipFile(FOLDERS[name] / "fitted.zip") for name in ("0.2.0", "0.3.0")}
NOW_AUTO = {
    ("nearfar:NCA", "scale"),
    ("nearfar:NCA", "regularization"),
    ("nearfar:LMNN", "n_passes"),
}
each_release = pytest.mark.parametrize("release", FOLDERS)


@each_release
def test_names_parameters_and_flags_remain(release):
    then, now = json.loads((FOLDERS[release] / "interface.json").read_text()), pin.interface()
    for command, flags in then["commands"].items():
        assert set(flags) <= set(now["commands"][command]), command
    for name, old in then["names"].items():
        if name.endswith(".score_pairs"):  # the changelog gives the drop-in's new names
            continue
        if name not in now["names"] and name.endswith(".set_params"):  # it is inherited
            assert hasattr(pkgutil.resolve_name(name.removesuffix(".set_params")), "set_params")
            continue
        new = now["names"][name]
        if old is not None:
            old = [each for each in old if each[2] != "'deprecated'"]
            by_place = [each for each in old if each[1].startswith("POSITIONAL")]
            assert new[: len(by_place)] == by_place, name
            # Such a default is 'auto', and the old one can still be asked for.
            old = [[*each[:2], "'auto'"] if (name, each[0]) in NOW_AUTO else each for each in old]
            assert all(each in new for each in old), name
            assert all(each in old or each[2] is not None for each in new), name


@pytest.mark.parametrize(
    ("release", "entry"),
    [(r, n) for r, held in FITTED.items() for n in held.namelist() if not n.endswith(".answers")],
)
def test_a_fitted_model_answers_as_it_did_and_can_be_stored_again(release, entry, tmp_path):
    name, how = entry.split(".")
    model, expected = pin_fitted.stored(FITTED[release], name, how)
    again = [model, pickle.loads(pickle.dumps(model))]
    if hasattr(model, "save"):
        model.save(tmp_path / "now.npz")
        again.append(nf.load(tmp_path / "now.npz"))
    for found in (pin_fitted.answers(name, each) for each in again):
        assert found.keys() == expected.keys()
        for key, values in expected.items():
            if values.dtype.kind == "f":
                np.testing.assert_allclose(found[key], values, rtol=1e-6, atol=1e-7, err_msg=key)
            else:
                np.testing.assert_array_equal(found[key], values, err_msg=key)


def test_a_stored_explanation_prints_its_cases_and_has_no_contributions():
    why = pin_fitted.stored(FITTED["0.2.0"], "table explanation", "pickle")[0]
    assert "differs most in" in str(why)
    assert "Comparable cases" in why._repr_html_()
    with pytest.raises(AttributeError, match="pickled before"):
        _ = why.contributions


@pytest.mark.parametrize("how", ["npz", "pickle"])
def test_a_stored_predictor_takes_and_loses_cases(how):
    model, X = (
        pin_fitted.stored(FITTED["0.2.0"], "table regressor", how)[0],
        pin_fitted.table(9, 3)[0],
    )
    before = model.predict(X)
    assert model.add(X[:1], [99]).predict(X[:1]) > before[0] + 1
    np.testing.assert_allclose(model.remove([48]).predict(X), before)
    assert 1 not in model.remove([1]).explain(X).rows


@pytest.mark.parametrize(
    ("release", "name"),
    [(r, entry.name) for r, folder in PICKLES.items() for entry in folder.iterdir()],
)
def test_a_pickle_gives_the_same_numbers_and_goes_on_learning(release, name):
    with (PICKLES[release] / name).open("rb") as stream:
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
    (tmp_path / "old").write_bytes((PICKLES["0.1.0"] / "SHLML, fitted, streaming").read_bytes())
    code = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb')).transform([[0, 0, 0, 0]])"
    subprocess.run([sys.executable, "-c", code, tmp_path / "old"], check=True)


@each_release
def test_a_model_of_the_command_reads_its_table(release, tmp_path):
    model, data, expected = (FOLDERS[release] / n for n in ("model.npz", "table.csv", "mapped.npy"))
    assert main(["transform", str(model), str(data), "-o", str(tmp_path / "now.npy")]) == 0
    np.testing.assert_allclose(np.load(tmp_path / "now.npy"), np.load(expected), atol=1e-9)
    for metric in nf.load(model), pickle.loads((FOLDERS[release] / "metric.pickle").read_bytes()):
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
