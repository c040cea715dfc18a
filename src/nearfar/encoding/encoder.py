"""The encoder as a scikit-learn transformer."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from nearfar.base.arrays import Floats, Rows
from nearfar.base.lazy import is_lazy
from nearfar.base.parameters import FLAG, NONE, Rule, checked_parameters, one_of, parameter
from nearfar.base.wording import suggestion
from nearfar.encoding.dates import ORDERS
from nearfar.encoding.decimal_mark import DecimalMark
from nearfar.encoding.encoded import Encoded
from nearfar.encoding.encoding import Encoding
from nearfar.encoding.frames import Frame, column_names
from nearfar.encoding.options import ColumnOptions
from nearfar.encoding.table import Table, describe_columns
from nearfar.encoding.text import matching_names, tidy
from nearfar.encoding.unusual import UnusualCells
from nearfar.storage.pickling import Stored

_SOME = Rule(
    "a name, a number, or a list of them",
    lambda value: all(isinstance(each, str | Real) for each in _listed(value)),
)


@dataclass(kw_only=True, repr=False, eq=False)
class Encoder(Stored, TransformerMixin, BaseEstimator):
    """Turns a table with text, dates, gaps and vectors into numbers, as the command does.

    Give it to a learner as `encoder`, so that the Metric keeps it and each of the table's columns
    starts with the same weight. A learner makes one for itself when a frame needs it.

    Numbers and dates get their median where a cell is missing, and dates also give their hour,
    weekday and season. Categories get a column of 0 and 1 each; where there are many, the rarer get
    a short code. Free text gets its main topics and its length. Inside a learner with labels or a
    target, text and many categories also get scores of that target. Constant columns, and those
    that only number or name the rows, are left out.

    Parameters
    ----------
    curves : bool, default=False
        Give each number up to 16 ramps between its quantiles, so that a linear map can bend it,
        and clip it softly, so that a wild cell cannot move a row far.
    categorical : list, default=()
        Columns to take as categories, such as numeric codes. Name a column, or count from 0.
    ignore : list, default=()
        Columns to leave out.
    text : list, default=()
        Columns to read as free text, whatever they look like.
    keep : list, default=()
        Columns to use although they look like IDs.
    missing : list, default=()
        Further ways that a missing cell is written, such as -999.
    match_case : bool, default=False
        Keep "a" and "A" apart; and in `categorical` columns, "01" and "001".
    decimal : {".", ",", None}, default=None
        The decimal mark of numbers that are held as text, where the cells leave doubt.
    dates : {"dmy", "mdy", "ymd", None}, default=None
        How to read 01/02/2024, where the cells leave doubt.

    Attributes
    ----------
    columns_ : dict of str to str
        What was done with each column.

    Examples
    --------
    >>> import nearfar as nf
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"id": [7, 8, 9], "size": [1, None, 4], "kind": ["a", "b", "A"]})
    >>> encoder = nf.Encoder().fit(frame)
    >>> encoder.transform(frame)
    array([[1. , 1. , 0. ],
           [2.5, 0. , 1. ],
           [4. , 1. , 0. ]])
    >>> encoder.columns_["size"]
    'numbers; 1 missing cell filled with 2.5'
    """

    curves: bool = parameter(False, FLAG)
    categorical: Any = parameter((), _SOME)
    ignore: Any = parameter((), _SOME)
    text: Any = parameter((), _SOME)
    keep: Any = parameter((), _SOME)
    missing: Any = parameter((), _SOME)
    match_case: bool = parameter(False, FLAG)
    decimal: str | None = parameter(None, one_of(".", ",", None))
    dates: str | None = parameter(None, one_of(*ORDERS, None))

    def fit(self, X: Rows, y: Any = None) -> Self:
        """Decide what each column is, and learn its fill value, categories and range.

        Parameters
        ----------
        X : pandas or polars frame, or array-like of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        table = read_frame(X, self)
        rows = table.learn(for_metric=False)
        return self._adopt(rows.encoding, describe_columns(rows, table.left_out), column_names(X))

    def transform(self, X: Rows) -> Floats:
        """The numbers, in the table's own units unless there are curves.

        Parameters
        ----------
        X : pandas or polars frame, or array-like of shape (n_samples, n_features)
            A frame's columns are found by name, and others are ignored.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs)
        """
        check_is_fitted(self)
        frame, unusual = Frame(X), UnusualCells()
        require_width(X, self)
        values = self._encoding.read_frame(frame, unusual)
        unusual.warn()
        return Encoded(self._encoding, values).numbers()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the outputs, such as ``colour=red``.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of str
        """
        check_is_fitted(self)
        return np.array(self._encoding.outputs, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = True
        return tags

    def _adopt(
        self, encoding: Encoding, described: dict[str, str], names: tuple[str, ...] | None
    ) -> Self:
        self._encoding, self.columns_ = encoding, described
        self.n_features_in_ = len(encoding.file_columns)
        self.__dict__.pop("feature_names_in_", None)
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)
        return self


ENCODER = Rule("an Encoder", lambda value: isinstance(value, Encoder)) | NONE


def read_frame(X: Rows, encoder: Encoder | None) -> Table:
    """A frame or array as a table, with the encoder's choices."""
    given, frame = checked_parameters(encoder or Encoder()), Frame(X)
    if frame.n_rows < 2 or not frame.names:
        raise ValueError(
            f"X has {frame.n_rows} sample(s) and {len(frame.names)} feature(s) "
            f"(shape=({frame.n_rows}, {len(frame.names)})) while a minimum of "
            f"{'2 rows' if frame.names else 1} is required."
        )
    for choice in "categorical", "ignore", "keep", "text":
        given[choice] = tuple(_find(each, frame.names, choice) for each in _listed(given[choice]))
    if not frame.named:  # an array has no IDs
        given["keep"] = frame.names
    given["missing"] = tuple(map(str, _listed(given["missing"])))
    options = ColumnOptions(**given)
    columns = [
        replace(
            cells, options=options, categorical=cells.categorical or name in options.categorical
        )
        for place, name in enumerate(frame.names)
        if name not in options.ignore
        for cells in frame.cells(place)
    ]
    mark, unused = DecimalMark(options.decimal), dict.fromkeys(options.ignore, "ignored")
    mark.watch(cells for cells in columns if not cells.categorical)
    return Table.read(
        columns, mark.settle(), options, unused, file_columns=frame.names, raw_arrays=True
    )


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _find(wanted: Any, names: tuple[str, ...], choice: str) -> str:
    if isinstance(wanted, Integral) and -len(names) <= int(wanted) < len(names):
        return names[wanted]
    if len(matches := matching_names(tidy(str(wanted)), names)) != 1:
        hint = suggestion(str(wanted), names)
        raise ValueError(f"{choice} has {wanted!r}, but X has no such column; {hint}")
    return matches[0]


def require_width(X: Rows, estimator: Any) -> None:
    """Without names, rows are read by position, so they must be as wide as in the fit."""
    if issparse(X) or is_lazy(X) or isinstance(X, Encoded):
        return
    titles: Any = getattr(X, "columns", ())
    if (len(titles) and isinstance(titles[0], str)) or (frame := Frame(X)).named:
        return
    if len(frame.names) != estimator.n_features_in_:
        raise ValueError(
            f"X has {len(frame.names)} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input."
        )
