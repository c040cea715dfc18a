import copy

import numpy as np
import pandas as pd
import pytest

import nearfar as nf
from nearfar.cli import main


def texts(n_examples, classes=range(8), seed=0):
    """Like sentence embeddings: of unit length, with a part in common and one for each class."""
    centres = np.random.default_rng(99).normal(size=(40, 128))
    y = np.repeat(classes, n_examples)
    X = (
        0.4 * centres[-1]
        + 0.6 * centres[y]
        + np.random.default_rng(seed).normal(size=(len(y), 128))
    )
    return X / np.linalg.norm(X, axis=1, keepdims=True), y


NEW, TRUTH = texts(60, seed=1)
FOREIGN = texts(10, range(20, 39), seed=2)[0]


@pytest.fixture(scope="module")
def model():
    return nf.NeighborClassifier(n_jobs=1).fit(*texts(6))


def test_it_routes_and_turns_away_what_is_out_of_scope(model):
    assert model.score(NEW, TRUTH) > 0.95
    assert 0.01 < np.mean(model.typicality(NEW) < 0.05) < 0.12
    assert np.mean(model.typicality(FOREIGN) < 0.05) > 0.9


def test_the_answer_is_the_class_whose_cases_weigh_most(model):
    why, y = model.explain(FOREIGN), texts(6)[1]
    shares = np.einsum("qk,qkc->qc", why.weights, np.eye(8)[y[why.rows]])
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    np.testing.assert_array_equal(shares.argmax(axis=1), model.predict(FOREIGN))


def test_typicality_keeps_ordering_rows_past_the_farthest_example(model):
    values = model.typicality(FOREIGN)
    past = values[values < 1 / 49]
    assert len(past) > 100
    assert len(np.unique(values)) == len(values)
    assert past.min() > 0


def test_a_handful_of_examples_can_turn_rows_away():
    model = nf.NeighborClassifier(n_jobs=1).fit(*texts(5, range(3)))
    assert np.mean(model.typicality(NEW[TRUTH < 3]) < 0.05) < 0.2
    assert np.mean(model.typicality(FOREIGN) < 0.05) > 0.9


def test_a_saved_model_and_the_command_measure_the_same(model, tmp_path):
    model.save(tmp_path / "model.npz")
    loaded, expected = nf.load(tmp_path / "model.npz"), model.typicality(FOREIGN)
    np.testing.assert_allclose(loaded.typicality(FOREIGN), expected)
    np.testing.assert_allclose(loaded.predict_proba(NEW), model.predict_proba(NEW))
    np.testing.assert_allclose(loaded.answer(FOREIGN).typicality, expected)


def test_an_added_class_is_routed_and_becomes_more_typical(model):
    model, new = copy.copy(model), texts(50, [20], seed=3)[0]
    before = np.median(model.typicality(new))
    model.add(*texts(6, [20], seed=4))
    assert np.mean(model.predict(new) == 20) > 0.8
    assert np.median(model.typicality(new)) > 2 * before


def test_rewordings_are_held_out_together():
    X, y = texts(4, range(3))
    X = X.repeat(2, axis=0) + 0.01 * np.random.default_rng(0).normal(size=(24, 128))
    model = nf.NeighborClassifier(n_jobs=1).fit(X, y.repeat(2), groups=np.arange(12).repeat(2))
    assert np.mean(model.typicality(NEW[TRUTH < 3]) < 0.05) < 0.15


@pytest.mark.parametrize("sizes", [[1] * 32, [6] * 6 + [1, 1], [40, 1]], ids=["all", "two", "half"])
def test_classes_of_one_example(sizes):
    parts = [texts(size, [each], seed=each) for each, size in enumerate(sizes)]
    X, y = map(np.concatenate, zip(*parts, strict=True))
    model = nf.NeighborClassifier(n_jobs=1).fit(X, y)
    values = model.typicality(np.vstack([X, NEW, np.zeros(128)]))
    assert np.all((values >= 0) & (values <= 1))
    assert model.score(X, y) == 1


def test_a_column_of_vectors_is_routed_too():
    X, y = texts(6)
    model = nf.NeighborClassifier(n_jobs=1).fit(pd.DataFrame({"text": list(X)}), y)
    assert model.score(pd.DataFrame({"text": list(NEW)}), TRUTH) > 0.95
    assert np.mean(model.typicality(pd.DataFrame({"text": list(FOREIGN)})) < 0.05) > 0.9


def test_embeddings_beside_an_id_route_alike_from_a_frame_and_a_file(model, tmp_path):
    X, y = texts(6)
    frame, new = (pd.DataFrame(rows).add_prefix("e") for rows in (X, NEW))
    frame["text_id"] = [f"text {number}" for number in range(len(X))]
    frame.assign(label=y).to_csv(data := tmp_path / "texts.csv", index=False)
    saved = tmp_path / "model.npz"
    assert main(["fit", str(data), "--label", "label", "--predictor", "-o", str(saved)]) == 0
    for each in nf.NeighborClassifier().fit(frame, y), nf.load(saved):
        np.testing.assert_allclose(each.predict_proba(new), model.predict_proba(NEW), atol=0.02)
