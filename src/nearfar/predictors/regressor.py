"""NeighborRegressor."""

from typing import Any

from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from nearfar.base.arrays import Floats, Rows
from nearfar.base.lazy import is_lazy, map_rows
from nearfar.predictors.predictor import SHARED_DOC, Predictor
from nearfar.supervision import Targets
from nearfar.supervision.reading import one_for_each_row
from nearfar.supervision.targets import read_targets


class NeighborRegressor(RegressorMixin, Predictor):
    """Predicts a number as a weighted mean of the nearest cases, and shows them as its reason.

    The 128 nearest cases get weights that sum to 1. Boosted trees get a share of the prediction
    where they help, and the explanation gives both parts. The fitted model, and its file, hold the
    training rows.

    {shared}

    Examples
    --------
    >>> import nearfar as nf
    >>> import numpy as np
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = nf.NeighborRegressor().fit(X[5:], y[5:])
    >>> why = model.explain(X[:5])
    >>> np.allclose(why.from_cases, (why.weights * y[5:][why.rows]).sum(axis=1))
    True
    >>> parts = why.case_share * why.from_cases + (1 - why.case_share) * why.from_trees
    >>> np.allclose(model.predict(X[:5]), parts)
    True
    """

    __doc__, _kind = (__doc__ or "").replace("{shared}", SHARED_DOC), "NeighborRegressor"

    def predict(self, X: Rows) -> Floats:
        """The weighted mean of the nearest cases' targets, blended with the trees' answer.

        It is not below 0 if no case's target is.

        Parameters
        ----------
        X : frame or array-like of shape (n_queries, n_features)

        Returns
        -------
        ndarray of shape (n_queries,)
        """
        if is_lazy(X):
            check_is_fitted(self)
            return map_rows(self, "predict", X, None)
        return self.answer(X).predictions

    def predict_interval(self, X: Rows, coverage: float = 0.9) -> Floats:
        """Limits that hold the target for about this share of rows.

        They come from the errors on held-out rows that were in the new row's situation: a copy of a
        case or not, a new group, a new gap, or a later date. They are wider where the cases are far
        away or disagree, and stop at 0 if no case's target is negative. The share holds over all
        such rows, and not for each.

        Parameters
        ----------
        X : frame or array-like of shape (n_queries, n_features)
        coverage : float, default=0.9

        Returns
        -------
        ndarray of shape (n_queries, 2)
            The lower and the upper limit.
        """
        return self.answer(X).interval(coverage)

    def _read_y(self, y: Any, n_rows: int, earlier: Any = None) -> tuple[Targets, None]:
        if y is None:
            raise ValueError("NeighborRegressor requires y to be passed, but the target y is None.")
        return one_for_each_row(read_targets(y), n_rows), None
