"""Vectors as bytes or bits."""
