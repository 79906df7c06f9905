"""What is needed to redo a result: its recipe, and the bundle that takes it to another machine.

Nothing here runs a model's code. `runner.redo` writes recipes and follows them.
"""
