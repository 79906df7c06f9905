"""Streamlit's script. It has a folder to itself, since Streamlit puts that on the import path."""

from gaitbench.leaderboard.app.main import show

show()
