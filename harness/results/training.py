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
        """Which of `FITTED`, `DECLARED`, `UNDECLARED` and `UNTRAINED` apply. Filters use these."""
        holds = {FITTED: self.fitted_on, DECLARED: self.trained_on, UNDECLARED: self.undeclared}
        return [kind for kind, value in holds.items() if value] or [UNTRAINED]

    @property
    def text(self) -> str:
        """The history in words. It is only for display."""
        parts = [f"fitted on {name}" for name in self.fitted_on]
        if self.trained_on:
            parts.append(f"trained on {', '.join(self.trained_on)}")
        if self.undeclared:
            parts.append(UNDECLARED_TEXT)
        return "; ".join(parts) or "no training"
