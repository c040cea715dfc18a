"""Measuring what a gap or an unseen category costs: the same rows, with that column unknown."""

from dataclasses import replace
from functools import partial

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.encoding.encoded import Encoded
from nearfar.encoding.moves import column_moves
from nearfar.predictors.errors import resampled
from nearfar.predictors.held_out import Validator
from nearfar.predictors.situations import Situation, UnknownCells

_ROWS, _CASES, _MOST_COLUMNS, _LEAST_SHARE = 250, 40, 24, 0.005
_HARDER, _MOST_A_GROUP = 1.25, 30  # times the error; rows


def measure_unknown_cells(validator: Validator, usual: Situation) -> UnknownCells | None:
    cases, fit = validator.cases, validator.itself(_ROWS)
    cells = cases.rows.cells
    if not (columns := _that_matter(cells, cases.rows.metric.components)):
        return None
    misses, isolations, doubts = [], [], []
    for places in *([each] for each in columns), columns, []:
        codes = (
            cells.encoding.columns[places[0]].codes(cells.values[places[0]])
            if len(places) == 1
            else None
        )
        # Of a few categories, none can be spared from the cases; the others would stand for it.
        apart = validator if codes is None or codes.max() < 3 else replace(validator, groups=codes)
        rows = apart.ask(fit, _CASES, change=partial(Encoded.unknown, places=places))
        own, [answers], _ = validator.predict(rows, [usual.kernel])
        weights, doubt = validator.row_weights(own), 0.0
        if cases.classes is None:
            errors = np.abs(answers - cases.targets[own])
        else:
            chances, wanted = (
                usual.calibration(answers),
                cases.targets[own, None] == np.arange(len(cases.classes)),
            )
            towards, errors = cases.overall - chances, np.linalg.norm(wanted - chances, axis=1)
            doubt = weights @ np.sum((wanted - chances) * towards, axis=1)
            doubt /= weights @ np.sum(towards**2, axis=1) or np.inf
        misses.append(resampled(errors, weights))
        isolations.append(np.average(rows.isolations, weights=weights))
        doubts.append(doubt)
    had_gaps = (bool(cells.encoding.columns[n].gaps(cells.values[n]).any()) for n in columns)
    more_doubt = (np.array(doubts) - max(doubts[-1], 0)).clip(0, 1)
    return UnknownCells(
        tuple(columns), tuple(had_gaps), np.array(misses), np.array(isolations), more_doubt
    )


def grouping_column(cells: Encoded, unknown: UnknownCells) -> int | None:
    """One of many small groups, such as customers, that the metric needs and new rows lack."""
    errors, found = np.linalg.norm(unknown.misses / (unknown.misses.max() or 1), axis=1), {}
    for line, place in enumerate(unknown.columns):
        column = cells.encoding.columns[place]
        if column.hides_differences and (codes := column.codes(cells.values[place])) is not None:
            small = len(codes) <= _MOST_A_GROUP * (codes.max() + 1)
            found[place] = errors[line] * (small and errors[line] > _HARDER * errors[-1])
    return (
        max(found, key=found.__getitem__) if any(found.values()) and len(cells.values) > 1 else None
    )


def _that_matter(cells: Encoded, components: Floats) -> list[int]:
    """The columns that count for something, and can be unknown in a way that training was not."""
    if cells.encoding.is_matrix:
        return []
    sample = cells[:: -(-len(cells) // 1000)].numbers()
    moves = column_moves(cells.encoding, sample - sample.mean(axis=0), components).mean(axis=0)
    shares = dict(zip(cells.encoding.sources[0], moves / (moves.sum() or 1), strict=True))
    found = {
        place: shares[column.name]
        for place, (column, values) in enumerate(cells.items())
        if shares.get(column.name, 0) > _LEAST_SHARE
        if column.codes(values) is not None or not column.gaps(values).any()
    }
    return sorted(sorted(found, key=found.__getitem__)[-_MOST_COLUMNS:])
