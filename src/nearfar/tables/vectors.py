"""A file of embeddings. Every element is kept in its place, even one that never varies."""

import zipfile
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.resources import require_memory
from nearfar.base.wording import listed, quoted
from nearfar.encoding.columns.number import holds_numbers
from nearfar.encoding.identifiers import is_named_like_id, numbering
from nearfar.encoding.numbers import parse_numbers
from nearfar.encoding.text import as_text, matching_names, spelling
from nearfar.tables.formats import open_source
from nearfar.tables.options import FileOptions
from nearfar.tables.source import Block, Source


@dataclass(frozen=True)
class VectorFile:
    """Vectors, and what may name them."""

    path: Path
    rows: Floats
    ids: Any  # the text of the column that the user named, or None
    unused_ids: dict[str, Any]  # that of other columns whose cells could pass for row numbers
    columns: tuple[str, ...]
    notes: tuple[str, ...]


def read_vector_file(path: Path, options: FileOptions) -> VectorFile:
    """`options.id` is a column or, for an .npy file, a second file. That .npy is not copied."""
    beside = options.id if options.id and Path(options.id).is_file() else None
    with open_source(path, replace(options, label=beside)) as source:
        first = next(source.blocks)
        id_column = options.id and source.find(options.id)
        ignored = [name for each in options.ignore for name in matching_names(each, source.names)]
        others = [name for name in source.names if name not in (id_column, *ignored)]
        others = [name for name in others if source.vectors.get(name) not in options.ignore]
        elements = _elements(source, first, others, options)
        left_out = [name for name in others if name not in elements]
        named = [id_column] if id_column else _numbered(source, first, left_out)
        mapped = (
            _mapped(path) if len(elements) + len(source.attached) == len(source.names) else None
        )
        parts: list[Floats] = []
        texts: dict[str, list[Any]] = {name: [] for name in named}
        mark = source.mark(options)
        for block in chain([first], source.blocks) if named or mapped is None else ():
            given = dict(zip(source.names, block.columns, strict=True))
            for name in named:
                texts[name].append(as_text(given[name]).copy())
            if mapped is None:
                columns = [source.cells(n, given[n], block.lines, options) for n in elements]
                mark.watch(columns)
                parts.append(_numbers(columns, mark.settle()))
                size = parts[0].nbytes * 2 * len(parts)  # joining them makes a copy
                require_memory(size, "Reading these vectors", "Save them as an .npy file.")
    notes = source.notes + [f"Left out {listed(map(quoted, left_out))}."] * bool(left_out)
    ids = {name: np.concatenate(pieces) for name, pieces in texts.items()}
    rows = np.concatenate(parts) if mapped is None else mapped
    chosen = ids.pop(id_column) if id_column else None
    titles = (*source.names, *source.vectors.values())
    return VectorFile(path, rows, chosen, ids, titles, tuple(notes))


def array_named(path: Path, name: str) -> str | None:
    """`name`, if this is an .npz file with such an array."""
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return None
    with zipfile.ZipFile(path) as archive:
        return name if f"{name}.npy" in archive.namelist() else None


def _elements(source: Source, first: Block, names: list[str], options: FileOptions) -> list[str]:
    """The one column of lists, or else the columns of numbers."""
    lists = dict.fromkeys(source.vectors[name] for name in names if name in source.vectors)
    if len(lists) > 1:
        raise ValueError(
            f"There are several columns of vectors ({listed(map(quoted, lists))}); leave out all "
            "but one with --ignore."
        )
    if lists:
        return [name for name in names if name in source.vectors]
    for name in source.unusable.keys() & names:
        raise ValueError(f"{source.unusable[name]}; if they are not the vectors, add --ignore.")
    given = dict(zip(source.names, first.columns, strict=True))

    def is_element(name: str) -> bool:
        values = given[name]
        if name in source.attached or is_named_like_id(name) or values.dtype.kind == "M":
            return False
        if values.dtype == object:
            if not holds_numbers(source.cells(name, values, first.lines, options)):
                return False
            values = parse_numbers(values, ".", options.markers)[0]
        return not numbering(name, values.astype(np.float64))

    if len(found := list(filter(is_element, names))) < 2:
        raise ValueError(
            "There are no vectors; they must be a Parquet column of lists, or a column of numbers "
            "for each element. Texts must be embedded first."
        )
    return found


def _numbered(source: Source, first: Block, names: list[str]) -> list[str]:
    """Those that start with a whole number, but for the nameless index that pandas and R write."""
    given = dict(zip(source.names, first.columns, strict=True))
    skipped = {"column1" if source.named else None, *source.bookkeeping}
    return [n for n in names if n not in skipped and spelling(as_text(given[n][:1])[0]).isdecimal()]


def _numbers(columns: list[Any], decimal: str) -> Floats:
    rows = np.column_stack([cells.numbers(decimal) for cells in columns])
    for row, column in np.argwhere(np.isnan(rows))[:1]:
        raise ValueError(f"{columns[column].place(row)} is missing; a vector must be whole.")
    narrow = all(cells.values.dtype in (np.float16, np.float32) for cells in columns)
    return rows.astype(np.float32) if narrow else rows


def _mapped(path: Path) -> Floats | None:
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        if stream.read(6) != np.lib.format.MAGIC_PREFIX:
            return None
    rows = np.load(path, mmap_mode="r", allow_pickle=False)
    return rows if rows.ndim == 2 and rows.dtype.kind == "f" else None
