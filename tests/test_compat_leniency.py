"""Unusual calls that metric-learn runs, and the warnings that it promises."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import check_set_params

from nearfar.compat import metric_learn as ml

pytestmark = pytest.mark.filterwarnings("error")

X, y = (part[::3] for part in load_iris(return_X_y=True))
DRAWN = ml.Constraints(y).positive_negative_pairs(30, random_state=0)
PAIRS, SIGNS = ml.constraints.wrap_pairs(X, DRAWN)
TUPLES = {
    **dict.fromkeys(["ITML", "MMC", "SDML"], (PAIRS, SIGNS)),
    "SCML": (X[ml.Constraints(y).generate_knntriplets(X, 1, 2)],),
    "LSML": (X[np.column_stack(DRAWN)],),
}
NAMES = [name for name in ml.__all__ if hasattr(getattr(ml, name), "fit")]
FROM_CLASSES = sorted(set(NAMES) - set(TUPLES) - {"Covariance", "MLKR", "RCA"})
COUNTS = {"n_components": 2, "k": 2, "n_chunks": 15, "n_constraints": 40, "n_basis": 8}


def make(name, **options):
    kind = getattr(ml, name)
    usual = {"random_state": 0, "balance_param": 1e-4, "n_chunks": 15}
    return kind(**{k: v for k, v in usual.items() if k in kind().get_params()} | options)


def learned(name, *given, **options):
    learner = make(name, **options).fit(*given or TUPLES.get(name, (X, y)))
    return learner.get_mahalanobis_matrix()


@pytest.mark.parametrize("name", NAMES)
def test_numbers_of_other_types_give_the_same_fit(name):
    numbers = {
        key: COUNTS.get(key, value)
        for key, value in make(name).get_params().items()
        if key in COUNTS or type(value) in (int, float)
    }
    numbers.pop("random_state", None)
    expected = learned(name, **numbers)
    for convert in float, np.array:
        given = {key: convert(value) for key, value in numbers.items()}
        assert_array_equal(learned(name, **given), expected)


@pytest.mark.parametrize(
    ("name", "parameter", "loose", "strict"),
    [
        ("MMC", "diagonal", 1, True),
        ("MMC_Supervised", "diagonal", "yes", True),
        ("MMC", "diagonal", None, False),
        ("MMC", "diagonal_c", None, 1),
        ("LFDA", "k", 2.7, 2),
        ("RCA_Supervised", "n_chunks", 9.5, 10),
        ("NCA", "n_components", True, 1),
        ("NCA", "max_iter", np.inf, 100),
        ("SCML", "random_state", True, 1),
    ],
)
def test_loose_values(name, parameter, loose, strict):
    assert_array_equal(learned(name, **{parameter: loose}), learned(name, **{parameter: strict}))


@pytest.mark.parametrize("value", [2.5, np.nan, np.inf, "2", np.array([2, 2])], ids=repr)
def test_other_values_are_not_counts(value):
    with pytest.raises(ValueError, match="n_components must be"):
        learned("NCA", n_components=value)


@pytest.mark.parametrize("name", [name for name in NAMES if hasattr(make(name), "verbose")])
def test_verbose_is_any_truth_value(name, capsys):
    for value in None, "yes", -1:
        learned(name, verbose=value)
        assert bool(capsys.readouterr().err) == bool(value)


@pytest.mark.parametrize("name", FROM_CLASSES)
def test_fractions_are_classes(name):
    assert_array_equal(learned(name, X, y / 4 + 0.5), learned(name, X, y))


def test_a_negative_fraction_is_no_label():
    assert_array_equal(ml.Constraints([-0.5, 0.5, -0.5, 0.5]).chunks(1.0), [-1, 0, -1, 0])


@pytest.mark.parametrize("name", ["NCA", "MLKR", "LFDA"])
def test_one_class_keeps_the_start(name):
    with pytest.warns(UserWarning, match="nothing to learn|one class"):
        assert_array_equal(learned(name, X, np.ones(len(X))), np.eye(4))


@pytest.mark.parametrize(("sign", "bound"), [(1, 4), (-1, 64)])
def test_one_kind_of_pair_by_hand(sign, bound):
    # With r = 16 / bound, m - log m + rm - log rm is least at 2 / (1 + r).
    pairs = [[[0, 7], [4, 7]]]
    learner = ml.ITML().fit(pairs, [sign], bounds=[4, 64])
    expected = np.diag([2 / (1 + 16 / bound), 1])
    assert_allclose(learner.get_mahalanobis_matrix(), expected, atol=0.02)
    assert_array_equal(learner.predict(pairs), [sign])
    expected = np.diag([1 / (1 + sign * 0.16), 1])
    assert_allclose(learned("SDML", pairs, [sign], balance_param=0.01), expected, atol=1e-3)


def test_itml_without_slack_weight_is_its_prior():
    assert_allclose(learned("ITML", gamma=0), np.eye(4), atol=1e-9)


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.coo_array])
def test_sparse_points(kind):
    learner = make("LFDA").fit(X, y)
    mapped = learner.transform(kind(X))
    assert type(mapped) is np.ndarray
    assert_allclose(mapped, learner.transform(X))
    rows = np.arange(len(X))
    assert_allclose(make("LFDA", preprocessor=kind(X)).fit_transform(rows, y), mapped)
    with pytest.raises(ValueError, match="NaN"):
        learner.transform(kind(X * np.nan))


def test_an_array_becomes_an_array_indexer():
    indexer = make("Covariance", preprocessor=X.tolist()).fit(X).preprocessor_
    assert isinstance(indexer, ml.base_metric.ArrayIndexer)
    assert_array_equal(indexer.X, X)
    assert_array_equal(indexer(y == 1), X[y == 1])


def test_thresholds():
    learner = make("ITML").fit(PAIRS, SIGNS)
    for value in np.array(0.5), np.float32(0.5), "0.5":
        assert learner.set_threshold(value).threshold_ == 0.5
    for value in None, "near", np.nan, [1, 2]:
        with pytest.raises(ValueError, match="threshold must be"):
            learner.set_threshold(value)
    for sign in 1, -1:
        learner.calibrate_threshold(PAIRS, np.full(len(PAIRS), sign))
        assert (learner.predict(PAIRS) == sign).all()


@pytest.mark.parametrize("name", NAMES)
def test_set_params_passes_scikit_learns_check(name):
    check_set_params(name, getattr(ml, name)())


@pytest.mark.parametrize("name", ["ITML_Supervised", "RCA_Supervised", "SCML"])
def test_numpys_global_seed_makes_a_fit_repeat(name):
    state, fits = np.random.get_state(), []  # noqa: NPY002
    for seed, random_state in (0, None), (0, np.random), (1, None):
        np.random.seed(seed)  # noqa: NPY002
        fits.append(learned(name, random_state=random_state))
    np.random.set_state(state)  # noqa: NPY002
    assert_array_equal(fits[0], fits[1])
    assert not np.allclose(fits[0], fits[2])


def test_sdml_lowers_its_default_balance():
    with pytest.warns(UserWarning, match="lowered to") as caught:
        learner = ml.SDML_Supervised(random_state=0).fit(X, y)
    named = float(str(caught[0].message).split("lowered to ")[1].split(";")[0])
    expected = learned("SDML_Supervised", balance_param=named)
    assert_allclose(learner.get_mahalanobis_matrix(), expected, rtol=0.05, atol=0.01)
    assert learner.balance_param == 0.5


def accuracy(name, unit, **options):
    """Of 3-NN on new rows, where one column of ten tells the classes apart."""
    classes = np.arange(120) % 3
    train, test = unit * np.random.default_rng(0).normal(0, 2, (2, 120, 10))
    train[:, 0], test[:, 0] = (rows[:, 0] / 2 + 4 * unit * classes for rows in (train, test))
    learner = make(name, **options).fit(train, classes)
    voter = KNeighborsClassifier(3).fit(learner.transform(train), classes)
    return voter.score(learner.transform(test), classes)


@pytest.mark.parametrize(
    ("name", "unit", "options"),
    [
        *((name, unit, {}) for name in ("NCA", "MLKR") for unit in (1e-4, 1e4)),
        ("ITML_Supervised", 1e4, {}),
        ("ITML_Supervised", 1e-4, {"prior": "covariance"}),
    ],
)
def test_accuracy_holds_in_other_units(name, unit, options):
    assert accuracy(name, unit, **options) > 0.94


@pytest.mark.parametrize(
    ("call", "category", "words"),
    [
        (lambda: ml.Constraints([0, 0, 1]).positive_negative_pairs(9), UserWarning, "only 2 sim"),
        (lambda: learned("MMC_Supervised", n_constraints=900), UserWarning, "of the 900"),
        (lambda: ml.Constraints(y).generate_knntriplets(X, 16, 1), UserWarning, "k_genuine=16"),
        (lambda: ml.Constraints(y).generate_knntriplets(X, 1, 34), UserWarning, "k_impostor=34"),
        (lambda: learned("SCML_Supervised", k_genuine=16), UserWarning, "k_genuine=16"),
        (lambda: learned("RCA_Supervised", n_chunks=2), UserWarning, "regularised"),
        (
            lambda: learned("MMC", PAIRS[..., [0, 0, 1]], SIGNS, init="covariance"),
            UserWarning,
            "pseudo-inverse",
        ),
        (lambda: learned("ITML", PAIRS * 1e-4, SIGNS), UserWarning, "Scale X"),
        (lambda: ml.SDML().fit(PAIRS * 1e-4, SIGNS), UserWarning, "Scale X"),
        (lambda: learned("LSML_Supervised", X * 1e-4, y), UserWarning, "Scale X"),
        (lambda: learned("NCA", X * 1e4, y, init=np.eye(4)), UserWarning, "Scale init"),
        (lambda: learned("MLKR", X * 1e-4, y, init=np.eye(4)), UserWarning, "Scale init"),
    ],
)
def test_warnings_name_the_callers_line(call, category, words):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call()
    (warning,) = caught
    assert words in str(warning.message)
    assert (warning.category, warning.filename) == (category, __file__)


def test_just_enough_neighbours_give_no_warning():
    assert len(ml.Constraints(y).generate_knntriplets(X, 15.0, 33.0)) == 50 * 15 * 33
