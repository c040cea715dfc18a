"""The `nearfar` command."""

from nearfar.cli.entry import main

__all__ = ["main"]
