"""Rows that can be searched by a metric, and the explanation of what was found."""
