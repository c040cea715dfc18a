"""A column's cells as numbered names."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np

from nearfar.base.arrays import Integers
from nearfar.storage.parts import part


@part("categories")
@dataclass(frozen=True)
class Categories:
    """Each row's place among sorted `names`, or -1 where it has none."""

    names: tuple[str, ...]
    codes: Integers
    written: tuple[str, ...] = ()  # each name as the table first wrote it

    @classmethod
    def of(cls, keys: Sequence[str | None], texts: Sequence[Any]) -> "Categories":
        """From each row's name or None, and how it is written."""
        first = dict(zip(keys[::-1], texts[::-1], strict=True))
        names = sorted(key for key in first if key is not None)
        places: dict[Any, int] = {name: place for place, name in enumerate(names)}
        codes = np.array([places.get(key, -1) for key in keys], np.int32)
        return cls(tuple(places), codes, tuple(first[name] for name in places))

    @classmethod
    def joined(cls, parts: Sequence["Categories"]) -> "Categories":
        written = {n: w for p in reversed(parts) for n, w in zip(p.names, p.written, strict=True)}
        places = {name: place for place, name in enumerate(sorted(written))}
        codes = np.concatenate([each.places(places, -1) for each in parts])
        return cls(tuple(places), codes, tuple(written[name] for name in places))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Categories":
        return Categories(self.names, self.codes[rows], self.written)

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    @property
    def sizes(self) -> Integers:
        return np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:]

    def trimmed(self) -> "Categories":
        """Without the names that no row has."""
        used, codes = np.unique(np.append(-1, self.codes), return_inverse=True)
        names, written = (
            tuple(each[n] for n in used[1:].tolist()) for each in (self.names, self.written)
        )
        return Categories(names, (codes[1:] - 1).astype(np.int32), written)

    def hashes(self) -> Integers:
        """Each row's name as 64 bits that are the same on every machine. A gap has 0."""
        own = self if len(self.names) <= len(self) else self.trimmed()
        names = (name.encode("utf-8", "surrogatepass") for name in own.names)
        digests = b"".join(blake2b(name, digest_size=8).digest() for name in names)
        return np.frombuffer(digests + bytes(8), "<u8")[own.codes]

    def places(self, known: dict[str, int], otherwise: int) -> Integers:
        """Each row's number in `known`; `otherwise` if it is not there; or -1 for a gap."""
        if len(self.names) <= len(self):
            found = np.array([*(known.get(name, otherwise) for name in self.names), -1], np.int32)
            return found[self.codes]
        found, used = np.full(len(self.names) + 1, -1, np.int32), np.flatnonzero(self.sizes)
        found[used] = [known.get(self.names[code], otherwise) for code in used.tolist()]
        return found[self.codes]
