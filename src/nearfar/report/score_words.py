"""How a report speaks of each score."""

from typing import NamedTuple


class Words(NamedTuple):
    name: str
    unit: str  # what is scored
    meaning: str


SCORE_WORDS = {
    "precision_at_1": Words(
        "nearest-neighbour accuracy",
        "row",
        "A row counts as right if the nearest training row has its class.",
    ),
    "knn_accuracy": Words("3-neighbour accuracy", "row", "The 3 nearest training rows vote."),
    "balanced_accuracy": Words(
        "balanced accuracy",
        "row",
        "The 3 nearest training rows vote, and each class counts the same, however rare.",
    ),
    "balanced_precision": Words(
        "balanced precision",
        "row",
        "It is the share of the 5 nearest in a row's class, and each class counts the same.",
    ),
    "precision_at_k": Words(
        "precision", "row", "It is the share of the 5 nearest in a row's class."
    ),
    "recall_at_k": Words("recall", "row", "A row is right if one of the 5 nearest has its class."),
    "map_at_r": Words("MAP@R", "row", "It is high if all of a row's class come before other rows."),
    "roc_auc": Words(
        "ROC AUC",
        "row",
        "It is the chance that a class gets more votes at a row of its own than at another.",
    ),
    "neg_brier_score": Words(
        "Brier score",
        "row",
        "It is minus the squared error of the 10 nearest training rows' votes.",
    ),
    "knn_r2": Words(
        "nearest-neighbour R²",
        "row",
        "R² is the share of the target's variance that the 3 nearest training rows explain.",
    ),
    "pair_auc": Words(
        "pair AUC",
        "pair",
        "AUC is the chance that a similar pair is nearer than a dissimilar one.",
    ),
    "spearman": Words(
        "Spearman correlation",
        "pair",
        "It is 1 if the pairs' distances put them in just the order of their grades.",
    ),
    "reciprocal_rank": Words(
        "reciprocal rank",
        "pair",
        "A pair scores 1 if its rows are nearest to each other, 1/2 if second, and so on.",
    ),
    "triplet_accuracy": Words(
        "triplet accuracy",
        "triplet",
        "A triplet counts as right if its near row is nearer than its far row.",
    ),
}
