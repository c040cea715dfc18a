"""Draw the guides' pictures from the guides' own examples: python docs/images/draw.py"""

import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

import nearfar as nf

HERE = Path(__file__).resolve().parent
COLOURS = np.array(["#1f62c6", "#e08a1e", "#14856a"])


def run(guide: str) -> dict:
    """The variables that a guide's examples leave behind."""
    page = (HERE.parent / "guides" / f"{guide}.md").read_text("utf-8")
    with TemporaryDirectory() as folder, chdir(folder):
        exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names := {})
    return names


def scatter(ax: plt.Axes, rows: np.ndarray, classes: np.ndarray, title: str) -> np.ndarray:
    points = PCA(2).fit_transform(rows) if rows.shape[1] > 2 else rows
    ax.scatter(*points.T, c=COLOURS[classes], s=14)
    ax.set(title=title, xticks=[], yticks=[])
    ax.set_aspect("equal", "datalim")
    return points


def stretch(figure: plt.Figure) -> None:
    made = run("predict")
    for ax, column in zip(figure.subplots(1, 2, sharey=True), ["hr", "temp"], strict=True):
        nf.plot.column_stretch(made["model"], made["new"], column, ax=ax)


def cluster(figure: plt.Figure) -> None:
    made = run("cluster")
    species, views = made["species"], {"standardised": scale(made["X"]), "learned": made["Z"]}
    for ax, (name, rows) in zip(figure.subplots(1, 2), views.items(), strict=True):
        found = made["clusters"][name]
        commonest = np.array([np.bincount(species[found == each]).argmax() for each in range(3)])
        wrong = commonest[found] != species
        title = f"{name.capitalize()}: {wrong.sum()} in the wrong cluster"
        points = scatter(ax, rows, species, title)
        ax.scatter(*points[wrong].T, s=60, facecolors="none", edgecolors="black", linewidths=0.7)
    figure.supxlabel("A colour is a species. A ring marks a row in the wrong cluster.", size=10)


def curves(figure: plt.Figure) -> None:
    made, (before, after) = run("tables"), figure.subplots(1, 2)
    points, ring = made["points"][300:], made["ring"][300:]
    scatter(before, points, ring, "As given")
    scatter(after, made["learner"].transform(points), ring, "After learning with curves")


for draw in stretch, cluster, curves:
    figure = plt.figure(figsize=(9, 3.2), layout="constrained")
    draw(figure)
    figure.savefig(HERE / f"{draw.__name__}.png", dpi=90)
