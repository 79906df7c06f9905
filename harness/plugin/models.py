"""The classes that a submission subclasses."""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Pixels
from . import state
from .clip import Clip, Crop
from .detections import Detections, checked_detections
from .training import TrainingData
from .walk import Walk

_RECORDS_CALLS, _FIT_CALLS = "records_calls", "_gaitbench_fit_calls"


class Model:
    """What every class of a submission shares.

    Keyword arguments of `__init__` are parameters, set with `--set name=value`. `__init__` runs on
    each worker, after `random`, NumPy and torch are seeded. The attributes below may be set on the
    class or in `__init__`. Outside `fit`, torch modules held as attributes are in evaluation mode
    and gradients are off.
    """

    device: str = "cpu"
    """`"cuda"` on a worker with a GPU. It is set before `__init__` runs."""
    name: str | None = None
    """The name on the leaderboard; by default, the class's."""
    paper: str | None = None
    """A citation or a link."""
    trained_on: Sequence[str] | None = None
    """The protocols or data sets that any loaded weights were trained on; `[]` for none."""
    size: tuple[int, int] = (64, 44)
    """Silhouettes are aligned to this height and cut to this width about the centre."""
    inputs: Sequence[str] = ("silhouettes",)
    """What the model reads from a walk. A data set without it is skipped."""
    files: Sequence[str | Path] = ()
    """More files or folders that the scores depend on, relative to the submission."""
    precision: str = "float32"
    """`"bfloat16"` or `"float16"` runs the model under `torch.autocast`, outside `fit`."""
    batch_size: int = 16
    """The most walks that a batch method is given at once."""

    needs: Mapping[str, Any] = {}
    """What each worker needs: `gpus` (0, a share such as 0.25, or several), `cores`, `memory` in
    gigabytes, a `time_limit` in seconds, and pip `requirements`. Spell it out in the class, where
    it is read before the file is imported."""

    uses: Sequence[str] = ()
    """Other classes in the file that this one needs, such as `["recognizer"]`. Each is fitted
    first, and is then the attribute of that name in every method but `__init__`."""
    trainable: bool = True
    """False passes over `fit`, for an instance that was given its weights."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if cls.fit is not Model.fit and not hasattr(cls.fit, _RECORDS_CALLS):
            _record_fit_calls(cls)

    def fit(self, train: Any) -> None:
        """Learn from a `TrainingSet` of walks, or for scenes from `TrainingFrames`.

        Optional. It runs once for each training set and seed.
        """

    def save(self, folder: Path) -> None:
        """Write the fitted state into `folder`. By default, pickle the attributes."""
        given = {"device", *self.uses}
        attributes = {name: value for name, value in vars(self).items() if name not in given}
        (folder / "state.pickle").write_bytes(state.dumps(attributes))

    def load(self, folder: Path) -> None:
        """Read what `save` wrote, into a new instance."""
        vars(self).update(state.loads((folder / "state.pickle").read_bytes()))


def fit_calls(model: Model) -> tuple[str | None, ...]:
    """Return the protocols that the user has called a model's `fit` on. None is other data."""
    return tuple(vars(model).get(_FIT_CALLS, ()))


def _record_fit_calls(cls: type[Model]) -> None:
    """Wrap a class's `fit`, so that `evaluate` knows whether it ran, and on whom."""
    own: Callable[..., Any] | None = vars(cls).get("fit")
    if not inspect.isfunction(inspect.getattr_static(cls, "fit")):
        return

    @functools.wraps(cls.fit)
    def fit(self: Model, *arguments: Any, **keywords: Any) -> Any:
        train = next(iter([*arguments, *keywords.values()]), None)
        protocol = train.protocol if isinstance(train, TrainingData) else None
        # A fit that gaitbench itself runs has been checked, and its saved state is left alone.
        if protocol or not isinstance(train, TrainingData):
            vars(self)[_FIT_CALLS] = tuple(dict.fromkeys([*fit_calls(self), protocol]))
        if own:
            return own(self, *arguments, **keywords)
        return super(cls, self).fit(*arguments, **keywords)  # type: ignore[misc]

    setattr(fit, _RECORDS_CALLS, True)
    cls.fit = fit  # type: ignore[method-assign]


class Recognizer(Model):
    """Turns a walk into an embedding that lies near the same person's other walks.

    Define `embed` or `embed_batch`.
    """

    metric: str = "euclidean"
    """`"euclidean"` or `"cosine"`, taken for each part and averaged."""

    def embed(self, walk: Walk) -> Any:
        """Return `[channels]` or `[parts, channels]`, as a NumPy array or a torch tensor."""
        raise NotImplementedError

    def embed_batch(self, walks: Sequence[Walk]) -> Any:
        """Return an embedding for each walk. None may depend on the other walks."""
        return [self.embed(walk) for walk in walks]

    def distances(self, probes: Floats, gallery: Floats) -> Any:
        """Return `[probes, gallery]` from embeddings `[walks, parts, channels]`, for `metric`.

        Optional. Its results are marked, since it sees the test set as a whole.
        """
        raise NotImplementedError


class Classifier(Model):
    """Names a walk's class: its subject, view or condition, as the protocol has it.

    Define `fit`, and `classify` or `classify_batch`.
    """

    def classify(self, walk: Walk) -> Any:
        """Return scores, `[classes]` or `[frames, classes]`, in the order of `train.classes`."""
        raise NotImplementedError

    def classify_batch(self, walks: Sequence[Walk]) -> Any:
        """Return the scores of each walk. None may depend on the other walks."""
        return [self.classify(walk) for walk in walks]


class Segmenter(Model):
    """Finds the people, or other things, in an image. Define `segment` or `segment_clip`."""

    classes: Sequence[str] = ("background", "person")
    """What numbers in `labels` stand for. Before `fit`, it is set to `train.classes`."""

    def segment(self, image: Pixels) -> Any:
        """Return `Detections` for a uint8 RGB image, `[height, width, 3]`."""
        raise NotImplementedError

    def segment_clip(self, clip: Clip, frames: Sequence[int]) -> Iterable[Any]:
        """Yield `Detections` for each of some frames. It may look at all of the clip."""
        return map(self.segment, clip.frames(frames))

    def find(self, clip: Clip, frames: Sequence[int] | None = None) -> Iterator[Detections]:
        """Yield what `segment_clip` does, checked, as NumPy arrays, and with names for labels."""
        names = dict(enumerate(self.classes))
        for output in self.segment_clip(clip, range(len(clip)) if frames is None else frames):
            found = checked_detections(output, clip.height, clip.width)
            labels = [str(names.get(label, label)) for label in found.labels.tolist()]
            yield replace(found, labels=np.array(labels, dtype=str))


class Tracker(Model):
    """Follows each person through a clip, and rates how alike two crops are.

    Define `track` to be scored on tracks, `describe` to be scored on re-identification, or both.
    """

    uses: Sequence[str] = ("segmenter",)
    segmenter: Segmenter
    """The file's segmenter, fitted, if it defines one."""

    def track(self, clip: Clip) -> Iterable[Any]:
        """Yield `Detections` with `ids` for every frame. Recognizers need their `masks`."""
        raise NotImplementedError

    def describe(self, crop: Crop) -> Any:
        """Return `[channels]`: what `similarity` needs to know of a person's looks."""
        raise NotImplementedError

    def similarity(self, first: Floats, second: Floats) -> Any:
        """Return `[first, second]` from two stacks of descriptions. By default, their cosines."""
        lengths = np.linalg.norm(first, axis=1)[:, None] * np.linalg.norm(second, axis=1)
        return np.divide(first @ second.T, lengths, out=np.zeros_like(lengths), where=lengths > 0)


class Role(NamedTuple):
    base: type[Model]
    methods: tuple[str, str]
    """A class must define one of these."""
    argument: str


ROLES = {
    "segmenter": Role(Segmenter, ("segment", "segment_clip"), "image"),
    "tracker": Role(Tracker, ("track", "describe"), "clip"),
    "recognizer": Role(Recognizer, ("embed", "embed_batch"), "walk"),
    "classifier": Role(Classifier, ("classify", "classify_batch"), "walk"),
}
"""A class may use those above it."""
