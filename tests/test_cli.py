"""The command, as a user meets it."""

import errno
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KNeighborsRegressor

import nearfar as nf
from nearfar.cli import main, terminal
from nearfar.cli.methods import make_learners, methods
from nearfar.fitting import Learner, Result

DATA = ("data.csv", "--label", "kind")
FIT = ("fit", *DATA, "--method", "rca")
NEIGHBORS = ("neighbors", "model.npz", *DATA)


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch):
    """A table in the working folder, whose classes are hidden by a column of loud noise."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    rng, classes = np.random.default_rng(0), np.arange(60) % 3
    frame = pd.DataFrame(
        {
            "id": [f"{row:03}" for row in range(1, 61)],
            "signal": 8 * classes + rng.normal(size=60),
            "noise": 1000 * rng.normal(size=60),
            "colour": rng.choice(["red", "blue"], 60),
            "kind": np.array(["Cat", "dog", "emu"])[classes],
        }
    )
    frame.loc[5, "noise"] = frame.loc[7, "kind"] = None
    frame.to_csv("data.csv", index=False)
    return frame


@pytest.fixture
def run(capsys):
    def run(*arguments):
        code = main(arguments)
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def answer(run):
    def answer(*arguments):
        code, output, errors = run(*arguments, "--json")
        assert code == 0, errors
        return json.loads(output, parse_constant=pytest.fail)

    return answer


@pytest.fixture
def metric(answer):
    answer(*FIT, "-o", "model.npz")
    return nf.load("model.npz")


def test_demo_replaces_only_its_own_report(run, answer, monkeypatch):
    pages = iter(["first", "second"])  # drawing a real one takes seconds
    monkeypatch.setattr("nearfar.report.page.render", lambda *_, **__: next(pages))
    report = Path("nearfar-demo.html")
    report.write_text("mine")
    assert "is not the demo's" in run("demo", "--method", "rca")[2]
    assert report.read_text() == "mine"
    report.unlink()
    scores = answer("demo", "--method", "rca")["assessment"]
    assert scores["plain"] < 0.8 < 0.9 < scores["learned"]
    assert report.read_text().startswith("first")
    answer("demo", "--method", "rca")
    assert report.read_text().startswith("second")


def test_fit_says_what_it_read_and_saves_the_fit_on_all_rows(run, frame):
    code, output, _ = run(*FIT, "-o", "model.npz")
    assert code == 0
    for words in [
        "Read 60 rows",
        "3 classes; 1 row unlabeled",
        "numbers: signal, noise",
        "categories: colour (2)",
        "Left out: id (",
        "Filled in 1 missing cell with the column's median: noise (1)",
    ]:
        assert words in output
    guess, plain, _, learned = map(float, re.findall(r"  +([\d.]+)%", output))
    assert 30 < guess < 36 and plain < 70 < 95 < learned

    noise = frame.noise.fillna(np.sort(frame.noise)[28:31].mean())  # no one row's cell
    X = np.column_stack([frame.signal, noise, frame.colour == "blue", frame.colour == "red"])
    units = [*X[:, :2].std(axis=0), *[np.sqrt(X[:, 2:].var(axis=0).sum())] * 2]
    scaled = (X - X.mean(axis=0)) / units
    expected = nf.RCA(scale=None).fit_transform(scaled, frame.kind)
    for rows in (X, frame[frame.columns[::-1]], pl.read_csv("data.csv")):
        assert_allclose(nf.load("model.npz").transform(rows), expected, atol=1e-6)


def test_the_default_says_what_it_chose(run, frame):
    frame[:9].to_csv("data.csv", index=False)
    assert re.search(r"AutoMetric chose: \w", run("fit", *DATA, "--set", "max_time=0.1")[1])


def test_method_parameters_and_ignored_columns(answer):
    result = answer(*FIT, "--set", "n_components=1", "--ignore", "4", "-o", "model.npz")
    assert result["data"]["left_out"]["colour"] == "--ignore"
    assert nf.load("model.npz").components.shape == (1, 2)


def test_settings_are_typed_and_reach_the_methods_that_have_them():
    settings = ["scale=none", "balance-pairs=true", "tol=1e-2", "solver=auto"]
    llml, rca = make_learners(["LLml", "rca"], settings)
    assert (llml.scale, llml.balance_pairs, llml.tol, rca.scale) == (None, True, 0.01, None)


def test_an_exported_learner_becomes_a_method(answer, monkeypatch):
    class Plain(Learner):
        def _learn(self, task, previous):
            return Result(np.eye(task.X.shape[1]))

    monkeypatch.setattr(nf, "Plain", Plain, raising=False)
    monkeypatch.setattr(nf, "__all__", [*nf.__all__, "Plain"])
    assert {"llml", "shlml", "plain"} <= set(methods())
    scores = answer("fit", *DATA, "--method", "plain")["assessment"]
    assert scores["learned"] == scores["standardised"]


@pytest.mark.parametrize("kind", ["pairs", "triplets"])
def test_constraints_by_row_and_by_id_replace_labels(answer, frame, kind):
    rows = np.array([[row, row + step, row + 1] for row in range(48) for step in (3, 6, 9)])
    frame["id"] = "p" + frame.id
    frame.to_csv("data.csv", index=False)
    fits = []
    for names, options in ((np.arange(1, 61), ()), (frame.id.to_numpy(), ("--id", "id"))):
        lines = [
            f"{a},{b},yes\n{a},{c},no" if kind == "pairs" else f"{a},{b},{c}"
            for a, b, c in names[rows]
        ]
        Path("given.csv").write_text("\n".join(lines))
        options += (f"--{kind}", "given.csv", "--ignore", "kind", "-o", "model.npz")
        result = answer("fit", "data.csv", "--method", "llml", "--set", "tol=0.3", *options)
        assert result["assessment"]["learned"] > 0.9
        fits.append(nf.load("model.npz").components)
    assert_array_equal(*fits)


def test_a_continuous_target(answer, frame):
    frame["kind"] = np.round(frame.signal)
    frame.to_csv("data.csv", index=False, float_format="%.10g")
    scores = answer("fit", *DATA, "--method", "mlkr", "-o", "model.npz")["assessment"]
    assert scores["scoring"] == "knn_r2"
    assert scores["plain"] < 0.5 < 0.9 < scores["learned"]
    votes = [row["vote"] for row in answer(*NEIGHBORS, "--continuous")["results"]]
    Z = nf.load("model.npz").transform(frame)
    assert_allclose(votes, KNeighborsRegressor(3).fit(Z, frame.kind).predict(None))


def test_too_few_rows_to_score_still_give_a_model_and_a_report(run, frame):
    frame[:4].to_csv("data.csv", index=False)
    output = run(*FIT, "--ignore", "id", "-o", "model.npz", "--report", "report.html")[1]
    assert "No gain was measured" in output
    assert "Left out: id" in Path("report.html").read_text("utf-8")
    assert nf.load("model.npz").components.shape[1] == 3  # one colour has under 3 rows


def test_transform_matches_names_and_carries_the_rest(run, answer, frame, metric):
    frame.loc[0, "colour"] = "green"
    frame = frame[frame.columns[::-1]].assign(z1="=1+1")
    frame.to_csv("new.csv", index=False)
    result = answer("transform", "model.npz", "new.csv", "-o", "out.parquet")
    assert (result["data"]["unseen"], result["data"]["filled_cells"]) == ({"colour": 1}, 1)
    table = pd.read_parquet("out.parquet")
    assert list(table.columns[:4]) == ["kind", "id", "z1", "nearfar_z1"]
    assert list(table.id) == list(frame.id)
    assert_allclose(table.iloc[:, 3:], metric.transform(frame), atol=1e-9)

    _, output, errors = run("transform", "model.npz", "new.csv", "-o", "-")
    assert list(pd.read_csv(io.StringIO(output)).z1) == ["'=1+1"] * 60
    assert "Put ' before 60 cells" in errors


def test_neighbors_among_the_rows_skip_each_row_but_not_its_copy(answer, frame, metric):
    frame = pd.concat([frame, frame[:1].assign(id="copy", kind="CAT")])
    frame.to_csv("data.csv", index=False)
    answer(*NEIGHBORS, "--id", "id", "-k", "2", "-o", "out.csv")
    table = pd.read_csv("out.csv", dtype={"neighbor1": str})
    distances = metric.pairwise(frame) + np.diag([np.inf] * 61)
    assert_allclose(table[["distance1", "distance2"]], np.sort(distances)[:, :2], atol=1e-9)
    assert list(table.neighbor1) == list(frame.id.iloc[distances.argmin(axis=1)])
    assert list(table.vote) == ["Cat", "dog", "emu"] * 20 + ["Cat"]


def test_the_vote_goes_to_the_most_and_then_to_the_nearest(answer):
    nf.Metric([[2.0, 0.0]], feature_names=["x", "y"]).save("model.npz")
    Path("data.csv").write_text("x,y,kind\n0,0,b\n1,0,a\n2,0,a\n3,0,b\n9,0,\n")
    Path("query.csv").write_text("y,x\n0,-1\n0,10\n")
    for k, votes in ((1, ["b", None]), (3, ["a", "b"]), (99, ["b", "b"])):
        results = answer(*NEIGHBORS, "--query", "query.csv", "-k", str(k))["results"]
        assert [result["vote"] for result in results] == votes
    assert results[0]["neighbors"][1] == {"row": 2, "id": None, "distance": 4.0, "label": "a"}


def test_tied_rows_share_the_vote_in_any_order(answer, rng):
    nf.Metric(np.eye(2), feature_names=["a", "b"]).save("model.npz")
    table = pd.DataFrame(rng.integers(2, size=(600, 2)), columns=["a", "b"])
    table["kind"] = np.where(table.a ^ (rng.random(600) < 0.15), "yes", "no")
    table, votes = table.sort_values("kind"), []
    for step in 1, -1:
        table[::step].to_csv("data.csv", index=False)
        votes.append([row["vote"] for row in answer(*NEIGHBORS)["results"]][::step])
    assert votes[0] == votes[1] == list(np.where(table.a, "yes", "no"))


def test_compare_outlives_a_failing_method(answer, frame, metric):
    result = answer("compare", *DATA, "--method", "mlkr,rca", "--folds", "3", "-o", "out.csv")
    rows = {row["method"]: row for row in result["results"]}
    assert rows["MLKR"]["score"] is None
    assert "continuous" in rows["MLKR"]["failure"]
    X = frame.drop(columns="kind")
    expected = nf.evaluation.compare({"RCA": nf.RCA()}, X, frame.kind, cv=3).results
    for name, row in expected.items():
        assert (rows[name]["score"], rows[name]["low"]) == pytest.approx((row["score"], row["low"]))
    assert list(pd.read_csv("out.csv").method) == list(rows)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("fit", "data.csv", "--label", "knid"), "did you mean 'kind'?"),
        (("fit", "data.csv", "--label", "signal", "--method", "rca"), "continuous"),
        (("fit", "data.csv", "--label", "id"), "different in every row"),
        (("fit", "data.csv"), "--label"),
        (("fit", "absent.csv", "--label", "kind"), "absent.csv"),
        ((*FIT, "--method", "lllml"), "did you mean 'llml'?"),
        ((*FIT, "--method", "MLKR"), "'Cat' is not a plain number"),
        ((*FIT, "--set", "scal=1"), "did you mean 'scale'?"),
        ((*FIT, "--set", "n_components=-1"), "n_components must be"),
        ((*FIT, "--set", "scale"), "NAME=VALUE"),
        ((*FIT, "--pairs", "link.csv", "--triplets", "link.csv"), "only one of --pairs and"),
        ((*FIT, "--transitive"), "add --pairs FILE"),
        ((*FIT, "-o", "absent/model.npz"), "does not exist"),
        ((*FIT, "-o", "."), "not a regular file"),
        ((*FIT, "-o", "./data.csv"), "also an input"),
        ((*FIT, "--report", "link.csv"), "also an input"),
        ((*FIT, "-o", "a", "--report", "./a"), "Two outputs"),
        (("fit", "x.npy", "--label", "data.csv", "-o", "data.csv"), "also an input"),
        (("fit", "x.csv", "--triplets", "data.csv", "-o", "data.csv"), "also an input"),
        (("transform", "model.npz", "data.csv", "-o", "link.csv"), "also an input"),
        (("transform", "model.npz", "data.csv", "-o", "out.txt"), "Cannot tell the format"),
        (("transform", "model.npz", "data.csv", "-o", "-", "--json"), "choose one"),
        (("transform", "data.csv", "model.npz", "-o", "out.csv"), "not a nearfar model"),
        (("neighbors", "m", "x.csv", "--query", "data.csv", "-o", "data.csv"), "also an input"),
        (("compare", *DATA, "-o", "data.csv"), "also an input"),
        (("fti",), "fti"),
    ],
)
def test_an_error_is_one_line_before_any_fit(run, arguments, message):
    os.link("data.csv", "link.csv")
    code, output, errors = run(*arguments)
    assert code != 0
    assert message in errors
    assert len(errors.splitlines()) == 1
    assert "Held-out" not in output


@pytest.mark.parametrize(("failure", "expected"), [(KeyboardInterrupt, 130), (RuntimeError, 1)])
def test_a_failed_fit_leaves_the_old_output(run, monkeypatch, failure, expected):
    fit = nf.RCA.fit

    def fail_on_all_rows(self, X, y, constraints=None):
        if len(X) == 60:
            raise failure
        return fit(self, X, y)

    monkeypatch.setattr(nf.RCA, "fit", fail_on_all_rows)
    nf.Metric(np.eye(2)).save("model.npz")
    old = Path("model.npz").read_bytes()
    code, output, errors = run(*FIT, "-o", "model.npz", "--json")
    assert (code, output, len(errors.splitlines())) == (expected, "", 1)
    assert Path("model.npz").read_bytes() == old


def test_warnings_are_plain_lines_and_long_fits_show_progress(run, monkeypatch):
    monkeypatch.setattr(terminal, "QUIET_SECONDS", 0)
    code, _, errors = run("fit", *DATA, "--method", "llml", "--set", "max_iter=1")
    assert code == 0
    assert re.search("^Warning: LLML reached max_iter", errors, re.MULTILINE)
    assert re.search("^Measuring on held-out rows: LLML.*iteration", errors, re.MULTILINE)
    assert ".py" not in errors


def test_users_text_stays_text(run, frame):
    names = ["[red]x[/]:smile:", "\x1b[2Jy", "<script>$x^$=1+1"]
    frame["kind"] = names * 20
    frame.set_axis(["id", *names, "kind"], axis=1).to_csv("data.csv", index=False)
    for arguments in (
        (*FIT, "-o", "model.npz"),
        ("fit", "data.csv", "--label", "?"),
        ("export", "model.npz", "-o", "matrix.csv"),
        NEIGHBORS,
    ):
        text = "".join(run(*arguments)[1:])
        assert all(name in text for name in (names[0], r"\x1b[2Jy", names[2]))
        assert "\x1b" not in text


@pytest.mark.parametrize("options", [(), ("--json",), ("-o", "-")])
def test_a_closed_pipe_is_quiet(run, metric, monkeypatch, options):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as stream, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stream)
        code, _, errors = run(*NEIGHBORS, *options)
    assert code == 141
    assert "Error" not in errors


@pytest.mark.parametrize("options", [(), ("--json",), ("-o", "-")])
def test_a_closed_pipe_is_quiet_as_windows_reports_it(run, metric, monkeypatch, options):
    class Closed(io.FileIO):
        def write(self, _):
            raise OSError(errno.EINVAL, "Invalid argument")

    stream = io.TextIOWrapper(Closed("pipe", "w"), write_through=True)
    with stream, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stream)
        code, _, errors = run(*NEIGHBORS, *options)
    assert code == 141
    assert "Error" not in errors


@pytest.mark.parametrize("command", [(), ("fit",), ("match",)])
def test_help_shows_no_type_beside_a_flag(run, command):
    code, output, _ = run(*command, "--help")
    assert code == 0
    assert "Show this message" in output
    assert "bool" not in output.lower()


def test_version(run):
    assert run("--version")[:2] == (0, f"nearfar {nf.__version__}\n")


def test_help_does_not_load_numpy():
    program = (
        "import sys; from nearfar.cli import main; "
        "sys.exit(main([]) or main(['fit', '--help']) or 'numpy' in sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, check=False)
    assert result.returncode == 0
    assert b"COLUMN" in result.stdout
