"""The kinds of protocol that score scenes, in which several people are in view."""
