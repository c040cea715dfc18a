import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from support import embeddings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
RUNNABLE = [page for page in PAGES if "```python\nimport nearfar" in page.read_text("utf-8")]
EXAMPLE = re.compile(r"```python\n(.*?)```\n\s*(?:```text\n(.*?)```)?", re.DOTALL)
TOKEN = re.compile(r"(?P<measured>[-+]?\d+(?:\.\d+|(?=%)))|\w+|\S")
SHARE, LEAST = 0.02, 0.01  # fits are in float32, so another processor ends a little elsewhere


def tokens(output):
    """Its words and numbers, without a table's last column if that is headed "seconds"."""
    if re.search(r"  seconds$", output, re.MULTILINE):
        output = re.sub(r"  [\d.]+$", "", output, flags=re.MULTILINE)
    return list(TOKEN.finditer(output))


def same_token(shown, printed):
    """Decimals and percentages may be off by SHARE or LEAST, and one in their last digit."""
    if not (shown["measured"] and printed["measured"]):
        return shown[0] == printed[0]
    value, last_digit = float(shown[0]), 10.0 ** -len(shown[0].partition(".")[2])
    return abs(float(printed[0]) - value) <= max(SHARE * abs(value), LEAST) + last_digit


def same_output(shown, printed):
    shown, printed = tokens(shown), tokens(printed)
    return len(shown) == len(printed) and all(map(same_token, shown, printed))


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_examples_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names, differences = {}, []
    for code, shown in EXAMPLE.findall(page.read_text("utf-8")):
        exec(code, names)
        printed = capsys.readouterr().out
        if shown and not same_output(shown, printed):
            differences.append(f"{page.name} shows\n{shown}but its example prints\n{printed}")
    assert not differences, "\n".join(differences)


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("0.972", "0.978", True),
        ("+0.001", "-0.002", True),
        ("94%", "95%", True),
        ("0.04", "12.50", True),
        ("0.972", "0.940", False),
        ("+0.001", "+0.020", False),
        ("94%", "90%", False),
        ("178", "179", False),
        ("NCA", "RCA", False),
        ("rows\n", "rows\nand one more line\n", False),
    ],
)
def test_outputs_may_differ_only_in_rounding_and_time(old, new, same):
    shown = "       score    gain  seconds\nNCA()  0.972  +0.001     0.04\n94% of 178 rows\n"
    assert same_output(shown, shown.replace(old, new)) == same


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


def test_retrieval_example(tmp_path, monkeypatch, capsys):
    X, y = embeddings(600)
    np.savez(tmp_path / "in.npz", X_train=X[:400], y_train=y[:400], X_test=X[400:], y_test=y[400:])
    monkeypatch.setattr("sys.argv", ["", str(tmp_path / "in.npz"), str(tmp_path / "out.npz")])
    runpy.run_path(str(ROOT / "examples" / "intent_retrieval.py"))
    raw, learned = map(float, re.findall(r"MAP@R ([\d.]+)%", capsys.readouterr().out))
    assert learned > raw + 10
