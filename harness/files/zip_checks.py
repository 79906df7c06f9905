"""What Python's zipfile lets pass, and must be looked for before a member is read."""

import os
import struct
import zipfile
import zlib

DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, OverflowError, ValueError)
"""What reading a damaged zip raises."""

_BOUNDED = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # Python bounds the output of no other.
_ENCRYPTED = 1
_END, _END_64 = b"PK\5\6", b"PK\6\6"
_UNCOUNTED = 0xFFFF


class EncryptedError(NotImplementedError):
    """Like a method of compression that is not read, it is no damage."""


def sound_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Return all the members. None will unpack to more than the size that it declares."""
    members = archive.infolist()
    # No checksum covers the list, where one wrong length hides all the later entries.
    if _declared_count(archive) not in (len(members) % 2**16, _UNCOUNTED):
        raise zipfile.BadZipFile("its list of files is cut short")
    for member in members:
        if member.flag_bits & _ENCRYPTED:
            raise EncryptedError("it is encrypted")
        if member.compress_type not in _BOUNDED:
            raise NotImplementedError("it is oddly compressed")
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
