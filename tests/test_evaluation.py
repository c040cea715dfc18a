import numpy as np
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, KFold, check_cv
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import base_data, random_pairs

import nearfar as nf
from nearfar import evaluation
from nearfar.supervision import Labels

X, y = base_data(240)
NOISY = np.c_[X, 3 * np.random.default_rng(1).normal(size=(240, 15))]


def test_compare_finds_a_real_gain_on_the_given_splits():
    folds = KFold(5, shuffle=True, random_state=0)
    found = evaluation.compare(
        {"ours": nf.LLML(), "pca": PCA()}, NOISY, y, cv=folds, scoring="precision_at_1"
    )
    expected = []
    for training, test in folds.split(NOISY):
        Z = nf.LLML().fit(NOISY[training], y[training]).transform(NOISY)
        expected.append(
            KNeighborsClassifier(1).fit(Z[training], y[training]).score(Z[test], y[test])
        )
    assert found.results["ours"]["score"] == pytest.approx(np.mean(expected))
    assert [name for name, row in found.results.items() if row["better"]] == ["ours"]
    assert "better" in str(found).splitlines()[3]


@pytest.mark.parametrize("seed", range(4))
def test_compare_reports_no_gain_on_shuffled_labels(seed):
    shuffled = np.random.default_rng(seed).permutation(y)
    found = evaluation.compare([nf.NCA(), nf.RCA()], NOISY, shuffled)
    assert not any(row["better"] for row in found.results.values())


def test_groups_stop_repeated_rows_from_leaking(rng):
    rows, labels = np.repeat(rng.normal(size=(60, 4)), 4, axis=0), np.repeat(np.arange(60) % 2, 4)
    rows += 0.01 * rng.normal(size=rows.shape)  # exact copies are held out together anyway
    leaked, honest = (
        evaluation.compare([], rows, labels, groups=groups).results["plain"]["score"]
        for groups in (None, np.repeat(np.arange(60), 4))
    )
    assert leaked > 0.9 > 0.65 > honest


def test_compare_with_constraints_and_with_targets():
    pairs = random_pairs(y, 3000)
    found = evaluation.compare([nf.LLML()], NOISY, constraints=pairs)
    assert (found.scoring, found.results["LLML()"]["better"]) == ("pair_auc", True)
    found = evaluation.compare([nf.MLKR()], NOISY, X[:, 1])
    assert (found.scoring, found.results["MLKR()"]["better"]) == ("knn_r2", True)


def test_grid_search_over_constraints():
    search = GridSearchCV(
        nf.LLML(),
        {"bound": [1e-3, 3]},
        scoring=evaluation.scorer("pair_auc"),
        cv=evaluation.ConstraintKFold(3),
        error_score="raise",
    )
    assert search.fit(NOISY, random_pairs(y, 2000)).best_score_ > 0.85


def test_constraint_folds_share_no_row_and_keep_separate_pairs_whole(rng):
    pairs = nf.Pairs(rng.permutation(240).reshape(-1, 2), np.arange(120) % 2, n_samples=240)
    for training, test in evaluation.ConstraintKFold(4).split(X, pairs):
        assert sorted([*training, *test]) == list(range(240))
        assert (len(pairs[training].indices), len(pairs[test].indices)) == (90, 30)


def test_class_folds_hold_out_whole_classes(rng):
    labels = np.arange(240) % 12
    rows = rng.normal(size=(12, 3))[labels] * 9 + rng.normal(size=(240, 3))
    splitter = evaluation.ClassKFold(3)
    held_out = [
        set(labels[test]) - set(labels[rest]) for rest, test in splitter.split(rows, labels)
    ]
    assert sorted(label for part in held_out for label in part) == list(range(12))
    assert evaluation.compare([], rows, labels, cv=splitter).results["plain"]["score"] > 0.9
    with pytest.raises(ValueError, match="need 6 classes"):
        list(splitter.split(X, y))


def test_importance_does_not_depend_on_units():
    units, learner = np.array([1e-4, 1, 1e5, 3, 7]), nf.LLML()
    shares = evaluation.column_importance(clone(learner).fit(X, y), X)
    assert shares[0] > 0.9
    converted = evaluation.column_importance(learner.fit(X * units, y).metric_, X * units)
    np.testing.assert_allclose(converted, shares, atol=1e-4)


def test_many_classes_of_one_row_stay_classes(rng):
    labels = np.r_[np.arange(120) % 20, 20:80]
    rows = rng.normal(size=(80, 4))[labels] * 3 + rng.normal(size=(180, 4))

    class Checked(nf.AutoMetric):
        def _learn(self, task, previous):
            assert isinstance(task.supervision, Labels)
            return super()._learn(task, previous)

    found = evaluation.compare({"rca": nf.RCA(), "auto": Checked(max_time=0.2)}, rows, labels)
    assert found.results["rca"]["score"] > 0.4


@pytest.mark.parametrize("told", ["constraints", "unlabeled"])
def test_a_pipeline_is_compared_as_its_learner_is(told):
    learner, given = nf.LLML(), {"constraints": random_pairs(y, 2000)}
    if told == "unlabeled":
        learner, given = nf.LLML(unlabeled=-1), {"y": np.where(np.arange(240) % 2, -1, y)}
    nested = make_pipeline(StandardScaler(), make_pipeline("passthrough", learner))
    bare, piped = (
        evaluation.compare({"it": each}, NOISY, **given).results["it"]["score"]
        for each in (learner, nested)
    )
    assert piped == pytest.approx(bare, abs=0.005)
    assert bare > 0.8


def test_folds_may_be_masks_and_steps_frozen_or_unsupervised():
    odd = np.arange(240) % 2 == 1
    steps = FrozenEstimator(nf.RCA().fit(X, y)), nf.Covariance(), nf.LLML()
    options = {"cv": check_cv([(odd, ~odd), (~odd, odd)]), "constraints": random_pairs(y, 900)}
    found = evaluation.compare({"it": make_pipeline(*steps)}, X, y, **options)
    assert found.results["it"]["score"] > 0.8
