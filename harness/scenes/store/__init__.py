"""Scene data sets in the store."""
