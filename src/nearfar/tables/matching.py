"""Which of a new file's columns are the ones that a metric reads."""

import re
from typing import Any

from nearfar.base.wording import count, listed
from nearfar.encoding.encoding import Encoding
from nearfar.encoding.numbers import looks_numeric
from nearfar.encoding.text import MISSING, spelling
from nearfar.tables.options import FileOptions
from nearfar.tables.source import Block, Source


def match_columns(
    source: Source, first: Block, encoding: Encoding, options: FileOptions, by_name: bool
) -> list[str | None]:
    """The file's name for each of the encoding's columns; None where a sparse file has zeros."""
    needed = [column.name for column in encoding.columns]
    numbered = all(re.fullmatch(r"column\d+", name) for name in needed)
    if by_name and source.named and not (numbered and set(needed) - set(source.names)):
        return list(encoding.find(source.names, "the file"))

    names = list(source.names[: len(source.names) - len(source.attached)])
    trained, unlabeled = map(list, encoding.layouts[:2])
    if trained:
        needed = [name if name in trained else encoding.vector_of(name) or name for name in needed]
    if source.sparse:
        layout = unlabeled or needed
        if "column0" in layout and "column0" not in names and len(names) < len(layout):
            names.insert(0, "column0")  # counted from 0 as in training, and all zeros here
        if len(names) > len(layout) and not trained:
            raise _wrong_width(len(names), len(needed))
        places = dict(zip(layout, names, strict=False))
        return [found if (found := places.get(n)) in source.names else None for n in needed]

    aside = {source.find(name) for name in (*options.ignore, options.id) if name}
    used_ones = [name for name in trained if name in needed] or needed  # in the file's order
    for rest in _candidates(source, first, names, aside, options.label):
        for layout in (trained, unlabeled, used_ones):
            places = dict(zip(layout, rest, strict=False))
            if len(layout) == len(rest) and aside.isdisjoint(map(places.get, needed)):
                if source.named or not numbered or rest != layout:
                    used = listed((places[name] for name in used_ones), 6)
                    source.notes.append(f"Matched the metric's columns by position: {used}.")
                return [places[name] for name in needed]
    raise _wrong_width(len(names), len(needed))


def _candidates(
    source: Source, first: Block, names: list[str], aside: set[str], label: str | None
) -> list[list[str]]:
    """The columns that may be the metric's, with ever more of the others set aside."""
    kept = [name for name in names if name not in aside]
    label = label and source.find(label)
    words = {
        name
        for name, cells in zip(source.names, first.columns, strict=True)
        if cells.dtype == object
        and not any(map(looks_numeric, cells[:200]))
        and any(spelling(cell) not in MISSING for cell in cells[:200])
    }
    groups: list[set[Any]] = [{label}, words, {label, *words}]
    # All columns are tried too, because the training file may have had the same ID column.
    return [names, kept, *([name for name in kept if name not in group] for group in groups)]


def _wrong_width(found: int, needed: int) -> ValueError:
    remedy = "; name the others with --ignore" if found > needed else ""
    return ValueError(
        f"The file has {count(found, 'column')} and the metric reads {needed:,}, with no names to "
        f"match them by{remedy}."
    )
