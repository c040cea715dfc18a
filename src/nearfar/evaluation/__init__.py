"""Measuring a metric on rows that it has not seen."""

from nearfar.evaluation.comparison import Comparison, compare
from nearfar.evaluation.importance import column_importance
from nearfar.evaluation.path import RankPath, rank_path
from nearfar.evaluation.scores import (
    balanced_accuracy,
    balanced_precision,
    knn_accuracy,
    knn_r2,
    label_overlap,
    map_at_r,
    neg_brier_score,
    pair_auc,
    precision_at_1,
    precision_at_k,
    recall_at_k,
    reciprocal_rank,
    roc_auc,
    scorer,
    spearman,
    triplet_accuracy,
)
from nearfar.evaluation.search import QueryKFold, SearchComparison, compare_search, search_scores
from nearfar.evaluation.splitters import ClassKFold, ConstraintKFold

__all__ = [
    "ClassKFold",
    "Comparison",
    "ConstraintKFold",
    "QueryKFold",
    "RankPath",
    "SearchComparison",
    "balanced_accuracy",
    "balanced_precision",
    "column_importance",
    "compare",
    "compare_search",
    "knn_accuracy",
    "knn_r2",
    "label_overlap",
    "map_at_r",
    "neg_brier_score",
    "pair_auc",
    "precision_at_1",
    "precision_at_k",
    "rank_path",
    "recall_at_k",
    "reciprocal_rank",
    "roc_auc",
    "scorer",
    "search_scores",
    "spearman",
    "triplet_accuracy",
]
