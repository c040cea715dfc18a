import pickle
from unittest import mock

import faiss
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from support import base_data, mixed

import nearfar as nf

(FRAME, y), NEW = mixed(), mixed(30, seed=1)[0]
METRIC = nf.RCA().fit(FRAME, y).metric_


def test_the_search_is_exact_before_and_after_adding_saving_and_pickling(tmp_path):
    names = np.array([f"case {row}" for row in range(120)])
    index = nf.Index(METRIC, FRAME[:50], names[:50])
    index.search(NEW)
    index.add(FRAME[50:], pd.Series(names[50:])).save(tmp_path / "index.npz")
    exact = METRIC.pairwise(NEW, FRAME)
    for each in index, nf.load(tmp_path / "index.npz"), pickle.loads(pickle.dumps(index)):
        distances, rows = each.search(NEW, k=7)
        np.testing.assert_array_equal(rows, np.argsort(exact, axis=1)[:, :7])
        np.testing.assert_allclose(distances, np.sort(exact, axis=1)[:, :7])
        assert list(each.ids) == list(names)
        assert str(each.explain(NEW)) == str(index.explain(NEW))
    assert index.search(NEW, k=999)[1].shape == (30, 120)


@pytest.mark.parametrize("kind", [np.array, csr_array])
def test_arrays_sparse_rows_and_single_vectors(kind, tmp_path):
    X, labels = base_data()
    learner, rows = nf.RCA().fit(X, labels), kind(X)
    nf.Index(learner, rows[:60]).add(rows[60:]).save(tmp_path / "index.npz")
    index = nf.load(tmp_path / "index.npz")
    assert index.search(X[77], k=1)[1].tolist() == [[77]]
    assert index.explain(rows[:2])[1].cases()[0].differences == []


@pytest.mark.parametrize("kind", [np.array, list, tuple, csr_array])
def test_one_vector_is_one_row_everywhere(kind):
    index = nf.Index(nf.Metric(np.eye(2)), np.eye(2), ids=["a", "b"]).add(kind([3, 3]), ids="c")
    assert index.ids[index.search(kind([3, 2]), k=1)[1]].tolist() == [["c"]]
    assert index.explain(kind([3, 2]), k=1).rows.tolist() == [[2]]


def test_it_keeps_its_own_copy():
    X = np.arange(900.0).reshape(300, 3)
    index, queries = nf.Index(nf.Metric(np.eye(3)), X[:299]).add(X[299:]), X[-2:].copy()
    X[:] = 0
    assert not index.search(queries, k=1)[0].any()


def test_shares_are_each_columns_own_move_in_the_users_values():
    why = nf.Index(METRIC, FRAME).explain(NEW, k=3)
    assert why.shares.shape == (30, 3, 8)
    case, query = FRAME.iloc[[why.rows[4, 1]]], NEW.iloc[[4]]
    swapped = [query.assign(**{name: case[name].array}) for name in why.columns]
    moves = np.concatenate([METRIC.distance(each, query, squared=True) for each in swapped])
    np.testing.assert_allclose(why[4].shares[1], moves / moves.sum(), atol=1e-9)
    for difference in why[4].cases()[1].differences:
        if difference.column in ("signal", "size", "day"):
            assert str(difference.case) == str(case[difference.column].iloc[0])


def test_cells_stay_text_in_a_notebook_and_a_terminal():
    frame = pd.DataFrame({"<i>": ["<script>x</script>", "\x1b[2J"] * 10})
    why = nf.Index(nf.Covariance().fit(frame), frame[:2]).explain(frame[:1])
    assert "&lt;script&gt;" in why._repr_html_()
    assert "<i>" not in why._repr_html_()
    assert "\\x1b[2J" in str(why)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: nf.Index(nf.RCA(), FRAME), "not fitted"),
        (lambda: nf.Index(METRIC, FRAME[:0]), "at least one row"),
        (lambda: nf.Index(METRIC, FRAME, ids=[1, 2]), "one for each row"),
        (lambda: nf.Index(METRIC, FRAME).add(NEW, range(30)), "must have none"),
        (lambda: nf.Index(METRIC, FRAME).search(NEW, k=0), "k must be"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("wanted", [0.6, 0.95])
def test_an_approximate_search_has_the_recall_that_it_measured(wanted, rng):
    rows, queries = np.split(1e6 + rng.normal(size=(5400, 4)), [5000])
    index = nf.Index(nf.Metric(np.eye(4)), rows)
    (distances, found), exact = index.search(queries, recall=wanted), index.search(queries)[1]
    recall = (exact[:, :, None] == found[:, None]).any(axis=2).mean()
    assert wanted <= index.recall_ < 1
    assert recall == pytest.approx(index.recall_, abs=0.04)
    np.testing.assert_allclose(distances, np.linalg.norm(rows[found] - queries[:, None], axis=2))
    assert index.add(queries).search(queries[0], 1, recall=wanted)[1] == 5000


def test_rows_without_structure_are_searched_exactly(rng):
    index = nf.Index(nf.Metric(np.eye(40)), rows := rng.normal(size=(3000, 40)))
    np.testing.assert_array_equal(index.search(rows[:9], recall=0.9), index.search(rows[:9]))
    assert index.recall_ == 1


def test_an_approximate_search_never_lists_fewer_rows(rng):
    index = nf.Index(nf.Metric(np.eye(2)), rng.normal(size=(200, 2)))
    assert sorted(index.search([[9, 9]], 500, recall=0.1)[1][0]) == list(range(200))


@pytest.mark.parametrize(("copies", "noise"), [(12, 0), (12, 0.02), (60, 1e-4)])
def test_copies_do_not_mislead_an_approximate_search(copies, noise, rng):
    centres = 2 * rng.normal(size=(40, 8))
    rows, queries = (
        centres[rng.integers(40, size=n)] + rng.normal(size=(n, 8)) for n in (9600 // copies, 400)
    )
    rows = rows.repeat(copies, axis=0) + noise * rng.normal(size=(9600, 8))
    index = nf.Index(nf.Metric(np.eye(8)), rows, n_jobs=1)
    exact, rough = (index.search(queries, recall=each)[0] for each in (None, 0.9))
    recall = np.mean(rough <= exact[:, -1:] * (1 + 1e-9))
    assert recall > 0.87
    assert index.recall_ == pytest.approx(recall, abs=0.06)


def test_an_approximate_search_keeps_to_n_jobs(rng):
    before, rows = faiss.omp_get_max_threads(), rng.normal(size=(2000, 2))
    with mock.patch.object(faiss, "omp_set_num_threads", wraps=faiss.omp_set_num_threads) as told:
        nf.Index(nf.Metric(np.eye(2)), rows, n_jobs=3).search(rows[:5], recall=0.5)
    assert [call.args[0] for call in told.call_args_list[::2]] == [3, 3, 3]
    assert faiss.omp_get_max_threads() == before


def test_added_rows_leave_the_others_alone_and_change_no_answer(rng, tmp_path):
    rows, metric = 0.1 * rng.integers(9, size=(3400, 3)) + 7, nf.Metric(np.diag([1, 2, 1]))
    ids, among, queries = 10 * np.arange(3400), rng.random(3400) < 0.02, rows[-20:] + 0.05
    index, whole = nf.Index(metric, rows[:3000], ids[:3000]), nf.Index(metric, rows, ids)
    prepared = index._contents.rows.search
    for part in np.split(np.arange(3000, 3400), [370, 370, *range(380, 400)]):
        index.add(rows[part], ids[part])
    assert len(index._contents.runs) == 3
    assert index._contents.runs[0].rows.search is prepared
    index.save(tmp_path / "index.npz")
    for each in index, nf.load(tmp_path / "index.npz"), pickle.loads(pickle.dumps(index)):
        for options in {"k": 40}, {"k": 99, "among": among}:
            ours, theirs = (one.search(queries, **options) for one in (each, whole))
            np.testing.assert_array_equal(ours[1], theirs[1])
            np.testing.assert_allclose(ours[0], theirs[0])
        assert list(each.ids) == list(ids)
        np.testing.assert_array_equal(each.explain(queries).ids, whole.explain(queries).ids)
    assert len(index.explain(queries[:0])) == 0
    ours, theirs = (each.remove(ids[::7]).search(queries)[1] for each in (index, whole))
    np.testing.assert_array_equal(ours, theirs)
