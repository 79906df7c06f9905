"""Building a walker's body, clothes and bag on a skeleton. Lengths are fractions of stature."""

from .bones import SIDES, Bone, Skeleton, Vector, upright_bone
from .clothing import Bag, BagStyle, Outfit
from .motion import ANKLE_HEIGHT, HEEL, TOES, arm_lengths, leg_lengths, spine_length
from .person import Build, Hair
from .solid import Blob, Material, Solid, Tube, assemble

# How each style falls from the crown: offsets from the head's joint, and radii.
_HAIR: dict[Hair, list[tuple[Vector, Vector]]] = {
    Hair.SHORT: [((-0.014, 0, 0.03), (0.038, 0.038, 0.03))],
    Hair.BOB: [((-0.014, 0, -0.002), (0.048, 0.052, 0.022))],
    Hair.PONYTAIL: [
        ((-0.052, 0, 0.055), (0.014, 0.014, 0.014)),
        ((-0.076, 0, 0.035), (0.017, 0.017, 0.022)),
        ((-0.078, 0, -0.04), (0.008, 0.01, 0.012)),
    ],
    Hair.LONG: [
        ((-0.022, 0, 0.0), (0.043, 0.052, 0.03)),
        ((-0.058, 0, -0.085), (0.022, 0.048, 0.02)),
    ],
}


def dress(bones: Skeleton, build: Build, outfit: Outfit) -> Solid:
    """Return the whole figure, with its shadow on the floor."""
    tubes = [_shadow(bones), *_head(bones, build), *_trunk(bones, build, outfit)]
    for side in SIDES:
        tubes += _arm(bones, build, outfit, side)
        tubes += _leg(bones, build, outfit, side)
        tubes += _shoe(bones, build, outfit, side)
    if outfit.bag:
        tubes += _bag(bones, build, outfit.bag)
    return assemble(tubes, build.stature)


def _ball(bone: Bone, offset: Vector, radius: float) -> Blob:
    return Blob(bone, offset, (radius, radius, radius))


def _scaled(vector: Vector, factor: float) -> Vector:
    return vector[0] * factor, vector[1] * factor, vector[2] * factor


def _shadow(bones: Skeleton) -> Tube:
    floor = [upright_bone(bones[f"{side} foot"].point((0.04, 0, 0)) * (1, 1, 0)) for side in SIDES]
    return Tube(Material.SHADOW, [Blob(spot, (0, 0, 0), (0.12, 0.095, 0.007)) for spot in floor])


def _head(bones: Skeleton, build: Build) -> list[Tube]:
    def blob(offset: Vector, radii: Vector, volume: float = 1.0) -> Blob:
        return Blob(bones["head"], _scaled(offset, build.head), _scaled(radii, build.head * volume))

    girth = 0.031 * build.limbs**0.6
    neck = [_ball(bones["neck"], (-0.006, 0, 0), girth), _ball(bones["head"], (0, 0, 0), girth)]
    skull = blob((0.004, 0, 0.05), (0.054, 0.044, 0.046))
    jaw = blob((0.025, 0, -0.004), (0.03, 0.031, 0.027))
    crown = blob((0.002, 0, 0.057), (0.056, 0.046, 0.04), build.hair_volume)
    fall = [blob(offset, radii, build.hair_volume) for offset, radii in _HAIR[build.hair]]
    return [
        Tube(Material.SKIN, neck, "head"),
        Tube(Material.SKIN, [skull, jaw], "head"),
        Tube(Material.HAIR, [crown, *fall], "head"),
    ]


def _trunk(bones: Skeleton, build: Build, outfit: Outfit) -> list[Tube]:
    def ring(bone: str, offset: Vector, depth: float, width: float, height: float) -> Blob:
        radii = (depth * build.depth + outfit.ease, width + outfit.ease, height)
        return Blob(bones[bone], offset, radii)

    top = spine_length(build) / 2
    collar = ring("chest", (-0.008, 0, top - 0.008 + outfit.ease), 0.034, 0.04, 0.014)
    yoke = ring("chest", (-0.008, 0, top - 0.052), 0.05, 0.098 * build.shoulders, 0.03)
    chest = ring("chest", (0.002, 0, top - 0.12), 0.066 * build.chest, 0.088 * build.chest, 0.06)
    paunch = 0.002 + 0.04 * (build.waist - 1)
    waist = ring("belly", (paunch, 0, 0.09), 0.06 * build.waist, 0.081 * build.waist, 0.04)
    hips = (0.066 * build.hips, 0.095 * build.hips)
    hem = ring("pelvis", (-0.004, 0, -min(outfit.hem, 0.04)), *hips, 0.012)
    seat = Blob(bones["pelvis"], (-0.008, 0, -0.005), (hips[0] * build.depth, hips[1], 0.06))
    tubes = [
        Tube(Material.TOP, [collar, yoke, chest, waist, hem], "torso"),
        Tube(Material.TROUSERS, [waist, seat], "torso"),
    ]
    if outfit.hem > 0.04:
        tubes.append(_coat_tails(bones, build, outfit, hem))
    if outfit.hood:
        radii = (outfit.hood * 0.8, outfit.hood * 1.4, outfit.hood)
        hood = Blob(bones["chest"], (-0.055, 0, top - 0.005), radii)
        tubes.append(Tube(Material.TOP, [hood, chest], "torso"))
    return tubes


def _coat_tails(bones: Skeleton, build: Build, outfit: Outfit, hips: Blob) -> Tube:
    """Hang cloth from the hips around both thighs, which push it open at each step."""
    radius = 0.052 * build.hips + outfit.ease
    left, right = (
        Blob(bones[f"{side} thigh"], (-0.004, 0, -outfit.hem), (radius * 1.15, radius, 0.01))
        for side in SIDES
    )
    return Tube(Material.TOP, [hips, left, right, hips], "dress")


def _arm(bones: Skeleton, build: Build, outfit: Outfit, side: str) -> list[Tube]:
    arm, forearm, hand = (bones[f"{side} {name}"] for name in ("arm", "forearm", "hand"))
    slack = 0.7 * outfit.ease
    cuff = 0.017 * build.limbs + slack
    sleeve = [
        _ball(arm, (0, 0, -0.004), 0.029 * build.limbs + slack),
        _ball(forearm, (0, 0, 0), 0.023 * build.limbs + slack),
        Blob(forearm, (0, 0, 0.01 - arm_lengths(build)[1]), (cuff, cuff, 0.01)),
    ]
    fist = [_ball(hand, (0, 0, 0), 0.014), Blob(hand, (0.003, 0, -0.048), (0.025, 0.018, 0.036))]
    return [Tube(Material.TOP, sleeve, f"{side} arm"), Tube(Material.SKIN, fist, f"{side} hand")]


def _leg(bones: Skeleton, build: Build, outfit: Outfit, side: str) -> list[Tube]:
    thigh, shank = bones[f"{side} thigh"], bones[f"{side} shank"]
    lower = leg_lengths(build)[1]
    top, knee, calf = (r * build.limbs + outfit.trouser_ease for r in (0.05, 0.033, 0.032))
    trousers = [
        Blob(thigh, (0, 0, -0.035), (top * 1.08, top * 0.92, 0.06)),
        _ball(shank, (0, 0, 0), knee),
        _ball(shank, (-0.006, 0, -0.32 * lower), calf),
        Blob(shank, (0, 0, 0.004 - lower), (outfit.cuff, outfit.cuff * 0.85, 0.012)),
    ]
    return [Tube(Material.TROUSERS, trousers, f"{side} leg")]


def _shoe(bones: Skeleton, build: Build, outfit: Outfit, side: str) -> list[Tube]:
    foot, toes = bones[f"{side} foot"], bones[f"{side} toes"]
    width, height = 0.027 * outfit.shoes, 0.016 * outfit.shoes
    heel = Blob(foot, (HEEL * build.foot + 0.016, 0, height - ANKLE_HEIGHT), (0.026, 0.022, height))
    ball = Blob(toes, (0, 0, height), (0.025, width, height))
    tip = Blob(toes, (TOES * build.foot - 0.012, 0, height * 0.8), (0.02, 0.02, height * 0.8))
    ankle = _ball(foot, (0, 0, 0), 0.025)
    return [
        Tube(Material.SHOES, blobs, f"{side} foot")
        for blobs in ([ankle, heel, ball, tip], [ankle, ball])
    ]


def _bag(bones: Skeleton, build: Build, bag: Bag) -> list[Tube]:
    sign, size = SIDES[bag.side], bag.size
    top = spine_length(build) / 2
    if bag.style is BagStyle.BACKPACK:
        back = -0.062 * build.chest * build.depth - 0.042 * size
        level = top - 0.085 + bag.shift
        upper = Blob(bones["chest"], (back + 0.012, 0, level), _scaled((0.045, 0.075, 0.045), size))
        base = (back - 0.008, 0, level - 0.15 * size)
        lower = Blob(bones["chest"], base, _scaled((0.056, 0.09, 0.045), size))
        return [Tube(Material.BAG, [upper, lower])]
    if bag.style is BagStyle.SHOULDER:
        bone = bones["belly"]
        x, y, z = -0.055 + 1.5 * bag.shift, sign * (0.095 * build.hips + 0.03), 0.06
        anchor = _ball(bones["chest"], (0, sign * 0.08, top - 0.025), 0.006)
    else:
        bone = upright_bone(bones[f"{bag.side} hand"].point((0, 0, -0.06)))
        x, y, z = bag.shift / 2, sign * 0.012, -0.05
        anchor = _ball(bone, (0, 0, 0), 0.006)
    lid = Blob(bone, (x, y, z), _scaled((0.095, 0.03, 0.016), size))
    floor = Blob(bone, (x, y, z - 0.125 * size), _scaled((0.105, 0.042, 0.028), size))
    strap = [anchor, _ball(bone, (x, y, z), 0.012)]
    return [Tube(Material.BAG, [lid, floor]), Tube(Material.BAG, strap)]
