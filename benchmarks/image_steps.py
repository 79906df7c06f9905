"""clustering-frcnn's Retinex beside OpenCV's blurs, and dsg's selective search beside its network.

python -m benchmarks.image_steps
"""

from functools import partial

import cv2
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from benchmarks.scoring import race
from gaitbench.harness.data.alignment import align
from gaitbench.protocols.datasets.walkers import Walkers
from gaitbench.submissions.clustering_frcnn.retinex import SCALES, retinex
from gaitbench.submissions.dsg.region_network import RegionNetwork
from gaitbench.submissions.dsg.regions import crop_region, propose_regions
from gaitbench.submissions.dsg.settings import PRESETS
from gaitbench.submissions.shared.settings import load_settings


def by_opencv(image: np.ndarray) -> np.ndarray:
    light = image.transpose(1, 2, 0).astype(np.float32) + 1
    blur = partial(cv2.GaussianBlur, light, (0, 0), borderType=cv2.BORDER_REFLECT)
    return np.mean([np.log(light / blur(c / 2**0.5)) for c in SCALES], axis=0).transpose(2, 0, 1)


def time_retinex(height: int, width: int) -> None:
    image = np.random.default_rng(0).integers(256, size=(3, height, width), dtype=np.uint8)
    (slow, expected), (fast, found) = race(
        {"OpenCV": partial(by_opencv, image), "ours": partial(retinex, image)}, 5
    ).values()
    print(
        f"Retinex, {height}x{width}: OpenCV's blurs {1e3 * slow:.1f} ms, ours {1e3 * fast:.1f} ms, "
        f"{slow / fast:.0f}x, within {np.abs(found - expected).max():.0e}"
    )


def time_regions(preset: str) -> None:
    settings = load_settings(PRESETS, preset, {"pretrained": False})
    spec = Walkers(subjects=1, views=(90,))
    frames = [align(frame, settings.height) for frame in spec.render(spec.keys()[0])]
    image = np.rint(np.mean(frames, axis=0)).astype(np.uint8)
    boxes = propose_regions(image, settings.regions)
    regions = torch.from_numpy(
        np.stack([crop_region(image, box, settings.region_size) for box in boxes])
    )
    jobs = {
        "selective search": partial(propose_regions, image, settings.regions),
        "VGG16 in float32": partial(RegionNetwork(settings, 2).features, regions),
    }
    times = ", ".join(f"{name} {1e3 * s:.1f} ms" for name, (s, _) in race(jobs, 3).items())
    print(f"dsg, {preset}, a walk of {len(boxes)} regions: {times}")


def main() -> None:
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for size in (240, 320), (480, 640):
            time_retinex(*size)
        for preset in "quick", "paper":
            time_regions(preset)


if __name__ == "__main__":
    main()
