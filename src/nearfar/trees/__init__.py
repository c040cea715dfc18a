"""Boosted oblivious trees, on plain arrays."""
