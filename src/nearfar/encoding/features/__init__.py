"""Outputs that are learned from many rows, or from the target: of texts, and of many categories."""
