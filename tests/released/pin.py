"""Store what a release makes, so that `test_released.py` can hold later ones to it.

With that release installed: python tests/released/pin.py tests/released/VERSION
"""

import inspect
import json
import pickle
import sys
import zipfile
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from sklearn.model_selection import GridSearchCV

import nearfar as nf
from nearfar.cli import main
from nearfar.cli.commands import app
from nearfar.compat import metric_learn

MODULES = [f"nearfar{part}" for part in ("", ".evaluation", ".plot", ".datasets")]
MODULES += [f"nearfar.compat.metric_learn{part}" for part in ("", ".base_metric", ".constraints")]

y = np.arange(90) % 3
X = np.random.default_rng(0).normal(size=(90, 4)) + np.outer(y, [3, 0, 0, 0])
NAMES = np.array(["ant", "bee", "cat"])[y]
FIRST, SECOND = slice(0, 45), slice(45, 90)


def pairs(rows):
    ends = np.random.default_rng(1).integers(45, size=(150, 2))
    return nf.Pairs(ends, np.equal(*y[rows][ends.T]), n_samples=45)


def parameters(function):
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def interface():
    """Every public callable's parameters, and every command's arguments and flags."""
    names = {}
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}:{name}"
            names[path] = parameters(value) if callable(value) else None
            for member, part in inspect.getmembers(value) if inspect.isclass(value) else ():
                ours = getattr(getattr(part, "fget", part), "__module__", None) or ""
                if not member.startswith("_") and ours.startswith("nearfar"):
                    names[f"{path}.{member}"] = parameters(part) if callable(part) else None
    commands = {
        name: sorted(flag for each in command.params for flag in each.opts + each.secondary_opts)
        for name, command in typer.main.get_command(app).commands.items()
    }
    return {"names": names, "commands": commands}


def fitted():
    exported = {name: getattr(nf, name) for name in nf.__all__}
    objects = {
        name: kind().fit(X, y) for name, kind in exported.items() if hasattr(kind, "fit_transform")
    }
    for name in "LLML", "LRMLMR", "SCML", "NCA":
        objects[f"{name}, warm"] = exported[name](warm_start=True).fit(X, y)
    objects["LLML, cut, from a frame"] = nf.LLML(n_components=1).fit(
        pd.DataFrame(X, columns=list("abcd")), y
    )
    for name in "LLML", "Contrastive":
        objects[f"{name}, streaming"] = exported[name]().partial_fit(X[FIRST], NAMES[FIRST])
    objects["SHLML, fitted, streaming"] = nf.SHLML().fit(X, NAMES).partial_fit(X[:9], NAMES[:9])
    objects["LLML, streaming pairs"] = nf.LLML().partial_fit(X[FIRST], pairs(FIRST))
    for name in "LFDA", "NCA", "ITML_Supervised":
        objects[f"metric_learn.{name}"] = getattr(metric_learn, name)().fit(X, y)
    objects["grid search"] = GridSearchCV(
        nf.LLML(),
        {"bound": [1, 3]},
        scoring=nf.evaluation.scorer("pair_auc"),
        cv=nf.evaluation.ConstraintKFold(2),
    ).fit(X[FIRST], pairs(FIRST))
    return objects


def numbers(name, stored):
    """What a stored object gives, and then gives after it has learned more."""
    rows = pd.DataFrame(X, columns=list("abcd")) if "frame" in name else X
    found = {"mapped": stored.transform(rows)[:6]}
    if hasattr(stored, "predict_pairs_proba"):
        found["chances"] = stored.predict_pairs_proba(rows[:6], rows[3:9])
    if "streaming" in name:
        stored.partial_fit(X[SECOND], pairs(SECOND) if "pairs" in name else NAMES[SECOND])
    elif "warm" in name:
        stored.fit(X, y)
    else:
        return found
    return found | {"later": stored.metric_.pairwise(X[:6]), "iterations": stored.n_iter_}


def table():
    frame = pd.DataFrame({"size": X[:, 0].round(2), "weight": X[:, 1].round(2), "kind": NAMES})
    frame.loc[::7, "weight"] = np.nan
    frame["colour"] = np.array(["Red", "green", "blue", "red"])[(y + (X[:, 2] > 1)) % 4]
    days = pd.Timestamp("2024-01-20") + pd.to_timedelta((20 * X[:, 3]).round(), "D")
    return frame.assign(seen=days.strftime("%d/%m/%Y"))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    data, model = folder / "table.csv", folder / "model.npz"
    table().to_csv(data, index=False)
    assert main(["fit", str(data), "--label", "kind", "--method", "rca", "-o", str(model)]) == 0
    assert main(["transform", str(model), str(data), "-o", str(folder / "mapped.npy")]) == 0
    lines = [
        ",\n".join(f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in part.items())
        for part in interface().values()
    ]
    (folder / "interface.json").write_text(
        '{{"names": {{\n{}\n}}, "commands": {{\n{}\n}}}}\n'.format(*lines)
    )
    with zipfile.ZipFile(folder / "pickles.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, each in fitted().items():
            content = pickle.dumps(each)
            attributes = [key for key in vars(each) if key.endswith("_")]
            expected = attributes, numbers(name, pickle.loads(content))
            archive.writestr(name, content + pickle.dumps(expected))
    (folder / "metric.pickle").write_bytes(pickle.dumps(nf.load(model)))
