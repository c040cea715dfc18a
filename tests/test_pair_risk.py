"""The pair reduction against a double loop."""

import math
from itertools import combinations
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from nearfar.base.resources import start_workers
from nearfar.pairwise.listed import PairList
from nearfar.pairwise.losses import LogLoss, SmoothedHinge
from nearfar.pairwise.risk import AllPairsRisk, ListedPairsRisk


class UnfusedLogLoss(LogLoss):
    """A subclass takes the path of a user's own loss."""


def log_loss(u):
    return max(-u, 0) + math.log1p(math.exp(-abs(u))), (math.tanh(u / 2) - 1) / 2


def smoothed_hinge(u):
    return (0.5 - u, -1) if u < 0 else ((1 - u) ** 2 / 2, u - 1) if u <= 1 else (0, 0)


NAIVE = {LogLoss: log_loss, UnfusedLogLoss: log_loss, SmoothedHinge: smoothed_hinge}


def naive_risk(X, labels, loss, balance, M, c):
    pairs = list(combinations(range(len(X)), 2))
    n_similar = sum(labels[i] == labels[j] for i, j in pairs)
    value, by_matrix, by_threshold = 0, 0, 0
    for i, j in pairs:
        r = 1 if labels[i] == labels[j] else -1
        share = 2 * (n_similar if r == 1 else len(pairs) - n_similar) if balance else len(pairs)
        difference = X[i] - X[j]
        amount, slope = loss(r * (c - difference @ M @ difference))
        value += amount / share
        by_matrix -= r * slope * np.outer(difference, difference) / share
        by_threshold += r * slope / share
    return value, by_matrix, by_threshold


@pytest.mark.parametrize("loss", NAIVE)
@given(
    n=st.integers(3, 70),
    d=st.integers(1, 6),
    rank=st.integers(0, 6),
    height=st.integers(2, 70),
    n_classes=st.integers(2, 9),
    size=st.sampled_from([0.05, 0.5, 8]),
    balance=st.booleans(),
    seed=st.integers(0, 999),
)
def test_risk_matches_a_double_loop(loss, n, d, rank, height, n_classes, size, balance, seed):
    rng = np.random.default_rng(seed)
    X, labels = rng.normal(size=(n, d)) + 100, np.r_[0, 0, 1, rng.integers(n_classes, size=n - 3)]
    factor, c = size * rng.normal(size=(rank, d)), rng.uniform(0, 6)
    expected = naive_risk(X, labels, NAIVE[loss], balance, factor.T @ factor, c)

    indices = np.array(list(combinations(range(n), 2)))
    similar = labels[indices[:, 0]] == labels[indices[:, 1]]
    listed = ListedPairsRisk(PairList(X, indices), similar, np.ones(len(indices)), loss(), balance)
    with (
        mock.patch("nearfar.pairwise.risk.stripe_height", return_value=height),
        start_workers(2) as workers,
    ):
        tiled = AllPairsRisk(X, labels, loss(), 0.5 if balance else None, workers)
        for risk, precise, error in (
            (tiled, True, 1e-10),
            (tiled, False, 1e-4),
            (listed, True, 1e-10),
        ):
            for got, wanted in zip(risk(factor, c, precise), expected, strict=True):
                np.testing.assert_allclose(got, wanted, rtol=error, atol=error)


@pytest.mark.parametrize("c", [0.0, 25.0])
@pytest.mark.parametrize("precise", [True, False])
def test_largest_tiles_neither_overflow_nor_lose_tiny_losses(c, precise):
    """At c = 0 each factor of the running product is 2; at c = 25 it is 1 + 1e-11."""
    with mock.patch("nearfar.pairwise.risk.stripe_height", return_value=768):
        risk = AllPairsRisk(np.zeros((1700, 1)), np.zeros(1700, int), LogLoss())
        assert risk(np.ones((1, 1)), c, precise).value == pytest.approx(
            log_loss(c)[0], rel=1e-12 if precise else 1e-5, abs=0
        )


@pytest.mark.parametrize(("c", "squared"), [(0, 0), (3, 0), (6.5, 0), (7, 0), (90, 0), (1, 26)])
@pytest.mark.parametrize("precise", [True, False])
def test_dissimilar_pairs_neither_overflow_nor_lose_tiny_losses(c, squared, precise):
    """Every pair is as far apart, in rows that each are a class."""
    X = np.sqrt(squared / 2) * np.eye(300)
    got = AllPairsRisk(X, np.arange(300), LogLoss())(np.eye(300), c, precise)
    wanted, error = (np.logaddexp(0, c - squared), expit(c - squared)), 1e-12 if precise else 1e-4
    assert (got.value, got.threshold_gradient) == pytest.approx(wanted, rel=error, abs=0)


def test_rounding_of_huge_rows_gives_no_infinite_risk():
    X = np.random.default_rng(0).normal(size=(2, 3))[np.arange(400) % 2] * 1e6
    got = AllPairsRisk(X, np.arange(400), LogLoss())(np.eye(3), 3.0, False)
    assert np.isfinite(got.value)
    assert np.isfinite(got.matrix_gradient).all()


@pytest.mark.parametrize("loss", [LogLoss, SmoothedHinge])
@pytest.mark.parametrize("precise", [True, False])
def test_many_tiles_of_each_kind_match_the_listed_pairs(loss, precise):
    """Rows enough for tiles within a class, across classes and past them, and a ragged end."""
    rng = np.random.default_rng(0)
    X, labels = rng.normal(size=(701, 13)), rng.choice(4, 701, p=[0.5, 0.3, 0.19, 0.01])
    factor, indices = rng.normal(size=(7, 13)) / 6, np.transpose(np.triu_indices(701, 1))
    similar = labels[indices[:, 0]] == labels[indices[:, 1]]
    listed = ListedPairsRisk(PairList(X, indices), similar, np.ones(len(indices)), loss(), True)
    tiled, error = AllPairsRisk(X, labels, loss(), 0.5), 1e-11 if precise else 1e-5
    for got, wanted in zip(tiled(factor, 3.0, precise), listed(factor, 3.0), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=error, atol=error)
    Z = X @ factor.T
    got = tiled.mapped(Z[tiled.rows].astype(float if precise else np.float32), 3.0)
    wanted = listed.mapped(Z, 3.0)
    assert got.value == pytest.approx(wanted.value, rel=error)
    np.testing.assert_allclose(got.row_gradient, wanted.row_gradient[tiled.rows], atol=error / 100)
