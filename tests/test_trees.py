"""The boosted trees against naive versions, and their part in a predictor's answer."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from naive import leaves_of, tree_gain
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import expit, log_softmax, softmax
from support import embeddings, numeric_gradient

import nearfar as nf
from nearfar.base.resources import start_workers
from nearfar.trees import kernels
from nearfar.trees.boosting import Recipe, bin_edges, binned, grow

pytestmark = pytest.mark.filterwarnings("error")
X, NEW = np.random.default_rng(0).normal(size=(2, 400, 5))
PLAIN = nf.Metric(np.eye(5))


def rule(rows):
    """Steps, which a distance blurs."""
    return 1.0 * (rows[:, 0] > 0.3) + (rows[:, 1] > -0.5)


def grown(y, n_jobs=1, weights=None):
    edges, folds = bin_edges(X, 16), np.arange(len(X)) % 3
    recipe = Recipe.usual(len(X), True)._replace(depth=3, rate=0.2, most_trees=40)
    weights = np.ones(len(X)) if weights is None else weights
    with start_workers(n_jobs) as workers:
        return grow(binned(X, edges), edges, y, weights, folds, recipe, 0, workers)


def random_problem(rng, n_outputs):
    n_bins = np.array([2, 7, 16, 5])
    bins = rng.integers(n_bins[:, None], size=(4, 150)).astype(np.uint8)
    slopes = rng.normal(size=(n_outputs, 150)).astype(np.float32)
    curves, weights = rng.uniform(0.1, 2, (2, 150)).astype(np.float32)
    return bins, n_bins, slopes, curves, weights


@pytest.mark.parametrize(("classes", "n_outputs"), [(False, 1), (True, 1), (True, 4)])
def test_gradients_are_the_derivatives_of_the_loss(classes, n_outputs, rng):
    def losses(scores):
        if not classes:
            return (scores - wanted) ** 2 / 2
        if n_outputs == 1:
            return np.logaddexp(0, scores) - wanted * scores
        return -wanted * log_softmax(scores, axis=0)

    def slope(scores):
        return -numeric_gradient(lambda each: losses(each).sum(), scores, 1e-4)

    scores = (3 * rng.normal(size=(n_outputs, 8))).astype(np.float32)
    scores[0, :2] += [-150, 150]  # past the range of exp
    wanted = np.eye(max(n_outputs, 2), dtype=np.float32)[-n_outputs:, np.arange(8) % 2 - 2].copy()
    slopes, curves = np.empty_like(scores), np.empty_like(scores)
    kernels.gradients(scores, wanted, classes, slopes, curves)
    assert_allclose(slopes, slope(scores.astype(float)), atol=1e-4)
    for output, nudge in enumerate(0.01 * np.eye(n_outputs)[:, :, None]):
        expected = (slope(scores - nudge) - slope(scores + nudge))[output] / 0.02
        assert_allclose(curves[output], expected, atol=1e-4)


@pytest.mark.parametrize("n_views", [1, 3])
@pytest.mark.parametrize("seed", range(4))
def test_each_level_takes_the_best_of_all_cuts(n_views, seed):
    bins, n_bins, slopes, curves, weights = random_problem(np.random.default_rng(seed), n_views)
    splits, columns = np.zeros((4, 2), np.int32), np.array([[0, 1, 2], [3, 2, 1]] * 2)
    draws = np.zeros(150, np.float32)  # they keep every row, each weighted by 1 over its chance
    kernels.choose_splits(
        bins, n_bins, slopes, curves, weights, draws, columns, np.ones((4, 3)), splits
    )
    sizes = np.abs(slopes).sum(axis=0) * weights
    shares = weights / np.minimum(0.4 * (sizes * weights.sum() / sizes.sum() + weights / 2), 1)
    for level, chosen in enumerate(splits.tolist()):
        gains = {
            (column, cut): tree_gain(
                bins, [*splits[:level], (column, cut)], slopes * shares, curves * shares, kernels.L2
            )
            for column in columns[level].tolist()
            for cut in range(n_bins[column] - 1)
        }
        assert gains[tuple(chosen)] == pytest.approx(max(gains.values()), rel=1e-5)


def test_leaves_take_a_newton_step(rng):
    bins, _, slopes, _, weights = random_problem(rng, 2)
    splits = np.array([[1, 3], [2, 8], [1, 1]], np.int32)  # some leaves stay empty
    curves = rng.random((2, 150), np.float32)
    values, scores = np.zeros((2, 8), np.float32), np.ones((2, 150), np.float32)
    kernels.fill_leaves(bins, splits, slopes, curves, weights, 0.3, values, scores)
    leaves = leaves_of(bins, splits)
    members = weights[:, None] * np.eye(8)[leaves]
    assert_allclose(values, 0.3 * slopes @ members / (curves @ members + kernels.L2), atol=1e-6)
    assert_allclose(scores, 1 + values[:, leaves], atol=1e-6)


def test_bins_part_distinct_values_and_a_common_one_does_not_use_them_up(rng):
    mostly_zero = np.r_[np.zeros(900), rng.random(100)]
    few, many = bin_edges(np.c_[np.arange(1000) % 3, mostly_zero], 16)
    assert few.tolist() == [0.5, 1.5]
    assert 8 < len(many) < 16
    assert not np.isin(many, mostly_zero).any()


TARGETS = {
    "number": rule(X),
    "two": rule(X).astype(int) // 2,
    "five": np.digitize(X[:, 0], [-1, -0.3, 0.3, 1]),
}


@pytest.mark.parametrize("y", TARGETS.values(), ids=TARGETS)
def test_a_forest_answers_as_a_loop_over_its_trees_on_any_number_of_threads(y):
    (forest, held_out), (threaded, _) = grown(y), grown(y, n_jobs=3)
    bins = np.array([np.sum(X[:, [c]] > edges, axis=1) for c, edges in enumerate(forest.edges)])
    answers = []
    for model in zip(forest.splits, forest.values, strict=True):
        scores = sum(v[:, leaves_of(bins, s)] for s, v in zip(*model, strict=True)).T
        if y.dtype.kind == "f":
            answers.append(y.mean() + y.std() * scores[:, 0])
        elif y.max() == 1:
            answers.append(np.hstack([1 - (p := expit(forest.start + scores)), p]))
        else:
            answers.append(softmax(forest.start + scores, axis=1))
    assert_allclose(forest(X), np.mean(answers, axis=0), atol=1e-5)
    assert_allclose(held_out, np.array(answers)[np.arange(400) % 3, np.arange(400)], atol=1e-5)
    assert_array_equal(threaded(NEW), forest(NEW))
    found = held_out.round() if y.dtype.kind == "f" else held_out.argmax(axis=1)
    assert np.mean(found == y) > 0.85


def test_a_held_out_answer_has_not_seen_its_own_row():
    y, first = rule(X), np.arange(400) % 3 == 0
    changed = y.copy()
    pair = np.flatnonzero(first)[[y[first].argmin(), y[first].argmax()]]
    changed[pair] = y[pair[::-1]]  # a swap keeps the mean, from which every model starts
    (_, before), (_, after) = grown(y), grown(changed)
    assert_allclose(after[first], before[first], atol=1e-4)
    assert np.abs(after - before)[~first].max() > 0.01


def test_rows_of_little_weight_teach_little():
    wrong = np.arange(400) % 2 == 0
    forest, _ = grown(np.where(wrong, -rule(X), rule(X)), weights=np.where(wrong, 1e-4, 1))
    assert np.median(np.abs(forest(NEW) - rule(NEW))) < 0.05


@pytest.fixture(params=[nf.NeighborRegressor, nf.NeighborClassifier])
def model(request, hurried):
    return request.param(metric=PLAIN).fit(X, rule(X).astype(int))


def answers(model, rows):
    return getattr(model, "predict_proba", model.predict)(rows)


def test_trees_find_a_sharp_rule_and_without_them_the_cases_answer_alone(model):
    alone = type(model)(metric=PLAIN, trees=False).fit(X, rule(X).astype(int))
    errors = [np.mean((each.predict(NEW) - rule(NEW)) ** 2) for each in (model, alone)]
    assert errors[0] < 0.4 * errors[1]
    why = alone.explain(NEW)
    assert (why.case_share == 1).all()
    assert_allclose(answers(alone, NEW).clip(0.01), why.from_cases.clip(0.01))
    assert_allclose(model.explain(NEW).from_cases, why.from_cases)
    assert "trees" not in str(why[0])


def test_the_parts_add_up_also_when_stored(model, tmp_path):
    why, whole = model.explain(NEW), answers(model, NEW)
    share = why.case_share
    assert 0 < share.min() <= share.max() < 1
    assert_allclose((share * why.from_cases.T + (1 - share) * why.from_trees.T).T.clip(0), whole)
    if whole.ndim == 1:
        assert_allclose(np.sum(why.weights * rule(X)[why.rows], axis=1), why.from_cases, atol=1e-9)
        said = f"{why.from_cases[7]:.4g}", f"{why.from_trees[7]:.4g}"
    else:
        assert_allclose([why.from_cases.sum(axis=1), why.from_trees.sum(axis=1)], 1)
        best = whole[7].argmax()
        assert why.from_trees[7, best] > 0.995
        name = model.classes_[best]
        said = f"{why.from_cases[7, best]:.0%} {name}", f"over 99% {name}"
    line = f"The cases say {said[0]} and count for {share[7]:.0%}; the trees say {said[1]}."
    assert line in str(why[7])
    model.save(tmp_path / "model.npz")
    for stored in nf.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        assert_allclose(answers(stored, NEW), whole)


def test_added_cases_and_classes_count_at_once_and_go_when_removed(model, rng):
    spot, elsewhere = np.full((1, 5), 2.0), NEW[NEW.sum(axis=1) < -2]
    before = model.predict(spot), model.predict(elsewhere), answers(model, NEW)
    model.add(spot + 0.2 * rng.normal(size=(10, 5)), [-7] * 10)
    assert before[0] == pytest.approx(2, abs=0.2)
    assert model.predict(spot) == pytest.approx(-7, abs=1)
    assert_allclose(model.predict(elsewhere), before[1], atol=0.2)
    assert_allclose(answers(model.remove(range(400, 410)), NEW), before[2], atol=1e-9)


@pytest.mark.usefixtures("hurried")
def test_the_trees_do_not_answer_with_a_class_that_was_removed():
    names = np.array(["a", "b", "c"])[rule(X).astype(int)]
    model = nf.NeighborClassifier(metric=PLAIN).fit(X, names).remove(np.flatnonzero(names == "a"))
    assert_allclose(model.predict_proba(NEW).sum(axis=1), 1)
    assert np.mean(model.predict(NEW[rule(NEW) == 2]) == "c") > 0.95


@pytest.mark.usefixtures("hurried")
def test_trees_are_dropped_where_the_cases_do_better():
    def smooth(rows):
        return np.sin(rows[:, 0] + rows[:, 1])

    model = nf.NeighborRegressor(metric=nf.Metric([[1, 1, 0, 0, 0]])).fit(X, smooth(X))
    assert (model.answer(NEW).case_share == 1).all()
    assert_allclose(model.predict(NEW), smooth(NEW), atol=0.5)


@pytest.mark.parametrize("metric", ["auto", nf.Metric(np.eye(120))], ids=["auto", "given"])
@pytest.mark.usefixtures("hurried")
def test_embeddings_get_no_trees_even_for_a_sharp_rule(metric):
    rows = embeddings(200)[0]
    model = nf.NeighborRegressor(metric=metric).fit(rows, 1.0 * (rows[:, 0] > 0))
    assert (model.answer(rows[:5] + 0.01).case_share == 1).all()


def test_sparse_queries_get_the_answers_of_dense_ones(model):
    assert_allclose(answers(model, csr_array(NEW[:9])), answers(model, NEW[:9]), atol=1e-6)


def test_the_split_claims_no_more_certainty_than_the_headline():
    answers = nf.NeighborClassifier(metric=PLAIN, trees=False).fit(X, X[:, 0] > 0).answer(NEW[:1])
    sure = replace(answers, case_share=np.array([0.001]), _from_trees=np.array([[0.0, 1.0]]))
    assert sure.headlines[0].endswith("with probability over 99%")
    assert sure.split(0).endswith("the trees say over 99% True.")
