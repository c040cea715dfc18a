"""Scripts written for metric-learn's documented interface, with only the import changed."""

import importlib
import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.cluster import DBSCAN
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.metrics import fbeta_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from nearfar.compat import metric_learn
from nearfar.compat.metric_learn.constraints import Constraints, wrap_pairs
from nearfar.compat.metric_learn.exceptions import NonPSDError, PreprocessorError

X, y = load_iris(return_X_y=True)
DRAWN = Constraints(y).positive_negative_pairs(60, random_state=0)
PAIRS, SIGNS = wrap_pairs(np.arange(len(X)), DRAWN)
TUPLES = {
    **dict.fromkeys(["ITML", "MMC", "SDML"], (PAIRS, SIGNS)),
    "SCML": (Constraints(y).generate_knntriplets(X, 1, 2),),
    "LSML": (np.column_stack(DRAWN),),
}
NAMES = [name for name in metric_learn.__all__ if hasattr(getattr(metric_learn, name), "fit")]


def make(name, **options):
    learner = getattr(metric_learn, name)(**options)
    wanted = {"random_state": 0, "balance_param": 1e-5, "n_chunks": 30}
    return learner.set_params(**{k: v for k, v in wanted.items() if k in learner.get_params()})


def rows_of_iris(indices):
    return X[indices]


@pytest.mark.parametrize("name", NAMES)
def test_points_and_indicators_give_one_model_that_survives_pickling(name):
    indices, *rest = TUPLES.get(name, (np.arange(len(X)), y))
    with pytest.raises(NotFittedError):
        make(name).transform(X)
    learner = make(name).fit(X[indices].tolist(), *rest)
    mapped, matrix = X @ learner.components_.T, learner.get_mahalanobis_matrix()
    assert learner.components_.shape == (4, 4) and learner.n_features_in_ == 4
    assert_allclose(learner.transform(X), mapped)
    differences = X[PAIRS[:, 0]] - X[PAIRS[:, 1]]
    distances = np.sqrt(np.sum(differences @ matrix * differences, axis=1))
    assert_allclose(learner.pair_distance(X[PAIRS]), distances, atol=1e-6)
    assert learner.get_metric()(*X[PAIRS[0]], squared=True) == pytest.approx(distances[0] ** 2)
    assert roc_auc_score(SIGNS, learner.pair_score(X[PAIRS])) > 0.7
    for preprocessor in X, rows_of_iris:
        other = clone(make(name, preprocessor=preprocessor)).fit(indices, *rest)
        other = pickle.loads(pickle.dumps(other))
        assert_allclose(other.transform(np.arange(len(X))), mapped)
        assert_allclose(other.pair_distance(PAIRS), distances, atol=1e-6)


@pytest.mark.parametrize("name", sorted(set(NAMES) - set(TUPLES)))
def test_pipeline(name):
    pipeline = make_pipeline(make(name), KNeighborsClassifier())
    assert cross_val_score(pipeline, X, y, cv=2, error_score="raise").mean() > 0.8


@pytest.mark.parametrize("name", TUPLES)
def test_grid_search_over_tuples(name):
    indices, *rest = TUPLES[name]
    grid = {"random_state": [0, 1]} if name == "SCML" else {"prior": ["identity", "covariance"]}
    grid = {"diagonal": [False, True]} if name == "MMC" else grid
    searches = [
        GridSearchCV(make(name, preprocessor=table), grid, cv=2, error_score="raise").fit(t, *rest)
        for table, t in [(X, indices), (None, X[indices])]
    ]
    assert searches[0].best_score_ == searches[1].best_score_ > 0.7
    assert_array_equal(searches[0].predict(indices), searches[1].predict(X[indices]))


@pytest.mark.parametrize("scoring", ["accuracy", "f1", "roc_auc", "average_precision"])
def test_named_scorers_on_pairs(scoring):
    scores = cross_val_score(make("ITML"), X[PAIRS], SIGNS, cv=2, scoring=scoring)
    assert scores.mean() > 0.85


@pytest.mark.filterwarnings("ignore")  # the checks' labels are noise, on very few rows
@pytest.mark.parametrize("name", sorted(set(NAMES) - {*TUPLES, "RCA"}))  # RCA's y is `chunks`
def test_scikit_learn_checks(name):
    quicker = {"SCML_Supervised": {"k_genuine": 1, "k_impostor": 1}, "LMNN": {"n_neighbors": 1}}
    check_estimator(getattr(metric_learn, name)(**quicker.get(name, {})))


def test_get_metric_on_plain_numbers():
    learner = make("Covariance").fit([[0], [2], [4]])
    assert learner.get_metric()(1, 7.0) == pytest.approx(3)
    learner.components_ = np.array([3.0])
    assert learner.get_metric()(1, 7.0, squared=True) == pytest.approx(18**2)


def test_get_metric_in_neighbours_and_clustering():
    learner = make("NCA").fit(X, y)
    metric, mapped, part = learner.get_metric(), learner.transform(X), slice(None, None, 3)
    learner.fit(X[::-1] ** 2, y)  # which must leave the function alone
    by_function = KNeighborsClassifier(metric=metric).fit(X[part], y[part]).predict(X)
    assert_array_equal(
        by_function, KNeighborsClassifier().fit(mapped[part], y[part]).predict(mapped)
    )
    radius = 0.2 * mapped.std(axis=0).max()
    clusters = DBSCAN(radius, metric=metric).fit_predict(X[part])
    assert_array_equal(clusters, DBSCAN(radius).fit_predict(mapped[part]))
    assert clusters.max() > 0


@pytest.mark.parametrize(
    "options",
    [
        {},
        *({"strategy": "f_beta", "beta": beta} for beta in (0, 0.5, 2)),
        *({"strategy": s, "min_rate": r} for s in ("max_tpr", "max_tnr") for r in (0, 0.9, 1)),
    ],
    ids=str,
)
def test_calibration_matches_trying_every_threshold(options):
    signs = np.where(np.arange(len(SIGNS)) % 7, SIGNS, -SIGNS)

    def merit(predicted):
        tpr, tnr = (np.mean(predicted[signs == sign] == sign) for sign in (1, -1))
        if "min_rate" in options:
            gained, kept = (tpr, tnr) if options["strategy"] == "max_tpr" else (tnr, tpr)
            return gained if kept >= options["min_rate"] else -1
        if "beta" in options:
            return fbeta_score(signs, predicted, beta=options["beta"], zero_division=0)
        return np.mean(predicted == signs)

    learner = make("ITML").fit(X[PAIRS], signs, calibration_params=options)
    distances = learner.pair_distance(X[PAIRS])
    best = max(merit(np.where(distances <= cut, 1, -1)) for cut in [-1, *distances])
    assert merit(learner.predict(X[PAIRS])) == pytest.approx(best)
    predicted = learner.set_threshold(distances[5]).predict(X[PAIRS])
    assert_array_equal(predicted == 1, distances <= distances[5])


def test_submodules_and_positional_parameters():
    assert len(NAMES) == 17
    for name in NAMES:
        short = name.removesuffix("_Supervised").lower()
        module = importlib.import_module(f"nearfar.compat.metric_learn.{short}")
        assert module is getattr(metric_learn, short)
        kind = getattr(module, name)
        assert issubclass(kind, metric_learn.base_metric.MahalanobisMixin)
        defaults = [p.default for p in inspect.signature(kind).parameters.values()]
        assert kind(*defaults).get_params() == kind().get_params()


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: make("ITML").fit(PAIRS, SIGNS), ValueError, "preprocessor"),
        (lambda: make("ITML").fit(X[PAIRS], SIGNS > 0), ValueError, "pair 60"),
        (lambda: make("ITML").fit(X[PAIRS], SIGNS[1:]), ValueError, "119 entries"),
        (lambda: make("ITML").fit(X[PAIRS] * np.nan, SIGNS), ValueError, "NaN"),
        (lambda: make("ITML", gamma=-1).fit(X[PAIRS], SIGNS), ValueError, "gamma"),
        (lambda: make("ITML", prior=-np.eye(4)).fit(X[PAIRS], SIGNS), NonPSDError, "semidefinite"),
        (lambda: make("LSML_Supervised", prior=np.ones((4, 4))).fit(X, y), ValueError, "singular"),
        (lambda: make("MMC", preprocessor=X).fit(PAIRS + 99, SIGNS), PreprocessorError, "Index"),
        (lambda: make("MMC").fit(X[PAIRS], SIGNS, {"strategy": "max_tpr"}), ValueError, "min_rate"),
        (lambda: make("SCML").fit(X[PAIRS]), ValueError, "n_tuples, 3"),
        (lambda: make("NCA", n_components=5).fit(X, y), ValueError, "only 4 columns"),
        (lambda: make("NCA", n_components=2, init=np.eye(4)).fit(X, y), ValueError, "4 rows"),
        (lambda: make("LFDA").fit(X, y).transform(X[:, :3]), ValueError, "3 features"),
        (lambda: make("Covariance").fit(X[[0, 0]]), ValueError, "identical"),
        (lambda: metric_learn.RCA_Supervised(n_chunks=76).fit(X, y), ValueError, "only 75 chunks"),
        (lambda: metric_learn.SDML_Supervised(0.4).fit(X, y), RuntimeError, "balance_param"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words) as caught:
        call()
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
