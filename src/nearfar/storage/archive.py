"""The model file: NumPy arrays in a zip archive, with no pickle.

Each of a model's fields is an entry. A part is JSON text, in which an array is the name of another
entry. The metric's fields stand at the top of every file, where NumPy alone can use them.
"""

import json
import os
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from nearfar.base.files import first_bytes, replacing
from nearfar.storage.parts import METRIC, VERSION, from_json, to_data
from nearfar.storage.pickling import Stored

_PART = '{"kind": '


def write_model(path: str | os.PathLike[str], kind: str, /, **fields: Any) -> None:
    """Fields that are None are left out. A failure leaves an older file intact."""
    entries: dict[str, Any] = {"format": f"nearfar.{kind}", "version": VERSION}

    def add(fields: dict[str, Any]) -> None:
        for name, value in fields.items():
            if isinstance(data := to_data(value), dict | Stored):
                text = json.dumps(without_arrays(data, name), default=_plain)
                # NumPy's text takes 4 bytes a character, which is too much for the cases' texts.
                entries[name] = text if name == "encoding" else text.encode()
            elif data is not None:
                entries[name] = data

    def without_arrays(data: Any, name: str) -> Any:
        if isinstance(data, Stored):
            add(vars(data))
            return METRIC
        if isinstance(data, np.ndarray):
            entries[name] = data
            return {"kind": "array", "entry": name}
        if isinstance(data, dict):
            return {key: without_arrays(each, f"{name}.{key}") for key, each in data.items()}
        if isinstance(data, list | tuple):
            return [without_arrays(each, f"{name}.{place}") for place, each in enumerate(data)]
        return data

    add(fields)
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, value in entries.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(value), allow_pickle=False)
        require_model_or_nothing(path)  # last, so that it is of the file that is replaced


def require_model_or_nothing(path: str | os.PathLike[str]) -> None:
    """A model replaces only a model, even a truncated one, or an empty file."""
    head = first_bytes(path)
    if not head or (head.startswith(b"PK") and "nearfar.".encode("utf-32-le") in head):
        return
    with suppress(ValueError):  # it may have been saved again by NumPy
        read_entries(path)
        return
    raise FileExistsError(
        f"{path} exists and is not a nearfar model; give the model another name, or delete it."
    )


def read_entries(path: str | os.PathLike[str]) -> tuple[dict[str, Any], bytes]:
    """The archive's entries, and its comment."""
    with Path(path).open("rb") as stream:
        try:
            archive: Any = np.lib.npyio.NpzFile(stream, allow_pickle=False)
            ours = "format" in archive and str(archive["format"]).startswith("nearfar.")
            # A damaged length in the zip directory hides later entries in a comment.
            if ours and (archive.zip.testzip() or any(e.comment for e in archive.zip.infolist())):
                raise ValueError("a checksum or the list of entries is wrong")
            entries = {name: archive[name] for name in archive if ours}
        except Exception as error:  # zipfile and NumPy raise a dozen kinds on damaged bytes
            raise ValueError(
                f"{path} is truncated, damaged or not a nearfar model file ({error})."
            ) from error
        if not ours:
            raise ValueError(f"{path} is an .npz archive, but not a nearfar model file.")
        values = {name: each if each.ndim else _scalar(each) for name, each in entries.items()}
        return values, archive.zip.comment


def _plain(value: object) -> Any:
    if not isinstance(value, np.generic):
        raise TypeError(f"A model file cannot hold {value!r}. Give classes as text or numbers.")
    return value.item()


def _scalar(entry: np.ndarray) -> Any:
    return entry.item().decode() if entry.dtype.kind == "S" else entry.item()


def as_data(entries: dict[str, Any]) -> dict[str, Any]:
    """The fields that were written, as plain data."""
    return {
        name: from_json(value, entries)
        if isinstance(value, str) and value.startswith(_PART)
        else value
        for name, value in entries.items()
        if "." not in name
    }
