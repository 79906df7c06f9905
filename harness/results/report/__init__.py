"""Results as text, tables, charts and JSON, for the terminal, exports and the leaderboard."""
