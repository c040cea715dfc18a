"""A training table whose cells are read, from which each fold learns an encoding of its own."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

import numpy as np

from nearfar.base.arrays import Booleans, Floats, Integers, mixed
from nearfar.base.warning import DataWarning, warn
from nearfar.base.wording import count, listed, quoted
from nearfar.encoding.cells import Cells
from nearfar.encoding.columns import import_kinds
from nearfar.encoding.columns.column import KINDS, LeftOut, Recognised
from nearfar.encoding.columns.number import NumberColumn
from nearfar.encoding.columns.text import TextColumn
from nearfar.encoding.columns.vector import looks_like_embedding
from nearfar.encoding.encoded import Encoded
from nearfar.encoding.encoding import Encoding
from nearfar.encoding.features.learning import with_features
from nearfar.encoding.frames import split_vectors
from nearfar.encoding.identifiers import counts_sorted_classes, is_named_like_id, repeating
from nearfar.encoding.options import ColumnOptions
from nearfar.encoding.ranges import describe_wild, wild_cells

import_kinds()


@dataclass(frozen=True)
class Table(Encoded):
    """The usable columns, whose encoding has yet to `learn`, with an account of the others."""

    options: ColumnOptions
    left_out: dict[str, str] = field(default_factory=dict)  # the reason, by column
    notes: tuple[str, ...] = ()
    repeating_ids: dict[str, int] = field(default_factory=dict)  # how many each column has

    @classmethod
    def read(
        cls,
        columns: Iterable[Cells],
        decimal: str,
        options: ColumnOptions,
        unused: dict[str, str],
        **layout: Any,
    ) -> "Table":
        """Read each column as what it is. `unused` has those that the caller has set aside."""
        used, left_out, repeats, vectors, wild = [], dict(unused), {}, dict[Any, None](), []
        for cells in chain.from_iterable(map(split_vectors, columns)):
            try:
                used.append(found := recognise(cells, decimal))
            except LeftOut as reason:
                left_out[cells.name] = str(reason)
                continue
            codes = found.column.codes(found.values)
            if codes is not None and is_named_like_id(cells.name) and (size := repeating(codes)):
                repeats[cells.name] = size
            vectors[cells.vector] = None
            if isinstance(found.column, NumberColumn) and not options.curves:
                wild += wild_cells(cells, found.values)
        if not used:
            reasons = listed(f"{quoted(name)} ({reason})" for name, reason in left_out.items())
            raise ValueError(
                f"No column is left to learn from: {reasons or 'there is only the label'}."
            )
        if wild:
            warn(describe_wild(wild, options), DataWarning)
        kinds, values, notes = zip(*used, strict=True)
        layout["vectors"] = tuple(filter(None, vectors))
        encoding = Encoding(kinds, options.markers, options.match_case, decimal, **layout)
        return cls(encoding, values, options, left_out, tuple(chain(*notes)), repeats)

    @property
    def holds_embedding(self) -> bool:
        """As one column of vectors, or as a file's columns."""
        if self.encoding.layouts[-1] == self.encoding.vectors[:1]:
            return True
        if self.encoding.changed or self.options.curves:
            return False
        sample = self[:: -(-len(self) // 1000)].plain()  # a failed embedding is a row of gaps
        return looks_like_embedding(sample[~np.isnan(sample).all(axis=1)])

    def failed_embeddings(self) -> Booleans:
        """The rows of an embedding that have only gaps."""
        failed = np.all([column.gaps(values) for column, values in self.items()], axis=0)
        return failed & bool(failed.any() and self.holds_embedding)

    def with_curves(self, curves: bool) -> Self:
        return replace(self, options=replace(self.options, curves=curves))

    def without_leaks(self, classes: Integers) -> Self:
        """Without a counter that only these classes give away."""
        leaks = {
            column.name: f"a row counter; {self.options.hint('keep', column.name)} uses it"
            for column, values in self.items()
            if type(column) is NumberColumn and column.name not in self.options.keep
            if counts_sorted_classes(values, classes)
        }
        kept = [each for each in self.items() if each[0].name not in leaks]
        if not leaks or not kept:
            return self
        columns, values = zip(*kept, strict=True)
        encoding = replace(self.encoding, columns=columns)
        return replace(self, encoding=encoding, values=values, left_out=self.left_out | leaks)

    def in_canonical_order(self, outcomes: np.ndarray, used: Booleans) -> Self:
        """With the columns sorted by what they hold, so that their order cannot steer a fit.

        Only the ranks in the different `used` rows count, and so neither units nor names.
        """
        rows, outcomes = self[used], outcomes[used]
        firsts = np.unique(rows.fingerprints(outcomes), return_index=True)[1]
        wanted = np.unique(outcomes[firsts], return_inverse=True)[1].astype(np.uint64)

        def key(place: int) -> tuple[int, ...]:
            column = self.encoding.columns[place]
            if self.encoding.vector_of(column.name):  # its elements stay in order
                return (0,)
            ranks = np.unique(column.keys(rows.values[place])[0][firsts], return_inverse=True)[1]
            return (
                1,
                int(ranks.max(initial=0)),
                int(mixed(wanted, ranks.astype(np.uint64) << 32).sum()),
            )

        order = sorted(range(len(self.values)), key=key)
        encoding = replace(self.encoding, columns=tuple(self.encoding.columns[n] for n in order))
        return replace(self, encoding=encoding, values=tuple(self.values[n] for n in order))

    def learn(
        self,
        outcomes: np.ndarray | None = None,
        weights: Floats | None = None,
        groups: Integers | None = None,
        for_metric: bool = True,
    ) -> Encoded:
        """These rows, under the encoding that they and any targets or classes teach."""
        columns = (
            c.learned(each, self.options.curves and not self.encoding.vector_of(c.name), for_metric)
            for c, each in self.items()
        )
        rows = Encoded(replace(self.encoding, columns=tuple(columns)), self.values)
        return with_features(rows, outcomes, weights, groups)

    def summary(self) -> list[str]:
        """What was read, a line for each finding."""
        used, reasons, filled = defaultdict(list), defaultdict(list), defaultdict(list)
        for column, values in self.items():
            used[column.noun].append(column.title(values))
            if size := int(column.gaps(values).sum()):
                filled[column.filling].append((f"{column.name} ({size:,})", size))
        for name, reason in self.left_out.items():
            reasons[reason].append(name)
        lines = [f"Used {count(len(v), 'column')} of {k}: {listed(v, 15)}" for k, v in used.items()]
        lines += [f"Left out: {listed(names)} ({reason})" for reason, names in reasons.items()]
        for how, columns in filled.items():
            names, sizes = zip(*columns, strict=True)
            lines.append(f"Filled in {count(sum(sizes), 'missing cell')} {how}: {listed(names, 8)}")
        return lines


def recognise(cells: Cells, decimal: str) -> Recognised:
    """Decide what a whole column is, and read it as that."""
    kinds = [TextColumn] if cells.name in cells.options.text else KINDS
    return next(filter(None, (kind.recognise(cells, decimal) for kind in kinds)))


def describe_columns(rows: Encoded, left_out: dict[str, str]) -> dict[str, str]:
    """What was done with each of the table's columns."""
    encoding = rows.encoding
    found = {name: f"left out: {reason}" for name, reason in left_out.items()}
    found |= {column.name: column.describe(values) for column, values in rows.items()}
    names, sources = encoding.sources
    for name in encoding.vectors:
        found[name] = f"vectors of {count(np.sum(sources == names.index(name)), 'number')}"
    return {name: found[name] for name in encoding.file_columns if name in found}
