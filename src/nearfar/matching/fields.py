"""Which columns of two tables hold the same thing."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from nearfar.base.arrays import Floats
from nearfar.base.wording import listed, quoted, suggestion
from nearfar.encoding.categories import Categories
from nearfar.encoding.features.terms import Terms
from nearfar.encoding.identifiers import is_named_like_id
from nearfar.encoding.text import tidy
from nearfar.matching.records import Records
from nearfar.matching.tokens import BOTH, WORDS, Tokens
from nearfar.storage.parts import part

_LEAST_LIKENESS, _FOR_A_NAME, _LEAST_INSIDE, _MOST_SAMPLED = 0.25, 0.6, 0.4, 20_000


@part("field")
class Field(NamedTuple):
    """What is compared: in each table one column, or several that are joined."""

    first: tuple[str, ...]
    second: tuple[str, ...]

    @property
    def name(self) -> str:
        return " / ".join(dict.fromkeys(" + ".join(names) for names in self))


def choose_fields(
    tables: Sequence[Records], ignored: Iterable[str]
) -> tuple[list[Records], list[Field]]:
    """The fields, and the tables with no other columns."""
    names, ignored = (
        [name for table in tables for name in table.names],
        set(map(tidy, map(str, ignored))),
    )
    for name in sorted(ignored.difference(names))[:1]:
        raise ValueError(f"There is no column {quoted(name)} to ignore; {suggestion(name, names)}")
    if not all(map(len, tables)):
        raise ValueError("A table to match has no rows, or no columns.")
    tables = [table.only([n for n in table.names if n not in ignored]) for table in tables]
    for side, table in enumerate(tables):
        tables[side] = table.with_serial_dates(tables[1 - side] if len(tables) > 1 else None)
    if not all(table.useful(len(tables) == 1) for table in tables):
        raise ValueError(
            "A table has nothing to compare: each column is ignored, is empty, or only "
            "numbers the rows."
        )
    if len(tables) == 1:
        fields = [Field((name,), (name,)) for name in tables[0].useful(True)]
    else:
        fields = pair_columns(*tables)
    kept = []
    for side, table in enumerate(tables):
        used = [name for each in fields for name in each[side]]
        kept.append(table.only(used, sorted(set(table.useful(len(tables) == 1)).difference(used))))
    return kept, fields


def pair_columns(first: Records, second: Records) -> list[Field]:
    """By their names and their contents. A column that is left over may be part of a paired one."""
    names = first.useful(False), second.useful(False)
    tables = list(zip((first, second), names, strict=True))
    profiles = [[_profile(table[name], BOTH) for name in own] for table, own in tables]
    likeness = np.zeros(tuple(map(len, names)))
    for (i, j), _ in np.ndenumerate(likeness):
        a, b = names[0][i], names[1][j]
        if not (is_named_like_id(a) and set(first[a].names).isdisjoint(second[b].names)):
            likeness[i, j] = np.sqrt(np.prod(_shared(profiles[0][i], profiles[1][j]), axis=0)).sum()
            likeness[i, j] += _FOR_A_NAME * (_plain(a) == _plain(b))
    pairs = zip(*linear_sum_assignment(likeness, maximize=True), strict=True)
    fields = [([names[0][i]], [names[1][j]]) for i, j in pairs if likeness[i, j] > _LEAST_LIKENESS]
    if not fields:
        raise ValueError(
            "No column of one table could be paired with a column of the other, by its name or by "
            f"its contents. The first has {listed(map(quoted, first.names), 8)}; the second has "
            f"{listed(map(quoted, second.names), 8)}."
        )
    for side, (table, own) in enumerate(tables):
        other = tables[1 - side][0]
        wholes = [_profile(other.joined(field[1 - side]), WORDS) for field in fields]
        for name in [name for name in own if not any(name in field[side] for field in fields)]:
            words = _profile(table[name], WORDS)
            inside = [_shared(words, whole)[0].sum() for whole in wholes]
            if max(inside) > _LEAST_INSIDE:
                fields[np.argmax(inside)][side].append(name)
        for field in fields:
            field[side].sort(key=own.index)
    return [Field(tuple(a), tuple(b)) for a, b in fields]


def _profile(cells: Categories, terms: Terms) -> tuple[np.ndarray, Floats]:
    """A column's tokens, and the share of each."""
    step = -(-len(cells.names) // _MOST_SAMPLED)
    tokens = Tokens.of(cells.names[::step], terms)
    hashes, places = np.unique(tokens.hashes, return_inverse=True)
    sizes = np.bincount(places, np.repeat(cells.sizes[::step], np.diff(tokens.starts)[:-1]))
    return hashes, sizes / (sizes.sum() or 1)


def _shared(first: tuple[np.ndarray, Floats], second: tuple[np.ndarray, Floats]) -> Floats:
    _, own, others = np.intersect1d(first[0], second[0], True, True)
    return np.array([first[1][own], second[1][others]])


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
