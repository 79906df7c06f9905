"""The walk table, alignment and the packed store."""
