"""Reading zip and `.npz` files from other people, with the checks that Python's zipfile lacks."""

import os
import struct
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from numpy.typing import NDArray

from . import limits, npy

DAMAGE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    OverflowError,
    ValueError,
    NotImplementedError,
)
"""What reading a damaged or unsupported zip raises."""

_BOUNDED = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # Python bounds the output of no other.
_ENCRYPTED = 1
_END, _END_64 = b"PK\5\6", b"PK\6\6"
_UNCOUNTED = 0xFFFF


class EncryptedError(NotImplementedError):
    """The zip needs a password."""


class TooLargeError(ValueError):
    """The zip would unpack to more bytes than its reader allows."""


def checked_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Return all the members. None will unpack to more than the size that it declares."""
    members = archive.infolist()
    # No checksum covers the list, where one wrong length hides all the later entries.
    if _declared_count(archive) not in (len(members) % 2**16, _UNCOUNTED):
        raise zipfile.BadZipFile("its list of files is cut short")
    for member in members:
        if member.flag_bits & _ENCRYPTED:
            raise EncryptedError("it is encrypted")
        if member.compress_type not in _BOUNDED:
            raise NotImplementedError("it uses an unsupported compression method")
        if member.header_offset < 0 or (is_folder(member) and member.file_size):
            raise zipfile.BadZipFile("its list of files is damaged")
    return members


def _declared_count(archive: zipfile.ZipFile) -> int:
    """Return the low 16 bits of the number of members, which is all that old tools write."""
    assert archive.fp
    archive.fp.seek(max(archive.fp.seek(0, os.SEEK_END) - 2**17, 0))
    tail = archive.fp.read()
    end = tail.rindex(_END, 0, len(tail) - 18)
    before = tail[max(end - 76, 0) : end]  # where zip64 has its own record
    count = before[32:34] if before.startswith(_END_64) else tail[end + 10 : end + 12]
    return int.from_bytes(count, "little")


def is_folder(member: zipfile.ZipInfo) -> bool:
    return member.filename.endswith(("/", "\\"))


class SafeZip:
    """A zip or `.npz` file from someone else, whose members are read into memory by name.

    No size that the file declares is trusted, and no pickle is loaded. A file that can't be read
    raises one of `DAMAGE_ERRORS`, whose text is a clause such as "it is encrypted".

    Args:
        file: Its path, or a stream of its bytes.
        most_bytes: The most that one call may unpack.

    Attributes:
        sizes: The unpacked size of each file in it, by name.
    """

    def __init__(self, file: Path | IO[bytes], most_bytes: int = limits.UNPACKED_BYTES) -> None:
        self._most_bytes = most_bytes
        self._archive = zipfile.ZipFile(file)
        self.sizes: dict[str, int] = {}
        try:
            for member in checked_members(self._archive):
                if member.filename in self.sizes:
                    raise zipfile.BadZipFile(f"{member.filename!r} is there twice")
                if not is_folder(member):
                    self.sizes[member.filename] = member.file_size
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._archive.close()

    def check_size(self, names: Iterable[str]) -> None:
        """Raise TooLargeError if these files together are over the limit."""
        if (size := sum(self.sizes[name] for name in names)) > self._most_bytes:
            raise TooLargeError(f"it would unpack to {size:,} bytes, which is too many")

    def open(self, name: str) -> IO[bytes]:
        """Return one file as a stream. This checks the name against the file's own header."""
        if name not in self.sizes:
            raise zipfile.BadZipFile(f"it has no {name}")
        return self._archive.open(name)

    def read(self, name: str) -> bytes:
        """Return one file's bytes."""
        with self.open(name) as file:
            self.check_size([name])
            return file.read(self.sizes[name])

    def read_all(self) -> dict[str, bytes]:
        """Return every file's bytes, by name."""
        self.check_size(self.sizes)
        return {name: self.read(name) for name in self.sizes}

    def header(self, name: str) -> tuple[tuple[int, ...], np.dtype[Any]]:
        """Return the shape and type of a `.npy` file's array, without reading the array."""
        with self.open(name) as file:
            return npy.read_header(file, self.sizes[name])

    def array(self, name: str) -> NDArray[Any]:
        """Return the array in a `.npy` file."""
        with self.open(name) as file:
            self.check_size([name])
            npy.read_header(file, self.sizes[name])
            return np.lib.format.read_array(file, allow_pickle=False)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return every array of an `.npz` file, by its name less `.npy`."""
        self.check_size(self.sizes)
        return {name.removesuffix(".npy"): self.array(name) for name in self.sizes}
