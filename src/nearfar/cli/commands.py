"""The commands and their options. Numerical imports wait until one runs, so help is instant."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from nearfar import __version__
from nearfar.cli.help_pages import Program, Subcommand
from nearfar.cli.options import (
    CATEGORIES,
    IGNORE,
    KINDS,
    LAYOUT,
    LEARNING,
    PREDICTING,
    ROWS,
    TABLE_FORMATS,
    Continuous,
    Data,
    Method,
    Model,
    ModelOutput,
    PairsFile,
    Scoring,
    Settings,
    TableOutput,
    Transitive,
    TripletsFile,
    answers,
    reads,
)
from nearfar.cli.terminal import say

app = typer.Typer(
    cls=Program, add_completion=False, context_settings={"help_option_names": ["-h", "--help"]}
)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"nearfar {__version__}")
        raise typer.Exit


@app.callback()
def _nearfar(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Learn a distance: similar things near, different things far."""


class Example(StrEnum):
    WINE = "wine"
    BIKES = "bikes"
    MATCH = "match"


@app.command(cls=Subcommand)
@answers
def demo(
    example: Annotated[
        Example, typer.Argument(case_sensitive=False, help="Which data.")
    ] = Example.WINE,
    method: Method = None,
    settings: Settings = None,
    output: ModelOutput = None,
    report: Annotated[
        Path, typer.Option(metavar="FILE.html", help="Where to write the report.")
    ] = Path("nearfar-demo.html"),
) -> Any:
    """Learn a metric for wines, predict hires ('demo bikes') or find duplicates ('demo match')."""
    if example is Example.MATCH and (method or settings):
        raise typer.BadParameter("demo match has no --method or --set.")
    from nearfar.cli import demos

    return demos.run(example.value, method, settings or [], output, report)


@app.command(cls=Subcommand)
@answers
@reads(*ROWS, *LEARNING, *PREDICTING, IGNORE, *KINDS, *CATEGORIES, *LAYOUT)
def fit(
    data: Data,
    options: Any,
    output: ModelOutput = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a report, with pictures.")
    ] = None,
    predictor: Annotated[
        bool, typer.Option("--predictor", help="Fit a model that predicts the label, and says why.")
    ] = False,
    no_time: Annotated[
        bool, typer.Option("--no-time", help="With --predictor: no date orders the rows.")
    ] = False,
    no_trees: Annotated[
        bool, typer.Option("--no-trees", help="With --predictor: answer from the cases alone.")
    ] = False,
    method: Method = None,
    settings: Settings = None,
    pairs: PairsFile = None,
    triplets: TripletsFile = None,
    transitive: Transitive = False,
    continuous: Continuous = False,
    scoring: Scoring = "auto",
) -> Any:
    """Learn a metric from a table, measure its gain on held-out rows, and save it."""
    from nearfar.cli import fitting
    from nearfar.cli.sources import Sources

    given = {"--time": options.time, "--weight": options.weight}
    given |= {"--no-time": no_time, "--no-trees": no_trees}
    if not predictor and (flag := next(filter(given.get, given), None)):
        raise typer.BadParameter(f"{flag} is only for a predictor; add --predictor.")
    if options.time and no_time:
        raise typer.BadParameter("give only one of --time and --no-time.")
    sources = Sources(data, options, pairs, triplets, continuous, transitive)
    if predictor:
        from nearfar.cli import fitting_predictor

        return fitting_predictor.fit(
            sources, method, settings or [], output, report, scoring, no_time, no_trees
        )
    return fitting.fit(sources, method or "autometric", settings or [], output, report, scoring)


@app.command(cls=Subcommand)
@answers
@reads(IGNORE, *LAYOUT)
def predict(
    model: Model,
    data: Data,
    options: Any,
    output: TableOutput = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add each prediction's 3 main reasons and cases.")
    ] = False,
    coverage: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="How often an interval should hold. Default: 0.9."),
    ] = None,
    reasons: Annotated[
        int | None,
        typer.Option(metavar="ROWS", min=0, help="Give reasons for so many rows of a long file."),
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Write a page that explains the first 10 rows."),
    ] = None,
) -> Any:
    """Predict each row's label from its nearest cases, with a model from fit --predictor."""
    from nearfar.cli import predicting

    if reasons is not None and not explain:
        raise typer.BadParameter("--reasons is only for --explain; add that.")
    return predicting.run(model, data, options, output, explain, coverage, reasons, report)


@app.command(cls=Subcommand)
@answers
def audit(model: Model, output: TableOutput = None) -> Any:
    """List a predictor's training rows, the most doubtful label first, and flag the unusual."""
    from nearfar.cli import auditing

    return auditing.run(model, output)


@app.command(cls=Subcommand)
@answers
@reads(IGNORE, *LAYOUT)
def match(
    data: Annotated[Path, typer.Argument(metavar="A", help="A table of records, in any format.")],
    options: Any,
    other: Annotated[
        Path | None, typer.Argument(metavar="B", help="A second table, to link the first to.")
    ] = None,
    output: TableOutput = None,
    one_to_one: Annotated[
        bool | None,
        typer.Option(
            "--one-to-one/--no-one-to-one",
            help="Whether a row has at most one link. Default: as the data suggests.",
        ),
    ] = None,
    ask: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Judge up to N pairs, here or on --questions."),
    ] = None,
    judged: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your answers. --ask adds to them.")
    ] = None,
    questions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write 50 pairs to fill in and pass back as --judged."),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a report, to check the result.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="MODEL.npz", help="Save the matcher, for nearfar.load.")
    ] = None,
    other_sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="The second table's sheet, in B or in A.")
    ] = None,
) -> Any:
    """Find the duplicates in a table, or link two tables. It needs no rules and no labels."""
    if one_to_one is not None and not (other or other_sheet):
        raise typer.BadParameter("--one-to-one and --no-one-to-one are for linking two tables.")
    from nearfar.cli import matching

    request = matching.Request(output, one_to_one, ask, judged, questions, report, save)
    return matching.run(data, other, other_sheet, options, request)


@app.command(cls=Subcommand)
@answers
@reads(IGNORE, *LAYOUT)
def transform(
    model: Model,
    data: Data,
    options: Any,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help=TABLE_FORMATS)],
    float32: Annotated[
        bool, typer.Option("--float32", help="Single precision, at half the size.")
    ] = False,
    vector: Annotated[
        str | None, typer.Option(metavar="NAME", help="Write one Parquet column of lists.")
    ] = None,
) -> Any:
    """Map each row to where plain distance is the learned one, or by an adapter or quantizer."""
    from nearfar.cli import transforming

    return transforming.run(model, data, options, output, float32, vector)


class Precision(StrEnum):
    BITS = "bits"
    INT8 = "int8"


@app.command(cls=Subcommand)
@answers
@reads(IGNORE, *LAYOUT)
def quantize(
    model: Model,
    data: Data,
    options: Any,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="SMALL.npz", help="A model for transform.")
    ],
    precision: Annotated[
        Precision, typer.Option(case_sensitive=False, help="A bit or a byte for each dimension.")
    ] = Precision.BITS,
) -> Any:
    """Learn to round a metric's vectors to bits or bytes, which transform then writes."""
    from nearfar.cli import quantizing

    return quantizing.run(model, data, options, precision.value, output)


@app.command(cls=Subcommand)
@answers
@reads(*ROWS, IGNORE, *CATEGORIES, *LAYOUT)
def neighbors(
    model: Model,
    data: Data,
    options: Any,
    query: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Search DATA for these rows, not its own.")
    ] = None,
    k: Annotated[
        int | None,
        typer.Option("-k", metavar="N", min=1, max=1000, help="Neighbours a row. Default: 3."),
    ] = None,
    output: TableOutput = None,
    query_sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="The queries' sheet or array.")
    ] = None,
    continuous: Continuous = False,
    within: Annotated[
        bool,
        typer.Option("--within", help="List every pair under the model's threshold: duplicates."),
    ] = False,
    distance: Annotated[
        float | None,
        typer.Option(metavar="NUMBER", help="List every pair within this distance instead."),
    ] = None,
) -> Any:
    """Find each row's nearest rows and their vote, or with --within all the duplicates."""
    if within or distance is not None:
        if k is not None:
            raise typer.BadParameter(
                "--within and --distance list every close pair, so leave out -k."
            )
        from nearfar.cli import duplicates

        return duplicates.run(
            model, data, options, query, query_sheet, distance, continuous, output
        )
    from nearfar.cli import searching

    return searching.run(model, data, options, query, query_sheet, k or 3, continuous, output)


@app.command(cls=Subcommand)
@answers
@reads(*ROWS, *LEARNING, IGNORE, *KINDS, *CATEGORIES, *LAYOUT)
def compare(
    data: Data,
    options: Any,
    methods: Annotated[
        list[str] | None,
        typer.Option("--method", metavar="NAMES", help="Such as llml,nca, or 'all'. Repeatable."),
    ] = None,
    settings: Settings = None,
    scoring: Scoring = "auto",
    folds: Annotated[int, typer.Option(metavar="N", min=2, max=100, help="How many folds.")] = 5,
    output: TableOutput = None,
    pairs: PairsFile = None,
    triplets: TripletsFile = None,
    transitive: Transitive = False,
    continuous: Continuous = False,
) -> Any:
    """Cross-validate several methods beside plain distance."""
    from nearfar.cli import comparing
    from nearfar.cli.sources import Sources

    sources = Sources(data, options, pairs, triplets, continuous, transitive)
    return comparing.run(sources, methods or [], settings or [], scoring, folds, output)


@app.command(cls=Subcommand)
@answers
@reads(IGNORE, *LAYOUT)
def adapt(
    queries: Annotated[
        Path, typer.Argument(metavar="QUERIES", help="Vectors: .npy, Parquet or any table.")
    ],
    options: Any,
    documents: Annotated[
        Path | None, typer.Argument(metavar="DOCUMENTS", help="Vectors, as your index holds them.")
    ] = None,
    judgements: Annotated[
        Path | None,
        typer.Argument(metavar="JUDGEMENTS", help="Query, document and any grade; or TREC qrels."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="ADAPTER.npz", help="Save it here.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a report, with pictures.")
    ] = None,
    ids: Annotated[
        str | None, typer.Option("--id", metavar="COLUMN", help="The IDs in both files of vectors.")
    ] = None,
    query_id: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The queries' IDs; for .npy, a file.")
    ] = None,
    document_id: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The documents' IDs; for .npy, a file.")
    ] = None,
    from_zero: Annotated[
        bool, typer.Option("--from-zero", help="The judgements count rows from 0, not from 1.")
    ] = False,
) -> Any:
    """Improve a search by moving its queries, without re-indexing the documents."""
    from nearfar.cli import adapting

    if documents is None and queries.suffix.lower() == ".npz":
        documents = judgements = queries
    if documents is None or judgements is None:
        raise typer.BadParameter(
            "give QUERIES, DOCUMENTS and JUDGEMENTS, or one .npz of all three."
        )
    names = query_id or ids, document_id or ids
    return adapting.run(queries, documents, judgements, options, names, from_zero, output, report)


class Format(StrEnum):
    MATRIX = "matrix"
    ONNX = "onnx"
    FAISS = "faiss"


@app.command(cls=Subcommand)
@answers
def export(
    model: Model,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FILE", help=f".onnx, .faiss, or a matrix: {TABLE_FORMATS}"
        ),
    ],
    kind: Annotated[
        Format | None,
        typer.Option("--format", case_sensitive=False, help="If the file's name does not say."),
    ] = None,
    float64: Annotated[
        bool, typer.Option("--float64", help="ONNX in double precision, for large offsets.")
    ] = False,
) -> Any:
    """Write a metric as a plain matrix, for ONNX or for FAISS; or an adapter for ONNX."""
    from nearfar.cli import exporting

    return exporting.run(model, output, kind and kind.value, float64)


class Study(StrEnum):
    EMPIRICAL_LOSS = "empirical-loss"
    CONSISTENCY = "consistency"
    LOW_RANK = "low-rank"


@app.command(cls=Subcommand)
def reproduce(
    study: Annotated[Study, typer.Argument(case_sensitive=False, help="Which experiment.")],
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A folder of NAME.csv files, instead of downloads."),
    ] = None,
    runs: Annotated[int, typer.Option(metavar="N", min=2, max=1000, help="Runs a set.")] = 20,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the results; by default results/STUDY.")
    ] = None,
) -> None:
    """Repeat an experiment of the two papers. Run it again to resume after an interruption."""
    from nearfar.cli import reproducing

    reproducing.run(study.value, data, runs, out or Path("results", study.value))
