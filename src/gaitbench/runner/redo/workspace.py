"""The empty folder in which a recipe is followed, and the environment that its model gets."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...harness.errors import GaitbenchError
from ...harness.home import home
from ...harness.identity.digests import LARGEST_TEXT
from ...harness.identity.libraries import is_installed
from ...harness.identity.variables import variable_digest
from ...harness.results.redo.parameters import decode
from ...harness.results.redo.public import without_absolute_paths
from ...harness.results.redo.recipe import WEIGHTS_FOLDER, RecipeFile, RedoJob, SubmitRecipe
from ...harness.results.redo.wording import describe_file
from ...harness.results.report.private_paths import CUT
from .find_files import FileFinder


class Workspace:
    """One job's files, as they were when it ran. Nothing is written until `lay_out`.

    Attributes:
        lacking: A sentence for each file, variable or parameter without which it can't run.
        notes: A sentence for each one that is not quite what it was.
    """

    def __init__(
        self, root: Path, job: RedoJob, finder: FileFinder, parameters: Mapping[str, Any]
    ) -> None:
        self.lacking, self.notes = list[str](), list[str]()
        self._root, self._given, self._links = root, parameters, dict[str, Path]()
        files, contents = job.recipe.files, dict(job.contents)
        for key, file in files.items():
            if key in contents and file.matches(contents[key]):
                continue
            if (found := finder.find(file)) and (key in contents or file.is_code):
                contents[key] = found.read_bytes()
            elif found:
                self._links[key] = found
            elif key not in contents:
                self.lacking.append(_lacking_file(key, file))
        job = replace(job, contents=contents)
        # The code can't be sent elsewhere for a file that it names by an absolute path.
        self._is_cut = any(f.cut_path and not finder.is_at_origin(f) for f in files.values())
        self.job = without_absolute_paths(job) if self._is_cut else job
        self.notes += [
            f"{key} is not quite the file that ran, so the id will differ. Secrets and absolute "
            "paths are removed from copies."
            for key, content in self.job.contents.items()
            if not files[key].matches(content)
        ]
        if isinstance(run := job.recipe.run, SubmitRecipe):
            self._check_settings(run)

    def path(self, key: str) -> Path:
        """Return where a file lies once it is laid out."""
        return self._root / self.job.recipe.files[key].path

    @property
    def working(self) -> Path:
        return self._root / self._run.working

    @property
    def weights(self) -> Path:
        return self._root / WEIGHTS_FOLDER

    def lay_out(self) -> None:
        """Write the files. A large one is linked, unless the model would change it."""
        run = self.job.recipe.run
        try:
            for key, file in self.job.recipe.files.items():
                self._write(key, self.path(key))
                if isinstance(run, SubmitRecipe) and self._is_cut and file.cut_path:
                    self._write(key, self.working / file.cut_path)
            if isinstance(run, SubmitRecipe):
                self._make_folders(run)
        except OSError as error:
            raise GaitbenchError(
                f"Can't put the recipe's files into {self._root}: {error.strerror}. If that disk "
                "has room, the recipe is damaged."
            ) from None

    def parameters(self) -> dict[str, Any]:
        """Build the parameters. This imports the libraries that they name."""

        def path(key: str, absolute: bool) -> str:
            return (
                str(self.path(key)) if absolute else os.path.relpath(self.path(key), self.working)
            )

        built = {name: v for name, v in self._given.items() if name in self._run.lost_parameters}
        for name, encoded in self._run.parameters.items():
            try:
                built[name] = decode(encoded, path)
            except Exception as error:  # A recipe from elsewhere can make a builder raise anything.
                raise GaitbenchError(f"Can't build the parameter {name}: {error!r}.") from None
        return built

    @contextmanager
    def environment(self) -> Iterator[None]:
        """Set the model's variables and its search path, as they were."""
        run, before_path = self._run, list(sys.path)
        added = [self._root / folder for folder in run.import_paths]
        roots = added if run.built_in else [*added, self.path(run.submission).parent]

        def search_path(others: Iterable[str]) -> list[str]:
            # They may be relative to the working folder, which is about to change.
            folders = [Path(folder).absolute() for folder in others]
            return [str(one) for one in added + folders if not _would_merge(one, roots)]

        values = {
            name: variable.value
            for name, variable in run.variables.items()
            if variable.value is not None or not variable.digest
        }
        inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        values["PYTHONPATH"] = os.pathsep.join(search_path(inherited)) or None
        values["GAITBENCH_HOME"] = str(home())
        before = {name: os.environ.get(name) for name in values}
        set_variables(values)
        sys.path[:] = ours = search_path(filter(None, sys.path))
        try:
            yield
        finally:
            # A library may have added a folder of its own, and it stays imported.
            sys.path[:] = before_path + [folder for folder in sys.path if folder not in ours]
            set_variables(before)

    @property
    def _run(self) -> SubmitRecipe:
        assert isinstance(self.job.recipe.run, SubmitRecipe)
        return self.job.recipe.run

    def _check_settings(self, run: SubmitRecipe) -> None:
        for name, reason in run.lost_parameters.items():
            if name not in self._given:
                self.lacking.append(f"The parameter {name}. {reason}. Give it: --set {name}=VALUE")
        for name, variable in run.variables.items():
            if variable.digest and variable.value is None:
                if name not in os.environ:
                    self.lacking.append(f"The environment variable {name}. Set it as it was.")
                elif variable_digest(name, os.environ) != variable.digest:
                    self.notes.append(f"The environment variable {name} had another value.")

    def _write(self, key: str, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(path):
            return  # Writing through a link would change the user's file.
        if key in self.job.contents:
            path.write_bytes(self.job.contents[key])
        elif self.job.recipe.files[key].overwritten or _is_small(self._links[key]):
            shutil.copyfile(self._links[key], path)
        else:
            path.symlink_to(self._links[key])

    def _make_folders(self, run: SubmitRecipe) -> None:
        self.working.mkdir(parents=True, exist_ok=True)
        if self._is_cut or CUT in str(run.parameters):  # The model may write there.
            (self.working / CUT).mkdir(exist_ok=True)
        for name, kind in run.present.items():
            path = self._root / name
            (path if kind == "folder" else path.parent).mkdir(parents=True, exist_ok=True)
            if not os.path.lexists(path):
                path.touch()


def _would_merge(folder: Path, roots: Sequence[Path]) -> bool:
    """Tell whether Python would join a package in `roots` with the user's own copy in `folder`.

    It does so with packages that have no `__init__.py`.
    """
    if folder in roots or is_installed(folder):
        return False
    packages = (one for root in roots for one in root.glob("*/") if any(one.rglob("*.py")))
    return any((folder / p.name).is_dir() and not (p / "__init__.py").exists() for p in packages)


def _is_small(path: Path) -> bool:
    return path.stat().st_size <= LARGEST_TEXT


def _lacking_file(key: str, file: RecipeFile) -> str:
    text = f"The file {describe_file(key, file)}."
    if file.origin and Path(file.origin).parent.name == file.digest:
        text += " Its arrays were given in Python, and the cache no longer has their copy."
    elif file.origin:
        text += f" {file.origin} {'has changed' if Path(file.origin).exists() else 'is gone'}."
    return f"{text} Give it: --file PATH"


def set_variables(values: Mapping[str, str | None]) -> None:
    """Set environment variables, and unset those whose value is None."""
    for name, value in values.items():
        os.environ.pop(name, None)
        if value is not None:
            os.environ[name] = value
