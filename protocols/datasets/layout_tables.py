"""The `[labels]` and `[layouts.NAME]` tables of a data set's TOML file."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict

from ...harness.data.readers.energy_images import energy_images
from ...harness.data.readers.frame_folders import AlignmentName, frame_folders
from ...harness.data.readers.input_files import input_files, input_name_problems
from ...harness.data.readers.input_folders import input_folders
from ...harness.data.readers.manifest_rows import MEASURED
from ...harness.data.readers.path_labels import PathPattern
from ...harness.data.readers.pickle_folders import pickle_folders
from ...harness.data.readers.skeletons.pose_folders import pose_folders
from ...harness.data.readers.video_walks import video_files
from ...harness.data.recordings import Recording
from ...harness.files.tree import Tree
from ...harness.plurals import counted
from .layouts import OPENGAIT, WalkLayout, first_found

Paths = Annotated[list[str], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)]


class LabelsTable(BaseModel):
    """How labels are read from paths, in all of a data set's layouts. See `PathPattern`."""

    model_config = ConfigDict(extra="forbid")

    patterns: dict[str, str] = {}
    fixed: dict[str, str] = {}
    lower_case: list[str] = []
    upper_case: list[str] = []

    def pattern(self, path: str) -> PathPattern:
        return PathPattern(path, self.patterns, self.fixed, self.lower_case, self.upper_case)

    def problems(self, paths: list[str]) -> Iterator[str]:
        """Yield a sentence for each name that no path uses. It is probably misspelt."""
        for name in dict.fromkeys([*self.patterns, *self.lower_case, *self.upper_case]):
            if not any(f"{{{name}}}" in path or f"{{_{name}}}" in path for path in paths):
                yield f"no path has {{{name}}}. Correct the name, or remove it"


class LayoutTable(BaseModel):
    """Where one layout's files are. The keys are described in docs/extending/data-set.md."""

    model_config = ConfigDict(extra="forbid")

    example: str
    detect: bool = True
    frames: Paths = []
    pickles: Paths = []
    energy_images: Paths = []
    videos: Paths = []
    backgrounds: str = ""
    poses: Paths = []
    inputs: dict[str, Paths] = {}
    alignment: AlignmentName = "opengait"
    prefer: str | None = None
    pieces: bool = False
    files: Paths = []
    min_frames: int = 0
    form: str | None = None

    @property
    def has_silhouettes(self) -> bool:
        return bool(self.frames or self.pickles or self.energy_images or self.videos)

    def layout(self, name: str, labels: LabelsTable) -> WalkLayout:
        poses_only = not (self.has_silhouettes or self.inputs)
        find = partial(self._find, labels, name == OPENGAIT)
        return WalkLayout(
            name, self.example, find, poses_only, self.form, bool(self.frames), detect=self.detect
        )

    def paths(self) -> list[str]:
        return [*self._folder_paths(), *self._file_paths(), *filter(None, [self.backgrounds])]

    def _folder_paths(self) -> list[str]:
        folders = [path[:-1] for path in self._input_paths() if path.endswith("/")]
        return [*self.frames, *self.pickles, *self.poses, *folders]

    def _file_paths(self) -> list[str]:
        files = [path for path in self._input_paths() if not path.endswith("/")]
        return [*self.energy_images, *self.videos, *files]

    def _input_paths(self) -> Iterator[str]:
        return chain.from_iterable(self.inputs.values())

    def problems(self, labels: LabelsTable) -> Iterator[str]:
        """Yield a sentence for each mistake that can be seen without the data."""
        folders, files = self._folder_paths(), self._file_paths()
        if not folders and not files:
            yield "it has no path. Give frames, pickles, energy_images, videos, poses or inputs"
            return
        for name in self.inputs:
            yield from input_name_problems(name)
        for path in self.paths():
            try:
                names = labels.pattern(path).regex.groupindex
            except re.error as error:
                yield f"a pattern for {path!r} is not a valid regular expression: {error.msg}"
                return
            if "subject" not in names:
                yield f"{path!r} has no {{subject}}"
            for name in sorted({*names, *labels.fixed} & set(MEASURED)):
                yield f"gaitbench fills a column named `{name}` itself. Rename your label"
        examples = [(path, self.example.rpartition("/")[0]) for path in folders]
        examples += [(path, self.example) for path in files]
        if not any(labels.pattern(path).labels(example) for path, example in examples):
            yield f"its example, {self.example!r}, is not a file that one of its paths would find"

    def _find(self, labels: LabelsTable, lone_poses: bool, tree: Tree) -> list[Recording]:
        def patterns(paths: list[str]) -> Iterator[PathPattern]:
            return map(labels.pattern, paths)

        others = first_found(
            [
                *(pose_folders(tree, path) for path in patterns(self.poses)),
                *(
                    input_folders(tree, labels.pattern(path[:-1]), name)
                    if path.endswith("/")
                    else input_files(tree, labels.pattern(path), name)
                    for name, paths in self.inputs.items()
                    for path in paths
                ),
            ]
        )
        if taken := {folder.where for walk in others for folder in walk.folders}:
            tree = replace(tree, folders=[each for each in tree.folders if each.where not in taken])
        backgrounds = labels.pattern(self.backgrounds) if self.backgrounds else None
        frames = partial(frame_folders, prefer=self.prefer, alignment=self.alignment)
        pickles = partial(
            pickle_folders, pieces=self.pieces, files=self.files, lone_poses=lone_poses
        )
        walks = first_found(
            [
                *(map(self._long_enough, frames(tree, path)) for path in patterns(self.frames)),
                *(pickles(tree, path) for path in patterns(self.pickles)),
                *(energy_images(tree, path) for path in patterns(self.energy_images)),
                *(video_files(tree, path, backgrounds) for path in patterns(self.videos)),
                others,
            ]
        )
        if not any(walk.has_silhouettes and walk.length for walk in walks):
            return [walk for walk in walks if not walk.has_silhouettes] or walks
        if lacking := [walk for walk in walks if not walk.has_silhouettes]:
            names = " and ".join(sorted({name for walk in lacking for name in walk.inputs}))
            tree.remarks.append(
                f"Left out {names} for {counted(len(lacking), 'walk')} with no silhouettes, "
                f"such as {lacking[0].source}."
            )
        return [walk for walk in walks if walk.has_silhouettes]

    def _long_enough(self, walk: Recording) -> Recording:
        """Return a walk that is too short as an empty one, which is left out and counted."""
        if walk.length >= self.min_frames:
            return walk
        return replace(walk, length=0, read=tuple, numbers=None)
