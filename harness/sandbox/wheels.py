"""Fetching a model's requirements for a sandbox, without running any of their code.

Only wheels are fetched, and only by name. pip would also follow a wheel's own requirement to any
address and build what it finds there, so it is given one wheel at a time.
"""

import re
import subprocess
import sys
import zipfile
from collections import deque
from collections.abc import Iterator, Sequence
from email.parser import BytesHeaderParser
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ..execution.failures import ModelError
from ..files import scratch
from .errors import LimitError
from .process import Budget

MOST_WHEELS = 100
_METADATA_BYTES = 2**20


def fetch_wheels(requirements: Sequence[str], folder: Path, room: int, budget: Budget) -> list[str]:
    """Put the wheels that this environment lacks into a folder, and return their packages' names.

    Args:
        room: The most bytes that they may have together.
    """
    waiting = deque((text, "") for text in requirements)
    fetched: dict[str, list[str]] = {}
    seen: set[tuple[str, str]] = set()
    while waiting:
        text, extra = item = waiting.popleft()
        wanted = _checked(text)
        if item in seen or not _applies(wanted, extra):
            continue
        seen.add(item)
        name, extras = canonicalize_name(wanted.name), list(wanted.extras)
        needs = fetched.get(name) if name in fetched else _installed_needs(wanted)
        if needs is None:
            if len(fetched) == MOST_WHEELS:
                raise _refused(text, f"it needs over {MOST_WHEELS} packages")
            wheel = _download(f"{name}{wanted.specifier}", folder, budget)
            if (room := room - wheel.stat().st_size) < 0:
                raise LimitError("disk", "Its requirements are too large.")
            needs = fetched[name] = list(_needs_in(wheel))
            extras.append("")
        waiting += ((need, extra) for need in needs for extra in extras)
    return list(fetched)


def _checked(text: str) -> Requirement:
    try:
        wanted = Requirement(text)
    except InvalidRequirement:
        raise _refused(text, "it is no valid requirement") from None
    if wanted.url or "===" in text or not re.fullmatch(r"[\w.*+!<>=~,]*", str(wanted.specifier)):
        raise _refused(text, "it is more than a name and a version")
    return wanted


def _applies(wanted: Requirement, extra: str) -> bool:
    try:
        return not wanted.marker or wanted.marker.evaluate({"extra": extra})
    except (ValueError, KeyError):
        raise _refused(str(wanted), "its condition can't be worked out") from None


def _installed_needs(wanted: Requirement) -> list[str] | None:
    """Return what an installed package needs for its extras, or None if it isn't installed."""
    try:
        installed = distribution(wanted.name)
    except PackageNotFoundError:
        return None
    if not wanted.specifier.contains(installed.version, prereleases=True):
        return None
    return installed.requires or []


def _download(requirement: str, folder: Path, budget: Budget) -> Path:
    command = [sys.executable, "-P", "-m", "pip", "download", "--disable-pip-version-check"]
    command += ["--no-deps", "--only-binary", ":all:", "--no-input", "--", requirement]
    with scratch.temporary() as empty:  # Where pip can't take a name for that of a file.
        try:
            done = subprocess.run(
                command, cwd=empty, capture_output=True, timeout=budget.seconds(), check=False
            )
        except subprocess.TimeoutExpired:
            raise LimitError("time") from None
        wheel = next(empty.glob("*.whl"), None)
        if done.returncode or not wheel:  # pip's text may name the owner's index and its password.
            raise _refused(requirement, "pip found no wheel of it")
        wheel.chmod(0o644)
        return wheel.replace(folder / wheel.name)


def _needs_in(wheel: Path) -> Iterator[str]:
    with zipfile.ZipFile(wheel) as archive:
        names = (n for n in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", n))
        with archive.open(next(names)) as file:  # pip has read it too, so there is one.
            header = BytesHeaderParser().parsebytes(file.read(_METADATA_BYTES))
    yield from map(str, header.get_all("Requires-Dist", []))


def _refused(requirement: str, cause: str) -> ModelError:
    return ModelError(
        f"Can't install {requirement!r:.200} in the sandbox: {cause}",
        'List packages that have wheels by name, as in "einops>=0.8".',
    )
