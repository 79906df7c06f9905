"""The leaderboard: a Streamlit app and a static site of the same views. It only reads."""
