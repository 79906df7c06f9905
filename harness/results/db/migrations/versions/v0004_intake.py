"""The intake's teams and queue, and the team of a submission."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("submission", sa.Column("team", sa.Text))
    for name in ("run_by_owner", "private_source"):
        flag = sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())
        op.add_column("submission", flag)
    op.create_table(
        "team", sa.Column("name", sa.Text, primary_key=True), sa.Column("token_hash", sa.String)
    )
    op.create_table(
        "upload",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("team", sa.Text, sa.ForeignKey("team.name"), nullable=False),
        sa.Column("competition", sa.String),
        sa.Column("job", sa.JSON, nullable=False),
        sa.Column("created", sa.DateTime(timezone=True), nullable=False),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("error", sa.String),
        sa.Column("counted", sa.Boolean, nullable=False),
        sa.Column("scores", sa.JSON, nullable=False),
    )
