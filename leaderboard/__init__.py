"""The Streamlit leaderboard. It only reads."""
