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
    """The base of `Recognizer`, `Classifier`, `Segmenter` and `Tracker`.

    The keyword arguments of your `__init__` are the model's parameters, which users set with `--set
    name=value`. `__init__` runs on each worker, after `random`, NumPy and torch are seeded. Outside
    `fit`, gradients are off, and the torch modules in the model's attributes are in evaluation
    mode. Set the attributes below on the class or in `__init__`.
    """

    device: str = "cpu"
    """`"cuda"` on a worker with a GPU. It is set before `__init__` runs."""
    name: str | None = None
    """The name on the leaderboard. By default, the name of the class."""
    paper: str | None = None
    """A citation or a link."""
    trained_on: Sequence[str] | None = None
    """The protocols or data sets that any loaded weights were trained on; `[]` for none."""
    size: tuple[int, int] = (64, 44)
    """Silhouettes are aligned to this height and cut to this width about the centre."""
    inputs: Sequence[str] = ("silhouettes",)
    """What the model reads from a walk. A data set that lacks one of them is skipped."""
    files: Sequence[str | Path] = ()
    """More files or folders that the scores depend on, relative to the submission."""
    precision: str = "float32"
    """`"bfloat16"` or `"float16"` runs the model under `torch.autocast`, outside `fit`."""
    batch_size: int = 16
    """The most walks that a batch method is given at once."""

    needs: Mapping[str, Any] = {}
    """What each worker needs: `gpus` (0, a share such as 0.25, or several), `cores`, `memory` in
    gigabytes, a `time_limit` in seconds, and pip `requirements`. Write it as a plain dictionary in
    the class, since it is read before the file is imported.
    """

    uses: Sequence[str] = ()
    """Other classes in the file that this one needs, such as `["recognizer"]`. Each is fitted
    first, and is then the attribute of that name in every method but `__init__`."""
    trainable: bool = True
    """Set it to `False` to skip training, for example when `__init__` loads the weights."""
    test_parameters: Sequence[str] = ()
    """Attributes that only matter at test time, such as `["metric"]`. `--set` changes them after
    training, so the fit is reused. `__init__` may set their defaults, and `fit` may not use them.
    Write this list in the class."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if cls.fit is not Model.fit and not hasattr(cls.fit, _RECORDS_CALLS):
            _record_fit_calls(cls)

    @classmethod
    def takes_part(cls, parameters: Mapping[str, Any]) -> bool:
        """Return `False` to leave this class out of its file. It is optional.

        Args:
            parameters: The keyword arguments that `__init__` would get.

        Returns:
            Whether the class is built and scored. By default it is.
        """
        return True

    def fit(self, train: Any) -> None:
        """Train the model. It is optional, and runs once for each training set and seed.

        Args:
            train: A `TrainingSet` for a recognizer or a classifier, and `TrainingFrames` for a
                segmenter or a tracker.
        """

    def save(self, folder: Path) -> None:
        """Write the trained state after `fit`. By default, it saves the model's attributes.

        Tensors and arrays go into safetensors files. Other objects are pickled.

        Args:
            folder: An empty folder to write files into.
        """
        state.save_attributes(self, folder)

    def load(self, folder: Path) -> None:
        """Read the trained state into a new instance, after its `__init__`.

        Args:
            folder: A folder with the files that `save` wrote.
        """
        state.load_attributes(self, folder)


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
    """A model that turns a walk into an embedding, close to those of the same person.

    Define `embed` or `embed_batch`, and `fit` if the model learns.

    Attributes:
        name: The name on the leaderboard. By default, the name of the class.
        paper: A citation or a link.
        trained_on: The protocols or data sets that any loaded weights were trained on.
        size: The height and width of the silhouettes. By default, `(64, 44)`.
        inputs: What the model reads from a walk. By default, `["silhouettes"]`.
        batch_size: The most walks that a batch method is given at once. By default, 16.
        files: More files or folders that the scores depend on, relative to the submission.
        precision: `"float32"`, or `"bfloat16"` or `"float16"` for `torch.autocast` outside `fit`.
        needs: What each worker needs: `gpus`, `cores`, `memory`, `time_limit` and `requirements`.
        uses: The other roles in the file that this class needs, such as `["segmenter"]`.
        trainable: Set it to `False` to skip training.
        test_parameters: The attributes that `--set` may change without training again.
        device: `"cuda"` or `"cpu"`. gaitbench sets it before `__init__` runs.
        metric: The distance between embeddings: `"euclidean"` or `"cosine"`.
        trains_on_gallery: Set it to `True` to get the labelled gallery walks in `fit` too. Its
            results then go on a board of their own, which is marked.

    Example:
        ```python
        class EnergyImage(Recognizer):
            metric = "cosine"

            def embed(self, walk):
                return walk.gei.ravel()
        ```
    """

    metric: str = "euclidean"
    trains_on_gallery: bool = False
    """`"euclidean"` or `"cosine"`. It is computed for each part, and then averaged."""

    def embed(self, walk: Walk) -> Any:
        """Compute the embedding of one walk.

        Args:
            walk: The walk, which has no labels.

        Returns:
            A NumPy array or a torch tensor, `[channels]` or `[parts, channels]`. Every walk must
            give the same shape.
        """
        raise NotImplementedError

    def embed_batch(self, walks: Sequence[Walk]) -> Any:
        """Compute the embeddings of several walks. By default, it calls `embed` on each.

        Args:
            walks: At most `batch_size` walks, which may differ in length.

        Returns:
            An embedding for each walk. It must not depend on the other walks.
        """
        return [self.embed(walk) for walk in walks]

    def distances(self, probes: Floats, gallery: Floats) -> Any:
        """Compute your own distances, in place of `metric`. It is optional.

        The leaderboard marks such results, since this method sees many test walks at once.

        Args:
            probes: Embeddings, `[probes, parts, channels]`.
            gallery: Embeddings, `[gallery, parts, channels]`.

        Returns:
            The distances, `[probes, gallery]`.
        """
        raise NotImplementedError


class Classifier(Model):
    """A model that predicts a walk's class: its subject, view or condition.

    The protocol decides what the classes are. Define `fit`, and `classify` or `classify_batch`.

    Attributes:
        name: The name on the leaderboard. By default, the name of the class.
        paper: A citation or a link.
        trained_on: The protocols or data sets that any loaded weights were trained on.
        size: The height and width of the silhouettes. By default, `(64, 44)`.
        inputs: What the model reads from a walk. By default, `["silhouettes"]`.
        batch_size: The most walks that a batch method is given at once. By default, 16.
        files: More files or folders that the scores depend on, relative to the submission.
        precision: `"float32"`, or `"bfloat16"` or `"float16"` for `torch.autocast` outside `fit`.
        needs: What each worker needs: `gpus`, `cores`, `memory`, `time_limit` and `requirements`.
        uses: The other roles in the file that this class needs, such as `["segmenter"]`.
        trainable: Set it to `False` to skip training.
        test_parameters: The attributes that `--set` may change without training again.
        device: `"cuda"` or `"cpu"`. gaitbench sets it before `__init__` runs.

    Example:
        ```python
        class NearestMean(Classifier):
            def fit(self, train):
                images = np.array([walk.gei.ravel() for walk in train])
                classes = range(len(train.classes))
                self.means = np.array([images[train.targets == k].mean(0) for k in classes])

            def classify(self, walk):
                return -np.linalg.norm(self.means - walk.gei.ravel(), axis=1)
        ```
    """

    def classify(self, walk: Walk) -> Any:
        """Score each class for one walk. The highest score is the prediction.

        Args:
            walk: The walk, which has no labels.

        Returns:
            One score per class, in the order of `train.classes`: `[classes]` for the whole walk, or
            `[frames, classes]` for each frame. gaitbench converts between the two.
        """
        raise NotImplementedError

    def classify_batch(self, walks: Sequence[Walk]) -> Any:
        """Score each class for several walks. By default, it calls `classify` on each.

        Args:
            walks: At most `batch_size` walks, which may differ in length.

        Returns:
            The scores of each walk. They must not depend on the other walks.
        """
        return [self.classify(walk) for walk in walks]


class Segmenter(Model):
    """A model that finds the people, or other objects, in an image.

    Define `segment` or `segment_clip`, and `fit` if the model learns.

    Attributes:
        name: The name on the leaderboard. By default, the name of the class.
        paper: A citation or a link.
        trained_on: The protocols or data sets that any loaded weights were trained on.
        files: More files or folders that the scores depend on, relative to the submission.
        precision: `"float32"`, or `"bfloat16"` or `"float16"` for `torch.autocast` outside `fit`.
        needs: What each worker needs: `gpus`, `cores`, `memory`, `time_limit` and `requirements`.
        uses: The other roles in the file that this class needs, such as `["segmenter"]`.
        trainable: Set it to `False` to skip training.
        test_parameters: The attributes that `--set` may change without training again.
        device: `"cuda"` or `"cpu"`. gaitbench sets it before `__init__` runs.
        classes: The names that the numbers in `labels` stand for.

    Example:
        ```python
        class BrightPixels(Segmenter):
            def segment(self, image):
                return Detections(masks=[image.mean(axis=2) > 128])
        ```
    """

    classes: Sequence[str] = ("background", "person")
    """What numbers in `labels` stand for. Before `fit`, it is set to `train.classes`."""

    def segment(self, image: Pixels) -> Any:
        """Find the instances in one image.

        Args:
            image: uint8 RGB, `[height, width, 3]`.

        Returns:
            `Detections`, or a dictionary with the same keys.
        """
        raise NotImplementedError

    def segment_clip(self, clip: Clip, frames: Sequence[int]) -> Iterable[Any]:
        """Find the instances in some frames of a clip. By default, it calls `segment` on each.

        Args:
            clip: The clip. You may read all of it, for example to estimate the background.
            frames: The numbers of the frames to segment.

        Returns:
            An iterable with one `Detections` for each of `frames`.
        """
        return map(self.segment, clip.frames(frames))

    def find(self, clip: Clip, frames: Sequence[int] | None = None) -> Iterator[Detections]:
        """Run `segment_clip` and check its output. Call this from a tracker.

        Args:
            clip: The clip.
            frames: The numbers of the frames to segment. By default, all.

        Returns:
            An iterator of `Detections` that hold NumPy arrays, and names as their `labels`.
        """
        names = dict(enumerate(self.classes))
        for output in self.segment_clip(clip, range(len(clip)) if frames is None else frames):
            found = checked_detections(output, clip.height, clip.width)
            labels = [str(names.get(label, label)) for label in found.labels.tolist()]
            yield replace(found, labels=np.array(labels, dtype=str))


class Tracker(Model):
    """A model that follows each person through a clip, or rates how alike two crops are.

    Define `track` to be scored on tracking, `describe` to be scored on re-identification, or both.

    Attributes:
        name: The name on the leaderboard. By default, the name of the class.
        paper: A citation or a link.
        trained_on: The protocols or data sets that any loaded weights were trained on.
        files: More files or folders that the scores depend on, relative to the submission.
        precision: `"float32"`, or `"bfloat16"` or `"float16"` for `torch.autocast` outside `fit`.
        needs: What each worker needs: `gpus`, `cores`, `memory`, `time_limit` and `requirements`.
        uses: The other roles in the file that this class needs, such as `["segmenter"]`.
        trainable: Set it to `False` to skip training.
        test_parameters: The attributes that `--set` may change without training again.
        device: `"cuda"` or `"cpu"`. gaitbench sets it before `__init__` runs.
        segmenter: The fitted segmenter of the same file, if it defines one.

    Example:
        ```python
        class LeftToRight(Tracker):
            def track(self, clip):
                for found in self.segmenter.find(clip):
                    ids = found.boxes[:, 0].argsort().argsort()
                    yield Detections(found.boxes, found.masks, found.scores, ids=ids)

            def describe(self, crop):
                return crop.rgb.mean(axis=(0, 1))
        ```
    """

    uses: Sequence[str] = ("segmenter",)
    segmenter: Segmenter
    """The file's segmenter, fitted, if it defines one."""

    def track(self, clip: Clip) -> Iterable[Any]:
        """Follow the people in a clip.

        Args:
            clip: The clip.

        Returns:
            An iterable with one `Detections` for every frame, with `ids`. Include `masks` if a
            recognizer is to be scored on the tracks.
        """
        raise NotImplementedError

    def describe(self, crop: Crop) -> Any:
        """Compute the features of a person's appearance that `similarity` compares.

        Args:
            crop: One person in one frame.

        Returns:
            A NumPy array or a torch tensor, `[channels]`.
        """
        raise NotImplementedError

    def similarity(self, first: Floats, second: Floats) -> Any:
        """Rate how alike people look. By default, it is the cosine of their features.

        Args:
            first: Outputs of `describe`, `[first, channels]`.
            second: Outputs of `describe`, `[second, channels]`.

        Returns:
            `[first, second]`, where higher means more alike.
        """
        lengths = np.linalg.norm(first, axis=1)[:, None] * np.linalg.norm(second, axis=1)
        return np.divide(first @ second.T, lengths, out=np.zeros_like(lengths), where=lengths > 0)


class Role(NamedTuple):
    """One of the four jobs that a class of a submission can have."""

    base: type[Model]
    methods: tuple[str, str]
    """A class must define one of these."""
    argument: str
    """The name of the first method's argument, for messages."""


ROLES = {
    "segmenter": Role(Segmenter, ("segment", "segment_clip"), "image"),
    "tracker": Role(Tracker, ("track", "describe"), "clip"),
    "recognizer": Role(Recognizer, ("embed", "embed_batch"), "walk"),
    "classifier": Role(Classifier, ("classify", "classify_batch"), "walk"),
}
"""The roles, in the order in which they are fitted. A class may use the earlier ones."""
