"""A search's three files, read together."""

from dataclasses import dataclass, replace
from pathlib import Path

from nearfar.base.arrays import Floats
from nearfar.base.wording import count, quoted
from nearfar.encoding.text import matching_names
from nearfar.supervision.judgements import read_grades
from nearfar.tables.judgements import read_judgements
from nearfar.tables.options import FileOptions
from nearfar.tables.vectors import VectorFile, array_named, read_vector_file


@dataclass(frozen=True)
class SearchFiles:
    """What QueryAdapter.fit takes, with an account of the reading."""

    arrays: tuple[Floats, Floats, Floats]
    counts: dict[str, int]
    notes: list[str]


def read_search(
    queries: Path,
    documents: Path,
    judgements: Path,
    options: FileOptions,
    ids: tuple[str | None, str | None],
    first: int,
) -> SearchFiles:
    asked = _vectors(queries, "queries", replace(options, id=ids[0]))
    stored = _vectors(documents, "documents", replace(options, id=ids[1]))
    for name in options.ignore:
        if not matching_names(name, asked.columns + stored.columns):
            raise ValueError(f"Neither file of vectors has a column {quoted(name)} to ignore.")
    listed, remarks = read_judgements(judgements, asked, stored, first)
    relevant = read_grades(listed, len(asked.rows), len(stored.rows))
    counts = {
        "queries": len(asked.rows),
        "documents": len(stored.rows),
        "dimensions": asked.rows.shape[1],
        "judgements": len(listed),
        "relevant": relevant.nnz,
        "judged_queries": int((relevant.sum(axis=1) > 0).sum()),
    }
    notes = []
    for file, nouns in (asked, ("query", "queries")), (stored, ("document", "documents")):
        naming = f"row number from {first}" if file.ids is None else "ID"
        size = f"{count(len(file.rows), *nouns)} of {count(file.rows.shape[1], 'number')}"
        notes.append(" ".join([f"{file.path}: {size}, named by {naming}.", *file.notes]))
    summary = (
        f"{judgements}: {count(len(listed), 'judgement')}, with "
        f"{count(relevant.nnz, 'relevant pair')} for "
        f"{count(counts['judged_queries'], 'query', 'queries')}."
    )
    notes.append(" ".join([summary, *remarks]))
    return SearchFiles((asked.rows, stored.rows, listed), counts, notes)


def _vectors(path: Path, role: str, options: FileOptions) -> VectorFile:
    try:
        return read_vector_file(
            path, replace(options, sheet=options.sheet or array_named(path, role))
        )
    except ValueError as error:  # with two such files, a message must say which
        raise ValueError(str(error) if str(path) in str(error) else f"{path}: {error}") from error
