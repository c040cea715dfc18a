"""What a method needs, and what follows from that and the shared parameters before a fit starts."""

import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from nearfar.base.arrays import Integers
from nearfar.base.resources import require_memory
from nearfar.encoding.encoder import Encoder
from nearfar.supervision import Labels, Supervision
from nearfar.supervision.blocks import BlockSizes, sample_rows
from nearfar.supervision.kind import Kinds

WIDEST_DENSE = 1000  # past this, d-by-d arrays cost more than a certificate is worth
SKETCH_WIDTH = 256
_WIDEST_SPARSE_SPAN = 2000
_FACTORED = "Contrastive, NCA, MLKR, LMNN, LLML, SHLML or LRMLMR with n_components"


class SampleSizes(NamedTuple):
    """In rows."""

    most: int  # beyond this, only a sample is read
    block: int = 0  # the size of a block, if the method compares rows in blocks
    exact: int = 20_000  # up to this, all rows are one block
    unlabeled_share: float = 0  # of `most`: further rows, for a method that learns from those too


class Needs(NamedTuple):
    """What a method, at its current settings, asks of the rows and can do with them."""

    kinds: Kinds = (Labels,)  # other supervision is converted to one of these
    in_span: bool = True  # rotating X only rotates the answer, so it may work in the rows' span
    factored_beyond: float = np.inf  # the width past which it works on a narrow factor
    keeps_sparse: bool = False  # it takes sparse rows as `Task.wide`, with no sketch
    square_arrays: int = 100  # how many d-by-d arrays it holds at once
    most_outputs: float = np.inf  # of its factor
    sample: SampleSizes | None = None  # for a method with the parameter `sampling`
    tries_ranges: bool = False  # in place of unit variance, if they suit the labels better
    validates: bool = False  # it holds rows out, and so needs `Task.related`
    curves: bool = False  # every X is encoded, with curves
    scalable: bool = False  # it reaches rows through `Task.share`, and learns from a stream
    zero_metric_advice: str = "The columns may say nothing about the supervision."


@dataclass(frozen=True)
class Plan:
    """A learner's needs and shared parameters. The defaults are for one that lacks a parameter."""

    name: str
    needs: Needs
    n_components: int | None = None
    variance_share: float | None = None  # where the user's `n_components` is one
    scale: str | None = "columns"
    encoder: Encoder | None = None
    target: str = "auto"
    unlabeled: Any = None
    sampling: str = "never"
    device: str | None = None
    max_iter: int = 0
    tol: float = 0.0
    max_time: float | None = None
    warm_start: bool = False
    random_state: Any = 0
    n_jobs: int | None = None
    verbose: int = 0
    decides: bool = True  # whether its threshold is wanted
    spread: Any = None  # a cluster to share the pairs among
    started: float = field(default_factory=lambda: time.monotonic())

    @property
    def most_rows(self) -> float:
        return self.needs.sample.most if self.needs.sample and self.sampling != "never" else np.inf

    @property
    def block_sizes(self) -> BlockSizes:
        if not (sizes := self.needs.sample):
            return BlockSizes()
        return BlockSizes(
            sizes.block, {"never": np.inf, "auto": sizes.exact, "always": 0}[self.sampling]
        )

    def choose_rows(self, given: Supervision, rng: np.random.Generator) -> Integers | None:
        """The rows to learn from, or None for all."""
        if not (sizes := self.needs.sample) or len(given) <= self.most_rows:
            return None
        used, spare = np.flatnonzero(given.known), np.flatnonzero(~given.known)
        if given.per_row:  # constraints cost linear time, so all are kept
            used = used[sample_rows(given.strata[used], sizes.most, rng)]
        room = max(sizes.most - len(used), int(sizes.most * sizes.unlabeled_share))
        return np.union1d(used, rng.permutation(spare)[:room])

    def sketch_width(self, shape: tuple[int, ...], sparse: bool) -> int | None:
        """None, unless rows of this shape take the factored path."""
        if self.n_components is None or self.needs.factored_beyond == np.inf:
            return None
        widest = SKETCH_WIDTH if sparse else self.needs.factored_beyond
        return max(SKETCH_WIDTH, self.n_components) if min(shape) > widest else None

    def require_room(self, shape: tuple[int, ...], sparse: bool) -> None:
        if sparse and self.needs.keeps_sparse:
            return
        n_rows, n_columns = shape
        n_used = int(min(n_rows, self.most_rows))
        purpose = f"{self.name} on {n_rows:,} {'sparse ' * sparse}rows by {n_columns:,} columns"
        remedy = f"Use {_FACTORED}, or reduce the columns first, for example with PCA."
        if sketch := self.sketch_width((n_used, n_columns), sparse):
            assert self.n_components
            width = min(sketch, n_columns)
            cells = 6 * n_used * width + 4 * min(self.n_components, width) * n_columns
            remedy = "Lower n_components, or use fewer rows or columns."
        else:
            width = min(n_used, n_columns) if self.needs.in_span else n_columns
            spanned = width <= (_WIDEST_SPARSE_SPAN if n_columns > n_used else SKETCH_WIDTH)
            if sparse and not (self.needs.in_span and spanned):
                raise ValueError(
                    f"{purpose} would have to make them dense. Use {_FACTORED}, or if there is "
                    "room, pass X.toarray()."
                )
            outputs = int(min(self.n_components or width, width, self.needs.most_outputs))
            cells = self.needs.square_arrays * width**2 + (
                6 * n_used * width + 3 * outputs * n_columns
            )
        require_memory(8 * (cells + (0 if sparse else 4 * n_used * n_columns)), purpose, remedy)
