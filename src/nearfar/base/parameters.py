"""Checks of parameter values. A name that several learners share has one rule."""

from collections.abc import Callable
from dataclasses import field, fields
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class Rule(NamedTuple):
    """What a parameter may be, in words and as a test."""

    description: str
    allows: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.description} or {other.description}",
            lambda value: self.allows(value) or other.allows(value),
        )


def one_of(*options: str | None) -> Rule:
    return Rule(
        " or ".join(map(repr, options)),
        lambda value: isinstance(value, str | None) and value in options,
    )


def _number(description: str, kind: type, allows: Callable[[Any], bool]) -> Rule:
    return Rule(
        description,
        lambda value: isinstance(value, kind) and not isinstance(value, bool) and allows(value),
    )


NONE, AUTO = one_of(None), one_of("auto")
FLAG = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
COUNT = _number("a whole number >= 1", Integral, lambda value: value >= 1)
POSITIVE = _number("a finite number > 0", Real, lambda value: 0 < value < np.inf)
NON_NEGATIVE = _number("a finite number >= 0", Real, lambda value: 0 <= value < np.inf)
SHARE = _number("a number from 0 to 1", Real, lambda value: 0 <= value <= 1)
POSITIVE_SHARE = _number("above 0 and at most 1", Real, lambda value: 0 < value <= 1)
_PART = _number("a share of the variance between 0 and 1", Real, lambda value: 0 < value < 1)
NATURAL = _number("a whole number >= 0", Integral, lambda value: value >= 0)
_GENERATOR = Rule(
    "a NumPy generator",
    lambda value: isinstance(value, np.random.Generator | np.random.RandomState),
)

SHARED_RULES = {
    "n_components": COUNT | _PART | NONE,
    "scale": one_of("columns", "global", None),
    "target": one_of("auto", "classes", "continuous"),
    "max_iter": COUNT,
    "tol": NON_NEGATIVE,
    "max_time": POSITIVE | NONE,
    "warm_start": FLAG,
    "random_state": NATURAL | _GENERATOR | NONE,
    "n_jobs": _number("a whole number other than 0", Integral, bool) | NONE,
    "verbose": NATURAL | FLAG,
    "sampling": one_of("auto", "always", "never"),
    "device": Rule("a name such as 'cuda'", lambda value: isinstance(value, str)) | NONE,
}


def parameter(default: Any, rule: Rule) -> Any:
    """Declare an estimator's own parameter, as a dataclass field."""
    return field(default=default, metadata={"rule": rule})


def checked_parameters(estimator: Any) -> dict[str, Any]:
    given = {each.name: getattr(estimator, each.name) for each in fields(estimator)}
    for each in fields(estimator):
        if rule := each.metadata.get("rule", SHARED_RULES.get(each.name)):
            check(each.name, given[each.name], rule)
    return given


def generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):  # NumPy takes one only from version 2.2
        random_state = random_state.randint(2**31 - 1)
    return np.random.default_rng(random_state)


def check(name: str, value: Any, rule: Rule) -> None:
    if not rule.allows(value):
        raise ValueError(f"{name} must be {rule.description}; got {value!r}.")
