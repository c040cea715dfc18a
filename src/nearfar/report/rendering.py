"""What every report is made with: a template, and pictures that lie inside the page.

Users' words never enter a picture. They stay HTML, which the browser wraps and finds fonts for.
"""

import base64
import io
from collections.abc import Callable
from functools import partial
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from nearfar import __version__
from nearfar.base.templates import templates_of
from nearfar.base.wording import count
from nearfar.plot import drawing

Section = dict[str, Any]

_INK = "#566070"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "nearfar",
    "font.size": 10.5,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "axes.edgecolor": "#c3c9d2",
    "axes.labelcolor": _INK,
    "xtick.color": _INK,
    "ytick.color": _INK,
    "ytick.major.size": 0,
}


def fill(template: str, **values: Any) -> str:
    """One of the pages that extend layout.html. Every value is escaped."""
    environment = templates_of("nearfar.report")
    environment.filters["shortened"] = partial(drawing.shortened, longest=64)
    colors = {"learned": drawing.LEARNED, "plain": drawing.PLAIN, "far": drawing.FAR}
    environment.globals.update(count=count, version=__version__, colors=colors)
    return environment.get_template(template).render(values)


def picture(height: float, draw: Callable[..., Any], *data: Any, width: float = 4.4) -> str:
    """A data URL. It is drawn at a phone's width, so that its text is legible on one."""
    stream = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure(figsize=(width, height), layout="constrained")
        draw(figure.add_subplot(), *data)
        figure.savefig(stream, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()
