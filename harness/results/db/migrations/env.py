"""Alembic's entry point. `database._pending` gives it a connection."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    render_as_batch=True,  # SQLite can alter a table only by copying it.
    transactional_ddl=True,
)
with context.begin_transaction():
    context.run_migrations()
