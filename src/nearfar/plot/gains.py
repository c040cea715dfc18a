"""What an adapter did to each query."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from nearfar.base.arrays import Floats
from nearfar.plot.drawing import FAR, LEARNED, PLAIN

_MOST_STEPS = 1000


def draw_gains(ax: Axes, gains: Floats) -> None:
    """From the largest gain to the largest loss, on one scale so that pictures compare."""
    places = np.linspace(0, len(gains) - 1, min(len(gains), _MOST_STEPS)).round().astype(int)
    steps, edges = np.sort(gains)[::-1][places], np.linspace(0, 1, len(places) + 1)
    for part, color in (steps.clip(min=0), LEARNED), (steps.clip(max=0), FAR):
        ax.stairs(part, edges, fill=True, color=color, linewidth=0)
    ax.axhline(0, color=PLAIN, linewidth=0.8)
    ax.set(xlim=(0, 1), ylim=(-1, 1), yticks=[-1, -0.5, 0, 0.5, 1])
    ax.set(xlabel="Queries, from most helped to most harmed", ylabel="Change in nDCG")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.spines[["top", "right"]].set_visible(False)
