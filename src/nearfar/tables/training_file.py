"""A file to learn from, read whole."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.resources import require_memory
from nearfar.base.wording import quoted
from nearfar.encoding.categories import Categories
from nearfar.encoding.cells import Cells
from nearfar.encoding.columns.category import read_categories
from nearfar.encoding.columns.number import NumberColumn
from nearfar.encoding.identifiers import repeating
from nearfar.encoding.numbers import parse_numbers
from nearfar.encoding.table import Table
from nearfar.encoding.text import as_text
from nearfar.metric import Metric
from nearfar.tables.formats import open_source
from nearfar.tables.labels import LabelColumn, read_label_column
from nearfar.tables.options import FileOptions
from nearfar.tables.source import Source
from nearfar.tables.sparse import SparseTable


@dataclass(frozen=True)
class TrainingFile:
    """A table, and the columns that say something of its rows."""

    table: Table
    labels: Any = None  # text with None where a row has no label; or floats with NaN
    notes: tuple[str, ...] = ()
    ids: Any = None  # the --id column's text, as written
    groups: Integers | None = None
    weights: Floats | None = None
    time: str | None = "auto"  # as a predictor takes it

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.table)) if self.weights is None else self.weights

    @property
    def label(self) -> str | None:
        return self.table.encoding.label

    @property
    def continuous(self) -> bool:
        return self.labels is not None and self.labels.dtype.kind == "f"

    @property
    def rows(self) -> Any:
        """What a learner takes as X."""
        return self.table.values[0] if isinstance(self.table, SparseTable) else self.table

    @property
    def n_columns(self) -> int:
        return self.rows.shape[1] if isinstance(self.table, SparseTable) else len(self.table.values)

    def named(self, metric: Metric) -> Metric:
        """A metric of `rows`, which can find its columns in another file."""
        if isinstance(self.table, SparseTable):
            return replace(metric, feature_names=self.table.names)
        return metric


def read_table(
    path: Path, options: FileOptions, continuous: bool = False, sparse: bool = False
) -> TrainingFile:
    """Read a file of any format. What is in doubt is an error that names the place and the fix."""
    with open_source(path, options) as source:
        if len(source.names) < 2 and options.label is not None:
            raise ValueError(
                "Only one column was found, but a label and at least one more are needed; if the "
                "file has more, add --separator."
            )
        weighing = options.weight or (None if source.weight in options.ignore else source.weight)
        roles = options.label, options.id, options.group, weighing, options.time
        label, id_column, group, weight, time = (name and source.find(name) for name in roles)
        chosen = "ignore", "keep", "categorical", "text"
        found: Any = {name: tuple(map(source.find, getattr(options, name))) for name in chosen}
        options = replace(options, **found, match_case=options.match_case or source.match_case)
        if label and (label in options.ignore or label == group):
            raise ValueError(
                f"Column {quoted(label)} is the label, so it cannot be ignored or be the group."
            )
        if weight and weight in (label, id_column, group):
            raise ValueError(
                f"Column {quoted(weight)} is the label, the ID or the group, so it cannot be the "
                "--weight too."
            )
        if time:  # which may well look like a row counter
            options = replace(options, keep=(*options.keep, time))
        named = {label, *options.ignore, *options.categorical} - {"label", None}
        by_column = named or id_column or group or weight or options.curves or options.missing
        if sparse and source.sparse and source.sparse.wide and not by_column:
            return _read_sparse(source, options, label, continuous)
        unused = dict.fromkeys(source.attached, "not part of the matrix")
        for name in source.bookkeeping:
            unused[name] = f"the frame's index; {options.hint('keep', name)} uses it"
            if name in options.keep:
                del unused[name]
        unused |= dict.fromkeys(options.ignore, "--ignore")
        flags = (id_column, "--id"), (group, "--group"), (weight, "--weight")
        unused |= {name: flag for name, flag in flags if name}
        unused.pop(label or "", None)
        for name in sorted(source.unusable.keys() - {*unused, *options.text}):
            raise ValueError(f"{source.unusable[name]}; add {options.hint('ignore', name)}.")
        words = {*unused, *options.text, *options.categorical, *source.categorical} - {weight}
        take, decimal = gather(source, options, words)

    beside = set(source.attached) - (source.bookkeeping - set(unused))
    labels = LabelColumn(None)
    if label:
        labels = read_label_column(take(label), decimal, "continuous" if continuous else None)
    table = Table.read(
        (take(name) for name in source.names if name not in unused and name != label),
        decimal,
        options,
        unused,
        file_columns=tuple(name for name in source.names if name not in beside),
        label=label or None,
        label_kind=labels.kind,
    )
    if labels.values is not None and labels.values.dtype == object:
        table = table.without_leaks(Categories.of(labels.values, labels.values).codes)
    ids = as_text(take(id_column).values) if id_column else None
    if id_column and (n_ids := repeating(take(id_column).categories(options.markers).codes)):
        table = replace(table, repeating_ids=table.repeating_ids | {id_column: n_ids})
    groups = None
    if group:  # a row without a group is in one of its own
        codes = read_categories(take(group), options.markers)[0].codes
        groups = np.where(codes < 0, -1 - np.arange(len(codes)), codes)
    notes = source.notes + ["Read commas in numbers as decimal marks."] * (decimal == ",")
    weights = _read_weights(take(weight), decimal) if weight else None
    if time:
        _require_time(table, time)
    every_note = *notes, *labels.notes, *table.notes
    return TrainingFile(table, labels.values, every_note, ids, groups, weights, time or "auto")


def _read_weights(cells: Cells, decimal: str) -> Floats:
    weights, wrong = parse_numbers(as_text(cells.values), decimal, cells.options.markers)
    if (bad := wrong | ~np.isfinite(weights) | (weights < 0)).any():
        raise cells.error(cells.first(bad), "cannot be a --weight; each must be a number from 0 up")
    if not weights.any():
        raise ValueError(f"Every --weight in column {quoted(cells.name)} is 0, so no row counts.")
    return weights


def _require_time(table: Table, name: str) -> None:
    column = next((each for each in table.encoding.columns if each.name == name), None)
    if not isinstance(column, NumberColumn):
        found = f"left out ({table.left_out[name]})" if name in table.left_out else "the label"
        raise ValueError(
            f"--time needs a column of dates or numbers that is learned from, but {quoted(name)} "
            f"is {f'read as {column.noun}' if column else found}."
        )


def _read_sparse(
    source: Source, options: FileOptions, label: str | None, continuous: bool
) -> TrainingFile:
    assert source.sparse
    table, labels = SparseTable.of(source.sparse, options, label), LabelColumn(None)
    if label:
        cells = source.cells(label, source.sparse.labels, np.arange(len(table)) + 1, options)
        labels = read_label_column(cells, ".", "continuous" if continuous else None)
    return TrainingFile(table, labels.values, (*labels.notes, *table.notes))


def gather(
    source: Source, options: FileOptions, not_numbers: set[Any]
) -> tuple[Callable[[str], Cells], str]:
    """Read every block. Returns a way to take one whole column, and the decimal mark."""
    pieces: dict[str, list[Any]] = {name: [] for name in source.names}
    spans, mark = [], source.mark(options)
    for block in source.blocks:
        spans.append(block.lines)
        columns = [
            source.cells(name, values, block.lines, options)
            for name, values in zip(source.names, block.columns, strict=True)
        ]
        mark.watch(cells for cells in columns if cells.name not in not_numbers)
        for cells in columns:
            pieces[cells.name].append(_packed(cells.values))
        if len(spans) % 16 == 0:
            size = 8 * len(source.names) * sum(map(len, spans))
            require_memory(size, "Reading this table", "Use fewer rows or columns.")
    lines = np.concatenate(spans)

    def take(name: str) -> Cells:
        parts = [
            np.fromiter(part.split("\0"), object) if isinstance(part, str) else part
            for part in pieces[name]
        ]
        if len({part.dtype == object for part in parts}) > 1:
            parts = list(map(as_text, parts))
        return source.cells(name, np.concatenate(parts), lines, options)

    return take, mark.settle()


def _packed(values: Any) -> Any:
    """Text cells as one string, which takes a sixth of the memory of a string for each."""
    if values.dtype != object:
        return values
    joined = "\0".join(values.tolist())
    return joined if joined.count("\0") == len(values) - 1 else values.copy()
