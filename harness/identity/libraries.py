"""What is installed in the Python environment, and at which version. Nothing is imported."""

import os
import re
import site
import sys
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path

import xxhash

from ..hashing import file_digest, fingerprint

_HARNESS = Path(__file__).parents[1]
_SHIPPED = _HARNESS.parent / "submissions"
BUILT_INS = _SHIPPED.resolve()


def _prefixes(*folders: str | Path) -> tuple[str, ...]:
    return tuple(
        f"{form}{os.sep}" for path in map(Path, folders) for form in (path, path.resolve())
    )


BUILT_IN_PREFIXES = _prefixes(_SHIPPED)
_INSTALLED = _prefixes(
    Path(os.__file__).parent,
    _HARNESS.parent,
    _HARNESS,
    *site.getsitepackages(),
    site.getusersitepackages(),
)


def is_installed(path: str | Path) -> bool:
    """Tell whether a file is part of Python, of a library or of gaitbench's engine."""
    text = f"{path}{os.sep}"
    if text.startswith(BUILT_IN_PREFIXES):
        return False
    return text.startswith(_INSTALLED) or f"{os.sep}site-packages{os.sep}" in text


def source_root(folder: Path) -> Path:
    """Return the folder of all of a submission's code. The built-ins share theirs."""
    return BUILT_INS if folder.is_relative_to(BUILT_INS) else folder


def belongs(path: str | Path, folder: Path) -> bool:
    """Tell whether a file is a submission's own: in its folder, but in no environment there."""
    return Path(path).is_relative_to(folder) and is_installed(path) == is_installed(folder)


def plain_version(version: str) -> str:
    """Return a result of `Libraries.version` without the hash that may follow the number."""
    return re.sub(r" #\w+", "", version)


class Libraries:
    """Finds top-level modules on one search path, as `import` would."""

    def __init__(self, search_path: list[str]) -> None:
        self._search_path = list(search_path)
        self._roots: dict[str, list[Path]] = {}
        self._installations: dict[Path, dict[str, Path]] = {}

    def roots(self, name: str) -> list[Path]:
        """Return a module's file, or a package's folders. There are none if it is absent."""
        if name not in self._roots:
            self._roots[name] = self._find(name)
        return self._roots[name]

    def version(self, name: str) -> str:
        """Return an installed module's version, with ` #HASH` if one version can have any code."""
        root = self.roots(name)[0]
        versions = []
        for info in self._providers(root):
            version = info.stem.partition("-")[2]
            if (info / "direct_url.json").exists():  # From git or a folder, with any version.
                lines = sorted(re.findall(rb"(?m)^.*\.(?:py|so|pyd),.*", _record(info)))
                version += " #" + xxhash.xxh32_hexdigest(b"".join(lines))
            versions.append(version)
        if versions:
            return ", ".join(versions)
        files = sorted(root.rglob("*.py")) if root.is_dir() else [root]
        return "unknown #" + fingerprint([file_digest(file) for file in files])[:12]

    def required_by(self, name: str) -> set[str]:
        """Return the top-level modules of the distributions that an installed module requires."""
        root, modules = self.roots(name)[0], set[str]()
        for info in self._providers(root):
            with suppress(OSError):
                header = (info / "METADATA").read_bytes().partition(b"\n\n")[0].decode()
                for wanted in re.findall(r"(?m)^Requires-Dist: ([\w.-]+)(?!.*extra ==)", header):
                    if other := self._installed(root.parent).get(_normal(wanted)):
                        tops = re.findall(rb"(?m)^(\w+)(?:/__init__)?\.py,", _record(other))
                        modules.update(top.decode() for top in tops)
        return modules

    def _find(self, name: str) -> list[Path]:
        for finder in list(sys.meta_path):
            with suppress(ImportError, AttributeError, ValueError):
                spec = finder.find_spec(name, self._search_path if finder is PathFinder else None)
                if spec and spec.submodule_search_locations:
                    return [Path(folder) for folder in spec.submodule_search_locations]
                if spec and spec.origin and spec.has_location:
                    return [Path(spec.origin)]
        return []

    def _providers(self, root: Path) -> list[Path]:
        # `importlib.metadata.packages_distributions` takes a second in a large environment.
        installed = self._installed(root.parent)
        if info := installed.get(_normal(root.name)):
            return [info]
        line = f"\n{root.name}{'/' if root.is_dir() else ','}".encode()
        return [info for info in installed.values() if line in b"\n" + _record(info)]

    def _installed(self, folder: Path) -> dict[str, Path]:
        if folder not in self._installations:
            infos = sorted(folder.glob("*.dist-info"))
            self._installations[folder] = {_normal(i.name.partition("-")[0]): i for i in infos}
        return self._installations[folder]


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def _record(info: Path) -> bytes:
    try:
        return (info / "RECORD").read_bytes()
    except OSError:
        return b""
