"""The table of conversions: whatever takes a pair's second kind also takes its first."""

from collections.abc import Callable
from typing import Any

from nearfar.supervision.constraints import Pairs, Quadruplets, Ratings, Triplets
from nearfar.supervision.conversion import (
    pairs_from_triplets,
    quadruplets_from_pairs,
    quadruplets_from_triplets,
    triplets_from_pairs,
)
from nearfar.supervision.grading import (
    pairs_from_ratings,
    quadruplets_from_ratings,
    ratings_from_pairs,
    ratings_from_triplets,
    triplets_from_ratings,
    triplets_from_targets,
)
from nearfar.supervision.kind import Kinds, Supervision
from nearfar.supervision.target_matrix import TargetMatrix

_CONVERSIONS: dict[tuple[Any, Any], Callable[[Any], Supervision]] = {
    (Triplets, Pairs): pairs_from_triplets,
    (Pairs, Triplets): triplets_from_pairs,
    (Triplets, Quadruplets): quadruplets_from_triplets,
    (Pairs, Quadruplets): quadruplets_from_pairs,
    (Ratings, Quadruplets): quadruplets_from_ratings,
    (Ratings, Pairs): pairs_from_ratings,
    (Ratings, Triplets): triplets_from_ratings,
    (Pairs, Ratings): ratings_from_pairs,
    (Triplets, Ratings): ratings_from_triplets,
    (TargetMatrix, Triplets): triplets_from_targets,
    (TargetMatrix, Pairs): lambda y: pairs_from_triplets(triplets_from_targets(y)),
    (TargetMatrix, Quadruplets): lambda y: quadruplets_from_triplets(triplets_from_targets(y)),
    (TargetMatrix, Ratings): lambda y: ratings_from_triplets(triplets_from_targets(y)),
}


def conversion_for(given: Any, kinds: Kinds, user: str) -> Callable[[Any], Supervision]:
    """The way to one of `kinds`, or an error that lists what `user` takes."""
    if isinstance(given, kinds):
        return lambda unchanged: unchanged
    for (source, target), conversion in _CONVERSIONS.items():
        if isinstance(given, source) and target in kinds:
            return conversion
    taken = [*kinds, *(source for source, target in _CONVERSIONS if target in kinds)]
    names = ("labels as y" if kind.per_row else kind.__name__ for kind in taken)
    per_row = getattr(given, "per_row", False)
    what = "a y of several columns" if per_row else f"constraints of type {type(given).__name__}"
    raise ValueError(
        f"{user} cannot learn from {what}. It takes: {', '.join(dict.fromkeys(names))}."
    )


def convert(given: Supervision, kinds: Kinds, user: str) -> Any:
    """The supervision as one of `kinds`."""
    conversion = conversion_for(given, kinds, user)
    given.require_enough()
    return conversion(given)
