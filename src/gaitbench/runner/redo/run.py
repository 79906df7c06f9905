"""Redoing entries: checking all that they need, running them again, and comparing the scores."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pandas as pd

from ...harness.data.readers.saved_arrays import read_arrays
from ...harness.errors import GaitbenchError
from ...harness.files import scratch
from ...harness.observer import Observer
from ...harness.plugin.needs import Needs
from ...harness.results.entries import Entry
from ...harness.results.redo.bundle import read_bundle
from ...harness.results.redo.parameters import may_name_code
from ...harness.results.redo.recipe import Original, RedoJob, ScoreRecipe, SubmitRecipe
from ...harness.results.redo.stored import redo_jobs
from ...harness.results.report.documents import tidy
from ...harness.sandbox.errors import NoSandboxError
from ...harness.sandbox.probe import check_sandbox
from ...harness.sandbox.settings import Sandbox
from ..built_ins import built_ins
from ..intake.redo import redo_upload, upload_of
from ..request import ExecutionOptions, OnResult, RunReport, RunRequest
from ..runs.run_submissions import run_submissions
from ..scoring.request import ScoreRequest
from ..scoring.score_file import score_file
from .bundles import chosen_entries
from .find_data import DataFinder
from .find_files import FileFinder
from .sandboxing import obstacles, sandboxed
from .verdict import judge, version_changes
from .workspace import Workspace

MOST_LISTED = 40


@dataclass(frozen=True)
class RedoRequest:
    """What to redo, and what the user supplies for it. The fields are those of `gaitbench.redo`."""

    entry: str
    protocols: Sequence[str]
    files: Sequence[str]
    data: Sequence[str]
    parameters: Mapping[str, Any]
    trust: bool | Callable[[], bool]
    sandbox: Sandbox | None = None

    @property
    def is_bundle(self) -> bool:
        return self.entry.lower().endswith(".zip")


@dataclass(frozen=True)
class _Prepared:
    """A job with its files, and with the arguments for its protocols."""

    workspace: Workspace
    protocols: list[str]
    train_on: list[str]


def redo_entries(
    request: RedoRequest,
    report: RunReport,
    options: ExecutionOptions,
    observer: Observer,
    on_result: OnResult | None,
) -> None:
    """Fill in the report. Nothing runs unless all that is needed is there."""
    entries = [] if request.is_bundle else chosen_entries(request.entry, request.protocols)
    if entries and (upload := upload_of(entries)):
        redo_upload(upload, entries, request.sandbox, report, observer, on_result)
        return
    jobs = redo_jobs(entries) if entries else _bundled_jobs(request)
    report.name = jobs[0].originals[0].name
    _check_parameters(request, jobs)
    with scratch.temporary() as folder:
        data, finder = DataFinder(folder, request.data, observer), FileFinder(request.files)
        root = folder.resolve()  # As a submission's path is.
        prepared = [
            _prepare(job, Workspace(root / str(number), job, finder, request.parameters), data)
            for number, job in enumerate(jobs)
        ]
        workspaces = [one.workspace for one in prepared]
        _say_what_differs(workspaces, observer)
        _refuse_lacking(request, [*data.lacking, *(t for w in workspaces for t in w.lacking)])
        request = replace(request, sandbox=_choose_sandbox(request, jobs, options, observer))
        with data.generating():
            for one in prepared:
                one.workspace.lay_out()
                own = RunReport(one.workspace.job.originals[0].name)
                try:
                    _run(one, request, own, options, observer, on_result)
                finally:
                    _merge(own, one, report)


def redo_table(report: RunReport) -> pd.DataFrame:
    """Return the table that `submit` returns, with each protocol's verdict."""
    table = tidy(report.entries)
    for column in ("same_score", "same_id"):
        same = {(one["protocol"], one["board"]) for one in report.redone if one[column]}
        table[column] = [key in same for key in zip(table["protocol"], table["board"], strict=True)]
    table.attrs["verdicts"] = [verdict["text"] for verdict in report.redone]
    return table


def _bundled_jobs(request: RedoRequest) -> list[RedoJob]:
    patterns = [pattern.lower() for pattern in request.protocols]

    def is_chosen(original: Original) -> bool:
        name = original.title.partition(" ")[0].lower()
        return not patterns or any(
            fnmatchcase(name, p) or name.startswith(f"{p}/") for p in patterns
        )

    jobs = read_bundle(Path(request.entry).expanduser())
    jobs = [replace(job, originals=list(filter(is_chosen, job.originals))) for job in jobs]
    if not any(job.originals for job in jobs):
        raise GaitbenchError(f"{request.entry} has no result on those protocols. Leave out -p.")
    return [job for job in jobs if job.originals]


def _check_parameters(request: RedoRequest, jobs: Sequence[RedoJob]) -> None:
    runs = [job.recipe.run for job in jobs]
    lost = {name for run in runs if isinstance(run, SubmitRecipe) for name in run.lost_parameters}
    if others := sorted(request.parameters.keys() - lost):
        raise GaitbenchError(
            f"A redo changes no parameter, so leave out --set {others[0]}. It takes only the "
            "values that could not be stored."
        )


def _prepare(job: RedoJob, workspace: Workspace, data: DataFinder) -> _Prepared:
    run, protocols = job.recipe.run, [one.protocol for one in job.originals if one.protocol]
    if isinstance(run, ScoreRecipe):
        return _Prepared(workspace, list(map(data.for_score, protocols)), [])
    if len(protocols) < len(job.originals):
        raise GaitbenchError("The recipe is damaged: it names no protocol.")
    if run.built_in and run.submission not in built_ins():
        workspace.lacking.append(f"The built-in submission {run.submission}. Upgrade gaitbench.")
    scored = list(map(data.for_submit, protocols))
    train_on = [data.for_submit(protocol, training=True) for protocol in run.train_on]
    return _Prepared(workspace, scored, train_on)


def _say_what_differs(workspaces: Sequence[Workspace], observer: Observer) -> None:
    originals = [original for one in workspaces for original in one.job.originals]
    versions = dict.fromkeys(phrase for one in originals for phrase in version_changes(one))
    differing = f"These versions differ: {'; '.join(versions)}."
    observer.say(differing if versions else "The versions of its libraries are the same.")
    for note in dict.fromkeys(note for one in workspaces for note in one.notes):
        observer.say(note)


def _refuse_lacking(request: RedoRequest, lacking: list[str]) -> None:
    if lacking := list(dict.fromkeys(lacking)):
        if len(lacking) > MOST_LISTED:
            more = f"And {len(lacking) - MOST_LISTED:,} more. --file also takes a folder to search."
            lacking[MOST_LISTED:] = [more]
        listed = "".join(f"\n  - {text}" for text in lacking)
        raise GaitbenchError(f"Can't redo {request.entry}. This is lacking:{listed}")


def _has_code(job: RedoJob) -> bool:
    """Tell whether following a recipe can run anything but gaitbench's own code."""
    run = job.recipe.run
    if isinstance(run, ScoreRecipe):
        return bool(job.recipe.extra_metrics)
    values = [variable.value for variable in run.variables.values() if variable.value is not None]
    brought = job.recipe.files, run.present, run.import_paths, run.requirements, values
    return any(brought) or may_name_code(list(run.parameters.values()))


def _choose_sandbox(
    request: RedoRequest, jobs: Sequence[RedoJob], options: ExecutionOptions, observer: Observer
) -> Sandbox | None:
    """Return where the models run. Others' code runs outside a sandbox only if it is trusted."""
    if not (others := [job for job in jobs if job.foreign and _has_code(job)]):
        return request.sandbox
    reasons = [reason for job in others for reason in obstacles(job)]
    reasons += ["a sandbox can't use a cluster"] if options.address else []
    problem = f"It can't all run in a sandbox, since {reasons[0]}." if reasons else ""
    if request.sandbox and problem:
        raise GaitbenchError(f"Can't redo {request.entry}. {problem} Nothing was run.")
    if request.sandbox:
        return request.sandbox
    if request.trust is not True and not problem:
        try:
            check_sandbox(Sandbox())
        except NoSandboxError as error:
            problem = str(error)
        else:
            observer.say(
                "Its code runs in a sandbox, on the CPU. To give it a GPU, add --sandbox-option "
                "gpu=true. To run it with your own rights, add --trust."
            )
            return Sandbox()
    _ask_for_trust(request, problem, observer)
    return None


def _ask_for_trust(request: RedoRequest, problem: str, observer: Observer) -> None:
    if request.is_bundle:
        warning, reading = f"{request.entry} holds code", "unpack the bundle"
    else:
        warning = f"{request.entry} was not run by you in this home, or only in a sandbox"
        reading = f"run gaitbench bundle {shlex.quote(request.entry)} FILE.zip, and unpack that"
    warning += ". A redo runs its author's code, with your rights and your files. To read the "
    warning += f"code first, {reading}.\n{problem}".rstrip()
    if request.trust is not False:
        observer.say(warning)
    if not (request.trust() if callable(request.trust) else request.trust):
        lead = f"{warning}\n" if request.trust is False else ""
        raise GaitbenchError(f"{lead}Nothing was run. If you trust the code, add --trust.")


def _run(
    prepared: _Prepared,
    request: RedoRequest,
    report: RunReport,
    options: ExecutionOptions,
    observer: Observer,
    on_result: OnResult | None,
) -> None:
    workspace, recipe = prepared.workspace, prepared.workspace.job.recipe
    run, metrics = recipe.run, [str(workspace.path(key)) for key in recipe.extra_metrics]
    command = shlex.join(["gaitbench", "redo", request.entry])
    if isinstance(run, ScoreRecipe):
        file = workspace.path(run.file)
        scoring = ScoreRequest(
            read_arrays(file, lambda names: names) if run.arrays else file,
            prepared.protocols,
            metric=run.metric,
            parts_last=run.parts_last,
            trained_on=tuple(run.trained_on),
            split=workspace.path(run.split) if run.split else None,
            truth=workspace.path(run.truth) if run.truth else None,
            extra_metrics=metrics,
            trained_on_gallery=run.trained_on_gallery,
            redo=command,
        )
        score_file(scoring, report, observer)
        for entry in report.entries if on_result else ():
            on_result(entry)  # type: ignore[misc]
        return
    taken = workspace.job.originals[0].optimised
    with ExitStack() as stack:
        if sandbox := request.sandbox:
            sandbox, parameters = sandboxed(workspace, sandbox)
        else:
            stack.enter_context(workspace.environment())
            options, parameters = (
                replace(options, working=workspace.working),
                workspace.parameters(),
            )
        submission = RunRequest(
            built_ins()[run.submission] if run.built_in else workspace.path(run.submission),
            prepared.protocols,
            parameters,
            seeds=1 + max(seed for original in workspace.job.originals for seed in original.scores),
            train_on=prepared.train_on,
            needs=Needs.checked({"requirements": run.requirements}, "The recipe's needs"),
            rerank=run.rerank,
            fit_workers=run.fit_workers,
            steps={role: tuple(steps) for role, steps in taken.items()},
            weights=workspace.weights if run.weights == "weights" else None,
            init_weights=workspace.weights if run.weights == "init_weights" else None,
            extra_metrics=metrics,
            redo=command,
            sandbox=sandbox,
        )
        run_submissions([(submission, report)], options, observer, on_result)


def _merge(own: RunReport, prepared: _Prepared, report: RunReport) -> None:
    """Add one job's results to the report, each with its verdict."""
    report.entries += own.entries
    report.skipped |= own.skipped
    report.failed |= own.failed
    originals = prepared.workspace.job.originals
    for original in originals:
        key = original.protocol.key if original.protocol and len(originals) > 1 else None
        if entries := [entry for entry in own.entries if key in (None, _key(entry))]:
            report.redone.append(judge(original, entries).document())


def _key(entry: Entry) -> str:
    """Return `runs` for the protocol `lab/runs (own.toml)`."""
    return entry.first.protocol.partition("/")[2].partition(" ")[0]
