"""The built-in data sets. Each is one TOML file, with a Python file beside it if it needs one."""
