"""Limits on input. Each is well above real use, and input over one is refused quickly."""

from ..errors import GaitbenchError

IMAGE_SIDE = 8192
FILE_BYTES = 256 * 2**20
UNPACKED_BYTES = 2**30
FRAMES_A_WALK = 20_000
HEIGHTS = range(8, 513)
ARCHIVE_DEPTH = 4
ARCHIVE_EXPANSION = 1000
NAME_LENGTH, PATH_LENGTH = 255, 4096
TAR_HEADER_BYTES = 32 * 2**10
PICKLE_STEPS = 500
EMBEDDING_VALUES = 2**22
LINES, LINE_BYTES = 4_000_000, 100_000
COLUMNS = 200
WORKBOOK_EXPANSION, WORKBOOK_ROWS, WORKBOOK_CELLS = 100, 2**20, 20_000_000
NESTING = 32
OUTLINE_PIXELS = 1_000_000
BOXES_A_FRAME = 2000
TRACK_PAIRS = 50_000_000
TOML_BYTES = 4 * 2**20


def check_length(frames: int, where: str) -> None:
    """Refuse a walk that has too many frames."""
    if frames > FRAMES_A_WALK:
        raise GaitbenchError(
            f"{where} is over the limit of {FRAMES_A_WALK:,} frames a walk. "
            "Split it into shorter walks, and add the data again."
        )


def check_lines(text: bytes, where: str) -> None:
    """Refuse a table, such as a CSV file, that has too many lines or too long a one."""
    if max(text.count(b"\n"), text.count(b"\r")) > LINES:
        raise GaitbenchError(f"{where} is over the limit of {LINES:,} lines. Split it.")
    start = 0
    while (end := start + LINE_BYTES + 1) <= len(text):
        start = max(text.rfind(b"\n", start, end), text.rfind(b"\r", start, end)) + 1
        if not start:
            raise GaitbenchError(
                f"{where} has a line over the limit of {LINE_BYTES:,} bytes. "
                "Give a text file with each row on a line of its own."
            )
