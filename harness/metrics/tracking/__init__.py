"""HOTA, MOTA and IDF1."""
