"""Checks that each library is installed, is new enough, and can be imported."""

import platform
import shlex
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from ...harness.errors import GaitbenchError
from .importing import import_failures

OPENCV = "opencv-contrib-python-headless"
# These write to the same `cv2` folder.
_OTHER_OPENCVS = ("opencv-python", "opencv-python-headless", "opencv-contrib-python")
_MODULES = {
    OPENCV: "cv2",
    "pillow": "PIL.Image",
    "pyyaml": "yaml",
    "scikit-learn": "sklearn",
    "vl-convert-python": "vl_convert",
}


def installation() -> Iterator[str]:
    yield f"{metadata.version('gaitbench')}, in {Path(__file__).parents[2]}"


def python() -> Iterator[str]:
    yield f"{platform.python_version()} on {platform.system()}, at {sys.executable}"


def libraries() -> Iterator[str | GaitbenchError]:
    from packaging.requirements import Requirement

    versions = {}
    for wanted in map(Requirement, metadata.requires("gaitbench") or []):
        if wanted.marker and not wanted.marker.evaluate({"extra": ""}):
            continue
        found, command = _version(wanted.name), _pip("install", str(wanted))
        if found is None:
            yield GaitbenchError(f"{wanted.name} is not installed. Run: {command}")
        elif not wanted.specifier.contains(found, prereleases=True):
            yield GaitbenchError(
                f"{wanted.name} is {found}, not {wanted.specifier}. Run: {command}"
            )
        else:
            versions[wanted.name] = found
    if others := [name for name in _OTHER_OPENCVS if _version(name)]:
        yield GaitbenchError(
            f"{' and '.join(others)} and {OPENCV} overwrite each other's files. "
            f"Run: {_pip('uninstall', '-y', *others, OPENCV)} && {_pip('install', OPENCV)}"
        )
    names = {_MODULES.get(name, name.replace("-", "_")): name for name in versions}
    for module, cause in import_failures(list(names)):
        name = names[module]
        command = _pip("install", "--force-reinstall", f"{name}=={versions.pop(name)}")
        yield GaitbenchError(f"{name} doesn't load: {cause}. Run: {command}")
    if versions:
        yield ", ".join(f"{name} {version}" for name, version in versions.items())


def _version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def _pip(*words: str) -> str:
    return shlex.join([sys.executable, "-m", "pip", *words])
