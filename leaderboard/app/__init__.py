"""The Streamlit app: the views, with controls that live in the address."""
