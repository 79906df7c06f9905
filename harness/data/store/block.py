"""A stored block. It has its own module so that packing processes need not import pandas."""

from typing import NamedTuple


class Block(NamedTuple):
    """One input of one walk. A walk that lacks the input has a block of no frames."""

    frames: int = 0
    digest: str = ""
    data: bytes = b""
    numbering: bytes = b""
    source_hash: str = ""  # a hash of its frames as they were read
