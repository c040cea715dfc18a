"""The pictures of a predictor's report, for any fitted predictor."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nearfar.base.arrays import Floats, Rows
from nearfar.base.wording import count, quoted, show_value
from nearfar.metric import metric_of, read_rows
from nearfar.plot import checks, drawing, measures
from nearfar.plot.reasons import require_predictor
from nearfar.plot.stretch import stretches
from nearfar.supervision.labels import read_labels
from nearfar.supervision.reading import one_for_each_row
from nearfar.supervision.targets import read_targets

_MOST_CLASSES, _CASES = 4, 5


def prediction_errors(
    models: Mapping[str, Any], X: Rows, y: Any, *, ax: Axes | None = None
) -> Axes:
    """Plot each model's root mean squared error or, for classifiers, its root Brier score.

    Parameters
    ----------
    models : dict
        Fitted models by name, nearfar's or scikit-learn's. Classifiers need `predict_proba`.
    X : frame or array-like of shape (n_samples, n_features)
        Rows that no model was fitted on.
    y : array-like of shape (n_samples,)
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> models = {"nearfar": nf.NeighborClassifier(metric=nf.RCA()), "k-NN": KNeighborsClassifier()}
    >>> fitted = {name: model.fit(X[::2], y[::2]) for name, model in models.items()}
    >>> ax = nf.plot.prediction_errors(fitted, X[1::2], y[1::2])
    """
    if len(kinds := {hasattr(model, "classes_") for model in models.values()}) != 1:
        raise ValueError("models must be one or more fitted classifiers, or else regressors.")
    pairs = (_beside_truth(model, X, y)[:2] for model in models.values())
    errors = [float(np.sqrt(checks.squared_errors(*pair).mean())) for pair in pairs]
    ax, pattern = drawing.new_axes(ax), "{:,.0f}" if max(errors) >= 1000 else "{:.4g}"
    drawing.draw_bars(ax, [drawing.shortened(str(name)) for name in models], errors, pattern)
    ax.set_xlabel("Root Brier score" if kinds.pop() else "Root mean squared error")
    return ax


def column_stretch(
    model: Any, X: Rows, column: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot how far a row travels as one column rises, against that column's own values.

    The curve is steep where a small change counts for much. Categories are bars: the distance of
    each of the 7 commonest from the first. A distance of 1 is the root mean square of those
    between rows of X. Unit length, where the metric has it, is ignored.

    Parameters
    ----------
    model : fitted predictor, fitted learner or Metric
    X : frame or array-like of shape (n_samples, n_features)
        Typical rows.
    column : str, optional
        By default, the one with the largest share. An array's columns are x0, x1 and so on.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> learner = nf.RCA(encoder=nf.Encoder(curves=True)).fit(X, y)
    >>> ax = nf.plot.column_stretch(learner, X, "proline")
    """
    if not (found := stretches(metric_of(model), X, 1, column)):
        which = "" if column is None else f" {quoted(str(column))}"
        raise ValueError(f"The metric reads no column{which} of numbers or categories that varies.")
    [stretch], ax = found, drawing.new_axes(ax)
    title = drawing.shortened(stretch.column)
    if stretch.named:
        names = list(map(drawing.shortened, stretch.values))
        drawing.draw_bars(ax, names, stretch.distances.tolist(), "{:.2f}")
        title = f"{title}: distance from {names[0]}"
    else:
        drawing.draw_stretch(ax, stretch.values, stretch.distances)
        ax.set_ylabel("Distance travelled")
    ax.set_xlabel(title, **drawing.as_text())
    return ax


def calibration(
    model: Any, X: Rows, y: Any, *, coverage: float = 0.9, ax: Axes | None = None
) -> Axes:
    """Plot what a predictor says against what is true.

    For a classifier, this is how often a class is right at each probability, with 95% intervals:
    for the rarer of two classes, or else the 3 largest and the rarest. For a regressor, it is the
    targets of up to 800 rows against their predictions, and the share inside their intervals.

    Parameters
    ----------
    model : fitted NeighborClassifier or NeighborRegressor
    X : frame or array-like of shape (n_samples, n_features)
        Rows that it was not fitted on.
    y : array-like of shape (n_samples,)
    coverage : float, default=0.9
        Of a regressor's intervals.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = nf.NeighborClassifier(metric=nf.RCA()).fit(X[::2], y[::2])
    >>> ax = nf.plot.calibration(model, X[1::2], y[1::2])
    """
    predicted, actual, known, names = _beside_truth(model, X, y)
    if names:
        shown, ax = checks.classes_to_check(actual, _MOST_CLASSES), drawing.new_axes(ax)
        artists = [
            drawing.draw_reliability(ax, checks.reliability(predicted[:, n], actual == n), *style)
            for n, style in zip(shown, drawing.CLASS_STYLES, strict=False)
        ]
        titles = [str(names[number]) for number in shown]
    else:
        low, high = model.predict_interval(X, coverage)[known].T
        inside, rows = (low <= actual) & (actual <= high), measures.sample(np.arange(len(actual)))
        ax = drawing.new_axes(ax)
        artists = drawing.draw_predictions(ax, predicted[rows], actual[rows], inside[rows])
        titles = [f"In the {100 * coverage:g}% interval: {inside.mean():.0%}", "Outside it"]
    drawing.draw_legend(ax, artists, titles, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def nearest_cases(model: Any, X: Rows, row: int = 0, *, ax: Axes | None = None) -> Axes:
    """Plot the 5 heaviest cases behind one prediction, and the columns that set each apart.

    Parameters
    ----------
    model : fitted NeighborClassifier or NeighborRegressor
    X : frame or array-like of shape (n_queries, n_features)
    row : int, default=0
        The position in X of the row to explain.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = nf.NeighborClassifier(metric=nf.RCA()).fit(X[1:], y[1:])
    >>> ax = nf.plot.nearest_cases(model, X[:1])
    """
    require_predictor(model)
    answers = model.answer(read_rows(model.metric_, X)[np.array([row])], _CASES)
    cases, ax = answers.explanation[0].cases(_CASES), drawing.new_axes(ax)
    short = drawing.shortened
    names = [
        f"Row {short(str(case.id))}: {short(show_value(case.target))}"
        + f", at this date {show_value(case.moved)}" * (case.moved not in (None, case.target))
        + "\n"
        + "\n".join(short(str(each), 48) for each in case.differences[:2])
        for case in cases
    ]
    weights = [case.weight for case in cases]
    drawing.draw_bars(ax, [name.strip() for name in names], weights, "{:.0%}")
    ax.tick_params(labelsize="small")
    ax.set_xlim(left=min(0, 1.3 * min(weights)))
    split = answers.split(0).replace("; ", ";\n")
    ax.set_xlabel(
        f"Weight ({count(len(cases), 'case')}: {sum(weights):.0%} together)\n{split}".strip()
    )
    title = drawing.shortened(answers.headlines[0], 48)
    ax.set_title(f"Prediction: {title}", loc="left", **drawing.as_text())
    return ax


def _beside_truth(model: Any, X: Rows, y: Any) -> tuple[Floats, Any, Any, list[Any]]:
    """Predictions and y for the rows that have one; which those are; and any class names."""
    names: list[Any] = []
    if hasattr(model, "classes_"):
        chances = model.predict_proba(X)
        labels = one_for_each_row(read_labels(y), len(chances))
        names = list(dict.fromkeys([*labels.names, *model.classes_.tolist()]))
        predicted = checks.chances_of(names, model.classes_, chances)
        actual, known = labels.codes, labels.known
    else:
        predicted = np.asarray(model.predict(X), dtype=float)
        targets = one_for_each_row(read_targets(y), len(predicted))
        actual, known = targets.values, targets.known
    if not known.any():
        raise ValueError("No row has a label.")
    return predicted[known], actual[known], known, names
