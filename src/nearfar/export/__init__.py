"""A metric in the formats of other runtimes."""
