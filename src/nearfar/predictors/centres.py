"""How far rows of unit length lie from the nearest class's centre."""

import numpy as np
from scipy.sparse import csc_array

from nearfar.base.arrays import Booleans, Floats, Integers, blocks


class Centres:
    """The direction of each class's mean case. Of a few cases it is steadier than any one."""

    def __init__(self, Z: Floats, classes: Integers, weights: Floats) -> None:
        self.Z, self.classes = Z, np.unique(classes, return_inverse=True)[1]
        self.totals = np.bincount(self.classes, weights)
        self.shares = weights / self.totals[self.classes]
        means = csc_array((self.shares, self.classes, np.arange(len(Z) + 1))) @ Z
        self.lengths = np.linalg.norm(means, axis=1).clip(1e-12)
        self.directions = means / self.lengths[:, None]
        self._added: tuple[Booleans, Floats] | None = None

    def nearest(self, queries: Floats) -> tuple[Floats, Integers]:
        """The distance to the nearest centre, and its class."""
        parts = (queries[part] @ self.directions.T for part in blocks(0, len(queries), 256))
        cosines, classes = zip(
            *((each.max(axis=1), each.argmax(axis=1)) for each in parts), strict=True
        )
        return _chords(np.concatenate(cosines)), np.concatenate(classes)

    def added(self, late: Booleans, copies: Integers) -> tuple[Booleans, Floats]:
        """The classes that have only `late` cases, and those cases' held-out distances, sorted."""
        if self._added is None:
            added = np.bincount(self.classes, ~late) == 0
            own = np.flatnonzero((added & (np.bincount(self.classes) > 1))[self.classes])
            self._added = added, np.sort(self.held_out(own[:: len(own) // 1000 + 1], copies, None))
        return self._added

    def held_out(self, own: Integers, copies: Integers, groups: Integers | None) -> Floats:
        """The distances of these cases, each as if one copy of it, or its group, were not there."""
        best, n_classes = np.empty(len(own)), len(self.lengths)
        for place, case in enumerate(own):
            gone = np.array([case]) if groups is None else np.flatnonzero(groups == groups[case])
            shares = self.shares[gone] / (copies[case] if groups is None else 1)
            left = 1 - np.bincount(self.classes[gone], shares, n_classes)
            lost = np.bincount(
                self.classes[gone], shares * (self.Z[gone] @ self.Z[case]), n_classes
            )
            # A mean of fewer cases is longer. The whole mean's length is what a new row will meet.
            cosines = self.directions @ self.Z[case] - lost / self.lengths
            best[place] = np.max(cosines[left > 1e-9] / left[left > 1e-9], initial=-1)
        return _chords(best)


def _chords(cosines: Floats) -> Floats:
    return np.sqrt(np.maximum(2 - 2 * cosines, 0))
