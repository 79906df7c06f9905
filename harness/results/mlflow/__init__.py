"""Copying results to MLflow."""
