"""Record matching: which rows, in one table or two, are the same thing."""
