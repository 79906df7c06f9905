"""Finding walks and their labels in the files that users have."""
