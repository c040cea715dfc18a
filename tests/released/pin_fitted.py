"""Store fitted models of every kind, as pickles and as files, with what they answer.

With that release installed: python tests/released/pin_fitted.py tests/released/VERSION
"""

import io
import pickle
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

import nearfar as nf

WORDS = ["garden", "quiet", "old", "new", "roof", "near", "park", "shop", "view", "small", "sunny"]


def table(n, seed):
    """One column of each kind, with gaps, a category of one row, and copies."""
    rng = np.random.default_rng(seed)
    size, colour = rng.uniform(0, 4, n), rng.choice(["Red", "green", "blue"], n)
    frame = pd.DataFrame(
        {
            "size": np.where(np.arange(n) % 9 == 4, np.nan, size),
            "colour": np.where(np.arange(n) == 7, "mauve", colour),
            "grade": pd.Categorical.from_codes(rng.integers(3, size=n), [*"cab"], ordered=True),
            "seen": pd.Timestamp("2024-01-20") + pd.to_timedelta(rng.integers(90, size=n), "D"),
            "place": list(rng.normal(size=(n, 2))),
            "same": 1,
        }
    )
    y = size + 2 * (colour == "Red") + rng.normal(0, 0.3, n)
    rows = np.r_[: n - 2, 0, 0]
    return frame.iloc[rows].reset_index(drop=True), y[rows]


def sales(n, first):
    """With words, many categories, a trend and a sharp rule, for all that a predictor can hold."""
    rng, days = np.random.default_rng(first), first + 5 * np.arange(n)
    frame = pd.DataFrame(
        {
            "sold": pd.Timestamp("2022-01-01") + pd.to_timedelta(days, "D"),
            "area": rng.integers(40, 160, n),
            "street": rng.choice([f"s{number}" for number in range(40)], n),
            "note": [" ".join(rng.choice(WORDS, 5)) for _ in range(n)],
        }
    )
    extras = 200 * (frame.area > 100) + 40 * frame.note.str.contains("garden")
    return frame, ((100 + extras) * (1 + days / 1000) * rng.normal(1, 0.02, n)).to_numpy()


def people(n, seed):
    """Each name twice, and in every third with a slip."""
    rng = np.random.default_rng(0)
    names = ["".join(rng.choice(list("abdeiklmnoprstu"), 9)) for _ in range(2 * n)]
    frame = pd.DataFrame(
        {"name": names[:n], "street": names[n:], "phone": rng.integers(10**7, 10**8, n)}
    )
    return frame.assign(name=frame.name.where((frame.index + seed) % 3 > 0, frame.name.str[:-1]))


def vectors(n, seed, width=100):
    classes = np.arange(n) % 3
    centres = np.random.default_rng(0).normal(size=(3, width))
    rows = centres[classes] + np.random.default_rng(seed).normal(size=(n, width))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True), classes


def fitted():
    (X, y), (V, classes), (W, kinds) = table(48, 1), vectors(8, 1), vectors(45, 1, 5)
    names, weights = np.where(y > 3, "high", "low"), np.arange(48) % 4
    regressor = nf.NeighborRegressor(n_jobs=1).fit(X, y, weights)
    router = nf.NeighborClassifier().fit(V, classes)
    router.typicality(V)  # which leaves the centres in the model
    ends = np.random.default_rng(0).integers(48, size=(90, 2))
    ratings = nf.Ratings(ends, -np.abs(np.subtract(*y[ends.T])), n_samples=48)
    lfda = nf.LFDA().fit(W, kinds)
    return {
        "table regressor": regressor,
        "table classifier": nf.NeighborClassifier(encoder=nf.Encoder(ignore=["seen"]))
        .fit(X[:40], names[:40])
        .add(X[40:], names[40:]),
        "table classifier on RCA": nf.NeighborClassifier(metric=nf.RCA()).fit(X, names),
        "table index": nf.Index(regressor, X, ids=[f"item {n}" for n in range(48)]),
        "table explanation": regressor.explain(table(9, 2)[0]),
        "table encoder": nf.Encoder(curves=True).fit(X),
        "table TableMetric": nf.TableMetric().fit(X, y),
        "table RatingMetric": nf.RatingMetric().fit(X, ratings),
        "table metric": regressor.metric_,
        "table stream": nf.LLML().partial_fit(X, names),
        "sales regressor": nf.NeighborRegressor().fit(*sales(160, 0)),
        "people matcher": nf.Matcher().fit(pd.concat([people(30, 0), people(30, 1)[:12]])),
        "people linker": nf.Matcher().fit(people(30, 0), other=people(30, 1)).teach([[0, 1]], [0]),
        "wide router": router,
        "narrow regressor": nf.NeighborRegressor().fit(W, W[:, 0]),
        "narrow metric": lfda.metric_,
        "narrow index": nf.Index(lfda, W),
        "narrow sparse index": nf.Index(lfda, csr_array(W), ids=np.arange(45) * 10),
        "narrow sparse classifier": nf.NeighborClassifier(metric=lfda.metric_).fit(
            csr_array(W), kinds
        ),
        "narrow quantizer": nf.Quantizer(lfda, W, "int8"),
        "narrow adapter": nf.QueryAdapter().fit(W[:, ::-1], W, [(i, i) for i in range(45)]),
    }


def answers(name, model):
    if "people" in name:
        links, chances = model.match(people(9, 2))
        return {"pairs": model.pairs_, "sure": model.probabilities_, "links": links, "new": chances}
    wide = vectors(9, 2, 100 if "wide" in name else 5)[0]
    rows, found = table(9, 2)[0] if "table" in name else wide, {}
    rows = sales(9, 780)[0] if "sales" in name else rows
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X has")
        for method in "transform", "predict", "predict_proba", "predict_interval", "typicality":
            if hasattr(model, method):
                found[method] = getattr(model, method)(rows)
        why = model.explain(rows) if hasattr(model, "explain") else model
    if isinstance(why, nf.Explanation):
        found |= {part: getattr(why, part)[:, :2] for part in ("weights", "distances")}
        found |= {"rows": why.rows[:, :1], "shares": why.shares[:, 0]}
        case = why[1].cases(1)[0]
        found["case"] = [str(each) for each in (case.id, case.target, case.copies)]
        found["cells"] = [str(each.case) for each in case.differences]
    return {method: np.asarray(values) for method, values in found.items()}


def stored(archive, name, how):
    """A model from its pickle or its file, and what it answered."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(archive.extract(f"{name}.{how}", folder))
        model = nf.load(path) if how == "npz" else pickle.loads(path.read_bytes())
    return model, dict(np.load(io.BytesIO(archive.read(f"{name}.answers"))))


if __name__ == "__main__":
    path = Path(sys.argv[1], "fitted.zip")
    with zipfile.ZipFile(path, "x", zipfile.ZIP_LZMA) as out, tempfile.TemporaryDirectory() as home:
        for name, model in fitted().items():
            out.writestr(f"{name}.pickle", pickle.dumps(model))
            if hasattr(model, "save"):
                model.save(Path(home, "model.npz"))
                out.write(Path(home, "model.npz"), f"{name}.npz")
            np.savez(buffer := io.BytesIO(), **answers(name, model))
            out.writestr(f"{name}.answers", buffer.getvalue())
