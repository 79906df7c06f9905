"""What is asked of a submission, and what comes of it."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..harness.errors import GaitbenchError
from ..harness.plugin.needs import Needs
from ..harness.redaction import HIDDEN, redacted
from ..harness.results.entries import Entry
from ..harness.results.report.documents import submission_document
from ..harness.results.report.formatting import parameters_text

RERANKED = {"re-ranking": "k-reciprocal"}


@dataclass(frozen=True)
class RunRequest:
    """`needs` override those that the submission declares."""

    submission: str | Path
    protocols: Sequence[str] = ()
    parameters: Mapping[str, Any] = field(default_factory=dict)
    seeds: int = 1
    train_on: Sequence[str] = ()
    needs: Needs = field(default_factory=Needs)
    rerank: bool = False
    predicts: Sequence[str] = ()
    """For `predict`: its words that name the data and the file to write."""

    def __post_init__(self) -> None:
        redacted(self.parameters)  # From now on, its secrets are hidden wherever they appear.

    @property
    def options(self) -> dict[str, Any]:
        """What makes it another submission, though the model is never told."""
        return RERANKED if self.rerank else {}

    @property
    def label(self) -> str:
        settings = redacted(parameters_text(redacted({**self.parameters, **self.options})))
        return Path(self.submission).stem + f" ({settings})" * bool(settings)

    def command(self, protocols: Sequence[str]) -> str:
        """Return the command that scores it on some protocols."""
        words = ["gaitbench", "predict" if self.predicts else "submit", str(self.submission)]
        words += self.predicts or [word for name in protocols for word in ("-p", name)]
        for name, value in sorted(redacted(self.parameters).items()):
            words += ["--set", f"{name}={value if _is_plain(value) else repr(value)}"]
        words += [word for name in self.train_on for word in ("--train-on", name)]
        words += ["--seeds", str(self.seeds)] if self.seeds > 1 else []
        words += ["--rerank"] * self.rerank
        return shlex.join(map(redacted, words))


@dataclass(frozen=True)
class ExecutionOptions:
    """Where orders are carried out, and whether they may use the cache."""

    workers: int | None = None
    address: str | None = None
    fresh: bool = False
    reuse: bool = False
    """Whether to use the cache even for a model that runs programs or opens connections."""


@dataclass
class RunReport:
    """What came of an order: entries, and a reason for each protocol that has none."""

    name: str
    entries: list[Entry] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, GaitbenchError] = field(default_factory=dict)
    planned: list[dict[str, Any]] = field(default_factory=list)
    """From a dry run: a row for each protocol and seed."""
    written: list[Path] = field(default_factory=list)
    """From `predict`."""

    def document(self) -> dict[str, Any]:
        failed = {protocol: redacted(str(error)) for protocol, error in self.failed.items()}
        document = submission_document(self.name, self.entries)
        return document | {"skipped": self.skipped, "failed": failed}

    def raise_failures(self) -> None:
        if self.failed:
            errors = list(self.failed.values())
            text = "\n\n".join(dict.fromkeys(map(str, errors)))
            raise GaitbenchError(redacted(text)) from errors[0].__cause__
        if not (self.entries or self.planned or self.written):
            reasons = "".join(f"\n  - {name}: {why}." for name, why in self.skipped.items())
            raise GaitbenchError(f"Nothing was scored.{reasons}\nPick a protocol with -p.")


def _is_plain(value: Any) -> bool:
    """Tell whether `--set` would read a value as this same text, with no quotes."""
    word = r"(?!(true|false|none|null)$)(\.{0,2}/|[a-z_])[\w./-]*"
    if isinstance(value, str) and value == HIDDEN:
        return True
    return isinstance(value, str | Path) and bool(re.fullmatch(word, str(value), re.IGNORECASE))


def listed(names: str | Path | Sequence[str]) -> list[str]:
    return [str(names)] if isinstance(names, str | Path) else list(map(str, names))
