"""A busy leaderboard, in a browser and at the command line."""

from .bench import Bench


def leaderboard(bench: Bench) -> None:
    """Boards of 1,000 made-up submissions. For a page, CPU time and memory are the server's."""
    from benchmarks import leaderboard  # Only this group needs a browser and the database.

    leaderboard.fill(1000, 20 if bench.long else 1 + leaderboard.REPEATS)
    bench.command("`results` of one board", "results", "-p", "casia-b/lt")
    bench.command(
        "`compare` on one board", "compare", "model-0001", "model-0002", "-p", "casia-b/lt"
    )
    leaderboard.browse(bench.row)
