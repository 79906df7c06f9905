"""Reading a TOML file of protocols: a data set's catalog file, or a user's own."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..harness.errors import GaitbenchError
from ..harness.files.toml_file import problems_error, problems_in, read_toml
from .kinds import Kind, kind_class

_NAME = re.compile(r"[\w][\w.-]{0,63}")


class Size(BaseModel):
    """The least that a whole copy of a data set holds."""

    model_config = ConfigDict(extra="forbid")

    subjects: int
    walks: int = 0

    def held_by(self, walks: pd.DataFrame) -> bool:
        named = walks["subject"].replace("", None)
        return named.nunique() >= self.subjects and len(walks) >= self.walks


class Published(BaseModel):
    """Figures that someone else measured under a protocol, as they printed them."""

    model_config = ConfigDict(extra="forbid")

    model: str
    source: str
    note: str = ""
    percent: dict[str, Annotated[float, Field(ge=0, le=100)]]

    def stored(self) -> dict[str, Any]:
        """Return it as a board holds it, with fractions."""
        metrics = {name: round(value / 100, 9) for name, value in self.percent.items()}
        return self.model_dump(exclude={"percent"}) | {"metrics": metrics}


class _Header(BaseModel):
    model_config = ConfigDict(extra="forbid")

    dataset: str
    title: str = ""
    synthetic: bool = False
    general: bool = False
    complete: Size | None = None
    conditions: dict[str, Annotated[str, Field(max_length=200)]] = {}
    protocols: dict[str, dict[str, Any]]
    published: dict[str, list[Published]] = {}


@dataclass(frozen=True)
class ProtocolFile:
    dataset: str
    title: str
    synthetic: bool
    general: bool
    """It is a format, so each data set in it is a population of its own."""
    complete: Size | None
    protocols: dict[str, Kind]
    published: dict[str, list[Published]] = field(default_factory=dict)
    """By protocol."""
    conditions: dict[str, str] = field(default_factory=dict)
    """What the names of its probe sets mean."""


def read_protocols(path: Path, *, own: bool, ignored: Collection[str] = ()) -> ProtocolFile:
    """Read a file, and report all its problems at once. A user's `own` can claim no origin."""
    document = {key: value for key, value in read_toml(path).items() if key not in ignored}
    problems: list[str] = []
    try:
        header = _Header.model_validate(document)
    except ValidationError as error:
        problems += problems_in(error, "", _Header.model_fields)
    tables = document.get("protocols")
    tables = (
        {n: t for n, t in tables.items() if isinstance(t, dict)} if isinstance(tables, dict) else {}
    )
    if not tables:
        problems.append("it has no protocol. Start each with a line such as [protocols.my-split]")
    if own and "published" in document:
        problems.append("published: only built-in protocols have published figures. Leave it out")
    protocols, whole = {}, dict[str, dict[str, Any]]()
    for name, table in tables.items():
        place = f"protocols.{name}"
        like = table.get("like")
        if like is not None and (not isinstance(like, str) or like not in whole):
            problems.append(f"{place}.like: name a protocol that stands above it in the file")
            continue
        copied = {
            k: v for k, v in whole.get(like or "", {}).items() if k not in Kind.descriptive_keys
        }
        table = whole[name] = copied | {k: v for k, v in table.items() if k != "like"}
        if not _NAME.fullmatch(name):
            problems.append(f"{place}: name it with letters, digits, dots and hyphens")
        if own and "origin" in table:
            problems.append(f"{place}.origin: only built-in protocols have one. Use `shares`")
        try:
            kind = kind_class(table.get("kind"))
        except GaitbenchError as error:
            problems.append(f"{place}.kind: {str(error).removesuffix('.')}")
            continue
        try:
            protocols[name] = kind.model_validate({**table, "kind": table["kind"].lower()})
        except ValidationError as error:
            problems += problems_in(error, f"{place}.", kind.model_fields)
    if problems:
        raise problems_error(path, problems)
    return ProtocolFile(
        header.dataset,
        header.title or header.dataset,
        header.synthetic,
        header.general,
        header.complete,
        protocols,
        header.published,
        header.conditions,
    )
