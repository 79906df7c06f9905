"""The settings that turn telemetry off."""

QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "_MLFLOW_TESTING_TELEMETRY": "false",  # If it were inherited, it would override the other two.
}
"""MLflow reads these when it is imported."""
