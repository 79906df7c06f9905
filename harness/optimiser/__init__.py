"""Faster inference for any torch model, with the same outputs up to rounding.

The model's own Python runs unchanged. `mode` records its layers on stacks of frames as a `graph`,
and gives it `deferred` tensors in place of their outputs. The graph runs when a value is needed.
"""
