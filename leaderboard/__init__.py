"""The leaderboard. It only reads results.

`views` says what each page shows. `app` draws the views with Streamlit, and `site` writes them as
static HTML.
"""
