"""Scoring files of outputs that were made elsewhere. Their results are marked as self-reported."""
