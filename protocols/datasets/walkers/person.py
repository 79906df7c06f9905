"""A synthetic subject's build and way of walking.

Lengths are fractions of stature and angles are degrees. A field with no unit is a factor on the
average adult.
"""

from dataclasses import dataclass, field, fields
from enum import Enum, auto
from typing import Any

from numpy.random import Generator

from .seeded_random import around


class Hair(Enum):
    """A hair style."""

    SHORT = auto()
    BOB = auto()
    PONYTAIL = auto()
    LONG = auto()


@dataclass(frozen=True)
class Build:
    """The proportions of a subject's body."""

    stature: float  # metres
    leg: float  # length, from hip to ankle
    thigh_share: float  # of the leg
    arm: float
    neck: float
    head: float
    foot: float
    shoulders: float
    chest: float
    waist: float
    hips: float
    depth: float  # of the trunk, from front to back
    limbs: float  # their girth
    hair: Hair
    hair_volume: float


def draw_build(rng: Generator) -> Build:
    woman = rng.random() < 0.4
    weight = around(rng, 1.0, 0.085)  # Shared, since a heavy person is heavy all over.
    styles = [Hair.SHORT, Hair.BOB, Hair.PONYTAIL, Hair.LONG] if woman else [Hair.SHORT]
    return Build(
        stature=around(rng, 1.62 if woman else 1.74, 0.06),
        leg=around(rng, 0.462, 0.014),
        thigh_share=around(rng, 0.5, 0.012),
        arm=around(rng, 1.0, 0.035),
        neck=around(rng, 1.0, 0.2),
        head=around(rng, 1.1 if woman else 1.07, 0.04),
        foot=around(rng, 1.0 if woman else 1.07, 0.04),
        shoulders=around(rng, 0.95 if woman else 1.03, 0.04) * weight**0.5,
        chest=around(rng, 1.0, 0.04) * weight,
        waist=around(rng, 0.92 if woman else 1.02, 0.04) * weight**1.3,
        hips=around(rng, 1.05 if woman else 0.98, 0.035) * weight**0.8,
        depth=around(rng, 1.07, 0.04),
        limbs=around(rng, 1.07, 0.04) * weight,
        hair=styles[rng.integers(len(styles))],
        hair_volume=around(rng, 1.04, 0.04),
    )


def _trait(mean: float, between: float, within: float) -> Any:
    """Declare a trait, with its spread between subjects and between one subject's runs."""
    return field(default=mean, metadata={"between": between, "within": within})


@dataclass(frozen=True)
class Gait:
    """A subject's way of walking. `Gait()` is the average."""

    cadence: float = _trait(0.97, 0.05, 0.02)  # cycles a second; a cycle is two steps
    stride: float = _trait(1.1, 0.08, 0.03)
    stance_knee: float = _trait(0.9, 0.22, 0.05)
    swing_knee: float = _trait(0.98, 0.05, 0.015)
    knee_lift: float = _trait(0.0, 1.0, 0.3)  # more flexion at the hip, in swing
    crouch: float = _trait(1.0, 2.0, 0.5)  # knee flexion that never goes
    foot_roll: float = _trait(1.0, 0.1, 0.03)
    toe_out: float = _trait(7.0, 5.0, 1.0)
    leg_splay: float = _trait(-0.9, 0.9, 0.3)
    bow_legs: float = _trait(0.0, 1.5, 0.0)
    limp: float = _trait(0.0, 0.03, 0.01)  # how much more the left leg swings
    pelvis_turn: float = _trait(5.0, 1.5, 0.5)
    pelvis_drop: float = _trait(3.5, 1.2, 0.3)
    sway: float = _trait(0.012, 0.004, 0.001)
    lean: float = _trait(2.0, 2.2, 0.9)
    side_lean: float = _trait(0.0, 1.0, 0.5)
    stoop: float = _trait(3.0, 4.0, 1.2)
    chest_turn: float = _trait(4.0, 1.5, 0.5)
    chest_roll: float = _trait(1.0, 0.8, 0.2)
    head_nod: float = _trait(3.0, 5.0, 4.5)
    head_turn: float = _trait(0.0, 2.0, 6.0)
    arm_swing: float = _trait(15.0, 5.0, 2.2)
    arm_bias: float = _trait(0.0, 0.2, 0.08)  # how much more the left arm swings
    arm_carry: float = _trait(-5.0, 3.0, 1.2)  # the middle of the swing
    arm_splay: float = _trait(8.0, 2.0, 0.8)
    arm_lag: float = _trait(0.02, 0.025, 0.008)  # cycles
    elbow: float = _trait(22.0, 5.5, 2.2)
    elbow_swing: float = _trait(0.75, 0.25, 0.08)  # for each degree at the shoulder

    def varied(self, rng: Generator, spread: str) -> "Gait":
        """Return another subject's gait (`between`), or this one's on another run (`within`)."""
        return Gait(*(around(rng, getattr(self, f.name), f.metadata[spread]) for f in fields(self)))
