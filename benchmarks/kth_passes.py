"""Count the passes that were found in KTH against the frame ranges that its makers list.

    gaitbench data add KTH --segmenter background --name kth
    python benchmarks/kth_passes.py kth 00sequences.txt

A listed pass is found if one walk, and no other, has most of its frames inside its range.
"""

import re
import sys
from pathlib import Path

import numpy as np

from gaitbench.protocols.datasets import recordings_of


def main(name: str, ranges_file: str) -> None:
    walks: dict[str, list[np.ndarray]] = {}
    with recordings_of(name) as recordings:
        for walk in recordings:  # Each has the frames up to the next one's, blank or not.
            video = walks.setdefault(
                "person{subject}_walking_{condition}".format(**walk.labels), []
            )
            video.append(np.array([mask.any() for mask in walk.read()]))
    listed = found = 0
    for line in Path(ranges_file).read_text().splitlines():
        if shown := walks.get(video_name := line.partition("\t")[0].strip()):
            starts = np.cumsum([1, *map(len, shown)])
            frames = [
                start + np.flatnonzero(each) for start, each in zip(starts, shown, strict=False)
            ]
            for first, last in re.findall(r"(\d+)-(\d+)", line):
                inside = [((each >= int(first)) & (each <= int(last))).mean() for each in frames]
                count = sum(share > 0.5 for share in inside)
                listed, found = listed + 1, found + (count == 1)
                if count != 1:
                    print(f"{video_name}, frames {first} to {last}: {count} walks")
    total = sum(map(len, walks.values()))
    print(f"{len(walks)} videos: {found} of {listed} passes were found, among {total} walks.")


if __name__ == "__main__":
    main(*sys.argv[1:])
