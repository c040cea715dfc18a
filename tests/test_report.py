from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nearfar as nf
from nearfar.encoding.cells import Cells
from nearfar.encoding.table import Table
from nearfar.report import sections
from nearfar.report.assessment import assess
from nearfar.report.page import render
from nearfar.supervision.drawing import ClassSampler
from nearfar.supervision.labels import read_labels
from nearfar.tables.options import FileOptions
from nearfar.tables.training_file import TrainingFile

ODD_NAMES = ["<script>alert(1)</script>", "$x^$", "_hidden", "日本語", '"><img src=x>', "w" * 200]
EVERY_SECTION = {"verdict", "maps", "columns", "dimensions", "distances", "confusions", "notes"}


def table_of(X, y=None, names=None, **fields):
    columns = map(Cells, names or [f"c{i}" for i in range(X.shape[1])], X.T.copy())
    labels = y if y is None or fields.get("continuous") else np.array(y).astype(str).astype(object)
    return TrainingFile(Table.read(columns, ".", FileOptions(), {}, label="label"), labels)


def hidden_signal(n_rows, n_classes=3, seed=0):
    """One column tells the classes apart, and five are noise."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_rows, 6)), np.arange(n_rows) % n_classes
    X[:, 0] += 4 * y
    return X, y


class Page(HTMLParser):
    def __init__(self, table, learner, constraints=None, metric=None, notes=()):
        super().__init__()
        self.assessment = assess(table, learner, constraints)
        file, table, given = table, table.table, constraints or table.labels
        metric, encoding = (
            metric or learner.fit(table, given).metric_,
            table.learn(for_metric=False).encoding,
        )
        metric = replace(metric, encoding=encoding, feature_names=encoding.outputs)
        self.tags, self.text = [], ""
        self.html = render(self.assessment, file, metric, source="<b>.csv", method="m", notes=notes)
        self.feed(self.html)
        self.sections = {attributes["id"] for tag, attributes in self.tags if tag == "section"}

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_a_small_table_agrees_with_compare():
    X, y = load_wine(return_X_y=True)
    found = assess(table_of(X, y), nf.RCA())
    results = nf.evaluation.compare({"RCA": nf.RCA()}, X, y, scoring="precision_at_1").results
    scores = [row["score"] for row in results.values()]
    assert [found.plain, found.standardised, found.learned] == pytest.approx(scores)
    assert found.gain == pytest.approx(results["RCA"]["gain"])
    assert found.low <= results["RCA"]["low"] + 1e-12
    assert (found.n_held_out, found.baseline_name) == (178, "columns standardised")


def test_a_large_table_agrees_with_scikit_learn_on_one_hold_out():
    X, y = hidden_signal(1200)
    found = assess(table_of(X, y), nf.LFDA(n_components=1))
    (((training, held_out), *_),) = found.splits
    plain, standardised, learned = (
        make_pipeline(step, KNeighborsClassifier(1))
        .fit(X[training], y[training])
        .predict(X[held_out])
        == y[held_out]
        for step in (None, StandardScaler(), nf.LFDA(n_components=1))
    )
    assert (found.plain, found.standardised) == pytest.approx((plain.mean(), standardised.mean()))
    gains = 1.0 * learned - max(plain, standardised, key=np.mean)
    assert found.gain == pytest.approx(gains.mean())
    assert found.high - found.gain == pytest.approx(1.96 * gains.std() / 300**0.5, rel=0.06)


def test_held_out_rows_shape_neither_the_encoding_nor_the_metric():
    X, y = hidden_signal(60)
    X[::7, 2] = np.nan
    first = assess(table_of(X, y), nf.RCA()).splits[0]
    training, held_out = first.fold
    X[held_out] += 50
    second = assess(table_of(X, y), nf.RCA()).splits[0]
    np.testing.assert_array_equal(first.after[training], second.after[training])


@pytest.mark.parametrize("n_rows", [40, 1100])
def test_shuffled_labels_give_no_gain(n_rows, rng):
    X, y = hidden_signal(n_rows)
    outcomes = [assess(table_of(X, rng.permutation(y)), nf.RCA()).outcome for _ in range(8)]
    assert "better" not in outcomes


def test_the_interval_for_pairs_allows_for_shared_rows():
    def width(copies):
        X, y = hidden_signal(60)
        pairs = ClassSampler(read_labels(y), np.random.default_rng(0)).pairs(300)
        indices, similar = np.tile(pairs.indices, (copies, 1)), np.tile(pairs.similar, copies)
        found = assess(table_of(X), nf.RCA(), nf.Pairs(indices, similar, n_samples=60))
        return found.high - found.low

    assert width(9) > 0.8 * width(1)


def test_unlabeled_rows_and_a_class_of_one_are_never_scored():
    table = table_of(*hidden_signal(60))
    table.labels[:10], table.labels[10] = None, "alone"
    assert assess(table, nf.RCA()).n_held_out == 49


def test_copies_of_a_row_are_held_out_together():
    X, y = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 2
    found = assess(table_of(np.tile(X, (2, 1)), np.tile(y, 2)), nf.RCA())
    assert not any(set(s.fold[0] % 40) & set(s.fold[1] % 40) for s in found.splits)
    assert max(found.plain, found.learned) < 0.75
    assert found.method.endswith("Copies of a row were held out together.")


@pytest.mark.parametrize(
    ("learned", "low", "high", "headline"),
    [
        (0.9, 0.01, 0.2, "RCA beats plain distance"),
        (0.9, -0.01, 0.2, "No clear gain"),
        (0.8, -0.1, 0.1, "No gain"),
        (0.7, -0.2, -0.01, "RCA is worse"),
    ],
)
def test_the_verdict_follows_the_interval(learned, low, high, headline):
    found = assess(table_of(*hidden_signal(30)), nf.RCA())
    found = replace(found, plain=0.5, standardised=0.8, learned=learned, low=low, high=high)
    assert found.verdict.startswith(headline)
    assert "against 80.0%" in found.verdict


def test_names_stay_text_and_the_page_needs_no_other_file():
    X, y = hidden_signal(90, 6)
    page = Page(table_of(X, np.array(ODD_NAMES)[y], ODD_NAMES), nf.RCA(), notes=["<script>note"])
    assert page.sections == EVERY_SECTION
    assert all(page.text.count(name) >= 2 for name in ODD_NAMES)
    assert "<script>note" in page.text and "<b>.csv" in page.text
    assert not {"script", "link", "a"} & {tag for tag, _ in page.tags}
    assert all(found["src"].startswith("data:image/") for tag, found in page.tags if tag == "img")


def test_pictures_and_the_verdict_tell_one_story():
    X, y = load_wine(return_X_y=True)
    found = assess(table_of(X, y), nf.RCA())
    assert sections.curve(found)["all"][1] == pytest.approx(found.learned)
    *_, before, after = zip(*sections.confusions(found, list("abc"))["rows"], strict=True)
    assert sum(before) == round(178 * (1 - found.baseline))
    assert sum(after) == round(178 * (1 - found.learned))


def test_a_thousand_classes_give_a_small_page():
    page = Page(table_of(*hidden_signal(3000, 1000)), nf.RCA())
    assert "8 largest of 1,000 classes" in page.text
    assert len(page.html) < 300_000


def test_a_continuous_target():
    X, _ = hidden_signal(80)
    y = X[:, 1] + 0.1 * X[:, 2]
    y[:5] = np.nan
    page = Page(table_of(X, y, continuous=True), nf.MLKR())
    assert (page.assessment.outcome, page.assessment.n_held_out) == ("better", 75)
    assert page.sections == EVERY_SECTION - {"distances", "confusions"}


@pytest.mark.parametrize("scoring", ["pair_auc", "triplet_accuracy", "precision_at_1"])
def test_constraints_without_labels(scoring, rng):
    X, y = hidden_signal(90, 15)
    sampler = ClassSampler(read_labels(y), rng)
    constraints = {
        "pair_auc": sampler.pairs(200),
        "triplet_accuracy": nf.Triplets(sampler.triplets(600), n_samples=90),
        "precision_at_1": nf.Pairs(
            sampler.similar_pairs(200), [True] * 200, n_samples=90, transitive=True
        ),
    }[scoring]
    page = Page(table_of(X), nf.RCA(), constraints)
    assert page.assessment.scoring == scoring
    assert page.sections == EVERY_SECTION - {"confusions"}


def test_one_dimension_has_no_curve():
    page = Page(table_of(*hidden_signal(40)), nf.LFDA(n_components=1))
    assert page.sections == EVERY_SECTION - {"dimensions"}


@pytest.mark.filterwarnings("ignore:.*zero metric")
def test_the_zero_metric_is_called_that():
    page = Page(table_of(*hidden_signal(45)), nf.LRMLMR(rank_penalty=1e9))
    assert page.assessment.outcome == "worse"
    assert "This is the zero metric" in page.text
    assert not {"columns", "confusions"} & page.sections


def test_too_little_to_hold_out():
    page = Page(table_of(*hidden_signal(3, 2)), nf.RCA())
    assert page.assessment is None
    assert "could not be measured" in page.text
