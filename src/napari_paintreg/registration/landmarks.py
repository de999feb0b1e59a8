"""Pairs of points placed by hand: what is wrong with them, what they predict, and snapping a click."""

from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from napari_paintreg.errors import LandmarkError
from napari_paintreg.geometry.fitting import FEWEST_PAIRS, fit_matrix, in_line, in_line_but_one
from napari_paintreg.geometry.transform import Model, Transform, inside, scaling
from napari_paintreg.registration.blocks import SHARP, SOFT, Pair

THINNEST = 0.025  # width over length of a set of points: below this it is a line
CLUSTERED = 0.15  # of an image's side: errors of a pixel grow tenfold towards the far corner
PLAINLY_TURNED = 0.08  # height over base of a triangle whose sense no slip of the hand can change
CHECKED_PAIRS = 20  # of a longer list, for crossing; a wrong pair among more shows in its residual
SNAP_BLOCK = 96  # px; a click may be a quarter of this off
SNAP_CLARITY = 1.5  # a lone block has no neighbours to vouch for it, so its peak must be plain


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Pairs of points that show the same places in two images.

    Parameters
    ----------
    reference, moving : (N, 2) arrays
        In (x, y) pixels of the reference, and of the moving image.
    numbers : tuple of int
        What messages call them; by default 1, 2, 3, ...

    Examples
    --------
    >>> align(visible, infrared, landmarks=Landmarks(on_visible, on_infrared))
    """

    reference: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    moving: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    numbers: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        for side in ("reference", "moving"):
            object.__setattr__(self, side, np.asarray(getattr(self, side), float).reshape(-1, 2))
        if len(self.reference) != len(self.moving):
            raise LandmarkError("Each landmark on the reference needs one on the other image.")
        object.__setattr__(self, "numbers", self.numbers or tuple(range(1, len(self) + 1)))

    def __len__(self) -> int:
        return len(self.reference)

    def same_as(self, other: "Landmarks") -> bool:
        return np.array_equal(self.reference, other.reference) and np.array_equal(self.moving, other.moving)

    def check(self, model: Model, reference_shape: tuple[int, int], moving_shape: tuple[int, int]) -> str:
        """Raise `LandmarkError` if these pairs cannot fix the model; else return a warning, or nothing."""
        if len(self) < FEWEST_PAIRS[model]:
            raise LandmarkError(
                f"The {model} model needs {FEWEST_PAIRS[model]} pairs of landmarks, not {len(self)}."
            )
        sides = {"reference": (self.reference, reference_shape), "other image": (self.moving, moving_shape)}
        for name, (points, shape) in sides.items():
            if not (within := inside(points, shape, -1)).all():
                raise LandmarkError(f"Landmark {self.numbers[within.argmin()]} lies outside the {name}.")
            _, firsts, again = np.unique(points.round(), axis=0, return_index=True, return_inverse=True)
            for index in np.flatnonzero(firsts[again.ravel()] != np.arange(len(self)))[:1]:
                twins = self.numbers[firsts[again.ravel()[index]]], self.numbers[index]
                raise LandmarkError(
                    "Landmarks {} and {} are the same spot on the {}: delete one.".format(*twins, name)
                )
            lined = list(range(len(self))) if in_line(points, THINNEST) else []
            if not lined and FEWEST_PAIRS[model] == 4 and len(self) <= CHECKED_PAIRS:
                lined = in_line_but_one(points, THINNEST)
            if lined:
                raise LandmarkError(
                    f"Landmarks {_listed(np.take(self.numbers, lined))} lie on one line on the {name}. "
                    "Move one well away from it: near the four corners is best."
                )
        if self._crossed():
            raise LandmarkError(
                "The landmarks are crossed: they do not go round in the same order on both images. "
                "Make sure that each number marks the same spot on both."
            )
        if all(np.ptp(points, axis=0).max() < CLUSTERED * max(shape) for points, shape in sides.values()):
            return "The landmarks are clustered, so the fit may be far off away from them. Spread them out."
        return ""

    def _crossed(self) -> bool:
        triples = np.array(list(combinations(range(min(len(self), CHECKED_PAIRS)), 3)))
        senses = []
        for points in (self.reference, self.moving):
            edges = (points[triples] - np.roll(points[triples], 1, axis=1)) @ [1, 1j]
            height = (edges[:, 0].conj() * edges[:, 1]).imag / (np.abs(edges).max(axis=1) ** 2 + 1e-9)
            senses.append(np.sign(height) * (np.abs(height) > (PLAINLY_TURNED if len(self) > 4 else 0)))
        return bool((senses[0] * senses[1] > 0).any() and (senses[0] * senses[1] < 0).any())

    def rough_transform(self, scale: float) -> Transform | None:
        """The best guess that even one pair allows; `scale` is the moving px per reference px to assume."""
        if not len(self):
            return None
        reference, moving = self.reference, self.moving
        if len(self) >= 3 and not in_line(reference, THINNEST) and not in_line(moving, THINNEST):
            return Transform(fit_matrix(reference, moving, Model.AFFINE))
        here, there = ((points - points[0]) @ [1, 1j] for points in (reference, moving))
        turn = (
            complex(np.vdot(here, there) / np.vdot(here, here))
            if here.any() and there.any()
            else complex(scale)
        )
        matrix = np.array([[turn.real, -turn.imag, 0], [turn.imag, turn.real, 0], [0, 0, 1]])
        return Transform(scaling(1, moving[0]) @ matrix @ scaling(1, -reference[0]))


def snap(pair: Pair, transform: Transform, on_reference: np.ndarray, click: np.ndarray) -> np.ndarray | None:
    """The place near `click` on the moving image that matches a point of the reference, if one plainly does.

    Only the scale and rotation of `transform` matter.
    """
    local = np.eye(3)
    local[:2, :2] = transform.jacobian(on_reference)
    finest = max(1, 1 / transform.scale(on_reference))
    found = None
    for step, blur in ((2 * finest, SOFT), (finest, SHARP)):
        through = Transform(scaling(1, click if found is None else found) @ local @ scaling(1, -on_reference))
        match = pair.match(through, on_reference[None], SNAP_BLOCK, step, blur)
        if match.clarity[0] > SNAP_CLARITY:
            found = match.moving[0]
    return found


def _listed(numbers: np.ndarray) -> str:
    return ", ".join(map(str, numbers[:-1])) + f" and {numbers[-1]}"
