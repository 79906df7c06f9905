"""Choosing the entries to redo, and writing their bundle."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import pandas as pd

from ...harness.errors import GaitbenchError
from ...harness.files.output_files import write_output_files
from ...harness.results.entries import Entry
from ...harness.results.redo.bundle import MOST_BYTES, MOST_RECIPE_BYTES, bundle_bytes
from ...harness.results.redo.public import for_bundle
from ...harness.results.redo.recipe import RedoJob
from ...harness.results.redo.stored import redo_jobs
from ..results.stored import find_entries, require_one_submission
from .find_files import FileFinder


def chosen_entries(name: str, protocols: Sequence[str]) -> list[Entry]:
    """Return the entries of one id, or of one submission's name. Withdrawn ones count too."""
    entries = find_entries(name, protocols)
    require_one_submission(entries, name)
    return entries


def write_bundle(
    name: str, file: str | Path, protocols: Sequence[str], include: Sequence[str]
) -> pd.DataFrame:
    """Write a bundle, and return a row for each file that its entries need."""
    path, jobs = Path(file).expanduser(), redo_jobs(chosen_entries(name, protocols))
    if path.suffix.lower() != ".zip":
        raise GaitbenchError(f"A bundle is a zip file, so end {path} with .zip.")
    keys = sorted({key for job in jobs for key in job.recipe.files})
    chosen = {word: [k for k in keys if Path(k).is_relative_to(word)] for word in include}
    if unknown := sorted(word for word, found in chosen.items() if not found):
        raise GaitbenchError(
            f"--include names {', '.join(unknown)}, which {name} does not use. Its files are: "
            f"{', '.join(keys[:50]) or 'none'}."
        )
    public = _with_included([for_bundle(job) for job in jobs], jobs, [*chain(*chosen.values())])
    write_output_files({path: bundle_bytes(public)})
    rows = [
        (key, file.size, file.digest, held is not None, held is not None and not file.matches(held))
        for job in public
        for key, file in job.recipe.files.items()
        for held in [job.contents.get(key)]
    ]
    table = pd.DataFrame(rows, columns=["file", "bytes", "hash", "included", "cleaned"])
    return table.drop_duplicates(ignore_index=True).astype(
        {"bytes": "Int64", "included": bool, "cleaned": bool}
    )


def _with_included(
    public: list[RedoJob], private: list[RedoJob], include: Sequence[str]
) -> list[RedoJob]:
    """Add the files that the user asked for by name, exactly as they are."""
    finder, left, jobs = FileFinder(), MOST_BYTES - 2 * MOST_RECIPE_BYTES, []
    for job, own in zip(public, private, strict=True):
        contents = dict(job.contents)
        for key in own.recipe.files.keys() & set(include):
            file = own.recipe.files[key]
            if key in own.contents and file.matches(own.contents[key]):
                contents[key] = own.contents[key]
            elif not (found := finder.find(file)):
                raise GaitbenchError(
                    f"Can't include {key}: it has changed or is gone. Run the command in a folder "
                    "that has the original."
                )
            elif (left := left - found.stat().st_size) < 0:
                raise GaitbenchError(f"{key} is too large for a bundle. Send it beside the bundle.")
            else:
                contents[key] = found.read_bytes()
        jobs.append(replace(job, contents=contents))
    return jobs
