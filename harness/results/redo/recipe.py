"""The recipe of a result: its code, files, parameters, options, protocol and data.

A recipe may come from someone else, so each field is checked when it is read.
"""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import tomli_w
import xxhash
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from ...files import limits
from ...identity import code_digest
from ...identity.variables import LOCATIONS, is_traced
from .parameters import file_keys

MODEL_FOLDER = "model"
"""The folder in which the model's files lie as they lay on the disk, relative to each other."""
WEIGHTS_FOLDER = "weights"
MOST_FILES = 100_000
MOST_SEEDS = 1000


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it holds a control character")
    return text


def _inside(path: str) -> str:
    parts = re.split(r"[/\\]", path)
    if {"", ".", ".."} & set(parts) or re.match(r".:", path):
        raise ValueError("it is no plain relative path")
    return path


def _fits_toml(table: dict[str, Any]) -> dict[str, Any]:
    try:
        tomli_w.dumps(table)
    except TypeError:
        raise ValueError("it is no TOML table") from None
    return table


def _model_variable(name: str) -> str:
    if "=" in name or not name or name in LOCATIONS or not is_traced(name):
        raise ValueError("it is no variable of a model")
    return name


Line = Annotated[str, Field(max_length=limits.PATH_LENGTH), AfterValidator(_printable)]
RelativePath = Annotated[Line, AfterValidator(_inside)]
Name = Annotated[Line, Field(pattern=r"^\w[\w.-]*$", max_length=limits.NAME_LENGTH)]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{8,64}$")]
VariableName = Annotated[Line, AfterValidator(_model_variable)]


class _Checked(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class RecipeFile(_Checked):
    """A file that the run needs.

    Attributes:
        path: Where it goes, in the empty folder in which the run is redone.
        digest: Its hash, as `Submission.files` has it.
        size: Its number of bytes, if that is known.
        origin: Where it was on this machine. It is never given out.
        cut_path: If the code or a parameter names it by an absolute path, what is left of that
            path once its folders are removed, such as `.../weights.pt`.
        overwritten: Whether the model writes to it.
    """

    path: RelativePath
    digest: Digest
    size: int | None = None
    origin: Line | None = None
    cut_path: RelativePath | None = None
    overwritten: bool = False

    @property
    def is_code(self) -> bool:
        return self.path.endswith(".py")

    def matches(self, content: bytes) -> bool:
        """Tell whether this is the file's content. In code, comments may differ."""
        same = xxhash.xxh3_128_hexdigest(content) == self.digest
        return same or (self.is_code and code_digest(content) == self.digest)


class DataRecipe(_Checked):
    """A data set, and how it was made. An old result knows only its name.

    Attributes:
        name: Its name in the store.
        catalog: The name of the data set or format whose protocols it has.
        summary: The numbers of subjects and walks that the protocol used, in words.
        digest: A hash of those walks' names and lengths.
        intensity: Their mean intensity.
        form: The form of its main input.
        generator: For synthetic walkers, the settings that generate them.
        options: The options of `gaitbench data add` that add it in the same way.
        joined: For each other stored input that the model read, the options that add it.
    """

    name: Name
    catalog: Name | None = None
    summary: Line = ""
    digest: Digest | None = None
    intensity: float = 0
    form: Line = ""
    generator: dict[Name, int | list[int]] | None = None
    options: list[Line] = []
    joined: dict[Name, list[Line]] = {}


class ProtocolRecipe(_Checked):
    """A protocol. One of the user's own has its TOML `table`, and the name of its `file`."""

    key: Name
    data: DataRecipe
    table: Annotated[dict[str, Any], AfterValidator(_fits_toml)] | None = None
    file: Name = "protocol.toml"


class Variable(_Checked):
    """An environment variable that the model read. With no `digest`, it was not set.

    Its `value` is kept only if that is a number, or a word that the model's code has anyway.
    """

    digest: Digest | None = None
    value: Line | None = None


class SubmitRecipe(_Checked):
    """The arguments of `submit`, and the surroundings in which the model ran.

    Attributes:
        submission: The key of its file, or the name of a built-in.
        parameters: Those that differ from their defaults, in the form of `parameters.encode`.
        lost_parameters: Those that could not be kept, each with the reason.
        weights: The argument that was given a folder. Its files are in `WEIGHTS_FOLDER`.
        requirements: The packages that a suite asked for.
        working: The working folder.
        import_paths: Other folders that it imported the user's modules from.
        present: The folders that it needs, and the files that it only looked for or listed.
    """

    command: Literal["submit"] = "submit"
    submission: Line
    built_in: bool = False
    parameters: dict[Line, Any] = {}
    lost_parameters: dict[Line, Line] = {}
    train_on: list[ProtocolRecipe] = Field(default=[], max_length=10)
    rerank: bool = False
    fit_workers: int = Field(default=1, ge=1, le=1024)
    weights: Literal["weights", "init_weights"] | None = None
    requirements: list[Line] = []
    variables: dict[VariableName, Variable] = {}
    working: RelativePath = "working"
    import_paths: list[RelativePath] = []
    present: dict[RelativePath, Literal["folder", "file", "listed"]] = Field(
        default={}, max_length=MOST_FILES
    )

    def file_keys(self) -> list[str]:
        """Return the keys of the files that it refers to."""
        own = [] if self.built_in else [self.submission]
        return own + file_keys(list(self.parameters.values()))


class ScoreRecipe(_Checked):
    """The arguments of `score`. With `arrays`, the file holds arrays that were given in Python."""

    command: Literal["score"] = "score"
    file: Line
    arrays: bool = False
    metric: Line | None = None
    parts_last: bool = False
    trained_on: list[Line] = []
    trained_on_gallery: bool = False
    split: Line | None = None
    truth: Line | None = None

    def file_keys(self) -> list[str]:
        """Return the keys of the files that it refers to."""
        return [key for key in (self.file, self.split, self.truth) if key is not None]


class Recipe(_Checked):
    """What was run. The other fields refer to `files` by key, which is a file's name for users."""

    run: SubmitRecipe | ScoreRecipe = Field(discriminator="command")
    files: dict[Line, RecipeFile] = Field(default={}, max_length=MOST_FILES)
    extra_metrics: list[Line] = []

    def without_origins(self) -> Self:
        """Return a copy that names no place on the machine where it was written."""
        files = {key: file.model_copy(update={"origin": None}) for key, file in self.files.items()}
        return self.model_copy(update={"files": files})

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if unknown := {*self.run.file_keys(), *self.extra_metrics} - self.files.keys():
            raise ValueError(f"it refers to the file {min(unknown)!r}, and does not list it")
        return self


class StoredRecipe(_Checked):
    """What `RedoRecipe.content` holds.

    Attributes:
        protocol: None if the outputs said themselves what they are scored on.
        texts: The code and settings that `Submission.sources` lacks, by key.
        author: A hash of the user and the home that ran it. An imported one has none.
        is_copy: Whether a redo or an import made it, and not the run that had the user's files.
    """

    recipe: Recipe
    protocol: ProtocolRecipe | None
    texts: dict[Line, str] = {}
    author: Digest | None = None
    is_copy: bool = False


class Original(_Checked):
    """An entry that is to be redone: its protocol, and the scores that it had.

    Attributes:
        title: The name of its protocol, with its board's marks.
        board_key: The part of its board's identity that is the same on every machine.
        headline: Its main metric.
        scores: For each seed, each metric's value.
        rounded: Whether those were rounded, as an outside team's are.
        identity: The parts of `Submission.identity` that are hashes by name.
        optimised: The steps that the optimiser took, by role.
    """

    id: Digest
    name: Line
    protocol: ProtocolRecipe | None
    title: Line
    board: Digest
    board_key: Digest
    headline: Line
    scores: dict[Annotated[int, Field(ge=0, lt=MOST_SEEDS)], dict[Line, float | None]] = Field(
        min_length=1
    )
    rounded: bool = False
    versions: dict[Line, Line]
    identity: dict[Name, dict[Line, Line]] | None
    optimised: dict[Name, list[Name]] = {}


@dataclass(frozen=True)
class RedoJob:
    """A recipe, with the entries that it made and the contents of the files that came with it.

    It is `foreign` if it was not run by this user in this home.
    """

    recipe: Recipe
    originals: list[Original]
    contents: dict[str, bytes]
    foreign: bool
