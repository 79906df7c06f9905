"""The inputs that a model reads of a data set: opened, derived, and kept in step."""
