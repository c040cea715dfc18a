"""DuckDB, kept quiet and off the network."""

from typing import Any

import duckdb


def connect() -> duckdb.DuckDBPyConnection:
    """A new database in memory."""
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
    }
    database = duckdb.connect(config=settings)
    database.execute("SET enable_progress_bar = false")
    database.execute("SET enable_external_file_cache = false")  # it would grow with the file
    return database
