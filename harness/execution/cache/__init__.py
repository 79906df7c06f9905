"""The cache of fits and outputs: its keys, its look-up, its files and its size limit."""
