"""One row, in any form, gets the answer that it gets in a batch."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from support import base_data

import nearfar as nf


def table(n, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "rooms": rng.choice([1, 2, 3, 4, 999], n),
            "kind": rng.choice(["flat", "house", "barn", None], n),
            "code": rng.choice([f"c{number}" for number in range(40)], n),
            "new": rng.random(n) < 0.5,
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D"),
            "price": [f"${each:,.2f}" for each in rng.uniform(100, 9000, n)],
        }
    )
    steps = 3 * (frame["size"] > 0) + (frame.kind == "flat") + 2 * frame.new * (frame.rooms == 2)
    return frame, steps + 0.1 * rng.normal(size=n)


X, y = table(300, 0)
NEW = table(12, 1)[0]
FORMS = {
    "frame": lambda row: NEW[row : row + 1],
    "reordered": lambda row: NEW.iloc[[row], ::-1],
    "polars": lambda row: pl.from_pandas(NEW[row : row + 1]),
    "Series": lambda row: NEW.iloc[row],
    "dict": lambda row: NEW.iloc[row].to_dict() | {"other": [1]},
    "list": lambda row: NEW[row : row + 1].to_dict("records"),
}


@pytest.fixture(scope="module")
def model():
    fitted = nf.NeighborRegressor(encoder=nf.Encoder(missing=[999]), time=None).fit(X, y)
    assert fitted.answer(NEW).case_share.max() < 1
    return fitted


@pytest.mark.parametrize("form", FORMS)
def test_one_row_gets_its_answer_in_a_batch(model, form):
    for _ in range(2):  # the second time, its texts are known
        alone = [model.predict_interval(FORMS[form](row))[0] for row in range(len(NEW))]
        assert_allclose(alone, model.predict_interval(NEW), rtol=1e-7)


def test_several_dicts_are_rows_and_a_missing_key_is_a_gap(model):
    records = [{k: v for k, v in row.items() if not pd.isna(v)} for row in NEW.to_dict("records")]
    assert_allclose(model.predict(records), model.predict(NEW))
    assert_allclose(model.predict(NEW.to_dict("list")), model.predict(NEW))


@pytest.mark.parametrize(("name", "cell"), [("kind", "tent"), ("size", 1e6), ("rooms", 500)])
def test_an_unusual_cell_is_spoken_of_every_time(model, name, cell):
    for _ in range(2):
        with pytest.warns(UserWarning, match=name):
            model.predict(NEW.iloc[0].to_dict() | {name: cell})


def test_a_bad_dict_gets_the_cause(model):
    with pytest.raises(ValueError, match="lacks: 'size'"):
        model.predict(NEW.iloc[0].drop("size").to_dict())
    with pytest.raises(ValueError, match="column 'size': 'big' is not a plain number"):
        model.predict(NEW.iloc[0].to_dict() | {"size": "big"})


def test_a_metric_of_numbers_takes_a_dict_by_its_names():
    rows, labels = base_data()
    frame = pd.DataFrame(rows).add_prefix("x")
    learner, record = nf.LFDA().fit(frame, labels), frame.iloc[0, ::-1].to_dict()
    assert_allclose(learner.transform(record), learner.transform(frame[:1]))
    assert nf.Index(learner, frame).search([record, record], k=1)[1].tolist() == [[0], [0]]
    with pytest.raises(ValueError, match="had no names"):
        nf.LFDA().fit(rows, labels).transform(record)


def test_the_command_says_when_it_compiles(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    nf.Metric(np.eye(2), feature_names=["a", "b"]).save("metric.npz")
    (tmp_path / "rows.csv").write_text("a,b\n1,2\n3,4\n5,7\n")
    command = [sys.executable, "-m", "nearfar", "neighbors", "metric.npz", "rows.csv", "-k", "1"]
    first, second = (subprocess.run(command, capture_output=True, check=True) for _ in range(2))
    assert first.stderr.count(b"Compiling") == 1
    assert b"Compiling" not in second.stderr
