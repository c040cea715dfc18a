"""The `nearfar` command."""

from nearfar.cli.entry import main as main
