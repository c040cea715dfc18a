"""Plain data that says how a table's named columns become numbers."""

from nearfar.encoding.columns import (
    CategoryColumn,
    Column,
    DateColumn,
    Encoding,
    NewerEncodingError,
    NumberColumn,
    learn_column,
)
from nearfar.encoding.text import MISSING, as_number, spelling, tidy

__all__ = [
    "MISSING",
    "CategoryColumn",
    "Column",
    "DateColumn",
    "Encoding",
    "NewerEncodingError",
    "NumberColumn",
    "as_number",
    "learn_column",
    "spelling",
    "tidy",
]
