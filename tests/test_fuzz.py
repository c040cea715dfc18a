"""Random input for the parsers: an answer or a clear error, and no row lost in silence.

NEARFAR_FUZZ_SECONDS makes each test run that long, where it otherwise stops after a few cases.
A failure names the seed of its case.
"""

import csv
import faulthandler
import io
import itertools
import math
import os
import random
import re
import time
import warnings
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from nearfar.encoding.cells import Cells
from nearfar.encoding.columns.column import LeftOut
from nearfar.encoding.dates import ORDERS, Calendar, parse_date
from nearfar.encoding.numbers import parse_number, parse_numbers, split_unit
from nearfar.encoding.parse_state import ParseState
from nearfar.encoding.table import recognise
from nearfar.encoding.text import MISSING, spelling
from nearfar.tables.formats import open_source
from nearfar.tables.options import FileOptions
from nearfar.tables.training_file import read_table

SECONDS = float(os.environ.get("NEARFAR_FUZZ_SECONDS", "0"))
PIECES = [
    *"017?-+.,;:/_%$€()[]{}'\"\\|#@<~TZh²٣½éİ\u017f\u2212 \t\n\r\0\xa0\ufeff\u2028\x1c",
    *["12", "31", "00", "99", "2024", "0001", "9999", "1e308", "1e999", "e-400", "inf", "nan"],
    *["NA", "am", "pm", "mar", "Sept", "kg", "days", "PT", "Total", "  ", "9" * 400, "9" * 5000],
]
CELLS = [
    *["1,234.5", "(15%)", "$ 43.10", "74.5 sq ft", "<0.5", "1 - 10%", "5+", "[0.1, 0.2]", "1.2k"],
    *["2024-03-15T09:30:00+02:00", "15/03/24 2:30 pm", "March 15th, 2024", "15-Mar-24", "24-03-15"],
    *["0 days 12:25:00", "PT1H14M", "14:30", "red", "0001-01-01", "9999-12-31 23:59", "17"],
]
WORDS = ["bolt", "nut", "washer", "émeu", "big cat"]
# What Python or NumPy says when a parser has let something through
UNCLEAR = re.compile(
    r"unpack|zip\(\)|Exceeds the limit|reshape|broadcast|concatenate|zero-size|empty sequence"
    r"|iterable argument|cannot convert|^could not convert|^invalid literal|^Failed to parse"
)


def fuzz(check, n_cases):
    end = time.monotonic() + SECONDS
    for seed in itertools.count():
        if seed >= n_cases and time.monotonic() > end:
            break
        faulthandler.dump_traceback_later(120, exit=True, file=2)  # only a hang takes this long
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)
                check(random.Random(seed))
        except Exception as error:
            error.add_note(f"The seed is {seed}.")
            raise
        finally:
            faulthandler.cancel_dump_traceback_later()
    print(f"{seed:,} cases")


def attempt(function, *arguments):
    """The answer, or None after a clear error."""
    try:
        return function(*arguments)
    except ValueError as error:
        if type(error) is not ValueError or UNCLEAR.search(str(error)):
            raise
    return None


def damaged(rng, text, most=3):
    for _ in range(rng.randint(1, most)):
        place = rng.randint(0, len(text))
        piece = rng.choice([rng.choice(PIECES), rng.choice(PIECES), ""])
        text = text[:place] + piece + text[place + rng.choice([0, 0, 1, 3]) :]
    return text


def read_all(path):
    with open_source(path, FileOptions()) as source:
        blocks = list(source.blocks)
    rows = [row for block in blocks for row in zip(*block.columns, strict=True)]
    return source, rows, [int(line) for block in blocks for line in block.lines]


def test_cells():
    def check(rng):
        cell = damaged(rng, rng.choice([*CELLS, ""]), 4)
        spelling(cell), split_unit(cell)
        for mark in ".,":
            number = parse_number(cell, mark)
            [in_column], _ = parse_numbers(np.array([cell], object), mark, MISSING)
            assert in_column == number or (number is None and math.isnan(in_column))
        value = round(rng.uniform(-1, 1) * 10 ** rng.randint(0, 9), 2)
        text = rng.choice(["{:.2f}", "{:,.2f}", "{:,.2f} €", "USD {:,.2f}"]).format(value)
        assert parse_number(text, ".") == value
        assert parse_number(text.translate(str.maketrans(",.", ".,")), ",") == value

    fuzz(check, 500)


def test_dates():
    forms = {"%Y-%m-%d": None, "%d/%m/%Y": "dmy", "%m.%d.%Y": "mdy", "%a, %d %B %Y": None}

    def check(rng):
        moment = datetime(1900, 1, 1, tzinfo=UTC) + timedelta(minutes=rng.randrange(10**8))
        form, order = rng.choice(list(forms.items()))
        text = moment.strftime(form + rng.choice([" %H:%M", " %I:%M %p", "T%H:%M:%SZ"]))
        assert parse_date(text, order) == pytest.approx(moment.timestamp() / 86_400, abs=1e-6)
        cell = damaged(rng, rng.choice([text, *CELLS]))
        for order in None, *ORDERS:
            days = parse_date(cell, *Calendar.of([cell], order))
            assert days is None or math.isfinite(days)

    fuzz(check, 500)


def test_columns():
    def column(rng, like):
        cells = [re.sub(r"[1-5]\b", lambda _: rng.choice("12345"), like) for _ in range(12)]
        for _ in range(rng.choice([0, 1, 1, 3])):
            cells[rng.randrange(12)] = damaged(rng, like)
        return np.array(cells, object)

    def check(rng):
        like = rng.choice(CELLS)
        try:
            found = attempt(recognise, Cells("x", column(rng, like)), ".")
        except LeftOut:
            return
        if found:
            kind = found.column.learned(found.values, False, False)
            new = Cells("x", column(rng, like), training=False)
            values = attempt(kind.read, new, ParseState("."))
            assert len(found.values) == 12
            assert values is None or len(values) == 12

    fuzz(check, 80)


def random_table(rng):
    kinds = [
        lambda: f"{rng.gauss(0, 50):.2f}",
        lambda: str(rng.randrange(1000)),
        lambda: f"2024-03-{rng.randint(10, 28)}",
        lambda: rng.choice(WORDS),
    ]
    makers = [kinds[0], kinds[3], *rng.choices(kinds, k=rng.randint(0, 3))]
    rng.shuffle(makers)
    rows = [[make() for make in makers] for _ in range(rng.randint(8, 30))]
    return [f"name {n}" for n in range(len(makers))], rows, makers.index(kinds[3])


def test_a_well_formed_table_is_read_whole(tmp_path):
    def check(rng):
        names, rows, words = random_table(rng)
        mark, stream = rng.choice(",;\t|"), io.StringIO()
        odd = ["a, b", 'say "hi"', '"', "two\nlines", "a;b\nc|d\n\ne", '5" pipe', "a\tb"]
        in_quotes = rng.random() < 0.7
        for row in rng.sample(rows[2:], 3):
            row[words] = rng.choice(odd if in_quotes else ['"', '5" pipe'])
        if in_quotes:
            csv.writer(stream, delimiter=mark).writerows([names, *rows])
        else:
            stream.writelines(mark.join(row) + "\n" for row in [names, *rows])
        title = rng.choice(["", "", "Parts\n", "Parts\n\n"])
        path.write_bytes((title + stream.getvalue()).encode(rng.choice(["utf-8", "utf-16"])))
        source, found, _ = read_all(path)
        assert (list(source.names), list(map(list, found))) == (names, rows)

    path = tmp_path / "table"
    fuzz(check, 40)


def test_every_line_of_a_damaged_table_is_read_or_reported(tmp_path):
    def check(rng):
        names, rows, _ = random_table(rng)
        mark = rng.choice(",;\t|")
        lines = [mark.join(row) for row in [names] * (rng.random() < 0.8) + rows]
        hit = {rng.choice([0, 1, len(lines) - 1, rng.randrange(len(lines))]) for _ in range(2)}
        whole = {line for place, line in enumerate(lines) if place not in hit} - {mark.join(names)}
        text = "\n".join(damaged(rng, x) if n in hit else x for n, x in enumerate(lines))
        path.write_bytes(text.encode())
        if read := attempt(read_all, path):
            source, _, numbers = read
            noted = re.findall(r"Skipped line (\d+)", " ".join(source.notes))
            lines = enumerate(re.split(r"\r\n|\r|\n", text), start=1)
            lost = {n for n, line in lines if line in whole} - {*numbers, *map(int, noted)}
            assert not lost
            attempt(read_table, path, FileOptions())

    path = tmp_path / "table"
    fuzz(check, 40)


def test_arff(tmp_path):
    head = "@relation r\n@attribute a real\n@attribute 'b c' {x,'y, z'}\n"
    head += '@attribute d date "yy-MM-dd"\n@attribute e string\n@data\n'
    forms = ["{},x,15-11-19,'a % b'", "{}\t'y, z'\t?\tc %note", "{{0 {}, 3 e}}", "{},?,?,?, {{2}}"]

    def check(rng):
        lines, hit = [rng.choice(forms).format(n) for n in range(100, 108)], rng.randrange(12)
        lines = [damaged(rng, line) if n == hit else line for n, line in enumerate(lines)]
        top = damaged(rng, head) if hit in (8, 9) else head
        path.write_bytes("\n".join([top, *lines]).encode())
        read = attempt(read_all, path) if hit < 10 else read_all(path)
        if read and hit not in (8, 9):
            assert {row[0] for row in read[1]} >= {100 + n for n in range(8) if n != hit}
        elif read and read[0].unit == "Data row":
            assert len(read[1]) >= 8
        attempt(read_table, path, FileOptions())

    path = tmp_path / "table"
    fuzz(check, 60)


def test_libsvm(tmp_path):
    def check(rng):
        lines, hit = [], rng.randrange(10)
        for label in range(100, 108):
            places = sorted(rng.sample(range(1, 7), rng.randint(1, 4)))
            lines.append(" ".join([str(label), *(f"{n}:{rng.random():.2f}" for n in places)]))
        lines = [damaged(rng, line) if n == hit else line for n, line in enumerate(lines)]
        path.write_bytes(rng.choice(["\n", "\r\n", "\r"]).join(lines).encode())
        with_zeros = not re.search(r"\d{4}:", "\n".join(lines))
        read = with_zeros and (attempt(read_all, path) if hit < 8 else read_all(path))
        if read and (read[0].sparse or hit >= 8):
            assert {row[-1] for row in read[1]} >= {100 + n for n in range(8) if n != hit}
        attempt(read_table, path, FileOptions(), False, True)

    path = tmp_path / "table"
    fuzz(check, 60)
