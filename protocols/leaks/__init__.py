"""Finding what training and testing share: walks, people and frames.

audit.py        checks one protocol's own split
overlap.py      checks what a model was trained on against a protocol's test subjects
trained_on.py   reads the data sets' names in a model's `trained_on`
populations.py  knows whose walks each data set holds, even after it is removed
"""
