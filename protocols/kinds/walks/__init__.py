"""The kinds of protocol that score single walks, and their base classes."""
