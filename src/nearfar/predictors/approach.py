"""How a predictor goes about its rows: which metrics it tries, and how it judges new rows."""

from typing import Any, NamedTuple

import numpy as np

from nearfar.fitting import Learner
from nearfar.learners.class_means import ClassMeans
from nearfar.learners.plain import Cosine, Plain
from nearfar.learners.rca import RCA
from nearfar.learners.tablemetric import TableMetric
from nearfar.metric import Metric
from nearfar.neighbors.kriging import Kernel
from nearfar.predictors.training_set import TrainingSet
from nearfar.predictors.typicality import CentreTypicality, Typicality

_MANY_ROWS, _MOST_MAPPED_CELLS, _FEWEST_DIMENSIONS = 100_000, 48_000_000, 32
_MOST_EXAMPLES = 50  # of a class; more outline it better than its centre does


class Approach(NamedTuple):
    candidates: list[Any]  # learners, the default first; or one Metric
    unit_length: bool = False
    kernel: Kernel = Kernel(1, 0.5, 0.1)  # to start from, with random rows about 1 apart
    caution: float = 0  # the standard errors by which another choice must beat a default
    typicality: type[Typicality] = Typicality
    refits: bool = False  # whether new groups may get a metric of their own


def choose_approach(training: TrainingSet, metric: Any, options: dict[str, Any]) -> Approach:
    if isinstance(metric, Metric):
        return Approach([metric])
    if training.classes is None and not np.ptp(training.y.outcomes[training.members]):
        return Approach([Plain(scale="global")])  # any distance predicts a constant
    if isinstance(metric, Learner):
        return Approach([metric])
    if training.is_table:
        # Every case is kept in the metric's dimensions, so many cases get only the leading ones.
        n_rows = len(training.rows)
        width = max(_FEWEST_DIMENSIONS, _MOST_MAPPED_CELLS // n_rows)
        return Approach(
            [TableMetric(n_components=width if n_rows > _MANY_ROWS else None, **options)],
            refits=True,
        )
    plain = Plain(scale="global")
    if training.classes is None:
        return Approach([plain], unit_length=True)
    sizes = np.unique(training.y.outcomes[training.firsts], return_counts=True)[1]
    if sizes.max() <= _MOST_EXAMPLES:
        return _routing(learnable=not training.few and sizes.mean() >= 3)
    # Kriging does the fine work on embeddings, so the metric need only damp what varies in a class.
    damping = (RCA(regularization=each, scale="global") for each in (3, 0.3))
    return Approach([plain, *damping], unit_length=True)


def _routing(learnable: bool) -> Approach:
    """For classifying embeddings from a few examples a class.

    The default is not centred, which would draw foreign rows towards some class. Chosen examples
    are seldom mislabelled, and say little of rows far away, so the kernel is sharp.
    """
    learners = [
        ClassMeans(scale=None),
        ClassMeans(regularization=0.3, scale=None),
        Plain(scale="global"),
    ]
    candidates = learners if learnable else [Cosine(scale=None)]
    return Approach(candidates, True, Kernel(3.5, 1.0, 0.05), 2, CentreTypicality)
