"""Fitting any transformer as a learner is fitted, also where the learner is inside a pipeline."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from nearfar.arrays import Rows
from nearfar.fitting import Learner
from nearfar.supervision import Labels, Supervision, Unsupervised


def unlabeled_marker(*estimators: Any) -> Any:
    """The first value that one of them takes to mean no label."""
    markers = (getattr(step, "unlabeled", None) for each in estimators for _, step in _steps(each))
    return next((marker for marker in markers if marker is not None), None)


def fit_clone(estimator: Any, X: Rows, y: Supervision | None, wanted: dict[str, Any]) -> Any:
    """Each step gets those of the `wanted` arguments that its `fit` has."""
    model, options = clone(estimator), dict[str, Any]()
    plain_y: Any = None if y is None else y.values
    for path, step in _steps(model):
        if isinstance(step, Learner):
            if Unsupervised in step._needs.kinds and path:
                continue
            if isinstance(y, Labels):  # as floats, they could pass for a continuous target
                plain_y = y.codes if y.known.all() else np.where(y.known, y.codes, np.array(None))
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
