"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _result_id() -> sa.Column[str]:
    owner = sa.ForeignKey("result.id", ondelete="CASCADE")
    return sa.Column("result_id", sa.String, owner, primary_key=True)


def upgrade() -> None:
    op.create_table(
        "submission",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("paper", sa.Text),
        *_required(sa.Text, "name"),
        *_required(sa.Boolean, "self_reported"),
        *_required(sa.JSON, "parameters", "sources", "files"),
    )
    op.create_table(
        "board",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("key", sa.String, nullable=False, index=True),
        *_required(sa.LargeBinary, "intensities"),
        *_required(sa.Text, "protocol", "description"),
        *_required(sa.JSON, "definition", "counts", "audit", "published"),
        *_required(sa.Boolean, "complete", "synthetic", "composed", "leaky", "self_reported"),
    )
    op.create_table(
        "result",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("submission_id", sa.String, sa.ForeignKey("submission.id"), nullable=False),
        sa.Column("board_id", sa.String, sa.ForeignKey("board.id"), nullable=False, index=True),
        *_required(sa.Integer, "seed"),
        *_required(sa.Text, "protocol", "training", "command"),
        *_required(sa.DateTime(timezone=True), "created"),
        *_required(sa.Boolean, "withdrawn"),
        sa.Column("attempt_id", sa.String),
        sa.Column("score", sa.Float),
        # The bulky columns come last, since SQLite reads a row from its start.
        *_required(sa.JSON, "headline", "notes", "cost", "versions", "metrics"),
        *_required(sa.LargeBinary, "sums"),
        sa.UniqueConstraint("submission_id", "board_id", "seed", name="one_result"),
    )
    op.create_table(
        "detail",
        _result_id(),
        *_required(sa.JSON, "subjects", "tables", "matrices", "charts", "curves"),
        *_required(sa.LargeBinary, "outcomes"),
    )
    op.create_table(
        "mirrored",
        _result_id(),
        sa.Column("store", sa.String, primary_key=True),
        *_required(sa.String, "run_id"),
    )
    op.create_table(
        "attempt",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("batch", sa.String, nullable=False, index=True),
        *_required(sa.String, "state"),
        *_required(sa.Text, "name", "command", "host", "doing"),
        *_required(sa.JSON, "parameters", "scored", "failed", "skipped"),
        *_required(sa.Boolean, "cancelling"),
        *_required(sa.DateTime(timezone=True), "started", "heard"),
    )
    attempt = sa.ForeignKey("attempt.id", ondelete="CASCADE")
    op.create_table(
        "printed",
        sa.Column("attempt_id", sa.String, attempt, primary_key=True),
        sa.Column("place", sa.Integer, primary_key=True),
        *_required(sa.Text, "text"),
    )
