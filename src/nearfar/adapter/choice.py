"""Choosing each part's strength on held-out queries, without harm to unseen documents."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nearfar.adapter.adaptation import Adaptation
from nearfar.adapter.corpus import Corpus
from nearfar.adapter.linear import PENALTIES, LinearPath, temperature_of
from nearfar.adapter.local import LOCALS, NARROWER, Local
from nearfar.base.arrays import Floats, Integers, Matrix
from nearfar.scoring.folds import Fold, leading_folds
from nearfar.scoring.retrieval import (
    cited,
    copies,
    gains_of,
    ndcg,
    query_folds,
    unseen_ndcg,
)
from nearfar.scoring.validation import Trial, Validation, mean_and_error

_K, _FOLDS, _ENOUGH_QUERIES, FEWEST_QUERIES = 10, 4, 2000, 20
_FEW_DOCUMENTS, _ENOUGH_UNSEEN = 50, 0.75  # the latter, of the held-out queries
_CLEARLY, _BEYOND_DOUBT = 2, 3  # standard errors
_BEARABLE_LOSS = 0.01  # of nDCG on unseen documents


class Recipe(NamedTuple):
    """Which parts an adapter has."""

    linear: int | None = None  # a place in `PENALTIES`
    local: Local | None = None

    @property
    def name(self) -> str:
        parts = [] if self.linear is None else [f"linear (penalty {PENALTIES[self.linear]})"]
        if self.local:
            parts.append(f"local (narrowness {self.local.narrowness}, ridge {self.local.ridge})")
        return " + ".join(parts) or "unchanged"

    def fitted(self, path: LinearPath) -> Adaptation:
        base = Adaptation(None if self.linear is None else path.at(self.linear))
        return self.local.added_to(base, path.corpus, path.rows) if self.local else base


class Outcome(NamedTuple):
    """A recipe's gains in nDCG over the raw queries."""

    gain: float
    standard_error: float
    unseen_gain: float
    unseen_standard_error: float
    n_unseen: int  # documents

    @property
    def worth(self) -> float:
        """Memory of the training queries must not be bought with the documents that they lack."""
        # Losses are rare and large, so a few documents understate the error itself.
        margin = (_CLEARLY + _FEW_DOCUMENTS / max(self.n_unseen, 1)) * self.unseen_standard_error
        if self.unseen_gain - margin < -_BEARABLE_LOSS:
            return -np.inf
        return self.gain + min(np.nan_to_num(self.unseen_gain), 0)


@dataclass
class Tryouts:
    """Recipes on the same folds."""

    corpus: Corpus
    folds: list[Fold]
    n_by_query: int  # the later folds are by document, and judge only the unseen ones
    temperature: float
    outcomes: dict[Recipe, Outcome] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._paths = [LinearPath(self.corpus, rows, self.temperature) for rows, _ in self.folds]
        self._n_asked = sum(len(rows) for _, rows in self.folds[: self.n_by_query])
        self._subjects = np.concatenate(
            [_subjects(self.corpus.grades, fold) for fold in self.folds]
        )
        self._found = {Recipe(): self._scores(Recipe())}
        self.outcomes[Recipe()] = Outcome(0.0, 0.0, 0.0, 0.0, len(set(self._subjects) - {-1}))

    @property
    def best(self) -> Recipe:
        return max(self.outcomes, key=lambda recipe: self.outcomes[recipe].worth)

    def attempt(self, recipe: Recipe) -> Outcome:
        self._found[recipe] = self._scores(recipe)
        gains = self._found[recipe] - self._found[Recipe()]
        everywhere, unseen = gains[: self._n_asked, 0], gains[:, 1]
        about = self._subjects >= 0
        gain, error = mean_and_error(everywhere)
        by_document = _mean_and_error_by(self._subjects[about], unseen[about])
        self.outcomes[recipe] = Outcome(gain, error, *by_document)
        return self.outcomes[recipe]

    def convincing(self, recipe: Recipe) -> bool:
        """Random judgements may reward popular documents, but then any query does as well."""
        outcome = self.outcomes[recipe]
        if outcome.gain <= _CLEARLY * outcome.standard_error:
            return False
        leads = self._found[recipe] - self._scores(recipe, shuffled=True)
        lead, error = mean_and_error(leads[: self._n_asked, 0])
        return lead > _BEYOND_DOUBT * error

    def _scores(self, recipe: Recipe, shuffled: bool = False) -> Floats:
        def fit(fold: int, _: Integers) -> Adaptation:
            return recipe.fitted(self._paths[fold])

        trial = Trial(recipe.name, fit)
        Validation(self.folds, partial(self._score, shuffled)).run([trial])
        return np.vstack(trial.scores)

    def _score(self, shuffled: bool, adaptation: Adaptation, fold: Fold) -> Floats:
        """Each held-out query's nDCG: in all, and on documents that no training query cites."""
        corpus, (training, held_out) = self.corpus, fold
        asked = np.random.default_rng(0).permutation(held_out) if shuffled else held_out
        grades, seen = corpus.grades[held_out], cited(corpus.grades[training])
        depth = _K + min(int(np.diff(grades.indptr).max()), 100)
        found = corpus.best(adaptation(corpus.queries[asked]), depth)
        return np.c_[
            ndcg(gains_of(found, grades), grades, _K), unseen_ndcg(found, grades, seen, _K)
        ]


def choose(corpus: Corpus, rng: np.random.Generator) -> tuple[Adaptation, list[dict[str, Any]]]:
    """The adaptation on all queries, and an account of what was tried."""
    groups = copies(corpus.queries)
    if groups.max() + 1 < FEWEST_QUERIES:
        raise ValueError(
            f"Only {groups.max() + 1} different queries have a relevant document. An adapter "
            f"needs at least {FEWEST_QUERIES} to judge itself by, and usually a few hundred to "
            "help."
        )
    folds = leading_folds(query_folds(groups, _FOLDS, rng), _ENOUGH_QUERIES)
    by_document = _document_folds(corpus, groups, folds, rng)
    tryouts, gains = Tryouts(corpus, folds + by_document, len(folds), temperature_of(corpus)), [0.0]
    for place in range(len(PENALTIES)):
        outcome = tryouts.attempt(Recipe(place))
        gains.append(outcome.gain)
        harmful = outcome.unseen_gain + outcome.unseen_standard_error < -2 * _BEARABLE_LOSS
        if harmful or outcome.gain < max(gains) - outcome.standard_error / 2:
            break  # a weaker penalty only goes further
    linear = tryouts.best.linear
    outcomes = [tryouts.attempt(Recipe(None, local)) for local in LOCALS]
    if max(outcomes, key=lambda outcome: outcome.gain).worth == -np.inf:
        for local in NARROWER:
            if tryouts.attempt(Recipe(None, local)).worth > -np.inf:
                break
    if linear is not None:
        ranked = sorted(LOCALS, key=lambda local: -tryouts.outcomes[Recipe(None, local)].worth)
        for local in ranked[:3]:
            tryouts.attempt(Recipe(linear, local))
    chosen = tryouts.best if tryouts.convincing(tryouts.best) else Recipe()
    results = [
        {"name": recipe.name, **outcome._asdict(), "chosen": recipe == chosen}
        for recipe, outcome in tryouts.outcomes.items()
    ]
    everything = LinearPath(corpus, np.arange(len(corpus.queries)), tryouts.temperature)
    return chosen.fitted(everything), results


def _document_folds(
    corpus: Corpus, groups: Integers, folds: list[Fold], rng: np.random.Generator
) -> list[Fold]:
    """Folds that hold out documents, with every query that cites one.

    Where documents have several queries, folds by query leave too few unseen to show a loss.
    """
    grades = corpus.grades
    about_unseen = np.concatenate([_subjects(grades, fold) >= 0 for fold in folds])
    if about_unseen.mean() > _ENOUGH_UNSEEN or (cited(grades).all() and not about_unseen.any()):
        return []
    citing, held = grades.tocsc(), np.zeros(groups.max() + 1, bool)
    found: list[Fold] = []
    for document in rng.permutation(np.flatnonzero(cited(grades))):
        askers = np.unique(groups[citing.indices[slice(*citing.indptr[document : document + 2])]])
        if len(askers) > len(held) / 2:
            continue
        held[askers] = True
        if np.count_nonzero(held) >= len(held) // _FOLDS:
            found.append((np.flatnonzero(~held[groups]), np.flatnonzero(held[groups])))
            held[:] = False
            if len(found) == _FOLDS:
                break
    if held.any():
        found.append((np.flatnonzero(~held[groups]), np.flatnonzero(held[groups])))
    return leading_folds(found, _ENOUGH_QUERIES)


def _subjects(grades: Matrix, fold: Fold) -> Integers:
    """For each held-out query, a relevant document that no training query cites, or -1."""
    links = grades[fold[1]].tocoo()
    unseen, subjects = ~cited(grades[fold[0]])[links.col], np.full(len(fold[1]), -1)
    np.maximum.at(subjects, links.row[unseen], links.col[unseen])
    return subjects


def _mean_and_error_by(subjects: Integers, gains: Floats) -> tuple[float, float, int]:
    """Queries about one document gain or lose together, so they count as one observation."""
    if not len(gains):
        return np.nan, np.nan, 0
    sums = np.bincount(np.unique(subjects, return_inverse=True)[1], gains - gains.mean())
    return (
        float(gains.mean()),
        mean_and_error(sums.astype(float))[1] * len(sums) / len(gains),
        len(sums),
    )
