"""Numbers onto axes, in one style for the report and for `nearfar.plot`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.dates import (
    HOURLY,
    MINUTELY,
    MONTHLY,
    SECONDLY,
    AutoDateLocator,
    ConciseDateFormatter,
)
from matplotlib.font_manager import get_font_names
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from nearfar.base.arrays import Booleans, Floats, Integers
from nearfar.encoding.text import tidy
from nearfar.plot.checks import Reliability

LEARNED, PLAIN, FAR, GRID = "#1f63c6", "#8a94a3", "#e08a1e", "#e6e9ee"
# Each class has a shape too, for readers who cannot tell the colours apart.
CLASS_STYLES = (
    (LEARNED, "o"),
    (FAR, "s"),
    ("#12997a", "^"),
    ("#d1405a", "D"),
    ("#8657c9", "v"),
    ("#4db8e0", "s"),
    ("#3b4350", "^"),
    ("#e38fc3", "o"),
)
TARGET_COLORS = "viridis"
_CJK_FONTS = ("Noto Sans CJK JP", "Hiragino Sans", "PingFang SC", "Microsoft YaHei", "Yu Gothic")


def new_axes(ax: Axes | None) -> Axes:
    """The given axes, or those of a new figure."""
    import matplotlib.pyplot as plt  # the report needs no window

    return plt.subplots(figsize=(7, 4), layout="constrained")[1] if ax is None else ax


def shortened(name: str, longest: int = 28) -> str:
    """Both ends, since long names often differ only in the last few characters."""
    name, half = tidy(name), longest // 2
    return name if len(name) <= longest else f"{name[:half]}…{name[1 - half :]}"


def draw_classes(ax: Axes, points: Floats, classes: Floats, shown: Integers) -> list[Artist]:
    """Return one artist for each of the classes `shown`."""
    style: dict[str, Any] = {"ls": "", "ms": _marker_size(points), "mew": 0, "alpha": 0.8}
    lines: list[Artist] = [
        ax.plot(*points[classes == number].T, color=color, marker=marker, **style)[0]
        for number, (color, marker) in zip(shown, CLASS_STYLES, strict=False)
    ]
    _frame_map(ax)
    return lines


def draw_targets(ax: Axes, points: Floats, targets: Floats) -> PathCollection:
    low, high = target_range(targets)
    (x, y), size = points.T, _marker_size(points) ** 2
    dots = ax.scatter(x, y, c=targets, s=size, cmap=TARGET_COLORS, vmin=low, vmax=high, lw=0)
    _frame_map(ax)
    return dots


def target_range(targets: Floats) -> tuple[float, float]:
    """Without the extremes, which would leave one colour for all the rest."""
    low, high = np.percentile(targets, [2, 98])
    return float(low), float(high)


def draw_links(ax: Axes, points: Floats, links: Integers) -> None:
    """Rows, with a line between those that should be near."""
    ax.plot(*points.T, "o", color=PLAIN, markersize=0.7 * _marker_size(points), markeredgewidth=0)
    ends = np.concatenate([points[links], np.full((len(links), 1, 2), np.nan)], axis=1)
    ax.plot(*ends.reshape(-1, 2).T, color=LEARNED, linewidth=0.7, alpha=0.6)
    _frame_map(ax)


def draw_curve(ax: Axes, dimensions: list[int], scores: Floats, percent: bool, **line: Any) -> None:
    ax.plot(dimensions, scores, marker="o", markersize=4, **line)
    ax.set(xscale="log", xlabel="Dimensions kept")
    widest = max((np.asarray(drawn.get_xdata()) for drawn in ax.lines), key=np.max)
    ax.set_xticks(widest, [str(kept) for kept in widest])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if percent:
        ax.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    ax.grid(axis="y", color=GRID)
    ax.spines[["top", "right"]].set_visible(False)


def draw_distances(ax: Axes, near: Floats, far: Floats, limit: float | None = None) -> list[Artist]:
    """Two histograms of equal area, which end at `limit`."""
    count = int(np.clip(np.sqrt(min(len(np.unique(near)), len(np.unique(far)))), 16, 40))
    edges = np.linspace(0, limit or distance_limit(near, far), count + 1)
    steps: list[Artist] = []
    for distances, color in ((near, LEARNED), (far, FAR)):
        shares = np.histogram(distances, edges)[0] / len(distances)
        steps.append(ax.stairs(shares, edges, fill=True, color=color, alpha=0.4, linewidth=0))
        ax.stairs(shares, edges, color=color, linewidth=1.2)
    ax.set(xlim=(0, edges[-1]), yticks=[], xlabel="Distance")
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.spines[["top", "right", "left"]].set_visible(False)
    return steps


def distance_limit(*distances: Floats) -> float:
    """Past all but a few outliers, which would squeeze the rest into one bar."""
    return 1.1 * max(float(np.percentile(each, 99)) for each in distances) or 1.0


def draw_bars(ax: Axes, names: Sequence[str], lengths: Sequence[float], pattern: str) -> None:
    bars = ax.barh(range(len(names)), lengths, color=LEARNED, height=0.65)
    ax.bar_label(bars, fmt=pattern, padding=3)
    ax.set_yticks(range(len(names)), names, **as_text())
    ax.set(xticks=[], xlim=(0, 1.15 * max(lengths, default=0) or 1))
    ax.yaxis.set_inverted(True)
    ax.tick_params(length=0)
    ax.spines[["top", "right", "bottom"]].set_visible(False)


def draw_stretch(ax: Axes, values: np.ndarray, distances: Floats) -> None:
    ax.plot(values, distances, color=LEARNED, marker="o" if len(values) <= 31 else "", ms=3.5)
    ax.fill_between(values, distances, color=LEARNED, alpha=0.08, linewidth=0)
    tick_values(ax, values)
    ax.set_ylim(bottom=0)
    _frame_chart(ax)


def tick_values(ax: Axes, values: np.ndarray) -> None:
    """The horizontal axis, for a column's numbers or dates."""
    if values.dtype.kind == "M":
        ax.xaxis.set_major_locator(locator := _date_locator())
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        whole = bool((values == np.round(values)).all())
        ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole))


def draw_reliability(
    ax: Axes, bins: Reliability, color: str = LEARNED, marker: str = "o"
) -> Artist:
    ax.axline((0, 0), slope=1, color=PLAIN, linestyle="--", linewidth=1, zorder=1)
    ax.vlines(bins.predicted, bins.low, bins.high, color=color, alpha=0.35, linewidth=2.5)
    [line] = ax.plot(bins.predicted, bins.observed, color=color, marker=marker, ms=5, clip_on=False)
    # A rare class may never be likely, and would sit in a corner of the whole square.
    top = min(1.0, 1.08 * max(ax.dataLim.x1, ax.dataLim.y1))
    ax.set(xlim=(0, top), ylim=(0, top), xlabel="Predicted probability", ylabel="Real share")
    _frame_chart(ax)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    return line


def draw_predictions(ax: Axes, predicted: Floats, actual: Floats, inside: Booleans) -> list[Artist]:
    """Return the rows `inside` their intervals, and the others."""
    style: dict[str, Any] = {"ls": "", "ms": _marker_size(actual), "mew": 0, "alpha": 0.65}
    dots: list[Artist] = [
        ax.plot(predicted[rows], actual[rows], color=color, marker=marker, **style)[0]
        for rows, (color, marker) in zip((inside, ~inside), CLASS_STYLES, strict=False)
    ]
    ax.axline((actual[0], actual[0]), slope=1, color=PLAIN, linestyle="--", linewidth=1)
    ax.set(xlabel="Predicted", ylabel="True")
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    _frame_chart(ax)
    return dots


def draw_legend(ax: Axes, artists: list[Artist], names: list[str], **options: Any) -> None:
    # Named afterwards, because matplotlib leaves out a name that starts with an underscore.
    legend = ax.legend(artists, ["name"] * len(names), frameon=False, **options)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=shortened(name), **as_text())


def as_text() -> dict[str, Any]:
    """Settings for users' words: never mathematics, and in a font that has their characters."""
    fallbacks = sorted(set(_CJK_FONTS) & set(get_font_names()))
    return {"parse_math": False, "usetex": False, "family": [*rcParams["font.family"], *fallbacks]}


def _date_locator() -> AutoDateLocator:
    locator = AutoDateLocator(minticks=3, maxticks=6)
    # Just under 3 years are counted in months, and no usual step spans those in 6 ticks.
    # So each unit also gets a step that is one of the next unit.
    for unit, step in ((MONTHLY, 12), (HOURLY, 24), (MINUTELY, 60), (SECONDLY, 60)):
        locator.intervald[unit] = [*locator.intervald[unit], step]
    return locator


def _marker_size(points: Floats) -> float:
    return 5 if len(points) < 300 else 3.5


def _frame_chart(ax: Axes) -> None:
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.grid(axis="y", color=GRID)
    ax.spines[["top", "right"]].set_visible(False)


def _frame_map(ax: Axes) -> None:
    ax.set(xticks=[], yticks=[])
    ax.set_aspect("equal", adjustable="datalim")
    ax.spines[:].set_color(GRID)
