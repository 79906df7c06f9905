"""From files to stored walks. Nothing here knows a data set by name.

`readers` find the walks in a download, and `store` keeps them in the home folder. `modalities`
has one class for each type of input, and `preview` draws them.
"""
