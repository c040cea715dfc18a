"""Every way of running a reduction over pairs, against the same naive loops."""

from contextlib import contextmanager
from functools import partial
from unittest import mock

import dask.array as da
import numpy as np
import pytest
from naive import contrastive_loss, pair_risk, soft_neighbor_loss
from scipy.sparse import csr_array
from support import assert_same_distances, base_data, numeric_gradient

import nearfar as nf
from nearfar.base.resources import SERIAL, start_workers
from nearfar.fitting.cluster import cluster_task
from nearfar.learners.llml.problem import PairRiskProblem
from nearfar.pairwise.contrastive import ContrastiveLoss
from nearfar.pairwise.losses import LogLoss, SmoothedHinge
from nearfar.pairwise.risk import AllPairsRisk
from nearfar.pairwise.softmax import SoftNeighborLoss
from nearfar.supervision.blocks import BlockSizes

RNG = np.random.default_rng(0)
X, LABELS, BLOCKS = RNG.normal(size=(45, 3)), RNG.integers(4, size=45), RNG.integers(2, size=45)
FACTOR = RNG.normal(size=(2, 3))


class NumPyOnlyLoss:
    curvature_bound = 2.0

    def value(self, margin):
        return np.square(np.maximum(1 - margin, 0).view(np.ndarray))

    def derivative(self, margin):
        return -2 * np.maximum(1 - margin, 0)


LOSSES = LogLoss(), SmoothedHinge(), NumPyOnlyLoss()


@contextmanager
def small_tiles(n_jobs, device):
    with (
        mock.patch("nearfar.pairwise.on_device._SIDE", 13),
        mock.patch("nearfar.pairwise.risk.stripe_height", return_value=7),
        mock.patch("nearfar.pairwise.contrastive._ANCHORS_PER_TILE", 7),
        start_workers(n_jobs, device) as workers,
    ):
        yield workers


def assert_matches(found, naive, at):
    assert found[0] == pytest.approx(naive(at), rel=1e-9)
    np.testing.assert_allclose(found[1], numeric_gradient(naive, at), atol=1e-6)


def check_in_memory(workers, rows, blocks):
    for loss in LOSSES:
        naive = partial(pair_risk, X, LABELS, blocks, loss, 1.5)
        risk = AllPairsRisk(X, LABELS, loss, None, workers, blocks)
        value, by_matrix, slope = risk(FACTOR, 1.5)
        assert_matches((value, 2 * FACTOR @ by_matrix), naive, FACTOR)
        value, by_rows, mapped_slope = risk.mapped(X[risk.rows] @ FACTOR.T, 1.5)
        assert_matches((value, by_rows.T @ X[risk.rows]), naive, FACTOR)
        ends = [pair_risk(X, LABELS, blocks, loss, c, FACTOR) for c in (1.5 - 1e-6, 1.5 + 1e-6)]
        assert [slope, mapped_slope] == pytest.approx([np.diff(ends)[0] / 2e-6] * 2, abs=1e-6)
    for classify in True, False:
        found = SoftNeighborLoss(rows, LABELS, classify, workers, np.float64, blocks)(FACTOR)
        assert_matches(found, partial(soft_neighbor_loss, X, LABELS, blocks, classify), FACTOR)
    classes, weights = np.r_[9, LABELS[1:]], np.linspace(0.5, 2, 30)
    for options in (True, True), (True, False), (False, True), (False, False):
        found = ContrastiveLoss(*options, workers)(FACTOR, 0.7, rows, classes, weights)
        assert_matches(found, partial(contrastive_loss, X, classes, weights, *options), FACTOR)


def check_shards():
    rows, labels = base_data(1000)
    learner = nf.LLML(scale=None)
    lazy = da.from_array(rows[:, :3], chunks=300)
    task = cluster_task(lazy, labels, learner._plan(), SERIAL)
    shards = [shard.compute() for shard in task.shards]
    assert len(shards) == 2
    held = np.vstack([shard.X for shard in shards]) + rows[:, :3].mean(axis=0)
    np.testing.assert_allclose(np.sort(held, axis=0), np.sort(rows[:, :3], axis=0), atol=1e-12)

    def naive(factor):
        parts = [(s.X, s.supervision.codes, np.zeros(len(s.X))) for s in shards]
        return np.mean([pair_risk(*part, LogLoss(), 1.5, factor, 0.5) for part in parts])

    shared = task.share(partial(PairRiskProblem.of, LogLoss(), 3.0, True, BlockSizes()))
    value, by_matrix, _ = shared.mean(PairRiskProblem.evaluate)(FACTOR, 1.5, True)
    assert_matches((value, 2 * FACTOR @ by_matrix), naive, FACTOR)


@pytest.mark.parametrize("back_end", ["serial", "threads", "sparse", "torch", "dask"])
def test_every_back_end_matches_the_naive_reference(back_end):
    if back_end == "dask":
        return check_shards()
    device = "cpu" if back_end == "torch" else None
    with small_tiles(1 if back_end == "serial" else 2, device) as workers:
        for blocks in 0 * BLOCKS, BLOCKS:
            check_in_memory(workers, csr_array(X) if back_end == "sparse" else X, blocks)


@pytest.mark.parametrize("method", [nf.LLML, nf.SHLML, nf.NCA, nf.Contrastive])
def test_a_fit_on_a_torch_device_gives_the_same_numpy_metric(method):
    rows, labels = base_data(200)
    with mock.patch("nearfar.base.device.Device.fetch", autospec=True) as fetch:
        fetch.side_effect = lambda _, tensor: tensor.numpy()
        on_device = method(device="cpu").fit(rows, labels)
    assert fetch.call_count > 3
    assert type(on_device.components_) is np.ndarray
    assert_same_distances(on_device.transform(rows), method().fit_transform(rows, labels))


@pytest.mark.parametrize("name", ["cuda:99", "gpu"])
def test_an_absent_device_is_named(name):
    with pytest.raises(ValueError, match=f"device='{name}' is not available.*device=None"):
        nf.LLML(device=name).fit(X, LABELS)


def test_a_device_without_torch_names_the_extra():
    with (
        mock.patch.dict("sys.modules", {"array_api_compat.torch": None}),
        pytest.raises(ImportError, match="extra 'torch'"),
    ):
        nf.NCA(device="cuda").fit(X, LABELS)
