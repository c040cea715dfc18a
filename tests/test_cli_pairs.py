"""The command on pairs, grades and wide sparse files, and its search for duplicates."""

import json
import re
import tracemalloc
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn.datasets import dump_svmlight_file

import nearfar as nf
from nearfar.base.resources import SERIAL
from nearfar.cli import main
from nearfar.neighbors.close_pairs import TooManyPairs, close_pairs
from nearfar.neighbors.search import Search


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        found = main([*line.split(), "--json"])
        output, errors = capsys.readouterr()
        assert found == code, errors
        return json.loads(output) | {"errors": errors} if code == 0 else " ".join(errors.split())

    return run


def write(path, **columns):
    pd.DataFrame(columns).to_csv(path, index=False)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e9)])
@pytest.mark.parametrize("grid", [False, True])
def test_close_pairs_are_those_of_all_the_distances(scale, offset, grid):
    X = np.random.default_rng(0).normal(size=(1300, 4)) * 5
    X = X.round() if grid else X  # many pairs then lie exactly at the limit
    X[:2], X[2:4] = 1e7, -1e15
    X, limit = X * scale + offset, (2 * scale) ** 2 * (1 if scale >= 1 else 1.01)
    squares = cdist(X, X, "sqeuclidean")
    close = squares < limit
    for queries, expected in ((None, np.triu(close, 1)), (X[:300], close[:300])):
        found = close_pairs(Search(X), queries, limit, SERIAL, 10**6)
        pairs = np.column_stack([found.queries, found.rows])
        assert sorted(pairs.tolist()) == np.argwhere(expected).tolist()
        assert_allclose(found.distances**2, squares[found.queries, found.rows])


def test_far_too_many_pairs_are_refused_from_a_sample():
    with pytest.raises(TooManyPairs, match=r"1,200,000,000|1,300,000,000"):
        close_pairs(Search(np.zeros((50_000, 2))), None, 1, SERIAL, 5_000_000)


@pytest.fixture
def line(run):
    """Rows on a line, where a, c and e are a chain, and b and f are equal."""
    write("d.csv", name=list("abcdef"), x=[0, 10, 0.4, 5, 0.85, 10])
    nf.Metric([[2.0]], feature_names=["x"], squared_threshold=1).save("m.npz")


def test_within_lists_each_pair_once_with_its_group(run, line):
    result = run("neighbors m.npz d.csv --id name --within -o out.csv")
    assert (result["within"], result["pairs"], result["groups"]) == (1, 3, 2)
    found = pd.read_csv("out.csv")
    assert_allclose(found.pop("distance"), [0.8, 0.9, 0])
    assert found.to_numpy().tolist() == [["a", 1, 1, "c"], ["c", 1, 3, "e"], ["b", 2, 2, "f"]]
    assert run("neighbors m.npz d.csv --distance 0")["results"] == [
        {"group": 1, "row": 2, "neighbor": 6, "distance": 0, "columns": {"name": "b"}}
    ]


def test_within_for_queries_keeps_the_two_files_apart(run, line):
    write("q.csv", x=[5.1, 99, 9.9, 4.8])
    found = run("neighbors m.npz d.csv --query q.csv --within")["results"]
    pairs = [(each["group"], each["row"], each["neighbor"]) for each in found]
    assert pairs == [(1, 1, 4), (1, 4, 4), (2, 3, 2), (2, 3, 6)]


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx", "npy"])
def test_no_pairs_give_an_empty_table(run, line, ending):
    write("q.csv", name=["far"], x=[99])
    result = run(f"neighbors m.npz d.csv --query q.csv --within -o out.{ending}")
    assert result["pairs"] == result["output"]["rows"] == 0
    assert Path(f"out.{ending}").exists()


def test_within_names_the_remedy(run, line, monkeypatch):
    assert "0 or more" in run("neighbors m.npz d.csv --distance nan", 1)
    for option in "--within", "--distance 1":
        assert "leave out -k" in run(f"neighbors m.npz d.csv {option} -k 3", 2)
    monkeypatch.setattr("nearfar.cli.duplicates._MOST_PAIRS", 5)
    assert "smaller --distance" in run("neighbors m.npz d.csv --distance 99", 1)
    nf.Metric([[2.0]], feature_names=["x"]).save("m.npz")
    assert "no threshold" in run("neighbors m.npz d.csv --within", 1)


@pytest.fixture
def table(run):
    """Only `x` matters. Returns it, and random pairs of rows."""
    rng = np.random.default_rng(0)
    x = np.arange(120) % 4 * 3 + rng.normal(size=120) / 3
    noise = {f"noise{n}": 20 * rng.normal(size=120) for n in range(3)}
    write("d.csv", x=x, **noise, kind=[f"k{row % 4}" for row in range(120)])
    return x, *rng.permutation(list(combinations(range(120), 2)))[:400].T


@pytest.mark.parametrize(("title", "sign"), [("grade", -1), ("distance", 1)])
def test_grades_are_learned_compared_and_reported(run, table, title, sign):
    x, a, b = table
    write("p.csv", **{title: sign * abs(x[a] - x[b]).round()}, a=a + 1, b=b + 1)
    given = "d.csv --ignore kind --pairs p.csv --method ratingmetric"
    result = run(f"fit {given} -o m.npz" + " --report r.html" * (sign < 0))
    assert result["data"]["supervision"] == "ratings"
    assert "Warning" not in result["errors"]
    assert result["assessment"]["learned"] > 0.9 > result["assessment"]["standardised"]
    Z = nf.load("m.npz").transform(pd.read_csv("d.csv"))
    assert spearmanr(cdist(Z, Z).ravel(), abs(x[:, None] - x).ravel())[0] > 0.9
    assert sign > 0 or "Spearman" in Path("r.html").read_text("utf-8")
    compared = run(f"compare {given} --folds 2")
    assert (compared["scoring"], compared["results"][0]["method"]) == ("spearman", "RatingMetric")
    assert "only one of --label and --pairs" in run("fit d.csv --label kind --pairs p.csv", 1)


def test_matches_are_chained_only_if_transitive(run, table):
    rows = np.array([row for row in range(116) if row // 4 % 3 < 2])
    write("p.csv", a=rows + 1, b=rows + 5)
    given = "fit d.csv --ignore kind --pairs p.csv --method rca --report r.html"
    assert run(given)["assessment"]["scoring"] == "reciprocal_rank"
    assert run(f"{given} --transitive")["assessment"]["scoring"] == "precision_at_1"


def test_labels_and_pairs_are_both_learned_from(run, table):
    write("p.csv", a=[1, 2], b=[5, 3], same=["yes", "no"])
    given = "d.csv --label kind --pairs p.csv --method itml"
    assert run(f"fit {given}")["assessment"]["learned"] > 0.95
    assert run(f"compare {given} --folds 2")["results"][0]["score"] > 0.95


def test_a_share_of_the_variance_sets_the_dimensions(run, table):
    line = "fit d.csv --label kind --method lfda --set n_components=0.9 -o m.npz"
    assert run(line)["dimensions"] == 1


def test_a_fit_says_which_pairs_its_threshold_takes_in(run, capsys):
    x = np.c_[10 * np.arange(30), 10 * np.arange(30) + np.repeat([0.1, 5], 15)]
    write("d.csv", x=x.ravel(), name=[f"n{row}" for row in range(60)])
    same = np.isin(np.arange(30), [*range(13), 29])  # two close pairs differ; a far one is alike
    write("p.csv", a=np.arange(1, 60, 2), b=np.arange(2, 61, 2), same=same)
    fit = "fit d.csv --ignore name --pairs p.csv --method mmc --set diagonal=true -o m.npz"
    assert main(fit.split()) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert "takes in 13 of your 14 similar pairs, and 2 of the others" in said
    assert main(["neighbors", "m.npz", "d.csv", "--within", "--id", "name"]) == 0
    assert "its row distance 1 1 n0 n1 2 " in " ".join(capsys.readouterr().out.split())


def test_a_huge_group_is_not_passed_off_as_duplicates(run, capsys):
    nf.Metric([[1.0]]).save("m.npz")
    write("d.csv", x=np.arange(40) * 1.5)
    for distance, cautioned in ("1", False), ("2", True):
        assert main(["neighbors", "m.npz", "d.csv", "--distance", distance]) == 0
        assert ("So large a group" in capsys.readouterr().out) == cautioned


def test_a_wide_libsvm_file_stays_sparse(run):
    rng, y = np.random.default_rng(0), np.arange(150) % 3
    features = np.column_stack(
        [rng.integers(100, 900_000, (150, 10)), 10 * y[:, None] + rng.integers(0, 5, (150, 4))]
    )
    rows = np.repeat(np.arange(150, dtype=np.int32), 14)
    X = csr_array((np.ones(2100), (rows, features.ravel().astype(np.int32))), (150, 900_000))
    dump_svmlight_file(X, y, "d.svm", zero_based=False)
    dump_svmlight_file(X[:2, :50], y[:2], "q.svm", zero_based=False)
    result = run("fit d.svm --label label --method llml -o m.npz --report r.html")
    assert result["assessment"]["learned"] > 0.9
    assert re.search(r">column[123]?\d<", Path("r.html").read_text("utf-8"))
    compared = run("compare d.svm --label 1 --method llml --folds 2")
    assert not any(row["failure"] for row in compared["results"])

    metric = nf.load("m.npz")
    used = [int(name.removeprefix("column")) - 1 for name in metric.feature_names]
    dense = X[:, used].toarray()
    tracemalloc.start()
    run("transform m.npz d.svm -o z.npy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e8  # with its zeros, the file takes over 1e9 bytes
    assert_allclose(np.load("z.npy"), (dense - metric.center) @ metric.components.T, atol=1e-9)
    found = run("neighbors m.npz d.svm --label label --query q.svm")["results"]
    assert [each["vote"] for each in found] == ["0", "1"]
