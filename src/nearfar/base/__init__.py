"""Small helpers that know nothing of metrics."""
