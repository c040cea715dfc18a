"""The numbers behind the pictures. Z is always rows after a map."""

from collections import Counter

import numpy as np
from scipy.sparse import csr_array, issparse, triu
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from nearfar.base.arrays import Floats, Integers, Matrix, Rows
from nearfar.base.resources import SERIAL
from nearfar.evaluation.importance import named_importance
from nearfar.metric import Metric
from nearfar.neighbors.search import Neighbors
from nearfar.neighbors.sparse import search_of
from nearfar.scoring.criterion import Criterion
from nearfar.scoring.folds import Fold
from nearfar.scoring.listed import pair_distances
from nearfar.supervision import UNLABELED, Labels, Pairs, Quadruplets, Ratings, Supervision
from nearfar.supervision.converting import convert
from nearfar.supervision.drawing import ClassSampler

MOST_CLASSES = 8  # that colours can tell apart
_MOST_POINTS, _MOST_LINKS, _DRAWN_PAIRS, _MOST_AXIS_ROWS = 800, 150, 5000, 5000
_SPARSE_AXES = 128


def largest_classes(classes: Integers) -> Integers:
    sizes = np.bincount(classes[classes != UNLABELED])
    return np.sort(np.argsort(-sizes, kind="stable")[:MOST_CLASSES])


def sample(rows: Integers, size: int = _MOST_POINTS) -> Integers:
    """In random order, so that no class is drawn on top of the others."""
    return np.random.default_rng(0).permutation(rows)[:size]


def _dense(Z: Matrix, rows: Integers) -> Floats:
    """Sparse rows along the leading axes of `rows`, which are all that a picture shows."""
    if not issparse(Z):
        return Z
    fitted = Z[sample(rows, _MOST_AXIS_ROWS)]
    return Z @ randomized_svd(fitted, min(_SPARSE_AXES, *fitted.shape), random_state=0)[2].T


def principal_view(Z: Floats, rows: Integers) -> Floats:
    """Z along the two directions in which `rows` vary most, with zeros if there is only one."""
    Z, rows = _dense(Z, rows), sample(rows, _MOST_AXIS_ROWS)
    fitted = _pulled_in(Z[rows], np.arange(len(rows)))
    center = fitted.mean(axis=0)
    axes = randomized_svd(fitted - center, min(2, *fitted.shape), random_state=0)[2]
    return _pulled_in(np.pad((Z - center) @ axes.T, [(0, 0), (0, 2 - len(axes))]), rows)


def _pulled_in(Z: Floats, rows: Integers) -> Floats:
    """A few far outliers would choose the axes, and squeeze the other rows into a dot."""
    middle = np.median(Z[rows], axis=0)
    radii = np.linalg.norm(Z - middle, axis=1, keepdims=True)
    limit = 2 * np.percentile(radii[rows], 95)
    return middle + (Z - middle) * (limit / np.maximum(radii, limit)) if limit else Z


def all_principal_components(Z: Floats, rows: Integers) -> Floats:
    """Z turned to the principal axes of `rows`, which changes no nearest row among those."""
    Z = _dense(Z, rows)
    centred = Z - Z[rows].mean(axis=0)
    fitted = centred[sample(rows, max(_MOST_AXIS_ROWS, Z.shape[1]))]
    return centred @ np.linalg.svd(fitted, full_matrices=False).Vh.T


def column_shares(metric: Metric, X: Rows) -> list[tuple[str, float]]:
    """Largest first."""
    return sorted(named_importance(metric, X).items(), key=lambda entry: -entry[1])


def dimensions_to_try(width: int) -> list[int]:
    """Steps of about a half, or of a double where there are many dimensions."""
    steps = [1, 2, 3, 4, 6, 8, 12, 16] if width <= 24 else 2 ** np.arange(width.bit_length())
    room = 0.85 if width <= 24 else 0.55  # for the last label on the axis
    return [int(step) for step in steps if step < room * width] + [width]


def scores_by_dimension(
    criterion: Criterion, Z: Floats, fold: Fold, dimensions: list[int], unit_length: bool
) -> Floats:
    """The held-out score of the leading dimensions alone; NaN if nothing can be scored."""
    cuts = (normalize(Z[:, :kept]) if unit_length else Z[:, :kept] for kept in dimensions)
    scores = (criterion.scores(cut.__getitem__, fold) for cut in cuts)
    return np.array([each.mean() if len(each) else np.nan for each in scores])


def pairs_of(supervision: Supervision) -> Pairs | None:
    """The constraints' own pairs, or pairs drawn from classes. None without both kinds."""
    if not supervision.per_row:
        pairs = _as_pairs(supervision)
        return pairs if len(set(pairs.similar)) == 2 else None
    labels = Labels(supervision.strata)[:]
    if len(labels.class_sizes) < 2 or labels.class_sizes.max() < 2:
        return None
    return ClassSampler(labels, np.random.default_rng(0)).pairs(_DRAWN_PAIRS)


def similar_links(constraints: Supervision) -> Integers:
    pairs = _as_pairs(constraints)
    return pairs.indices[pairs.similar]


def _as_pairs(constraints: Supervision) -> Pairs:
    if isinstance(constraints, Pairs):
        return constraints
    if isinstance(constraints, Ratings):
        return convert(constraints, (Pairs,), "This picture")
    ordered = convert(constraints, (Quadruplets,), "This picture")  # as triplets are scored
    ends = ordered.indices.reshape(-1, 2)
    return Pairs(ends, np.arange(len(ends)) % 2 == 0, n_samples=len(ordered))


def some_links(links: Integers) -> Integers:
    """As many as a picture has room for."""
    return sample(links, _MOST_LINKS)


def distances_of(Z: Matrix, pairs: Pairs) -> tuple[Floats, Floats]:
    """Of the similar pairs, and of the dissimilar ones."""
    distances = pair_distances(Z, pairs.indices)
    return distances[pairs.similar], distances[~pairs.similar]


def confusions(Z: Floats, criterion: Criterion, fold: Fold) -> Counter[tuple[int, int]]:
    """For two classes, how many held-out rows of either have their nearest row in the other."""
    classes, known = criterion.supervision.strata, criterion.supervision.known
    pool, queries = (rows[known[rows]] for rows in (criterion.reference(fold), fold[1]))
    pool, n_classes = pool if len(pool) else queries, classes.max() + 1

    def shares(near: Neighbors) -> csr_array:
        ends = np.sort([classes[queries[near.queries]][near.owners], classes[pool[near.rows]]], 0)
        return csr_array((near.shares, tuple(ends)), shape=(n_classes, n_classes))

    parts = search_of(Z[pool]).summarise(Z[queries], 1, shares, SERIAL, (queries, pool))
    found = triu(sum(parts[1:], parts[0]), 1)
    pairs = zip(found.row.tolist(), found.col.tolist(), strict=True)
    return +Counter(dict(zip(pairs, map(round, found.data.tolist()), strict=True)))
