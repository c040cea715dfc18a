import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.metrics import confusion_matrix
from sklearn.neighbors import KNeighborsClassifier

import nearfar as nf
from nearfar.plot.checks import reliability
from nearfar.plot.drawing import draw_stretch

X, y = load_wine(return_X_y=True)
OF_ROWS = ["projection", "score_by_dimension", "pair_distances", "confused_classes"]


@pytest.fixture
def ax():
    return Figure(figsize=(7, 4), layout="constrained").add_subplot()


def points(ax):
    return np.vstack([line.get_xydata() for line in ax.lines])


def test_the_projection_of_a_flat_metric_keeps_its_distances(ax):
    model = nf.LFDA(n_components=2).fit(X, y)
    drawn = points(nf.plot.projection(model, X, y, ax=ax))
    np.testing.assert_allclose(np.sort(pdist(drawn)), np.sort(pdist(model.transform(X))), atol=1e-9)


def test_the_projection_shows_the_largest_classes(ax, rng):
    labels = np.repeat(np.arange(20), np.arange(1, 21))
    legend = nf.plot.projection(None, rng.normal(size=(210, 3)), labels, ax=ax).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == [str(n) for n in range(12, 20)]
    assert legend.get_title().get_text() == "8 of 20 classes"


def test_a_target_colours_the_projection_and_pairs_are_joined(ax):
    nf.plot.projection(None, X, X[:, 0], ax=ax)
    assert sorted(ax.collections[0].get_array()) == sorted(X[:, 0])
    pairs = nf.Pairs([[0, 1], [1, 2]], [True, False], n_samples=3)
    ends = nf.plot.projection(None, [[0, 0], [3, 4], [9, 9]], pairs, ax=ax).lines[-1].get_xydata()
    assert pdist(ends[:2]) == pytest.approx([5])


@pytest.mark.parametrize("plain", [True, False])
def test_scores_by_dimension_agree_with_scikit_learn(ax, plain):
    model = (PCA() if plain else nf.RCA()).fit(X[::2], y[::2])
    nf.plot.score_by_dimension(None if plain else model, X[1::2], y[1::2], X[::2], y[::2], ax=ax)
    assert points(ax)[-1, 0] == 13
    for kept, score in points(ax):
        Z = model.transform(X)[:, : int(kept)]
        classifier = KNeighborsClassifier(1).fit(Z[::2], y[::2])
        assert score == pytest.approx(classifier.score(Z[1::2], y[1::2]))


def test_a_correlation_is_not_shown_in_percent(ax):
    ratings = nf.Ratings([[0, 1], [0, 70], [0, 170], [70, 170]], [4, 2, 1, 3], n_samples=len(X))
    nf.plot.score_by_dimension(None, X, ratings, ax=ax)
    assert ax.get_ylabel() == "spearman"
    assert not any("%" in label.get_text() for label in ax.get_yticklabels())


def test_confusions_agree_with_scikit_learn(ax):
    counts = confusion_matrix(y[1::2], KNeighborsClassifier(1).fit(X[::2], y[::2]).predict(X[1::2]))
    nf.plot.confused_classes(None, X[1::2], y[1::2], X[::2], y[::2], ax=ax)
    for name, bar in zip(ax.get_yticklabels(), ax.patches, strict=True):
        one, other = map(int, name.get_text().split(" ↔ "))
        assert bar.get_width() == counts[one, other] + counts[other, one]
    assert len(ax.patches) == 3


def test_pair_distances_are_the_metrics(ax):
    pairs = nf.Pairs([[0, 1], [0, 2]], [True, False], n_samples=3)
    nf.plot.pair_distances(nf.Metric([[2.0]]), [[0], [1], [5]], pairs, ax=ax)
    for patch, distance in zip(ax.patches[::2], (2, 10), strict=True):
        shares, edges, _ = patch.get_data()
        assert edges[shares.argmax()] <= distance < edges[shares.argmax() + 1]


def test_only_the_largest_of_many_columns_are_named(ax):
    nf.plot.column_importance(nf.Metric(np.diag(np.arange(384.0))), np.eye(384), ax=ax)
    assert [name.get_text() for name in ax.get_yticklabels()][:2] == ["x383", "x382"]
    assert len(ax.patches) == 12


@pytest.mark.filterwarnings("ignore:Glyph", "error:constrained_layout")
@pytest.mark.parametrize("name", ["projection", "confused_classes", "column_importance"])
def test_names_stay_text(name, ax, rng):
    names = ["<script>", "$x^$", "_hidden", "日本語", "w" * 199 + "z"]
    frame = pd.DataFrame(rng.normal(size=(100, 5)), columns=names)
    labels = () if name == "column_importance" else (names * 20,)
    getattr(nf.plot, name)(
        nf.Metric(np.eye(5)), frame, *labels, ax=ax
    ).figure.draw_without_rendering()
    texts = ax.get_legend().get_texts() if name == "projection" else ax.get_yticklabels()
    written = " ".join(text.get_text() for text in texts)
    assert all(each in written for each in [*names[:4], "w…w", "wz"])


@pytest.mark.parametrize("weight", [0, 1])
@pytest.mark.parametrize("name", OF_ROWS)
def test_one_dimensional_and_zero_metrics(name, weight, ax):
    getattr(nf.plot, name)(nf.Metric(np.full((1, 13), weight)), X, y, ax=ax)
    ax.figure.draw_without_rendering()
    assert ax.has_data()


@pytest.mark.parametrize("name", OF_ROWS)
def test_bad_arguments_are_named(name):
    with pytest.raises(ValueError, match="one entry for each of the 178 rows"):
        getattr(nf.plot, name)(None, X, y[:5])
    with pytest.raises(TypeError, match="fitted learner or a Metric; got PCA"):
        getattr(nf.plot, name)(PCA(), X, y)
    with pytest.raises(ValueError, match="No row has a label"):
        getattr(nf.plot, name)(None, X, [None] * len(X))


def test_an_outlier_does_not_squeeze_the_projection(ax, rng):
    rows = rng.normal(size=(100, 3))
    rows[0] = 1e6
    assert np.ptp(points(nf.plot.projection(None, rows, np.arange(100) % 2, ax=ax))) < 12


def test_a_linear_metric_stretches_a_column_evenly(ax):
    metric = nf.Metric([[3, 0], [4, 0.001]])
    values, travelled = points(nf.plot.column_stretch(metric, X[:, :2], ax=ax)).T
    usual = np.sqrt(np.mean(pdist(metric.transform(X[:, :2])) ** 2))
    np.testing.assert_allclose(travelled, 5 * (values - values[0]) / usual, rtol=0.01)
    with pytest.raises(ValueError, match="no column 'x7'"):
        nf.plot.column_stretch(metric, X[:, :2], "x7")


def test_categories_are_as_far_from_the_commonest_as_the_metric_says(ax):
    frame = pd.DataFrame({"size": X[:, 0], "$kind$": np.array(["a", "B", "c"])[y]})
    metric = nf.Covariance().fit(frame).metric_
    nf.plot.column_stretch(metric, frame, "$kind$", ax=ax)
    names = [label.get_text() for label in ax.get_yticklabels()]
    Z = metric.transform(pd.DataFrame({"size": 13.0, "$kind$": names}))
    usual = np.sqrt(np.mean(pdist(metric.transform(frame)) ** 2))
    assert names[0] == "B"
    widths = [bar.get_width() for bar in ax.patches]
    np.testing.assert_allclose(widths, np.linalg.norm(Z - Z[0], axis=1) / usual, rtol=0.01)


def test_a_rare_class_fills_several_bins(rng):
    chances = rng.beta(0.1, 5, 20_000)
    bins = reliability(chances, rng.random(20_000) < chances)
    assert np.sum(bins.predicted > chances.mean()) >= 5
    assert np.mean((bins.low <= bins.predicted) & (bins.predicted <= bins.high)) > 0.7


def test_a_regressors_pictures_show_its_own_numbers():
    rows, target = X[:, 1:], X[:, 0]
    model = nf.NeighborRegressor(metric=nf.Covariance()).fit(rows[::2], target[::2])
    rows, target, axes = rows[1::2], target[1::2], Figure().subplots(3)
    error = np.sqrt(np.mean((model.predict(rows) - target) ** 2))
    nf.plot.prediction_errors({"ours": model}, rows, target, ax=axes[0])
    assert axes[0].patches[0].get_width() == pytest.approx(error)
    low, high = model.predict_interval(rows, 0.5).T
    inside = nf.plot.calibration(model, rows, target, coverage=0.5, ax=axes[1]).lines[0]
    assert sorted(inside.get_ydata()) == sorted(target[(low <= target) & (target <= high)])
    weights = [bar.get_width() for bar in nf.plot.nearest_cases(model, rows, 4, ax=axes[2]).patches]
    np.testing.assert_allclose(weights, model.explain(rows).weights[4, :5], atol=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("span", "unit", "step"),
    [(900, "D", 365), (60, "h", 1), (150, "m", 1 / 24), (150, "s", 1 / 1440)],
)
def test_dates_that_span_just_under_three_units_get_a_tick_for_each(ax, span, unit, step):
    dates = np.datetime64("2022-01-01T00:00:00") + np.array([0, span], f"timedelta64[{unit}]")
    draw_stretch(ax, dates, np.array([0.0, 1.0]))
    np.testing.assert_allclose(np.diff(ax.get_xticks()), [step, step], rtol=1e-6)
