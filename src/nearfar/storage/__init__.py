"""Models as plain data: in files, in pickles, and as earlier releases stored them."""
