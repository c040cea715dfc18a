"""A text file's bytes as lines, in the encoding that charset-normalizer finds."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from nearfar.base.wording import quoted

_NAMES = {"ascii": None, "utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
_UNMARKED = {rb"([^\0]\0){4}": "utf-16-le", rb"(\0[^\0]){4}": "utf-16-be"}  # no byte-order mark
_BLOCK = 2**16


def read_lines(stream: Any, path: Path, encoding: str | None, notes: list[str]) -> Iterator[str]:
    """A file may not fit in memory, so its first block that is more than ASCII decides."""
    found = (name for start, name in _UNMARKED.items() if re.match(start, stream.peek(8)))
    if not encoding and (encoding := next(found, None)):
        notes.append("Read the text as UTF-16; --encoding names another.")
    decoder, n_lines, rest = _decoder(encoding or "utf-8"), 0, ""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    for block in chain(iter(lambda: stream.read(_BLOCK) + stream.readline(), b""), [b""]):
        if block and not encoding:
            # Cells are not prose, so no sample is judged by its look. UTF-16 needs an even length.
            even = block + b" " * (len(block) % 2)
            match = from_bytes(even, steps=1, chunk_size=0, cp_isolation=list(_NAMES)).best()
            if match and (encoding := _NAMES[match.encoding]) not in (None, "UTF-8"):
                decoder = _decoder(match.encoding)
                notes.append(f"Read the text as {encoding}; --encoding names another.")
        try:
            *lines, rest = (rest + newlines.decode(decoder.decode(block, not block))).split("\n")
        except UnicodeError as error:
            line = n_lines + len((block[: getattr(error, "start", 0)] + b".").splitlines())
            raise ValueError(
                f"Line {line} of {path} is not {encoding or 'UTF-8'} text; save the file as CSV "
                "in UTF-8, or name its encoding with --encoding."
            ) from error
        n_lines += len(lines)
        yield from (line + "\n" for line in lines)
    yield from filter(None, [rest])


def _decoder(name: str) -> codecs.IncrementalDecoder:
    try:
        "a".encode(name)  # which refuses codecs such as zip
        return codecs.getincrementaldecoder(
            "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name
        )()
    except LookupError:
        raise ValueError(
            f"There is no text encoding {quoted(name)}; try utf-8, utf-16, cp1252 or cp1250."
        ) from None
