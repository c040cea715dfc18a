"""The HTML report, and the held-out assessment behind it."""
