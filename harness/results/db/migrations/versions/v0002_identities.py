"""The identities of models and data. The rows that exist keep every value but their secrets."""

import sqlalchemy as sa
from alembic import op

from gaitbench.harness.results.legacy.old_boards import old_form
from gaitbench.harness.results.legacy.results import missing_fields
from gaitbench.harness.results.legacy.stored_secrets import hide_stored_secrets

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for name in ("model_id", "training_id", "legacy_id"):
        op.add_column("submission", sa.Column(name, sa.String))
    op.add_column("submission", sa.Column("identity", sa.JSON))
    op.create_index("ix_submission_model_id", "submission", ["model_id"])

    is_sqlite = op.get_bind().dialect.name == "sqlite"
    empty = sa.text("x''" if is_sqlite else "''")
    with op.batch_alter_table("result", recreate="always" if is_sqlite else "never") as result:
        for column in (
            sa.Column("revision", sa.Integer, nullable=False, server_default="0"),
            sa.Column("lent", sa.Boolean, nullable=False, server_default=sa.false()),
            sa.Column("training_kinds", sa.JSON),
            sa.Column("weights_digest", sa.String),
            sa.Column("output_summary", sa.JSON),
            sa.Column("scales", sa.JSON, nullable=False, server_default="{}"),
        ):
            # SQLite reads a row from its start, so they go before the bulky columns.
            result.add_column(column, insert_before="score" if is_sqlite else None)
        result.add_column(sa.Column("draws", sa.LargeBinary, nullable=False, server_default=empty))
        result.drop_constraint("one_result", type_="unique")
        result.create_unique_constraint(
            "one_result", ["submission_id", "board_id", "seed", "revision"]
        )
    _fill_results()

    op.add_column("board", sa.Column("form", sa.JSON, nullable=False, server_default="[]"))
    op.add_column(
        "board", sa.Column("fingerprints", sa.LargeBinary, nullable=False, server_default=empty)
    )
    op.create_table(
        "boardname",
        sa.Column("board_id", sa.String, sa.ForeignKey("board.id"), primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
    )
    _mark_forms()
    hide_stored_secrets(op.get_bind())


def _mark_forms() -> None:
    """Mark the boards of energy images, video and poses, which stood beside published scores."""
    board = sa.table("board", sa.column("id"), sa.column("form", sa.JSON))
    named: dict[str, list[str]] = {}
    for id_, protocol in op.get_bind().execute(sa.text("SELECT board_id, protocol FROM result")):
        named.setdefault(id_, []).append(protocol)
    for id_, protocols in named.items():
        if form := old_form(protocols, stored_here=True):
            op.execute(board.update().where(board.c.id == id_).values(form=form))


def _fill_results() -> None:
    texts = (sa.column(name, sa.Text) for name in ("id", "protocol", "training"))
    documents = (sa.column(name, sa.JSON) for name in ("metrics", "scales", "training_kinds"))
    result, connection = sa.table("result", *texts, *documents, sa.column("lent")), op.get_bind()
    stored = connection.execute(sa.select(*result.c["id", "protocol", "training", "metrics"]))
    if rows := [{"key": key, **missing_fields(*fields)} for key, *fields in stored]:
        connection.execute(sa.update(result).where(result.c.id == sa.bindparam("key")), rows)
