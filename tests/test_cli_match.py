"""nearfar match: its table, its questions and its report."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nearfar as nf
from nearfar.cli import main
from nearfar.report.differences import mark_differences

N_PEOPLE, N_REPEATED = 60, 25


def people():
    """The last rows repeat the first, with a letter of the name left out."""
    rng = np.random.default_rng(0)
    syllables = [a + b for a in "bdfghklmnprstvz" for b in "aeiou"]

    def words(length):
        return ["".join(rng.choice(syllables, length)).title() for _ in range(N_PEOPLE)]

    table = pd.DataFrame({"name": list(map("{} {}".format, words(2), words(4))), "town": words(3)})
    table["phone"] = [f"0{number}" for number in rng.integers(10**8, 10**9, N_PEOPLE)]
    again = table[:N_REPEATED].assign(name=lambda rows: rows["name"].str[:-1])
    return pd.concat([table, again], ignore_index=True)


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    people().to_csv("a.csv", index=False)

    def run(line, code=0, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed) if isinstance(typed, str) else typed)
        found = main([*line.split(), "--json"])
        output, errors = capsys.readouterr()
        assert found == code, errors
        errors = " ".join(errors.split())
        return json.loads(output) | {"errors": errors} if code == 0 else errors

    return run


def test_rows_are_unchanged_and_duplicates_share_a_group(run):
    people().to_csv("a.csv", index_label="group")
    result = run("match a.csv --ignore GROUP -o out.csv --save m.npz")
    out = read("out.csv")
    assert out.iloc[:, :4].equals(read("a.csv"))
    assert out["nearfar_group"].astype(int).tolist() == [*range(1, 61), *range(1, 26)]
    assert ((out["nearfar_probability"] == "") == (out["nearfar_group_size"] == "1")).all()
    assert (result["groups"], result["pairs"]) == (N_REPEATED, N_REPEATED)
    assert result["data"][0]["left_out"] == {"group": "--ignore"}
    assert len(nf.load("m.npz").pairs_) == N_REPEATED
    for command in "transform", "neighbors":
        assert "is a matcher" in run(f"{command} m.npz a.csv -o z.csv", 1)


def test_two_tables_with_other_headers_are_linked(run):
    first, second = people()[:N_PEOPLE], people()[: N_PEOPLE - 1 : -1]
    second = second.set_axis(["customer", "city", "tel"], axis=1).iloc[:, ::-1]
    with pd.ExcelWriter("both.xlsx") as book:
        first.to_excel(book, sheet_name="ours", index=False)
        second.to_excel(book, sheet_name="theirs", index=False)
    first.to_csv("a.csv", index=False)
    second.to_parquet("b.parquet", index=False)
    result = run("match a.csv b.parquet --one-to-one -o out.csv --report r.html")
    assert [["name"], ["customer"]] in result["columns"]
    out = read("out.csv")
    assert out["link"].tolist() == [*map(str, range(N_REPEATED, 0, -1)), *[""] * 35]
    assert out["link_tel"][:N_REPEATED].equals(out["phone"][:N_REPEATED])
    rows = run("match both.xlsx --sheet ours --other-sheet theirs")["results"]
    assert [row["link"] for row in rows] == out["link"].tolist()


def test_an_untidy_file_gives_the_same_groups(run):
    lines = people().to_csv(index=False, sep=";").replace("\n", "\r\n")
    Path("b.csv").write_bytes(f"Customers\r\n\r\n{lines};;\r\n".encode("utf-16"))
    assert run("match b.csv")["results"] == run("match a.csv")["results"]


def test_a_list_of_names_is_not_split_at_its_spaces(run):
    people()[["name"]].to_csv("a.csv", index=False)
    assert [row["name"] for row in run("match a.csv")["results"]] == people()["name"].tolist()


def test_an_interrupted_run_loses_no_answer(run):
    class Keyboard(io.StringIO):
        def readline(self):
            if line := super().readline():
                return line
            raise KeyboardInterrupt

    run("match a.csv --ask 20 --judged j.csv -o out.csv", 130, Keyboard("y\nwhat\n\nNo\nu\n"))
    assert read("j.csv")["same"].tolist() == ["yes", "no", "unsure"]
    assert not Path("out.csv").exists()
    assert run("match a.csv --ask 20 --judged j.csv", typed="n\nn\nq\nn\n")["answers"] == 4
    assert not read("j.csv").duplicated(["row_a", "row_b"]).any()


def test_asking_says_when_answers_stop_mattering(run):
    pairs = np.c_[1:21, 61:81]
    pd.DataFrame(pairs, columns=["row_a", "row_b"]).assign(same=1).to_csv("a-judged.csv")
    result = run("match a.csv --ask 30", typed="u\n" * 12)
    assert result["settled"]
    assert "hardly changed" in result["errors"]
    assert len(read("a-judged.csv")) == 32


def test_a_sheet_is_filled_in_and_passed_back(run):
    assert run("match a.csv --questions q.csv --ask 12")["questions"]["pairs"] == 12
    sheet = read("q.csv")
    true = sheet["row_b"].astype(int) - sheet["row_a"].astype(int) == N_PEOPLE
    words = np.where(true, ["Yes", "y", "1", "TRUE"] * 3, ["NO", "n", "0", "False"] * 3)
    sheet.assign(same=[*words[:8], "", " ", "", ""]).to_csv("q.csv", index=False, sep=";")
    assert "holds 8 answers" in run("match a.csv --questions q.csv", 1)
    assert run("match a.csv --judged q.csv --questions next.xlsx")["answers"] == 8
    assert run("match a.csv --judged next.xlsx")["answers"] == 8
    sheet.assign(same="perhaps").to_csv("q.csv", index=False)
    assert "Line 2 of q.csv: 'perhaps'" in run("match a.csv --judged q.csv", 1)


def test_answers_follow_their_rows_when_the_data_changes(run):
    run("match a.csv --questions q.csv --ask 2")
    sheet = read("q.csv").assign(same=["yes", "no"])
    sheet.to_csv("q.csv", index=False)
    people()[::-1].to_csv("a.csv", index=False)
    result = run("match a.csv --judged q.csv")
    groups = {row["name"]: row["group"] for row in result["results"]}
    assert "have moved" in result["errors"]
    assert [groups[a] == groups[b] for a, b in sheet[["name_a", "name_b"]].values] == [True, False]

    people().replace(sheet["name_a"][0], "Someone Else").to_csv("a.csv", index=False)
    assert "Left out 1 answer" in run("match a.csv --judged q.csv")["errors"]
    people().assign(town="Corby").to_csv("a.csv", index=False)
    assert "is not in a.csv" in run("match a.csv --judged q.csv", 1)


def test_cells_stay_text(run):
    table = people().rename(columns={"town": "<i>town\x1b[2J"})
    table["name"] = "=<script>\x1b[31m" + table["name"]
    table.to_csv("a.csv", index=False)
    errors = run("match a.csv --ask 1 --judged j.csv --report r.html", typed="y\n")["errors"]
    assert "\x1b" not in errors
    assert r"\x1b[31m" in errors
    assert read("j.csv")["name_a"][0].startswith("'=")
    page = Path("r.html").read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "<i>town" not in page


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ("-o a.csv", 1, "is also an input"),
        ("--ask 5 --judged a.csv", 1, "is also an input"),
        ("--judged j.csv -o j.csv", 1, "is also an input"),
        ("--questions q.csv -o q.csv", 1, "Two outputs"),
        ("--questions q.npy", 1, "no text"),
        ("--judged absent.csv", 1, "Cannot open absent.csv"),
        ("--judged a.csv", 1, "no column 'same'"),
        ("--judged j.csv", 1, "there is no row 999"),
        ("--ignore nmae", 1, "did you mean 'name'"),
        ("--one-to-one", 2, "two tables"),
    ],
)
def test_mistakes_are_named(run, options, code, words):
    Path("j.csv").write_text("same,row_a,row_b\nyes,1,999\n")
    assert words in run(f"match a.csv {options}", code)
    assert read("a.csv").equals(people().astype(str))


def test_copies_cannot_be_judged_different(run):
    Path("j.csv").write_text("same,row_a,row_b\nno,1,61\n")
    assert "calls rows 1 and 61 different" in run("match a.csv --ignore name --judged j.csv", 1)


def test_a_table_without_duplicates_has_a_report(run):
    people()[:20].to_csv("a.csv", index=False)
    assert run("match a.csv --report r.html")["groups"] == 0
    assert "no sure duplicates" in Path("r.html").read_text("utf-8")


def test_differences_are_marked_by_letter_or_by_word():
    first, second = mark_differences("Ana Brell, Corby", "ANA Brel, Aldwick")
    assert [text for text, differs in first if differs] == ["l", "Corby"]
    assert "".join(text for text, _ in second) == "ANA Brel, Aldwick"


def test_a_date_in_another_spelling_is_not_marked(run):
    days = pd.date_range("1990-01-13", periods=20, freq="40D")
    for name, form in ("a.csv", "%d/%m/%Y"), ("b.csv", "%Y-%m-%d"):
        people()[:20].assign(day=days.strftime(form)).to_csv(name, index=False)
    run("match a.csv b.csv --report r.html")
    page = Path("r.html").read_text("utf-8")
    assert any(day in page for day in days.strftime("%d/%m/%Y"))


def test_the_demo_credits_its_data(run):
    assert run("demo match")["groups"] > 100
    page = Path("nearfar-demo.html").read_text("utf-8")
    assert "Ministry of Justice" in page
    for section in "probabilities", "columns", "sure", "groups":
        assert f'id="{section}"' in page
