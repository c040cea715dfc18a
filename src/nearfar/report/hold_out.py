"""Which rows a predictor is scored on: the latest if time orders them, or else random ones."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nearfar.base.arrays import Floats, Integers
from nearfar.base.wording import count, quoted, show_values
from nearfar.encoding.time_order import find_time
from nearfar.plot.measures import sample
from nearfar.report.folds import MOST_HELD_OUT, assessment_folds, describe_folds, related_in
from nearfar.scoring.folds import Fold
from nearfar.supervision import UNLABELED, Labels, Targets
from nearfar.supervision.labels import read_labels
from nearfar.tables.training_file import TrainingFile

_FEWEST_HELD_OUT, _N_STRETCHES = 8, 20


class HoldOut(NamedTuple):
    folds: list[Fold]
    related: Integers | None  # a number that copies, and the rows of a group, share
    units: Integers | None  # a number that rows share if they err together
    grouped: bool
    method: str
    meaning: str  # which new rows the scores stand for
    latest: dict[str, Any] | None = None  # the time's `column`, and the `first` and `last` scored

    @property
    def rows(self) -> Integers:
        return np.concatenate([rows for _, rows in self.folds])


def labels_of(file: TrainingFile) -> Labels | Targets:
    """A row of weight 0 has none."""
    counts = file.row_weights > 0
    if file.continuous:
        return Targets(np.where(counts, file.labels, np.nan))
    labels = read_labels(file.labels)
    return replace(labels, codes=np.where(counts, labels.codes, UNLABELED))


def hold_out(file: TrainingFile) -> HoldOut | None:
    """None if too little can be held out to judge by."""
    y, grouped = labels_of(file), file.groups is not None
    related, time = related_in(file, y), find_time(file.table, file.time, in_order=True)
    if time is not None and (fold := _latest(file.table.values[time], y, related)):
        return _in_time_order(file, time, fold, related)
    folds = assessment_folds(y, len(file.table.values), False, related)
    if (n_rows := sum(len(rows) for _, rows in folds)) < _FEWEST_HELD_OUT:
        return None
    kind = "rows of new groups" if grouped else "new rows drawn from the same source as these"
    meaning = f"The scores stand for {kind}"
    if time is not None:
        meaning += ", and not for later rows, of which too few could be held out"
    elif (date := find_time(file.table, file.time)) is not None:
        hint = file.table.options.hint("time", file.table.encoding.columns[date].name)
        meaning += f", within the same dates; {hint} scores on the latest rows"
    method = describe_folds(folds, n_rows, "row", grouped, related is not None)
    return HoldOut(folds, related, related, grouped, method, f"{meaning}.")


def _latest(times: Floats, y: Labels | Targets, related: Integers | None) -> Fold | None:
    """About a quarter of the rows. Those of one moment stay together, and undated ones teach."""
    dated = y.known & ~np.isnan(times)
    if len(moments := np.unique(times[dated])) < 2:
        return None
    late = times > min(np.quantile(times[dated], 0.75, method="lower"), moments[-2])
    training, held_out = ~late, late & y.known
    if related is not None:
        # Where groups go on through the dates, the newest give up their early rows.
        starts = np.full(related.max() + 1, np.inf)
        np.minimum.at(starts, related, np.nan_to_num(times, nan=-np.inf))
        ranks = np.argsort(np.argsort(starts, kind="stable"))[related]
        chosen = (ranks >= np.median(ranks[held_out])) | ~np.isin(related, related[training])
        training, held_out = training & ~chosen, held_out & chosen
    taught = y.outcomes[training & y.known]
    if min(len(taught), held_out.sum()) < _FEWEST_HELD_OUT or not np.ptp(taught):
        return None
    return np.flatnonzero(training), sample(np.flatnonzero(held_out), MOST_HELD_OUT)


def _in_time_order(file: TrainingFile, time: int, fold: Fold, related: Integers | None) -> HoldOut:
    (training, rows), grouped = fold, file.groups is not None
    name, times = file.table.encoding.columns[time].name, file.table.values[time]
    rows = rows[np.argsort(times[rows], kind="stable")]
    first, last = show_values(file.table[rows[[0, -1]]].cells(name))
    method = (
        f"Measured on {count(len(rows), 'row')} with the latest {quoted(name)}, "
        f"{first if first == last else f'from {first} to {last}'}, after one fit on "
        f"{count(len(training), 'earlier row')}{' of other groups' * grouped}."
    )
    meaning = f"The scores stand for rows{' of new groups' * grouped} about as far ahead."
    stretches = np.zeros(len(times), np.intp)  # rows of nearby dates err together
    stretches[rows] = np.arange(len(rows)) * _N_STRETCHES // len(rows)
    latest = {"column": name, "first": first, "last": last}
    units = related if grouped else stretches
    return HoldOut([fold], related, units, grouped, method, meaning, latest)
