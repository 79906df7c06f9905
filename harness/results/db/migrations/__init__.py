"""The database's schema, version by version."""

HEAD = "0004"
"""The newest revision. Knowing it saves importing Alembic at every start."""
