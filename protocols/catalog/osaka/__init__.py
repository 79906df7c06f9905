"""The data sets of Osaka University."""
