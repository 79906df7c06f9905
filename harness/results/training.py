"""How a model was trained: the fields that are stored, and their words for display."""

from dataclasses import dataclass

FITTED, DECLARED, UNDECLARED, UNTRAINED = "fitted", "declared", "undeclared", "untrained"
UNDECLARED_TEXT = "training data undeclared"


@dataclass(frozen=True)
class TrainingHistory:
    """What is known of the data that a model has seen.

    Attributes:
        fitted_on: The protocols whose training data gaitbench fitted it on.
        trained_on: What its author says that its weights have seen.
        undeclared: It has weights, and nobody says what they have seen.
    """

    fitted_on: tuple[str, ...] = ()
    trained_on: tuple[str, ...] = ()
    undeclared: bool = False

    @classmethod
    def reported(cls, trained_on: tuple[str, ...]) -> "TrainingHistory":
        """Return the history of a model that was run elsewhere."""
        return cls(trained_on=trained_on, undeclared=not trained_on)

    @property
    def kinds(self) -> list[str]:
        """What filters and marks go by."""
        holds = {FITTED: self.fitted_on, DECLARED: self.trained_on, UNDECLARED: self.undeclared}
        return [kind for kind, value in holds.items() if value] or [UNTRAINED]

    @property
    def text(self) -> str:
        parts = [f"fitted on {name}" for name in self.fitted_on]
        if self.trained_on:
            parts.append(f"trained on {', '.join(self.trained_on)}")
        if self.undeclared:
            parts.append(UNDECLARED_TEXT)
        return "; ".join(parts) or "no training"

    @classmethod
    def from_old_text(cls, text: str) -> "TrainingHistory":
        """Read a result of release 0.1.0, which stored only the words."""
        parts = text.split("; ")

        def after(start: str) -> tuple[str, ...]:
            return tuple(part.removeprefix(start) for part in parts if part.startswith(start))

        return cls(after("fitted on "), after("trained on "), parts[-1] == UNDECLARED_TEXT)
