"""Inputs on which matchers are known to go wrong. All names are made up."""

import numpy as np
import pandas as pd
import pytest
from people import as_set, f1, mistyped, partition, people, stacked, true_pairs

import nearfar as nf


def places(n, seed=0):
    some, rng = people(n, seed), np.random.default_rng(seed)
    numbers = rng.integers(1, 200, n).astype(str).astype(object)
    streets = (
        numbers + " " + some.surname + rng.choice([" Road", " Lane", " Street"], n).astype("O")
    )
    return pd.DataFrame({"address": streets, "town": some.town})


@pytest.mark.parametrize("shuffled", [False, True])
def test_exact_copies_share_a_group(rng, shuffled):
    originals = np.append(np.arange(500), rng.choice(500, 20, replace=False))
    if shuffled:
        originals = rng.permutation(originals)
    groups = nf.Matcher().fit(places(500).iloc[originals]).groups_
    assert len(set(zip(originals, groups, strict=True))) == 500


def test_exact_copies_bring_no_other_places_with_them():
    originals = np.arange(520) % 500
    groups = nf.Matcher().fit(places(500).iloc[originals]).groups_
    assert partition(groups) == partition(originals)


def test_two_gaps_are_no_agreement(rng):
    table = people(1000)
    table.loc[rng.random(1000) < 0.6, ["phone", "email"]] = None
    table.loc[[10, 20], ["first_name", "surname", "phone", "email"]] = ["Ana", "Brell", None, None]
    assert as_set(nf.Matcher().fit(table).pairs_) == set()


@pytest.mark.parametrize("one_to_one", ["auto", True])
def test_the_best_links_overall_use_no_row_twice(one_to_one):
    def table(names, others):
        tarns = pd.DataFrame({"name": names, "born": "1980-03-14"})
        names = others.first_name.fillna("") + " " + others.surname.fillna("")
        return stacked(tarns, pd.DataFrame({"name": names, "born": others.birth_date}))

    others = people(200)
    left = table(["Jon Tarn", "Jonas Tarn"], others)
    right = table(["Jon Tarn", "J. Tarn"], mistyped(others))
    pairs = nf.Matcher(one_to_one=one_to_one).fit(left, other=right).pairs_
    assert as_set(pairs[(pairs < 2).any(axis=1)]) == {(0, 0), (1, 1)}
    assert len(set(pairs[:, 0])) == len(set(pairs[:, 1])) == len(pairs)


@pytest.mark.parametrize(
    ("columns", "one_to_one"),
    [(["address", "town"], "auto"), (["address"], "auto"), (["address"], True)],
    ids=["town is empty", "town is no column", "town is no column, one to one"],
)
@pytest.mark.parametrize("towns", [["Aldwick", "Corby"], ["Corby", "Aldwick"]], ids="-".join)
def test_a_tie_is_doubtful_with_both_candidates(towns, columns, one_to_one):
    others = places(100)
    left = stacked(pd.DataFrame({"address": "7 Mill Lane", "town": towns}), others)
    right = stacked(pd.DataFrame({"address": ["7 Mill Lane"]}), others)[columns]
    matcher = nf.Matcher(one_to_one=one_to_one).fit(left, other=right)
    assert 0 not in matcher.pairs_[:, 1]
    assert as_set(matcher.doubtful_) >= {(0, 0), (1, 0)}


def test_a_tie_is_doubtful_with_no_other_rows():
    left = pd.DataFrame({"address": "7 Mill Lane", "town": ["Aldwick", "Corby"]})
    matcher = nf.Matcher().fit(left, other=left[["address"]][:1])
    assert (as_set(matcher.pairs_), as_set(matcher.doubtful_)) == (set(), {(0, 0), (1, 0)})


def flats():
    """Each of 240 flats in two spellings. Buildings share a street two by two."""
    streets = "Quarry Orchard Harbour Station Meadow Chapel Willow Castle Bridge Garden"
    homes = [
        (f"{floor}{door}", number, street)
        for street in streets.split()
        for number in (30, 38)
        for floor in (3, 4, 5, 6)
        for door in "ABC"
    ]
    full = [f"Flat {flat}, {number} {street} Road" for flat, number, street in homes]
    short = [f"{flat} {number} {street[:3]}{street[4:]} Rd" for flat, number, street in homes]
    return pd.DataFrame({"address": full}), pd.DataFrame({"address": short})


def test_another_flat_or_house_number_is_another_place():
    groups = nf.Matcher().fit(stacked(*flats())).groups_
    assert len(set(groups)) == 240
    assert partition(groups) == partition(np.tile(np.arange(240), 2))


def test_flats_link_between_two_tables():
    full, short = flats()
    assert as_set(nf.Matcher().fit(full, other=short).pairs_) == {(i, i) for i in range(240)}


@pytest.mark.parametrize("n_others", [0, 300])
def test_all_of_one_persons_rows_in_a_log_link_to_her(n_others):
    register = people(1000)
    persons = np.append(np.full(300, 7), 100 + np.arange(n_others))
    log = mistyped(register.iloc[persons], gaps=0.5)
    pairs = nf.Matcher().fit(register, other=log).pairs_
    assert as_set(pairs[pairs[:, 1] < 300]) == {(7, row) for row in range(300)}
    assert f1(pairs, np.c_[persons, np.arange(len(log))]) > 99


def test_all_of_one_persons_rows_in_one_table_are_one_group():
    register = people(300)
    log = mistyped(register.iloc[[7] * 300], gaps=0.5)
    groups = nf.Matcher().fit(stacked(register, log)).groups_
    assert np.flatnonzero(groups == groups[7]).tolist() == [7, *range(300, 600)]


def test_rows_with_only_a_first_name_or_a_town_are_no_match():
    table = people(100)
    names, towns = {"first_name": ["Ana"] * 2}, {"town": [table.town.mode()[0]] * 2}
    matcher = nf.Matcher().fit(stacked(table, pd.DataFrame(names), pd.DataFrame(towns)))
    assert as_set(matcher.pairs_) == set()


def test_nobody_repeats():
    assert len(nf.Matcher().fit(mistyped(people(2000))).pairs_) <= 2


def test_everybody_repeats():
    everyone = people(1000)
    pairs = nf.Matcher().fit(stacked(everyone, mistyped(everyone))).pairs_
    assert f1(pairs, true_pairs(np.tile(np.arange(1000), 2))) > 99


@pytest.mark.parametrize("n_tables", [1, 2])
def test_a_saved_matcher_finds_known_records_and_no_others(n_tables, tmp_path):
    known = people(300)
    again = mistyped(known[100:200])
    tables = (stacked(known, again), None) if n_tables == 1 else (known, again)
    nf.Matcher().fit(tables[0], other=tables[1]).save(tmp_path / "matcher.npz")
    matcher = nf.load(tmp_path / "matcher.npz")
    assert matcher.match(people(5, seed=1))[0].tolist() == [-1] * 5
    assert matcher.match(known[3:4].assign(postcode=None))[0].tolist() == [3]
    assert matcher.match(known[3:4].drop(columns="postcode"))[0].tolist() == [3]


def test_columns_are_paired_whatever_their_names_and_order():
    left = people(300)
    names = dict(zip(left, ["given", "family", "dob", "city", "zip", "tel", "mail"], strict=True))
    matcher = nf.Matcher().fit(left, other=mistyped(left).rename(columns=names).iloc[:, ::-1])
    assert set(matcher.columns_) == {((a,), (b,)) for a, b in names.items()}
    assert f1(matcher.pairs_, np.c_[:300, :300]) > 99


def test_a_name_in_one_column_matches_a_name_in_two():
    left = people(300)
    right = mistyped(left)
    right["customer"] = right.pop("first_name").fillna("") + " " + right.pop("surname").fillna("")
    matcher = nf.Matcher().fit(left, other=right)
    assert (("first_name", "surname"), ("customer",)) in matcher.columns_
    assert f1(matcher.pairs_, np.c_[:300, :300]) > 99


def test_tables_with_nothing_in_common_are_refused():
    table = people(100)
    with pytest.raises(ValueError, match=r"No column .* could be paired.*surname.*phone"):
        nf.Matcher().fit(table[["surname"]], other=table[["phone"]])


def households(n):
    """Two people to a home, with one surname, town, postcode and phone."""
    heads, partners = people(n), people(n, seed=1)
    shared = ["surname", "town", "postcode", "phone"]
    return stacked(heads, partners.assign(**heads[shared]))


@pytest.mark.parametrize("n_repeated", [0, 200])
def test_the_people_of_a_household_stay_apart(n_repeated):
    everyone, persons = households(400), np.append(np.arange(800), np.arange(n_repeated))
    pairs = nf.Matcher().fit(mistyped(everyone.iloc[persons])).pairs_
    right = np.equal(*persons[pairs].T)
    assert (~right).sum() <= 12  # a gap can hide all that sets two of them apart
    assert right.sum() >= 0.85 * n_repeated


def test_a_few_repeats_among_many_people_are_found():
    persons = np.arange(3030) % 3000
    pairs = nf.Matcher().fit(mistyped(people(3000).iloc[persons])).pairs_
    assert f1(pairs, true_pairs(persons)) > 90


def test_a_household_with_its_names_in_one_column_stays_apart():
    table = households(200).drop(columns="email")
    table["name"] = table.pop("first_name") + " " + table.pop("surname")
    assert len(nf.Matcher().fit(table).pairs_) <= 2


@pytest.mark.parametrize("n_repeated", [0, 40])
@pytest.mark.parametrize("lacking", ["nothing", "email", "birth_date"])
def test_a_single_household_stays_apart(lacking, n_repeated):
    everyone = stacked(people(108, seed=3), households(1)).drop(columns=lacking, errors="ignore")
    persons = np.append(np.arange(110), np.arange(n_repeated))
    pairs = nf.Matcher().fit(stacked(everyone, mistyped(everyone)[:n_repeated])).pairs_
    assert as_set(pairs) <= as_set(true_pairs(persons))
    assert len(pairs) >= 0.9 * n_repeated


def test_a_couple_is_not_linked_between_two_tables():
    others, couple = people(100, seed=3), households(1)
    left, right = stacked(others, couple[:1]), stacked(mistyped(others), couple[1:])
    assert as_set(nf.Matcher().fit(left, other=right).pairs_) == as_set(np.c_[:100, :100])


def test_a_nickname_with_a_new_email_is_no_housemate():
    table = people(100)
    again = table[:1].assign(first_name="Bill", email="bill@example.net")
    assert [0, 100] in nf.Matcher().fit(
        stacked(table, again, mistyped(table)[1:40])
    ).pairs_.tolist()
