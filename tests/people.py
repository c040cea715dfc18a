"""Made-up people and their mistyped duplicates, for the matcher's tests and its benchmark."""

import numpy as np
import pandas as pd

_ONSETS = "b br c ch d f g gr h j k l m n p r s sh st t tr v w z"
_SYLLABLES = np.array([onset + vowel for onset in _ONSETS.split() for vowel in "aeiou"], object)
_LETTERS, _DIGITS = "abcdefghijklmnopqrstuvwxyz", "0123456789"
_GAPS = {"birth_date": 0.05, "town": 0.1, "postcode": 0.1, "phone": 0.25, "email": 0.25}


def people(n_people, seed=0):
    """All different, with no gaps. A few names and towns are common, and most are rare."""
    rng = np.random.default_rng(seed)

    def drawn(size, endings):
        words = _words(rng, size, endings)
        shares = 1 / (np.arange(size) + 10)  # the commonest of 2,000 has 2%, as first names do
        places = rng.choice(size, n_people, p=shares / shares.sum())
        return words[places], places

    def numbers(low, high):
        return rng.integers(low, high, n_people).astype(str).astype(object)

    def picked(choices):
        return rng.choice(np.array(list(choices), object), n_people)

    first, _ = drawn(2000, ["", "", "n", "l", "s"])
    last, _ = drawn(50_000, ["", "son", "r", "ll", "man", "tt"])
    town, places = drawn(1000, ["wick", "by", "ton", "ford", "stead"])
    districts = np.array([f"{a}{b}".upper() for a in _LETTERS for b in _LETTERS], object)
    postcode = districts[places * 37 % len(districts)] + numbers(1, 30) + " " + numbers(0, 10)
    days = np.datetime64("1935-01-01") + rng.integers(70 * 365, size=n_people)
    handles = np.array([each.lower() for each in first + picked([".", "_", ""]) + last], object)
    return pd.DataFrame(
        {
            "first_name": first,
            "surname": last,
            "birth_date": days.astype(str).astype(object),
            "town": town,
            "postcode": postcode + picked(_LETTERS.upper()) + picked(_LETTERS.upper()),
            "phone": "07" + numbers(100, 1000) + " " + numbers(100_000, 1_000_000),
            "email": handles + numbers(1, 100) + picked(f"@example.{x}" for x in ("com", "org")),
        }
    )


def mistyped(table, seed=0, typos=0.12, gaps=1.0, swaps=0.04):
    """The same people, entered again. `gaps` scales each column's usual share of empty cells."""
    rng, columns = np.random.default_rng([seed, 1]), {}
    for name in table:
        cells = columns[name] = table[name].to_numpy(object, copy=True)
        rows = np.flatnonzero(rng.random(len(cells)) < typos)
        draws = rng.random((len(rows), 3)).tolist()
        cells[rows] = [_typo(cell, *draw) for cell, draw in zip(cells[rows], draws, strict=True)]
        cells[rng.random(len(cells)) < gaps * _GAPS.get(name, 0.02)] = None
    first, last, swapped = columns["first_name"], columns["surname"], rng.random(len(table)) < swaps
    first[swapped], last[swapped] = last[swapped], first[swapped]
    return pd.DataFrame(columns)


def with_duplicates(n_rows, seed=0, repeats=0.3):
    """A shuffled table in which that share of the rows repeat a person; and each row's person."""
    rng, n_people = np.random.default_rng([seed, 2]), n_rows - int(repeats * n_rows)
    persons = np.append(np.arange(n_people), rng.integers(n_people, size=n_rows - n_people))
    everyone = people(n_people, seed)
    firsts = mistyped(everyone, seed, typos=0, gaps=0.5, swaps=0)
    table = pd.concat([firsts, mistyped(everyone.iloc[persons[n_people:]], seed + 1)])
    order = rng.permutation(n_rows)
    return table.iloc[order].reset_index(drop=True), persons[order]


def true_pairs(persons):
    """Every pair of rows of one person, with the lower row first."""
    rows = pd.DataFrame({"person": persons, "row": np.arange(len(persons))})
    pairs = rows.merge(rows, on="person")[["row_x", "row_y"]].to_numpy()
    return pairs[pairs[:, 0] < pairs[:, 1]]


def f1(found, truth):
    """In percent, of two arrays of pairs."""
    keys = (np.asarray(pairs, np.int64).reshape(-1, 2) @ [2**32, 1] for pairs in (found, truth))
    return 200 * len(np.intersect1d(*keys)) / max(len(found) + len(truth), 1)


def as_set(pairs):
    return set(map(tuple, np.asarray(pairs).tolist()))


def stacked(*tables):
    return pd.concat(tables, ignore_index=True)


def partition(groups, rows=None):
    """The groups as sets of rows, whatever their numbers."""
    rows = np.arange(len(groups)) if rows is None else rows
    return {frozenset(rows[groups == group].tolist()) for group in np.unique(groups)}


def _words(rng, size, endings):
    a, b, c = rng.choice(_SYLLABLES, (3, size))
    words = (
        a + b + np.where(rng.random(size) < 0.4, c, "") + rng.choice(np.array(endings, "O"), size)
    )
    return np.array([word.title() for word in words], object)


def _typo(text, where, how, which):
    if not isinstance(text, str) or len(text) < 3:
        return text
    at = 1 + int(where * (len(text) - 1))
    if text[at].isdigit():
        return text[:at] + _DIGITS[int(which * 10)] + text[at + 1 :]
    if not text[at].isalpha():
        return text
    letter, head, tail = _LETTERS[int(which * 26)], text[:at], text[at + 1 :]
    swapped = head + tail[:1] + text[at] + tail[1:]
    return (head + tail, head + letter + tail, head + letter + text[at:], swapped)[int(how * 4)]
