"""The shared parameters and attributes, described once and written into each learner's help."""

import inspect
import re
import textwrap

_PARAMETERS = {
    "n_components": (
        "int, float or None",
        "At most this many output dimensions; or, between 0 and 1, as few as hold this share of "
        "the variance under the learned metric.",
    ),
    "scale": (
        '{"columns", "global", None}',
        "Solve on columns of unit variance, on X times one factor (for embeddings), or on X as "
        "given. The result is always in X's own units.",
    ),
    "encoder": (
        "Encoder or None",
        "How a table's columns become numbers. By default, only a frame that has gaps or anything "
        "but numbers is encoded.",
    ),
    "target": (
        '{"auto", "classes", "continuous"}',
        'What y is. ``"auto"`` takes floats for a continuous target if they have fractions or '
        "many occur once, and anything else for classes.",
    ),
    "unlabeled": ("label or None", "A value of y that means no label, as None and NaN do."),
    "sampling": (
        '{"auto", "always", "never"}',
        "Whether many rows are sampled, and compared only within random blocks, to keep the time "
        'linear. ``"never"`` does neither; ``"always"`` uses blocks on fewer rows too.',
    ),
    "device": (
        "str or None",
        'A torch device, such as ``"cuda"``, to compare rows on. None needs no torch.',
    ),
    "max_iter": ("int", "The most iterations."),
    "tol": (
        "float",
        "Stop when the duality gap, or where there is none the recent progress, is this share "
        "of the objective.",
    ),
    "max_time": ("float or None", "Stop after the first iteration that ends past these seconds."),
    "warm_start": ("bool", "Start from the last fit's solution."),
    "random_state": ("int, Generator or None", "Seeds all sampling. None takes fresh entropy."),
    "n_jobs": (
        "int or None",
        "The threads; None uses every core, or one in a pool's worker. It never changes the "
        "result.",
    ),
    "verbose": ("int", "1 prints progress to standard error each second, and 2 each iteration."),
}

_ATTRIBUTES = """\
metric_ : Metric
    The result, ready to save.
components_ : ndarray of shape (rank, n_features)
    The linear map, by falling variance of its outputs.
encoder_ : Encoder or None
    The fitted encoder, whose `columns_` says what it did. The arrays refer to its outputs.
center_ : ndarray of shape (n_features,)
    What `transform` subtracts.
squared_threshold_ : float or None
    The squared distance below which `predict_pairs` calls a pair the same."""

_ITERATIVE_ATTRIBUTES = """
objective_ : float
    The objective on the scaled data. A convex method gives it before `n_components` cuts.
duality_gap_ : float or None
    A proven limit on how far `objective_` is above the optimum; None if there is no proof.
converged_ : bool
    Whether the fit met `tol`.
n_iter_ : int
    The number of iterations.
history_ : ndarray
    The objective after each iteration."""

_SAMPLING_ATTRIBUTES = """
sampled_ : bool
    Whether rows were left out, or compared only within blocks.
problem_ : str
    The rows and blocks that the fit, with its objective and any certificate, refers to."""


def complete_docstring(learner: type) -> None:
    """Add what the learner shares to its Parameters and Attributes, which it need not have."""
    if not learner.__doc__:
        return
    signature = inspect.signature(learner).parameters
    parameters = "\n".join(
        f"{name} : {kind}, default={signature[name].default!r}\n"
        + textwrap.indent(textwrap.fill(text, 88), "    ")
        for name, (kind, text) in _PARAMETERS.items()
        if name in signature and f"\n{name} : " not in inspect.cleandoc(learner.__doc__)
    )
    attributes = _ATTRIBUTES + (_ITERATIVE_ATTRIBUTES if "max_iter" in signature else "")
    attributes += _SAMPLING_ATTRIBUTES if "sampling" in signature else ""
    summary, *parts = re.split(r"\n\n(\w+)\n-+\n", inspect.cleandoc(learner.__doc__))
    own = dict(zip(parts[::2], parts[1::2], strict=True))
    sections = {
        "Parameters": f"{own.pop('Parameters', '')}\n{parameters}".strip(),
        "Attributes": f"{attributes}\n{own.pop('Attributes', '')}".strip(),
    }
    learner.__doc__ = summary + "".join(
        f"\n\n{title}\n{'-' * len(title)}\n{text}" for title, text in (sections | own).items()
    )
