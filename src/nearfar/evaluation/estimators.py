"""Fitting any transformer as a learner is fitted, also where the learner is inside a pipeline."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from nearfar.base.arrays import Floats, Integers, Rows
from nearfar.encoding.encoder import Encoder
from nearfar.encoding.frames import column_names, take_rows
from nearfar.encoding.table import Table
from nearfar.evaluation.plain import PlainMetric, plain_metric
from nearfar.fitting import Learner
from nearfar.fitting.inputs import read_whole
from nearfar.fitting.wild import column_ranges, name_wild_cells
from nearfar.supervision import Labels, Supervision, TargetMatrix, Targets, Unsupervised


def unlabeled_marker(*estimators: Any) -> Any:
    """The first value that one of them takes to mean no label."""
    markers = (getattr(step, "unlabeled", None) for each in estimators for _, step in _steps(each))
    return next((marker for marker in markers if marker is not None), None)


def read_for_each(estimators: Mapping[str, Any], X: Rows) -> tuple[Floats | Table, dict[str, Any]]:
    """X as plain distance reads it, and as each estimator wants it.

    Each gets a function from a fold's training rows to the function that takes its rows.
    """
    encoders = {name: _encoder_in(each) for name, each in estimators.items()}
    first = next(filter(None, encoders.values()), None)
    rows = read_whole(X, first, sparse=True)
    if isinstance(rows, np.ndarray):
        name_wild_cells(rows, column_ranges(rows, False), np.arange(len(rows)), column_names(X))

    def prepare(name: str) -> Callable[[Integers], Callable[[Integers], Rows]]:
        if isinstance(estimators[name], Learner):
            own = rows if encoders[name] is first else read_whole(X, encoders[name])
            return lambda _: own.__getitem__
        if not isinstance(rows, Table):
            return lambda _: rows.__getitem__
        if encoders[name] or isinstance(estimators[name], Pipeline | ColumnTransformer):
            return lambda _: partial(take_rows, X)
        return lambda training: partial(_encoded, rows, plain_metric(rows[training], False))

    return rows, {name: prepare(name) for name in estimators}


def _encoder_in(estimator: Any) -> Encoder | None:
    for _, step in _steps(estimator):
        encoder = getattr(step, "encoder", None) if isinstance(step, Learner) else step
        if isinstance(encoder, Encoder):
            return encoder
    return None


def _encoded(table: Table, plain: PlainMetric, rows: Integers) -> Floats:
    return plain.transform(table[rows])


def fit_clone(estimator: Any, X: Rows, y: Supervision | None, wanted: dict[str, Any]) -> Any:
    """Each step gets those of the `wanted` arguments that its `fit` has."""
    model, options = clone(estimator), dict[str, Any]()
    plain_y: Any = None if y is None else y.numbers if isinstance(y, TargetMatrix) else y.values
    for path, step in _steps(model):
        if isinstance(step, Learner):
            step._decides = False
        if isinstance(step, Learner) and Unsupervised in step._needs.kinds and path:
            continue
        if isinstance(step, Learner) and isinstance(y, Labels):
            # As floats they could pass for a continuous target, and a scorer may need their names.
            codes = y.codes if y.known.all() else np.where(y.known, y.codes, np.array(None))
            plain_y = y if not path and Labels in step._needs.kinds else codes
        if isinstance(step, Learner) and isinstance(y, Targets) and hasattr(step, "target"):
            step.set_params(target="continuous")
        if "unlabeled" in step.get_params(deep=False):  # a class number could equal the marker
            step.set_params(unlabeled=None)
        options |= {path + key: wanted[key] for key in wanted if has_fit_parameter(step, key)}
    with config_context(enable_metadata_routing=False):
        model.fit(X, plain_y, **options)
    return model


def _steps(estimator: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(estimator, Pipeline):
        for name, step in estimator.steps:
            yield from _steps(step, f"{path}{name}__")
    elif hasattr(estimator, "fit"):
        yield path, estimator
