"""A matcher's report."""

from itertools import pairwise

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.resources import start_workers
from nearfar.matching.fields import Field
from nearfar.matching.matcher import model_of
from nearfar.matching.pair_explanation import WHOLE, column_parts
from nearfar.report.differences import Marked, mark_differences
from nearfar.report.match_summary import MatchSummary
from nearfar.report.rendering import Section, fill

_PAIRS, _GROUPS, _GROUP_ROWS, _GROUP_COLUMNS, _SAMPLE = 6, 4, 8, 6, 2000
_BANDS = 1, 0.99, 0.9, 0.7, 0.5, 0.3, 0.1


def render_matches(summary: MatchSummary, n_answers: int, credit: str = "") -> str:
    """The whole page."""
    matcher, files = summary.matcher, summary.files
    same, chances = matcher.pairs_, matcher.probabilities_
    doubtful, doubts = model_of(matcher).verdicts.doubtful
    order = np.argsort(-chances, kind="stable")
    weakest, rest = order[::-1][:_PAIRS], order[:-_PAIRS]
    typical = rest[_spread(len(rest), _PAIRS - 2)]
    return fill(
        "match.html",
        source=" and ".join(file.name for file in files),
        summary=summary,
        n_answers=n_answers,
        n_same=len(same),
        n_doubtful=len(doubtful),
        typical=_pairs(summary, same[typical], chances[typical]),
        weakest=_pairs(summary, same[weakest], chances[weakest]),
        doubtful=_pairs(summary, doubtful[:_PAIRS], doubts[:_PAIRS]),
        bands=_bands(np.append(chances, doubts)),
        columns=_columns(summary),
        groups=_groups(summary),
        notes=[*(n for f in files for n in f.notes), *summary.columns(), *filter(None, [credit])],
    )


def _spread(n: int, most: int) -> Integers:
    """Places at even steps."""
    return ((np.arange(most) + 0.5) * n / most).astype(np.intp) if n > most else np.arange(n)


def _pairs(summary: MatchSummary, pairs: Integers, probabilities: Floats) -> list[Section]:
    first, second = summary.files[0], summary.files[-1]

    def marked(f: Field, i: int, j: int) -> tuple[Marked, Marked]:
        equal = first.records.compared(f.first, i) == second.records.compared(f.second, j)
        return mark_differences(first.shown(f.first, i), second.shown(f.second, j), equal)

    return [
        {
            "rows": (i + 1, j + 1),
            "probability": probability,
            "lines": [(f.name, marked(f, i, j)) for f in summary.fields],
        }
        for (i, j), probability in zip(pairs.tolist(), probabilities.tolist(), strict=True)
    ]


def _bands(probabilities: Floats) -> list[Section]:
    return [
        {
            "low": low,
            "high": high,
            "n": int(((low < probabilities) & (probabilities <= high)).sum()),
        }
        for high, low in pairwise(_BANDS)
    ]


def _columns(summary: MatchSummary) -> list[tuple[str, float]]:
    """Each column's share of the distance by which look-alikes are further apart than matches."""
    model, same = model_of(summary.matcher), summary.matcher.pairs_
    evidence, verdicts = model.evidence, model.verdicts
    with start_workers(None) as workers:
        others, keys = evidence.candidates(workers).pairs, evidence.problem.keys
        others = others[~np.isin(keys(*others.T), keys(*verdicts.pairs.T))]
        if not (len(same) and len(others)):
            return []
        near, far = (
            column_parts(model, rows[_spread(len(rows), _SAMPLE)], workers).mean(axis=0)
            for rows in (same, evidence.rows(others[_spread(len(others), _SAMPLE)]))
        )
    gaps, names = (far - near).clip(0), [*(field.name for field in summary.fields), WHOLE]
    shares = zip(names, (gaps / (gaps.sum() or 1)).tolist(), strict=True)
    return sorted(shares, key=lambda each: -each[1])


def _groups(summary: MatchSummary) -> list[Section]:
    """The largest. Between two tables, a group is a row with several links."""
    fields, found = summary.fields[:_GROUP_COLUMNS], []
    for title, members in _largest(summary):
        rows = [
            (side, row + 1, [summary.files[side].shown(field[side], row) for field in fields])
            for side, row in members[:_GROUP_ROWS]
        ]
        names, more = [field.name for field in fields], len(members) - len(rows)
        found.append({"title": title, "names": names, "rows": rows, "more": more})
    return found


def _largest(summary: MatchSummary) -> list[tuple[str, list[tuple[int, int]]]]:
    """Each one's title, and its members' tables and rows."""
    if summary.within:
        groups = summary.matcher.groups_
        sizes = np.bincount(groups)
        return [
            (
                f"Group {g + 1:,} · {sizes[g]:,} rows",
                [(0, int(r)) for r in np.flatnonzero(groups == g)],
            )
            for g in np.argsort(-sizes, kind="stable")[:_GROUPS]
            if sizes[g] > 1
        ]
    pairs = summary.matcher.pairs_
    hubs = [
        (int(sizes[row]), side, int(row))
        for side, sizes in enumerate(map(np.bincount, pairs.T))
        for row in np.argsort(-sizes, kind="stable")[:_GROUPS]
        if sizes[row] > 1
    ]
    return [
        (
            f"Row {row + 1:,} of {'AB'[side]} · {n:,} links",
            [(side, row), *((1 - side, r) for r in pairs[pairs[:, side] == row, 1 - side])],
        )
        for n, side, row in sorted(hubs, key=lambda hub: -hub[0])[:_GROUPS]
    ]
