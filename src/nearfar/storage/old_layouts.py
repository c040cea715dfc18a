"""Files of formats 1 and 2, and pickles of releases 0.1 and 0.2, as today's plain data."""

import json
import zlib
from base64 import b64decode
from typing import Any

import numpy as np

from nearfar.storage.parts import METRIC, from_json, to_data

Data = dict[str, Any]
_PARAMETERS = {"trees": "auto", "time": "auto"}  # of a predictor, that those releases lacked
_ENCODING = [
    "missing",
    "match_case",
    "decimal",
    "file_columns",
    "label",
    "label_kind",
    "raw_arrays",
    "vectors",
]


def upgraded_file(name: str, entries: Data, comment: bytes) -> Data:
    if comment:  # where format 1 has the ranges
        entries["ranges"] = np.frombuffer(zlib.decompress(b64decode(comment)), "<f8")
    if "encoding" in entries:
        entries["encoding"] = _encoding(from_json(entries["encoding"], {}))
    if name == "Quantizer":
        return entries | {"metric": METRIC}
    if name not in ("Index", "NeighborClassifier", "NeighborRegressor"):
        return entries
    rows, ids = _rows(METRIC, _take_cells(entries)), entries.pop("ids", None)
    if name == "Index":
        return entries | {"contents": _contents(rows, ids)}
    names = "targets weights copies classes counts columns kernel calibration errors least_spread"
    own = {name: entries.pop(name, None) for name in names.split()}
    own["routing"] = "centre_distances" in entries
    own["isolations"] = entries.pop("centre_distances" if own["routing"] else "isolations")
    return entries | {"fitted": _fitted(rows, ids, own, {} if "encoding" in entries else None)}


def upgraded_attributes(classes: set[str], old: Data) -> Data:
    """Of a pickled object, which is of these `classes`. Public objects in it are upgraded first."""
    new: Data = {}
    for name in "encoding", "_encoding":
        if encoding := old.get(name):
            columns = [{"kind": c.kind} | vars(c) for c in encoding.columns]
            new[name] = _encoding(vars(old.pop(name)) | {"columns": columns})
    for name in classes & _UPGRADES.keys():
        new |= _UPGRADES[name](old)
    return to_data(old) | new


def _encoding(old: Data) -> Data:
    columns = []
    for place, column in enumerate(map(dict, old["columns"])):
        if curve := column.get("curve"):
            column["curve"] = {"kind": "curve"} | getattr(curve, "__dict__", curve)
        if "rare" in column:
            column["rare"] = bool(column["rare"])
        if old.get("ranges") and old["ranges"][place]:
            column["range"] = old["ranges"][place]
        columns.append(column)
    kept = {name: old[name] for name in _ENCODING if name in old}
    return {"kind": "encoding", "columns": tuple(columns)} | kept


def _take_cells(entries: Data) -> tuple[Any, ...]:
    if "cells_data" in entries:
        arrays = {name: entries.pop(f"cells_{name}") for name in ("data", "indices", "indptr")}
        shape = len(arrays["indptr"]) - 1, len(entries["center"])
        return ({"kind": "sparse", "shape": shape} | arrays,)
    if "cells" in entries:
        return (entries.pop("cells"),)
    values = [entries.pop(f"cells{place}") for place in range(len(entries["encoding"]["columns"]))]
    for place, codes in enumerate(values):
        if text := entries.pop(f"names{place}", None):
            names, written = map(tuple, json.loads(text))
            values[place] = {
                "kind": "categories",
                "names": names,
                "codes": codes,
                "written": written,
            }
    return tuple(values)


def _rows(metric: Any, values: tuple[Any, ...]) -> Data:
    return {"kind": "mapped rows", "metric": metric, "values": values}


def _kept_rows(old: Any) -> Data:
    return _rows(old.metric, to_data(old.values or (old.matrix,)))


def _ids(positions: Any, ids: Any, n_given: int) -> Data:
    own = {"positions": positions, "ids": positions if ids is None else ids, "n_given": n_given}
    return {"kind": "row ids", "named": ids is not None} | own


def _contents(rows: Data, ids: Any) -> Data:
    first = rows["values"][0]
    n_rows = len(first) if not isinstance(first, dict) else None
    n_rows = n_rows or (len(first["codes"]) if "codes" in first else first["shape"][0])
    return {"kind": "index", "rows": rows, "ids": _ids(np.arange(n_rows), ids, n_rows)}


def _fitted(rows: Data, positions: Any, old: Data, described: dict[str, str] | None) -> Data:
    """Only the first position of equal rows was kept, so all of them get that one."""
    n_given, n_columns, unit = old["counts"]
    case_of = np.repeat(np.arange(len(positions)), old["copies"])
    cases = {
        "kind": "cases",
        "rows": rows,
        "targets": old["targets"],
        "classes": old["classes"],
        "members": _ids(positions[case_of], None, int(n_given)),
        "case_of": case_of,
        "member_weights": (old["weights"] / old["copies"])[case_of],
        "weight_unit": float(unit),
    }
    kind = "typicality by centres" if old["routing"] else "typicality by cases"
    usual = {
        "kind": "situation",
        "kernel": {"kind": "kernel"} | _floats("scale smoothness noise", old["kernel"]),
        "calibration": {"kind": "calibration"} | _floats("power softness", old["calibration"]),
        "errors": {"kind": "errors", "ordered": old["errors"], "least_spread": old["least_spread"]},
        "typicality": {"kind": kind, "isolations": old["isolations"]},
    }
    tuning = {"kind": "tuning", "situations": {"usual": usual}}
    names = None if old["columns"] is None else tuple(map(str, old["columns"]))
    schema = {"kind": "schema", "n_columns": int(n_columns), "names": names}
    schema["described"] = described and to_data(described)
    return {"kind": "predictor", "cases": cases, "tuning": tuning, "schema": schema}


def _floats(names: str, values: Any) -> Data:
    return dict(zip(names.split(), map(float, values), strict=True))


def _predictor(old: Data) -> Data:
    if (cases := old.pop("_cases", None)) is None:
        return _PARAMETERS
    own = vars(cases) | vars(old.pop("_tuning")) | {"columns": old.pop("feature_names_in_", None)}
    own |= {"classes": old.pop("_classes"), "counts": old.pop("_counts")}
    del old["n_features_in_"]
    encoder, contents = old.pop("encoder_"), own["index"]._contents
    described = encoder.columns_ if encoder else None
    return _PARAMETERS | {
        "_fitted": _fitted(to_data(contents.rows), contents.ids.ids, own, described)
    }


def _index(old: Data) -> Data:
    ids, named = old.pop("ids"), old.pop("_named")
    del old["metric"]
    return {"_contents": _contents(_kept_rows(old.pop("_rows")), ids if named else None)}


def _explanation(old: Data) -> Data:
    queries, cases, *others = old.pop("_shown").items
    shown = dict(zip(("found", "ids", "targets", "headlines", "copies"), others, strict=True))
    rows = {"queries": _kept_rows(queries), "cases": _kept_rows(cases)}
    return {"_shown": {"kind": "shown"} | shown | rows}


def _learner(old: Data) -> Data:
    new: Data = {"encoder": old.get("encoder")}
    if "n_features_in_" in old:
        old.setdefault("encoder_", None)
    old.pop("_held_out", None), old.pop("_kernel", None)  # a predictor took them during its fit
    old.pop("_threshold_doubt", None)
    if (threshold := old.pop("_fitted_threshold", None)) is not None:
        old.setdefault("_pair_line", (threshold, 1.0))  # AutoMetric has its own
    if memory := old.pop("_memory", None):
        kept = to_data(vars(memory))
        if names := kept.pop("class_numbers", None):
            kept["supervision"]["names"] = tuple(names)
        new["_memory"] = {"kind": "reservoir"} | kept
    return new


_UPGRADES = {
    "Predictor": _predictor,
    "Index": _index,
    "Explanation": _explanation,
    "Learner": _learner,
    "Encoder": lambda old: {"text": ()},
    "Pairs": lambda old: {"transitive": old.get("transitive", False)},
}
