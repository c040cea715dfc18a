"""Writes the saved Index and predictors in tests/data, and their answers.

Those files stand for what users have stored. Run this only to pin a new format, under new names.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import nearfar as nf

DATA = Path(__file__).parents[1] / "data"
QUERIES = pd.DataFrame({"size": [0.5, 2.25, np.nan], "colour": ["red", "blue", "red"]})


def answers(model) -> dict[str, list]:
    why = model.explain(QUERIES)
    found = {name: getattr(why, name)[:, :3] for name in ("rows", "weights", "distances")}
    for method in "predict", "predict_proba", "predict_interval", "typicality":
        if hasattr(model, method):
            found[method] = getattr(model, method)(QUERIES)
    if isinstance(model, nf.Index):
        found["ids"] = model.ids[model.search(QUERIES, k=3)[1]]
    return {name: values.tolist() for name, values in found.items()}


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.uniform(0, 4, 40), "colour": rng.choice(["red", "blue"], 40)})
    y = X["size"] + 2 * (X["colour"] == "red") + rng.normal(0, 0.5, 40)
    X["size"] = X["size"].mask(X.index == 0)  # only one gap, so that no two cases tie
    regressor = nf.NeighborRegressor().fit(X, y)
    models = {
        "classifier": nf.NeighborClassifier().fit(X, np.where(y > 3, "high", "low")),
        "regressor": regressor,
        "index": nf.Index(regressor.metric_, X, ids=[f"item {n}" for n in X.index]),
    }
    for name, model in models.items():
        model.save(DATA / f"{name}.npz")
    stored = {name: answers(model) for name, model in models.items()}
    (DATA / "answers.json").write_text(json.dumps(stored) + "\n", "utf-8")
