"""Removing folders from paths, since their names reveal people, projects and machines.

A folder's name may hold any character, so no pattern can tell where a path ends. Commands and
parameters are therefore taken apart first, and each value is cut as a whole.
"""

import ast
import os
import re
import shlex
from collections.abc import Collection
from itertools import pairwise
from typing import Any

CUT = "..."

_ROOT = r"(?:file://|/(?=[^\s/])|~\w*/|\.\.[/\\]|[A-Za-z]:[/\\]|\\\\(?=\w))"
_WHOLE = re.compile(rf"{_ROOT}|\./|//\w")
_IN_TEXT = re.compile(
    rf"""(?!/[\w-]++\.\w++[\s'")])  # A file at the root, as in a link, names no folder.
    (?: (?<![^\s=(\[,;'"`]){_ROOT} | (?<=:)/(?=[^\s/]) )""",
    re.VERBOSE,
)
# Not any suffix, since `ann.lee` is a folder.
_FILE_NAME = re.compile(
    r""".+\.(?:py|pt|pth|ckpt|bin|onnx|safetensors|h5|np[yz]|pkl|pickle|joblib|ya?ml|jsonl?|toml
    |ini|cfg|[ct]sv|txt|xml|parquet|zip|tar|gz|png|jpe?g|mp4|avi)""",
    re.VERBOSE | re.IGNORECASE,
)
_STRING_OR_COMMENT = re.compile(
    r"""(?P<long>(?P<quotes>"{3}|'{3})(?s:.*?)(?:(?P=quotes)|\Z)|\#.*)
    | (?P<added>\+\ ?f?)?(?P<quote>["'])(?P<text>(?:\\.|(?!(?P=quote)).)*+)(?P<end>(?P=quote)?)""",
    re.VERBOSE,
)
_SYSTEM = ("/dev/", "/proc/", "/sys/", "/etc/", "/usr/", "/bin/")
_PATH_OPTIONS = ("-p", "--protocol", "--train-on", "--trained-on")


def cut_path(path: str, files: Collection[str] = ()) -> str:
    """Return `.../NAME` for a file, and `...` for a folder. `files` are names known to be files."""
    name = last_name(path)
    is_file = name in files or (_FILE_NAME.fullmatch(name) and not os.path.isdir(path))  # noqa: PTH112
    return f"{CUT}/{name}" if is_file else CUT


def last_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


class PathRedactor:
    """Removes folders from values and commands.

    Args:
        files: The files that the model read. Only by these can a relative path be recognised.
        kept: The paths to leave whole, which are those of the submission's own sources.
    """

    def __init__(self, files: Collection[str] = (), kept: Collection[str] = ()) -> None:
        self._names, self._kept = set(map(last_name, files)), kept
        self._folders = {name for file in files for name in file.split("/")[:-1]} - {".."}

    def cut(self, value: Any) -> Any:
        """Cut each path in a text, or in nested lists and dicts."""
        if isinstance(value, dict):
            cut: dict[Any, Any] = {}
            for key, item in value.items():
                name = self.cut(key)
                cut[f"{name} ({len(cut)})" if name in cut else name] = self.cut(item)
            return cut
        if type(value) in (list, tuple, set):
            return type(value)(map(self.cut, value))
        if not isinstance(value, str) or not ("/" in value or "\\" in value):
            return value
        return cut_path(value, self._names) if self._is_path(value) else cut_text(value)

    def cut_command(self, command: str) -> str:
        try:
            words = shlex.split(command)
        except ValueError:
            return cut_text(command)
        cut = words[:2]
        for before, word in pairwise(words[1:]):
            if before == "--set":
                name, equals, value = word.partition("=")
                cut.append(name + equals + self._cut_literal(value))
            elif before in _PATH_OPTIONS and ".toml" not in word.lower():
                cut.append(self.cut(word))  # It is a protocol's name, such as casia-b/lt.
            else:
                cut.append(f"{CUT}/{last_name(word)}" if last_name(word) != word else word)
        return command if cut == words else shlex.join(cut)

    def _cut_literal(self, text: str) -> str:
        try:
            value = ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return str(self.cut(text))
        cut = self.cut(value)
        return text if cut == value else cut if isinstance(cut, str) else repr(cut)

    def _is_path(self, text: str) -> bool:
        if _WHOLE.match(text):
            return True
        if text in self._kept or "://" in text or _IN_TEXT.search(text):
            return False
        name = last_name(text.rstrip("/"))
        return name in self._names or name in self._folders


def cut_text(text: str) -> str:
    """Cut the paths in sentences. Where the end of one is in doubt, more is cut, never less."""
    return "\n".join(map(_cut_line, text.split("\n")))


def cut_source(code: str) -> str:
    """Cut the paths in the strings and comments of Python code, unless they start in its folder."""

    def cut(found: re.Match[str]) -> str:
        if found["long"]:
            quotes = found["quotes"] or ""
            return cut_text(found[0].removesuffix(quotes)) + quotes * found[0].endswith(quotes)
        text = found["text"]
        # `folder + "/train/a.png"` is the end of a path, and "/a.png" names no folder.
        named = re.search(r"\w[^/\\]*+[/\\]", text[:300]) and not text.startswith(("./", *_SYSTEM))
        if found["added"] or not named:
            return found[0]
        return found["quote"] + PathRedactor().cut(text) + found["end"]

    return _STRING_OR_COMMENT.sub(cut, code)


def _cut_line(line: str) -> str:
    pieces, kept = [], 0
    while found := _IN_TEXT.search(line, kept):
        start = found.start()
        end = _end_of_path(line, start)
        path = line[start:end]
        if path.count("/") + path.count("\\") > 1 or not path.startswith("/"):
            path = cut_path(path)
        pieces += [line[kept:start], path]
        kept = end
    return "".join([*pieces, line[kept:]])


def _end_of_path(line: str, start: int) -> int:
    """Return the place of the closing quote, or else the end of the line's last file name."""
    if (quote := line[start - 1 : start]) and quote in "'\"`":
        closing = re.compile(rf"(?<!\\){quote}(?!\w)").search(line, start)
        if closing:
            return closing.start()
    last = max(line.rfind("/"), line.rfind("\\"))
    name = re.compile(r"[^\s'\"`(),;]*[^\s'\"`(),;.:](?=[.:]?(?:[\s'\"`),;]|$))").match(line, last)
    return name.end() if name and _FILE_NAME.fullmatch(name[0]) else len(line)
