"""Opening a file by what is in it, whatever it is called."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from nearfar.base.wording import listed, quoted, suggestion
from nearfar.tables.arff import read_arff
from nearfar.tables.matrices import read_libsvm, read_npy, read_npz
from nearfar.tables.options import FileOptions
from nearfar.tables.parquet import read_parquet
from nearfar.tables.sheets import read_workbook
from nearfar.tables.source import Source, reading
from nearfar.tables.text import read_text

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_HEAD = 1 << 16  # bytes
_COMPRESSED: dict[bytes, tuple[str, Any]] = {
    rb"\x1f\x8b": ("gzip", gzip.open),
    rb"BZh\d(1AY|\x17rE)": ("bzip2", bz2.open),
    rb"\xfd7zXZ": ("xz", lzma.open),
    rb"\x28\xb5\x2f\xfd": ("Zstandard", zstd.open),
}
_FORMATS = {
    rb"PAR1[\x00-\x1f)]": "parquet",
    rb"\x93NUMPY": "npy",
    rb"PK\x03\x04": "zip",
    rb"\xd0\xcf\x11\xe0": "workbook",
    rb"(?i)(%[^\r\n]*+|\s)*+@relation\s": "arff",
    rb"(#[^\r\n]*+|[-+.\d \t]*+[\r\n])*+[-+.,\deE]+([ \t]+(qid|\d+):[-+.\deE]+)++"
    rb"[ \t]*([#\r\n]|$)": "libsvm",
}
_REFUSED = {
    rb"ARROW1": "an Arrow file",
    rb'\s*(\[\s*)?\{\s*"': "JSON",
    rb"(?s).{257}ustar[\0 ]": "a tar archive",
    rb"(?s)\x80[\x02-\x05]|\x89HDF|%PDF-|.{0,200}\0\0\0[\x01-\x08]": "a binary file",
}


@contextmanager
def open_source(path: Path, options: FileOptions, expected: Sequence[str] = ()) -> Iterator[Source]:
    """Open any table. A row that has all the `expected` names is its header."""
    with ExitStack() as stack:
        stream: Any = stack.enter_context(path.open("rb", buffering=_HEAD))
        on_disk = path.is_file()
        for signature, (name, unpack) in _COMPRESSED.items():
            if re.match(signature, stream.peek(_HEAD)):
                stream, on_disk = _unpacked(stack.enter_context(unpack(stream)), path, name), False
        kind, sheet = _kind(stream.peek(_HEAD), path), options.sheet
        if kind == "zip":
            stream = stream if on_disk else io.BytesIO(stream.read())
            with reading(path, "a zip archive, such as .xlsx or .npz"):
                archive = stack.enter_context(zipfile.ZipFile(stream))
            kind = _archive_kind(archive.namelist())
        if kind == "zip":
            member, sheet = _member(archive.namelist(), path, sheet), None
            with reading(path, "a zip archive"):
                inner = stack.enter_context(archive.open(member))
            stream, on_disk = _unpacked(inner, path, "zip"), False
            kind = _kind(stream.peek(_HEAD), path)
        if sheet is not None and kind not in ("workbook", "npz"):
            raise ValueError(f"{path} has no sheets or named arrays, so leave out --sheet.")

        local = path
        if kind in ("parquet", "npy") and not on_disk:  # their readers jump about in a real file
            local = Path(stack.enter_context(tempfile.TemporaryDirectory()), "table")
            with local.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        match kind:
            case "parquet":
                yield stack.enter_context(read_parquet(local, path))
            case "npy":
                yield read_npy(local, path, options, _attachment(options.label))
            case "npz":
                yield read_npz(stream, path, options)
            case "workbook":
                yield read_workbook(stream, path, options, expected)
            case "arff":
                yield read_arff(stream, path, options)
            case "libsvm":
                yield read_libsvm(stream, path)
            case "zip":
                raise ValueError(f"{path} has another archive inside it; unpack it first.")
            case _:
                yield read_text(stream, path, options, expected)


class _Checked(io.RawIOBase):
    """Unpacked bytes. Damage shows only when they are read, which may be much later."""

    def __init__(self, stream: Any, path: Path, name: str) -> None:
        self._stream, self._path, self._name = stream, path, name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with reading(self._path, f"{self._name}: it is truncated or damaged"):
            return int(self._stream.readinto(buffer))


def _unpacked(stream: Any, path: Path, name: str) -> Any:
    return io.BufferedReader(_Checked(stream, path, name), _HEAD)


def _kind(head: bytes, path: Path) -> str:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "text"
    head = head.removeprefix(b"\xef\xbb\xbf")
    for signature, kind in _FORMATS.items():
        if re.match(signature, head):
            return kind
    for signature, name in _REFUSED.items():
        if re.match(signature, head):
            raise ValueError(
                f"{path} is {name}, which nearfar does not read; save the table as CSV, "
                "Parquet or xlsx."
            )
    return "text"


def _archive_kind(members: list[str]) -> str:
    if any(name.startswith("xl/workbook.") or name == "content.xml" for name in members):
        return "workbook"
    return "npz" if all(name.endswith(".npy") for name in members) else "zip"


def _member(members: list[str], path: Path, wanted: str | None) -> str:
    files = [name for name in members if not re.search(r"/$|(^|/)(\.|__MACOSX/)", name)]
    if wanted is None and len(files) != 1:
        names = listed(map(quoted, files)) or "no files"
        raise ValueError(f"{path} holds {names}; name the table with --sheet.")
    if wanted is not None and wanted not in files:
        raise ValueError(f"{path} has no file {quoted(wanted)}; {suggestion(wanted, files)}")
    return wanted or files[0]


def _attachment(label: str | None) -> Any:
    """The labels of an .npy file, if `label` is the path of a second file."""
    if label is None or re.fullmatch(r"(?i)last|(column)?-?\d+", label):
        return None
    path = Path(label)
    if not path.is_file():
        return None
    with open_source(path, FileOptions(None, header=False, separator="\t")) as source:
        if len(source.names) - len(source.bookkeeping) != 1:
            raise ValueError(f"{path} has {len(source.names)} columns, but labels are one column.")
        return [block.columns[0] for block in source.blocks]
