"""Limits on input. Each is well above real use; past one comes a quick refusal."""

from ..errors import GaitbenchError

IMAGE_SIDE = 8192
FILE_BYTES = 256 * 2**20
FRAMES_A_WALK = 20_000
ARCHIVE_DEPTH = 4
ARCHIVE_EXPANSION = 1000
HEIGHTS = range(8, 513)


def check_length(frames: int, where: str) -> None:
    if frames > FRAMES_A_WALK:
        raise GaitbenchError(
            f"{where} is over the limit of {FRAMES_A_WALK:,} frames a walk. "
            "Split it into shorter walks, and add the data again."
        )
