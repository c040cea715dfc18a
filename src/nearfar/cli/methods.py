"""From --method and --set to learners."""

import ast
from typing import Any

import nearfar
from nearfar.base.parameters import checked_parameters
from nearfar.base.wording import quoted, suggestion
from nearfar.fitting import Learner

_WORDS = {"none": None, "true": True, "false": False}


def methods() -> dict[str, type[Learner]]:
    """Every exported learner, by its name in lower case."""
    exported = {name.lower(): getattr(nearfar, name) for name in nearfar.__all__}
    return {
        name: value
        for name, value in exported.items()
        if isinstance(value, type) and issubclass(value, Learner)
    }


def make_learners(names: list[str], settings: list[str]) -> list[Learner]:
    """These learners, each with the NAME=VALUE settings that it has a parameter for."""
    known = methods()
    wanted = dict.fromkeys("autometric" if n.lower() == "auto" else n.lower() for n in names)
    for name in wanted:
        if name not in known:
            raise ValueError(f"There is no method {quoted(name)}; {suggestion(name, known)}")
    learners = [known[name]() for name in wanted]
    parameters = {name: None for learner in learners for name in learner.get_params(deep=False)}
    chosen: dict[str, Any] = {"verbose": 1}
    for setting in settings:
        name, equals, text = (part.strip() for part in setting.partition("="))
        name = name.replace("-", "_")
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, such as n_components=2; got {setting!r}.")
        if name not in parameters:
            owner = f"{name_of(learners[0])} has no" if len(learners) == 1 else "No method has the"
            raise ValueError(f"{owner} parameter {quoted(name)}; {suggestion(name, parameters)}")
        chosen[name] = _value(text)
    for learner in learners:
        own = {name: chosen[name] for name in learner.get_params(deep=False) if name in chosen}
        checked_parameters(learner.set_params(**own))
    return learners


def name_of(learner: Learner) -> str:
    return type(learner).__name__


def take_unlabeled(learners: list[Learner]) -> Any:
    """Remove the learners' `unlabeled` marker, which the table applies for all of them."""
    marker = None
    for learner in learners:
        if getattr(learner, "unlabeled", None) is not None:
            marker = learner.get_params()["unlabeled"]
            learner.set_params(unlabeled=None)
    return marker


def suit(learner: Learner, kind: str) -> None:
    """Refuse a learner that cannot learn from this `Training.kind`."""
    name = name_of(learner)
    if kind == "target" and name not in ("AutoMetric", "TableMetric", "MLKR", "Covariance"):
        raise ValueError(
            f"{name} needs classes, but the label is continuous; use --method autometric, "
            "tablemetric or mlkr, or name the label in --categorical if its values are classes."
        )
    if kind in ("target", "classes") and getattr(learner, "target", None) == "auto":
        learner.set_params(target="continuous" if kind == "target" else kind)
    if kind == "classes" and name == "MLKR":
        raise ValueError("MLKR needs a continuous label; use nca, or --continuous if it is one.")


def _value(text: str) -> Any:
    try:
        return _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
