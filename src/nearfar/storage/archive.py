"""The model file: NumPy arrays in a zip archive, with no pickle."""

import os
import zipfile
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from nearfar.base.files import replacing
from nearfar.encoding.encoding import NewerEncodingError

VERSION = 2
METRIC = "nearfar.Metric"


def write_archive(path: str | os.PathLike[str], entries: dict[str, Any]) -> None:
    """Entries that are None are left out. A failure leaves an older file intact."""
    present = {name: value for name, value in entries.items() if value is not None}
    # A reader of version 1 refuses an entry that it does not know, but passes over a comment.
    ranges = present.pop("ranges", None) if entries["version"] == 1 else None
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, value in present.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(value), allow_pickle=False)
        if ranges is not None:
            archive.comment = b64encode(zlib.compress(ranges.astype("<f8").tobytes()))


@contextmanager
def reading_archive(path: str | os.PathLike[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The file's format and other entries. An error in the block is taken to be the file's."""
    entries = _read(path)
    try:
        if (version := int(entries.pop("version"))) > VERSION:
            raise NewerEncodingError(
                f"format version {version} (this release reads up to version {VERSION})"
            )
        yield str(entries.pop("format")), entries
    except NewerEncodingError as error:
        raise ValueError(f"{path} has {error}, from a newer nearfar. Upgrade nearfar.") from None
    except (IndexError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is a damaged nearfar model file ({error!r}).") from error


def _read(path: str | os.PathLike[str]) -> dict[str, Any]:
    with Path(path).open("rb") as stream:
        try:
            archive: Any = np.lib.npyio.NpzFile(stream, allow_pickle=False)
            ours = "format" in archive and str(archive["format"]).startswith("nearfar.")
            # A damaged length in the zip directory hides later entries in a comment.
            if ours and (archive.zip.testzip() or any(e.comment for e in archive.zip.infolist())):
                raise ValueError("a checksum or the list of entries is wrong")
            entries = {name: archive[name] for name in archive if ours}
            if ours and archive.zip.comment:
                packed = zlib.decompress(b64decode(archive.zip.comment))
                entries["ranges"] = np.frombuffer(packed, "<f8").reshape(-1, 4)
        except Exception as error:  # zipfile and NumPy raise a dozen kinds on damaged bytes
            raise ValueError(
                f"{path} is truncated, damaged or not a nearfar model file ({error})."
            ) from error
    if not ours:
        raise ValueError(f"{path} is an .npz archive, but not a nearfar model file.")
    return entries
