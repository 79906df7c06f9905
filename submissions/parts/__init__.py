"""What several built-in submissions share. Like them, it uses only the public API."""
