"""One module or package for each method."""
