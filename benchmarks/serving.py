"""What a user waits for, beside CatBoost: the first fit, a new process, one row and a batch.

Both sides have their default threads, and learn from a table's first 4,000 rows. Times are by the
clock, and the least of several runs in turn, except for the first fit.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from common import print_header, print_row, run_parts, seconds

READ = """
import sys, pandas as pd
X = pd.read_csv(sys.argv[1]); y = X.pop("value")
"""
FIT = {
    "nearfar": """import nearfar
nearfar.NeighborRegressor().fit(X[:4000], y[:4000]).save(sys.argv[2])""",
    "CatBoost": """import catboost
texts = [name for name in X if X[name].dtype.kind not in "if"]
model = catboost.CatBoostRegressor(cat_features=texts, verbose=0, allow_writing_files=False)
model.fit(X[:4000], y[:4000]).save_model(sys.argv[2])""",
}
ANSWER = {
    "nearfar": "import nearfar; nearfar.load(sys.argv[2]).predict(X[-1:])",
    "CatBoost": "import catboost; catboost.CatBoost().load_model(sys.argv[2]).predict(X[-1:])",
}


def compare(name: str, folder: Path) -> None:
    import catboost

    import nearfar as nf

    path = folder / "tables" / f"{name}.csv.gz"
    with tempfile.TemporaryDirectory() as scratch:
        settings = os.environ | {"NUMBA_CACHE_DIR": scratch}

        def process(code: dict[str, str], side: str) -> None:
            command = [sys.executable, "-c", READ + code[side], path, Path(scratch, side)]
            subprocess.run(command, env=settings, check=True)

        def show(title: str, calls: list, repeats: int, unit: float) -> None:
            ours, theirs = map(
                min, zip(*([seconds(c) for c in calls] for _ in range(repeats)), strict=True)
            )
            print_row(title, f"{ours * unit:.3g}", f"{theirs * unit:.3g}", f"{ours / theirs:.1f}")

        print_header(name, "nearfar", "CatBoost", "Ratio")
        show("The first fit, as a process: s", [partial(process, FIT, s) for s in FIT], 1, 1)
        show("A process loads and answers: s", [partial(process, ANSWER, s) for s in FIT], 3, 1)
        models = (
            nf.load(Path(scratch, "nearfar")),
            catboost.CatBoost().load_model(f"{scratch}/CatBoost"),
        )
    X = pd.read_csv(path).drop(columns="value")
    for title, size, repeats in ("One row: ms", 1, 300), ("2,000 rows: ms", 2000, 10):
        show(title, [lambda m=m, size=size: m.predict(X[-size:]) for m in models], repeats, 1e3)


if __name__ == "__main__":
    run_parts(__doc__, {name: partial(compare, name) for name in ("diamonds", "compactiv")})
