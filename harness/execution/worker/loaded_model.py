"""A model that a worker has built."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from ...plugin.models import Model
from ...plugin.traits import Traits
from ..failures import model_errors


@dataclass(frozen=True)
class LoadedModel:
    """A model object, with what error messages need to point at its code."""

    model: Model
    role: str
    traits: Traits
    seed: int
    script: Path

    def calling(self, method: str) -> AbstractContextManager[None]:
        """Turn what a method raises in this block into a ModelError."""
        return model_errors(self.script, f"{method}()")

    def place(self, method: str) -> str:
        """Return `file:line: method()`."""
        code = getattr(getattr(self.model, method), "__code__", None)
        line = f":{code.co_firstlineno}" if code and code.co_filename == str(self.script) else ""
        return f"{self.script.name}{line}: {method}()"
