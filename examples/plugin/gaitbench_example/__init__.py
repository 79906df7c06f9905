"""An example plug-in for gaitbench. Each module adds one thing, listed in pyproject.toml."""
