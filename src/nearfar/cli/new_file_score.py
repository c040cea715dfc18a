"""The score of `predict` on a file that has the label, gathered as its rows stream past."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.wording import count, quoted, show_value
from nearfar.cli.scores import say_details
from nearfar.cli.terminal import say
from nearfar.encoding.cells import Cells
from nearfar.encoding.decimal_mark import DecimalMark
from nearfar.encoding.encoding import Encoding
from nearfar.encoding.numbers import parse_numbers
from nearfar.encoding.text import spelling, tidy
from nearfar.predictors.answers import Answers
from nearfar.predictors.predictor import Predictor
from nearfar.report.prediction_scores import Scores, row_results, scores_of
from nearfar.tables.options import FileOptions
from nearfar.tables.writing import Piece

_MOST_KEPT = 1_000_000  # rows; of more, a random sample is scored


class NewFileScore:
    """A label that cannot be read goes unscored, and never stops the predictions."""

    def __init__(self, model: Predictor, options: FileOptions, coverage: float | None) -> None:
        self._trained = trained = model.metric_.encoding or Encoding(())
        missing = *trained.missing, *options.missing
        self._options = replace(options, missing=missing)
        self._names = list(map(str, getattr(model, "classes_", ()))) or None
        self._coverage, self._rng = coverage, np.random.default_rng(0)
        self._kept: list[Floats] = []  # each row's results, whether it is inside, and a lot
        self._share, self._n_labeled, self._n_rows = 1.0, 0, 0

    @property
    def has_label(self) -> bool:
        return self._n_rows > 0

    def add(self, carried: Piece, answers: Answers, added: Piece) -> None:
        if (written := carried.get(self._trained.label or "")) is None:
            return
        if self._names:
            actual = self._classes(written, self._names)
            # The last column is for the classes that the model lacks.
            predicted, inside = np.pad(answers.probabilities, [(0, 0), (0, 1)]), actual * 0
        else:
            actual, predicted = self._numbers(written), added["prediction"]
            inside = (added["lower"] <= actual) & (actual <= added["upper"])
        known, lots = np.isfinite(actual), self._rng.random(len(actual))
        self._n_rows, self._n_labeled = self._n_rows + len(known), self._n_labeled + known.sum()
        results = np.column_stack([row_results(predicted, actual), inside, lots])
        self._kept.append(results[known & (lots < self._share)])
        if self._n_labeled * self._share > _MOST_KEPT:
            self._share /= 2
            self._kept = [each[each[:, -1] < self._share] for each in self._kept]

    def describe(self) -> Scores | None:
        if not self._n_labeled:
            return None
        kept, label = np.vstack(self._kept), quoted(str(self._trained.label))
        scores, n_without = scores_of(kept[:, :-2], self._names), self._n_rows - self._n_labeled
        rows = f"{len(kept):,} at random of " * (self._share < 1) + count(self._n_labeled, "row")
        say()
        say(f"Scored against {label}, on {rows}:", "bold")
        if self._names:
            right, error = scores["accuracy"], scores["error"]
            say(f"It is right for {right:.1%}, and its root Brier score is {error:.3f}.")
        else:
            held, promised = float(kept[:, -2].mean()), 100 * (self._coverage or 0)
            scores["coverage"] = {str(self._coverage): held}
            say(f"Its root mean squared error is {show_value(scores['error'])}.")
            say(f"Its {promised:g}% intervals held {held:.1%} of the true values.")
        say_details(scores)
        if n_without:
            say(f"Not scored, for want of a label that can be read: {count(n_without, 'row')}.")
        say("Any rows that the model was fitted on score better than new rows will.", "dim")
        return {"label": self._trained.label, "n_scored": len(kept), **scores}

    def _numbers(self, written: Any) -> Floats:
        mark, decimal = DecimalMark(self._options.decimal, self._trained.decimal), None
        with suppress(ValueError):
            mark.watch([Cells("", written, options=self._options)])
            decimal = mark.settle()
        decimal = decimal or self._options.decimal or self._trained.decimal
        numbers, wrong = parse_numbers(written, decimal, self._options.markers)
        return np.where(wrong, np.nan, numbers)

    def _classes(self, written: Any, names: list[str]) -> Floats:
        """Each row's place among the names, or after them; NaN without a label."""

        def key(text: str) -> str:
            as_written = self._trained.label_kind == "as written"
            return tidy(text) if as_written else spelling(text, self._trained.match_case)

        places = {key(name): place for place, name in enumerate(names)}
        absent = {"", *self._options.markers}
        texts, codes = np.unique(written, return_inverse=True)
        found = [places.get(key(t), np.nan if spelling(t) in absent else len(names)) for t in texts]
        return np.array(found, dtype=float)[codes]
