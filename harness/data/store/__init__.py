"""The packed store in the home folder: its folders, its blocks and its tables."""
