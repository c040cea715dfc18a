"""Each kind of column that people bring is used, and is read alike from every source."""

from datetime import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import stored_text, streamed

import nearfar as nf
from nearfar.cli import main
from nearfar.tables.options import FileOptions
from nearfar.tables.training_file import read_table

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
N = 120
RNG, ROWS = np.random.default_rng(0), np.arange(N)
Y, SORTED = RNG.integers(2, size=N), ROWS // 60
NOISE, AMOUNTS = RNG.normal(size=N), RNG.uniform(1, 99, N).round(1)
MOMENTS = pd.Timestamp("2023-01-01") + pd.to_timedelta(RNG.integers(12_000, size=N), "h")
FILLERS = ["the", "shoe", "fits", "red", "very", "and", "came", "late", "box"]
REVIEWS = [" ".join([*RNG.choice(FILLERS, 9), ["awful", "lovely"][k]]) for k in Y]
CHINESE = ["".join(RNG.choice(list("的了质量产品很这个"), 8)) + "差好"[k] for k in Y]


def table(cells):
    return pd.DataFrame({"a": cells, "x": NOISE})


def repeated(*cells):
    return [cells[row % len(cells)] for row in ROWS]


def written(form, *others):
    """Amounts as text, of which the last are other cells."""
    return [*(form.format(each) for each in AMOUNTS[: N - len(others)]), *others]


def shown(metric, frame):
    return metric.encoding.columns[0].show(nf.metric.read_rows(metric, frame).values[0], "a")


@pytest.mark.parametrize(
    ("cells", "kind", "last"),
    [
        (REVIEWS, "text", REVIEWS[-1]),
        ([*REVIEWS[1:], "2,215"], "text", "2,215"),
        (CHINESE, "text", CHINESE[-1]),
        (repeated(None, 1.0), "category", "1"),
        (repeated("1", "2", "1A"), "category", "1A"),
        (repeated("01234", "10001", "90210-1234"), "category", "90210-1234"),
        (repeated("0%", "11 - 23%", "1 - 10%"), "ordered", "1 - 10%"),
        (written("{} kg", "500 g"), "quantity", 0.5),
        (written("{} bhp", "null bhp"), "quantity", None),
        (written("{} kmpl", *["20 km/kg"] * 5), "quantity", None),
        (written("${}K", "$0.1M"), "quantity", 100_000),
        (written("{}", "<0.5"), "quantity", 0.5),
        (written("{}", *["unknown"] * 3), "number", None),
        ([*AMOUNTS[1:], np.inf], "number", np.inf),
        (pd.to_timedelta([*AMOUNTS[1:], 30.5], "h"), "duration", "30:30"),
        (repeated("2h 5m", "45m", "1h 14m"), "duration", "1:14"),
        (repeated(time(9), time(14, 30)), "duration", "14:30"),
        (MOMENTS.tz_localize("Asia/Tokyo"), "date", MOMENTS[-1].isoformat()),
        (MOMENTS.strftime("%y-%m-%d"), "date", f"{MOMENTS[-1]:%Y-%m-%d}"),
        (repeated("13/02/01", "05/06/88", "09/03/70", "20/11/46"), "date", "1946-11-20"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isascii() else "",
)
def test_a_column_is_read_alike_from_frames_and_files(cells, kind, last, tmp_path):
    frame = table(cells)
    frame.to_csv(csv := tmp_path / "rows.csv", index=False)
    frame.to_parquet(parquet := tmp_path / "rows.parquet")
    nf.RCA().fit(frame, Y).metric_.save(tmp_path / "model.npz")
    metric = nf.load(tmp_path / "model.npz")
    assert (metric.encoding.columns[0].kind, shown(metric, frame)[-1]) == (kind, last)
    expected = metric.transform(frame)
    assert_allclose(metric.transform(pl.from_pandas(frame)), expected, atol=1e-6)
    for path in csv, parquet:
        assert read_table(path, FileOptions(None)).table.encoding.columns[0].kind == kind
        assert_allclose(metric.transform(next(streamed(path, metric)).rows), expected, atol=1e-6)


@pytest.mark.parametrize(
    "bands",
    [
        ("<18", "18-25", "26-40", "65+"),
        ("< 1 year", "1 year", "2 years", "10+ years"),
        ("1", "2", "10", "11 or more"),
        ("$0-$900", "$10k-$50k", "$50k+"),
    ],
)
def test_bands_keep_their_order(bands):
    encoder = nf.Encoder().fit(table(repeated(*bands[::-1])))
    assert_array_equal(encoder.transform(table(repeated(*bands)))[:, 0], ROWS % len(bands))


@pytest.mark.parametrize(
    "cells",
    [written("{}", "1O.5"), written("{} kg", "1O kg"), [*map(str, 18 + ROWS[1:] % 20), "2-3"]],
)
def test_a_slip_among_numbers_is_named(cells):
    with pytest.raises(ValueError, match=f"Row 119, column 'a': '{cells[-1]}'"):
        nf.Encoder().fit(table(cells))


@pytest.mark.parametrize(("old", "new"), [("{}", "{}%"), ("${}", "€{}"), ("${}/mo", "€{}/mo")])
def test_another_symbol_is_refused(old, new):
    with pytest.raises(ValueError, match=f"Column 'a' is in {new.strip('{}/mo')}"):
        nf.Encoder().fit(table(written(old))).transform(table(written(new)))


def test_true_is_one():
    flags, bits = table(NOISE > 0), table(1 * (NOISE > 0))
    for frame in flags, bits:
        encoder = nf.Encoder().fit(frame)
        assert_array_equal(encoder.transform(flags), encoder.transform(bits))


def test_a_declared_level_called_none_is_no_gap():
    frame = table(pd.Categorical(repeated("None", "Mild", None)))
    assert len(np.unique(nf.Encoder().fit_transform(frame)[:, :-1], axis=0)) == 3


def test_masked_cells_and_failed_vectors_are_gaps():
    masked = np.ma.masked_equal([[1.0, 5], [-999, 6], [3, 7]], -999)
    assert nf.Encoder().fit_transform(masked)[1, 0] == 2
    vectors = table([np.full(3, np.nan), *np.random.default_rng(0).normal(size=(N - 1, 3))])
    assert np.isfinite(nf.RCA().fit_transform(vectors, Y)).all()


def test_names_of_two_levels_are_matched():
    frame = table(AMOUNTS).set_axis(pd.MultiIndex.from_tuples([("a", "min"), ("a", "max")]), axis=1)
    encoder = nf.Encoder().fit(frame)
    assert_array_equal(encoder.transform(frame.iloc[:, ::-1]), frame)


@pytest.mark.parametrize(
    "counter",
    [
        ROWS,
        1000 - 10 * ROWS,
        np.cumsum(1 + ROWS**2 % 11),
        np.where(ROWS == 7, np.nan, np.cumsum(1 + ROWS**2 % 11)),
        *([form.format(row) for row in ROWS] for form in ("{:05}", "row {}", "INV-{:04}", "{}A")),
    ],
)
def test_a_counter_cannot_give_away_the_class_of_a_sorted_table(counter):
    assert nf.RCA().fit(table(counter), SORTED).encoder_.columns_["a"].startswith("left out")


def test_neither_order_nor_name_drops_a_useful_column(tmp_path):
    area = np.sort(np.random.default_rng(0).choice(np.arange(400, 3000), N, replace=False))
    frame = pd.DataFrame({"area": area, "store_id": ROWS % 12, "y": SORTED})
    frame.to_csv(tmp_path / "rows.csv", index=False)
    columns = read_table(tmp_path / "rows.csv", FileOptions("y")).table.encoding.columns
    assert [column.kind for column in columns] == ["number", "category"]


def test_a_timestamp_gives_its_hour_and_later_dates_stop_at_the_last():
    night = (MOMENTS.hour < 6) | (MOMENTS.hour >= 18)
    learner = nf.LFDA(n_components=1).fit(table(MOMENTS), night)
    later = learner.transform(table(MOMENTS + pd.Timedelta(weeks=520)))[:, 0]
    assert abs(np.corrcoef(later, night)[0, 1]) > 0.8


@pytest.mark.parametrize("texts", [REVIEWS, CHINESE], ids=["spaced", "unspaced"])
def test_text_beside_vectors_predicts_new_rows(texts, hurried, tmp_path):
    frame = pd.DataFrame({"row": ROWS, "text": texts, "vector": list(np.c_[NOISE, AMOUNTS])})
    model = nf.NeighborClassifier().fit(frame[:90], Y[:90])
    assert model.score(frame[90:], Y[90:]) > 0.9
    model.save(tmp_path / "model.npz")
    loaded = nf.load(tmp_path / "model.npz")
    assert_array_equal(loaded.predict_proba(frame[90:]), model.predict_proba(frame[90:]))
    assert "left out: row" in repr(loaded) and "left out: row" in loaded._repr_html_()


@pytest.mark.parametrize("n_rows", [4, 25])
def test_a_few_short_texts_are_enough(n_rows):
    frame = pd.DataFrame({"text": [" ".join(text.split()[:2]) for text in REVIEWS[:n_rows]]})
    learner = nf.RCA(encoder=nf.Encoder(text=["text"])).fit(frame, ROWS[:n_rows] % 2)
    assert np.isfinite(learner.transform(pd.DataFrame({"text": ["new words", None]}))).all()


def test_an_explanation_shows_the_text_and_the_word_that_matters():
    metric = nf.LFDA(n_components=1).fit(table(REVIEWS), Y).metric_
    start = "the shoe came late and the red box fits and very "
    case, query = (pd.DataFrame({"a": [start + end], "x": 0.0}) for end in ("awful", "lovely"))
    why = nf.Index(metric, case).explain(query, k=1)
    assert set(why[0].cases()[0].differences[0].words) == {"+awful", "-lovely"}
    assert 'very awful"' in str(why) and "topic" not in str(why)


def test_an_explanation_shows_two_rare_categories_that_differ_at_their_ends():
    frame = table([f"{'x' * 50}1", f"{'x' * 50}2", *repeated("p", "q")[2:]]).assign(x=ROWS // 2)
    why = nf.Index(nf.RCA().fit(frame, Y), frame[:1]).explain(frame[1:2], k=1)
    assert "x1 (not ...x" in str(why) and "x2)" in str(why)


def test_a_metric_holds_no_word_and_no_rare_category(tmp_path):
    frame = table(REVIEWS).assign(shop=["secret", *(f"s{row % 39}" for row in ROWS[1:])])
    stored = stored_text(nf.RCA().fit(frame, Y).metric_, tmp_path)
    assert "lovely" not in stored and "secret" not in stored


def test_the_command_reads_named_text_and_does_not_export_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = table([f"{'AB'[k]}X-{row}" for row, k in enumerate(Y)]).assign(y=Y)
    frame.to_csv("rows.csv", index=False)
    fit = ["fit", "rows.csv", "--label", "y", "--method", "rca", "-o", "model.npz"]
    assert main(fit) == 0
    assert "Left out: a (" in capsys.readouterr().out
    assert main([*fit, "--text", "a"]) == 0
    assert "1 column of text: a" in capsys.readouterr().out
    assert main(["export", "model.npz", "-o", "matrix.csv"]) != 0
    assert "categories of 'a'" in " ".join(capsys.readouterr().err.split())
    assert not (tmp_path / "matrix.csv").exists()
