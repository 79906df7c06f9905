"""Distances between embeddings: their exact definition, and fast bounds on it."""
