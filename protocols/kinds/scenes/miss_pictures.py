"""Pictures of the scenes that a submission got wrong, which are kept in the home."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from PIL import Image

from ....harness.hashing import fingerprint
from ....harness.results.misses import SCENE, Panel, keep

if TYPE_CHECKING:
    from ...scene_split import SceneSplit

MOST_SCENES = 6
FRAMES_OF_A_PERSON = 3


def scene_panel(
    scene_split: "SceneSplit",
    item: int,
    frame: int,
    truth: pd.DataFrame,
    found: pd.DataFrame | None,
) -> Panel:
    """Draw a frame with what was found, and with its item's truth, which has a `missed` column."""
    from ....harness.scenes.drawing.pictures import write_miss

    clip = scene_split.scenes.clip(item)
    if found is not None:
        found = found[(found["item"] == item) & (found["frame"] == frame)]
    drawn = [
        pd.util.hash_pandas_object(rows, index=False).tolist()
        for rows in (truth[truth["frame"] == frame], found)
        if rows is not None
    ]
    write = partial(write_miss, clip=clip, truth=truth, predictions=found, frame=frame)
    picture = keep(scene_split.name, f"{fingerprint(clip.digest, frame, drawn)}.jpg", write)
    name = str(scene_split.items.at[item, "name"])
    return Panel(SCENE, f"{name}, frame {frame}" if clip.frames > 1 else name, picture)


def person_panels(
    scene_split: "SceneSplit", item: int, identity: str, found: pd.DataFrame | None
) -> list[Panel]:
    """Draw a few of the frames that a person is in, with that person marked as missed."""
    from ....harness.scenes.drawing.pictures import evenly_spaced

    truth = scene_split.scenes.truth([item])
    truth = truth.assign(missed=truth["identity"] == identity)
    frames = np.unique(truth.loc[truth["missed"], "frame"]).tolist()
    shown = [frames[place] for place in evenly_spaced(len(frames), FRAMES_OF_A_PERSON) if frames]
    return [scene_panel(scene_split, item, frame, truth, found) for frame in shown]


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
