"""One reader for each data layout, and the built-in walkers."""
