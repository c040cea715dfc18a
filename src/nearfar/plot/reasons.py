"""Pictures of why a predictor answers as it does."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nearfar.base.arrays import Rows
from nearfar.base.wording import count, show_value, show_values
from nearfar.metric import read_rows
from nearfar.plot import drawing
from nearfar.predictors import effects
from nearfar.search.account import Account
from nearfar.search.reasons import Step, grouped

_REASONS, _INK = 8, "#1a2230"


def waterfall(model: Any, X: Rows, row: int = 0, *, ax: Axes | None = None) -> Axes:
    """Plot how one row's 8 largest contributions lead from the average prediction to its own.

    Parameters
    ----------
    model : fitted NeighborClassifier or NeighborRegressor
    X : frame or array-like of shape (n_queries, n_features)
    row : int, default=0
        The position in X of the row to explain.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = nf.NeighborClassifier(metric=nf.RCA()).fit(X[1:], y[1:])
    >>> ax = nf.plot.waterfall(model, X[:1])
    """
    require_predictor(model)
    account = Account(model.answer(read_rows(model.metric_, X)[np.array([row])], 1).explanation[0])
    if account.obstacle:
        raise ValueError(f"There are no contributions to draw: {account.obstacle}.")
    _draw_steps(ax := drawing.new_axes(ax), account.steps(_REASONS))
    title = drawing.shortened(
        grouped(account.headline) if account.is_number else account.headline, 48
    )
    ax.set_title(f"Prediction: {title}", loc="right", fontsize="medium", **drawing.as_text())
    return ax


def column_effect(model: Any, X: Rows, column: str, *, ax: Axes | None = None) -> Axes:
    """Plot how the answer changes with one column, while the other cells stay as they are.

    The column runs over its training values, or its 12 commonest categories. Each of up to 30
    rows of X is drawn faintly, and their mean boldly. A classifier's answer is the probability of
    ``classes_[1]`` or, among more than two classes, of the likeliest for these rows.

    Parameters
    ----------
    model : fitted NeighborClassifier or NeighborRegressor
    X : frame or array-like of shape (n_queries, n_features)
        One row, to ask what if it were different; or typical rows.
    column : str
        One of ``model.explain(X).columns``.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = nf.NeighborClassifier(metric=nf.RCA()).fit(X[1:], y[1:])
    >>> ax = nf.plot.column_effect(model, X[:1], "proline")
    """
    require_predictor(model)
    values, answers, own, own_answers, name = effects.column_effect(model, X, str(column))
    ax, mean, text = drawing.new_axes(ax), answers.mean(axis=0), drawing.as_text()
    others = answers.T if len(answers) > 1 else answers.T[:, :0]
    if isinstance(values, list):
        places = np.arange(len(values))
        ax.plot(mean, places, "o", color=drawing.LEARNED, markersize=8, zorder=3)
        ax.plot(others.ravel(), places.repeat(others.shape[1]), "|", color=drawing.PLAIN, alpha=0.5)
        ax.set_yticks(places, list(map(drawing.shortened, show_values(values))), **text)
        ax.set_ylim(len(values) - 0.5, -0.5)
    else:
        ax.plot(values, mean, color=drawing.LEARNED, linewidth=2.2, zorder=3)
        for each in others.T:
            ax.plot(values, each, color=drawing.PLAIN, linewidth=0.7, alpha=0.4)
        drawing.tick_values(ax, values)
    along, across = [ax.xaxis, ax.yaxis][:: -1 if isinstance(values, list) else 1]
    along.set_label_text(drawing.shortened(str(column)), **text)
    noun = "Prediction" if name is None else f"Probability of {drawing.shortened(str(name))}"
    across.set_label_text(noun, **text)
    across.set_major_locator(MaxNLocator(5 if across is ax.yaxis else 4, steps=[1, 2, 5, 10]))
    across.set_major_formatter(lambda x, _: f"{x:z,.10g}" if name is None else f"{100 * x:zg}%")
    ax.grid(color=drawing.GRID)
    ax.spines[["top", "right"]].set_visible(False)
    title = f"{count(len(answers), 'row')}, and their mean"
    if len(answers) == 1:
        line = ax.axvline if isinstance(values, list) else ax.axhline
        line(own_answers[0], color=drawing.FAR, linestyle="--", linewidth=1.2)
        title = f"Dashed: the row as it is, with {drawing.shortened(show_value(own[0]), 20)}"
    ax.set_title(title, loc="right", fontsize="medium", **text)
    return ax


def require_predictor(model: Any) -> None:
    if not hasattr(model, "typicality"):
        raise TypeError(f"Expected a NeighborClassifier or NeighborRegressor; got {model!r}.")


def _draw_steps(ax: Axes, steps: list[Step]) -> None:
    places, ends = np.arange(len(steps)), np.array([step.end for step in steps])
    sizes = np.diff(ends[:-1])
    colors = np.where(sizes < 0, drawing.FAR, drawing.LEARNED)
    ax.use_sticky_edges = False
    ax.barh(places[1:-1], sizes, 0.65, ends[:-2], color=colors)
    ax.vlines(ends[:-1], places[:-1], places[1:], color=drawing.PLAIN, linewidth=0.7, zorder=0)
    ax.plot(ends[[0, -1]], places[[0, -1]], "D", color=_INK)
    labels = [drawing.shortened(step.label, 32) for step in steps]
    ax.set_yticks(places, labels, fontsize="small", **drawing.as_text())
    # The amounts stand in a column of their own, where no bar can hide them.
    amounts = ax.secondary_yaxis("right")
    amounts.set_yticks(places, [grouped(step.amount) for step in steps], fontsize="small")
    amounts.spines["right"].set_visible(False)
    for axes in ax, amounts:
        axes.tick_params(axis="y", length=0)
    ax.set(xticks=[], ylim=(len(steps) - 0.5, -0.5))
    ax.spines[:].set_visible(False)
