"""A text file's bytes as lines, in the encoding that charset-normalizer finds."""

import codecs
import io
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from nearfar.base.wording import quoted

_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}  # likeliest first
_BLOCK = 2**16


def read_lines(stream: Any, path: Path, encoding: str | None, notes: list[str]) -> Iterator[str]:
    """ASCII is the same in all of them, so the first block that is not ASCII decides."""
    decoder, n_lines, rest = _decoder(encoding or "ascii"), 0, ""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    while block := stream.read(_BLOCK) + stream.readline(_BLOCK):
        if encoding is None and not block.isascii():
            # A block that ends after a line feed may end inside a character of UTF-16.
            whole = block[: len(block) // 2 * 2] if b"\0" in block else block
            matches = from_bytes(
                whole, cp_isolation=list(_ENCODINGS), threshold=math.inf, preemptive_behaviour=False
            )
            possible = {name for match in matches for name in match.could_be_from_charset}
            found = next((name for name in _ENCODINGS if name in possible), "utf_8")
            decoder, encoding = _decoder(found), _ENCODINGS[found]
            notes += [f"Read the text as {encoding}; --encoding names another."] * (
                found != "utf_8"
            )
        try:
            *lines, rest = (rest + newlines.decode(decoder.decode(block))).split("\n")
        except UnicodeError as error:
            before = block[: getattr(error, "start", 0)]
            raise ValueError(
                f"Line {n_lines + len((before + b'.').splitlines())} of {path} is not {encoding} "
                "text; save the file as CSV in UTF-8, or name its encoding with --encoding."
            ) from error
        n_lines += len(lines)
        yield from (line + "\n" for line in lines)
    if decoder.getstate()[0]:
        raise ValueError(f"{path} ends inside a character, so it is truncated or not {encoding}.")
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
