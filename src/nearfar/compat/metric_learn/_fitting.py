"""Running a learner on points and parameters that have already been checked."""

import time
from typing import Any, TypeVar

import numpy as np

from nearfar.arrays import Floats
from nearfar.learners.base import Learner
from nearfar.learners.parameters import generator
from nearfar.learners.preparation import make_task
from nearfar.resources import SERIAL
from nearfar.supervision.constraints import Constraints
from nearfar.supervision.labels import Labels, require_classes

Method = TypeVar("Method", bound=Learner)

_FEW_ROWS, _FEW_COLUMNS = 1000, 32


def fit_briefly(learner: Method, X: Floats, y: Any) -> Method:
    """`fit`, for a method so quick that on small data, starting threads would take the longer."""
    if not (2 <= len(X) <= _FEW_ROWS and X.shape[1] <= _FEW_COLUMNS):
        return learner.fit(X, y)
    if isinstance(y, Constraints):
        supervision = learner._read_supervision(X, None, y)
    elif isinstance(y, np.ndarray) and y.dtype.kind in "iu" and y.shape == (len(X),):
        require_classes(supervision := Labels(np.unique(y, return_inverse=True)[1]))
    else:
        supervision = learner._read_supervision(X, y, None)
    task = make_task(X, None, supervision, learner._needs(), generator(0), SERIAL, time.monotonic())
    return learner._fit_task(X, task)
