"""The encoder beside scikit-learn's imputer, scaler and one-hot encoder."""

import tracemalloc
from collections.abc import Callable

import pandas as pd
from common import mixed_frame, print_header, print_row, seconds
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import nearfar as nf


def peer(frame: pd.DataFrame) -> object:
    numbers = list(frame.select_dtypes("number"))
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    return steps.fit_transform(frame)


def peak_megabytes(function: Callable, frame: pd.DataFrame) -> float:
    tracemalloc.start()
    function(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    print_header("Rows", "nearfar's seconds", "scikit-learn's", "Ratio", "nearfar's peak MB")
    for n_rows in 100_000, 1_000_000:
        frame, ours = mixed_frame(n_rows)[0], nf.Encoder().fit_transform
        own, other = (min(seconds(each, frame) for _ in range(3)) for each in (ours, peer))
        cells = f"{own:.2f}", f"{other:.2f}", f"{own / other:.2f}"
        print_row(f"{n_rows:,}", *cells, f"{peak_megabytes(ours, frame):.0f}")


if __name__ == "__main__":
    main()
