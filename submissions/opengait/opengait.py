"""A trained model from your own checkout of OpenGait, on a CPU or any number of GPUs.

OpenGait's own classes collate, transform and embed each walk. This adapter replaces only the parts
that need CUDA, a process group or a folder of pickles. It contains none of OpenGait's code.
"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from importlib import import_module
from pathlib import Path
from typing import Any

from torch import Tensor

from gaitbench import Classifier, GaitbenchError, Recognizer, TrainingSet, Walk
from gaitbench.submissions.opengait.checkout import Checkout
from gaitbench.submissions.opengait.checkpoint import restore
from gaitbench.submissions.opengait.inputs import (
    WITH_RGB,
    as_pickles,
    find_inputs,
    frame_size,
    refuse_other_inputs,
)
from gaitbench.submissions.opengait.network import (
    CudaMeans,
    build_network,
    image_channels,
    seed_global_generators,
)
from gaitbench.submissions.opengait.packing import PICTURES, allows_packing, run_packed

GPU_BATCH_SIZE = 16


class _Adapter:
    """Loads the model that `config` describes from `checkout`, with the weights in `checkpoint`."""

    paper: str | None = "https://github.com/ShiqiYu/OpenGait"
    device: str

    @classmethod
    def takes_part(cls, parameters: Mapping[str, Any]) -> bool:
        """The configuration decides whether the recognizer or the classifier is scored."""
        config = Checkout(parameters["checkout"]).config(parameters["config"])
        return bool(config.classes) == issubclass(cls, Classifier)

    def __init__(
        self,
        checkout: str,
        config: str,
        checkpoint: str,
        trained_on: str | Sequence[str] | None = None,
        size: tuple[int, int] | None = None,
        precision: str | None = None,
        inputs: str | Sequence[str] | None = None,
        batch_size: int | None = None,
    ) -> None:
        source = Checkout(checkout)
        self.config = source.config(config)
        if not self.takes_part({"checkout": checkout, "config": config}):
            other = "OpenGaitClassifier" if self.config.classes else "OpenGait"
            raise self.config.error(f"it is not for {type(self).__name__}", f"Use {other}.")
        if not inputs:
            refuse_other_inputs(self.config)
        weights = source.find(checkpoint, "checkpoint")
        pretrained = source.locate_pretrained(self.config)
        self.name: str | None = f"opengait-{self.config.file.stem}"
        self.files: Sequence[str | Path] = [*source.files(), self.config.file, weights, *pretrained]
        self.trained_on = [trained_on] if isinstance(trained_on, str) else trained_on
        self.metric, on_gpu = self.config.metric, self.device == "cuda"
        self.precision = precision or (self.config.gpu_precision if on_gpu else "float32")
        # One walk keeps a CPU busy, and the feature maps of several would only take more memory.
        self.batch_size = (GPU_BATCH_SIZE if on_gpu else 1) if batch_size is None else batch_size
        # Every walk gets the same subject, type and view. A classifier looks up the type's class.
        self.labels = ["", next(iter(self.config.classes), ""), ""]
        try:
            with source.importable():
                self.network = build_network(self.config.values, self.device)
                collation = import_module("data.collate_fn").CollateFn
                self.collate = collation(self.labels[:1], self.config.testing["sampler"])
            self._choose_inputs(inputs, size)
        except GaitbenchError:
            raise
        except Exception as error:
            raise self.config.error(
                f"building {self.config.model} raised {type(error).__name__}: {error}",
                "Give the checkout that it was written for, with any file that model_cfg names.",
            ) from error
        restore(self.network, weights, strict=self.config.testing["restore_ckpt_strict"])
        self.packs: bool | None = None if PICTURES.issuperset(self.pickles) else False
        """Whether the model can take several walks in one call. None means not yet known."""

    def _choose_inputs(self, given: str | Sequence[str] | None, size: Any) -> None:
        names = [name.strip() for name in given.split(",")] if isinstance(given, str) else given
        self.pickles = names or find_inputs(self.config, image_channels(self.network))
        self.inputs: Sequence[str] = list(
            dict.fromkeys("rgb" if name in WITH_RGB else name for name in self.pickles)
        )
        if "silhouettes" in self.pickles:
            place = self.pickles.index("silhouettes")
            self.size: tuple[int, int] = size or frame_size(self.config, place)
        elif size:
            raise self.config.error(
                f"it reads {' and '.join(self.inputs)}, and size applies only to silhouettes",
                "Leave size out.",
            )

    def _outputs(self, walk: Walk) -> Tensor:
        """Return what OpenGait's test phase gives for a walk, as `[parts, channels]`."""
        try:
            (output,) = self._forward(self._batch(walk))
        except GaitbenchError:
            raise
        except Exception as error:
            pickles = as_pickles(walk, self.config, self.pickles)
            shapes = [list(frames[0].shape) for frames in pickles]
            error.add_note(
                f"{self.config.model} was given {len(walk)} frames of {list(self.pickles)}, in the "
                f"shapes {shapes}. If its pickles held something else, set size or inputs."
            )
            raise
        return output

    def _packed_outputs(self, walks: Sequence[Walk]) -> Tensor | None:
        """Return the outputs of several walks from one call, or None if each needs its own."""
        if min(len(walks), self.batch_size) < 2 or self.packs is False:
            return None
        if self.packs is None:
            self.packs = allows_packing(self._forward, *map(self._batch, walks[:2]))
        outputs = run_packed(self._forward, list(map(self._batch, walks))) if self.packs else None
        self.packs = outputs is not None
        return outputs

    def _batch(self, walk: Walk) -> Any:
        """Sample and transform one walk by itself, so that no other walk can affect that."""
        pickles = as_pickles(walk, self.config, self.pickles)
        seed_global_generators(deepcopy(walk.rng))  # A second try must draw the same frames.
        with self._cuda_calls():
            return self.network.inputs_pretreament(self.collate([(pickles, self.labels)]))

    def _forward(self, batch: Any) -> Tensor:
        with self._cuda_calls():
            outputs: Tensor = self.network(batch)["inference_feat"]["embeddings"]
        return outputs.mT if outputs.ndim == 3 else outputs

    def _cuda_calls(self) -> AbstractContextManager[object]:
        """On a GPU, OpenGait's calls need no change, and checking each one would cost time."""
        return nullcontext() if self.device == "cuda" else CudaMeans(self.device)


class OpenGait(_Adapter, Recognizer):
    """A recognition model of OpenGait's."""

    def embed(self, walk: Walk) -> Tensor:
        return self._outputs(walk)

    def embed_batch(self, walks: Sequence[Walk]) -> list[Tensor]:
        unchanged = type(self).embed is OpenGait.embed  # A pack would skip a subclass's own.
        if unchanged and (packed := self._packed_outputs(walks)) is not None:
            return list(packed.cpu())
        return [self.embed(walk) for walk in walks]


class OpenGaitClassifier(_Adapter, Classifier):
    """A classifier of OpenGait's, such as ScoNet. Its weights are not trained again."""

    def fit(self, train: TrainingSet) -> None:
        """Check that the protocol has the model's classes."""
        if tuple(train.classes) != self.config.classes:
            raise self.config.error(
                f"its classes are {', '.join(self.config.classes)}, and this protocol's begin with "
                f"{', '.join(train.classes[:3])}",
                "Pick a protocol of Scoliosis1K.",
            )

    def save(self, folder: Path) -> None:
        """Save nothing, since `fit` changes nothing."""

    def load(self, folder: Path) -> None:
        """Keep the checkpoint's weights."""

    def classify(self, walk: Walk) -> Tensor:
        return self._outputs(walk).mean(dim=0)

    def classify_batch(self, walks: Sequence[Walk]) -> list[Tensor]:
        unchanged = type(self).classify is OpenGaitClassifier.classify
        if unchanged and (packed := self._packed_outputs(walks)) is not None:
            return list(packed.mean(dim=1).cpu())
        return [self.classify(walk) for walk in walks]
