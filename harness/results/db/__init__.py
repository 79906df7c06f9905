"""The results database: its tables, its backends and its migrations."""
