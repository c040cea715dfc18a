"""fit --predictor, predict and the bikes demo, as a user meets them."""

import io
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearfar as nf
from nearfar.base.progress import report
from nearfar.cli import demos, main, new_file_score, predicting
from nearfar.cli.bar import Bar
from nearfar.cli.terminal import progress

pytestmark = pytest.mark.usefixtures("hurried")
QUICK = "--predictor", "--method", "covariance", "--no-trees"


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    rng = np.random.default_rng(0)
    size = rng.uniform(0, 3, 60)
    frame = pd.DataFrame({"size": size, "colour": rng.choice(["red", "blue"], 60)})
    frame["kind"] = np.array(["Cat", "dog", "emu"])[size.astype(int)]
    frame["price"] = (1000 * size + rng.normal(0, 50, 60)).astype(int)
    frame.loc[2, "kind"] = None
    frame.to_csv("data.csv", index=False)
    return pd.read_csv("data.csv")


@pytest.fixture
def run(capsys):
    def run(*arguments, code=0):
        found, (output, errors) = main(arguments), capsys.readouterr()
        assert found == code, errors
        return json.loads(output) if "--json" in arguments else errors if code else output

    return run


def test_classes_are_those_of_the_saved_model(run, frame, monkeypatch):
    fit = "fit", "data.csv", "--label", "kind", "--ignore", "price", "-o", "m.npz"
    result = run(*fit, *QUICK, "--json")
    assert result["assessment"]["rivals"]["guess"]["outcome"] == "better"
    assert result["assessment"]["n_held_out"] == 59
    monkeypatch.setattr(predicting, "_MOST_QUERIES", 25)
    run("predict", "m.npz", "data.csv", "-o", "out.csv", "--explain")
    out, model = pd.read_csv("out.csv"), nf.load("m.npz")
    assert list(out)[:4] == ["kind", "price", "prediction", "probability_Cat"]
    assert_array_equal(out.prediction, model.predict(frame))
    assert_allclose(out.filter(like="probability_"), model.predict_proba(frame), atol=1e-9)
    assert_allclose(out.typicality, model.typicality(frame))
    assert_array_equal(out.case2_row, model.explain(frame).rows[:, 1] + 1)
    assert_array_equal(out.case2_target, frame.kind[out.case2_row - 1])
    why, answer = model.explain(frame)[0], out.prediction[0]
    share = why.weights[frame.kind[why.rows] == answer].sum()
    said = run("predict", "m.npz", "data.csv", "--explain")
    assert f"Over all its cases, {answer} has {share:.0%} of the weight." in said
    assert (out.case_share == 1).all()
    assert_allclose(out.from_cases, out.filter(like="probability_").max(axis=1))

    frame.assign(kind=["yak", *frame.kind[1:].str.upper()]).to_csv("new.csv", index=False)
    score = run("predict", "m.npz", "new.csv", "--json")["score"]
    assert score["n_scored"] == 59
    assert_allclose(score["accuracy"], (out.prediction == frame.kind)[1:].sum() / 59)


def test_prices_are_a_quantity_with_an_interval(run, frame):
    output = run("fit", "data.csv", "--label", "price", *QUICK, "-o", "m.npz")
    assert "as a quantity; for classes, add --categorical" in output
    assert all(name in output for name in ("constant guess", "Plain k-NN", "Histogram boosting"))
    out = pd.read_csv(io.StringIO(run("predict", "m.npz", "data.csv", "--coverage=.8", "-o", "-")))
    model = nf.load("m.npz")
    assert_allclose(out.prediction, model.predict(frame))
    assert_allclose(out[["lower", "upper"]], model.predict_interval(frame, 0.8))
    rows = run("predict", "m.npz", "data.csv", "--explain", "--json")["results"]
    assert [row["row"] for row in rows] == list(range(1, 61))
    assert_allclose([row["prediction"] for row in rows], out.prediction)
    assert all(c["target"] == frame.price[c["row"] - 1] for row in rows for c in row["cases"])
    shown = run("predict", "m.npz", "data.csv")
    assert "90% interval" in shown
    assert "Scored against 'price', on 60 rows" in shown
    assert len(re.findall(r"(?m)^ *\d+  ", shown)) == 10
    assert "above 0 and below 1" in run("predict", "m.npz", "data.csv", "--coverage=90", code=1)
    assert "lower --coverage" in run("predict", "m.npz", "data.csv", "--coverage=.999", code=1)


def test_dated_rows_are_scored_on_the_latest_and_moved_along_the_trend(run, monkeypatch):
    rng, days = np.random.default_rng(0), np.arange(200) * 7
    sales = pd.DataFrame({"day": np.datetime64("2020-01-01") + days, "size": rng.normal(size=200)})
    sales["price"] = 100 + days / 10 + 20 * (sales["size"] > 0) + rng.normal(size=200)
    sales.assign(w=1 + days % 3)[:160].to_csv("old.csv", index=False)
    sales[160:].to_csv("new.csv", index=False)
    fit = "fit", "old.csv", "--label", "price", "--weight", "w", *QUICK[:-1], "-o", "m.npz"
    result = run(*fit, "--report", "r.html", "--json")
    found, page = result["assessment"], Path("r.html").read_text("utf-8")
    assert found["latest"] == {"column": "day", "first": "2022-04-20", "last": "2023-01-18"}
    assert result["data"]["left_out"] == {"w": "--weight"}
    prices, weights = sales.price.to_numpy()[:160], 1 + days[:160] % 3
    misses = abs(prices[120:] - np.average(prices[:120], weights=weights[:120]))
    assert_allclose(found["rivals"]["guess"]["mae"], np.average(misses, weights=weights[120:]))
    assert all(words in page for words in ("40 rows with the latest", "At this date", "(MAE)"))

    score = run("predict", "m.npz", "new.csv", "--explain", "-o", "out.csv", "--json")["score"]
    out = pd.read_csv("out.csv")
    assert_allclose(out.prediction, out.eval("case_share * (from_cases - from_trees) + from_trees"))
    assert (out.case1_moved > out.case1_target).all()
    assert_allclose(score["mae"], abs(out.prediction - out.price).mean())
    assert_allclose(score["coverage"]["0.9"], out.price.between(out.lower, out.upper).mean())
    sales[160:].assign(price=["ask", *sales.price[161:]]).to_csv("new.csv", index=False)
    monkeypatch.setattr(new_file_score, "_MOST_KEPT", 20)
    said = run("predict", "m.npz", "new.csv", "--explain")
    assert all(words in said for words in ("at this date", "at random of 39 rows", "read: 1 row"))
    sales[160:].drop(columns="price").to_csv("new.csv", index=False)
    assert run("predict", "m.npz", "new.csv", "--json")["score"] is None


def test_reasons_are_written_for_the_first_rows_and_a_page_for_a_few(run, frame, monkeypatch):
    frame.assign(sale=[f"<i>{n}" for n in range(60)]).to_csv("data.csv", index=False)
    run("fit", "data.csv", "--label", "price", "--id", "sale", *QUICK, "-o", "m.npz")
    monkeypatch.setattr(predicting, "_MOST_QUERIES", 3)
    predict = "predict", "m.npz", "data.csv"
    run(*predict, "--explain", "--reasons=4", "-o", "out.parquet", "--report", "r.html")
    out, why = pd.read_parquet("out.parquet"), nf.load("m.npz").explain(frame[:4])
    total = out.base_value + out.filter(like="contribution").sum(axis=1)
    assert_allclose(total[:4], out.prediction[:4])
    assert out.base_value[4:].isna().all()
    column, value, size = why[3].reasons(1)[0]
    assert (out.reason1_column[3], out.reason1_contribution[3]) == (column, pytest.approx(size))
    assert float(out.reason1_value[3]) == pytest.approx(value)
    page = Path("r.html").read_text("utf-8")
    assert "<i>" not in page
    assert page.count("90% interval") == 10
    assert f"&lt;i&gt;{why.rows[0, 0]}<" in page
    assert str(why[0].reasons(1)[0]) in page
    assert str(why[0].reasons(1)[0]) in run(*predict, "--explain", "--report", "r.html")
    assert "base_value" not in run(*predict, "--explain", "--reasons=0", "-o", "-")
    assert "add that" in run(*predict, "--reasons=1", code=2)
    assert "also an input" in run(*predict, "--report", "data.csv", code=1)


def test_a_long_file_is_told_that_its_reasons_stop(frame, capsys, monkeypatch):
    nf.NeighborClassifier(metric=nf.RCA()).fit(frame[["size"]], frame.price > 1500).save("m.npz")
    monkeypatch.setattr(predicting, "_SHORT_FILE", 5)
    assert main(["predict", "m.npz", "data.csv", "--explain", "--json"]) == 0
    output, errors = capsys.readouterr()
    assert "Only the first 3 rows have reasons" in errors
    last, beyond = json.loads(output)["results"][2:4]
    assert (last["explained_class"], beyond["base_value"]) == ("True", None)
    assert_allclose(last["base_value"] + last["reason1_contribution"], last["probability_True"])


def test_a_predictors_options_are_refused_where_they_cannot_work(run, frame):
    fit = "fit", "data.csv", "--label", "price"
    for option in ("--time=size", "--weight=size", "--no-time", "--no-trees"):
        assert "add --predictor" in run(*fit, option, code=2)
    assert "only one of" in run(*fit, *QUICK, "--time=size", "--no-time", code=2)
    assert "read as categories" in run(*fit, *QUICK, "--time=colour", code=1)
    for option in ("--time=price", "--weight=price"):
        assert "is the label" in run(*fit, *QUICK, option, code=1)
    for bad, words in [(-1, "from 0 up"), (None, "from 0 up"), ("a", "from 0 up"), (0, "no row")]:
        frame.assign(w=[0] * 59 + [bad]).to_csv("data.csv", index=False)
        assert words in run(*fit, *QUICK, "--weight=w", code=1)


def test_a_doubtful_label_is_the_users_choice(run, frame):
    frame.assign(price=np.arange(60) % 25).to_csv("codes.csv", index=False)
    error = run("fit", "codes.csv", "--label", "price", *QUICK, code=1)
    assert all(words in error for words in ("25 different", "--continuous", "--categorical"))
    frame.assign(price=["ask", *frame.price[1:]]).to_csv("word.csv", index=False)
    assert "'ask'" in run("fit", "word.csv", "--label", "price", *QUICK, code=1)


def test_a_model_from_python_keeps_its_classes(run, frame):
    model = nf.NeighborClassifier(metric=nf.RCA()).fit(frame[["size"]], frame.price > 1500)
    model.save("m.npz")
    run("predict", "m.npz", "data.csv", "-o", "out.csv", "--explain")
    assert_array_equal(pd.read_csv("out.csv").prediction, model.predict(frame[["size"]]))
    assert "predicts classes" in run("predict", "m.npz", "data.csv", "--coverage=.9", code=1)


def test_what_cannot_work_is_refused(run):
    nf.Metric([[1.0]], feature_names=["size"]).save("metric.npz")
    assert "fit --predictor" in run("predict", "metric.npz", "data.csv", code=1)
    adapter = Path(__file__).parent / "data" / "adapter.npz"
    assert "QueryAdapter" in run("predict", str(adapter), "data.csv", code=1)
    assert "needs --label" in run("fit", "data.csv", "--predictor", code=1)
    fit = "fit", "data.csv", "--label", "price", "--predictor"
    assert "needs classes" in run(*fit, "--method", "lmnn", code=1)
    assert "--scoring is only" in run(*fit, "--scoring", "knn_r2", code=1)


def test_a_few_rows_give_a_model_and_no_verdict(run, frame):
    frame[:6].to_csv("few.csv", index=False)
    fit = "fit", "few.csv", "--label", "size", "-o", "m.npz", "--report", "r.html"
    assert run(*fit, *QUICK, "--json")["assessment"] is None
    assert "could not be measured" in Path("r.html").read_text("utf-8")
    assert isinstance(nf.load("m.npz"), nf.NeighborRegressor)


@pytest.mark.parametrize("label", ["kind", "size"])
def test_tablemetric_is_a_method(run, label):
    given = "data.csv", "--label", label, "--method", "tablemetric", "--set", "regularization=1"
    results = run("compare", *given, "--folds", "2", "--json")["results"]
    assert next(row for row in results if row["method"] == "TableMetric")["score"] > 0.8
    if label == "size":
        assert run("fit", *given, "--json")["assessment"]["learned"] > 0.8


def test_the_bikes_demo(run, monkeypatch):
    whole = demos.bikes()
    assert (len(whole.file.table), whole.kind) == (6000, "target")
    part = replace(whole.file, table=whole.file.table[:120], labels=whole.file.labels[:120])
    monkeypatch.setattr(demos, "bikes", lambda: replace(whole, file=part))
    output = run("demo", "bikes", "--method", "covariance")
    row, truth = re.search(r"Held-out row (\d+): predicted .* in truth (\d+)", output).groups()
    cases = re.findall(r"(?m)^ +(\d+) +\d+% +(\d+)  ", output)
    assert len(cases) == 3
    assert all(part.labels[int(n) - 1] == int(bikes) for n, bikes in [(row, truth), *cases])
    assert "Fanaee-T" in Path("nearfar-demo.html").read_text("utf-8")


def test_one_bar_runs_through_the_stages(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    bar = Bar(2)
    for title in ("First", "Second"):
        with progress(title, bar=bar):
            report("TableMetric: well on", 0.4)
            report("TableMetric: again", 0.1)
            report("TableMetric: 90%")
        bar.finish_fit()
    errors = capsys.readouterr().err
    assert "TableMetric" not in errors
    assert list(dict.fromkeys(re.findall(r"(\d+)%", errors))) == ["0", "20", "50", "70"]


def test_the_default_learns_curves_and_minds_no_wild_cell(frame, capsys):
    frame.loc[9, "price"] = 10**9
    frame.to_csv("wild.csv", index=False)
    assert (
        main(["fit", "wild.csv", "--label", "size", "--predictor", "--no-trees", "-o", "m.npz"])
        == 0
    )
    assert "--curves" not in capsys.readouterr().err
    assert "price:ramp1" in nf.load("m.npz").metric_.encoding.outputs


def test_lines_of_progress_count_through_all_fits(monkeypatch, capsys):
    monkeypatch.setattr("nearfar.cli.terminal.QUIET_SECONDS", 0)
    bar = Bar(2)
    with progress("Measuring", bar=bar):
        for share in (0.8, 0.2):
            report(f"TableMetric: {share:.0%}", share)
            bar.finish_fit()
    lines = capsys.readouterr().err.splitlines()
    assert lines == ["Measuring: TableMetric: 40%", "Measuring: TableMetric: 60%"]


@pytest.mark.parametrize("order", ["abcd", "bcad", "dcba"])
def test_scores_and_pages_read_each_column_as_itself(order, rng, capsys):
    table = pd.DataFrame(rng.random((200, 4)) + np.array([0, 10, 20, 30]), columns=[*"abcd"])
    table[[*order]].assign(same=1, y=100 * table.a).to_csv("numbers.csv", index=False)
    assert main(["fit", "numbers.csv", "--label", "y", "--predictor", "-o", "m.npz", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["assessment"]["error"] < 10
    # Without names, and without the column that was left out.
    table[[*order]].to_csv("bare.csv", index=False, header=False)
    assert main(["predict", "m.npz", "bare.csv", "-o", "answers.csv"]) == 0
    for answers in (
        pd.read_csv("answers.csv").prediction,
        nf.load("m.npz").predict(table[[*order]].values),
    ):
        assert_allclose(answers, 100 * table.a, atol=15)
