"""Formats that hold a matrix: .npy, .npz and LIBSVM. Numbers never pass through text."""

import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from nearfar.base.resources import require_memory
from nearfar.base.wording import count, listed, quoted, suggestion
from nearfar.encoding.text import distinct_names
from nearfar.tables.options import FileOptions
from nearfar.tables.source import Block, Source, block_spans, reading
from nearfar.tables.sparse import SparseFile

_MAX_WIDTH = 1_000_000


def read_npy(local: Path, path: Path, options: FileOptions, pieces: list[Any] | None) -> Source:
    """The array in `local`, with the labels in `pieces` beside it."""

    def mapped() -> Any:  # mapped anew for each block, or its pages would stay in memory
        with reading(path, "a NumPy array of numbers or text"):
            return np.load(local, mmap_mode="r", allow_pickle=False)

    if pieces is None:
        return _matrix(mapped, {}, path)
    labels, n_rows, notes = np.concatenate(pieces), len(np.atleast_1d(mapped())), []
    if labels.dtype == object and len(labels) == n_rows + 1 and labels[0] not in labels[1:]:
        notes.append(f"Took {quoted(labels[0])} in {options.label} as a header.")
        labels = labels[1:]
    if len(labels) != n_rows:
        raise ValueError(
            f"{options.label} has {count(len(labels), 'label')}, but {path} has "
            f"{count(n_rows, 'row')}."
        )
    source = _matrix(mapped, {str(options.label): labels}, path)
    source.notes.extend(notes)
    return source


def read_npz(stream: Any, path: Path, options: FileOptions) -> Source:
    """One matrix of an archive, with every list of the same length beside it."""
    arrays, refused = {}, []
    with reading(path, "an .npz archive"):
        archive = np.lib.npyio.NpzFile(stream, allow_pickle=False)
        for name in archive:
            try:
                arrays[name] = archive[name]
            except ValueError:
                refused.append(name)
    if {"format", "components"} <= set(arrays):
        raise ValueError(f"{path} is a nearfar model, but a table of data is needed here.")
    for name in refused:
        if name in (options.label, options.sheet, options.id) or options.label == "last":
            raise ValueError(
                f"Array {quoted(name)} in {path} holds Python objects, which are not safe to "
                "load; save it with .astype(str) or .astype(float)."
            )
    lists = {
        name: array.ravel()
        for name, array in arrays.items()
        if array.ndim and array.shape[1:] in ((), (1,)) and not array.dtype.names
    }
    matrices = [name for name, array in arrays.items() if array.ndim and name not in lists]
    if options.sheet is not None:
        if options.sheet not in arrays:
            hint = suggestion(options.sheet, arrays)
            raise ValueError(f"{path} has no array {quoted(options.sheet)}; {hint}")
        matrices = [options.sheet]
    elif not matrices:
        if len({len(cells) for cells in lists.values()}) != 1:
            raise ValueError(f"{path} has no matrix, only {listed(map(quoted, archive))}.")
        return Source(distinct_names(list(lists)), _blocks(None, list(lists.values()), path))
    elif options.label in lists:
        n_rows = len(lists[options.label])
        matrices = [name for name in matrices if len(arrays[name]) == n_rows] or matrices
    if len(matrices) > 1:
        raise ValueError(
            f"{path} has several matrices ({listed(map(quoted, matrices))}); name one with --sheet."
        )
    [chosen] = matrices
    matrix = np.atleast_1d(arrays[chosen])
    beside = {n: cells for n, cells in lists.items() if n != chosen and len(cells) == len(matrix)}
    if options.label in arrays and options.label not in beside:
        raise ValueError(
            f"Array {quoted(options.label)} has shape {arrays[options.label].shape}, but must "
            f"have one label for each of the {count(len(matrix), 'row')} of {quoted(chosen)}."
        )
    source = _matrix(lambda: matrix, beside, path)
    source.notes.append(f"Read the array {quoted(chosen)}.")
    return source


def read_libsvm(stream: Any, path: Path) -> Source:
    """Feature 7 is column7, whether the file counts from 0 or from 1."""
    content = stream.read().removeprefix(b"\xef\xbb\xbf")
    with reading(path, "LIBSVM with one label a row"):
        matrix, labels = _load_libsvm(content.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
    first = 0 if (matrix.indices == 0).any() else 1
    _require_width(matrix.shape[1], path)

    def blocks() -> Iterator[Block]:
        require_memory(
            8 * matrix.shape[0] * matrix.shape[1],
            f"{path} with its zeros",
            "Use fewer columns; or leave out --predictor, --curves and the options that name a "
            "column, so that it stays sparse.",
        )
        for rows, lines in block_spans(*matrix.shape):
            yield Block([*matrix[rows].toarray(order="F").T[first:], labels[rows]], lines)

    names = (*(f"column{place}" for place in range(first, matrix.shape[1])), "label")
    whole = SparseFile(csr_array(matrix), labels, first)
    return Source(names, blocks(), named=False, attached=("label",), sparse=whole)


def _load_libsvm(content: bytes, line: int = 1) -> tuple[Any, Any]:
    """scikit-learn names no line, so content that fails is halved until one is left."""
    from sklearn.datasets import load_svmlight_file

    try:
        matrix, labels = load_svmlight_file(io.BytesIO(content), zero_based=True)
    except (ValueError, OverflowError):
        lines = content.splitlines(keepends=True)
        if half := len(lines) // 2:
            _load_libsvm(b"".join(lines[:half]), line)
            _load_libsvm(b"".join(lines[half:]), line + half)
        shown = quoted(content.decode(errors="replace").strip())
        raise ValueError(
            f"line {line} is not a number and then INDEX:VALUE in rising order: {shown}"
        ) from None
    return matrix, labels


def _matrix(load: Callable[[], Any], beside: dict[str, Any], path: Path) -> Source:
    matrix = load()
    if matrix.ndim not in (1, 2) or (matrix.dtype.names and matrix.ndim == 2):
        raise ValueError(
            f"The array in {path} has shape {matrix.shape}, but a table has rows and columns; "
            "reshape it to one row for each item."
        )
    if matrix.size == 0:
        raise ValueError(f"The array in {path} is empty.")
    width = len(matrix.dtype.names or ()) or matrix[:1].size
    _require_width(width, path)
    names = distinct_names([*(matrix.dtype.names or [""] * width), *beside])
    blocks = _blocks(load, list(beside.values()), path, len(matrix), width)
    return Source(names, blocks, named=bool(matrix.dtype.names), attached=names[width:])


def _blocks(
    load: Callable[[], Any] | None, lists: list[Any], path: Path, n_rows: int = 0, width: int = 0
) -> Iterator[Block]:
    for rows, lines in block_spans(n_rows or len(lists[0]), width + len(lists)):
        columns = []
        if load:
            part = np.array(load()[rows], order="F")
            fields = [part[name] for name in part.dtype.names or ()]
            columns = fields or list(part.reshape(len(part), -1).T)
        columns += [cells[rows] for cells in lists]
        yield Block([_cells(column, path) for column in columns], lines)


def _cells(column: Any, path: Path) -> Any:
    kind = column.dtype.kind
    if kind not in "biufUSMO" or column.ndim != 1:
        raise ValueError(f"{path} holds {column.dtype} values, not one real number or text a cell.")
    if kind == "b":
        return column.astype(np.uint8)
    if kind == "S":
        with reading(path, "UTF-8 text"):
            column = np.char.decode(column, "utf-8")
    return column if kind in "iufO" else column.astype(str).astype(object)


def _require_width(width: int, path: Path) -> None:
    if width > _MAX_WIDTH:
        raise ValueError(f"{path} has {width:,} columns, and the limit is {_MAX_WIDTH:,}.")
