"""The report's pictures, for any fitted learner or Metric."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from matplotlib.axes import Axes

from nearfar.base.arrays import Floats, Rows
from nearfar.encoding.table import Table
from nearfar.evaluation.plain import PlainMetric, plain_metric
from nearfar.fitting.inputs import read_whole
from nearfar.metric import metric_of
from nearfar.plot import drawing, measures
from nearfar.scoring.criterion import Criterion, judge_with_reference
from nearfar.scoring.folds import Fold
from nearfar.scoring.scores import NOT_SHARES
from nearfar.supervision import Constraints, Labels

Function = TypeVar("Function", bound=Callable[..., Axes])

_MOST_BARS = 12
_SHARED_DOCS = {
    "{rows}": """Parameters
    ----------
    model : fitted learner, Metric or None
        None stands for plain distance: on X as given, or standardised if it has text or gaps.
    X : frame or array-like of shape (n_samples, n_features)
        Before `transform`. Rows that the model was fitted on flatter it.""",
    "{reference}": """X_reference, y_reference : array-like, optional
        The rows to search, such as the training rows. By default, the other rows of X.""",
    "{axes}": """ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = nf.RCA().fit(X[::2], y[::2])""",
}


def _with_shared_docs(function: Function) -> Function:
    for mark, text in _SHARED_DOCS.items():
        function.__doc__ = (function.__doc__ or "").replace(mark, text)
    return function


@_with_shared_docs
def projection(model: Any, X: Rows, y: Any, *, ax: Axes | None = None) -> Axes:
    """Plot up to 800 rows along the two directions in which the model spreads them most.

    Far outliers are drawn at twice the radius that holds 95% of the rows.

    {rows}
    y : array-like of shape (n_samples,), Pairs or Triplets
        Labels, of which the 8 largest classes are shown; a continuous target; or constraints,
        whose similar rows are joined.
    {axes}
    >>> ax = nf.plot.projection(model, X[1::2], y[1::2])
    """
    if isinstance(y, Constraints):
        Z = _mapped(model, X, y)
        links = measures.some_links(measures.similar_links(y))
        if len(links) == 0:
            raise ValueError("There are no similar pairs to join.")
        rows, ends = np.unique(links, return_inverse=True)
        ax = drawing.new_axes(ax)
        drawing.draw_links(ax, measures.principal_view(Z, rows)[rows], ends.reshape(-1, 2))
        return ax
    Z, criterion, _ = _evidence(model, "auto", X, y)
    ax, actual = drawing.new_axes(ax), criterion.supervision.values
    if not isinstance(criterion.supervision, Labels):
        rows = measures.sample(np.flatnonzero(criterion.supervision.known))
        dots = drawing.draw_targets(ax, measures.principal_view(Z, rows)[rows], actual[rows])
        ax.figure.colorbar(dots, ax=ax, extend="both")
        return ax
    names = list(map(str, criterion.supervision.names))
    shown = measures.largest_classes(criterion.supervision.codes)
    rows = measures.sample(np.flatnonzero(np.isin(actual, shown)))
    lines = drawing.draw_classes(ax, measures.principal_view(Z, rows)[rows], actual[rows], shown)
    title = f"{len(shown)} of {len(names):,} classes" if len(shown) < len(names) else None
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1), "title": title}
    drawing.draw_legend(ax, lines, [names[number] for number in shown], **beside)
    return ax


@_with_shared_docs
def column_importance(model: Any, X: Rows, *, ax: Axes | None = None) -> Axes:
    """Plot the 12 largest shares from :func:`nearfar.evaluation.column_importance`.

    Parameters
    ----------
    model : fitted learner or Metric
    X : frame or array-like of shape (n_samples, n_features)
        Typical rows.
    {axes}
    >>> ax = nf.plot.column_importance(model, X)
    """
    shares = measures.column_shares(metric_of(model), X)
    top, ax = shares[:_MOST_BARS], drawing.new_axes(ax)
    names = [drawing.shortened(name) for name, _ in top]
    drawing.draw_bars(ax, names, [share for _, share in top], "{:.1%}")
    rest = f" ({len(top)} of {len(shares):,} columns)" if len(top) < len(shares) else ""
    ax.set_xlabel(f"Share of the distance{rest}")
    return ax


@_with_shared_docs
def score_by_dimension(
    model: Any,
    X: Rows,
    y: Any,
    X_reference: Rows = None,
    y_reference: Any = None,
    *,
    scoring: str = "auto",
    ax: Axes | None = None,
) -> Axes:
    """Plot the score against the leading dimensions kept; for plain distance, those of PCA.

    {rows}
    y : array-like of shape (n_samples,), Pairs or Triplets
    {reference}
    scoring : str, default="auto"
        The name of a score. By default `precision_at_1`, `knn_r2`, `pair_auc` or
        `triplet_accuracy`.
    {axes}
    >>> ax = nf.plot.score_by_dimension(model, X[1::2], y[1::2], X[::2], y[::2])
    """
    Z, criterion, fold = _evidence(model, scoring, X, y, X_reference, y_reference)
    scoring = criterion.name
    if model is None:
        Z = measures.all_principal_components(Z, fold[0] if len(fold[0]) else fold[1])
    dimensions = measures.dimensions_to_try(Z.shape[1])
    unit_length = model is not None and metric_of(model).normalize
    scores = measures.scores_by_dimension(criterion, Z, fold, dimensions, unit_length)
    if np.isnan(scores).any():
        raise ValueError(f"{scoring} is undefined here: it needs both similar and dissimilar rows.")
    color, label = (drawing.PLAIN, "Plain") if model is None else (drawing.LEARNED, "Learned")
    ax, percent = drawing.new_axes(ax), scoring not in NOT_SHARES
    drawing.draw_curve(ax, dimensions, scores, percent, color=color, label=label)
    ax.set_ylabel(scoring)
    return ax


@_with_shared_docs
def pair_distances(model: Any, X: Rows, y: Any, *, ax: Axes | None = None) -> Axes:
    """Plot histograms of the distances within similar and within dissimilar pairs.

    {rows}
    y : array-like of shape (n_samples,), Pairs or Triplets
        From labels, 5,000 pairs of each kind are drawn with a fixed seed.
    {axes}
    >>> ax = nf.plot.pair_distances(model, X[1::2], y[1::2])
    """
    Z, criterion, _ = _evidence(model, "pair_auc", X, y)
    pairs = measures.pairs_of(criterion.supervision)
    if pairs is None:
        raise ValueError("pair_distances needs both similar and dissimilar rows.")
    ax = drawing.new_axes(ax)
    steps = drawing.draw_distances(ax, *measures.distances_of(Z, pairs))
    drawing.draw_legend(ax, steps, ["Similar", "Dissimilar"])
    return ax


@_with_shared_docs
def confused_classes(
    model: Any,
    X: Rows,
    y: Any,
    X_reference: Rows = None,
    y_reference: Any = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot the 12 pairs of classes whose rows most often have their nearest row in the other.

    {rows}
    y : array-like of shape (n_samples,)
        Class labels.
    {reference}
    {axes}
    >>> ax = nf.plot.confused_classes(model, X[1::2], y[1::2], X[::2], y[::2])
    """
    if isinstance(y, Constraints):
        raise ValueError("confused_classes needs class labels, not constraints.")
    Z, criterion, fold = _evidence(model, "precision_at_1", X, y, X_reference, y_reference)
    names = [drawing.shortened(str(name)) for name in cast(Labels, criterion.supervision).names]
    worst = measures.confusions(Z, criterion, fold).most_common(_MOST_BARS)
    ax = drawing.new_axes(ax)
    titles = [f"{names[one]} ↔ {names[other]}" for (one, other), _ in worst]
    drawing.draw_bars(ax, titles, [size for _, size in worst], "{:,.0f}")
    ax.set_xlabel("Rows confused" if worst else "No row is confused")
    return ax


def _plain(X: Rows) -> PlainMetric:
    return plain_metric(rows := read_whole(X), isinstance(rows, Table))


def _mapped(model: Any, X: Rows, y: Any, basis: Rows = None) -> Floats:
    Z = (_plain(X if basis is None else basis) if model is None else metric_of(model)).transform(X)
    if y is None or len(y) != len(Z):
        raise ValueError(f"y must have one entry for each of the {len(Z):,} rows.")
    return Z


def _evidence(
    model: Any, scoring: str, X: Rows, y: Any, X_reference: Rows = None, y_reference: Any = None
) -> tuple[Floats, Criterion, Fold]:
    """The mapped queries, and after them the reference rows, as one fold."""
    Z, unlabeled = _mapped(model, X, y, X_reference), getattr(model, "unlabeled", None)
    queries = np.arange(len(Z))
    if (X_reference is None) != (y_reference is None):
        raise ValueError("Pass both X_reference and y_reference, or neither.")
    if X_reference is None:
        criterion = Criterion.of(scoring, y, unlabeled)
    else:
        criterion = judge_with_reference(scoring, y, y_reference, unlabeled)
        Z = np.vstack([Z, _mapped(model, X_reference, y_reference)])
    if not criterion.supervision.known.any():
        raise ValueError("No row has a label.")
    return Z, criterion, (np.arange(len(queries), len(Z)), queries)
