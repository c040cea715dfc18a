"""Pictures of results, drawn with matplotlib."""

from nearfar.plot.path import rank_path
from nearfar.plot.pictures import (
    column_importance,
    confused_classes,
    pair_distances,
    projection,
    score_by_dimension,
)

__all__ = [
    "column_importance",
    "confused_classes",
    "pair_distances",
    "projection",
    "rank_path",
    "score_by_dimension",
]
