"""Peak memory of `nearfar transform`, as the rows grow."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import print_header, print_row

from nearfar.tables.writing import Piece, write_table

NEARFAR = str(Path(sys.executable).with_name("nearfar"))
# The command is started by a small process, because a child's peak counts its parent's memory.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def pieces(n_rows: int) -> Iterator[Piece]:
    """An ID, 8 columns of numbers with some cells missing, a column of categories and a label."""
    rng = np.random.default_rng(0)
    for start in range(0, n_rows, 50_000):
        rows = np.arange(start, min(start + 50_000, n_rows))
        numbers = np.round(rng.normal(size=(8, len(rows))) + rows % 3, 4)
        numbers[rng.random(numbers.shape) < 0.01] = np.nan
        yield {
            "id": np.array([f"r{row:07}" for row in rows], dtype=object),
            **{f"x{place}": cells for place, cells in enumerate(numbers)},
            "colour": rng.choice(np.array(["red", "green", "blue"], dtype=object), len(rows)),
            "label": np.array(["a", "b", "c"], dtype=object)[rows % 3],
        }


def measure(*arguments: str | os.PathLike[str]) -> str:
    peak = int(subprocess.check_output([sys.executable, "-c", MEASURE, NEARFAR, *arguments]))
    megabytes = peak * (1 if sys.platform == "darwin" else 1024) / 1e6
    return f"{megabytes:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000, 3_000_000])
    parser.add_argument("--formats", nargs="+", default=["csv", "parquet"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        sample, model = Path(name, "sample.csv"), Path(name, "model.npz")
        write_table(sample, pieces(600))
        measure("fit", sample, "--label", "label", "--method", "rca", "-o", model)
        print_header("Rows", *(f"{ending} to {ending}" for ending in arguments.formats))
        for n_rows in arguments.rows:
            cells = []
            for ending in arguments.formats:
                data, mapped = Path(name, f"data.{ending}"), Path(name, f"mapped.{ending}")
                write_table(data, pieces(n_rows))
                cells.append(measure("transform", model, data, "-o", mapped))
            print_row(f"{n_rows:,}", *cells)


if __name__ == "__main__":
    main()
