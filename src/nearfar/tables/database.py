"""DuckDB, kept quiet and off the network."""

from functools import cache
from typing import Any

import duckdb


def connect() -> duckdb.DuckDBPyConnection:
    """A new connection to a database that holds nothing."""
    connection = _database().cursor()
    connection.execute("SET enable_progress_bar = false")
    return connection


@cache  # starting one takes longer than reading a small file
def _database() -> duckdb.DuckDBPyConnection:
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "enable_external_file_cache": False,  # it would grow with the file
        "threads": 1,  # a forked process would inherit a pool without its threads
    }
    return duckdb.connect(config=settings)
