"""Trained models outside the cache: folders of weights, files of embeddings, and their cards."""
