"""Installing a submission's extra packages in a folder of the home, outside the environment."""

import os
import site
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import invalidate_caches
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from filelock import FileLock
from packaging.requirements import Requirement

from ...errors import GaitbenchError
from ...files.ownership import OwnedFolder
from ...hashing import fingerprint


@contextmanager
def installed(requirements: Sequence[str], home: Path) -> Iterator[None]:
    """Make some requirements importable in this block.

    Ray's runtime environments are not used, since they copy torch for each set of requirements.
    """
    if all(map(_is_installed, requirements)):
        yield
        return
    folder = home / "packages" / fingerprint(sys.executable, sys.version, sorted(requirements))
    paths = sysconfig.get_paths("venv", {"base": str(folder), "platbase": str(folder)})
    folder.parent.mkdir(exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "complete").exists():
            OwnedFolder(folder).remove()  # What an interrupted attempt left.
            with OwnedFolder(folder).lease():
                _install(requirements, folder, paths)
    sys.path.insert(0, paths["purelib"])
    invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(paths["purelib"])


def _is_installed(text: str) -> bool:
    requirement = Requirement(text)
    try:
        matches = requirement.specifier.contains(version(requirement.name), prereleases=True)
    except PackageNotFoundError:
        return False
    return matches and not (requirement.url or requirement.extras)


def _install(requirements: Sequence[str], folder: Path, paths: dict[str, str]) -> None:
    print(f"Installing {', '.join(requirements)}.", file=sys.stderr, flush=True)
    venv.create(folder, symlinks=os.name == "posix")
    # pip then sees what is installed already, itself included, and leaves that as it is.
    Path(paths["purelib"], "environment.pth").write_text("\n".join(site.getsitepackages()))
    python = str(Path(paths["scripts"], "python"))
    command = [python, "-I", "-m", "pip", "install", "--disable-pip-version-check", *requirements]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        last_lines = "\n    ".join(done.stderr.strip().splitlines()[-4:])
        raise GaitbenchError(
            f"pip could not install {', '.join(requirements)}:\n    {last_lines}\n"
            "Fix `requirements`, or install them on every machine."
        )
    (folder / "complete").touch()
