"""What a run is asked to do, and the report of what it did."""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..harness.errors import GaitbenchError
from ..harness.metrics.scorecard import Scorecard
from ..harness.optimiser.steps import STEPS, Steps
from ..harness.plugin.generated_file import GeneratedFile
from ..harness.plugin.needs import Needs
from ..harness.redaction import HIDDEN, redacted
from ..harness.results.entries import Entry
from ..harness.results.report.documents import submission_document
from ..harness.results.report.formatting import parameters_text
from ..harness.sandbox.settings import Sandbox

RERANKED = {"re-ranking": "k-reciprocal"}
FIT_WORKERS = "fit workers"
ALL_PROTOCOLS = "*"
"""The key in `RunReport.failed` of a failure that belongs to no single protocol."""


@dataclass(frozen=True)
class RunRequest:
    """One submission with its parameters, and the protocols and seeds to run it on."""

    submission: str | Path | GeneratedFile
    protocols: Sequence[str] = ()
    parameters: Mapping[str, Any] = field(default_factory=dict)
    seeds: int = 1
    train_on: Sequence[str] = ()
    needs: Needs = field(default_factory=Needs)
    """They override those that the submission declares."""
    rerank: bool = False
    extra_metrics: Sequence[str] = ()
    """Python files that define more metrics."""
    fit_workers: int = 1
    """How many workers run each fit together. A model's code may depend on it."""
    predict_command: str = "predict"
    predict_arguments: Sequence[str] = ()
    """Only for `predict` and `validate`: the command's arguments after the submission."""
    in_suite: bool = False
    """A suite's `train_on` applies only to those of its submissions that have a `fit`."""
    weights: str | Path | None = None
    """A folder of weights to score with no training."""
    init_weights: str | Path | None = None
    """A folder of weights from which training continues."""
    steps: Steps | Mapping[str, Steps] = STEPS
    """The steps that the optimiser may take, or for `redo` those that each role took."""
    sandbox: Sandbox | None = None
    """The sandbox that the model runs in, in place of the run's workers."""
    redo: str = ""
    """Only for `redo`: its command. The files that the other fields name are temporary."""

    def __post_init__(self) -> None:
        redacted(self.parameters)  # From now on, its secrets are hidden wherever they appear.

    @property
    def options(self) -> dict[str, Any]:
        """The settings that are part of the submission's id, but are not given to the model."""
        options: dict[str, Any] = {FIT_WORKERS: self.fit_workers} if self.fit_workers > 1 else {}
        return options | RERANKED if self.rerank else options

    @property
    def label(self) -> str:
        """The name and settings by which messages refer to this request."""
        settings = redacted(parameters_text(redacted({**self.parameters, **self.options})))
        name = Path(self.submission).stem
        return f"{name} ({settings})" if settings else name

    def command(self, protocols: Sequence[str]) -> str:
        """Return the command that scores it on some protocols."""
        if self.redo:
            return self.redo
        if self.predict_arguments:
            words = ["gaitbench", self.predict_command, str(self.submission)]
            words += self.predict_arguments
        else:
            words = ["gaitbench", "submit", str(self.submission)]
            words += [word for name in protocols for word in ("-p", name)]
        for name, value in sorted(redacted(self.parameters).items()):
            words += ["--set", f"{name}={value if _is_plain(value) else repr(value)}"]
        words += [word for name in self.train_on for word in ("--train-on", name)]
        for option, folder in (("--weights", self.weights), ("--init-weights", self.init_weights)):
            words += [option, str(folder)] if folder else []
        words += [word for file in self.extra_metrics for word in ("--extra-metric", file)]
        if self.seeds > 1:
            words += ["--seeds", str(self.seeds)]
        if self.fit_workers > 1:
            words += ["--fit-workers", str(self.fit_workers)]
        if self.rerank:
            words.append("--rerank")
        if not self.steps:
            words.append("--no-optimise")
        if self.sandbox:
            words += ["--sandbox-option", "gpu=true"] if self.sandbox.gpu else ["--sandbox"]
        return shlex.join(map(redacted, words))


@dataclass(frozen=True)
class ExecutionOptions:
    """Where submissions run, and whether they may use the cache and the optimiser."""

    workers: int | None = None
    address: str | None = None
    fresh: bool = False
    reuse: bool = False
    """Whether to use the cache even for a model that runs programs or opens connections."""
    optimise: bool = True
    working: Path | None = None
    """The model's working folder, if not the current one."""
    mlflow: bool = True
    """Whether to copy the results to MLflow."""


@dataclass
class RunReport:
    """What happened to one submission: its results, and the reason for each protocol that has none.

    `submit`, `score` and `run` give it to their `on_report` function, even if they then raise.

    Attributes:
        name: The submission's name.
        entries: An entry for each protocol that was scored. `list_entries` describes them.
        skipped: The reason for each protocol that does not suit the submission, by its name.
        failed: The error of each protocol that failed, by its name. `"*"` stands for all of them.
        planned: After a dry run, a row for each protocol and seed.
        written: After `predict`, the files that were written.
        validated: After `validate`, its scorecard.
        redone: After `redo`, a row for each protocol that says whether it came out the same.

    Example:
        >>> gaitbench.submit("gei", "walkers/*", on_report=lambda report: print(report.skipped))
    """

    name: str
    entries: list[Entry] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, GaitbenchError] = field(default_factory=dict)
    planned: list[dict[str, Any]] = field(default_factory=list)
    written: list[Path] = field(default_factory=list)
    redone: list[dict[str, Any]] = field(default_factory=list)
    validated: list[Scorecard] = field(default_factory=list)

    def document(self) -> dict[str, Any]:
        """Return the object that `--json` prints."""
        failed = {protocol: redacted(str(error)) for protocol, error in self.failed.items()}
        document = submission_document(self.name, self.entries)
        document |= {"skipped": self.skipped, "failed": failed}
        return document | {"redo": self.redone} if self.redone else document

    def raise_failures(self) -> None:
        """Raise one `GaitbenchError` with every failure, or if nothing was done at all."""
        if self.failed:
            errors = list(self.failed.values())
            text = "\n\n".join(dict.fromkeys(map(str, errors)))
            raise GaitbenchError(redacted(text)) from errors[0].__cause__
        if not (self.entries or self.planned or self.written or self.validated):
            reasons = "".join(f"\n  - {name}: {why}." for name, why in self.skipped.items())
            raise GaitbenchError(f"Nothing was scored.{reasons}\nPick a protocol with -p.")


OnResult = Callable[[Entry], object]
OnReport = Callable[[RunReport], object]


@contextmanager
def reporting(name: str, on_report: OnReport | None) -> Iterator[RunReport]:
    """Yield a report to fill in. Then pass it to `on_report`, and raise if anything failed."""
    report = RunReport(name)
    try:
        yield report
    except GaitbenchError as error:
        report.failed[ALL_PROTOCOLS] = error
    if on_report:
        on_report(report)
    report.raise_failures()


def _is_plain(value: Any) -> bool:
    """Tell whether `--set` would read a value as this same text, with no quotes."""
    word = r"(?!(true|false|none|null)$)(\.{0,2}/|[a-z_])[\w./-]*"
    if isinstance(value, str) and value == HIDDEN:
        return True
    return isinstance(value, str | Path) and bool(re.fullmatch(word, str(value), re.IGNORECASE))
