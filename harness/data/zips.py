"""What Python's zipfile lets pass, and must be looked for before a member is read."""

import struct
import zipfile
import zlib

DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, OverflowError, ValueError)
"""What reading a damaged zip raises."""

_BOUNDED = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # Python bounds the output of no other.
_ENCRYPTED = 1
_ENTRY = b"PK\x01\x02"


class EncryptedError(NotImplementedError):
    """Like a method of compression that is not read, it is no damage."""


def sound_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Return all the members. None will unpack to more than the size that it declares."""
    members = archive.infolist()
    if archive.start_dir and not members:  # There are files before a list that claims to be empty.
        raise zipfile.BadZipFile("its list of files is damaged")
    for member in members:
        if member.flag_bits & _ENCRYPTED:
            raise EncryptedError("it is encrypted")
        if member.compress_type not in _BOUNDED:
            raise NotImplementedError("it is oddly compressed")
        # No checksum covers the list, where one wrong length makes a comment of the later entries.
        hides = _ENTRY in member.comment + member.extra or (is_folder(member) and member.file_size)
        if hides or member.header_offset < 0:
            raise zipfile.BadZipFile("its list of files is damaged")
    return members


def is_folder(member: zipfile.ZipInfo) -> bool:
    return member.filename.endswith(("/", "\\"))
