import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nearfar.scoring.threshold import choose_threshold


def score(strategy, same, similar):
    hits, false_matches = np.sum(same & similar), np.sum(same & ~similar)
    if strategy == "accuracy":
        return np.mean(same == similar)
    if strategy == "f_beta":
        return 5 * hits / (5 * hits + 4 * np.sum(~same & similar) + false_matches)
    return hits if false_matches <= 0.25 * np.sum(~similar) else -1


@pytest.mark.parametrize("strategy", ["accuracy", "f_beta", "false_match_rate"])
@given(st.lists(st.tuples(st.integers(0, 6), st.booleans()), max_size=25))
def test_no_other_threshold_scores_higher(strategy, pairs):
    distances, similar = map(np.array, zip(*pairs, (2, True), (3, False), strict=True))
    chosen = choose_threshold(distances.astype(float), similar, strategy, 2, 0.25)
    best = max(score(strategy, distances < cut, similar) for cut in range(8))
    assert score(strategy, distances < chosen, similar) == pytest.approx(best)


def test_needs_both_kinds():
    with pytest.raises(ValueError, match="both similar and dissimilar"):
        choose_threshold(np.ones(3), np.ones(3, bool), "accuracy", 1, 0.01)


@pytest.mark.parametrize("strategy", ["accuracy", "f_beta", "false_match_rate"])
@given(st.lists(st.tuples(st.integers(1, 6), st.booleans()), max_size=25))
def test_rounding_does_not_part_equal_distances(strategy, pairs):
    distances, similar = map(np.array, zip(*pairs, (2, True), (2, False), strict=True))
    exact = choose_threshold(distances.astype(float), similar, strategy, 2, 0.25)
    rounded = distances * np.where(similar, 1 - 1e-14, 1 + 1e-14)
    assert choose_threshold(rounded, similar, strategy, 2, 0.25) == pytest.approx(exact)
