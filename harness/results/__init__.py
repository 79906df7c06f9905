"""The record of scores: the database, its MLflow mirror and reports."""
