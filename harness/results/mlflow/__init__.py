"""Copying results to MLflow. The database is the record, and MLflow only mirrors it.

A command wraps its work in a `Mirror`, which starts the `sync` process. That process asks
`sync_state` what MLflow lacks, and `runs` writes it.
"""
