"""The Streamlit app. It draws the views, and keeps each control's value in the page's URL."""
