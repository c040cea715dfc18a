"""The neighbors command."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from nearfar.base.arrays import blocks
from nearfar.base.warning import warn
from nearfar.base.wording import count
from nearfar.cli.mapped_file import MappedFile
from nearfar.cli.models import load_metric
from nearfar.cli.outputs import PRINTED, describe_written, table_target
from nearfar.cli.reference import Found, Reference, filled, read_searched
from nearfar.cli.sources import label_file
from nearfar.cli.terminal import fits_the_screen, no_progress, progress, say, say_table
from nearfar.tables.options import FileOptions
from nearfar.tables.writing import Piece, beside, write_table

_SHOWN_ROWS, _SHOWN_NEIGHBORS = 10, 5
_MOST_QUERIES, _MOST_RESULTS = 2048, 100_000  # at a time, so Ctrl-C is prompt and memory small


def run(
    model: Path,
    data: Path,
    options: FileOptions,
    query: Path | None,
    query_sheet: str | None,
    k: int,
    continuous: bool,
    output: Path | None,
) -> dict[str, Any]:
    with table_target(output, [model, data, query, label_file(options)]) as target:
        metric, among_themselves = load_metric(model), query is None and query_sheet is None
        source = MappedFile(data, metric, options)
        reference, own = read_searched(source, continuous, among_themselves)
        result: dict[str, Any] = {"data": source.describe(), "label": reference.label}
        result["k"] = k = _possible(k, source.n_rows - among_themselves, data)
        _describe_vote(reference, k)

        queries = source.queries(query, query_sheet)

        def search(show: Callable[[str], None]) -> Iterator[tuple[Piece, Found]]:
            size, done = min(_MOST_QUERIES, _MOST_RESULTS // k), 0
            for others, mapped in own or ((b.others, Z) for b, Z in queries.pieces()):
                for part in blocks(0, len(mapped), size):
                    carried = {name: cells[part] for name, cells in others.items()}
                    yield carried, reference.find(mapped[part], done, k, among_themselves)
                    done += len(mapped[part])
                    show(count(done, "row"))

        def describe_queries() -> dict[str, Any] | None:
            return None if among_themselves else queries.describe()

        if target:
            with progress("Searching", shown=output != PRINTED) as show:
                rows = (beside(kept, _columns(reference, found)) for kept, found in search(show))
                written = write_table(target, rows)
            result["query"] = describe_queries()
            return result | {"output": describe_written(written, target)}

        def records() -> Iterator[dict[str, Any]]:
            for carried, found in search(no_progress):
                yield from _records(reference, carried, found)
            if not among_themselves:
                queries.warn_of_unusual_cells()

        results = records()
        first = list(islice(results, _SHOWN_ROWS + 1))
        n_shown = _preview(first[:_SHOWN_ROWS], reference.label is not None)
        if len(first) > _SHOWN_ROWS or k > n_shown:
            say("These are the first; -o FILE.csv or --json gives every row and neighbour.")
        return result | {"results": chain(first, results)}


def _describe_vote(reference: Reference, k: int) -> None:
    if reference.label is None:
        say("  Add --label COLUMN for the label that the neighbours vote for.")
    else:
        how = "mean" if reference.labels.dtype.kind == "f" else "commonest value"
        say(f"  The vote is the {how} of {reference.label} in {count(k, 'neighbour')}.")


def _possible(k: int, n_candidates: int, data: Path) -> int:
    if n_candidates == 0:
        raise ValueError(f"{data} has one row, which has no neighbours; add --query FILE.")
    if k > n_candidates:
        warn(f"There can be only {count(n_candidates, 'neighbour')}.")
    return min(k, n_candidates)


def _columns(reference: Reference, found: Found) -> Piece:
    piece: Piece = {"row": found.queries + 1}
    if found.votes is not None:
        piece["vote"] = filled(found.votes)
    for place, rows in enumerate(found.rows.T):
        piece[f"neighbor{place + 1}"] = rows + 1 if reference.ids is None else reference.ids[rows]
        piece[f"distance{place + 1}"] = found.distances[:, place]
        if found.votes is not None:
            piece[f"label{place + 1}"] = filled(reference.labels[rows])
    return piece


def _records(reference: Reference, carried: Piece, found: Found) -> Iterator[dict[str, Any]]:
    def at(values: Any, place: int) -> Any:
        return None if values is None else values[place]

    for place, number in enumerate(found.queries.tolist()):
        nearest = zip(found.rows[place].tolist(), found.distances[place].tolist(), strict=True)
        yield {
            "row": number + 1,
            "columns": {name: cells[place] for name, cells in carried.items()},
            "vote": at(found.votes, place),
            "neighbors": [
                {
                    "row": row + 1,
                    "id": at(reference.ids, row),
                    "distance": distance,
                    "label": at(reference.labels, row),
                }
                for row, distance in nearest
            ],
        }


def _preview(records: list[dict[str, Any]], labeled: bool) -> int:
    """Show the rows, with as many neighbours as there is room for. Returns that number."""

    def shown(label: Any) -> str:
        return f"{label:.4g}" if isinstance(label, float) else label or ""

    names = list(records[0]["columns"])[:2]
    places = range(1, min(len(records[0]["neighbors"]), _SHOWN_NEIGHBORS) + 1)
    lines = [["row", *names, *["vote"] * labeled]]
    lines[0] += [title for place in places for title in (f"neighbor{place}", "distance")]
    for record in records:
        line = [str(record["row"]), *map(record["columns"].get, names)]
        line += [shown(record["vote"])] * labeled
        for near in record["neighbors"][:_SHOWN_NEIGHBORS]:
            line += [near["id"] or str(near["row"]), f"{near['distance']:.3g}"]
        lines.append(line)
    while len(places) > 1 and not fits_the_screen(lines):
        lines, places = [line[:-2] for line in lines], places[:-1]
    say()
    say_table(lines, [True, *[False] * (len(names) + labeled), *[True, True] * len(places)])
    return len(places)
