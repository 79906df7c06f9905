"""What each page shows, as blocks that the app and the static site both draw."""
