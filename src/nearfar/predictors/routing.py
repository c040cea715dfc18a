"""The metrics for routing, which is classifying embeddings from a few examples a class."""

from typing import Any

import numpy as np

from nearfar.base.arrays import Integers
from nearfar.learners.class_means import ClassMeans
from nearfar.learners.plain import Cosine, Plain

_MOST_A_CLASS = 50  # with more, the nearest cases outline a class better than its centre does


def has_few_examples(classes: Integers) -> bool:
    """Whether the cases, of these classes, are few enough for routing."""
    return np.unique(classes, return_counts=True)[1].max() <= _MOST_A_CLASS


def routing_learners(classes: Integers, few: bool) -> list[Any]:
    """The default first. It is not centred, which would draw foreign rows towards some class."""
    if few or len(classes) < 3 * len(np.unique(classes)):  # too little to learn from
        return [Cosine(scale=None)]
    return [
        ClassMeans(scale=None),
        ClassMeans(regularization=0.3, scale=None),
        Plain(scale="global"),
    ]
