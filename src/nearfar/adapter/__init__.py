"""Adapting the queries of a search whose documents stay as they are."""
