"""Counts and users' text in messages."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def quoted(text: str) -> str:
    return repr(text if len(text) <= 50 else text[:47] + "...")


def listed(items: Iterable[str], limit: int = 12) -> str:
    items = list(items)
    rest = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + rest


def suggestion(wanted: str, choices: Iterable[str]) -> str:
    """The end of a sentence about a name that is not among `choices`."""
    folded = {choice.casefold(): choice for choice in choices}
    if close := get_close_matches(wanted.casefold(), folded, n=1):
        return f"did you mean {quoted(folded[close[0]])}?"
    return f"the choices are {listed(map(quoted, folded.values()))}."


def show_value(value: Any, digits: int = 4) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"
    return "missing" if value is None else str(value)


def show_probability(chance: float) -> str:
    """Never 0% or 100%, which would claim certainty."""
    return "over 99%" if chance >= 0.995 else "under 1%" if chance <= 0.005 else f"{chance:.0%}"


def signed(value: float, places: int) -> str:
    """With more decimals where `places` would round it to 0, since a verdict rests on its sign."""
    for decimals in range(places, places + 4):
        if not value or round(float(value), decimals):
            return f"{value:+z,.{decimals}f}"
    return f"{value:+.0e}"


def show_values(values: Sequence[Any], fewest: int = 4) -> list[str]:
    """With as many digits as it takes for different values not to print alike."""
    for digits in range(fewest, 18):
        if len({*(shown := [show_value(each, digits) for each in values])}) >= len({*values}):
            return shown
    return [repr(each) if isinstance(each, str) else show_value(each) for each in values]


def visible(text: str) -> str:
    """With control characters written out, so that a terminal does not obey them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
