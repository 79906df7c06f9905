"""Running a submission's `fit` and its inference on workers, with a cache in between.

A protocol calls a `ModelRunner`, which asks the `Engine`. The engine looks in `cache/`, and turns
what is missing into `tasks`. A `pool` runs them: in this process, or in the actors of `ray/`.
Either way, the code in `worker/` calls the model.
"""
