"""Scenes of several people, composed on demand from walks of one.

`composed` is the way in. It measures each walk (`figure`), groups them (`casting`) and places them
(`staging`). `cast` says what shows of each, `clip` draws them, and `tracks` makes walks again.

A worker imports `clip` to draw frames, so nothing is imported here: the tables need pandas.
"""
