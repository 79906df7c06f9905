"""Reading a TOML file, and reporting all of its problems at once."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..errors import GaitbenchError
from ..plurals import counted
from .limits import NESTING, TOML_BYTES

# tomllib's memory grows with the square of the parts in a dotted key.
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_LONG_KEY = re.compile(rf"(?:\.[ \t]*+{_KEY_PART}[ \t]*+){{{NESTING}}}")


def problems_error(
    where: Path | str, problems: list[str], page: str = "evaluation/protocols"
) -> GaitbenchError:
    """Return one error that lists all of a file's problems, and the page of the docs to read."""
    listed = "".join(f"\n  - {problem}." for problem in problems[:50])
    count = counted(len(problems), "problem")
    return GaitbenchError(f"{where} has {count}:{listed}\nThe keys are in docs/{page}.md.")


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a TOML file. One that is too large or too deeply nested is refused first."""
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
        shown = f" The line is {line!a}." if line else ""
        raise GaitbenchError(
            f"{path} is not valid TOML: {error}.{shown} "
            "Use plain spaces, and put text in plain, straight quotes."
        ) from None


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def problems_in(error: ValidationError, prefix: str, keys: Iterable[str]) -> Iterator[str]:
    """Yield a sentence for each validation error. An unknown key gets the nearest of `keys`."""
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
