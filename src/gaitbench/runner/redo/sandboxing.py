"""Redoing a job in a sandbox. None of its folders or variables may then affect this process."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...harness.identity.variables import variable_digest
from ...harness.plugin.source import replace_paths
from ...harness.results.redo.parameters import names_library
from ...harness.results.redo.recipe import MODEL_FOLDER, RedoJob, SubmitRecipe
from ...harness.sandbox.model_files import ModelFiles
from ...harness.sandbox.settings import Sandbox
from .workspace import Workspace


def obstacles(job: RedoJob) -> Iterator[str]:
    """Yield each reason why a job's code can't all run in a sandbox."""
    if job.recipe.extra_metrics:
        yield "its extra metrics need the labels"
    if isinstance(run := job.recipe.run, SubmitRecipe):
        if names_library(list(run.parameters.values())):
            yield "a parameter names a library, which must be imported outside"
        if run.fit_workers > 1:
            yield "it is fitted on several workers"


def sandboxed(workspace: Workspace, sandbox: Sandbox) -> tuple[Sandbox, dict[str, Any]]:
    """Return the sandbox for a workspace that is laid out, and the model's parameters."""
    run, root, working = workspace.job.recipe.run, workspace.weights.parent, workspace.working
    assert isinstance(run, SubmitRecipe)
    found = {*(root / MODEL_FOLDER).rglob("*"), *working.rglob("*")}
    paths = sorted(path for path in found if path.is_file())
    variables = {}
    for name, variable in run.variables.items():
        if variable.value is not None:
            variables[name] = variable.value
        elif variable.digest and variable.digest == variable_digest(name, os.environ):
            variables[name] = os.environ[name]  # Its author knew this value.
    imports = tuple(root / folder for folder in run.import_paths)
    files = ModelFiles(root, tuple(paths), working, imports, variables)
    # This process stays in its own working folder, and must still find the files that they name.
    absolute = {os.path.relpath(path, working): str(path) for path in paths}
    return replace(sandbox, files=files), replace_paths(workspace.parameters(), absolute)
