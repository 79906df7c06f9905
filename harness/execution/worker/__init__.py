"""The code that runs on a worker, and calls the model."""
