"""Annotation file formats, read into the annotation table."""
