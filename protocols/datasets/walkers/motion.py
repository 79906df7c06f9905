"""A walking skeleton, from the joint angles of human gait. Lengths are fractions of stature."""

from dataclasses import replace

import numpy as np

from ....harness.arrays import Floats
from .bones import SIDES, Bone, Skeleton, pitch, roll, yaw
from .person import Build, Gait

FRAME_RATE = 25
ANKLE_HEIGHT = 0.045
HEAD_HEIGHT = 0.128
HEEL, BALL, TOES = -0.028, 0.078, 0.036  # Along the foot: from the ankle, and on from the ball.

# Degrees at each twentieth of a cycle, from heel strike. The foot leaves the ground at 12 of 20.
# The thigh is measured from the vertical and the foot from the ground, so that a planted foot is
# flat whatever a subject's knee does. The ankle's angle is what is left between them.
_THIGH = (23, 22, 20, 16, 10, 5, 0, -5, -10, -15, -18, -18, -13, -4, 7, 17, 24, 27, 26, 24)
_STANCE_KNEE = (2, 9, 16, 18, 15, 11, 7, 4, 2, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)
_SWING_KNEE = (1, 1, 1, 1, 1, 1, 1, 2, 3, 6, 12, 22, 37, 53, 63, 66, 60, 45, 23, 5)
_FOOT = (20, 9, 1, 0, 0, 0, 0, -2, -5, -11, -21, -38, -58, -67, -61, -45, -27, -9, 9, 21)
_LIFT = (0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 3, 4, 4, 4, 3, 1, 0)  # quarters of `knee_lift`
_TOES = (0, 0, 0, 0, 0, 0, 0, 2, 5, 11, 21, 36, 40, 18, 4, 0, 0, 0, 0, 0)


def walk(
    build: Build, gait: Gait, frames: int, start: float, busy_arm: str | None = None
) -> Skeleton:
    """Walk along x on the ground z = 0, from `start` cycles after a left heel strike.

    The walker passes the origin halfway. A busy arm holds a bag, and hardly swings.
    """
    gait = _clear_the_ground(build, gait)
    cycles = np.arange(frames) * gait.cadence / FRAME_RATE
    bones = _pose(build, gait, start + cycles, busy_arm)
    shift = np.zeros((frames, 3))
    surge = 0.013 * _wave(2 * (start + cycles - 0.11))  # The body slows as it vaults over a leg.
    shift[:, 0] = (cycles - cycles.mean()) * _stride_length(build, gait) + surge
    # The bob is no curve of its own: the body rides on whichever foot reaches lowest.
    shift[:, 2] = -np.min([soles(bones, build, side)[..., 2] for side in SIDES], axis=(0, 1))
    return {name: Bone(bone.joint + shift, bone.axes) for name, bone in bones.items()}


def soles(bones: Skeleton, build: Build, side: str) -> Floats:
    """Return the paths [3, frames, 3] of the heel, the ball and the tip of one foot."""
    heel = bones[f"{side} foot"].point((HEEL * build.foot, 0, -ANKLE_HEIGHT))
    toes = bones[f"{side} toes"]
    return np.stack([heel, toes.joint, toes.point((TOES * build.foot, 0, 0))])


def spine_length(build: Build) -> float:
    """From the hips to the base of the neck: what the legs, neck and head leave of the stature."""
    return 1 - ANKLE_HEIGHT - build.leg - neck_length(build) - HEAD_HEIGHT * build.head


def neck_length(build: Build) -> float:
    return 0.024 * build.neck


def leg_lengths(build: Build) -> tuple[float, float]:
    return build.leg * build.thigh_share, build.leg * (1 - build.thigh_share)


def arm_lengths(build: Build) -> tuple[float, float]:
    return 0.172 * build.arm, 0.148 * build.arm


def _clear_the_ground(build: Build, gait: Gait) -> Gait:
    """Lift the knees as far as it takes for the swinging foot to pass above the planted one."""
    swing = np.linspace(0.66, 0.88, 8)
    phase = np.concatenate([swing, swing + 0.5])  # The left leg's swing, then the right's.
    pelvis = _pelvis(gait, phase)
    for _ in range(10):
        left, right = (
            soles(_leg(build, gait, pelvis, own_phase, side), build, side)[..., 2].min(axis=0)
            for side, own_phase in _phases(phase)
        )
        if np.min((left - right) * np.repeat([1, -1], len(swing))) > 0:
            break
        gait = replace(gait, knee_lift=gait.knee_lift + 1)
    return gait


def _phases(phase: Floats) -> list[tuple[str, Floats]]:
    return [("left", phase), ("right", phase + 0.5)]


def _stride_length(build: Build, gait: Gait) -> float:
    """Return the distance per cycle at which a planted foot doesn't slide."""
    planted = np.array([0.08, 0.48])
    ball = _leg(build, gait, _pelvis(gait, planted), planted, "left")["left toes"].joint[:, 0]
    return float((ball[0] - ball[1]) / (planted[1] - planted[0]))


def _pose(build: Build, gait: Gait, phase: Floats, busy_arm: str | None) -> Skeleton:
    pelvis = _pelvis(gait, phase)
    bones = _trunk(build, gait, pelvis, phase)
    for side, own_phase in _phases(phase):
        bones |= _leg(build, gait, pelvis, own_phase, side)
        bones |= _arm(build, gait, bones["chest"], own_phase, side, busy=side == busy_arm)
    return bones


def _pelvis(gait: Gait, phase: Floats) -> Bone:
    joint = np.zeros((len(phase), 3))
    joint[:, 1] = gait.sway * _wave(phase - 0.3)  # Over the foot that bears the weight.
    turn = yaw(-gait.pelvis_turn * _wave(phase))
    return Bone(joint, turn @ roll(gait.pelvis_drop * _wave(phase - 0.15)))


def _trunk(build: Build, gait: Gait, pelvis: Bone, phase: Floats) -> Skeleton:
    half = (0, 0, spine_length(build) / 2)
    lean = gait.lean + 0.7 * _wave(2 * phase - 0.2)
    tilt = roll(gait.side_lean - gait.chest_roll * _wave(phase - 0.25))
    belly = Bone(pelvis.joint, tilt @ pitch(-lean))
    turn = yaw(gait.chest_turn * _wave(phase))  # Against the pelvis.
    chest = Bone(belly.point(half), turn @ tilt @ pitch(-lean - gait.stoop))
    neck = Bone(chest.point(half), pitch(-lean - gait.stoop - gait.head_nod - 8))
    head_axes = yaw(gait.head_turn) @ pitch(-lean - gait.head_nod)
    head = Bone(neck.point((0, 0, neck_length(build) + 0.03)), head_axes)
    return {"pelvis": pelvis, "belly": belly, "chest": chest, "neck": neck, "head": head}


def _leg(build: Build, gait: Gait, pelvis: Bone, phase: Floats, side: str) -> Skeleton:
    sign = SIDES[side]
    upper, lower = leg_lengths(build)
    stance = gait.stance_knee * _curve(_STANCE_KNEE, phase)
    lift = gait.knee_lift * _curve(_LIFT, phase) / 4
    knee = gait.crouch + stance + gait.swing_knee * _curve(_SWING_KNEE, phase) + 2 * lift
    # A softer knee also brings the thigh forward, or the foot would land behind its place.
    give = (gait.crouch + stance - _curve(_STANCE_KNEE, phase)) / 2
    hip = gait.stride * (1 + sign * gait.limp) * (_curve(_THIGH, phase) - 4) + 5 + give + lift
    # The leg leans against the sway, so that the planted foot stays where it is.
    splay = sign * gait.leg_splay - np.degrees(pelvis.joint[:, 1] / build.leg)
    bow = sign * gait.bow_legs
    thigh = Bone(pelvis.point((0, sign * 0.05 * build.hips, 0)), roll(splay + bow) @ pitch(hip))
    shank = Bone(thigh.point((0, 0, -upper)), roll(splay - bow) @ pitch(hip - knee))
    heading = yaw(sign * gait.toe_out)
    foot_axes = heading @ pitch(gait.foot_roll * _curve(_FOOT, phase))
    foot = Bone(shank.point((0, 0, -lower)), foot_axes)
    toe_axes = foot_axes @ pitch(gait.foot_roll * _curve(_TOES, phase))
    toes = Bone(foot.point((BALL * build.foot, 0, -ANKLE_HEIGHT)), toe_axes)
    parts = {"thigh": thigh, "shank": shank, "foot": foot, "toes": toes}
    return {f"{side} {name}": bone for name, bone in parts.items()}


def _arm(
    build: Build, gait: Gait, chest: Bone, phase: Floats, side: str, *, busy: bool
) -> Skeleton:
    sign = SIDES[side]
    upper, lower = arm_lengths(build)
    swing = gait.arm_swing * (1 + sign * gait.arm_bias) * (0.35 if busy else 1.0)
    shoulder = gait.arm_carry - swing * _wave(phase - gait.arm_lag)  # Against its own leg.
    bend = gait.elbow - swing * gait.elbow_swing * _wave(phase - gait.arm_lag - 0.04)
    elbow = np.maximum(bend, 3.0) * (0.5 if busy else 1.0)
    splay = sign * gait.arm_splay * build.waist
    joint = chest.point((0, sign * 0.093 * build.shoulders, spine_length(build) / 2 - 0.052))
    arm = Bone(joint, roll(splay) @ pitch(shoulder))
    forearm_axes = roll(splay / 2) @ yaw(-sign * 10) @ pitch(shoulder + elbow)
    forearm = Bone(arm.point((0, 0, -upper)), forearm_axes)
    hand = Bone(forearm.point((0, 0, -lower)), forearm_axes)
    return {f"{side} arm": arm, f"{side} forearm": forearm, f"{side} hand": hand}


def _wave(phase: Floats) -> Floats:
    return np.asarray(np.cos(2 * np.pi * phase))


def _curve(samples: tuple[int, ...], phase: Floats) -> Floats:
    """Return the smooth periodic curve through evenly spaced samples."""
    harmonics = np.fft.rfft(samples)[:8] / len(samples)
    harmonics[1:] *= 2
    waves = np.exp(2j * np.pi * np.outer(phase, np.arange(len(harmonics))))
    return np.asarray((waves @ harmonics).real)
