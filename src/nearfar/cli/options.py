"""The options that commands share, each declared once."""

import inspect
import io
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from nearfar.cli.terminal import print_json

Command = Callable[..., Any]
_PANEL = "If the file is not read as you meant"


def option(kind: Any, flags: str, metavar: str, text: str, **more: Any) -> Any:
    """The annotation of a parameter that is an option."""
    return Annotated[kind, typer.Option(*flags.split(), metavar=metavar or None, help=text, **more)]


def _parameter(name: str, annotation: Any, default: Any = None) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=default, annotation=annotation)


def _reading(
    kind: Any, flag: str, metavar: str, text: str, default: Any = None, **more: Any
) -> inspect.Parameter:
    annotation = option(kind, flag, metavar, text, **{"rich_help_panel": _PANEL} | more)
    return _parameter(flag.split("/")[0][2:].replace("-", "_"), annotation, default)


_TEXT, _TEXTS, _MAIN = str | None, list[str] | None, {"rich_help_panel": None}
# Each is the field of FileOptions that has its name.
ROWS = (
    _reading(_TEXT, "--label", "COLUMN", "The classes or target: name, number or 'last'.", **_MAIN),
    _reading(_TEXT, "--id", "COLUMN", "The column that names each row.", **_MAIN),
)
LEARNING = (
    _reading(_TEXT, "--group", "COLUMN", "Hold rows out together, such as a patient's.", **_MAIN),
    _reading(bool, "--curves", "", "Let the metric bend each number.", False, **_MAIN),
)
PREDICTING = (
    _reading(_TEXT, "--weight", "COLUMN", "With --predictor: how much each row counts.", **_MAIN),
    _reading(_TEXT, "--time", "COLUMN", "With --predictor: when each row came.", **_MAIN),
)
IGNORE = _reading(_TEXTS, "--ignore", "COLUMN", "Leave a column out. Repeatable.", **_MAIN)
KINDS = (
    _reading(_TEXTS, "--keep", "COLUMN", "Use a column that looks like an ID."),
    _reading(_TEXTS, "--text", "COLUMN", "Read a column as free text."),
)
CATEGORIES = (
    _reading(_TEXTS, "--categorical", "COLUMN", "Take a column as categories."),
    _reading(bool, "--match-case", "", "Keep 'a' and 'A' apart in labels and categories.", False),
)
LAYOUT = (
    _reading(_TEXTS, "--missing", "TEXT", "Another way that a missing cell is written."),
    _reading(_TEXT, "--separator", "NAME", "comma, semicolon, tab, space or a character."),
    _reading(_TEXT, "--encoding", "NAME", "Of a text file, such as utf-8 or cp1250."),
    _reading(_TEXT, "--decimal", "MARK", "The decimal mark: '.' or ','."),
    _reading(_TEXT, "--dates", "ORDER", "How to read 01/02/2024: dmy, mdy or ymd."),
    _reading(bool | None, "--header/--no-header", "", "Whether a row names the columns."),
    _reading(int, "--skip", "N", "Pass over the first N lines.", 0, min=0),
    _reading(_TEXT, "--sheet", "NAME", "The sheet of an .xlsx, or the array of an .npz."),
)

Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from nearfar fit -o.")]
Data = Annotated[
    Path,
    typer.Argument(metavar="DATA", help="A text table, Parquet, xlsx, ARFF, LIBSVM, npy or npz."),
]
Method = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The learner, such as nca. Default: autometric; tablemetric to predict.",
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Set a parameter of the method. Repeatable."),
]
ModelOutput = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="MODEL.npz", help="Fit on all rows and save here."),
]
TABLE_FORMATS = ".csv, .tsv, their .gz, .parquet, .xlsx or .npy; - prints CSV."
TableOutput = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help=TABLE_FORMATS)
]
PairsFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Two rows a line, and whether or how much they are alike."),
]
TripletsFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A row, a near row and a far row a line."),
]
Transitive = Annotated[
    bool, typer.Option("--transitive", help="In --pairs, A like B and B like C means A like C.")
]
Scoring = Annotated[
    str, typer.Option(metavar="NAME", help="The score, such as balanced_accuracy or map_at_r.")
]
Continuous = Annotated[
    bool, typer.Option("--continuous", help="Take a label of whole numbers as a quantity.")
]


def reads(*parameters: inspect.Parameter) -> Callable[[Command], Command]:
    """Give a command these options, which it receives together as `options`, a FileOptions."""

    def decorate(command: Command) -> Command:
        def run(**given: Any) -> Any:
            from nearfar.tables.options import FileOptions

            chosen: dict[str, Any] = {"label": None}
            for parameter in parameters:
                if (value := given.pop(parameter.name)) is not None:
                    chosen[parameter.name] = tuple(value) if isinstance(value, list) else value
            return command(**given, options=FileOptions(**chosen))

        return _posing_as(command, run, parameters, hidden="options")

    return decorate


def answers(command: Command) -> Command:
    """Give a command --json, which prints what it returns in place of what it says.

    A value that is a function is called last, as it needs the rows that stream past before it.
    """

    def run(as_json: bool, **given: Any) -> None:
        piped = str(given.get("output")) == "-"
        if piped and as_json:
            raise typer.BadParameter("--json and -o - both need standard output; choose one.")
        with redirect_stdout(io.StringIO() if as_json else sys.stdout):
            result = command(**given)
        if as_json:
            print_json(result)
        else:
            for finish in filter(callable, result.values()):
                finish()

    flag = option(bool, "--json", "", "Print the result as JSON, and nothing else.")
    return _posing_as(command, run, (_parameter("as_json", flag, False),))


def _posing_as(
    command: Command, run: Any, added: tuple[inspect.Parameter, ...], hidden: str = ""
) -> Command:
    """Typer finds a command's options in its signature, and lists them in that order."""
    own = [p for p in inspect.signature(command).parameters.values() if p.name != hidden]
    own = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in own]
    parameters = sorted([*own, *added], key=lambda parameter: parameter not in (*ROWS, IGNORE))
    wraps(command)(run)
    run.__signature__ = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
