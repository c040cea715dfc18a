"""Running one of the papers' studies in the terminal."""

import sys
from importlib import import_module
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from nearfar.cli.terminal import say
from nearfar.reproduce.study import Workspace


def run(name: str, data: Path | None, n_runs: int, out: Path) -> None:
    study = import_module(f"nearfar.reproduce.{name.replace('-', '_')}").STUDY
    workspace = Workspace(study, data, n_runs, out)
    for skipped, why in workspace.skipped.items():
        say(f"Skipping {skipped}: {why}", "yellow")
    total = len(workspace.jobs)
    done = total - len(workspace.pending)
    if done:
        say(f"Resuming: {done} of {total} runs are already in {out}.")

    console = Console(file=sys.stderr)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task(name, total=total, completed=done)
        for count, _ in enumerate(workspace.work(), start=done + 1):
            bar.advance(task)
            if bar.disable and 10 * count // total > 10 * (count - 1) // total:
                console.print(f"{name}: {count} of {total} runs", highlight=False)
    for line in workspace.write_report().split("\n"):
        say(line, wrap=False)
    say(f"Wrote runs.csv, summary.md and the figure to {out}.")
