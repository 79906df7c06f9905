"""Reading zip and tar archives, once each from front to back.

Members are copied into one spool file, never to paths of their own. So no name in an archive can
reach outside the store, and a million frames don't become a million files.
"""

import errno
import lzma
import re
import shutil
import stat
import tarfile
import uuid
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, NamedTuple

from ..errors import GaitbenchError
from . import limits, safe_zip
from .folders import IMAGE_SUFFIXES, File, SpooledFolder, is_system_file, suffix_of

_ARCHIVE_NAME = re.compile(r"(.*?)\.(zip|tar|tgz|tbz2|txz|tar\.(?:gz|bz2|xz)|rar|7z)", re.I)
_ARCHIVE_START = re.compile(rb"PK|\x1f\x8b|BZh|\xfd7zXZ|Rar!|7z\xbc\xaf|.{257}ustar", re.S)
_UNSUPPORTED_FORMATS = {b"Rar!": "RAR", b"7z\xbc\xaf": "7z"}
_NOT_DAMAGE = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES}
# tarfile recurses once for each extended header in a row, and indexes those of a sparse file.
_DAMAGE_ERRORS = (
    *safe_zip.DAMAGE_ERRORS,
    tarfile.TarError,
    lzma.LZMAError,
    OSError,
    RecursionError,
    IndexError,
)
_EXTENDED = b"xXgLK"  # the kinds of tar header whose content is more header


@dataclass(frozen=True)
class Archive:
    """An archive at `path`. `allowance` is how many bytes it may expand to, at all depths."""

    path: Path
    parts: tuple[str, ...]
    where: str
    allowance: int
    depth: int = 1


@dataclass
class Contents:
    """What an archive holds. `unread` says what can't be opened, and `bad` what is damaged."""

    folders: dict[tuple[str, ...], SpooledFolder] = field(default_factory=dict)
    archives: list[Archive] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    bad: GaitbenchError | None = None


class _Member(NamedTuple):
    """One entry of a zip or tar archive."""

    name: str
    size: int
    content: IO[bytes] | None  # None for a folder or a link
    is_link: bool


class _TarHeader(tarfile.TarInfo):
    """A tar header with a size limit, since tarfile reads an extended header of any size."""

    # tarfile's source names this as the method to override. Newer Pythons don't call `frombuf`.
    def _proc_member(self, tar: tarfile.TarFile) -> Any:
        if self.type in _EXTENDED and not 0 <= self.size <= limits.TAR_HEADER_BYTES:
            raise ValueError
        return super()._proc_member(tar)  # type: ignore[misc]


def archive_stem(name: str) -> str | None:
    """Return an archive's name less its suffix, or None if it is not an archive's."""
    match = _ARCHIVE_NAME.fullmatch(name)
    return match[1] if match else None


def starts_as_archive(file: File) -> bool:
    return bool(_ARCHIVE_START.match(file.head(tarfile.BLOCKSIZE)))


def on_disk(path: Path, parents: tuple[str, ...]) -> Archive:
    """Return the archive at `path`, which lies in the folder with the parts `parents`."""
    allowance = path.stat().st_size * limits.ARCHIVE_EXPANSION
    return Archive(path, (*parents, archive_stem(path.name) or path.name), str(path), allowance)


def unpack(archive: Archive, scratch: Path) -> Contents:
    """Spool an archive into `scratch`. Archives inside it are set aside, to be unpacked next."""
    try:
        return _unpack(archive, scratch)
    except safe_zip.EncryptedError:
        advice = "Unpack it first with its password, unless you have done so."
        return Contents(unread=[f"{archive.where} is encrypted. {advice}"])
    except GaitbenchError as error:
        return Contents(bad=error)


def _unpack(archive: Archive, scratch: Path) -> Contents:
    if archive.depth > limits.ARCHIVE_DEPTH:
        raise GaitbenchError(
            f"{archive.where} is nested over {limits.ARCHIVE_DEPTH} archives deep. "
            "Unpack the outer ones first, and add the folder."
        )
    try:
        with archive.path.open("rb") as file:
            magic = file.read(4)
        if magic in _UNSUPPORTED_FORMATS:
            reason = f"is a {_UNSUPPORTED_FORMATS[magic]} archive, which gaitbench can't open"
            return Contents(unread=[f"{archive.where} {reason}. Unpack it first."])
        members = _zip_members(archive) if magic.startswith(b"PK") else _tar_members(archive)
        with (scratch / uuid.uuid4().hex).open("wb") as spool:
            return _spool(archive, members, spool)
    except _DAMAGE_ERRORS as error:
        is_no_damage = isinstance(error, OSError) and error.errno in _NOT_DAMAGE
        if is_no_damage or isinstance(error, safe_zip.EncryptedError):
            raise
        raise GaitbenchError(
            f"{archive.where} is cut short, damaged, or not a zip or tar archive. "
            "Download it again, or unpack what you can and add the folder."
        ) from None


def _spool(archive: Archive, members: Iterator[_Member], spool: IO[bytes]) -> Contents:
    contents, expanded = Contents(), 0
    for member in members:
        expanded += member.size + tarfile.BLOCKSIZE  # so that endless empty members count too
        if expanded > archive.allowance:
            raise _too_large(archive)
        path = _path(archive, member.name)
        if not path or any(map(is_system_file, path)):
            continue
        if member.is_link:
            _refuse_link(archive, member.name)
        elif member.content is None:
            _folder(contents, archive, path)
        elif (stem := archive_stem(path[-1])) is not None:
            copy = Path(spool.name).with_name(uuid.uuid4().hex)
            with copy.open("wb") as file:
                shutil.copyfileobj(member.content, file)
            parts, where = _parts(archive, [*path[:-1], stem]), "/".join([archive.where, *path])
            contents.archives.append(Archive(copy, parts, where, member.size, archive.depth + 1))
        else:
            _folder(contents, archive, path[:-1]).add(spool, path[-1], member.size)
            start = spool.tell()
            shutil.copyfileobj(member.content, spool)
            if spool.tell() - start != member.size:
                raise EOFError
    # Inner archives share the allowance by size, or nesting would multiply it.
    contents.archives = [
        replace(inner, allowance=archive.allowance * inner.allowance // expanded)
        for inner in contents.archives
    ]
    return contents


def _path(archive: Archive, name: str) -> list[str]:
    parts = re.split(r"[/\\]", name)
    if len(name) > limits.PATH_LENGTH or max(map(len, parts)) > limits.NAME_LENGTH:
        raise GaitbenchError(
            f"{archive.where} holds a name that is too long for a file, {name[:60]!a}... "
            "Download it again, or unpack what you can and add the folder."
        )
    return [part for part in parts if part not in ("", ".")]


def _folder(contents: Contents, archive: Archive, path: list[str]) -> SpooledFolder:
    key = tuple(path)
    if key not in contents.folders:
        where = "/".join([archive.where, *path])
        contents.folders[key] = SpooledFolder(_parts(archive, path), where)
    return contents.folders[key]


def _parts(archive: Archive, path: list[str]) -> tuple[str, ...]:
    # 001.zip counts as the folder 001, whether it holds that folder or only what was in it.
    wrapped = bool(path) and path[0] == archive.parts[-1]
    return (*archive.parts, *path[wrapped:])


def _zip_members(archive: Archive) -> Iterator[_Member]:
    try:
        with zipfile.ZipFile(archive.path) as zipped:
            listed = safe_zip.checked_members(zipped)
            if sum(info.file_size for info in listed) > archive.allowance:
                raise _too_large(archive)
            for info in listed:
                is_link = stat.S_ISLNK(info.external_attr >> 16)
                with zipped.open(info) as content:  # This checks its name, a folder's too.
                    if is_link or safe_zip.is_folder(info):
                        yield _Member(info.filename, 0, None, is_link)
                    else:
                        yield _Member(info.filename, info.file_size, content, False)
    except safe_zip.EncryptedError:
        raise
    except NotImplementedError:
        raise GaitbenchError(
            f"{archive.where} is compressed by a method that gaitbench can't read. "
            "Unpack it first, and add the folder."
        ) from None


def _tar_members(archive: Archive) -> Iterator[_Member]:
    """Yield a tar's members, none of which lies beyond the archive's allowance."""
    with tarfile.open(archive.path, tarinfo=_TarHeader) as tar:
        while info := tar.next():
            if info.size < 0 or tar.offset < info.offset_data:  # Reading would loop.
                raise EOFError
            if tar.offset > archive.allowance:
                raise _too_large(archive)
            tar.members.clear()  # type: ignore[attr-defined]  # or memory grows with the frames
            content = tar.extractfile(info) if info.isfile() else None
            yield _Member(info.name, info.size, content, info.issym() or info.islnk())
        # tarfile takes a missing or damaged header for the end. A true end is zeros, and reading
        # them through has a compressed file's checksum checked.
        if tar.fileobj.tell() - tar.offset != tarfile.BLOCKSIZE:
            raise EOFError
        while padding := tar.fileobj.read(2**20):
            if any(padding):
                raise EOFError
            if tar.fileobj.tell() > archive.allowance:
                raise _too_large(archive)


def _refuse_link(archive: Archive, name: str) -> None:
    """Raise for a link that may stand for frames, which would otherwise go missing."""
    base = name.rpartition("/")[2]
    if suffix_of(base) in {"", *IMAGE_SUFFIXES} or archive_stem(base):
        raise GaitbenchError(
            f"{archive.where} holds a link, {name}, and links in archives are not followed. "
            "Unpack it first, and add the folder."
        )


def _too_large(archive: Archive) -> GaitbenchError:
    return GaitbenchError(
        f"{archive.where} expands to over {limits.ARCHIVE_EXPANSION} times the size of the "
        "download. If you trust it, unpack it first, and add the folder."
    )
