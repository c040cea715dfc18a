"""The picture of a rank path."""

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from nearfar.evaluation import RankPath
from nearfar.plot.drawing import new_axes


def rank_path(path: RankPath, *, ax: Axes | None = None) -> Axes:
    """Plot held-out accuracy against `rank_penalty`, with the rank written at each point.

    Parameters
    ----------
    path : RankPath
        From :func:`nearfar.evaluation.rank_path`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_iris
    >>> path = nf.evaluation.rank_path(nf.LRMLMR(), *load_iris(return_X_y=True))
    >>> nf.plot.rank_path(path).get_xlabel()
    'rank_penalty'
    """
    ax = new_axes(ax)
    penalties, accuracies, errors = path.rank_penalties, path.accuracies, path.standard_errors
    (line,) = ax.plot(penalties, accuracies, marker="o", markersize=17, markerfacecolor="white")
    ax.fill_between(
        penalties, accuracies - errors, accuracies + errors, color=line.get_color(), alpha=0.15
    )
    for penalty, accuracy, rank in zip(penalties, accuracies, path.ranks, strict=True):
        ax.text(penalty, accuracy, str(rank), ha="center", va="center_baseline", fontsize=9)
    ax.set(
        xscale="log",
        xlabel="rank_penalty",
        ylabel="Held-out accuracy ± standard error",
        title="Accuracy and rank (circled)",
    )
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.margins(y=0.08)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
