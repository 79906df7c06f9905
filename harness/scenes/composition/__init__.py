"""Scenes of several people, composed on demand from walks of one person each.

Start at `composed`. It measures each walk (`walk_geometry`), puts the walks in groups (`grouping`)
and positions them (`placement`). `placed_walkers` works out what is visible of each, `clip` draws
the frames, and `tracks` turns masks back into walks.

Nothing is imported here, because a worker imports `clip` and should not have to load pandas.
"""
