"""Where two cells differ."""

import re
from difflib import SequenceMatcher

from nearfar.plot.drawing import shortened

Marked = list[tuple[str, bool]]  # runs of text, and whether each is missing from the other cell
_LONGEST, _LEAST_LIKENESS = 240, 0.6


def mark_differences(first: str, second: str, equal: bool = False) -> tuple[Marked, Marked]:
    """By words, and by letters where words are nearly equal. Case is no difference.

    Cells are `equal` if they were read as one value, as a date in two spellings is.
    """
    first, second = shortened(first, _LONGEST), shortened(second, _LONGEST)
    if equal or not (first and second):  # a gap is no disagreement
        return [(first, False)] * bool(first), [(second, False)] * bool(second)
    marked: tuple[Marked, Marked] = [], []
    for words in _runs(re.findall(r"\w+|\W", first), re.findall(r"\w+|\W", second)):
        a, b, differs = words
        near = differs and SequenceMatcher(None, a.lower(), b.lower()).ratio() >= _LEAST_LIKENESS
        for *texts, flag in _runs(list(a), list(b)) if near else [words]:
            for side, text in zip(marked, texts, strict=True):
                side.extend([(str(text), flag)] * bool(text))
    return marked


def _runs(first: list[str], second: list[str]) -> list[tuple[str, str, bool]]:
    a, b = ([each.casefold() for each in side] for side in (first, second))
    return [
        ("".join(first[i:j]), "".join(second[k:m]), kind != "equal")
        for kind, i, j, k, m in SequenceMatcher(None, a, b, autojunk=False).get_opcodes()
    ]
