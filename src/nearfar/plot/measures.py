"""The numbers behind the pictures. Z is always rows after a map."""

from collections import Counter
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from nearfar.arrays import Floats, Integers, Rows, column_names
from nearfar.evaluation import column_importance
from nearfar.evaluation.comparison import held_out_scores, searches_training_rows
from nearfar.metric import Metric
from nearfar.pairwise.listed import squared_distances
from nearfar.scoring.folds import Fold
from nearfar.scoring.scores import Truth
from nearfar.supervision.constraints import Constraints, Pairs, Quadruplets
from nearfar.supervision.conversion import convert
from nearfar.supervision.labels import read_labels
from nearfar.supervision.sampling import ClassSampler

MOST_CLASSES = 8  # that colours can tell apart
_MOST_POINTS, _MOST_LINKS, _DRAWN_PAIRS, _MOST_AXIS_ROWS = 800, 150, 5000, 5000


def class_names(labels: Any, classes: Floats) -> list[str]:
    """The label of each class number."""
    known = np.flatnonzero(~np.isnan(classes))
    _, firsts = np.unique(classes[known], return_index=True)
    return [str(label) for label in np.asarray(labels, dtype=object).ravel()[known[firsts]]]


def largest_classes(classes: Floats) -> Integers:
    sizes = np.bincount(classes[~np.isnan(classes)].astype(int))
    return np.sort(np.argsort(-sizes, kind="stable")[:MOST_CLASSES])


def sample(rows: Integers, size: int = _MOST_POINTS) -> Integers:
    """In random order, so that no class is drawn on top of the others."""
    return np.random.default_rng(0).permutation(rows)[:size]


def principal_view(Z: Floats, rows: Integers) -> Floats:
    """Z along the two directions in which `rows` vary most, with zeros if there is only one."""
    rows = sample(rows, _MOST_AXIS_ROWS)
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
    centred = Z - Z[rows].mean(axis=0)
    fitted = centred[sample(rows, max(_MOST_AXIS_ROWS, Z.shape[1]))]
    return centred @ np.linalg.svd(fitted, full_matrices=False).Vh.T


def column_shares(metric: Metric, X: Rows) -> list[tuple[str, float]]:
    """Largest first, with a table's categories and parts of dates under their own column."""
    shares = column_importance(metric, X)
    names = metric.feature_names or column_names(X) or [f"x{i}" for i in range(len(shares))]
    if metric.encoding:
        names = [column.name for column in metric.encoding.columns]
        ends = np.cumsum([len(column.outputs) for column in metric.encoding.columns])
        shares = np.array([part.sum() for part in np.split(shares, ends[:-1])])
    return sorted(zip(names, shares.tolist(), strict=True), key=lambda entry: -entry[1])


def dimensions_to_try(width: int) -> list[int]:
    """Steps of about a half, or of a double where there are many dimensions."""
    steps = [1, 2, 3, 4, 6, 8, 12, 16] if width <= 24 else 2 ** np.arange(width.bit_length())
    room = 0.85 if width <= 24 else 0.55  # for the last label on the axis
    return [int(step) for step in steps if step < room * width] + [width]


def scores_by_dimension(
    scoring: str, Z: Floats, truth: Truth, fold: Fold, dimensions: list[int], unit_length: bool
) -> Floats:
    """The held-out score of the leading dimensions alone; NaN if nothing can be scored."""
    cuts = (normalize(Z[:, :kept]) if unit_length else Z[:, :kept] for kept in dimensions)
    scores = (held_out_scores(scoring, cut, truth, fold) for cut in cuts)
    return np.array([each.mean() if len(each) else np.nan for each in scores])


def pairs_of(truth: Truth) -> Pairs | None:
    """The constraints' own pairs, or pairs drawn from classes. None without both kinds."""
    if isinstance(truth, Constraints):
        pairs = _as_pairs(truth)
        return pairs if len(set(pairs.similar)) == 2 else None
    labels = read_labels(truth)
    if len(labels.class_sizes) < 2 or labels.class_sizes.max() < 2:
        return None
    return ClassSampler(labels, np.random.default_rng(0)).pairs(_DRAWN_PAIRS)


def similar_links(constraints: Constraints) -> Integers:
    pairs = _as_pairs(constraints)
    return pairs.indices[pairs.similar]


def _as_pairs(constraints: Constraints) -> Pairs:
    if isinstance(constraints, Pairs):
        return constraints
    ordered = convert(constraints, (Quadruplets,), "This picture")  # as triplets are scored
    assert isinstance(ordered, Quadruplets)
    ends = ordered.indices.reshape(-1, 2)
    return Pairs(ends, np.arange(len(ends)) % 2 == 0, n_samples=len(ordered))


def some_links(links: Integers) -> Integers:
    """As many as a picture has room for."""
    return sample(links, _MOST_LINKS)


def distances_of(Z: Floats, pairs: Pairs) -> tuple[Floats, Floats]:
    """Of the similar pairs, and of the dissimilar ones."""
    distances = np.sqrt(squared_distances(np.ascontiguousarray(Z), pairs.indices))
    return distances[pairs.similar], distances[~pairs.similar]


def confusions(Z: Floats, classes: Floats, fold: Fold) -> Counter[tuple[int, int]]:
    """For two classes, how many held-out rows of either have their nearest row in the other."""
    pool, queries = (rows[~np.isnan(classes[rows])] for rows in fold)
    Z, search = Z - Z.mean(axis=0), NearestNeighbors(n_neighbors=1)
    if searches_training_rows("precision_at_1", classes, fold):
        nearest = pool[search.fit(Z[pool]).kneighbors(Z[queries], return_distance=False)]
    else:
        nearest = queries[search.fit(Z[queries]).kneighbors(return_distance=False)]
    found = np.sort(classes[np.column_stack([queries, nearest])].astype(int), axis=1)
    return Counter((one, other) for one, other in found.tolist() if one != other)
