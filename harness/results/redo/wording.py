"""How messages and a bundle's README name the data and the files that a recipe needs."""

import shlex

from .recipe import DataRecipe, RecipeFile


def describe_file(key: str, file: RecipeFile) -> str:
    """Return a file's name, with its size and its hash."""
    size = "" if file.size is None else f"{file.size:,} bytes, "
    return f"{key} ({size}hash {file.digest})"


def add_command(data: DataRecipe, name: str | None = None) -> str:
    """Return the command that adds a data set as it was added, or under another `name`."""
    options = [*data.options, "--name", name or data.name]
    return shlex.join(["gaitbench", "data", "add", "PATH", *options])
