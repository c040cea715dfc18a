"""A table's different records, with the tokens by which they are compared."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from nearfar.base.arrays import Floats, Integers, mixed
from nearfar.base.threads import cached
from nearfar.encoding.categories import Categories
from nearfar.encoding.dates import parse_date
from nearfar.encoding.text import as_number
from nearfar.matching.records import fingerprints, joined_texts, row_texts
from nearfar.matching.spellings import Words
from nearfar.matching.tokens import BOTH, TRIGRAMS, WORDS, Rarities, Tokens

_NOT_DIGITS, _SIGNS = re.compile(r"\D+"), re.compile(r"[\W_]+")
_JOINS = re.compile(r"(?<=\w)[-/.](?=\w)")
NUMBERED, _CODE = (
    re.compile(r"\b\w*\d\w*"),
    re.compile(r"\b(?=\w*\d)(?:\w{6,}|(?=\w*[a-z])\w{4,})"),
)
_MOST_CODES, _LEAST_FOR_COPY = 6, 0.5  # the latter is a share of what a record can say
_VIEWS = {
    "words": (WORDS, None),
    "trigrams": (TRIGRAMS, None),
    "both": (BOTH, None),
    "digits": (WORDS, lambda text: _NOT_DIGITS.sub(" ", text)),
    "numbered": (WORDS, lambda text: " ".join(NUMBERED.findall(_JOINS.sub("", text)))),
}


@dataclass(frozen=True)
class Column:
    """One field of some records, or all their fields as one text."""

    cells: Categories
    peers: list["Column"]  # that field in the fitted tables, which say how rare a token is
    _tokens: dict[str, Tokens] = field(default_factory=dict)
    _rarities: dict[str, Rarities] = field(default_factory=dict)

    @cached
    def texts(self) -> np.ndarray:
        return row_texts(self.cells)

    @cached
    def hashes(self) -> Integers:
        return self.cells.hashes()

    @cached
    def rarity(self) -> Floats:
        """Of each record's whole value."""
        return self.peers[0].value_rarities(self.hashes)

    @cached
    def value_rarities(self) -> Rarities:
        return Rarities.of([(p.hashes, np.ones(len(p.cells)), len(p.cells)) for p in self.peers])

    @cached
    def numbers(self) -> Floats:
        """NaN where a cell is neither a number nor a date."""
        found = (parse_date(n, None) if "-" in n[1:] else as_number(n) for n in self.cells.names)
        numbers = np.array([*found, None], dtype=float)
        return np.where(np.isinf(numbers), np.nan, numbers)[self.cells.codes]

    @cached
    def codes(self) -> list[list[str]]:
        """Each text's model codes, longest first."""
        found = (set(_CODE.findall(_JOINS.sub("", text))) for text in self.cells.names)
        return [
            sorted(each, key=lambda code: (-len(code), code))[:_MOST_CODES] for each in found
        ] + [[]]

    @cached
    def words(self) -> Words:
        return Words.of(self.cells.names)

    @cached
    def squeezed(self) -> list[str]:
        return [_SIGNS.sub("", text) for text in self.cells.names] + [""]

    @cached
    def usual_weight(self) -> float:
        """Of a text's words."""
        tokens = self.tokens("words")
        totals = np.diff(np.append(0, np.cumsum(tokens.weights, dtype=float))[tokens.starts])
        return float(np.median(totals[:-1])) or 1.0

    def tokens(self, view: str) -> Tokens:
        """A set for each different text."""
        if view not in self._tokens:
            own = {id(each): each._unweighed(view) for each in (self, *self.peers)}
            if view not in (rarities := self.peers[0]._rarities):
                tables = ((p.cells, own[id(p)]) for p in self.peers)
                rarities[view] = Rarities.of(
                    [
                        (t.hashes, np.repeat(c.sizes, np.diff(t.starts)[:-1]), len(c))
                        for c, t in tables
                    ]
                )
            for each in self, *self.peers:
                if view not in each._tokens:
                    each._tokens[view] = own[id(each)].weighed(rarities[view])
        return self._tokens[view]

    def rarities(self, view: str) -> Rarities:
        self.tokens(view)
        return self.peers[0]._rarities[view]

    def _unweighed(self, view: str) -> Tokens:
        terms, change = _VIEWS[view]
        texts = self.cells.names
        return self._tokens.get(view) or Tokens.of(
            list(map(change, texts)) if change else texts, terms
        )


@dataclass(frozen=True)
class Profiles:
    """Copies are one record. The records' order is fixed by their values."""

    fields: list[Column]
    whole: Column
    record_of: Integers  # for each row

    @classmethod
    def of(
        cls,
        fields: Sequence[Categories],
        fitted: "Profiles | None",
        joins: bool,
        others: Integers | None = None,
    ) -> "Profiles":
        """If it `joins` the fitted tables, it has a say in how rare a token is.

        Rows whose marks in `others` differ are no copies.
        """
        marks = fingerprints(fields) if others is None else mixed(fingerprints(fields), others)
        # Two rows that say little, such as only a first name, are equal by chance.
        entropies = np.array([entropy(cells) for cells in fields]) + 1e-9
        said = entropies @ [cells.codes >= 0 for cells in fields] / entropies.sum()
        typical = np.median(said) if joins else 0
        alone = np.where(
            (said < _LEAST_FOR_COPY * typical) | (said == 0), np.arange(len(marks)) + 1, 0
        )
        order = np.lexsort((alone, marks))
        new = np.append(True, (np.diff(marks[order]) != 0) | (alone[order][1:] > 0))
        record_of = np.empty(len(marks), np.intp)
        record_of[order] = np.cumsum(new) - 1
        own = [cells[order[new]] for cells in fields]
        texts = tuple(joined_texts(own))
        own.append(Categories(texts, np.arange(len(texts), dtype=np.int32), texts))
        peers = [c.peers for c in (*fitted.fields, fitted.whole)] if fitted else [[] for _ in own]
        columns = list(map(Column, own, peers))
        for column in columns if joins else ():
            column.peers.append(column)
        return cls(columns[:-1], columns[-1], record_of)

    def __len__(self) -> int:
        return len(self.whole.cells)

    @cached
    def firsts(self) -> Integers:
        """A row for each record."""
        return np.unique(self.record_of, return_index=True)[1]


def entropy(cells: Categories) -> float:
    """What a cell that is not missing tells of its row."""
    shares = (sizes := cells.sizes)[sizes > 0] / max(sizes.sum(), 1)
    return float(-shares @ np.log(shares))
