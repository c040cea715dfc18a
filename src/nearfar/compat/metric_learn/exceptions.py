"""The errors that code written for metric-learn catches."""

from numpy.linalg import LinAlgError

__all__ = ["NonPSDError", "PreprocessorError"]


class PreprocessorError(Exception):
    """The preprocessor could not turn the indicators into points.

    Examples
    --------
    >>> print(PreprocessorError(KeyError("a.png")))
    The preprocessor failed with KeyError: 'a.png'
    """

    def __init__(self, original_error: Exception) -> None:
        super().__init__(original_error)

    def __str__(self) -> str:
        return f"The preprocessor failed with {type(self.args[0]).__name__}: {self.args[0]}"


class NonPSDError(LinAlgError):
    """A matrix given as a metric has a negative eigenvalue.

    Examples
    --------
    >>> print(NonPSDError())
    The matrix is not positive semidefinite, so it is not a metric.
    """

    def __init__(self) -> None:
        super().__init__()

    def __str__(self) -> str:
        return "The matrix is not positive semidefinite, so it is not a metric."
