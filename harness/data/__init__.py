"""From files to aligned walks in a packed store. Knows no data set by name."""
