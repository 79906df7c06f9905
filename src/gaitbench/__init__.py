"""The benchmark and leaderboard harness for gait recognition."""
