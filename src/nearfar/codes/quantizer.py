"""The saved map from rows to codes."""

import os
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from nearfar.base.arrays import Floats, Rows, as_rows, row_batches
from nearfar.base.parameters import SHARED_RULES, check, generator, one_of
from nearfar.codes.planes import learn_planes
from nearfar.metric import Metric, metric_of
from nearfar.storage.archive import write_model
from nearfar.storage.pickling import Stored

_PRECISION = one_of("bits", "int8")
_MOST_ROWS = 20_000
_UNCLIPPED = 0.9999  # of the cells; so that the tails do not take int8's whole range
_FARTHEST = 6  # times the distance from the middle that three rows in four are within


class Quantizer(Stored):
    """Turns rows into small codes whose distances follow a metric's.

    It maps rows by the metric, then by a map under which rounding loses little, and rounds them.
    Only codes from one Quantizer can be compared, so save it for later queries. It holds no rows.

    Parameters
    ----------
    metric : Metric or fitted learner
    X : frame, array-like or sparse matrix of shape (n_samples, n_features)
        Rows like those to be searched. At most 20,000 of them are used, and none that lies
        wildly far from the rest.
    precision : {"bits", "int8"}, default="bits"
        One bit for each dimension of the metric, to compare by Hamming distance; or one byte, to
        compare by Euclidean distance, or also by inner product if the metric normalises.
    random_state : int, Generator or None, default=0
        Picks the rows and the first rotation.

    Attributes
    ----------
    metric : Metric
    precision : str

    Notes
    -----
    For bits, the map starts as a rotation, by iterative quantisation. Given 50 rows or more for
    each bit, it is then trained so that the bits pick the same neighbours as the metric.

    Examples
    --------
    >>> import numpy as np
    >>> import nearfar as nf
    >>> X = np.random.default_rng(0).normal(size=(100, 16))
    >>> codes = nf.Quantizer(nf.Metric(np.eye(16)), X).transform(X)
    >>> codes.shape, codes.dtype
    ((100, 2), dtype('uint8'))
    """

    def __init__(
        self,
        metric: Any,
        X: Rows,
        precision: Literal["bits", "int8"] = "bits",
        *,
        random_state: Any = 0,
    ) -> None:
        check("precision", precision, _PRECISION)
        check("random_state", random_state, SHARED_RULES["random_state"])
        self.metric, self.precision = metric_of(metric), str(precision)
        self._learn(self._mapped(X), random_state)

    def __repr__(self) -> str:
        n_components, n_features = self.metric.components.shape
        unit = "bits" if self.precision == "bits" else "bytes"
        return f"<Quantizer from {n_features} columns to {n_components} {unit}>"

    def transform(self, X: Rows) -> NDArray[np.uint8] | NDArray[np.int8]:
        """The code of each row.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_samples, n_features)
            One vector counts as one row.

        Returns
        -------
        ndarray
            int8 of shape (n_samples, n_components); or bits, eight to a uint8, as
            ``numpy.packbits`` packs them.
        """
        return self._codes(self._mapped(X))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it, with its metric, to an ``.npz`` file, which :func:`load` reads.

        Parameters
        ----------
        path : str or path
        """
        own = {"precision": self.precision, "bias": self._bias, "weights": self._weights}
        write_model(path, "Quantizer", metric=self.metric, **own)

    @property
    def _fitted_metric(self) -> Metric:
        return self.metric

    @classmethod
    def _from_fields(cls, metric: Metric, precision: str, bias: Floats, weights: Floats) -> Self:
        self = object.__new__(cls)
        self.metric, self.precision, self._bias, self._weights = metric, precision, bias, weights
        check("precision", self.precision, _PRECISION)
        width = len(self.metric.components)
        if (self._bias.shape, self._weights.shape) != ((width,), (width, width)):
            raise ValueError("the weights do not fit the metric")
        return self

    def _mapped(self, X: Rows) -> Floats:
        return np.asarray(self.metric.transform(as_rows(X)))

    def _learn(self, mapped: Floats, random_state: Any) -> None:
        rng = generator(random_state)
        if len(mapped) > _MOST_ROWS:
            mapped = mapped[rng.choice(len(mapped), _MOST_ROWS, replace=False)]
        if not (mapped != mapped[:1]).any():
            raise ValueError("A Quantizer needs at least two rows that differ under the metric.")
        mapped = _without_wild_rows(mapped)
        # A shift would change the inner products, by which vectors of unit length are compared.
        stays = self.precision == "int8" and self.metric.normalize
        center = np.zeros(mapped.shape[1]) if stays else mapped.mean(axis=0)
        # Any rotation spreads the variance over the dimensions, which is all that bytes need.
        rotation = np.linalg.qr(rng.normal(size=(len(center),) * 2)).Q
        if self.precision == "bits":
            self._weights, bias = learn_planes(mapped - center, rotation, rng)
        else:  # one scale for all dimensions, or the distances would change
            sizes = np.abs((mapped - center) @ rotation)
            self._weights = rotation * 127 / np.quantile(sizes[sizes > 0], _UNCLIPPED)
            bias = np.zeros(len(center))
        self._bias = bias - center @ self._weights

    def _codes(self, mapped: Floats) -> Any:
        parts = []
        for rows in row_batches(mapped) or [slice(0)]:
            values = mapped[rows] @ self._weights + self._bias
            if self.precision == "bits":
                parts.append(np.packbits(values > 0, axis=1))
            else:
                parts.append(values.round().clip(-127, 127).astype(np.int8))
        return np.concatenate(parts)


def _without_wild_rows(mapped: Floats) -> Floats:
    """They would draw the centre away from the others, and take the codes' whole range."""
    distances = np.abs(mapped - np.median(mapped, axis=0)).max(axis=1)
    # Of the rows that are off the middle, as most may be copies of one.
    usual = np.quantile(distances[distances > 0], 0.75)
    return mapped[distances <= _FARTHEST * usual]
