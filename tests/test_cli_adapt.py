"""nearfar adapt: its files, its verdict and its report."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearfar as nf
from nearfar.cli import main
from nearfar.evaluation import SearchComparison
from nearfar.report.search_assessment import SearchAssessment
from nearfar.tables.options import FileOptions
from nearfar.tables.search_files import read_search

N = 50
DOCUMENTS = np.random.default_rng(0).normal(size=(120, 8)).astype(np.float32)
DOCUMENTS[:, 3] = 0  # a table to learn from would leave this column out
DOCUMENTS /= np.linalg.norm(DOCUMENTS, axis=1, keepdims=True)
QUERIES = DOCUMENTS[5 : N + 5, ::-1]
JUDGED = np.array([(i, i + 5, 1 + i % 2) for i in range(N)])


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows in ("q", QUERIES), ("d", DOCUMENTS):
        np.save(name, rows)
        ids = [f"{name}{row}" for row in range(len(rows))]
        pd.DataFrame({"id": ids, "text": "a", "vector": list(rows)}).to_parquet(f"{name}.parquet")
    write("{q},{d},{g}")


def write(line, header="", name="j.csv", n=N):
    rows = [line.format(q=q + 1, d=d + 1, g=g, Q=f"q{q}", D=f"d{d}") for q, d, g in JUDGED[:n]]
    Path(name).write_text("\n".join([header, *rows, ""]))


def read(queries="q.npy", documents="d.npy", judged="j.csv", ids=(None, None), first=1, **options):
    paths = map(Path, (queries, documents, judged))
    return read_search(*paths, FileOptions(label=None, **options), ids, first).arrays


def assert_same(arrays):
    for found, wanted in zip(arrays, (QUERIES, DOCUMENTS, JUDGED), strict=True):
        assert_allclose(found, wanted, rtol=1e-6)


@pytest.mark.parametrize(
    ("line", "header"),
    [
        ("{Q},{D},{g}", ""),
        ("{Q}\t{D}\t{g}", "query-id\tcorpus-id\tscore"),
        ("{Q} 0 {D} {g}", ""),
        ("{Q}\tQ0\t{D}\t{g}", ""),
        ("{g},0;{D};{Q}\n;;", "GRADE;Doc_ID;Query"),
        ("{q},{Q},{D},{g}", ",a,b,c"),
        ("why,{Q},{D},me,{g}", "query,query_id,docno,judge,relevance"),
    ],
)
def test_judgements_as_they_are_saved(line, header):
    write(line, header)
    assert_same(read("q.parquet", "d.parquet", ids=("id", "ID")))


def test_vectors_as_they_are_saved():
    assert_same(arrays := read())
    assert isinstance(arrays[1], np.memmap)
    assert_same(read("q.parquet", "d.parquet"))
    pd.DataFrame(QUERIES).add_prefix("e").to_csv("q.csv", sep=";", decimal=",")
    np.savetxt("d.txt", DOCUMENTS)
    assert_same(read("q.csv", "d.txt"))
    np.savez("all.npz", queries=QUERIES, documents=DOCUMENTS, judgements=JUDGED)
    assert_same(read("all.npz", "all.npz", "all.npz", first=0))
    write("{q},{D},{g}")
    Path("ids.txt").write_text("".join(f"d{row}\n" for row in range(len(DOCUMENTS))))
    assert_same(arrays := read(ids=(None, "ids.txt")))
    assert isinstance(arrays[1], np.memmap)


@pytest.mark.parametrize(
    ("line", "header", "message"),
    [
        ("{Q},{d}", "", "'q0' is not a row number.*--query-id"),
        ("{q},0", "", "no row 0 in d.npy; add --from-zero"),
        ("{q},{d}00", "", "no row 600.*1 to 120"),
        ("{q},{d},good", "", "Line 2 of j.csv: 'good' is not a grade"),
        ("{q},{d},{g}", "query,document,rank", "lower 'rank' is better"),
        ("{q} Q0 {d} 1 0.5 run", "", "6 columns"),
        ("{q},{d},0", "", "No judgement has a grade above 0"),
    ],
)
def test_bad_judgements(line, header, message):
    write(line, header)
    with pytest.raises(ValueError, match=message):
        read()


def test_doubtful_ids_and_vectors():
    frame = pd.DataFrame({"doc_id": np.arange(120, 0, -1), "v": list(DOCUMENTS)})
    frame.to_parquet("n.parquet")
    with pytest.raises(ValueError, match="by its column 'doc_id'"):
        read(documents="n.parquet")
    assert_same(read(documents="n.parquet", ignore=("doc_id",)))
    with pytest.raises(ValueError, match="Neither file"):
        read(ignore=("typo",))
    for changed, message in [
        (frame.assign(doc_id=6), "'6' is the ID of 120 rows"),
        (frame.assign(doc_id=frame.doc_id + 500), "'6' is not in the --document-id column"),
        (frame.assign(w=frame.v), "n.parquet: There are several columns of vectors"),
        (frame.assign(v=[None, *DOCUMENTS[1:]]), "n.parquet: Row 1.*missing"),
        (frame.assign(v="text"), "no vectors"),
    ]:
        changed.to_parquet("n.parquet")
        with pytest.raises(ValueError, match=message):
            read(documents="n.parquet", ids=(None, "doc_id"))


def test_the_command_gives_what_python_does(capsys):
    write("{Q},{D},{g},x", "query,document,grade,<script>")
    line = "adapt q.parquet d.parquet j.csv --id id -o a.npz --report r.html --json"
    assert main(line.split()) == 0
    output, errors = capsys.readouterr()
    found, page = json.loads(output)["assessment"], Path("r.html").read_text("utf-8")
    assert "Warning" not in errors
    assert found["outcome"] == "better"
    raw = nf.evaluation.search_scores(QUERIES, DOCUMENTS, JUDGED)["ndcg"]
    assert found["results"]["all queries"]["ndcg"]["raw"] == pytest.approx(raw)
    adapter = nf.QueryAdapter().fit(QUERIES, DOCUMENTS, JUDGED)
    assert_array_equal(nf.load("a.npz").transform(QUERIES), adapter.transform(QUERIES))
    assert found["verdict"] in page
    assert "&lt;script&gt;" in page
    assert "<script" not in page


@pytest.mark.parametrize(
    ("n", "code", "words"),
    [(30, 0, "leaves the queries unchanged"), (22, 0, "No gain was measured"), (9, 1, "Only 9")],
)
def test_nothing_to_gain_or_too_few_queries(capsys, n, code, words):
    np.save("q", DOCUMENTS[5:])
    write("{q},{d}", n=n)
    assert main(["adapt", "q.npy", "d.npy", "j.csv", "--report", "r.html"]) == code
    assert words in "".join(capsys.readouterr())


def test_an_input_is_not_overwritten(capsys):
    assert main(["adapt", "q.npy", "d.npy", "j.csv", "-o", "d.npy"]) == 1
    assert "also an input" in capsys.readouterr().err


def test_a_loss_on_unseen_documents_is_in_the_headline():
    def scores(gain):
        row = {"raw": 0.5, "adapted": 0.5 + gain, "gain": gain}
        return dict.fromkeys(("ndcg", "recall"), row | {"low": gain - 0.01, "high": gain + 0.01})

    results = {"all queries": scores(0.2), "unseen documents": scores(-0.06)}
    found = SearchAssessment(SearchComparison(10, dict.fromkeys(results, 50), results, {}), False)
    assert "loses on unseen documents" in found.headline
    assert found.sentences[1].startswith("Queries about unseen documents (50): a loss.")
    assert found.cautions


def test_one_archive_stands_for_all_three_files(capsys):
    np.savez("all.npz", queries=QUERIES, documents=DOCUMENTS, judgements=JUDGED[:21])
    assert main(["adapt", "all.npz", "--from-zero"]) == 0
    assert "21 judgements" in capsys.readouterr().out
    assert main(["adapt", "queries.npy", "documents.npy"]) == 2
