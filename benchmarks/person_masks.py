"""Video to masks with `person-segmenter`, beside DETR and SAM 2.1 on each whole frame.

    python -m benchmarks.person_masks VIDEO... [--frames 100] [--every 20] [--picture masks.png]

Both sides use one thread and float32, and give DETR the same size. The peer runs SAM at its own
1,024 pixels, on frames with someone in them. It is slow, so it gets only an even sample of frames.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
from transformers import DetrImageProcessor, Sam2ImageProcessor, Sam2Processor

from gaitbench import Clip
from gaitbench.submissions.person_segmenter import PersonSegmenter
from gaitbench.submissions.person_segmenter.networks import LONGEST_SIDE, SHORTEST_SIDE
from gaitbench.submissions.person_segmenter.weights import load_networks


class DecodedVideo:
    """The first frames of a video, in the form that `Clip` reads."""

    def __init__(self, path: Path, frames: int) -> None:
        capture = cv2.VideoCapture(str(path))
        decoded = (capture.retrieve()[1] for _ in iter(capture.grab, False))
        self.images = [cv2.cvtColor(image, cv2.COLOR_BGR2RGB) for image in islice(decoded, frames)]
        if not self.images:
            raise SystemExit(f"Can't read any frame of {path}.")
        self.frames, self.height, self.width = len(self.images), *self.images[0].shape[:2]

    def decode(self, numbers: Sequence[int]) -> Iterator[np.ndarray]:
        return (self.images[number] for number in numbers)


class WholeFrames:
    """The peer: both networks as transformers runs them."""

    def __init__(self) -> None:
        self.detr, self.sam = load_networks()
        self.for_detr, self.for_sam = DetrImageProcessor(), Sam2Processor(Sam2ImageProcessor())

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """Return the pixels of everyone whom DETR gives 0.9 or more, as on its model card."""
        shape = image.shape[:2]
        side = int(np.clip(min(shape), SHORTEST_SIDE, LONGEST_SIDE))
        size = {"shortest_edge": side, "longest_edge": 4 * side}
        output = self.detr(**self.for_detr(image, size=size, return_tensors="pt"))
        (found,) = self.for_detr.post_process_object_detection(output, 0.9, [shape])
        boxes = found["boxes"][found["labels"] == self.detr.config.label2id["person"]]
        if not len(boxes):
            return np.zeros(shape, bool)
        inputs = self.for_sam(image, input_boxes=[boxes.tolist()], return_tensors="pt")
        logits = self.sam(**inputs, multimask_output=False).pred_masks
        return self.for_sam.post_process_masks(logits, [shape])[0][:, 0].any(dim=0).numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--frames", type=int, default=100, help="from the start of each video")
    parser.add_argument("--every", type=int, default=20, help="the step between the peer's frames")
    parser.add_argument("--picture", type=Path, help="draw each frame, the peer's mask, and ours")
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    segmenter, peer = PersonSegmenter(bfloat16=False), WholeFrames()
    our_seconds, peer_seconds, overlaps, panels, frames = 0.0, [], [], [], 0
    for path in options.videos:
        video, start = DecodedVideo(path, options.frames), time.process_time()
        ours = [one.masks[one.scores >= 0.5].any(axis=0) for one in segmenter.find(Clip(video))]
        our_seconds, frames = our_seconds + time.process_time() - start, frames + video.frames
        for number in range(options.every // 2, video.frames, options.every):
            image, mask, start = video.images[number], ours[number], time.process_time()
            theirs = peer(image)
            peer_seconds.append(time.process_time() - start)
            if union := (mask | theirs).sum():
                overlaps.append((mask & theirs).sum() / union)
                print(f"{path.name}, frame {number}: IoU {overlaps[-1]:.3f}", flush=True)
                stacked = np.vstack([image[..., 1], np.uint8(255) * theirs, np.uint8(255) * mask])
                panels.append(cv2.resize(stacked, (240, 540)))
    each, peer_each = our_seconds / frames, np.mean(peer_seconds)
    print(f"whole frames      {peer_each:6.3f} CPU seconds a frame, on {len(peer_seconds)} frames")
    print(
        f"person-segmenter  {each:6.3f} CPU seconds a frame, on {frames}: {peer_each / each:.1f}x"
    )
    if overlaps:
        print(
            f"mask IoU on the {len(overlaps)} frames where either found someone: mean "
            f"{np.mean(overlaps):.3f}, median {np.median(overlaps):.3f}, least {min(overlaps):.3f}"
        )
        if options.picture:
            cv2.imwrite(str(options.picture), np.hstack(panels))


if __name__ == "__main__":
    main()
