"""Pickles that hold plain data under a public name."""

from importlib import import_module
from typing import Any

from nearfar.storage.old_layouts import upgraded_attributes
from nearfar.storage.parts import VERSION, NewerFormatError, from_data, require_known, to_data

_PUBLIC_MODULES = "nearfar.compat.metric_learn", "nearfar.evaluation", "nearfar"


class Stored:
    """A public class. Its attributes are parameters, plain data, parts, or public objects."""

    def __reduce__(self) -> tuple[Any, ...]:
        cls, state = type(self), (VERSION, to_data(dict(vars(self))))
        home = next((m for m in _PUBLIC_MODULES if cls.__module__.startswith(f"{m}.")), None)
        public = home and cls.__name__ in import_module(home).__all__
        name = f"{home}:{cls.__name__}" if public else cls  # a user's subclass, for one
        return import_module("nearfar")._unpickle, (name,), state

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):
            names = {each.__name__ for each in type(self).__mro__}
            state = VERSION, upgraded_attributes(names, state)
        try:
            require_known(state[0])
            vars(self).update(from_data(state[1]))
        except NewerFormatError as error:
            raise ValueError(
                f"The pickle has {error}, from a newer nearfar. Upgrade nearfar."
            ) from None
