"""Built-in submissions. Each imports only the public API, and is loaded by path."""
