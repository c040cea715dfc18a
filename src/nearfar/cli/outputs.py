"""Where results go: checked before the work, and accounted for after it."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from itertools import combinations
from pathlib import Path
from typing import Any, BinaryIO

from nearfar.base.files import first_bytes, replacing
from nearfar.base.warning import warn
from nearfar.base.wording import count, listed
from nearfar.cli.terminal import StandardOutput, say
from nearfar.storage.archive import require_model_or_nothing
from nearfar.tables.sheets import sheet_names
from nearfar.tables.writing import Written, writer_for

PRINTED = Path("-")


def check_outputs(
    outputs: Iterable[Path | None],
    inputs: Iterable[Path | str | None],
    model: Path | None = None,
    report: Path | None = None,
) -> None:
    """Refuse now what would otherwise fail, or destroy a user's file, after long work.

    A `model` and a `report` are outputs too, and each replaces only its own kind.
    """
    targets = list(filter(None, [*outputs, model, report]))
    sources = [Path(name) for name in inputs if name]
    for first, second in combinations(targets, 2):
        if _same(first, second):
            raise ValueError(f"Two outputs would both be written to {first}; rename one of them.")
    for target in targets:
        if target == PRINTED:
            raise ValueError("Only a table can be printed with -; give this output a file name.")
        if any(_same(target, source) for source in sources):
            raise ValueError(f"The output {target} is also an input; give it another name.")
        _require_writable(target)
        if target.suffix.lower() == ".xlsx" and len(sheets := sheet_names(target)) > 1:
            raise ValueError(
                f"Writing {target} would lose its sheets ({listed(sheets)}); give the output a "
                "workbook of its own."
            )
    if model:
        require_model_or_nothing(model)
    if report and first_bytes(report) and b"<footer>Made by nearfar " not in report.read_bytes():
        raise ValueError(
            f"{report} exists and is not a nearfar report; give --report another name."
        )


@contextmanager
def table_target(
    output: Path | None, inputs: Iterable[Path | str | None]
) -> Iterator[Path | BinaryIO | None]:
    """Where a table goes. If that is standard output, everything else goes to standard error."""
    if output == PRINTED:
        stream = StandardOutput()
        with redirect_stdout(sys.stderr):
            yield stream
        return
    check_outputs([output], inputs)
    if output:
        writer_for(output)
    yield output


def describe_written(written: Written, target: Path | BinaryIO) -> dict[str, Any]:
    if isinstance(target, Path):
        say(f"Wrote {count(written.n_rows, 'row')} to {target}.", "bold")
        say(f"  Columns: {listed(written.columns)}")
    if written.left_out:
        say(f"  Left out, because .npy holds only numbers: {listed(written.left_out)}")
    if written.n_guarded:
        warn(
            f"Put ' before {count(written.n_guarded, 'cell')} that a spreadsheet would run as a "
            "formula; .xlsx and .parquet keep such text unchanged."
        )
    return {
        "path": str(target),
        "rows": written.n_rows,
        "columns": written.columns,
        "left_out": written.left_out,
        "guarded_cells": written.n_guarded,
    }


def write_report(page: str, path: Path) -> None:
    with replacing(path) as stream:
        stream.write(page.encode(errors="backslashreplace"))
    say(f"Wrote the report to {path}; open it in a browser.")


def _same(first: Path, second: Path) -> bool:
    linked = first.exists() and second.exists() and first.samefile(second)
    return linked or first.resolve() == second.resolve()


def _require_writable(target: Path) -> None:
    folder = target.resolve().parent
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot write {target}: it exists and is not a regular file.")
    if not folder.is_dir():
        raise ValueError(f"Cannot write {target}: the folder {folder} does not exist.")
    if target.exists() and not os.access(target, os.W_OK):
        raise ValueError(f"Cannot write {target}: it is read-only.")
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ValueError(f"Cannot write {target}: {str(error.strerror).lower()}.") from error
