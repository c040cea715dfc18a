"""Scores, folds and the one cross-validation loop."""
