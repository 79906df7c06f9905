"""Writing, checking and scoring a submission, and scoring outputs that were made elsewhere."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..terminal import Terminal

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

    from ..harness.plugin.models import Model
    from ..harness.sandbox.settings import Sandbox
    from ..runner.request import OnReport, OnResult


def submit(
    submission: str | Path | type[Model] | Sequence[type[Model]],
    protocols: str | Sequence[str] = (),
    *,
    parameters: Mapping[str, Any] | None = None,
    seeds: int = 1,
    train_on: str | Sequence[str] = (),
    weights: str | Path | None = None,
    init_weights: str | Path | None = None,
    rerank: bool = False,
    extra_metrics: str | Path | Sequence[str | Path] = (),
    fit_workers: int = 1,
    workers: int | None = None,
    address: str | None = None,
    fresh: bool = False,
    reuse: bool = False,
    optimise: bool = True,
    sandbox: bool | Sandbox = False,
    quiet: bool = False,
    on_result: OnResult | None = None,
    on_report: OnReport | None = None,
) -> pd.DataFrame:
    """Fit a model, score it, and put the results on the leaderboard.

    Args:
        submission: A Python file, or the name of a built-in submission such as `gei`. It may also
            be a class, such as one from a notebook, or a list with a class for each role.
        protocols: Names such as `casia-b/lt`, patterns such as `casia-b/*`, or TOML files. The
            default is the core protocols of the data that you have added.
        parameters: Arguments for the model's `__init__`.
        seeds: How many seeds to run. The scores are their mean.
        train_on: Protocols whose training data the model is fitted on. The default is the training
            data of each protocol that is scored.
        weights: A folder that `gaitbench.weights` wrote. Nothing is trained. The parameters and
            the number of seeds are then the folder's, unless you give them.
        init_weights: Such a folder, from which training continues.
        rerank: Whether to match by k-reciprocal distances.
        extra_metrics: Python files that each define a `gaitbench.extend.Metric` to compute too.
        fit_workers: How many workers run each fit together, with a GPU each if there are GPUs. In
            `fit`, torch's default process group is ready, and `train` has `rank` and `world_size`.
        workers: The largest number of Ray workers. With 0, the model runs in this process, where
            a debugger works. The default is as many as the machine can hold.
        address: The `HOST:PORT` of a Ray cluster that this machine is part of.
        fresh: Whether to ignore cached fits and outputs.
        reuse: Whether to use the cache even if the model runs programs or opens connections.
        optimise: Whether to speed up a model's torch layers. With False, it runs as it is written.
        sandbox: Whether to run the model where it can't reach your files, the labels or the
            network. A `Sandbox` also sets its limits.
        quiet: Whether to hide progress and messages.
        on_result: A function to call with each protocol's entry, as soon as it is stored.
        on_report: A function to call with the `RunReport` at the end, even after a failure.

    Returns:
        A row for each protocol and metric, with the columns of `results`.

    Raises:
        GaitbenchError: If a protocol fails. The others are scored and stored first.

    Example:
        >>> scores = gaitbench.submit("my_model.py", "casia-b/lt", parameters={"strips": 8})
        >>> scores[["metric", "value", "low", "high"]]
    """
    from ..harness.sandbox.settings import as_sandbox
    from ..runner.arguments import listed
    from ..runner.built_ins import as_file
    from ..runner.request import ExecutionOptions, RunRequest, reporting
    from ..runner.results.scores import scores_of
    from ..runner.runs.run_submissions import run_submissions

    options, file = ExecutionOptions(workers, address, fresh, reuse, optimise), as_file(submission)
    with reporting(Path(file).stem, on_report) as report, Terminal(quiet=quiet) as terminal:
        request = RunRequest(
            file,
            listed(protocols),
            parameters or {},
            seeds,
            listed(train_on),
            rerank=rerank,
            fit_workers=fit_workers,
            weights=weights,
            init_weights=init_weights,
            extra_metrics=listed(extra_metrics),
            sandbox=as_sandbox(sandbox),
        )
        run_submissions([(request, report)], options, terminal, on_result)
    return scores_of(report.entries)


def score(
    file: str | Path | Mapping[str, Any] | ArrayLike,
    protocols: str | Sequence[str] = (),
    *,
    labels: Mapping[str, Any] | pd.DataFrame | None = None,
    name: str | None = None,
    metric: str | None = None,
    parts_last: bool = False,
    trained_on: Sequence[str] = (),
    trained_on_gallery: bool = False,
    split: str | Path | None = None,
    truth: str | Path | None = None,
    extra_metrics: str | Path | Sequence[str | Path] = (),
    quiet: bool = False,
    on_report: OnReport | None = None,
) -> pd.DataFrame:
    """Score outputs that were made elsewhere. The results are marked as self-reported.

    Args:
        file: Embeddings and their labels: an `.npz`, `.mat`, `.pt` or safetensors file, or a dict
            or a DataFrame with the same names. With `labels`, the embeddings alone, as an array, a
            tensor or a DataFrame. With `truth`, a file of COCO results or MOT tracks.
        protocols: Names, patterns or TOML files. Leave it out if the arrays say which walks are
            the gallery and which are probes.
        labels: For an array or tensor of embeddings, a dict or table with a `subject` for each,
            and with `condition`, `run` and `view`, or `role`.
        name: The name on the leaderboard. The default is the file's name, or `embeddings`.
        metric: The distance between embeddings: `euclidean` or `cosine`. The default is
            `euclidean`, or the model's own for a file that `embed` wrote.
        parts_last: Whether the embeddings are `[walks, channels, parts]`, as OpenGait writes them.
        trained_on: The protocols or data sets that the model was trained on, for the leak check.
        trained_on_gallery: Whether it also learned from the gallery walks and their subjects. The
            result then goes on a board of its own, which is marked.
        split: The data set's split file, if its protocols need one.
        truth: COCO annotations or a MOT `gt.txt`, to score `file` against.
        extra_metrics: Python files that each define a `gaitbench.extend.Metric` to compute too.
        quiet: Whether to hide progress and messages.
        on_report: A function to call with the `RunReport` at the end, even after a failure.

    Returns:
        A row for each protocol and metric, with the columns of `results`.

    Raises:
        GaitbenchError: If a protocol fails. The others are scored and stored first.

    Example:
        >>> gaitbench.score("embeddings.npz", "casia-b/lt", metric="cosine", name="my model")
        >>> gaitbench.score(embeddings, labels={"subject": subjects, "role": roles})
    """
    from ..runner.arguments import listed
    from ..runner.request import reporting
    from ..runner.results.scores import scores_of
    from ..runner.scoring.request import ScoreRequest, as_source
    from ..runner.scoring.score_file import score_file

    source = as_source(file, labels)
    request = ScoreRequest(
        source,
        listed(protocols),
        metric,
        parts_last,
        listed(trained_on),
        None if split is None else Path(split),
        None if truth is None else Path(truth),
        listed(extra_metrics),
        trained_on_gallery,
    )
    with (
        reporting(
            name or (source.stem if isinstance(source, Path) else "embeddings"), on_report
        ) as report,
        Terminal(quiet=quiet) as terminal,
    ):
        score_file(request, report, terminal)
    return scores_of(report.entries)


def check(
    submission: str | Path | type[Model] | Sequence[type[Model]],
    *,
    parameters: Mapping[str, Any] | None = None,
    workers: int = 1,
    optimise: bool = True,
    sandbox: bool | Sandbox = False,
    quiet: bool = False,
) -> pd.DataFrame:
    """Fit a model on a few inputs and try it on a few more, to find mistakes early.

    Nothing is stored.

    Args:
        submission: A Python file, the name of a built-in submission, or a class, as for `submit`.
        parameters: Arguments for the model's `__init__`.
        workers: With 0, the model runs in this process, where a debugger works. Otherwise it runs
            in a Ray worker.
        optimise: Whether to speed up a model's torch layers. With False, it runs as it is written.
        sandbox: Whether to run the model where it can't reach your files, the labels or the
            network. A `Sandbox` also sets its limits.
        quiet: Whether to hide progress and messages.

    Returns:
        A row for each check that it passed: the `submission`, its `role`, the `data` that was
        used, and the output's `shape` and `precision`.

    Raises:
        GaitbenchError: If the model fails, or its output depends on its batch, on earlier calls
            or on chance.

    Example:
        >>> gaitbench.check("my_model.py", workers=0)
    """
    from ..harness.sandbox.settings import as_sandbox
    from ..runner.check import check_submission

    with Terminal(quiet=quiet) as terminal:
        return check_submission(
            submission,
            parameters or {},
            workers,
            terminal,
            optimise=optimise,
            sandbox=as_sandbox(sandbox),
        )


def new(file: str | Path, *, kind: str = "recognizer") -> Path:
    """Write a working submission to start from. It never overwrites a file.

    Args:
        file: The file to write. `.py` is added if it is missing.
        kind: `recognizer`, `classifier`, `segmenter` or `tracker`.

    Returns:
        The path of the new file.

    Example:
        >>> gaitbench.submit(gaitbench.new("my_model.py"))
    """
    from ..runner.built_ins import write_template

    return write_template(file, kind)


def list_submissions() -> pd.DataFrame:
    """List the built-in submissions.

    Returns:
        A row for each: its name in `submission`, its `presets`, and a line `about` it.

    Example:
        >>> gaitbench.list_submissions()["submission"].tolist()
    """
    from ..runner import built_ins

    return built_ins.list_submissions()


def picture(
    protocol: str,
    file: str | Path,
    *,
    scene: int = 0,
    frame: int | None = None,
    submission: str | Path | type[Model] | Sequence[type[Model]] | None = None,
    parameters: Mapping[str, Any] | None = None,
    train_on: str | Sequence[str] = (),
    workers: int = 0,
    quiet: bool = False,
) -> Path:
    """Draw a test scene with its true masks and identities, and with those that a model finds.

    Args:
        protocol: A protocol that has scenes, such as `walkers/tracking`.
        file: The `.png`, `.jpg`, `.mp4` or `.avi` file to write.
        scene: Which test scene to draw, counted from 0.
        frame: One frame to draw. By default an image shows several frames.
        submission: A segmenter or a tracker whose predictions are drawn too.
        parameters: Arguments for that model's `__init__`.
        train_on: Protocols whose training data that model is fitted on.
        workers: With 0, the model runs in this process. Otherwise it runs in a Ray worker.
        quiet: Whether to hide progress and messages.

    Returns:
        The path of the file.

    Example:
        >>> gaitbench.picture("walkers/tracking", "scene.png", scene=2)
    """
    from ..runner.arguments import listed
    from ..runner.picture import draw_scene

    with Terminal(quiet=quiet) as terminal:
        return draw_scene(
            protocol,
            file,
            terminal,
            scene=scene,
            frame=frame,
            submission=submission,
            parameters=parameters or {},
            train_on=listed(train_on),
            workers=workers,
        )
