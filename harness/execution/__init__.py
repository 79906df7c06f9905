"""Running a submission: the worker, its hosts and the output cache."""
