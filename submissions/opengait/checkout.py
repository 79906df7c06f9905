"""Imports one model from a user's checkout of OpenGait, without the other models.

OpenGait's packages import every model in their folders, and so need libraries that most models
never use. This module replaces those packages with empty ones, which import a class's file only
when the class is used.
"""

import importlib
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from gaitbench import GaitbenchError
from gaitbench.submissions.opengait.config import Config

PACKAGES = ("data", "evaluation", "lightly", "modeling", "utils")
REQUIRED_FILES = (
    "opengait/modeling/base_model.py",
    "opengait/data/transform.py",
    "configs/default.yaml",
)
UNUSED = (
    *("evaluation", "modeling.loss_aggregator", "utils.msg_manager"),
    *("lightly.models.utils", "lightly.utils.scheduler"),
)
"""The modules for scoring, losses, logs and FoundationGait's training. Embedding needs none."""
IN_EXTRA = ("einops", "imageio", "kornia", "tqdm")


class _DoNothing:
    """Replaces any name from an unused module, such as a logger. Calls to it have no effect."""

    def __getattr__(self, name: str) -> "_DoNothing":
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *arguments: Any, **options: Any) -> "_DoNothing":
        return self


class Checkout:
    """A folder that holds a clone of OpenGait."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(str(folder)).expanduser().resolve()
        if missing := [name for name in REQUIRED_FILES if not (self.folder / name).is_file()]:
            raise GaitbenchError(
                f"{self.folder} is not a checkout of OpenGait: it has no {missing[0]}. "
                "Set checkout to a clone of https://github.com/ShiqiYu/OpenGait."
            )
        self.code, self.defaults = self.folder / "opengait", self.folder / REQUIRED_FILES[-1]

    def files(self) -> list[Path]:
        """Return every file of the checkout that can affect an embedding."""
        return [*sorted(self.code.rglob("*.py")), self.defaults]

    def find(self, name: str | Path, parameter: str) -> Path:
        """Find a file, relative to the working folder or else to the checkout."""
        given = Path(str(name)).expanduser()
        for path in (given, self.folder / given):
            if path.is_file():
                return path.resolve()
        raise GaitbenchError(
            f"There is no file {given}, here or in {self.folder}. Change: --set {parameter}=FILE"
        )

    def config(self, name: str | Path) -> Config:
        return Config(self.find(name, "config"), self.defaults)

    def locate_pretrained(self, config: Config) -> list[Path]:
        """Make the paths in `model_cfg` absolute, as `find` would, and return those that exist.

        They name pretrained backbones, and OpenGait itself runs in the checkout's folder.
        """
        settings, found = config.values["model_cfg"], []
        for key, value in settings.items():
            if isinstance(value, str) and "/" in value:
                paths = [path for path in (Path(value), self.folder / value) if path.exists()]
                if paths:
                    found.append(paths[0].resolve())
                    settings[key] = str(found[-1])
        return found

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Make OpenGait's packages importable inside a `with` block.

        They have common names such as `utils`, so other modules of those names are restored after.
        """
        others, path, no_bytecode = _take_modules(), sys.path, sys.dont_write_bytecode
        try:
            for name in ("data", "modeling", "modeling.models", "modeling.backbones"):
                sys.modules[name] = ModuleType(name)
                sys.modules[name].__path__ = [str(self.code.joinpath(*name.split(".")))]
            for name in ("models", "backbones"):
                vars(sys.modules[f"modeling.{name}"])["__getattr__"] = self._finder(name)
            for name in UNUSED:
                sys.modules[name] = ModuleType(name)
                vars(sys.modules[name])["__getattr__"] = _DoNothing().__getattr__
            sys.path = [str(self.code), *path]
            sys.dont_write_bytecode = True  # Leave no __pycache__ in the user's checkout.
            yield
        except ModuleNotFoundError as error:
            advice = "Install it in the same Python environment as gaitbench."
            if error.name in IN_EXTRA:
                advice = 'Run: pip install "gaitbench[opengait]"'
            raise GaitbenchError(
                f"This model in {self.folder} imports {error.name}, which isn't installed. {advice}"
            ) from None
        finally:
            sys.path, sys.dont_write_bytecode = path, no_bytecode
            _take_modules()
            sys.modules.update(others)

    def _finder(self, package: str) -> Callable[[str], Any]:
        folder = self.code / "modeling" / package

        def find(name: str) -> Any:
            # If two files define a name, OpenGait uses the later one in alphabetical order.
            for file in sorted(folder.glob("*.py"), reverse=True):
                if re.search(
                    rf"^class {re.escape(name)}\b", file.read_text("utf-8", "replace"), re.M
                ):
                    return getattr(importlib.import_module(f"modeling.{package}.{file.stem}"), name)
            raise AttributeError(f"no file in {folder} defines {name}")

        return find


def _take_modules() -> dict[str, ModuleType]:
    """Remove the modules that have OpenGait's package names from `sys.modules`, and return them."""
    names = [name for name in list(sys.modules) if name.partition(".")[0] in PACKAGES]
    return {name: sys.modules.pop(name) for name in names}
