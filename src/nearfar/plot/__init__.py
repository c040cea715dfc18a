"""Pictures of results, drawn with matplotlib."""

from nearfar.plot.path import rank_path
from nearfar.plot.pictures import (
    column_importance,
    confused_classes,
    pair_distances,
    projection,
    score_by_dimension,
)
from nearfar.plot.predictions import calibration, column_stretch, nearest_cases, prediction_errors
from nearfar.plot.reasons import column_effect, waterfall

__all__ = [
    "calibration",
    "column_effect",
    "column_importance",
    "column_stretch",
    "confused_classes",
    "nearest_cases",
    "pair_distances",
    "prediction_errors",
    "projection",
    "rank_path",
    "score_by_dimension",
    "waterfall",
]
