"""What partial_fit remembers: a sample of the stream, of bounded size however long it runs."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse, vstack

from nearfar.base.arrays import Floats, Matrix
from nearfar.metric import Metric
from nearfar.storage.parts import part
from nearfar.supervision import Labels, Pairs
from nearfar.supervision.blocks import class_floor, ranks_in_class

ROWS = 10_000


@part("batch")
class Batch(NamedTuple):
    """What `fit` leaves for a later `partial_fit`, which is none of its rows."""

    metric: Metric
    n_rows: int
    deviations: Floats


@part("reservoir")
@dataclass(frozen=True)
class Reservoir:
    """Labelled rows, or pairs with their rows. Each has a random key, and the lowest keys stay."""

    X: Matrix
    supervision: Labels | Pairs
    keys: Floats
    n_seen: int  # rows
    class_sizes: Any = None  # among all of those, if they are labelled

    def joined(self, new: "Reservoir") -> "Reservoir":
        if type(self.supervision) is not type(new.supervision):
            raise ValueError(
                "partial_fit takes labels throughout or constraints throughout, but this chunk "
                "differs from the earlier ones."
            )
        sparse = issparse(self.X) or issparse(new.X)
        X = csr_array(vstack([csr_array(self.X), csr_array(new.X)])) if sparse else None
        X = np.vstack([self.X, new.X]) if X is None else X
        both, sizes = self.supervision.joined(new.supervision), None  # type: ignore[arg-type]
        if isinstance(both, Labels):
            sizes = np.bincount(both.codes[len(self.keys) :], minlength=len(both.names))
            sizes[: len(self.class_sizes)] += self.class_sizes
        return Reservoir(X, both, np.append(self.keys, new.keys), self.n_seen + new.n_seen, sizes)

    def trimmed(self) -> "Reservoir":
        """A uniform sample of everything seen, except that rare classes keep their rows."""
        given, keys = self.supervision, self.keys
        if len(keys) > ROWS and isinstance(given, Labels):
            rare = ranks_in_class(given.codes, np.argsort(keys)) < class_floor(given.codes, ROWS)
            keys = keys - rare
        kept = np.sort(np.argsort(keys)[:ROWS])
        if isinstance(given, Labels):
            labels = Labels(given.codes[kept], given.names)
            return replace(self, X=self.X[kept], supervision=labels, keys=self.keys[kept])
        rows, places = np.unique(given.indices[kept], return_inverse=True)
        ends, weights = places.reshape(-1, 2), given.weights[kept]
        pairs = Pairs(
            ends,
            given.similar[kept],
            n_samples=len(rows),
            weights=weights,
            transitive=given.transitive,
        )
        return replace(self, X=self.X[rows], supervision=pairs, keys=self.keys[kept])
