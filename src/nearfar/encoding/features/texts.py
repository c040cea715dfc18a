"""Each text column's main topics and length, and one score of the target from all of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array, vstack

from nearfar.base.arrays import Floats, Integers, positions_in
from nearfar.encoding.categories import Categories
from nearfar.encoding.columns.column import FEWEST_KEPT, Role, Values
from nearfar.encoding.features.feature import N_FOLDS, Feature, Output, Target
from nearfar.encoding.features.terms import Terms, count_terms
from nearfar.storage.parts import part

_N_TOPICS, _TOPICS_WITHOUT_TARGET = 12, 48
_MOST_TERMS, _MOST_SAMPLED, _SHORT = 100_000, 20_000, 100  # terms; texts; characters
_MOST_RESPONSES, _RIDGE, _MOST_STEPS = 24, 4.0, 30
_TERMS = Terms(), Terms(runs=(3, 4))
_TOPIC_SCALE, _LENGTH_SCALE, _SCORE_SCALE = 1.0, 0.5, 1.5


@part("vocabulary")
@dataclass(frozen=True, eq=False)
class Vocabulary:
    """One column's terms, and what each adds to the outputs."""

    column: int
    letters: bool  # whether runs of 3 and 4 letters are terms too
    terms: Integers  # sorted
    rarities: Floats
    topics: Floats  # (terms, topics)
    scores: Floats  # (terms, responses)

    @classmethod
    def learned(cls, column: int, texts: Categories, n_topics: int) -> tuple[Self, csr_array]:
        """With the rows' TF-IDF, and no scores yet."""
        sizes, step = texts.sizes, -(-len(texts.names) // _MOST_SAMPLED)
        letters = bool(np.average(list(map(len, texts.names)), weights=sizes) < _SHORT)
        parts = [
            (sizes[::step][o], t) for o, t, _ in count_terms(texts.names[::step], _TERMS[letters])
        ]
        terms, places = np.unique(np.concatenate([t for _, t in parts]), return_inverse=True)
        n_rows = np.bincount(places, np.concatenate([n for n, _ in parts]))
        kept = np.argsort(-n_rows, kind="stable")[:_MOST_TERMS]
        kept = np.sort(kept[n_rows[kept] >= FEWEST_KEPT])
        rarities = (1 + np.log(sizes[::step].sum() / n_rows[kept])).astype(np.float32)
        nothing = np.empty((len(kept), 0), np.float32)
        self = cls(column, letters, terms[kept], rarities, nothing, nothing)
        X = self.weighed(texts.names)
        return replace(self, topics=_topics(X[::step], n_topics)), X[texts.codes]

    def weighed(self, texts: Sequence[str]) -> csr_array:
        """TF-IDF at unit length, with one more row of zeros for a gap."""
        parts, done = [], 0
        for owners, terms, counts in count_terms(texts, _TERMS[self.letters]):
            known = (places := positions_in(self.terms, terms)) >= 0
            owners, places = owners[known] - done, places[known].astype(np.int32)
            weights = (1 + np.log(counts[known], dtype=np.float32)) * self.rarities[places]
            weights /= np.sqrt(np.bincount(owners, weights**2))[owners]
            starts = np.append(0, np.cumsum(np.bincount(owners))).astype(np.int32)
            parts.append(csr_array((weights, places, starts), (len(starts) - 1, len(self.terms))))
            done += parts[-1].shape[0]
        rest = csr_array((len(texts) + 1 - done, len(self.terms)), dtype=np.float32)
        return csr_array(vstack([*parts, rest], format="csr"))


@part("texts")
@dataclass(frozen=True, eq=False)
class TextModel(Feature):
    vocabularies: tuple[Vocabulary, ...]

    @classmethod
    def learned(
        cls, columns: Sequence[int], values: Sequence[Values], target: Target | None
    ) -> tuple[Self, Floats]:
        """With the training rows' outputs, whose scores are each from the other folds."""
        texts = [values[column].trimmed() for column in columns]
        n_topics = _N_TOPICS if target else _TOPICS_WITHOUT_TARGET
        learned = [Vocabulary.learned(c, t, n_topics) for c, t in zip(columns, texts, strict=True)]
        vocabularies, matrices = zip(*learned, strict=True)
        own = [np.c_[X @ v.topics, _lengths(t)] for (v, X), t in zip(learned, texts, strict=True)]
        if target:
            weights, scores = _ridge(matrices, target)
            scale = _SCORE_SCALE / np.sqrt(max(scores.var(axis=0).sum(), 0.05))
            pairs = zip(vocabularies, weights, strict=True)
            vocabularies = tuple(
                replace(v, scores=(scale * w).astype(np.float32)) for v, w in pairs
            )
            own.append(scale * scores)
        return cls(vocabularies), np.hstack(own)

    def outputs(self, names: Sequence[str]) -> list[Output]:
        found, columns = [], self.text_columns
        for each in self.vocabularies:
            name, own = names[each.column], (each.column,)
            topics = range(1, each.topics.shape[1] + 1)
            found += [Output(f"{name}:topic{n}", Role.TOPIC, own) for n in topics]
            found.append(Output(f"{name}:length", Role.SIZE, own))
        name, scores = " & ".join(names[c] for c in columns), self.vocabularies[0].scores.shape[1]
        return found + [Output(f"{name}:score{n + 1}", Role.SCORE, columns) for n in range(scores)]

    def __call__(self, values: Sequence[Values]) -> Floats:
        found, scores = [], []
        for each in self.vocabularies:
            texts = values[each.column].trimmed()
            X = each.weighed(texts.names)
            found += [(X @ each.topics)[texts.codes], _lengths(texts)[:, None]]
            scores.append((X @ each.scores)[texts.codes])
        return np.hstack([*found, np.sum(scores, axis=0)])

    @property
    def text_columns(self) -> tuple[int, ...]:
        return tuple(each.column for each in self.vocabularies)

    def word_moves(self, column: int, words: Sequence[str]) -> Floats:
        own = self.vocabularies[self.text_columns.index(column)]
        X = own.weighed(words)[:-1]
        rarities = np.zeros(len(words))
        owners = np.repeat(np.arange(len(words)), np.diff(X.indptr))
        np.maximum.at(rarities, owners, own.rarities[X.indices])
        found = [
            np.pad(X @ v.topics, [(0, 0), (0, 1)])
            if v is own
            else np.zeros((len(words), v.topics.shape[1] + 1))
            for v in self.vocabularies
        ]
        return np.hstack([*found, X @ own.scores]) * rarities[:, None]


def _lengths(texts: Categories) -> Floats:
    return _LENGTH_SCALE * np.log1p([*map(len, texts.names), 0])[texts.codes]


def _topics(X: csr_array, most: int) -> Floats:
    """The directions along which the texts vary most, with a total variance of about 1."""
    if (n_topics := min(most, min(X.shape) - 1)) < 1:
        return np.empty((X.shape[1], 0), np.float32)
    from sklearn.utils.extmath import randomized_svd

    topics = randomized_svd(X, n_topics, n_iter=3, transpose=False, random_state=0)[2].T
    return topics * np.float32(_TOPIC_SCALE / (np.sqrt((X @ topics).var(axis=0).sum()) or 1))


def _ridge(blocks: Sequence[csr_array], target: Target) -> tuple[list[Floats], Floats]:
    """Each block's weights, as the mean of the folds'; and each row's score from its own fold.

    Conjugate gradients solve all folds and responses at once, each with its rows' mean left free.
    """
    Y = target.responses(_MOST_RESPONSES).astype(np.float32)
    taught = (target.folds[:, None] != np.arange(N_FOLDS)) * target.weights[:, None]
    taught = np.repeat(taught.astype(np.float32), Y.shape[1], axis=1)
    edges = np.cumsum([X.shape[1] for X in blocks])[:-1]

    def scores(W: Floats) -> Floats:
        parts = zip(blocks, np.split(W, edges), strict=True)
        return np.asarray(sum(X @ each for X, each in parts))

    def back(R: Floats) -> Floats:
        R = taught * (R - (taught * R).sum(axis=0) / taught.sum(axis=0).clip(1e-9))
        return np.vstack([X.T @ R for X in blocks])

    residual = back(np.tile(Y, N_FOLDS))
    W, direction, size = np.zeros_like(residual), residual.copy(), (residual**2).sum(axis=0)
    enough = 1e-4 * size
    for _ in range(_MOST_STEPS):
        if (size <= enough).all():
            break
        bent = back(scores(direction)) + np.float32(_RIDGE) * direction
        step = size / (direction * bent).sum(axis=0).clip(1e-30)
        W, residual, earlier = W + step * direction, residual - step * bent, size
        size = (residual**2).sum(axis=0)
        direction = residual + size / earlier.clip(1e-30) * direction
    by_fold = scores(W).reshape(len(Y), N_FOLDS, -1)
    # Each fold's scores are moved to the common mean, which holds nothing of the target.
    by_fold += by_fold.mean(axis=(0, 1)) - by_fold.mean(axis=0)
    weights = W.reshape(len(W), N_FOLDS, Y.shape[1]).mean(axis=1)
    return np.split(weights, edges), by_fold[np.arange(len(Y)), target.folds]
