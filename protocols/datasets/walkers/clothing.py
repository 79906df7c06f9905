"""What a subject wears and carries. Lengths are fractions of stature."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from numpy.random import Generator

from .bones import SIDES
from .seeded_random import around


class BagStyle(Enum):
    """The way a bag is carried."""

    BACKPACK = auto()
    SHOULDER = auto()
    HAND = auto()


@dataclass(frozen=True)
class Bag:
    """A subject's bag."""

    style: BagStyle
    side: str
    size: float  # a factor
    shift: float  # forward from its usual place, or up for a backpack


@dataclass(frozen=True)
class Outfit:
    """A subject's clothes and bag, in one condition."""

    ease: float  # between the body and the top
    hem: float  # how far the top hangs below the hip joints
    hood: float  # its radius, or 0
    trouser_ease: float
    cuff: float  # the radius of a trouser leg at the ankle
    shoes: float  # a factor
    bag: Bag | None = None

    @property
    def busy_arm(self) -> str | None:
        """The side whose hand holds or steadies a bag."""
        return self.bag.side if self.bag and self.bag.style is not BagStyle.BACKPACK else None


def draw_outfit(rng: Generator, condition: str) -> Outfit:
    """Return a subject's everyday clothes (`nm`), with their bag (`bg`) or their coat (`cl`)."""
    everyday = Outfit(
        ease=rng.uniform(0.003, 0.012),
        hem=rng.uniform(-0.03, 0.025),
        hood=0.0,
        trouser_ease=rng.uniform(0.002, 0.009),
        cuff=rng.uniform(0.027, 0.039),
        shoes=around(rng, 1.1, 0.08),
    )
    if condition == "bg":
        return replace(everyday, bag=_draw_bag(rng))
    if condition == "cl":
        return replace(
            everyday,
            ease=everyday.ease + rng.uniform(0.015, 0.028),
            hem=rng.uniform(0.15, 0.23) if rng.random() < 0.3 else rng.uniform(0.04, 0.11),
            hood=rng.uniform(0.035, 0.05) if rng.random() < 0.45 else 0.0,
        )
    return everyday


def put_on(outfit: Outfit, rng: Generator) -> Outfit:
    """Return the outfit as it hangs on one run."""
    bag = outfit.bag and replace(outfit.bag, shift=around(rng, outfit.bag.shift, 0.008))
    return replace(
        outfit, ease=around(rng, outfit.ease, 0.001), hem=around(rng, outfit.hem, 0.005), bag=bag
    )


def _draw_bag(rng: Generator) -> Bag:
    return Bag(
        style=list(BagStyle)[rng.choice(3, p=[0.35, 0.45, 0.2])],
        side=list(SIDES)[rng.integers(2)],
        size=around(rng, 1.0, 0.12),
        shift=around(rng, 0.0, 0.02),
    )
