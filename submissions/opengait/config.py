"""Reads an OpenGait configuration: its model, its task, its test transforms and its metric."""

from pathlib import Path
from typing import Any

import yaml

from gaitbench import GaitbenchError

METRICS = {"euc": "euclidean", "cos": "cosine"}
CLASSES = {"evaluate_scoliosis": ("negative", "neutral", "positive")}
"""For each `eval_func` that scores a classifier, the classes in the order of its outputs."""

Steps = list[dict[str, Any]]
"""The settings of the transforms that one input goes through, in order."""


class Config:
    """One YAML configuration.

    Attributes:
        values: Its settings, merged with the checkout's defaults.
        testing: Its `evaluator_cfg`.
        transforms: The steps of each test transform.
        classes: The names of a classifier's outputs. A recognizer has none.
        gpu_precision: The precision in which OpenGait tests it.
    """

    def __init__(self, file: Path, defaults: Path) -> None:
        self.file, own = file, _read(file)
        self.values = _merged(_read(defaults), own)
        try:
            self.model = str(own["model_cfg"]["model"])
            self.testing = self.values["evaluator_cfg"]
            self.transforms = [_steps(transform) for transform in self.testing["transform"]]
        except (KeyError, TypeError):
            raise self.error(
                "it needs model_cfg.model, and a list in evaluator_cfg.transform",
                "Give the file that the model was trained with.",
            ) from None
        if str(metric := self.testing.get("metric")) not in METRICS:
            raise self.error(f"its metric is {metric!r:.80}", "Make it euc or cos.")
        if (task := str(self.testing.get("eval_func"))) == "evaluate_segmentation":
            raise self.error("it gives masks, and no embeddings", "Pick a recognition model.")
        self.metric, self.classes = METRICS[metric], CLASSES.get(task, ())
        self.gpu_precision = "float16" if self.testing.get("enable_float16") else "float32"

    def error(self, problem: str, advice: str) -> GaitbenchError:
        return GaitbenchError(f"Can't use {self.file}: {problem}. {advice}")


def _read(file: Path) -> dict[str, Any]:
    try:
        values = yaml.safe_load(file.read_bytes())
        problem = "it holds no settings"
    except (OSError, yaml.YAMLError) as error:
        values, problem = None, " ".join(str(error).split())[:300]
    if not isinstance(values, dict):
        raise GaitbenchError(f"Can't read {file}: {problem}. Set config to an OpenGait YAML file.")
    return values


def _merged(default: Any, own: Any) -> Any:
    if not (isinstance(default, dict) and isinstance(own, dict)):
        return own
    return default | {key: _merged(default.get(key), value) for key, value in own.items()}


def _steps(transform: Any) -> Steps:
    if transform["type"] != "Compose":
        return [transform]
    return [step for part in transform["trf_cfg"] for step in _steps(part)]
