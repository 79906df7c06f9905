"""Copies of a recipe that may leave this machine: they have no secret and no private folder."""

import posixpath
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any

from ...redaction import redacted, redacted_source
from ..db.tables import Submission
from ..report.private_paths import CUT, PathRedactor, cut_source, cut_text, last_name
from ..report.publishing import public_row
from .parameters import texts_in, with_file_keys, with_texts
from .recipe import MODEL_FOLDER, Original, Recipe, RedoJob, StoredRecipe, SubmitRecipe

_UP, _UP_STAND_IN = "../", "\ue000"


def for_bundle(job: RedoJob) -> RedoJob:
    """Return a job as a bundle holds it. Its contents must all be text."""
    job = without_absolute_paths(job)
    texts = [content.decode() for content in job.contents.values()]
    originals = [_public_original(original) for original in job.originals]
    return replace(job, recipe=_anonymous(job.recipe, texts), originals=originals)


def for_archive(stored: StoredRecipe, submission: Submission) -> StoredRecipe:
    """Return a recipe that shows no more files' contents or folders than `public_row` does."""
    paths, shown = PathRedactor(submission.files, submission.sources), public_row(submission)
    # The names of data files lose their folders, as they do in `Submission.files`.
    keys, taken = dict[str, str](), set(stored.recipe.files)
    for key, file in stored.recipe.files.items():
        is_cut = file.path.startswith(f"{MODEL_FOLDER}/") and key not in shown.sources
        name = last_name(key) if is_cut else key
        keys[key] = f"{name} ({len(keys)})" if name != key and name in taken else name
        taken.add(keys[key])
    recipe = _with_parameters(
        stored.recipe, lambda value: with_file_keys(with_texts(value, paths.cut), keys)
    )
    files = {keys[key]: file for key, file in recipe.files.items()}
    recipe = _anonymous(recipe.model_copy(update={"files": files}), shown.sources.values())
    return StoredRecipe(recipe=recipe, protocol=_cleaned(stored.protocol))


def without_absolute_paths(job: RedoJob) -> RedoJob:
    """Return a job whose code, settings and parameters have `cut_path` for each absolute path."""
    contents = dict(job.contents)
    for key, content in job.contents.items():
        if (text := as_text(content)) is not None:
            if job.recipe.files[key].is_code:
                contents[key] = _cut(redacted_source(text), cut_source).encode()
            else:
                contents[key] = _cut(redacted(text), cut_text).encode()
    cut = partial(_cut, cut=PathRedactor().cut)
    recipe = _with_parameters(job.recipe, lambda value: with_texts(value, cut))
    return replace(job, recipe=recipe, contents=contents)


def as_text(content: bytes) -> str | None:
    """Return the text of a UTF-8 file, or None for any other."""
    try:
        return None if b"\0" in content else content.decode()
    except UnicodeDecodeError:
        return None


def words_in(texts: Iterable[str]) -> set[str]:
    """Return all that some texts may use as the name of a folder or as a value."""
    patterns = (r"\w+", r"""[^\s/\\'"`,;:=()\[\]{}]+""", r"""[^\n/\\'"]+""")
    return {word for text in texts for pattern in patterns for word in re.findall(pattern, text)}


def _cut(text: str, cut: Callable[[str], str]) -> str:
    """Cut absolute paths only. A path such as `../configs/a.yaml` stays inside the project."""
    return cut(text.replace(_UP, _UP_STAND_IN)).replace(_UP_STAND_IN, _UP)


def _with_parameters(recipe: Recipe, change: Callable[[Any], Any]) -> Recipe:
    if not isinstance(run := recipe.run, SubmitRecipe):
        return recipe
    parameters = {name: change(value) for name, value in run.parameters.items()}
    return recipe.model_copy(update={"run": run.model_copy(update={"parameters": parameters})})


def _anonymous(recipe: Recipe, texts: Iterable[str]) -> Recipe:
    """Drop the files' origins, and rename each folder that the model does not name itself."""
    run, said = recipe.run, [*texts, *recipe.files]
    folders = [posixpath.dirname(file.path) for file in recipe.files.values()]
    if isinstance(run, SubmitRecipe):
        said += texts_in(list(run.parameters.values()))
        # The names of files that it only listed have never been shown.
        present = {path: kind for path, kind in run.present.items() if kind != "listed"}
        folders += [run.working, *run.import_paths, *map(posixpath.dirname, present)]
    names = _FolderNames(folders, words_in(said))
    files = {
        key: file.model_copy(
            update={
                "path": names.file(file.path),
                "cut_path": file.cut_path and names.file(file.cut_path),
            }
        )
        for key, file in recipe.files.items()
    }
    if isinstance(run, SubmitRecipe):
        changes = {
            "working": names.folder(run.working),
            "import_paths": list(map(names.folder, run.import_paths)),
            "present": {
                (names.folder if kind == "folder" else names.file)(path): kind
                for path, kind in present.items()
            },
        }
        run = run.model_copy(update=changes)
    return _cleaned(recipe.model_copy(update={"run": run, "files": files}).without_origins())


class _FolderNames:
    """Gives the model's folders paths that show no name but the `public` ones."""

    def __init__(self, folders: Iterable[str], public: set[str]) -> None:
        self._public, self._numbers = public, dict[tuple[str, ...], int]()
        inside = [folder for folder in folders if folder.split("/")[0] == MODEL_FOLDER]
        shared = posixpath.commonpath(inside).split("/")[1:] if inside else []
        # The folders that hold everything are left out, unless the model names them.
        named = list(takewhile(public.__contains__, reversed(shared)))
        self._start = 1 + len(shared) - len(named)

    def folder(self, path: str) -> str:
        parts = tuple(path.split("/"))
        if parts[0] not in (MODEL_FOLDER, CUT):
            return path
        ends = range(1 if parts[0] == CUT else self._start, len(parts))
        return "/".join([parts[0], *(self._name(parts[: end + 1]) for end in ends)])

    def file(self, path: str) -> str:
        return posixpath.join(self.folder(posixpath.dirname(path)), posixpath.basename(path))

    def _name(self, parts: tuple[str, ...]) -> str:
        if parts[-1] in self._public:
            return parts[-1]
        return f"folder_{self._numbers.setdefault(parts, len(self._numbers) + 1)}"


def _public_original(original: Original) -> Original:
    identity = PathRedactor().cut(original.identity)
    return _cleaned(original.model_copy(update={"identity": identity}))


def _cleaned(model: Any) -> Any:
    """Return a model without any secret that this process knows or recognises."""
    return model and type(model).model_validate(redacted(model.model_dump(), by_name=False))
