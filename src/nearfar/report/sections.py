"""The sections of a metric's report, each from the held-out rows of every fold."""

from collections import Counter
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from scipy.linalg import orthogonal_procrustes
from scipy.stats import mannwhitneyu

from nearfar.base.arrays import Floats, Integers
from nearfar.plot import drawing, measures
from nearfar.report.assessment import Assessment
from nearfar.report.rendering import Section, picture
from nearfar.scoring.margins import Split

_SIDES = ("before", "after")
_MOST_CONFUSIONS, _FEWEST_PAIRS = 8, 10
_MOST_COMPARISONS, _FEWEST_QUERIES = 3 * 10**7, 500  # for one point of the curve


def maps(assessment: Assessment, names: list[str] | None) -> Section:
    """The rows in two dimensions. Without class names, a target's colours or links."""
    given, splits = assessment.criterion.supervision, assessment.splits
    actual, known = given.values, np.flatnonzero(given.known)
    held_out = np.concatenate([split.fold[1] for split in splits])
    section: Section = {}
    if not given.per_row:
        links = [rows[measures.similar_links(given[rows])] for (_, rows), *_ in splits]
        basis = known
        rows, ends = np.unique(measures.some_links(np.vstack(links)), return_inverse=True)

        def draw(ax: Axes, points: Floats) -> Any:
            drawing.draw_links(ax, points, ends.reshape(-1, 2))
    elif assessment.scoring == "knn_r2":
        basis, rows = known, measures.sample(held_out)
        shades = matplotlib.colormaps[drawing.TARGET_COLORS](np.linspace(0, 1, 7))
        section["range"] = drawing.target_range(actual[rows])
        section["shades"] = [matplotlib.colors.to_hex(shade) for shade in shades]

        def draw(ax: Axes, points: Floats) -> Any:
            drawing.draw_targets(ax, points, actual[rows])
    else:
        shown = measures.largest_classes(given.strata[held_out])
        basis = np.flatnonzero(np.isin(actual, shown))
        rows = measures.sample(np.intersect1d(basis, held_out))
        styles = zip(shown, drawing.CLASS_STYLES, strict=False)
        section["legend"] = [(names[number], *style) for number, style in styles] if names else []
        section["n_shown"], section["n_classes"] = len(shown), int(np.nanmax(actual)) + 1

        def draw(ax: Axes, points: Floats) -> Any:
            drawing.draw_classes(ax, points, actual[rows], shown)

    before, after = (_pooled_view(splits, side, basis) for side in _SIDES)
    # Mirrored to match, so that the eye can follow a class from one picture to the other.
    before = before * np.where(np.sum(before[rows] * after[rows], axis=0) < 0, -1, 1)
    pictures = [picture(3.3, draw, view[rows]) for view in (before, after)]
    return section | {"pictures": pictures, "n_rows": len(rows)}


def _pooled_view(splits: tuple[Split, ...], side: str, basis: Integers) -> Floats:
    """Each row where the fold that held it out puts it, with the folds turned to fit the first."""
    views = [measures.principal_view(getattr(split, side), basis) for split in splits]
    first, *others = (view / (view[basis].std() or 1) for view in views)
    pooled = first.copy()
    for view, ((_, held_out), *_) in zip(others, splits[1:], strict=True):
        pooled[held_out] = view[held_out] @ orthogonal_procrustes(view[basis], first[basis])[0]
    return pooled


def curve(assessment: Assessment) -> Section | None:
    """The score against dimensions kept, beside the baseline's principal components."""
    criterion, splits = assessment.criterion, assessment.splits
    folds = [split.fold for split in splits]
    n_queries = max(_FEWEST_QUERIES, _MOST_COMPARISONS // len(folds[0][0]))
    sampled = criterion.supervision.per_row and n_queries < len(folds[0][1])
    if sampled:
        folds = [(training, measures.sample(held_out, n_queries)) for training, held_out in folds]

    def line(views: list[Floats], learned: bool) -> tuple[list[int], Floats]:
        dimensions = measures.dimensions_to_try(max(Z.shape[1] for Z in views))
        scores = [
            measures.scores_by_dimension(
                criterion, Z, fold, dimensions, learned and split.unit_length
            )
            for Z, fold, split in zip(views, folds, splits, strict=True)
        ]
        return dimensions, np.mean(scores, axis=0)

    dimensions, scores = line([split.after for split in splits], True)
    if len(dimensions) == 1:
        return None
    plain = line([measures.all_principal_components(s.before, s.fold[0]) for s in splits], False)

    def draw(ax: Axes) -> None:
        drawing.draw_curve(ax, *plain, assessment.in_percent, color=drawing.PLAIN, linestyle="--")
        drawing.draw_curve(ax, dimensions, scores, assessment.in_percent, color=drawing.LEARNED)

    enough = int(np.argmax(scores >= scores[-1] - 0.01))
    return {
        "picture": picture(3.1, draw),
        "enough": (dimensions[enough], scores[enough]),
        "all": (dimensions[-1], scores[-1]),
        "n_sampled": n_queries if sampled else None,
    }


def distances(assessment: Assessment) -> Section | None:
    """Similar and dissimilar pairs, in units that the folds and the two sides can share."""
    if assessment.scoring == "knn_r2":
        return None
    found: dict[str, list[tuple[Floats, Floats]]] = {side: [] for side in _SIDES}
    for split in assessment.splits:
        held_out = split.fold[1]
        if pairs := measures.pairs_of(assessment.criterion.supervision[held_out]):
            for side in _SIDES:
                near, far = measures.distances_of(getattr(split, side)[held_out], pairs)
                typical = np.median(far) or 1
                found[side].append((near / typical, far / typical))
    sides = [[np.concatenate(kind) for kind in zip(*found[side], strict=True)] for side in _SIDES]
    if not sides[0] or min(map(len, sides[0])) < _FEWEST_PAIRS:
        return None
    limit = drawing.distance_limit(*sides[0], *sides[1])

    def draw(ax: Axes, near: Floats, far: Floats) -> None:
        drawing.draw_distances(ax, near, far, limit)
        ax.set_xlabel("Relative distance")

    return {
        "pictures": [picture(2.1, draw, *side) for side in sides],
        "chances": [mannwhitneyu(far, near)[0] / len(near) / len(far) for near, far in sides],
    }


def confusions(assessment: Assessment, names: list[str]) -> Section:
    """The pairs of classes that the metric confuses most, and how the baseline did on those."""
    before: Counter[tuple[int, int]] = Counter()
    after = before.copy()
    for split in assessment.splits:
        before += measures.confusions(split.before, assessment.criterion, split.fold)
        after += measures.confusions(split.after, assessment.criterion, split.fold)
    worst = sorted(after | before, key=lambda pair: (-after[pair], -before[pair], pair))
    worst = worst[:_MOST_CONFUSIONS]
    return {
        "rows": [(names[a], names[b], before[a, b], after[a, b]) for a, b in worst],
        "totals": (before.total(), after.total()),
        "largest": max((max(before[pair], after[pair]) for pair in worst), default=1),
    }
