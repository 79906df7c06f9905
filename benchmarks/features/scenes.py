"""Several people at once: composed scenes, and video."""

from pathlib import Path

import cv2
import numpy as np

from .bench import Bench
from .everyday import INLINE


def scenes(bench: Bench) -> None:
    """Scenes composed from the walkers, and tracking as a video of 640x480 grows tenfold."""
    bench.first_use()
    several = "-p", "walkers/single-to-multi"
    bench.command("`submit gei` on `walkers/single-to-multi`", "submit", "gei", *several, *INLINE)
    if bench.long:
        bench.command("`submit tracked-gei`, end to end", "submit", "tracked-gei", *several)
    bench.command("`picture`", "picture", "walkers/tracking", bench.folder / "scene.png")
    for frames in (150, 1500):
        name, label = f"video-{frames}", f"{frames:,} frames"
        _write_sequence(bench.folder / name, frames)
        bench.command(f"{label}: `data add`", "data", "add", bench.folder / name, "--name", name)
        tracking = "colour-tracker", "-p", f"{name}/tracking", *INLINE
        bench.command(f"{label}: `submit colour-tracker`", "submit", *tracking)


def _write_sequence(folder: Path, frames: int) -> None:
    """Write three boxes that cross a picture, in MOTChallenge's layout."""
    (folder / "gt").mkdir(parents=True)
    writer = cv2.VideoWriter(
        str(folder / "video.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 25, (640, 480)
    )
    lines = []
    for frame in range(frames):
        image = np.full((480, 640, 3), 128, np.uint8)
        for person, colour in enumerate(np.eye(3) * 255):
            x, y = abs(frame * (person + 3) % 1160 - 580), 20 + 150 * person
            image[y : y + 120, x : x + 50] = colour
            lines.append(f"{frame + 1},{person + 1},{x + 1},{y + 1},50,120,1,1,1")
        writer.write(image)
    writer.release()
    (folder / "gt" / "gt.txt").write_text("\n".join(lines))
