"""A file of records to match, read whole and kept as written."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import blake2b
from pathlib import Path

from nearfar.encoding.text import as_text, tidy
from nearfar.matching.records import Records
from nearfar.tables.formats import open_source
from nearfar.tables.options import FileOptions
from nearfar.tables.source import find_column
from nearfar.tables.training_file import gather
from nearfar.tables.writing import Piece


@dataclass(frozen=True)
class RecordFile:
    name: str  # without the folder, since a report gets passed on
    columns: Piece  # the text of every cell
    records: Records
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def shown(self, names: Iterable[str], row: int) -> str:
        """A row's cells in these columns, as one line."""
        return tidy(" ".join(self.columns[name][row] for name in names))

    def key(self, row: int) -> str:
        """A row's fingerprint. It starts with a letter, so no spreadsheet takes it for a number."""
        cells = "\0".join(tidy(self.columns[name][row]) for name in sorted(self.columns))
        return "k" + blake2b(cells.encode(errors="surrogatepass"), digest_size=6).hexdigest()


def read_records(path: Path, options: FileOptions) -> RecordFile:
    with open_source(path, replace(options, phrases=True)) as source:
        options = replace(options, decimal=options.decimal or source.decimal)
        # Each column settles its own decimal mark, as a phone number is no evidence for a price.
        take, _ = gather(source, options, set(source.names))
    cells = list(map(take, source.names))
    columns = {each.name: as_text(each.values) for each in cells}
    skipped = {*source.bookkeeping, *source.unusable}
    records = Records.of(each for each in cells if not each.vector and each.name not in skipped)
    name = f"{path.name} ({options.sheet})" if options.sheet else path.name
    return RecordFile(name, columns, records, tuple(source.notes))


def find_columns(wanted: Iterable[str], files: Sequence[RecordFile]) -> list[str]:
    """The columns meant, in whichever of the files has them."""
    found = []
    for name in wanted:
        own = []
        for file in files:
            with suppress(ValueError):
                own.append(find_column(name, file.records.names))
        found += own or [find_column(name, tuple(n for f in files for n in f.records.names))]
    return list(dict.fromkeys(found))
