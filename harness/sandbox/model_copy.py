"""The copy of a model's files that its sandboxes see, and the hashes of that copy."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from ..errors import GaitbenchError
from ..identity.digests import FileContent, FileReader
from ..identity.libraries import BUILT_INS
from ..identity.parameters import texts
from ..plugin.source import Source, replace_paths
from .errors import LimitError
from .messages import COPY, Start
from .model_files import ModelFiles, located


class ModelCopy:
    """Copies a model's files into a folder, which must not exist yet.

    Attributes:
        contents: What each file held when it was copied, by the original's path.
        room: How many of the given bytes are left.
    """

    def __init__(self, source: Source, files: ModelFiles, folder: Path, room: int) -> None:
        self._source, self.files, self.room = source, files, room
        self._built_in = source.path.is_relative_to(BUILT_INS)
        if not (self._built_in or source.path.is_relative_to(files.root)):
            raise GaitbenchError(f"{source.path} is not in the model's folder, {files.root}.")
        self.contents: dict[Path, FileContent] = {}
        folder.mkdir()
        reader = FileReader()
        for path in files.paths:
            copy = folder / self._inside(path).relative_to(COPY)
            copy.parent.mkdir(parents=True, exist_ok=True)
            self.room -= path.stat().st_size
            if self.room < 0:
                raise LimitError("disk", f"Its files are too large, with {path.name}.")
            if path == source.path:
                copy.write_bytes(source.code)
            else:
                shutil.copyfile(path, copy)
                if content := reader.of(str(copy)):
                    self.contents[path] = content
        for path in (folder, *folder.rglob("*")):  # In a sandbox, root becomes another user.
            path.chmod(0o755)

    def start(self, packages: list[str], *, gpu: bool) -> Start:
        """Return the message that starts a worker among these files."""
        source, files = self._source, self.files
        working = files.working or (files.root if self._built_in else source.path.parent)
        moved = {}
        for text in texts(source.parameters):
            path = located(text)
            is_path = os.sep in text and any(one.is_relative_to(path) for one in files.paths)
            would_miss = text.startswith((os.sep, "~")) or Path.cwd() != working
            if is_path and would_miss and path.is_relative_to(files.root):
                moved[text] = str(self._inside(path))
        inside = replace(
            source,
            path=source.path if self._built_in else self._inside(source.path),
            parameters=replace_paths(source.parameters, moved),
            node_paths=moved,
        )
        imports = list(map(self._inside, files.import_paths))
        return Start(inside, self._inside(working), imports, files.variables, packages, gpu)

    def _inside(self, path: Path) -> Path:
        # The root keeps its name, which may be that of a package.
        return COPY / self.files.root.name / path.relative_to(self.files.root)
