"""Reading a TOML file of protocols: a data set's catalog file, or a user's own."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..harness.errors import GaitbenchError
from ..harness.files.limits import NESTING, TOML_BYTES
from ..harness.plurals import counted
from .kinds import KINDS, Kind

# tomllib's memory grows with the square of the parts in a dotted key.
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_LONG_KEY = re.compile(rf"(?:\.[ \t]*+{_KEY_PART}[ \t]*+){{{NESTING}}}")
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


def read_protocols(path: Path, *, own: bool) -> ProtocolFile:
    """Read a file, and report all its problems at once. A user's `own` can claim no origin."""
    document = read_toml(path)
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
        kind = KINDS.get(str(table.get("kind")).lower())
        if kind is None:
            problems.append(f"{place}.kind: give one of {', '.join(map(repr, KINDS))}")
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
    )


def problems_error(
    where: Path | str, problems: list[str], page: str = "evaluation/protocols"
) -> GaitbenchError:
    listed = "".join(f"\n  - {problem}." for problem in problems[:50])
    count = counted(len(problems), "problem")
    return GaitbenchError(f"{where} has {count}:{listed}\nThe keys are in docs/{page}.md.")


def read_toml(path: Path) -> dict[str, Any]:
    too_deep = GaitbenchError(f"{path} is nested over {NESTING} deep. Write it flatter.")
    try:
        with path.open("rb") as file:
            data = file.read(TOML_BYTES + 1)
        if len(data) > TOML_BYTES:
            raise GaitbenchError(
                f"{path} is over {TOML_BYTES >> 20} MiB. Select subjects by a range or a column."
            )
        text = re.sub(r"\r\n?", "\n", data.decode("utf-8-sig"))
        if _LONG_KEY.search(text) or _depth(document := tomllib.loads(text)) > NESTING:
            raise too_deep
        return document
    except RecursionError:
        raise too_deep from None
    except OSError as error:
        raise GaitbenchError(f"Can't read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise GaitbenchError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:  # Beside tomllib's own, for a number of thousands of digits.
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1][:80] if number else ""
        raise GaitbenchError(
            f"{path} is not valid TOML: {error}.{f' The line is {line!a}.' * bool(line)} "
            "Use plain spaces, and put text in plain, straight quotes."
        ) from None


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def problems_in(error: ValidationError, prefix: str, keys: Iterable[str]) -> Iterator[str]:
    for problem in error.errors():
        place = (prefix + ".".join(map(str, problem["loc"]))).rstrip(".")
        if problem["type"] == "extra_forbidden":
            near = difflib.get_close_matches(str(problem["loc"][-1]).lower(), keys, 1)
            yield f"{place}: no such key" + (f"; the nearest is `{near[0]}`" if near else "")
        elif problem["type"] == "missing":
            if place != "protocols":
                yield f"{place}: it is missing"
        else:
            yield f"{place}: {problem['msg'].removeprefix('Value error, ')}"
