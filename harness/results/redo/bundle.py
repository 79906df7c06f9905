"""The bundle: a zip file with all that someone else needs to redo an entry, but data and weights.

It holds `README.txt`, `recipe.json`, each own protocol as TOML, and the recipe's small files.
Reading one runs no code.
"""

import io
import json
import zipfile
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ...errors import GaitbenchError
from ...files import limits
from ...files.safe_zip import DAMAGE_ERRORS, SafeZip
from ..archive.archive_file import first_problem, is_archive
from .recipe import Original, ProtocolRecipe, Recipe, RedoJob, SubmitRecipe
from .wording import add_command, describe_file

FORMAT = 1
RECIPE = "recipe.json"
MOST_BYTES = limits.FILE_BYTES
MOST_RECIPE_BYTES = 32 * 2**20
MOST_ENTRIES = 200

_README = """\
This bundle redoes a gaitbench result:

{entries}

    gaitbench redo BUNDLE.zip

That command runs the code in this bundle, with your rights. Read the code first, and run it only
if you trust its author. Unpacking the bundle runs nothing.

You also need these, which the bundle does not hold:

{needs}
"""


class _Job(BaseModel):
    model_config = ConfigDict(extra="forbid")

    recipe: Recipe
    originals: list[Original] = Field(min_length=1, max_length=MOST_ENTRIES)


class _Contents(BaseModel):
    """What `recipe.json` holds."""

    model_config = ConfigDict(extra="forbid")

    format: int
    gaitbench: str
    jobs: list[_Job] = Field(min_length=1, max_length=MOST_ENTRIES)


def bundle_bytes(jobs: Sequence[RedoJob]) -> bytes:
    """Return the bundle of jobs that `for_bundle` has cleaned. Equal jobs give equal bytes."""
    listed = [_Job(recipe=job.recipe, originals=job.originals) for job in jobs]
    contents = _Contents(format=FORMAT, gaitbench=version("gaitbench"), jobs=listed)
    members = {
        "README.txt": _readme(jobs).encode(),
        RECIPE: contents.model_dump_json(indent=1).encode(),
    }
    for number, job in enumerate(jobs):
        for key, content in job.contents.items():
            members[_folder(number) + job.recipe.files[key].path] = content
        for place, protocol in enumerate(protocols_in(job), 1):
            if protocol.table is not None:
                name = f"{_folder(number)}protocol-{place}/{protocol.file}"
                members[name] = protocol_text(protocol, protocol.data.name).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o644 << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def read_bundle(path: Path) -> list[RedoJob]:
    """Return a bundle's jobs, after checking its sizes, its paths and the types of its fields."""
    try:
        with SafeZip(path, MOST_BYTES) as archive:
            archive.check_size(archive.sizes)
            jobs = _read_contents(path, archive).jobs
            members = archive.read_all()
    except ValidationError as error:
        problem = f"{RECIPE} is not as it should be ({first_problem(error)!r:.300})"
    except (*DAMAGE_ERRORS, RecursionError) as error:
        problem = f"it is no valid bundle ({error})"
    except OSError as error:
        raise GaitbenchError(f"Can't read {path}: {error.strerror}. Check the path.") from None
    else:
        return [_job(job, _folder(number), members) for number, job in enumerate(jobs)]
    raise GaitbenchError(
        f"Can't redo {path}: {problem}. Ask its author to write it again, with gaitbench bundle."
    )


def protocols_in(job: RedoJob) -> list[ProtocolRecipe]:
    """Return the protocols that a job is scored on, and then those that it is trained on."""
    run = job.recipe.run
    scored = [original.protocol for original in job.originals if original.protocol]
    return scored + (run.train_on if isinstance(run, SubmitRecipe) else [])


def protocol_text(protocol: ProtocolRecipe, dataset: str) -> str:
    """Return the TOML file of an own protocol, for data that is stored under a given name."""
    return tomli_w.dumps({"dataset": dataset, "protocols": {protocol.key: protocol.table}})


def _read_contents(path: Path, archive: SafeZip) -> _Contents:
    if RECIPE not in archive.sizes and is_archive(path):
        raise GaitbenchError(
            f"{path} is an archive of results, and no bundle. Import it with gaitbench import, "
            "and then give an entry's id."
        )
    if archive.sizes.get(RECIPE, 0) > MOST_RECIPE_BYTES:
        raise ValueError(f"its {RECIPE} is over the limit of {MOST_RECIPE_BYTES:,} bytes")
    text = archive.read(RECIPE)
    match json.loads(text):
        case {"format": int(written)} if written > FORMAT:
            raise GaitbenchError(f"{path} was written by a newer gaitbench. Upgrade gaitbench.")
    return _Contents.model_validate_json(text)


def _job(job: _Job, folder: str, members: dict[str, bytes]) -> RedoJob:
    names = {key: folder + file.path for key, file in job.recipe.files.items()}
    contents = {key: members[name] for key, name in names.items() if name in members}
    return RedoJob(job.recipe.without_origins(), job.originals, contents, foreign=True)


def _folder(number: int) -> str:
    return f"recipe-{number + 1}/" if number else ""


def _readme(jobs: Sequence[RedoJob]) -> str:
    originals = [original for job in jobs for original in job.originals]
    entries = [f"  - {one.name} ({one.id[:8]}) on {one.title}" for one in originals]
    needs = [f"  - {need}" for need in dict.fromkeys(n for job in jobs for n in _needs(job))]
    return _README.format(entries="\n".join(entries), needs="\n".join(needs))


def _needs(job: RedoJob) -> Iterator[str]:
    run = job.recipe.run
    if isinstance(run, SubmitRecipe):
        for data in (protocol.data for protocol in protocols_in(job)):
            if data.generator is None:
                yield f"The data set {data.name}: {add_command(data)}"
        yield from (f"The parameter {name}" for name in run.lost_parameters)
    for key, file in job.recipe.files.items():
        if key not in job.contents:
            yield f"The file {describe_file(key, file)}"
    versions = ", ".join(map(" ".join, job.originals[0].versions.items()))
    yield f"For the same id, these versions: {versions}"
