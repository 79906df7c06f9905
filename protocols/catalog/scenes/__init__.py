"""The built-in data sets and formats of annotated scenes: a reader and a TOML file for each."""
