"""Guess the pose: correlate the structure of thumbnails over scale, rotation and mirror."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Literal

import cv2
import numpy as np

from napari_paintreg.geometry.transform import Transform, scaling
from napari_paintreg.progress import Progress, in_parallel, part
from napari_paintreg.registration.blocks import Pair
from napari_paintreg.registration.structure import as_complex, as_pairs, structure
from napari_paintreg.registration.subject import Subject

RIM_ERROR = 1.0  # px: steps in scale and rotation leave the rim of the template at most this far off
WIDEST_SCALE = 24  # one image's pixels may be this many times the other's
OVERSAMPLING = 2  # structure is taken at this finer scale, so that texture still has a direction
GUESSES = 4  # handed on from each round
RUNG = 2 ** (1 / 3)  # between the scales at which the scene is seen; the template is scaled in between
FINEST = 0.6  # of its own pixels is the smallest in which an image is searched
INSET = 0.15  # of the template's side: how far its middle stays within the scene
LONG = 2.5  # a picture that is so many times longer than wide is a strip
BARS = 0.3  # of a picture's side: what runs straight along an axis for so long is a cradle, or grain
AXIAL = 0.5  # the weight that edges along an axis then keep

Turn = tuple[float, bool]  # rotation in radians, mirrored


@dataclass(frozen=True)
class Round:
    side: int  # px of the template: more sees fainter likeness, and costs its fourth power
    zooms: tuple[float, float]  # one image shows from so many to so many times less of the painting's side
    turns: Literal["upright", "square", "any"]
    done: float  # share of the whole search's time at the end of this round
    unbarred: bool = False  # without what runs along the images' axes

    @property
    def step(self) -> float:
        """Between neighbouring rotations, in radians, and between neighbouring scales, as a share."""
        return 4 * RIM_ERROR / self.side

    def orientations(self, strip: bool) -> list[Turn]:
        """A strip's ends lie far out, so even an upright one is tried a little askew."""
        if self.turns == "upright":
            return [(turn * self.step / 2, False) for turn in ((0, -1, 1) if strip else (0,))]
        count = 4 if self.turns == "square" else 4 * round(math.pi / 2 / (1.3 * self.step))
        return [(2 * math.pi * turn / count, mirrored) for mirrored in (False, True) for turn in range(count)]


LIKELY_ROUNDS = (
    Round(64, (1, 1.8), "upright", 0.01),
    Round(64, (1, 1.8), "square", 0.03),
    Round(44, (1, 1.8), "any", 0.08),
)
"""Two overall views, which differ by no more than their margins."""

OTHER_ROUNDS = (
    Round(64, (1.8, 7), "upright", 0.13),
    Round(104, (1, 1.8), "square", 0.18),
    Round(96, (1, 3.5), "upright", 0.23, unbarred=True),
    Round(44, (8, 20), "upright", 0.4),
    Round(64, (1.8, 3.5), "square", 0.43, unbarred=True),
    Round(48, (1.8, 18), "square", 0.55),
    Round(56, (1, 4), "any", 0.8),
    Round(34, (5, 20), "any", 1),
)
"""Details, cradled plates, and pictures with little in common."""


@dataclass(frozen=True)
class Guess:
    score: float  # the correlation peak, in standard deviations
    transform: Transform


@dataclass(frozen=True, eq=False)
class _View:
    """A picture's structure, and the matrix from that to its own pixels."""

    field: np.ndarray
    matrix: np.ndarray


class Search:
    """Either image may be the template, which is sought in the other, the scene. Rounds share their scenes."""

    def __init__(self, pair: Pair) -> None:
        self._pair, self._view = pair, cache(_view)

    def guesses(self, round_: Round, progress: Progress) -> list[Guess]:
        """The best few guesses of one round."""
        ways = (self._pair.moving, self._pair.reference), (self._pair.reference, self._pair.moving)
        found = []
        for number, (small, large) in enumerate(ways):
            for score, matrix in self._sought(
                small, large, round_, part(progress, number / 2, (number + 1) / 2)
            ):
                found.append(Guess(score, Transform(matrix if number else np.linalg.inv(matrix))))
        return _distinct(self._pair, found)

    def _sought(
        self, small: Subject, large: Subject, round_: Round, progress: Progress
    ) -> list[tuple[float, np.ndarray]]:
        """The best scores, each with its matrix from `small` to `large`."""
        sides = np.ptp(small.extent, axis=0) + 1
        strip = sides.max() > LONG * sides.min()
        between = max(
            1, round(math.log(RUNG) / round_.step * (2 if strip and round_.turns == "upright" else 1))
        )
        # On rung r, and with the template enlarged by RUNG ** s, the zoom is RUNG ** (r - s) / base.
        shares, base = (np.arange(between) + 0.5) / between - 0.5, round_.side / LIKELY_ROUNDS[0].side
        low, high = (math.log(zoom * base, RUNG) for zoom in round_.zooms)
        pixels = [
            large.side / LIKELY_ROUNDS[0].side / RUNG**rung for rung in range(round(low), round(high) + 1)
        ]
        own = small.side / round_.side
        pixels = [
            pixel
            for pixel in pixels
            if pixel >= FINEST and 1 / WIDEST_SCALE / RUNG < pixel / own < WIDEST_SCALE * RUNG
        ]
        if not pixels:
            return []
        wanted = [(large, pixel, round_.unbarred) for pixel in pixels]
        wanted += [(small, own / RUNG**share, round_.unbarred) for share in shares]
        views = list(in_parallel(lambda key: self._view(*key), wanted, part(progress, 0, 0.2), "Searching"))
        poses = [(view, turn) for view in views[len(pixels) :] for turn in round_.orientations(strip)]
        box = np.ceil(
            np.max([np.abs(_linear(turn)) @ view.field.shape[::-1] for view, turn in poses], axis=0)
        ).astype(int)
        scenes = _Scenes(views[: len(pixels)], box, INSET * round_.side)

        def correlate(start: int) -> list[tuple[float, np.ndarray]]:
            batch = poses[start : start + 8]
            return [peak for pair in range(0, len(batch), 2) for peak in scenes.peaks(batch[pair : pair + 2])]

        batches = in_parallel(correlate, range(0, len(poses), 8), part(progress, 0.2, 1), "Searching")
        return sorted((peak for peaks in batches for peak in peaks), key=lambda peak: -peak[0])[
            : 20 * GUESSES
        ]


def _distinct(pair: Pair, guesses: list[Guess]) -> list[Guess]:
    """The best guesses, without their neighbours in scale and rotation."""
    kept: list[Guess] = []
    for guess in sorted(guesses, key=lambda guess: -guess.score):
        box = pair.box(guess.transform)
        there = guess.transform.to_moving(box)
        if all(
            np.abs(other.transform.to_reference(there) - box).max() > 0.12 * np.ptp(box, axis=0).max()
            for other in kept
        ):
            kept.append(guess)
        if len(kept) == GUESSES:
            break
    return kept


def _linear(turn: Turn) -> np.ndarray:
    """From an oversampled view to the turned template."""
    angle, mirrored = turn
    rotation = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    return np.asarray(rotation * [-1 if mirrored else 1, 1] / OVERSAMPLING)


class _Scenes:
    """Views at several scales, cut into overlapping tiles of one size, so that a template is transformed once for all.

    Templates lie in the middle of a `box` of (columns, rows), and keep their own middle `inset` px within a scene.
    """

    def __init__(self, views: Sequence[_View], box: np.ndarray, inset: float) -> None:
        self._box, self._tiles = box, list[tuple[list[np.ndarray], list[int], np.ndarray]]()
        scenes = [view.field[::OVERSAMPLING, ::OVERSAMPLING] for view in views]
        spans = [np.maximum(np.array(scene.shape[::-1]) - 2 * int(inset), 1) for scene in scenes]
        options = [
            np.array([cv2.getOptimalDFTSize(int(side)) for side in np.minimum(box * gain, box + spans[-1])])
            for gain in (1.5, 2, 2.5, 3, 4)
        ]
        options += [np.array([side, side]) for side in (128, 256) if side > box.max()]

        def cost(size: np.ndarray) -> float:
            count = sum(np.ceil(span / (size - box + 1)).prod() for span in spans) + 2  # 2: for the templates
            return float(size.prod() * count * (0.8 if size.prod().item().bit_count() == 1 else 1))

        self._size = size = min(options, key=cost)
        stride = size - box + 1
        for view, scene, span in zip(views, scenes, spans, strict=True):
            start = (np.array(scene.shape[::-1]) - span) // 2 - box // 2
            padded = np.pad(scene / np.float32(scene.std() + 1e-9), [(side, side) for side in size[::-1]])
            for corner in product(
                *(range(0, length, step) for length, step in zip(span, stride, strict=True))
            ):
                left, top = start + corner + size
                tile = padded[top : top + size[1], left : left + size[0]] * np.float32(
                    math.sqrt(2) / size.prod()
                )
                spectra = [
                    as_complex(cv2.dft(np.ascontiguousarray(half), flags=cv2.DFT_COMPLEX_OUTPUT))
                    for half in (tile.real, tile.imag)
                ]
                matrix = view.matrix @ np.diag([OVERSAMPLING, OVERSAMPLING, 1]) @ scaling(1, start + corner)
                self._tiles.append((spectra, np.minimum(stride, span - corner).tolist(), matrix))

    def peaks(self, poses: Sequence[tuple[_View, Turn]]) -> list[tuple[float, np.ndarray]]:
        """The best scores of one or two templates. A correlation is real, so two share one complex transform."""
        canvas, matrices = np.zeros((2, *self._size[::-1], 2), np.float32), []
        for number, (view, turn) in enumerate(poses):
            linear, middle = _linear(turn), (np.array(view.field.shape[::-1]) - 1) / 2
            matrix = np.vstack([np.column_stack([linear, (self._box - 1) / 2 - linear @ middle]), [0, 0, 1]])
            turned = as_complex(cv2.warpAffine(as_pairs(view.field), matrix[:2], self._box))
            turned = (turned.conj() if turn[1] else turned) * np.complex64(
                np.exp(2j * turn[0]) / (np.linalg.norm(turned) + 1e-9)
            )
            canvas[:, : self._box[1], : self._box[0], number] = turned.real, turned.imag
            matrices.append(matrix @ np.linalg.inv(view.matrix))
        templates = [as_complex(cv2.dft(half)).conj() for half in canvas]
        found, (cross, other) = [], np.empty_like(templates)
        for spectra, (width, height), to_scene in self._tiles:
            np.multiply(spectra[0], templates[0], out=cross)
            cross += np.multiply(spectra[1], templates[1], out=other)
            first, second = cv2.split(cv2.idft(as_pairs(cross), as_pairs(other))[:height, :width])
            _, highest, _, place = cv2.minMaxLoc(first)
            lowest, _, second_place, _ = cv2.minMaxLoc(second)
            found += [(highest, place, 0, to_scene), (-lowest, second_place, 1, to_scene)][: len(poses)]
        best = sorted(found, key=lambda peak: -peak[0])[:GUESSES]
        return [
            (score, to_scene @ scaling(1, place) @ matrices[number])
            for score, place, number, to_scene in best
        ]


def _view(subject: Subject, pixel: float, unbarred: bool) -> _View:
    """Structure without its broad trend, smooth enough to be sampled every OVERSAMPLING px, each `pixel` large."""
    pixel /= OVERSAMPLING
    (left, top), (right, bottom) = np.rint((subject.extent + [[0], [1]]) / pixel).astype(int)
    grey, usable = (
        np.ascontiguousarray(one[top : max(bottom, top + 1), left : max(right, left + 1)])
        for one in subject.thumbnail(pixel)
    )
    height, width = grey.shape
    if unbarred:
        length = max(3, round(BARS * math.sqrt(grey.size)))
        for size in ((length, 1), (1, length)):
            grey = grey - cv2.blur(grey, size)
    padded = np.zeros((cv2.getOptimalDFTSize(height), cv2.getOptimalDFTSize(width)), np.complex64)
    padded[:height, :width] = structure(grey, subject.grey_range) * cv2.erode(usable, None)
    if unbarred:
        padded.real *= AXIAL
    spectrum = as_complex(cv2.dft(as_pairs(padded)))
    # Long straight lines (frames, cradles) gather in few frequencies: level those.
    strength = np.abs(spectrum)
    down, across = (
        (2 * np.pi * OVERSAMPLING * np.fft.fftfreq(side)).astype(np.float32) ** 2 for side in padded.shape
    )
    fine, broad = (
        np.outer(np.exp(-(sigma**2) / 2 * down), np.exp(-(sigma**2) / 2 * across)) for sigma in (0.5, 3)
    )
    spectrum *= (fine - broad) / (strength + strength.mean() + 1e-9)
    field = as_complex(cv2.idft(as_pairs(spectrum)))[:height, :width]
    energy = cv2.blur(np.abs(field) ** 2, (8 * OVERSAMPLING + 1,) * 2)
    return _View(
        field / np.sqrt(np.maximum(energy, 0) + 0.3 * energy.mean() + 1e-12),
        scaling(pixel, (left * pixel, top * pixel)),
    )
