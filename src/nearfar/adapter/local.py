"""The local part: a kernel-ridge step that fades with the distance from the training queries."""

from itertools import product
from typing import NamedTuple

import numpy as np
import scipy.linalg

from nearfar.adapter.adaptation import Adaptation, closeness
from nearfar.adapter.corpus import Corpus
from nearfar.base.arrays import Integers

MOST_ANCHORS = 4000


class Local(NamedTuple):
    """The settings of a local part."""

    narrowness: float  # a typical other query counts exp(-narrowness)
    ridge: float

    def added_to(self, base: Adaptation, corpus: Corpus, rows: Integers) -> Adaptation:
        """It steps towards what `base` leaves between these queries and their documents."""
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), MOST_ANCHORS)).astype(int)]
        anchors = corpus.queries[rows]
        sharpness = self.narrowness / max(float(anchors.var(axis=0).sum()), 1e-9)
        gram = closeness(anchors, anchors, sharpness) + self.ridge * np.eye(len(rows))
        factor = scipy.linalg.cho_factor(gram, overwrite_a=True, check_finite=False)
        steps = scipy.linalg.cho_solve(factor, corpus.targets[rows] - base(anchors))
        return base._replace(anchors=anchors, steps=steps, sharpness=sharpness)


LOCALS = [Local(*each) for each in product((4, 8), (3, 1, 0.3, 0.1))]
NARROWER = [Local(each, 0.3) for each in (12, 16, 24, 32, 64)]  # if those harm unseen documents
