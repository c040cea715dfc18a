"""The one way from named columns to numbers, for frames and files alike."""
