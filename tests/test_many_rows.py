import tracemalloc
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from naive import pair_risk
from support import base_data, random_pairs, random_triplets

import nearfar as nf
from nearfar.base.resources import SERIAL
from nearfar.pairwise.impostors import find_impostors
from nearfar.pairwise.losses import LogLoss
from nearfar.supervision.blocks import deal_blocks, sample_rows

SAMPLING = [nf.LLML, nf.SHLML, nf.NCA, nf.MLKR, nf.LMNN, nf.LRMLMR]
class_sizes = st.lists(st.sampled_from([1, 2, 7, 15, 40, 900]), min_size=2, max_size=12)


def shrink(monkeypatch, method, **sizes):
    needs = method()._needs
    monkeypatch.setattr(method, "_needs", needs._replace(sample=needs.sample._replace(**sizes)))


@pytest.fixture
def small_limits(monkeypatch):
    for method in *SAMPLING, nf.Contrastive, nf.AutoMetric:
        shrink(monkeypatch, method, most=600, block=200, exact=300)


@given(sizes=class_sizes, n_blocks=st.integers(1, 9), seed=st.integers(0, 99))
def test_blocks_are_even_and_keep_classmates_together(sizes, n_blocks, seed):
    classes = np.repeat(np.arange(len(sizes)), sizes)
    blocks = deal_blocks(classes, n_blocks, np.random.default_rng(seed))
    assert np.ptp(np.bincount(blocks, minlength=n_blocks)) <= 30
    for label, size in enumerate(sizes):
        shares = np.bincount(blocks[classes == label])
        assert shares[shares > 0].min() >= min(size, 8)


def test_a_sample_keeps_rare_classes_whole_and_others_in_proportion(rng):
    classes = rng.permutation(np.repeat([0, 1, 2, 3], [80_000, 20_000, 10, 2]))
    counts = np.bincount(classes[sample_rows(classes, 5000, rng)])
    assert counts.sum() == 5000
    assert list(counts[2:]) == [10, 2]
    assert counts[0] / counts[1] == pytest.approx(4, rel=0.1)


def test_a_sample_of_tiny_classes_keeps_similar_pairs(rng):
    classes = np.arange(60_000) // 3
    assert set(np.bincount(classes[sample_rows(classes, 3000, rng)])) == {0, 3}


def test_impostors_come_only_from_the_rows_own_block(rng):
    Z, labels, radii = rng.normal(size=(90, 2)), np.arange(90) // 10, rng.uniform(1, 2, (90, 1))
    blocks = labels // 3
    total, keys = find_impostors(Z, labels, blocks, radii, np.ones((90, 1)), 1.0, 90, SERIAL)
    hinges = (radii - np.sum((Z[:, None] - Z) ** 2, axis=2)).clip(0)
    hinges *= (blocks[:, None] == blocks) & (labels[:, None] != labels)
    assert total == pytest.approx(hinges.sum())
    np.testing.assert_array_equal(keys, np.flatnonzero(hinges))


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("method", SAMPLING)
def test_the_learner_switches_by_itself_and_says_so(method):
    X, y = base_data(900)
    for rows, sampling, problem in (
        (300, "auto", "all 300 rows"),
        (300, "always", "all 300 rows, compared within 2 blocks"),
        (900, "auto", "600 of 900 rows, compared within 3 blocks"),
        (700, "never", "all 700 rows"),
    ):
        learner = method(sampling=sampling).fit(X[:rows], y[:rows])
        assert (learner.problem_, learner.sampled_) == (problem, "blocks" in problem)
        weights = np.diag(learner.get_mahalanobis_matrix()) * X.var(axis=0)
        assert weights[0] > 1.3 * weights[1:].max()


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("method", [nf.Contrastive, partial(nf.AutoMetric, max_time=0.3)])
def test_methods_without_blocks_sample_rows(method):
    assert method().fit(*base_data(900)).problem_.startswith("600 of 900 rows")


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("n_classes", [3, 150])
def test_sampling_estimates_the_risk_over_all_pairs(n_classes, rng):
    """With 150 classes, similar pairs are four times as common inside a block as outside."""
    y = np.arange(900) % n_classes
    X = 1.5 * rng.normal(size=(n_classes, 3))[y] + rng.normal(size=(900, 3))
    sampled, exact = (nf.LLML(sampling=way).fit(X, y) for way in ("auto", "never"))
    risk = pair_risk(X, y, 0 * y, LogLoss(), sampled._uncut_threshold, sampled.components_)
    assert risk == pytest.approx(exact.objective_, rel=0.01)
    assert sampled.objective_ == pytest.approx(exact.objective_, rel=0.1)


@pytest.mark.usefixtures("small_limits")
def test_few_labels_and_constraints_are_never_sampled_away():
    X, y = base_data(3000)
    few = np.where(np.arange(3000) < 60, y, -1)
    learner = nf.LRMLMR(unlabeled=-1).fit(X, few)
    assert (learner.reconstruction_weights_.sum(axis=1)[:60] > 0.99).all()
    pairs = random_pairs(y, 2000)
    sampled, exact = (
        nf.LLML(scale=None, sampling=way).fit(X, constraints=pairs) for way in ("auto", "never")
    )
    assert sampled.objective_ == pytest.approx(exact.objective_, rel=2e-3)
    assert nf.LMNN().fit(X, constraints=random_triplets(y, 100)).problem_ == "600 of 3,000 rows"


@pytest.mark.usefixtures("small_limits")
def test_a_memory_map_is_not_copied_whole(tmp_path):
    rows = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float32, (100_000, 200))
    y = np.arange(len(rows)) % 3
    rows[:, :5] = base_data(len(rows))[0]
    nf.LLML().fit(rows[:900], y[:900])
    tracemalloc.start()
    nf.LLML(n_components=2).fit(rows, y).transform(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 2

    rows[-1, 7] = np.nan
    with pytest.raises(ValueError, match="NaN in column 7, first in row 99999"):
        nf.LLML().fit(rows, y)


def test_single_rows_do_not_crowd_out_the_few_similar_pairs(rng):
    classes = np.r_[0, 0, 1, 1, 2:50_000]
    assert list(sample_rows(classes, 1000, rng)[:4]) == [0, 1, 2, 3]


def test_a_sample_no_larger_than_the_exact_limit_still_uses_blocks(monkeypatch):
    shrink(monkeypatch, nf.LMNN, most=200, block=100, exact=200)
    problems = [nf.LMNN().fit(*base_data(n)).problem_ for n in (200, 201)]
    assert problems == ["all 200 rows", "200 of 201 rows, compared within 2 blocks"]
