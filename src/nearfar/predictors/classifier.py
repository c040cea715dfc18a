"""NeighborClassifier."""

from typing import Any, cast

import numpy as np
from sklearn.base import ClassifierMixin

from nearfar.base.arrays import Floats, Rows
from nearfar.base.lazy import is_lazy, map_rows
from nearfar.predictors.predictor import SHARED_DOC, Predictor
from nearfar.supervision import UNLABELED, Labels
from nearfar.supervision.labels import read_labels
from nearfar.supervision.reading import one_for_each_row
from nearfar.supervision.targets import looks_continuous

_MOST_CLASSES = 100_000


class NeighborClassifier(ClassifierMixin, Predictor):
    """Predicts a class from the nearest cases, and shows them as its reason.

    The 128 nearest cases get weights that sum to 1, and a class's share is the weight of its
    cases. Probabilities are those shares after a calibration that keeps their order, averaged with
    those of boosted trees where they help. The fitted model, and its file, hold the training rows.
    It takes up to 100,000 classes.

    {shared}
    classes_ : ndarray of shape (n_classes,)

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = nf.NeighborClassifier().fit(X[1:], y[1:])
    >>> model.predict(X[:1])
    array([0])
    >>> [case.target for case in model.explain(X[:1])[0].cases(3)]
    [0, 0, 0]
    """

    __doc__, _kind = (__doc__ or "").replace("{shared}", SHARED_DOC), "NeighborClassifier"

    @property
    def classes_(self) -> np.ndarray:
        return cast(np.ndarray, self._state().cases.classes)

    def predict(self, X: Rows) -> np.ndarray:
        """The likeliest class.

        Parameters
        ----------
        X : frame or array-like of shape (n_queries, n_features)

        Returns
        -------
        ndarray of shape (n_queries,)
        """
        if is_lazy(X):
            return map_rows(self, "predict", X, None, self.classes_.dtype)
        return self.answer(X).predictions

    def predict_proba(self, X: Rows) -> Floats:
        """The probability of each of `classes_`.

        Parameters
        ----------
        X : frame or array-like of shape (n_queries, n_features)

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
        """
        if is_lazy(X):
            return map_rows(self, "predict_proba", X, list(self.classes_))
        return self.answer(X).probabilities

    def _read_y(self, y: Any, n_rows: int, earlier: Any = None) -> tuple[Labels, Any]:
        if y is None:
            raise ValueError(
                "NeighborClassifier requires y to be passed, but the target y is None."
            )
        if looks_continuous(y):
            raise ValueError(
                "Unknown label type: y looks like a continuous target. Use NeighborRegressor, or "
                "pass the classes as integers or text."
            )
        labels = one_for_each_row(read_labels(y), n_rows)
        names = {*labels.names, *(() if earlier is None else earlier.tolist())}
        if len({isinstance(name, str) for name in names}) > 1:
            raise ValueError("The classes must be all text or all numbers.")
        if earlier is None and len(names) < 2:
            labels.require_enough()
        if len(names) > _MOST_CLASSES:
            raise ValueError(
                f"y has {len(names):,} classes, and the limit is {_MOST_CLASSES:,}. To find the "
                "nearest of so many, use an Index."
            )
        classes = np.array(sorted(names))
        codes = np.append(np.searchsorted(classes, labels.names), UNLABELED)[labels.codes]
        return Labels(codes, tuple(classes.tolist())), classes
