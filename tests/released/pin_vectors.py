"""Writes the saved adapter, quantizers and router in tests/data, and their answers.

Those files stand for what users have stored. Run this only to pin a new format, under new names.
"""

from pathlib import Path

import numpy as np

import nearfar as nf

DATA = Path(__file__).parents[1] / "data"
NAMES = "adapter", "bits", "int8", "router"


def answers(name: str, model) -> np.ndarray:
    queries = np.cos(np.arange(300) ** 2).reshape(3, 100)
    if name == "router":
        return np.c_[model.predict_proba(queries / 8), model.typicality(queries / 8)]
    return model.transform(queries[:, :8])


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    documents, meant = rng.normal(size=(200, 8)), rng.normal(size=(20, 8)).repeat(4, axis=0)
    documents /= np.linalg.norm(documents, axis=1, keepdims=True)
    best = np.argsort(-meant @ documents.T)[:, :3]
    judgements = np.c_[np.arange(80).repeat(3), best.ravel()]
    queries = meant + np.tile(meant[::4, ::-1] ** 2, 4).reshape(80, 8) + rng.normal(0, 0.1, (80, 8))
    adapter = nf.QueryAdapter().fit(queries, documents, judgements)
    classes, metric = np.arange(36) % 3, nf.Metric(rng.normal(size=(8, 8)))
    examples = (rng.normal(size=(3, 100))[classes] + rng.normal(size=(36, 100))) / 14
    quantizers = (nf.Quantizer(metric, meant, precision=each) for each in ("bits", "int8"))
    models = adapter, *quantizers, nf.NeighborClassifier().fit(examples.astype("f2"), classes)
    for name, model in zip(NAMES, models, strict=True):
        model.save(DATA / f"{name}.npz")
    stored = {name: answers(name, nf.load(DATA / f"{name}.npz")) for name in NAMES}
    np.savez(DATA / "vector-answers.npz", **stored)
