"""The static site: the views as files."""
