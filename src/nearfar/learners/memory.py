"""What a stream has brought so far: a sample of bounded size, however long it runs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse, vstack

from nearfar.arrays import Floats, Matrix
from nearfar.supervision.blocks import class_floor, ranks_in_class
from nearfar.supervision.constraints import Pairs
from nearfar.supervision.labels import Labels

ROWS = 10_000


@dataclass(frozen=True)
class Memory:
    """Labelled rows, or pairs with their rows. Each has a random key, and the lowest keys stay."""

    X: Matrix
    supervision: Labels | Pairs
    keys: Floats
    class_numbers: dict[Any, int]
    n_seen: int  # rows
    class_sizes: Any = None  # among all of those, if they are labelled

    def joined(self, new: "Memory") -> "Memory":
        old, added = self.supervision, new.supervision
        if type(old) is not type(added):
            raise ValueError(
                "partial_fit takes labels throughout or constraints throughout, but this chunk "
                "differs from the earlier ones."
            )
        sparse = issparse(self.X) or issparse(new.X)
        X = csr_array(vstack([csr_array(self.X), csr_array(new.X)])) if sparse else None
        X = np.vstack([self.X, new.X]) if X is None else X
        numbers, supervision, sizes = dict(self.class_numbers), old, None
        if isinstance(old, Labels) and isinstance(added, Labels):
            known = np.array([numbers.setdefault(c, len(numbers)) for c in new.class_numbers], int)
            supervision = Labels(np.append(old.codes, known[added.codes]))
            sizes = np.zeros(len(numbers), dtype=np.intp)
            sizes[: len(self.class_numbers)] += self.class_sizes
            sizes[known] += new.class_sizes
        elif isinstance(old, Pairs) and isinstance(added, Pairs):
            supervision = Pairs(
                np.vstack([old.indices, added.indices + len(old)]),
                np.append(old.similar, added.similar),
                n_samples=X.shape[0],
                weights=np.append(old.weights, added.weights),
            )
        keys = np.append(self.keys, new.keys)
        return Memory(X, supervision, keys, numbers, self.n_seen + new.n_seen, sizes)

    def trimmed(self) -> "Memory":
        """A uniform sample of everything seen, except that rare classes keep their rows."""
        given, keys = self.supervision, self.keys
        if len(keys) > ROWS and isinstance(given, Labels):
            rare = ranks_in_class(given.codes, np.argsort(keys)) < class_floor(given.codes, ROWS)
            keys = keys - rare
        kept = np.sort(np.argsort(keys)[:ROWS])
        if isinstance(given, Labels):
            labels = Labels(given.codes[kept])
            return replace(self, X=self.X[kept], supervision=labels, keys=self.keys[kept])
        rows, places = np.unique(given.indices[kept], return_inverse=True)
        pairs = Pairs(
            places.reshape(-1, 2),
            given.similar[kept],
            n_samples=len(rows),
            weights=given.weights[kept],
        )
        return replace(self, X=self.X[rows], supervision=pairs, keys=self.keys[kept])
