"""Whether a predictor's label of whole numbers is classes, or a quantity such as a count."""

from dataclasses import replace

import numpy as np

from nearfar.base.wording import quoted
from nearfar.encoding.cells import Cells
from nearfar.encoding.numbers import parse_number
from nearfar.tables.labels import read_label_column
from nearfar.tables.training_file import TrainingFile

_SURELY_CLASSES, _SURELY_QUANTITY = 20, 100  # different values


def settle_label(file: TrainingFile) -> TrainingFile:
    """Many values are a quantity and few are classes. In between, only the user knows."""
    table, label = file.table, str(file.label)
    if file.continuous or table.encoding.label_kind:
        return file
    texts = np.array([text or "" for text in file.labels], dtype=object)
    names, decimal = set(texts) - {""}, table.encoding.decimal
    # A stray word among prices must not turn them all into classes.
    n_numbers = sum(parse_number(name, decimal) is not None for name in names)
    if n_numbers <= max(_SURELY_CLASSES, 0.9 * len(names)):
        return file
    found = f"{n_numbers:,} different whole numbers"
    classes = table.options.hint("categorical", label)
    if n_numbers <= min(_SURELY_QUANTITY, np.count_nonzero(texts) / 2):
        raise ValueError(
            f"Column {quoted(label)} has {found}; add --continuous if it is a quantity, or "
            f"{classes} if they are classes."
        )
    lines = np.arange(len(texts)) + 1
    cells = Cells(label, texts, options=table.options, lines=lines, unit="Data row")
    return replace(
        file,
        table=replace(table, encoding=replace(table.encoding, label_kind="continuous")),
        labels=read_label_column(cells, decimal, "continuous").values,
        notes=(*file.notes, f"Took the label's {found} as a quantity; for classes, add {classes}."),
    )
