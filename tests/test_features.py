"""What is learned from texts and many categories equals a plain calculation, and leaks nothing."""

from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score

import nearfar as nf
from nearfar.encoding.categories import Categories
from nearfar.encoding.encoder import read_frame
from nearfar.encoding.features import learning, texts
from nearfar.encoding.features.feature import N_FOLDS, Target
from nearfar.encoding.features.means import CategoryMeans
from nearfar.encoding.features.terms import Terms, count_terms, words_in


def naive_terms(text, letters):
    words = words_in(text)
    terms = [("word", word) for word in words] + list(pairwise(words))
    padded = f" {text.lower().replace(',', ' ')} "
    for size in (3, 4) if letters else ():
        terms += [padded[start : start + size] for start in range(len(padded) - size + 1)]
    return Counter(terms)


def target_of(rng, n):
    return Target(rng.normal(size=n), rng.uniform(0.5, 2, n), rng.permutation(n) % N_FOLDS)


def random_texts(rng, n):
    return [
        " ".join(f"w{chr(97 + k % 26)}{chr(97 + k // 26)}" for k in row)
        for row in rng.integers(600, size=(n, 20))
    ]


def test_words_in_several_scripts():
    assert words_in("Café, CAFE\u0301! 很好 2nd") == ["café", "café", "!", "很", "好", "2nd"]


@given(st.lists(st.text("abA1é好! ,", max_size=12), min_size=1, max_size=6), st.booleans())
def test_terms_are_counted_as_a_loop_counts_them(cells, letters):
    found, expected = defaultdict(dict), defaultdict(dict)
    for part in count_terms(cells, Terms(runs=(3, 4) if letters else ())):
        for owner, term, size in zip(*(each.tolist() for each in part), strict=True):
            found[term][owner] = size
    for owner, cell in enumerate(cells):
        for term, size in naive_terms(cell, letters).items():
            expected[term][owner] = size
    # A hash stands for its term, so each is known by its counts in the texts.
    first, second = (sorted(list(n.items()) for n in each.values()) for each in (found, expected))
    assert first == second


def test_the_ridge_equals_a_direct_solve_for_each_fold(rng):
    X, target = rng.random((80, 30)) * (rng.random((80, 30)) < 0.2), target_of(rng, 80)
    y, solved = target.responses(1)[:, 0], []
    for fold in range(N_FOLDS):
        rest = target.folds != fold
        solved.append(Ridge(texts._RIDGE).fit(X[rest], y[rest], target.weights[rest]).coef_)
    by_fold = X @ np.transpose(solved)
    by_fold += by_fold.mean() - by_fold.mean(axis=0)
    weights, scores = texts._ridge([csr_array(X[:, :10]), csr_array(X[:, 10:])], target)
    assert_allclose(np.vstack(weights)[:, 0], np.mean(solved, axis=0), atol=0.01)
    assert_allclose(scores[:, 0], by_fold[np.arange(80), target.folds], atol=0.01)


@pytest.mark.parametrize("columns", [(0,), (0, 1)])
def test_category_means_equal_a_loop(columns, rng):
    cells, target = rng.integers([30, 2], size=(200, 2)).astype(str), target_of(rng, 200)
    values = [Categories.of(each, each) for each in cells.T.tolist()]
    y, w = target.responses(1)[:, 0], target.weights

    def mean(row, among):
        category = (cells[:, columns] == cells[row, columns]).all(axis=1)
        same = category & among  # all its rows count to keep a category, as they do for a new row
        return w[same] @ y[same] / (w[same].sum() + 3) if category.sum() >= 3 else 0

    held_out = np.array([mean(row, target.folds != target.folds[row]) for row in range(200)])
    scale = 1 / (len(columns) * max(held_out.var(), 0.05) ** 0.5)
    feature, own = CategoryMeans.learned(columns, values, target)
    assert_allclose(own[:, 0], scale * held_out, atol=1e-9)
    assert_allclose(feature(values)[:, 0], [scale * mean(n, True) for n in range(200)], atol=1e-6)


def test_folds_keep_groups_and_copies_together(rng):
    frame, y = pd.DataFrame({"text": random_texts(rng, 60)}), rng.normal(size=60)
    rows = read_frame(pd.concat([frame, frame]), None)
    folds = learning._target(rows, np.tile(y, 2), None, np.arange(120) // 2).folds
    assert (folds[:60] == folds[60:]).all() and (folds[::2] == folds[1::2]).all()
    assert len(set(folds)) == N_FOLDS


def test_shuffled_labels_stay_at_chance(rng):
    shops, y = rng.integers(60, size=(2, 600)).astype(str), rng.integers(2, size=600)
    frame = pd.DataFrame({"text": random_texts(rng, 600), "shop_id": shops[0], "car_id": shops[1]})
    learner = nf.RCA()
    honest = learner.fit_transform(frame, y)
    scores = (
        cross_val_score(LogisticRegression(), Z, y).mean()
        for Z in (honest, learner.transform(frame))
    )
    assert next(scores) < 0.57 and next(scores) > 0.8
