"""neighbors --within: every pair of rows under a distance, and the groups that they form."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats, Integers, blocks
from nearfar.base.resources import start_workers
from nearfar.base.wording import count
from nearfar.cli.mapped_file import MappedFile
from nearfar.cli.models import load_metric
from nearfar.cli.outputs import PRINTED, describe_written, table_target
from nearfar.cli.reference import Reference, filled, read_searched
from nearfar.cli.sources import label_file
from nearfar.cli.terminal import progress, say, say_table
from nearfar.metric import Metric
from nearfar.neighbors.close_pairs import ClosePairs, TooManyPairs, close_pairs, reaching
from nearfar.tables.options import FileOptions
from nearfar.tables.writing import Piece, beside, write_table

_MOST_PAIRS, _PIECE, _SHOWN = 5_000_000, 50_000, 10
_LARGE_GROUP = 30
_TOO_LOOSE = (
    "So large a group is not one record's duplicates. If those are what you want, give a smaller "
    "--distance; or judge some of these pairs, add them to the others, and fit again."
)


def run(
    model: Path,
    data: Path,
    options: FileOptions,
    query: Path | None,
    query_sheet: str | None,
    distance: float | None,
    continuous: bool,
    output: Path | None,
) -> dict[str, Any]:
    with table_target(output, [model, data, query, label_file(options)]) as target:
        metric, among_themselves = load_metric(model), query is None and query_sheet is None
        _require_distance(distance, metric, model)
        source = MappedFile(data, metric, options)
        reference, own = read_searched(source, continuous, among_themselves)
        result: dict[str, Any] = {"data": source.describe(), "query": None}
        if distance is None:
            limit = metric.squared_threshold or 0.0
            distance, words = math.sqrt(limit), "under the model's threshold of"
        else:
            limit, words = reaching(distance, reference.rows.search), "within"

        queries = source.queries(query, query_sheet)
        with progress("Searching", shown=output != PRINTED) as show:
            pieces: Iterable[tuple[Piece, Floats]] = (
                [(_joined([others for others, _ in own]), reference.rows.search.rows)]
                if among_themselves
                else ((batch.others, Z) for batch, Z in queries.pieces(show))
            )
            try:
                pairs, carried = _search(reference, pieces, limit, among_themselves)
            except TooManyPairs as error:
                raise ValueError(
                    f"{error} are within {distance:.4g}, and at most {_MOST_PAIRS:,} are listed. "
                    "Give a smaller --distance, or leave it and --within out for the -k nearest."
                ) from None
        if not among_themselves:
            result["query"] = queries.describe()

        groups, sizes = pairs.groups(among_themselves)
        news = f"Found {count(len(groups), 'pair')} {words} {distance:.4g}"
        if len(sizes):
            news += f", in {count(len(sizes), 'group')}; the largest has {sizes.max():,} rows"
        say(f"{news}.", "bold")
        if among_themselves and sizes.max(initial=0) > _LARGE_GROUP:
            say(_TOO_LOOSE, "yellow")
        result |= {"within": distance, "pairs": len(groups), "groups": len(sizes)}
        order = np.argsort(groups, kind="stable")

        def parts() -> Iterator[tuple[Piece, Piece]]:
            for part in blocks(0, len(order), _PIECE) or [slice(0)]:  # no pairs: only a header
                at = order[part]
                kept = {name: cells[at] for name, cells in carried.items()}
                yield kept, {"group": groups[at] + 1, **_columns(reference, pairs.take(at))}

        if target:
            written = write_table(target, (beside(*both) for both in parts()))
            return result | {"output": describe_written(written, target)}
        numbers = None if reference.ids is None else pairs.rows[order[:_SHOWN]] + 1
        _preview(*next(parts()), numbers, len(order))
        return result | {"results": (each for both in parts() for each in _records(*both))}


def _require_distance(distance: float | None, metric: Metric, model: Path) -> None:
    if distance is None and metric.squared_threshold is None:
        raise ValueError(
            f"{model} has no threshold for --within to use. Give --distance NUMBER, or fit with "
            "--method autometric on classes, or on --pairs of both kinds."
        )
    if distance is not None and not 0 <= distance < 1e150:
        raise ValueError(f"--distance must be a finite number, 0 or more; got {distance}.")


def _search(
    reference: Reference, pieces: Iterable[tuple[Piece, Floats]], limit: float, once: bool
) -> tuple[ClosePairs, Piece]:
    """The pairs, and for each the carried cells of its query."""
    found, carried, done, room = [], [], 0, _MOST_PAIRS
    with start_workers(None) as workers:
        for others, mapped in pieces:
            try:
                pairs = close_pairs(
                    reference.rows.search, None if once else mapped, limit, workers, room
                )
            except TooManyPairs as error:
                raise TooManyPairs(error.n_pairs + _MOST_PAIRS - room) from None
            carried.append({name: cells[pairs.queries] for name, cells in others.items()})
            found.append(pairs._replace(queries=pairs.queries + done))
            done, room = done + len(mapped), room - len(pairs.rows)
    return ClosePairs.joined(found), _joined(carried)


def _joined(pieces: list[Piece]) -> Piece:
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def _columns(reference: Reference, pairs: ClosePairs) -> Piece:
    names = pairs.rows + 1 if reference.ids is None else reference.ids[pairs.rows]
    piece = {"row": pairs.queries + 1, "neighbor": names, "distance": pairs.distances}
    if reference.labels is not None:
        piece["neighbor_label"] = filled(reference.labels[pairs.rows])
    return piece


def _records(carried: Piece, added: Piece) -> Iterator[dict[str, Any]]:
    for place, values in enumerate(zip(*(cells.tolist() for cells in added.values()), strict=True)):
        columns = {name: cells[place] for name, cells in carried.items()}
        yield dict(zip(added, values, strict=True)) | {"columns": columns}


def _preview(carried: Piece, added: Piece, neighbor_rows: Integers | None, n_pairs: int) -> None:
    if not n_pairs:
        return
    columns = [(name, added[name]) for name in ("group", "row")]
    columns += [*list(carried.items())[:2], ("neighbor", added["neighbor"])]
    columns += [] if neighbor_rows is None else [("its row", neighbor_rows)]
    lines = [[*(name for name, _ in columns), "distance"]]
    for place, distance in enumerate(added["distance"][:_SHOWN]):
        lines.append([*(str(cells[place]) for _, cells in columns), f"{distance:.3g}"])
    say()
    say_table(lines, [*(cells.dtype != object for _, cells in columns), True])
    if n_pairs > _SHOWN:
        say(f"These are the first {_SHOWN}; -o FILE.csv or --json gives every pair.")
