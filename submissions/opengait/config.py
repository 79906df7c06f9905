"""Reads an OpenGait configuration, to find the model's input size and distance metric."""

from pathlib import Path
from typing import Any

import yaml

from gaitbench import GaitbenchError

METRICS = {"euc": "euclidean", "cos": "cosine"}
HEIGHT = 64  # Unless a transform says otherwise.


class Config:
    """One YAML configuration. `values` holds its settings, merged with the checkout's defaults."""

    def __init__(self, file: Path, defaults: Path) -> None:
        self.file, own = file, _read(file)
        self.values = _merged(_read(defaults), own)
        try:
            self.model = str(own["model_cfg"]["model"])
            self.testing = self.values["evaluator_cfg"]
            inputs = [_steps(transform) for transform in self.testing["transform"]]
            kinds = [str(step["type"]) for steps in inputs for step in steps]
        except (KeyError, TypeError):
            raise self.error(
                "it needs model_cfg.model, and a list in evaluator_cfg.transform",
                "Give the file that the model was trained with.",
            ) from None
        if len(inputs) != 1 or not any(kind.startswith("BaseSil") for kind in kinds):
            raise self.not_silhouettes(f"its input goes through {', '.join(kinds) or 'nothing'}")
        if str(metric := self.testing.get("metric")) not in METRICS:
            raise self.error(f"its metric is {metric!r:.80}", "Make it euc or cos.")
        self.metric, (self._steps,) = METRICS[metric], inputs

    def size(self) -> Any:
        """Return the `(height, width)` of the frames in the pickles that this model expects."""
        named = {key: value for step in self._steps for key, value in step.items()}
        if named.get("img_shape"):
            return tuple(named["img_shape"][-2:])
        height = named.get("img_w", HEIGHT)
        # A cutting transform expects square frames. Other transforms expect frames already cut.
        cuts = any("Cutting" in step["type"] for step in self._steps)
        return (height, height if cuts else height * 44 // 64)

    def not_silhouettes(self, why: str) -> GaitbenchError:
        return self.error(
            f"{self.model} doesn't read silhouettes alone here: {why}",
            "Pick a silhouette model, or embed in OpenGait and use `gaitbench score`.",
        )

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


def _steps(transform: Any) -> list[dict[str, Any]]:
    if transform["type"] != "Compose":
        return [transform]
    return [step for part in transform["trf_cfg"] for step in _steps(part)]
