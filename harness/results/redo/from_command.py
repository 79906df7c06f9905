"""Working out a recipe from a result's command and source, for a result that was stored with none.

Release 0.1.0 stored no recipes. It knew neither the folders of files nor how the data was made.
"""

import ast
import shlex
from collections import defaultdict
from contextlib import suppress
from typing import Any

from ...redaction import HIDDEN
from ..entries import Entry
from ..report.private_paths import CUT, last_name
from .parameters import encode
from .recipe import (
    MODEL_FOLDER,
    DataRecipe,
    ProtocolRecipe,
    Recipe,
    RecipeFile,
    ScoreRecipe,
    StoredRecipe,
    SubmitRecipe,
)

_FLAGS = {"--rerank", "--parts-last", "--trained-on-gallery"}
_UNDERSTOOD = {"-p", "--set", "--seeds", "--train-on", "--metric", "--trained-on", *_FLAGS}
_WORDS = {"true": True, "false": False, "none": None, "null": None}

Options = dict[str, list[str]]


class NoRecipeError(Exception):
    """A result's record is not enough to redo it. The text is a clause that says why."""


def recipe_from_command(entry: Entry) -> StoredRecipe:
    """Return the recipe that an entry's command, source and board give together."""
    if "competition" in entry.board.definition:
        raise NoRecipeError("it is a competition's entry, and gaitbench never had its model")
    command = entry.runs[-1].command
    try:
        _, verb, file, *words = shlex.split(command)
    except ValueError:
        verb, words = "", []
    options = _options(words)
    lacking = [f"the file of {name}" for name in options.keys() - _UNDERSTOOD]
    lacking += [name for name in options["--train-on"] if name.lower().endswith(".toml")]
    if lacking or verb not in ("submit", "score") or not entry.submission.files:
        what = ", ".join(map(repr, sorted(lacking))) or "what was run"
        raise NoRecipeError(
            f"it was stored with no recipe, and has no record of {what}. In the folder of its "
            f"files, run its command again: {command!r}"
        )
    recipe = _submit(entry, file, options) if verb == "submit" else _score(entry, options)
    return StoredRecipe(recipe=recipe, protocol=_protocol(entry, options["-p"]))


def _options(words: list[str]) -> Options:
    options, rest = defaultdict[str, list[str]](list), iter(words)
    for word in rest:
        options[word].append("" if word in _FLAGS else next(rest, ""))
    return options


def _protocol(entry: Entry, given: list[str]) -> ProtocolRecipe | None:
    if not given:
        return None
    protocol = _named_protocol(entry.first.protocol.partition(" ")[0])
    if given[0].lower().endswith(".toml"):
        table = entry.board.definition | {"description": entry.board.description}
        return ProtocolRecipe(key=protocol.key, data=protocol.data, table=table)
    return protocol


def _named_protocol(name: str) -> ProtocolRecipe:
    dataset, _, key = name.partition("/")
    return ProtocolRecipe(key=key, data=DataRecipe(name=dataset))


def _submit(entry: Entry, file: str, options: Options) -> Recipe:
    submission = entry.submission
    built_in = (submission.identity or {}).get("built_in", not file.endswith(".py"))
    script = next(iter(submission.sources), last_name(file))
    files = {
        key: RecipeFile(
            path=f"{MODEL_FOLDER}/{last_name(key) if key.startswith(('/', '.')) else key}",
            digest=digest,
            cut_path=None if key.endswith(".py") else _cut_path(key, submission.sources),
        )
        for key, digest in submission.files.items()
        if not (built_in and key.endswith(".py"))
    }
    by_name = {last_name(key): key for key in files}
    parameters, lost = {}, {}
    for name, _, text in (setting.partition("=") for setting in options["--set"]):
        try:
            value = _value(text, submission.parameters.get(name))
            parameters[name] = encode(value, lambda text: by_name.get(last_name(text)), str)
        except (ValueError, TypeError):
            lost[name] = "Its exact value was not stored"
    run = SubmitRecipe(
        submission=script.removesuffix(".py").replace("_", "-") if built_in else script,
        built_in=built_in,
        parameters=parameters,
        lost_parameters=lost,
        train_on=list(map(_named_protocol, options["--train-on"])),
        rerank=bool(options["--rerank"]),
        working=MODEL_FOLDER,
    )
    return Recipe(run=run, files=files)


def _cut_path(key: str, sources: dict[str, str]) -> str | None:
    """Return the cut path of a file, if published code has one for it."""
    cut = f"{CUT}/{last_name(key)}"
    return cut if any(cut in code for code in sources.values()) else None


def _value(text: str, shown: Any) -> Any:
    """Return the value of a `--set`. One that is no literal, such as an array, is lost."""
    if HIDDEN not in text:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(text)
        if text.lower() in _WORDS or (isinstance(shown, str) and "(" not in text):
            return _WORDS.get(text.lower(), text)
    raise ValueError(text)


def _score(entry: Entry, options: Options) -> Recipe:
    key, digest = next(iter(entry.submission.files.items()))
    run = ScoreRecipe(
        file=key,
        metric=next(iter(options["--metric"]), None),
        parts_last=bool(options["--parts-last"]),
        trained_on=options["--trained-on"],
        trained_on_gallery=bool(options["--trained-on-gallery"]),
    )
    return Recipe(run=run, files={key: RecipeFile(path=last_name(key), digest=digest)})
