"""TableMetric: a curve for each column, and a metric on top that predicts well."""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from nearfar.base import progress
from nearfar.base.arrays import Floats, Integers, Rows
from nearfar.base.parameters import AUTO, POSITIVE, parameter
from nearfar.fitting import Learner, Needs, Result, SampleSizes, Task
from nearfar.learners.tablemetric.model import MOST_OUTPUTS, Layout
from nearfar.learners.tablemetric.training import Model, Recipe, Trainer
from nearfar.neighbors.kriging import N_CASES, Kernel
from nearfar.neighbors.neighborhoods import Neighborhoods, Outcomes, stacked
from nearfar.neighbors.search import Neighbors, Search
from nearfar.pairwise.tiles import project
from nearfar.scoring.calibration import held_out_errors
from nearfar.scoring.criterion import kinds_of_y
from nearfar.scoring.folds import Fold, choose_folds, leading_folds
from nearfar.scoring.validation import Trial, Validation
from nearfar.storage.parts import part
from nearfar.supervision import Labels, Targets

_OTHERS = Recipe(regularization=0.2), Recipe(regularization=8, vote=0.5)
_FEWEST_ROWS, _ENOUGH, _MOST_JUDGED = 30, 300, 1000  # to validate, to choose by, and in a fold
_FEWEST_FOR_ERRORS = 8  # of a target, which a predictor needs for its intervals
_UNEVEN, _MOST_FAVOURED, _BALANCE = 2, 30, (1.0, 0.5)  # the last for two classes, and for more
_CLEARLY = 2  # standard errors


@part("fold fit")
class FoldFit(NamedTuple):
    rows: Integers  # held out
    components: Floats | None  # None if they are the final ones
    kernel: Kernel


class TableMetric(Learner):
    """A distance for tables, for classes or a continuous target.

    Each number becomes a curve, so a row moves quickly where its target changes quickly, and a
    wild cell cannot move it far. Every encoded column gets a weight, and a few directions mix
    them. These are trained so that the nearest rows predict the target, which is how
    :class:`NeighborClassifier` and :class:`NeighborRegressor` use it. The problem is not convex.

    Parameters
    ----------
    regularization : float or "auto", default="auto"
        Larger keeps the weights nearer to equal, and mixes the columns less. By default it is 1,
        unless held-out rows clearly favour another value.
    encoder : Encoder or None, default=None
        How a table's columns become numbers. Curves are always used.

    Attributes
    ----------
    regularization_ : float
        The value that was used.
    results_ : list of dict
        Each recipe that was tried: its ``name``, the root mean squared ``error`` of its held-out
        predictions, and whether it was ``chosen``.
    kernel_ : named tuple
        The `scale`, `smoothness` and `noise` with which the nearest rows predict best.
    folds_ : list of named tuples
        For each fold of its validation: the `rows` that were held out, and the `components` and
        `kernel` that were learned without them. A predictor sizes its intervals on these.

    Examples
    --------
    >>> import nearfar as nf
    >>> from sklearn.datasets import make_circles
    >>> X, y = make_circles(300, noise=0.08, factor=0.5, random_state=0)
    >>> Z = nf.TableMetric().fit(X[:200], y[:200]).transform(X)
    >>> nf.evaluation.knn_accuracy(Z[200:], y[200:], Z[:200], y[:200]) > 0.95
    True
    """

    regularization: float | str = parameter("auto", POSITIVE | AUTO)
    scale: str | None = "global"
    target: str = "auto"
    unlabeled: Any = None
    sampling: str = "auto"
    random_state: Any = 0
    n_jobs: int | None = None
    verbose: int = 0

    def fit(self, X: Rows, y: Any = None, *, constraints: Any = None, groups: Any = None) -> Self:
        """Learn the curves and the metric.

        Parameters
        ----------
        X : frame or array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            Class labels, or a continuous target as floats. None and NaN mark rows without one.
        constraints : None
            It takes none.
        groups : array-like of shape (n_samples,), optional
            Rows of one group, such as one patient's, are held out together.

        Returns
        -------
        self
        """
        return self._fit(X, y, constraints, groups)

    @property
    def _needs(self) -> Needs:
        kinds, sample = kinds_of_y("auto", self.target), SampleSizes(most=120_000)
        return Needs(
            kinds,
            in_span=False,
            square_arrays=0,
            most_outputs=MOST_OUTPUTS,
            sample=sample,
            validates=True,
            curves=True,
        )

    def _learn(self, task: Task[Labels | Targets], previous: Result | None) -> Result:
        y, encoding, used = task.supervision, task.described["encoding"], task.space.varying
        rank = int(np.clip(len(getattr(y, "class_sizes", ())), 8, 32))
        layout = Layout(encoding.sources[1][used], encoding.roles[used], rank)
        trainer = Trainer(
            task.X.astype(np.float32), y, layout, task.related, _chances(y, task.weights)
        )
        rows, seed = np.flatnonzero(y.known), int(task.rng.integers(2**31))
        few, fewest = (
            len(rows) < _FEWEST_ROWS,
            _FEWEST_ROWS if isinstance(y, Labels) else _FEWEST_FOR_ERRORS,
        )
        folds = choose_folds(y, task.related, task.rng) if len(rows) >= fewest else []
        folds = [(training[y.known[training]], held_out) for training, held_out in folds]
        usual = Recipe(1.0 if self.regularization == "auto" else float(self.regularization))
        recipes = [usual, *_OTHERS] if self.regularization == "auto" and not few else [usual]
        n_steps = trainer.usual_steps(len(rows))

        def fit(recipe: Recipe, fold: int, training: Integers) -> Model:
            if recipe is usual:
                return trainer.train(training, recipe, n_steps, (seed, fold))
            return trainer.train(
                training, recipe, n_steps // 3, (seed, fold), trials[0].models[fold]
            )

        def report(_: Trial) -> None:
            if self.verbose:
                done = sum(len(trial.scores) for trial in trials) / (len(trials) * len(folds) + 1)
                progress.report_share("TableMetric", done)

        trials = [Trial(_name(recipe), partial(fit, recipe)) for recipe in recipes]
        validation = Validation(folds, partial(_errors, task), report=report)
        validation.run(trials, len(leading_folds(folds, _ENOUGH)))
        errors = {trial.name: float(np.sqrt(-trial.score)) for trial in trials}
        better = [trial for trial in trials if folds and trial.beats(trials[0], _CLEARLY)]
        chosen = max(better, key=lambda trial: trial.score, default=trials[0])
        validation.run([trials[0], chosen])
        recipe = recipes[trials.index(chosen)]
        if not folds:
            model = trainer.train(rows, recipe, n_steps, seed)
        elif len(folds[0][0]) < 0.85 * len(rows):
            model = trainer.train(rows, recipe, n_steps, seed, chosen.models[0])
        else:  # the few rows that were held out would add nothing
            model = chosen.models[0]

        results = [
            {"name": trial.name, "error": errors[trial.name], "chosen": trial is chosen}
            for trial in trials
        ]
        fold_fits = [
            FoldFit(
                task.order[held_out],
                None if each is model else task.space.components(task.cut(each.factor)),
                each.kernel,
            )
            for (_, held_out), each in zip(folds, chosen.models, strict=True)
        ]
        attributes = {"regularization_": recipe.regularization, "results_": results}
        return Result(
            model.factor, attributes=attributes | {"kernel_": model.kernel, "folds_": fold_fits}
        )


def _chances(y: Labels | Targets, weights: Floats | None) -> Floats | None:
    """Of being drawn into a batch. A class has less to teach the more rows it has."""
    if not isinstance(y, Labels):
        return weights
    sizes = np.bincount(y.codes[y.known], None if weights is None else weights[y.known])
    if sizes.max() < _UNEVEN * sizes.min():
        return weights
    chances = (sizes.max() / sizes.clip(min=1)).clip(max=_MOST_FAVOURED) ** _BALANCE[len(sizes) > 2]
    return chances[y.codes] * (1 if weights is None else weights)


def _name(recipe: Recipe) -> str:
    return f"regularization={recipe.regularization:g}, {recipe.vote:.0%} vote"


def _errors(task: Task[Labels | Targets], model: Model, fold: Fold) -> Floats:
    """Minus the squared error of each held-out row's prediction from the training rows."""
    y = task.supervision
    training = fold[0]
    held_out = fold[1][:: -(-len(fold[1]) // _MOST_JUDGED)]
    Z = project(task.X, model.factor, task.workers)
    search, k = Search(Z[training]), min(N_CASES // 2, len(training))

    outcomes = Outcomes(y.outcomes[training], len(getattr(y, "class_sizes", ())))

    precisions = np.ones(len(training)) if task.weights is None else task.weights[training]

    def predict(near: Neighbors) -> Any:
        return (
            Neighborhoods.of(near, k, outcomes, precisions[near.rows])
            .weigh(search.rows, [model.kernel])[0]
            .answers
        )

    answers = stacked(search.summarise(Z[held_out], k, predict, task.workers))
    weights = 1 if task.weights is None else task.weights[held_out]
    return -weights * held_out_errors(answers, y.outcomes[held_out])
