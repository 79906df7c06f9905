"""A table for the recipes that `gaitbench redo` follows."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "redorecipe",
        sa.Column("submission_id", sa.String, sa.ForeignKey("submission.id"), primary_key=True),
        sa.Column("board_id", sa.String, sa.ForeignKey("board.id"), primary_key=True),
        sa.Column("content", sa.JSON, nullable=False),
    )
