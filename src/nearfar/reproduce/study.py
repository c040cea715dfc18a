"""Running a study: seeded jobs on every core, each saved as it ends, and then the report."""

import csv
import io
import json
import warnings
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from nearfar import datasets
from nearfar.base.arrays import Floats, Integers
from nearfar.base.files import replacing
from nearfar.base.warning import DegenerateWarning
from nearfar.fitting import Learner
from nearfar.reproduce.results import Results, Row

Data = tuple[Floats, Integers]


@dataclass(frozen=True)
class Study:
    """`run` does one seeded run on one set; `report` gives Markdown, and figures by name."""

    sets: tuple[str, ...]
    run: Callable[[Any, np.random.Generator], list[Row]]
    report: Callable[[Results], tuple[str, dict[str, Figure]]]
    load: Callable[[str, Path | None], Any] = datasets.load


class Workspace:
    """A study's runs in one output folder. Runs that are already there are not done again."""

    def __init__(self, study: Study, data: Path | None, n_runs: int, out: Path) -> None:
        if data is not None and not data.is_dir():
            raise FileNotFoundError(f"The data folder {data} does not exist.")
        self.study, self.out = study, out
        self.skipped: dict[str, str] = {}
        self._data = {}
        for name in study.sets:
            try:
                self._data[name] = study.load(name, data)
            except (OSError, ValueError) as error:
                self.skipped[name] = str(error)
        if not self._data:
            raise ValueError(f"No data set could be read. {self.skipped[study.sets[0]]}")
        # A result is reused only for the same study, code and data.
        code = [path.read_bytes() for path in sorted(Path(datasets.__file__).parent.rglob("*.py"))]
        tags = {
            name: joblib.hash((study.run.__module__, code, rows))[:10]
            for name, rows in self._data.items()
        }
        self.jobs = {
            (name, run): out / "parts" / f"{name}-{run}-{tags[name]}.json"
            for run in range(n_runs)
            for name in self._data
        }
        (out / "parts").mkdir(parents=True, exist_ok=True)
        self.pending = [job for job, path in self.jobs.items() if not path.exists()]

    def work(self, n_jobs: int = -1) -> Iterator[None]:
        """Do the pending runs, and yield as each ends."""
        calls = (
            joblib.delayed(_run)(self.study.run, self._data[name], name, run)
            for name, run in self.pending
        )
        parallel = joblib.Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
        for job, rows in parallel(calls):
            _write(self.jobs[job], json.dumps(rows))
            yield

    def write_report(self) -> str:
        """Write runs.csv, the figures and summary.md, and return the summary."""
        rows = [row for path in self.jobs.values() for row in json.loads(path.read_text("utf-8"))]
        table = io.StringIO()
        writer = csv.DictWriter(table, list({key: None for row in rows for key in row}))
        writer.writeheader()
        writer.writerows(rows)
        _write(self.out / "runs.csv", table.getvalue())

        summary, figures = self.study.report(Results(rows))
        if unconverged := sum(row.get("converged") is False for row in rows):
            summary += f"\n{unconverged} of the scored fits stopped before converging.\n"
        summary += "".join(f"\nSkipped {name}: {why}\n" for name, why in self.skipped.items())
        for name, figure in figures.items():
            with replacing(self.out / f"{name}.png") as stream:
                figure.savefig(stream, format="png", dpi=110)
        _write(self.out / "summary.md", summary)
        return summary


def on_one_thread(learner: Learner) -> Learner:
    """A copy with n_jobs=1: the runs, not the fits, share the cores."""
    learner = clone(learner)
    return learner.set_params(n_jobs=1) if "n_jobs" in learner.get_params() else learner


def filled(X: Floats, rows: Integers | slice) -> Floats:
    """X with each missing cell set to its column's mean over `rows`."""
    return np.where(np.isnan(X), np.nanmean(X[rows], axis=0), X)


def _run(
    function: Callable[[Any, np.random.Generator], list[Row]], data: Any, name: str, run: int
) -> tuple[tuple[str, int], list[Row]]:
    with warnings.catch_warnings():
        # The rows record convergence and rank instead.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", DegenerateWarning)
        rows = function(data, np.random.default_rng([zlib.crc32(name.encode()), run]))
    return (name, run), [{"set": name, "run": run, **row} for row in rows]


def _write(path: Path, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode("utf-8"))
