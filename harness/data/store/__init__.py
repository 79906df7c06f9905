"""The packed store in the home folder: its folders, its blocks and its tables.

`ingest` and `joining` write data sets, and `dataset` reads them. An edition is one stored copy of
a data set. Adding the data set again makes a new edition, and deletes the old one.
"""
