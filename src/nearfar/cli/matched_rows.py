"""The table that match writes: the user's rows, each with its group or its link."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nearfar.base.arrays import Integers, blocks
from nearfar.matching.matcher import Matcher, model_of
from nearfar.tables.record_file import RecordFile
from nearfar.tables.writing import Piece, beside

_PIECE, _MOST_DOUBTS, _DIGITS = 50_000, 5, 4


def matched_rows(matcher: Matcher, files: Sequence[RecordFile]) -> Iterator[Piece]:
    rows, added = _groups(matcher) if len(files) == 1 else _links(matcher, *files)
    for part in blocks(0, len(rows), _PIECE):
        own = {name: cells[rows[part]] for name, cells in files[0].columns.items()}
        yield beside(own, {name: cells[part] for name, cells in added.items()})


def _groups(matcher: Matcher) -> tuple[Integers, Piece]:
    groups, doubtful = matcher.groups_, matcher.doubtful_
    both_ways = np.stack([doubtful, doubtful[:, ::-1]], axis=1).reshape(-1, 2)
    return np.arange(len(groups)), {
        "group": groups + 1,
        "group_size": np.bincount(groups)[groups],
        "probability": model_of(matcher).verdicts.row_probabilities.round(_DIGITS),
        "doubtful_rows": _doubts(both_ways, len(groups)),
    }


def _links(matcher: Matcher, first: RecordFile, second: RecordFile) -> tuple[Integers, Piece]:
    """A line for each link, the likeliest first, and one for each row that has none."""
    alone = np.setdiff1d(np.arange(len(first)), matcher.pairs_[:, 0])
    pairs = np.vstack([matcher.pairs_, np.c_[alone, np.full(len(alone), -1)]])
    probabilities = np.append(matcher.probabilities_, np.full(len(alone), np.nan))
    order = np.lexsort((-probabilities, pairs[:, 0]))
    rows, links = pairs[order].T
    return rows, {
        "link": np.where(links < 0, "", (links + 1).astype(str)).astype(object),
        "probability": probabilities[order].round(_DIGITS),
        "doubtful_rows": _doubts(matcher.doubtful_, len(first))[rows],
        **{
            f"link_{n}": np.where(links < 0, "", cells[links])
            for n, cells in second.columns.items()
        },
    }


def _doubts(pairs: Integers, n_rows: int) -> Any:
    """For each row, the numbers of the rows that it may be the same as."""
    others, cells = defaultdict(list), np.full(n_rows, "", object)
    for row, other in pairs.tolist():
        others[row].append(other + 1)
    for row, numbers in others.items():
        cells[row] = "; ".join(map(str, numbers[:_MOST_DOUBTS]))
    return cells
