"""The command on tables with rare classes, related rows and awkward names."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from openpyxl import Workbook

import nearfar as nf
from nearfar.cli import main

FIT = ["fit", "data.csv", "--label", "y", "--method", "rca"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(*arguments):
        code = main([*arguments, "--json"])
        output, errors = capsys.readouterr()
        assert code == 0, errors
        return json.loads(output), errors

    monkeypatch.chdir(tmp_path)
    return run


@pytest.mark.parametrize("column", ["patient_id", "patient"])
def test_a_group_stays_in_one_fold_and_a_repeating_id_is_pointed_out(run, rng, column):
    patients = np.repeat(np.arange(60), 5)
    frame = pd.DataFrame(rng.normal(size=(60, 6))[patients] + 0.2 * rng.normal(size=(300, 6)))
    frame = frame.add_prefix("x").assign(y=rng.integers(2, size=60)[patients])
    frame.assign(**{column: [f"P{each}" for each in patients]}).to_csv("data.csv", index=False)
    result, errors = run(*FIT)
    assert result["assessment"]["learned"] > 0.9
    assert f"add --group {column}" in errors
    result, errors = run(*FIT, "--group", column)
    assert result["assessment"]["learned"] < 0.7
    assert result["assessment"]["low"] < 0 < result["assessment"]["high"]
    assert "Warning" not in errors
    result, _ = run("compare", *FIT[1:], "--group", column)
    assert max(row["score"] for row in result["results"]) < 0.7


def test_a_rare_class_gets_a_fair_score_beside_guessing(run, rng):
    y = np.arange(600) % 20 == 0
    frame = pd.DataFrame(rng.normal(size=(600, 8)) + np.outer(y, np.eye(8)[0] * 3))
    frame.add_prefix("x").assign(y=y).to_csv("data.csv", index=False)
    found = run(*FIT)[0]["assessment"]
    assert (found["scoring"], found["guess"]) == ("balanced_accuracy", 0.5)
    found = run(*FIT, "--scoring", "precision_at_1")[0]["assessment"]
    assert "Guessing the commonest class scores 95.0%" in found["verdict"]
    learner = nf.AutoMetric().fit(frame, y)
    assert not learner.choice_.startswith("plain")


def test_a_model_remembers_that_na_is_a_class(run, rng):
    y = np.array(["EU", "NA", "SA"])[np.arange(60) % 3]
    pd.DataFrame({"x": 9 * (np.arange(60) % 3) + rng.random(60), "y": y}).to_csv(
        "data.csv", index=False
    )
    run(*FIT, "--categorical", "y", "-o", "model.npz")
    assert [row["vote"] for row in run("neighbors", "model.npz", "data.csv")[0]["results"]] == list(
        y
    )


def test_wild_cells_are_named_in_training_and_in_new_files(run, rng):
    frame = pd.DataFrame(
        {"x": rng.normal(size=60), "z": rng.normal(size=60), "y": np.arange(60) % 2}
    )
    frame.to_csv("data.csv", index=False)
    assert "Warning" not in run(*FIT, "-o", "model.npz")[1]
    frame.loc[8, "z"] = -999
    frame.to_csv("data.csv", index=False)
    assert run("transform", "model.npz", "data.csv", "-o", "out.csv")[1].count("column 'z'") == 1
    assert "Line 10, column 'z': '-999.0' is far" in (errors := run(*FIT)[1])
    assert "--missing -999" in errors
    assert "Warning" not in run(*FIT, "--missing", "-999")[1]


def test_a_parquet_column_name_never_changes_what_is_read(run, rng):
    columns = {name: rng.normal(size=40) for name in ("T", "t", "file_row_number")}
    pl.DataFrame(columns).write_parquet("data.parquet")
    nf.Metric(np.eye(3), feature_names=list(columns)[::-1]).save("model.npz")
    run("transform", "model.npz", "data.parquet", "-o", "out.npy")
    np.testing.assert_array_equal(np.load("out.npy").T, list(columns.values())[::-1])


def test_a_hidden_first_sheet_is_passed_over(run, rng):
    book = Workbook()
    for sheet, names in (book.active, "aby"), (book.create_sheet("data"), "cdy"):
        for row in [list(names), *([*rng.normal(size=2), n % 2] for n in range(20))]:
            sheet.append(row)
    book.worksheets[0].sheet_state, book.active = "hidden", 1
    book.save("data.xlsx")
    assert list(run("fit", "data.xlsx", *FIT[2:])[0]["data"]["columns"]) == ["c", "d"]
