import pickle

import numpy as np
import pytest
from naive import pair_risk
from scipy.sparse import csr_array
from support import base_data, embeddings, random_pairs

import nearfar as nf

X, y = base_data(900)


def risk(learner):
    return pair_risk(X, y, 0 * y, learner._loss(), learner.squared_threshold_, learner.components_)


@pytest.fixture(autouse=True)
def short_memory(monkeypatch):
    monkeypatch.setattr("nearfar.fitting.reservoir.ROWS", 400)


@pytest.mark.parametrize("method", [nf.LLML, nf.SHLML])
def test_chunks_sorted_by_class_end_near_the_batch_risk(method):
    learner, chunks = method(), np.split(np.argsort(y, kind="stable"), 9)
    names = np.array(["ant", "bee", "cat"])[y]
    for rows in chunks[:3]:
        with pytest.warns(UserWarning, match="cannot learn from them yet.*one class"):
            learner.partial_fit(X[rows], names[rows])
    for rows in chunks[3:]:
        learner = pickle.loads(pickle.dumps(learner)).partial_fit(X[rows], names[rows])
    assert len(learner._memory.X) == 400
    assert risk(learner) < 1.02 * method().fit(X, y).objective_


def test_chunks_of_pairs():
    learner = nf.LLML()
    for rows in np.split(np.arange(900), 6):
        learner.partial_fit(csr_array(X[rows]), constraints=random_pairs(y[rows], 300))
    assert len(learner._memory.keys) == 400
    assert risk(learner) < 1.1 * nf.LLML().fit(X, y).objective_
    with pytest.raises(ValueError, match="labels throughout or constraints throughout"):
        learner.partial_fit(X, y)


def test_a_rare_class_outlives_a_long_stream():
    learner = nf.SHLML().partial_fit(X[:9], ["rare"] * 3 + ["a", "b"] * 3)
    for _ in range(3):
        learner.partial_fit(X, np.where(y, "a", "b"))
    assert np.sum(learner._memory.supervision.codes == 0) == 3


@pytest.mark.parametrize("paired", [False, True])
def test_contrastive_improves_with_the_stream(paired):
    rows, labels = embeddings(1200)
    learner, scores = nf.Contrastive(n_components=12, shrinkage=1), []
    for chunk in np.split(np.arange(600), 6):
        matches = nf.Chunks(np.argsort(labels[chunk]).reshape(-1, 2), n_samples=100)
        learner.partial_fit(rows[chunk], matches if paired else labels[chunk])
        scores.append(nf.evaluation.map_at_r(learner.transform(rows[600:]), labels[600:]))
    assert scores[-1] > scores[0] + 0.05


def test_a_few_rows_after_fit_do_not_undo_it_and_fit_forgets_the_stream():
    learner = nf.LLML(n_components=2).fit(X, y)
    before, first = risk(learner), learner.components_
    learner.partial_fit(X[:4], y[:4])
    assert len(learner.components_) == 2
    assert not np.array_equal(learner.components_, first)
    assert risk(learner) < 1.01 * before
    np.testing.assert_array_equal(learner.fit(X, y).components_, first)
    assert learner._memory is None


def test_the_last_chunk_and_rare_classes_get_no_more_than_their_share(rng):
    labels = np.repeat([0, 1, 2, 3], [10, 1000, 1000, 1000])
    rows = rng.normal(size=(3010, 3)) + 1.2 * rng.normal(size=(4, 3))[labels]
    learner = nf.LLML()
    for chunk in np.split(np.arange(3010), [1010, 2010]):
        learner.partial_fit(rows[chunk], labels[chunk])
    assert learner.problem_ == "400 of 3,010 rows given to partial_fit"
    assert list(learner._memory.class_sizes) == [10, 1000, 1000, 1000]
    fitted = learner.squared_threshold_, learner.components_
    found = pair_risk(rows, labels, 0 * labels, learner._loss(), *fitted)
    assert found < 1.02 * nf.LLML().fit(rows, labels).objective_
