"""The cache of fits and outputs: its keys, its files, its checks and its size limit."""
