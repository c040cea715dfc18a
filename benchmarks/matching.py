"""Record matching: F1 on public sets, and time and memory on generated people beside Splink.

Splink is no dependency: install it anywhere, and put that folder on PYTHONPATH.
"""

import json
import subprocess
import sys
import time
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from common import peak_megabytes, print_header, print_row, run_parts

import nearfar as nf
from nearfar.base.resources import SERIAL
from nearfar.matching.distance import fit_distance
from nearfar.matching.learning import cautious_distance

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from people import f1, true_pairs, with_duplicates

JUDGED_SETS = "dblp_acm", "abt_buy", "walmart_amazon"
SETS = "fake_1000", "febrl3", "historical_4k", "fodors_zagats", *JUDGED_SETS
ROUNDS, QUESTIONS = 10, 10
MANY_PEOPLE, MOST_PEOPLE = 100_000, 1_000_000
THRESHOLDS = 0.5, 0.9, 0.99, 0.999  # Splink is given the best of them

Tables = list[pd.DataFrame]


def read(folder: Path, name: str, file: str) -> pd.DataFrame:
    return pd.read_csv(folder / "match" / name / f"{file}.csv.gz", dtype=str, keep_default_na=False)


def positions(tables: Tables, pairs: pd.DataFrame) -> np.ndarray:
    ends = (tables[0], pairs.left_id), (tables[-1], pairs.right_id)
    found = np.column_stack([pd.Index(table.id).get_indexer(ids) for table, ids in ends])
    return np.sort(found, axis=1) if len(tables) == 1 else found


def load(folder: Path, name: str) -> tuple[Tables, np.ndarray]:
    """One table or two, and the true pairs."""
    alone = (folder / "match" / name / "records.csv.gz").exists()
    tables = [read(folder, name, file) for file in (["records"] if alone else ["left", "right"])]
    return tables, positions(tables, read(folder, name, "truth"))


def fit(tables: Tables) -> nf.Matcher:
    return nf.Matcher(ignore=["id"]).fit(tables[0], other=tables[1] if tables[1:] else None)


def warm_up() -> None:
    """Loads the compiled code."""
    nf.Matcher().fit(with_duplicates(200)[0])


def print_jobs(jobs: dict[str, tuple[Tables, np.ndarray]]) -> None:
    figures, answers = ["Pairs", "Precision", "F1", "CPU s"], f"{ROUNDS * QUESTIONS} answers"
    print_header("Set", *figures, *(f"{figure}, {answers}" for figure in figures))
    warm_up()
    for name, (tables, truth) in jobs.items():
        known, started = set(map(tuple, truth.tolist())), time.process_time()
        matcher, cells = fit(tables), []
        for n_rounds in 0, ROUNDS:
            for _ in range(n_rounds):
                questions = matcher.ask(QUESTIONS)
                matcher.teach(questions, [tuple(pair) in known for pair in questions.tolist()])
            pairs, spent = matcher.pairs_, time.process_time() - started
            right = [tuple(pair) in known for pair in pairs.tolist()]
            precision = f"{100 * np.mean(right):.1f}" if right else ""
            cells += [f"{len(pairs):,}", precision, f"{f1(pairs, truth):.1f}", f"{spent:.1f}"]
        print_row(name, *cells)


def whole(folder: Path) -> None:
    print_jobs({name: load(folder, name) for name in SETS})


def awkward(folder: Path) -> None:
    """Variants that pass for duplicates, and tables in which few rows have a partner."""
    tables, truth = load(folder, "abt_buy")
    stacked = [pd.concat(tables, ignore_index=True)], truth + np.array([0, len(tables[0])])
    rng = np.random.default_rng(0)
    gone = truth[rng.random(len(truth)) < 0.9]
    sides = rng.random(len(gone)) < 0.5  # a match is removed by dropping one of its rows
    fewer = [table.drop(index=gone[sides == side, side]) for side, table in enumerate(tables)]
    left = positions(fewer, read(folder, "abt_buy", "truth"))
    few = fewer, left[(left >= 0).all(axis=1)]
    print_jobs({"Abt and Buy in one table": stacked, "abt_buy, 90% of matches removed": few})


def judged_alone(
    matcher: nf.Matcher, train: np.ndarray, same: np.ndarray, test: np.ndarray
) -> np.ndarray:
    """As published matchers work: no rivals, no one to one, and nothing from unlabelled pairs.

    Only the tokens' rarities still come from the whole tables.
    """
    evidence = matcher._model.evidence
    levels = evidence.compare(evidence.records(np.vstack([train, test])), SERIAL).levels
    levels[:, -2:] = 0  # the gaps to each end's best rival
    known, unknown = np.split(levels, [len(train)])
    prior = cautious_distance(levels.shape[1])
    return fit_distance(known, 1.0 * same, np.ones(len(same)), prior, 1.0).margins(unknown) > 0


def judged(folder: Path) -> None:
    print_header("Set", "Training pairs", "F1 of test pairs", "CPU s", "F1, each judged alone")
    warm_up()
    for name in JUDGED_SETS:
        tables, _ = load(folder, name)
        splits = [read(folder, name, file) for file in ("train", "test")]
        (train, same), (test, truth) = (
            (positions(tables, split), (split.match == "1").to_numpy()) for split in splits
        )
        started = time.process_time()
        matcher = fit(tables).teach(train, same)
        verdicts = matcher.pair_probabilities(test) > 0.5
        spent = time.process_time() - started
        scores = [
            200 * np.sum(each & truth) / (each.sum() + truth.sum())
            for each in (verdicts, judged_alone(matcher, train, same, test))
        ]
        print_row(name, f"{len(train):,}", f"{scores[0]:.1f}", f"{spent:.1f}", f"{scores[1]:.1f}")


def with_nearfar(table: pd.DataFrame, truth: np.ndarray) -> list[float]:
    warm_up()
    started = time.process_time()
    groups = nf.Matcher().fit(table).groups_
    return [time.process_time() - started, peak_megabytes(), f1(true_pairs(groups), truth)]


def with_splink(table: pd.DataFrame, truth: np.ndarray) -> list[float]:
    """Rules that know what each column holds. The time is of one threshold.

    Damerau-Levenshtein would cost Splink several times as much as Levenshtein does.
    """
    import splink.comparison_library as compare
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on

    started = time.process_time()
    settings = SettingsCreator(
        link_type="dedupe_only",
        comparisons=[
            compare.ForenameSurnameComparison("first_name", "surname"),
            compare.LevenshteinAtThresholds("birth_date", [1, 2]),
            compare.JaroWinklerAtThresholds("town", 0.9).configure(term_frequency_adjustments=True),
            compare.LevenshteinAtThresholds("postcode", [1, 2]),
            compare.LevenshteinAtThresholds("phone", 1),
            compare.LevenshteinAtThresholds("email", 1),
        ],
        blocking_rules_to_generate_predictions=[
            *map(block_on, ["phone", "email", "postcode"]),
            block_on("first_name", "surname"),
            block_on("birth_date", "first_name"),
            block_on("birth_date", "surname"),
            block_on("birth_date", "town"),
        ],
    )
    records = DuckDBAPI().register(table.assign(unique_id=np.arange(len(table))))
    linker = Linker(records, settings, log_level="ERROR")
    sure = [block_on("phone"), block_on("first_name", "surname", "birth_date")]
    linker.training.estimate_probability_two_random_records_match(sure, recall=0.8)
    linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=0)
    for column in "phone", "email":
        linker.training.estimate_parameters_using_expectation_maximisation(block_on(column))
    links = linker.inference.predict(threshold_match_probability=min(THRESHOLDS))

    def groups(threshold: float) -> np.ndarray:
        found = linker.clustering.cluster_pairwise_predictions_at_threshold(links, threshold)
        return found.as_pandas_dataframe().sort_values("unique_id").cluster_id.to_numpy()

    first, costs = groups(THRESHOLDS[0]), [time.process_time() - started, peak_megabytes()]
    return [*costs, max(f1(true_pairs(g), truth) for g in (first, *map(groups, THRESHOLDS[1:])))]


METHODS = {"nearfar": with_nearfar, "splink": with_splink}


def print_people(*runs: tuple[str, int]) -> None:
    """Each in its own process, so that it has a peak memory of its own. That includes the table."""
    print_header("Generated people", "Rows", "CPU s", "Peak MB", "F1")
    for method, n_rows in runs:
        if not find_spec(method):
            print_row(f"{method} is not installed", f"{n_rows:,}", "", "", "")
            continue
        command = [sys.executable, __file__, "--child", method, str(n_rows)]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        spent, peak, score = json.loads(output.splitlines()[-1])
        name = f"{method} {version(method)}"
        print_row(name, f"{n_rows:,}", f"{spent:.1f}", f"{peak:,.0f}", f"{score:.2f}")


def people(_: Path) -> None:
    print_people(("splink", MANY_PEOPLE), ("nearfar", MANY_PEOPLE))


def million(_: Path) -> None:
    print_people(("nearfar", MOST_PEOPLE))


def main() -> None:
    if sys.argv[1:2] == ["--child"]:
        table, persons = with_duplicates(int(sys.argv[3]))
        print(json.dumps(METHODS[sys.argv[2]](table, true_pairs(persons))))
        return
    run_parts(__doc__, {part.__name__: part for part in (whole, judged, awkward, people, million)})


if __name__ == "__main__":
    main()
