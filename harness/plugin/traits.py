"""Reading and checking the attributes of a submission's classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..data.hidden import HIDDEN
from ..errors import GaitbenchError
from ..identity.trace import Trace
from .models import ROLES, Model
from .needs import Needs
from .source import overrides

TALLEST = 512


@dataclass(frozen=True)
class Traits:
    """The checked attributes of one class of a submission."""

    name: str
    paper: str | None
    trained_on: tuple[str, ...] | None
    size: tuple[int, int]
    inputs: tuple[str, ...]
    metric: str
    precision: str
    batch_size: int
    fits: bool
    methods: frozenset[str]
    """Those of its role's methods that it defines."""
    uses: tuple[str, ...]
    needs: Needs
    measures: bool
    """Whether it defines its own `distances`."""
    trains_on_gallery: bool = False
    test_parameters: frozenset[str] = frozenset()
    classes: tuple[str, ...] = ()
    """The name of its class, and then those of the classes that it inherits from."""

    @property
    def more_inputs(self) -> tuple[str, ...]:
        """What it reads besides the silhouettes and their hidden pixels, which every walk has."""
        return tuple(sorted(set(self.inputs) - {"silhouettes", HIDDEN}))


@dataclass(frozen=True)
class Description:
    """What a worker learned by importing a submission and building its classes."""

    roles: dict[str, Traits]
    parameters: dict[str, Any]
    """Every parameter's value, as it is shown."""
    changed: frozenset[str]
    """The parameters that were given another value than their default."""
    trace: Trace
    """What importing it and building its classes read."""

    def needed(self, role: str) -> list[str]:
        """Return the roles that a role uses, however indirectly, and then the role itself."""
        used = [other for each in self.roles[role].uses for other in self.needed(each)]
        return list(dict.fromkeys([*used, role]))

    def after_training(self, role: str) -> frozenset[str]:
        """Return the parameters that a role's fit never sees. The roles that it uses get theirs."""
        used = [self.roles[other].test_parameters for other in self.needed(role)[:-1]]
        every = [traits.test_parameters for traits in self.roles.values()]
        return frozenset[str]().union(*every).difference(*used)


def traits(
    model: Model, role: str, defined: Sequence[str], file: str, *, fitted: bool = False
) -> Traits:
    """Read a model's attributes, and report all that are wrong at once."""
    base, methods, _ = ROLES[role]
    earlier = [other for other in list(ROLES)[: list(ROLES).index(role)] if other in defined]
    uses = model.uses if model.uses is not base.uses else [u for u in base.uses if u in earlier]
    cls = type(model)
    metric = getattr(model, "metric", "euclidean") if role == "recognizer" else "euclidean"
    rules = {
        "name": (model.name is None or _text(model.name, 200), "one line of 1 to 200 characters"),
        "paper": (model.paper is None or isinstance(model.paper, str), "text"),
        "trained_on": (
            model.trained_on is None or _names(model.trained_on),
            'a list of protocol names, such as ["casia-b/lt"]',
        ),
        "size": (_size(model.size), f"(height, width), with width <= height <= {TALLEST}"),
        "inputs": (_names(model.inputs), 'a list such as ["silhouettes"]'),
        "files": (_names(model.files), 'a list of paths, such as ["weights.pt"]'),
        "uses": (
            _names(uses) and set(uses) <= set(earlier),
            f"a list of the file's earlier roles, which are: {', '.join(earlier) or 'none'}",
        ),
        "metric": (metric in ("euclidean", "cosine"), '"euclidean" or "cosine"'),
        "precision": (
            model.precision in ("float32", "bfloat16", "float16"),
            '"float32", "bfloat16" or "float16"',
        ),
        "batch_size": (
            isinstance(model.batch_size, int) and model.batch_size > 0,
            "a whole number above 0",
        ),
    }
    problems = [
        f"{file}: {cls.__name__}.{name} is {getattr(model, name)!r:.80}. Make it {wanted}."
        for name, (valid, wanted) in rules.items()
        if not valid
    ]
    fits = overrides(cls, base, "fit") and bool(model.trainable)
    if role == "classifier" and not (fits or fitted):
        problems.append(f"{file}: {cls.__name__} has no fit(). Add one, to learn the classes.")
    if problems:
        raise GaitbenchError("\n".join(problems))
    own = frozenset(method for method in methods if overrides(cls, base, method))
    return Traits(
        name=_own_name(model, base),
        paper=model.paper,
        trained_on=None if model.trained_on is None else tuple(map(str, model.trained_on)),
        size=(model.size[0], model.size[1]),
        inputs=tuple(model.inputs),
        metric=metric,
        precision=model.precision,
        batch_size=model.batch_size if any(method.endswith("_batch") for method in own) else 1,
        fits=fits,
        methods=own,
        uses=tuple(uses),
        measures=role == "recognizer" and overrides(cls, base, "distances"),
        trains_on_gallery=role == "recognizer" and bool(getattr(model, "trains_on_gallery", False)),
        test_parameters=frozenset(cls.test_parameters),
        classes=tuple(parent.__name__ for parent in cls.__mro__),
        needs=Needs.checked(model.needs, f"{file}: {cls.__name__}.needs"),
    )


def _own_name(model: Model, base: type[Model]) -> str:
    """Return a model's name. A subclass of another model doesn't take that model's name."""
    cls = type(model)
    is_own = "name" in vars(model) or "name" in vars(cls)
    taken = [parent.name for parent in cls.__mro__[1:] if issubclass(parent, base)]
    return model.name if model.name and (is_own or model.name not in taken) else cls.__name__


def _text(value: Any, longest: int) -> bool:
    return isinstance(value, str) and value.isprintable() and 0 < len(value.strip()) <= longest


def _names(value: Any) -> bool:
    return isinstance(value, list | tuple | set) and all(isinstance(v, str | Path) for v in value)


def _size(value: Any) -> bool:
    return (
        isinstance(value, Sequence)
        and len(value) == 2
        and all(isinstance(side, int) for side in value)
        and 0 < value[1] <= value[0] <= TALLEST
    )
