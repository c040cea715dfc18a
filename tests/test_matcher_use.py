"""`Matcher`'s promises: questions, answers, new rows, files, and bad or unusual input."""

import copy
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from people import as_set, f1, mistyped, partition, people, stacked, true_pairs, with_duplicates
from scipy.special import expit
from sklearn.exceptions import NotFittedError

import nearfar as nf
from nearfar.matching.records import Records

# What holds for any table


def hard_tables(n_tables, seed=0, n=150):
    """With few columns and many typos, so that some pairs are in doubt; and each row's person."""
    everyone, rng = people(n, seed).iloc[:, :4], np.random.default_rng(seed)
    again = rng.permutation(n)[: n // 2]
    tables = [everyone, mistyped(everyone.iloc[again], seed, typos=0.5, gaps=4)]
    if n_tables == 2:
        return tables, [np.arange(n), again]
    return [stacked(*tables)], [np.append(np.arange(n), again)]


def fit(tables, **options):
    return nf.Matcher(**options).fit(tables[0], other=tables[1] if len(tables) == 2 else None)


class Job:
    def __init__(self, n_tables):
        self.tables, self.persons = hard_tables(n_tables)
        self.matcher = fit(self.tables)

    def answers(self, pairs):
        return self.persons[0][pairs[:, 0]] == self.persons[-1][pairs[:, 1]]

    def teach(self, n):
        questions = self.matcher.ask(n)
        self.matcher.teach(questions, self.answers(questions))
        return questions


@pytest.fixture(scope="module", params=[1, 2], ids=["one table", "two tables"])
def untouched(request):
    return Job(request.param)


@pytest.fixture
def job(untouched):
    job = copy.copy(untouched)
    job.matcher = object.__new__(nf.Matcher)
    vars(job.matcher).update(vars(untouched.matcher))  # a copy would find its candidates again
    return job


@settings(max_examples=4)
@given(seed=st.integers(0, 10**6), n_columns=st.sampled_from([2, 4, 7]))
def test_groups_do_not_depend_on_the_order_of_the_rows(seed, n_columns):
    rng = np.random.default_rng(seed)
    table = mistyped(with_duplicates(120, seed)[0].iloc[:, :n_columns], gaps=5, typos=0)
    table = stacked(table, table[:10])
    order = rng.permutation(len(table))
    first, second = fit([table]), fit([table.iloc[order]])
    assert partition(first.groups_) == partition(second.groups_, order)
    np.testing.assert_allclose(np.sort(first.probabilities_), np.sort(second.probabilities_))


@settings(max_examples=4)
@given(seed=st.integers(0, 10**6))
def test_links_do_not_depend_on_the_order_of_the_rows(seed):
    tables, rng = hard_tables(2, seed, 80)[0], np.random.default_rng(seed)
    left, right = (rng.permutation(len(table)) for table in tables)
    pairs = fit([tables[0].iloc[left], tables[1].iloc[right]]).pairs_
    assert as_set(np.c_[left[pairs[:, 0]], right[pairs[:, 1]]]) == as_set(fit(tables).pairs_)


def test_threads_change_nothing(job):
    np.testing.assert_array_equal(
        fit(job.tables, n_jobs=1).probabilities_, job.matcher.probabilities_
    )


def test_the_results_agree_with_one_another(job):
    matcher = job.matcher
    assert 0.5 < matcher.probabilities_.min() <= matcher.probabilities_.max() <= 1
    np.testing.assert_allclose(matcher.pair_probabilities(matcher.pairs_), matcher.probabilities_)
    doubts = matcher.pair_probabilities(matcher.doubtful_)
    assert np.all((doubts > 0.1) & (doubts <= 0.5))
    assert np.all(np.diff(doubts) <= 1e-9)
    if len(job.tables) == 1:
        assert as_set(matcher.pairs_) == as_set(true_pairs(matcher.groups_))
        assert np.array_equal(pd.factorize(matcher.groups_)[0], matcher.groups_)


def test_a_pairs_probability_does_not_depend_on_what_else_is_asked(job):
    pairs = np.argwhere(np.ones([len(job.tables[0]), len(job.tables[-1])]))[::3]
    some = np.vstack([job.matcher.pairs_, job.matcher.doubtful_])
    together = job.matcher.pair_probabilities(np.vstack([some, pairs]))[: len(some)]
    np.testing.assert_allclose(together, job.matcher.pair_probabilities(some), atol=0.01)


# Questions and answers


def test_no_question_is_asked_twice(job):
    taught = job.matcher.pairs_[:5]
    job.matcher.teach(taught, job.answers(taught))
    pairs = np.vstack([taught, job.teach(10), job.matcher.ask(10), job.teach(10)])
    assert len(as_set(pairs)) == 35
    rest = job.matcher.ask(10**6)
    assert len(as_set(np.vstack([pairs, rest]))) == 35 + len(rest)
    assert job.matcher.ask().shape == job.matcher.ask(0).shape == (0, 2)


def test_a_taught_pair_keeps_its_answer_even_against_the_evidence(job):
    matcher = job.matcher
    sure = matcher.pairs_[np.argmax(matcher.probabilities_ % 1)]  # but no exact copy
    pairs = np.array([sure, [row for row in range(4) if row not in sure][:2]])
    for same in [False, True], [True, False]:  # the second answers replace the first
        matcher.teach(pairs, same)
        asked = job.teach(10)
        both, expected = np.vstack([pairs, asked]), [*same, *job.answers(asked)]
        assert [tuple(pair) in as_set(matcher.pairs_) for pair in both.tolist()] == expected
        np.testing.assert_allclose(matcher.pair_probabilities(both), expected, atol=1e-6)


def test_answers_hold_through_a_chain():
    matcher = fit([people(30)]).teach([[0, 1], [2, 1], [3, 4], [2, 3]], [True, True, True, False])
    assert matcher.groups_[:5].tolist() == [0, 0, 0, 1, 1]


def test_a_taught_link_takes_the_place_of_a_guess():
    table = people(60)
    matcher = fit([table, mistyped(table)], one_to_one=True).teach([[0, 1]], [True])
    assert as_set(matcher.pairs_) & {(0, 0), (0, 1), (1, 1)} == {(0, 1)}


def test_true_answers_do_no_harm(job):
    truth = np.argwhere(job.persons[0][:, None] == job.persons[-1])
    truth = truth[truth[:, 0] < truth[:, 1]] if len(job.tables) == 1 else truth
    before = f1(job.matcher.pairs_, truth)
    for _ in range(4):
        job.teach(10)
    assert f1(job.matcher.pairs_, truth) >= before


def test_teaching_nothing_changes_nothing(job):
    before = job.matcher.probabilities_
    np.testing.assert_array_equal(job.matcher.teach([], []).probabilities_, before)


def test_it_is_settled_once_20_answers_have_changed_nothing():
    table = people(100)
    matcher = fit([table, mistyped(table, typos=0.02, gaps=0, swaps=0)])
    for expected in False, False, True:
        assert matcher.settled_ is expected
        matcher.teach(questions := matcher.ask(10), np.equal(*questions.T))
    assert not matcher.teach(matcher.pairs_[:3], [False] * 3).settled_


def test_one_answer_given_20_times_settles_nothing(job):
    assert not job.matcher.teach(job.matcher.pairs_[[0] * 20], [True] * 20).settled_


def test_fitting_again_forgets_the_answers():
    table = people(30)
    assert not len(fit([table]).teach([[0, 1]], [True]).fit(table).pairs_)


# Explanations, new rows and files


@pytest.mark.parametrize("n_tables", [1, 2])
def test_an_explanations_parts_add_up_to_its_probability(n_tables):
    tables = hard_tables(n_tables, n=60)[0]
    matcher = fit(tables, one_to_one=False)  # so that no rival takes a share
    for i, j in [*matcher.pairs_[np.argsort(matcher.probabilities_)[:3]], (1, 0)]:
        found = matcher.explain(i, j)
        parts = [line.part for line in found.lines]
        assert min(parts) >= 0
        assert found.squared_distance == pytest.approx(sum(parts))
        own = expit(found.threshold - sum(parts))
        if n_tables == 1:  # the other rows of the two groups have a say
            assert (found.probability > 0.5) == (matcher.groups_[i] == matcher.groups_[j])
            own = (max if found.probability > 0.5 else min)(own, found.probability)
        assert found.probability == pytest.approx(own, rel=1e-4)
        for side, row in (0, i), (-1, j):
            cells = [(line.first, line.second)[side] for line in found.lines[:-1]]
            assert cells == tables[side].iloc[row].fillna("").tolist()


def test_cells_stay_text_in_an_explanation():
    table = people(20)
    table.loc[0, "surname"] = "<b>Tarn</b>\x1b[2J"
    found = fit([table]).explain(0, 1)
    assert "\x1b" not in str(found)
    assert "&lt;b&gt;Tarn" in found._repr_html_()


def test_match_takes_each_row_alone_and_a_dask_frame_too(job):
    new = stacked(mistyped(job.tables[0][:30], 5), people(5, 9))[list(job.tables[0])]
    new.loc[3] = None
    rows, probabilities = job.matcher.match(new)
    assert np.array_equal(rows >= 0, probabilities > 0.5)
    assert np.mean(job.persons[0][rows[:30]] == job.persons[0][:30]) > 0.8
    lazy = job.matcher.match(dd.from_pandas(new, npartitions=4))
    np.testing.assert_array_equal(lazy[0].compute(), rows)
    np.testing.assert_allclose(lazy[1].compute(), probabilities)
    assert job.matcher.match(new[3:4])[0].tolist() == [-1]
    assert job.matcher.match(new[:0])[0].shape == (0,)


@pytest.mark.parametrize("how", ["file", "pickle"])
def test_a_stored_matcher_goes_on_as_the_original_does(job, how, tmp_path):
    job.teach(10)
    job.matcher.ask(5)
    job.matcher.save(tmp_path / "matcher.npz")
    pickled = pickle.dumps(job.matcher)
    stored = nf.load(tmp_path / "matcher.npz") if how == "file" else pickle.loads(pickled)
    assert b"nearfar.matching" not in pickled  # the modules are free to move

    def results(matcher):
        yield from (matcher.pairs_, matcher.probabilities_, matcher.doubtful_)
        yield from matcher.match(job.tables[-1][-10:])
        yield (questions := matcher.ask(10))
        yield matcher.teach(questions, job.answers(questions)).probabilities_

    for found, expected in zip(results(stored), results(job.matcher), strict=True):
        np.testing.assert_allclose(found, expected)
    assert str(stored.explain(0, 1)) == str(job.matcher.explain(0, 1))


def test_a_file_keeps_the_parameters_but_no_ignored_column(tmp_path):
    table = people(20)
    fit([table, table], ignore=["phone"], one_to_one=True).save(tmp_path / "matcher.npz")
    stored = nf.load(tmp_path / "matcher.npz")
    assert table.phone[0].encode() not in pickle.dumps(stored)
    assert (list(stored.ignore or ()), stored.one_to_one) == (["phone"], True)


# Bad input


FEW = people(10)


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ([FEW[:0]], {}, "no rows"),
        ([FEW, FEW[:0]], {}, "no rows"),
        ([FEW], {"ignore": ["surnme"]}, "no column.*surnme.*surname"),
        ([FEW], {"ignore": list(FEW)}, "nothing to compare"),
        ([pd.DataFrame({"id": range(50), "note": None})], {}, "nothing to compare"),
        ([FEW], {"one_to_one": "yes"}, "one_to_one"),
        ([FEW], {"n_jobs": 0}, "n_jobs"),
        ([None], {}, "X must"),
        ([None, FEW], {}, "X must"),
    ],
)
def test_a_bad_table_or_parameter_is_explained(tables, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(tables, **options)


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("ask", [-1], "whole number"),
        ("ask", [2.5], "whole number"),
        ("teach", [[[0, 10]], [True]], "10"),
        ("teach", [[[0, 1]], [True, False]], "2"),
        ("teach", [[[0, 1]], ["perhaps"]], "perhaps|True"),
        ("teach", [[[0, 1]], [np.nan]], "nan|True"),
        ("teach", [[[3, 3]], [False]], "cannot be taught as different"),
        ("pair_probabilities", [[[0, 1, 2]]], "pair"),
        ("pair_probabilities", [[[0, 1.5]]], "whole|integer"),
        ("explain", [0, -1], "-1"),
        ("match", [pd.DataFrame({"colour": ["red"]})], "none of the columns"),
    ],
)
def test_a_bad_call_is_explained(method, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(fit([FEW]), method)(*arguments)


def test_a_matcher_must_be_fitted_first():
    matcher = nf.Matcher()
    for call in matcher.ask, lambda: matcher.pairs_, lambda: matcher.match(FEW):
        with pytest.raises(NotFittedError, match="Call fit first"):
            call()


def test_two_tables_have_no_groups():
    with pytest.raises(AttributeError, match="in pairs_"):
        _ = fit([FEW, FEW]).groups_


# Small and unusual tables


@pytest.mark.parametrize("rows", [[0], [0, 1], [0, 0], [0, 1, 2], [0, 1, 0], [0, 0, 0]], ids=str)
def test_one_tiny_table(rows):
    matcher = fit([FEW.iloc[rows]])
    assert matcher.groups_.tolist() == rows
    assert matcher.pairs_.shape[1:] == matcher.doubtful_.shape[1:] == matcher.ask().shape[1:]
    assert matcher.explain(0, 0).probability == 1
    assert matcher.match(FEW.iloc[[0, 9]])[0].tolist() == [0, -1]


@pytest.mark.parametrize(
    ("left", "right"),
    [([0], [0]), ([0], [1]), ([0, 1], [1]), ([2], [0, 1, 2]), ([0, 1, 2], [2, 0, 5])],
    ids=str,
)
def test_two_tiny_tables(left, right):
    matcher = fit([FEW.iloc[left], FEW.iloc[right]])
    assert as_set(matcher.pairs_) == as_set(np.argwhere(np.equal.outer(left, right)))
    assert matcher.ask().shape[1] == 2


@pytest.mark.parametrize("n_tables", [1, 2])
def test_cells_with_nothing_in_common_or_no_letters(n_tables):
    for cells in ["ab", "xy"], ["+", "%%"], ["\N{GRINNING FACE}", "\N{ROCKET}"]:
        tables = [pd.DataFrame({"name": [cell]}) for cell in cells]
        matcher = fit(tables if n_tables == 2 else [stacked(*tables)])
        assert matcher.pairs_.shape == (0, 2)
        assert matcher.ask().shape[1] == 2


def test_empty_columns_and_row_numbers_change_nothing(job):
    tables = [t.assign(a=None, b="", c=np.nan, id=np.arange(len(t))) for t in job.tables]
    np.testing.assert_array_equal(fit(tables).probabilities_, job.matcher.probabilities_)


def test_empty_rows_match_nothing(job):
    tables = [table.reindex(range(len(table) + 3)) for table in job.tables]
    pairs = fit(tables).pairs_
    assert np.all(pairs < [len(job.tables[0]), len(job.tables[-1])])


@pytest.mark.parametrize("first", ["\u0430", "\u0627", "\u0915", "\u4e00", "\uac00"], ids=ascii)
def test_other_scripts(first):
    """Cyrillic, Arabic, Devanagari, Chinese and Korean."""
    letters = {ord("a") + place: ord(first) + place for place in range(26)}
    everyone = people(60)[["first_name", "surname", "town"]]
    tables = [
        table.map(lambda cell: cell.lower().translate(letters), na_action="ignore")
        for table in (everyone, mistyped(everyone, typos=0.2, gaps=0, swaps=0))
    ]
    assert f1(fit(tables).pairs_, np.c_[:60, :60]) > 97


def test_case_accents_and_spaces_are_no_difference():
    names = ["Zoë Müller", "ZOE  MULLER ", "Zoe\u0308 Mu\u0308ller", "Jon Tarn"]
    assert fit([pd.DataFrame({"name": names})]).groups_.tolist() == [0, 0, 0, 1]


DAYS = pd.Series(pd.date_range("1980-01-03", periods=40, freq="97D"))
AMOUNTS = pd.Series(1000 + 37.25 * np.arange(40) ** 2)
WHOLE = pd.Series(1000 + 37 * np.arange(40) ** 2)
SPELLINGS = {
    "day first": (DAYS.astype(str), DAYS.dt.strftime("%d/%m/%Y")),
    "month first": (DAYS.astype(str), DAYS.dt.strftime("%m/%d/%Y")),
    "month's name": (DAYS.dt.strftime("%d.%m.%Y"), DAYS.dt.strftime("%d %b %Y")),
    "timestamps": (DAYS, DAYS.astype(str)),
    "thousands": (AMOUNTS, AMOUNTS.map("{:,.2f}".format)),
    "decimal comma": (AMOUNTS, AMOUNTS.map("{:.2f}".format).str.replace(".", ",")),
    "floats": (WHOLE, WHOLE.astype(float)),
    "floats as text": (WHOLE, WHOLE.astype(float).astype(str)),
    "zeros": (WHOLE, WHOLE.map("{:08}".format)),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_number_or_date_is_the_same_in_another_spelling(spelling):
    left, right = (pd.DataFrame({"value": values}) for values in SPELLINGS[spelling])
    matcher = fit([left, right])
    assert as_set(matcher.pairs_) == as_set(np.c_[:40, :40])
    np.testing.assert_allclose(matcher.probabilities_, fit([left, left]).probabilities_)


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y"])
def test_a_new_rows_date_is_read_as_the_tables_dates_were(form):
    days = stacked(pd.Series(pd.to_datetime(["1990-03-04", "1990-04-03"])), DAYS)
    table = pd.DataFrame({"name": ["Jon Tarn"] * 2 + list(people(40).surname)})
    table["born"] = days.dt.strftime(form)
    matcher = fit([table]).teach([[0, 1]], [False])
    for found, expected in zip(matcher.match(table[:2]), matcher.match(table), strict=True):
        np.testing.assert_allclose(found, expected[:2])


def test_one_wrong_answer_does_not_overturn_the_rest():
    table = people(300)
    matcher = fit([stacked(table, mistyped(table))])
    before = matcher.pairs_
    assert f1(matcher.teach([[0, 1]], [True]).pairs_, before) > 95


@pytest.mark.parametrize("written", ["07700900123", "+44 7700 900123", "(07700) 900-123"])
def test_a_phone_number_is_the_same_however_it_is_written(written):
    phones = pd.DataFrame({"phone": ["+447700900123", written, "07700900124"]})
    first, second, third = Records.read(phones)["phone"].codes
    assert first == second != third


def serials(dates, epoch="1899-12-30"):
    return (pd.to_datetime(dates) - pd.Timestamp(epoch)).dt.days


SERIALS = {
    "numbers": serials,
    "text": lambda dates: serials(dates).map("{:.0f}".format, "ignore"),
    "thousands": lambda dates: serials(dates).map("{:,.2f}".format, "ignore"),
    "a few": lambda dates: dates.where(dates.index % 4 > 0, SERIALS["text"](dates)),
    "most": lambda dates: dates.where(dates.index % 4 == 0, SERIALS["text"](dates)),
    "from 1904": lambda dates: serials(dates, "1904-01-01"),
}


def entered_twice():
    table = people(60)[["first_name", "surname", "birth_date", "town"]]
    return table, mistyped(table).assign(birth_date=table.birth_date.where(table.index % 9 > 0))


@pytest.mark.parametrize("form", list(SERIALS)[:-1])
def test_serial_dates_in_one_table_give_the_clean_result(form):
    clean = stacked(*entered_twice())
    saved = clean.assign(birth_date=SERIALS[form](clean.birth_date))
    found, expected = fit([saved]), fit([clean])
    np.testing.assert_array_equal(found.probabilities_, expected.probabilities_)
    np.testing.assert_array_equal(found.match(saved), expected.match(clean))
    if form != "thousands":
        np.testing.assert_array_equal(expected.match(saved), expected.match(clean))


@pytest.mark.parametrize("form", SERIALS)
def test_serial_dates_in_one_of_two_tables_give_the_clean_result_under_any_name(form):
    left, right = entered_twice()
    right = right.rename(columns={"birth_date": "c3"})
    found, expected = fit([left, right.assign(c3=SERIALS[form](right.c3))]), fit([left, right])
    assert found.columns_ == expected.columns_
    np.testing.assert_array_equal(found.probabilities_, expected.probabilities_)


def test_other_numbers_are_not_taken_for_serial_dates(rng):
    left, right = map(
        Records.read,
        (
            people(300),
            pd.DataFrame(
                {
                    "salary": rng.integers(13_000, 38_000, 300),
                    "candidate": rng.integers(13_000, 38_000, 300),
                    "birth_weight": rng.integers(2500, 4500, 300),
                    "born": rng.integers(1930, 2005, 300),
                }
            ),
        ),
    )
    assert right.with_serial_dates(left).styles == right.styles
    assert "1975" in Records.read(pd.DataFrame({"d": ["1975", *DAYS.astype(str)]}))["d"].names
