"""Limits on input. Each is well above real use; past one comes a quick refusal."""

IMAGE_SIDE = 8192
FILE_BYTES = 256 * 2**20
FRAMES_A_WALK = 20_000
ARCHIVE_DEPTH = 4
ARCHIVE_EXPANSION = 1000
HEIGHTS = range(8, 513)
