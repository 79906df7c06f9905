"""The Python calls. Each command is one of them."""
