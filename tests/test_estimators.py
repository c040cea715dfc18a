"""The interface that every exported learner shares."""

import _thread
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import (
    LEARNERS,
    assert_same_distances,
    base_data,
    constraints_for,
    random_pairs,
    require_linear,
    require_parameter,
)
from threadpoolctl import threadpool_info, threadpool_limits

import nearfar as nf
from nearfar.solvers.monitor import Monitor

X, y = base_data()


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


@pytest.mark.filterwarnings("ignore:.*learned the zero metric")  # the checks' labels are noise
@parametrize_with_checks([method() for method in LEARNERS.values()])
@pytest.mark.usefixtures("hurried")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_fitted_interface(learner):
    with pytest.raises(NotFittedError):
        learner.get_mahalanobis_matrix()
    mapped = learner.fit_transform(X, y)
    numbers = learner.encoder_.transform(X) if learner._needs.curves else X
    np.testing.assert_allclose(mapped, (numbers - learner.center_) @ learner.components_.T)
    np.testing.assert_allclose(
        learner.get_mahalanobis_matrix(), learner.components_.T @ learner.components_
    )
    assert np.all(np.diff(mapped.var(axis=0)) <= 1e-9)
    assert not hasattr(learner, "predict")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(learner)).transform(X), mapped)


def test_every_parameter_is_documented_and_checked(learner):
    for name in learner.get_params():
        assert f"\n{name} : " in type(learner).__doc__
        if name != "unlabeled":
            with pytest.raises((ValueError, TypeError), match=name):
                clone(learner).set_params(**{name: "nonsense"}).fit(X, y)


@pytest.mark.parametrize("limit", [1, 2, 50])
def test_n_components_is_an_upper_limit(learner, limit):
    assert 1 <= len(learner.set_params(n_components=limit).fit(X, y).components_) <= limit


def test_scale_options(learner):
    require_linear(learner)
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    expected = clone(learner).set_params(scale="columns").fit_transform(X, y)
    as_given = clone(learner).set_params(scale=None).fit(standard + 2, y)
    assert not as_given.center_.any()
    assert_same_distances(as_given.transform(standard), expected)
    assert_same_distances(
        learner.set_params(scale="global").fit_transform(50 * standard, y), expected
    )


def test_calibrated_threshold(learner):
    pairs = random_pairs(y, 400, seed=1)
    A, B = X[pairs.indices.T]
    learner.fit(X, y).calibrate_threshold(A, B, pairs.similar)
    assert learner.metric_.squared_threshold == learner.squared_threshold_ > 0
    assert np.mean(learner.predict_pairs(A, B) == pairs.similar) > np.mean(~pairs.similar)


def test_constraints_teach_the_informative_column(learner):
    learner.fit(X, constraints=constraints_for(learner, y))
    weights = np.diag(learner.get_mahalanobis_matrix()) * X.var(axis=0)
    assert weights[0] > 2 * weights[1:].max()


def test_unusable_constraints_list_the_usable_kinds(learner):
    with pytest.raises(ValueError, match="It takes: "):
        learner.fit(X, constraints=[[0, 1]])


@pytest.mark.parametrize("with_constraints", [False, True])
def test_grid_search_in_processes(learner, with_constraints):
    pipeline = Pipeline([("metric", learner), ("knn", KNeighborsClassifier(3))])
    search = GridSearchCV(
        pipeline, {"metric__n_components": [2, 5]}, cv=2, n_jobs=2, error_score="raise"
    )
    options = {"metric__constraints": constraints_for(learner, y)} if with_constraints else {}
    assert search.fit(X, y, **options).best_score_ > 0.6


def test_cross_validation_slices_constraints(learner):
    constraints, folds = constraints_for(learner, y), KFold(2, shuffle=True, random_state=0)
    fits = cross_validate(
        learner,
        X,
        cv=folds,
        params={"constraints": constraints},
        scoring=lambda *_: 0,
        return_estimator=True,
    )["estimator"]
    for fit, (rows, _) in zip(fits, folds.split(X), strict=True):
        expected = learner.fit(X[rows], constraints=constraints[rows]).components_
        np.testing.assert_array_equal(fit.components_, expected)


def test_two_threads_at_once(learner):
    rows, labels = base_data(700)
    expected = clone(learner).fit(rows, labels).components_
    with ThreadPoolExecutor(2) as pool:
        before = blas_threads()
        for fit in pool.map(lambda _: clone(learner).fit(rows, labels), range(2)):
            np.testing.assert_array_equal(fit.components_, expected)
        assert blas_threads() == before


def test_interrupt_stops_the_fit_and_restores_blas(learner, monkeypatch, request):
    require_parameter(learner, "max_iter")
    # A shell starts background jobs with Ctrl-C ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    record = Monitor.record

    def interrupt(*arguments):
        _thread.interrupt_main()
        return record(*arguments)

    monkeypatch.setattr(Monitor, "record", interrupt)
    with threadpool_limits(2):
        before = blas_threads()
        with pytest.raises(KeyboardInterrupt):
            learner.fit(*base_data(700))
        assert blas_threads() == before
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("nearfar")]
    assert not hasattr(learner, "metric_")


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_time": 1e-9}])
def test_early_stop_says_what_to_change(learner, limit):
    require_parameter(learner, "max_iter")
    with pytest.warns(ConvergenceWarning, match=f"Raise {next(iter(limit))}") as caught:
        learner.set_params(tol=1e-9, **limit).fit(X, y)
    assert caught[0].filename == __file__
    assert not learner.converged_
    assert np.isfinite(learner.components_).all()


def test_history_and_progress(learner, capsys):
    require_parameter(learner, "max_iter")
    learner.fit(X, y)
    assert capsys.readouterr() == ("", "")
    assert learner.history_.shape == (learner.n_iter_,)
    assert learner.history_[-1] == learner.objective_
    learner.set_params(verbose=1).fit(X, y)
    assert "converged" in capsys.readouterr().err


def test_warm_start(learner):
    require_parameter(learner, "warm_start")
    learner.set_params(warm_start=True).fit(X, y)
    iterations, objective = learner.n_iter_, learner.objective_
    learner.fit(X, y)
    # Contrastive's cold start is already the answer here; its own file tests its warm start.
    assert learner.n_iter_ < iterations + isinstance(learner, nf.Contrastive)
    assert learner.objective_ <= objective + 2e-3 * abs(objective)
    with pytest.raises(ValueError, match="warm_start needs the 5 columns"):
        learner.fit(X[:, :3], y)


@pytest.mark.parametrize("failure", [ConvergenceWarning, KeyboardInterrupt])
@pytest.mark.filterwarnings("error")
def test_a_failed_fit_leaves_the_learner_as_it_was(learner, failure, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    learner.fit(X, y)
    if failure is KeyboardInterrupt:
        monkeypatch.setattr("nearfar.fitting.result.Metric", interrupt)  # once the method has run
    else:
        require_parameter(learner, "max_iter")
        learner.set_params(max_iter=1, tol=1e-9)
    before = pickle.dumps(learner)
    streams = hasattr(learner, "partial_fit") and failure is KeyboardInterrupt
    for refit in [learner.fit, learner.partial_fit] if streams else [learner.fit]:
        with pytest.raises(failure):
            refit(*base_data(90, seed=3))
        assert pickle.dumps(learner) == before


def test_no_method_has_more_than_three_classes_above_it(learner):
    assert (
        sum(
            each.__module__.startswith("nearfar") and each.__name__ != "Stored"
            for each in type(learner).__mro__[1:]
        )
        <= 3
    )
