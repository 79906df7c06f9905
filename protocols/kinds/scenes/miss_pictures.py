"""Pictures of the scenes that a submission got wrong, which are kept in the home."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from PIL import Image

from ....harness.hashing import fingerprint
from ....harness.results.misses import Panel, keep

if TYPE_CHECKING:
    from ...scene_split import SceneSplit

MOST_SCENES = 6


def scene_panel(
    scene_split: "SceneSplit", item: int, found: pd.DataFrame | None, frame: int | None = None
) -> Panel:
    """Draw a frame, or a sheet of several, with the truth and what was found."""
    from ....harness.scenes.drawing.pictures import write_picture

    clip = scene_split.scenes.clip(item)
    if found is not None:
        found = found[found["item"] == item]
    drawn = None if found is None else pd.util.hash_pandas_object(found, index=False).tolist()
    picture = keep(
        scene_split.name,
        f"{fingerprint(clip.digest, frame, drawn)}.jpg",
        lambda path: write_picture(
            path, clip, scene_split.scenes.truth([item]), found, frame=frame
        ),
    )
    return Panel("Scene", str(scene_split.items.at[item, "name"]), picture)


def crop_pictures(
    scene_split: "SceneSplit", crops: pd.DataFrame, rows: Sequence[int]
) -> dict[int, str]:
    """Save pictures of some rows of a table of crops, and return their names by row."""
    pictures = {}
    for _, own in crops.iloc[sorted(set(rows))].groupby("item"):
        clip, frames = scene_split.scenes.clip(own["item"].iloc[0]), sorted(set(own["frame"]))
        for frame, image in zip(frames, clip.decode(frames), strict=True):
            here = own[own["frame"] == frame]
            boxes = here[["x", "y", "width", "height"]].to_numpy()
            for row, (x, y, across, down) in zip(here.index, boxes, strict=True):
                box = (int(x), int(y), int(np.ceil(x + across)) + 1, int(np.ceil(y + down)) + 1)
                write = partial(Image.fromarray(image).crop(box).save, quality=92)
                name = f"{fingerprint(clip.digest, frame, box)}.jpg"
                pictures[row] = keep(scene_split.name, name, write)
    return pictures
