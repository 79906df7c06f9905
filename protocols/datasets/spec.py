"""A data set as a plug-in, and the registry in which built-in and outside ones are found."""

from collections.abc import Iterable, Sequence
from functools import cache
from importlib.metadata import EntryPoint
from importlib.resources import files
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ...harness.errors import GaitbenchError
from ...harness.files.toml_file import problems_error, problems_in, read_toml
from ...harness.registry import Registry
from .layout_tables import LabelsTable, LayoutTable
from .layouts import LIKE, OPENGAIT, Layout, WalkLayout
from .release import ReleaseTable
from .splits import SplitTable

READING_KEYS = ("labels", "layouts", "release", "split")
"""The tables of a data set's file that are read here. The rest is read as a file of protocols."""

_DOCS_PAGE = "extending/data-set"


class _File(BaseModel):
    """The keys of a data set's file that say how it is read."""

    dataset: str
    labels: LabelsTable = LabelsTable()
    layouts: dict[str, LayoutTable] = {}
    release: ReleaseTable | None = None
    split: SplitTable | None = None


class DatasetSpec:
    """One data set: its layouts, its split and its protocols.

    An entry point in the group `gaitbench.datasets` names one of these. It can also name the TOML
    file itself, so you need this class only for a layout that path patterns can't describe.

    Args:
        file: The data set's TOML file, with its name and its protocols.
        layouts: Layouts that are written in Python. They are added to those in the file.

    Example:
        ```python
        DATASET = DatasetSpec(
            Path(__file__).with_suffix(".toml"),
            [WalkLayout("lab", "walks/0001.h5", find_walks)],
        )
        ```
    """

    def __init__(self, file: str | Path, layouts: Sequence[Layout] = ()) -> None:
        self.file = Path(file)
        try:
            tables = _File.model_validate(read_toml(self.file))
        except ValidationError as error:
            models = (LabelsTable, LayoutTable, ReleaseTable, SplitTable)
            keys = {key for model in models for key in model.model_fields}
            problems = list(problems_in(error, "", keys))
            raise problems_error(self.file, problems, _DOCS_PAGE) from None
        problems = [
            f"layouts.{name}: {problem}"
            for name, table in tables.layouts.items()
            for problem in table.problems(tables.labels)
        ]
        paths = [path for table in tables.layouts.values() for path in table.paths()]
        problems += (f"labels: {problem}" for problem in tables.labels.problems(paths))
        if problems:
            raise problems_error(self.file, problems, _DOCS_PAGE)
        self.name, self.release, self.split = tables.dataset, tables.release, tables.split
        self.pickle_patterns = [
            tables.labels.pattern(path) for each in tables.layouts.values() for path in each.pickles
        ]
        in_file = [table.layout(name, tables.labels) for name, table in tables.layouts.items()]
        self.layouts: list[Layout] = [*in_file, *layouts]


def _load(point: EntryPoint) -> object:
    """Load an entry point: `package:name.toml` is a file in a package, and the rest are objects."""
    if (point.attr or "").endswith(".toml"):
        plugin = DatasetSpec(str(files(point.module) / point.attr))
    else:
        plugin = point.load()
    if isinstance(plugin, DatasetSpec) and plugin.name != point.name:
        raise GaitbenchError(f'{plugin.file} must say dataset = "{point.name}".')
    return plugin


DATASETS: Registry[DatasetSpec] = Registry("gaitbench.datasets", DatasetSpec, _load)


@cache
def datasets_by_layout() -> dict[str, DatasetSpec]:
    """Return each data set under its own name, and under the name of each of its layouts.

    It leaves out a broken plug-in, and a name that two data sets use. So a name that is not here
    may still be a plug-in's: `dataset_of` tells.
    """
    owners = _owners(DATASETS.working().values())
    found = {name: spec for name, (spec, *others) in owners.items() if not others}
    return found | dict.fromkeys((LIKE + name for name in found), DATASETS[OPENGAIT])


def dataset_of(layout: str) -> DatasetSpec | None:
    """Return a layout's data set, or None if its plug-in is gone. Raise if it may be broken."""
    if layout not in datasets_by_layout():
        all_layouts()
    return datasets_by_layout().get(layout)


def all_layouts() -> list[Layout]:
    """Return the layouts of all installed data sets, or raise if any is broken."""
    specs = DATASETS.all().values()
    for name, (spec, *others) in _owners(specs).items():
        if others:
            raise GaitbenchError(
                f"{spec.file} and {others[0].file} both use the name {name}. "
                "Rename the layout in the plug-in, or uninstall the plug-in."
            )
    return [layout for spec in specs for layout in spec.layouts]


def _owners(specs: Iterable[DatasetSpec]) -> dict[str, list[DatasetSpec]]:
    owners: dict[str, list[DatasetSpec]] = {}
    for spec in specs:
        for name in dict.fromkeys([spec.name, *(layout.name for layout in spec.layouts)]):
            owners.setdefault(name, []).append(spec)
    return owners


def layout_named(name: str) -> Layout:
    """Return the layout of this name, in any case."""
    owners = datasets_by_layout()
    layouts = (layout for spec in dict.fromkeys(owners.values()) for layout in spec.layouts)
    for layout in (layout for layout in layouts if layout.name in owners):
        if layout.name.lower() == name.lower():
            return layout
        if isinstance(layout, WalkLayout) and LIKE + layout.name.lower() == name.lower():
            return layout.twin()
    known = ", ".join(dict.fromkeys(layout.name for layout in all_layouts()))
    raise GaitbenchError(
        f"There is no layout named {name}. Give one of: {known}. "
        "If a plug-in adds it, install that plug-in."
    )
