"""Guess the pose: correlate the structure of thumbnails over scale, rotation and mirror."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Literal

import cv2
import numpy as np

from napari_paintreg.geometry.transform import Transform, scaling
from napari_paintreg.progress import Progress, in_parallel
from napari_paintreg.registration.blocks import Pair
from napari_paintreg.registration.structure import as_complex, as_pairs, structure
from napari_paintreg.registration.subject import Subject

RIM_ERROR = 1.0  # px: steps in scale and rotation leave the rim of the template at most this far off
WIDEST_SCALE = 24  # one image's pixels may be this many times the other's
OVERSAMPLING = 2  # structure is taken at this finer scale, so that texture still has a direction
GUESSES = 4  # handed on from each round

Turn = tuple[float, bool]  # rotation in radians, mirrored


@dataclass(frozen=True)
class Round:
    side: int  # px of the template: more sees fainter likeness, and costs its fourth power
    zoom: float  # one image may show this many times less of the painting's side than the other
    turns: Literal["upright", "square", "any"]
    done: float  # share of the whole search's time at the end of this round

    @property
    def step(self) -> float:
        """Between neighbouring rotations, in radians, and between neighbouring scales, as a share."""
        return 4 * RIM_ERROR / self.side

    def orientations(self) -> list[Turn]:
        if self.turns == "upright":
            return [(0, False)]
        count = 4 if self.turns == "square" else 4 * round(math.pi / 2 / (1.3 * self.step))
        return [(2 * math.pi * turn / count, mirrored) for mirrored in (False, True) for turn in range(count)]


LIKELY_ROUNDS = (Round(64, 1.8, "upright", 0.01), Round(64, 1.8, "square", 0.02), Round(44, 1.8, "any", 0.06))
"""Two overall views, which differ by no more than their margins."""

OTHER_ROUNDS = (
    Round(64, 5, "upright", 0.09),
    Round(44, 21, "upright", 0.15),
    Round(104, 1.8, "square", 0.2),
    Round(48, 21, "square", 0.35),
    Round(64, 4.5, "any", 0.7),
    Round(34, 21, "any", 1),
)
"""Details, and pictures with little in common."""


@dataclass(frozen=True)
class Guess:
    score: float  # the correlation peak, in standard deviations
    transform: Transform


def guess_poses(pair: Pair, round_: Round, progress: Progress) -> list[Guess]:
    """The best few guesses of one round."""
    count = round(math.log(round_.zoom) / round_.step)
    sides = pair.moving.side / pair.reference.side
    zooms = list(np.exp(np.arange(-count, count + 1) * round_.step))
    if pair.moving.ppi and pair.reference.ppi and round_.turns != "any":
        hinted = sides * pair.reference.ppi / pair.moving.ppi
        zooms += [hinted] if round_.zoom < max(hinted, 1 / hinted) < OTHER_ROUNDS[-1].zoom else []
    zooms = [zoom for zoom in zooms if 1 / WIDEST_SCALE < sides / zoom < WIDEST_SCALE]
    results = in_parallel(_Search(pair, round_).correlate, zooms, progress, "Searching")
    return _distinct(pair, [guess for guesses in results for guess in guesses])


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


class _Search:
    """At zoom z the moving image shows z times as much as the reference; the smaller view is the template."""

    def __init__(self, pair: Pair, round_: Round) -> None:
        self._pair, self._side, self._turns = pair, round_.side, round_.orientations()
        self._field = cache(_field)
        self._template = cache(self._turned)

    def _turned(self, subject: Subject, turn: Turn) -> tuple[np.ndarray, np.ndarray]:
        """The template, of unit energy, and the matrix from the subject's pixels to it."""
        pixel = subject.side / self._side / OVERSAMPLING
        field = self._field(subject, pixel)
        angle = turn[0]
        linear = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        linear = linear * [-1 if turn[1] else 1, 1] / OVERSAMPLING
        middle = (np.array(field.shape[::-1]) - 1) / 2
        size = np.ceil(np.abs(linear) @ (2 * middle) + 1).astype(int)
        matrix = np.vstack([np.column_stack([linear, (size - 1) / 2 - linear @ middle]), [0, 0, 1]])
        turned = as_complex(cv2.warpAffine(as_pairs(field), matrix[:2], size))
        turned = (turned.conj() if turn[1] else turned) * np.complex64(np.exp(2j * angle))
        return as_pairs(turned / (np.linalg.norm(turned) + 1e-9)), matrix @ np.linalg.inv(scaling(pixel))

    def correlate(self, zoom: float) -> list[Guess]:
        small, large = (self._pair.moving, self._pair.reference)[:: 1 if zoom <= 1 else -1]
        pixel = large.side / self._side / max(zoom, 1 / zoom)
        scene = _field(large, pixel / OVERSAMPLING)[::OVERSAMPLING, ::OVERSAMPLING]
        from_scene = scaling(pixel / OVERSAMPLING) @ np.diag([OVERSAMPLING, OVERSAMPLING, 1])
        templates = [self._template(small, turn) for turn in self._turns]
        longest = max(max(template.shape) for template, _ in templates)
        shape = np.array([cv2.getOptimalDFTSize(max(side + longest // 2, longest)) for side in scene.shape])
        canvas = np.zeros((*shape, 2), np.float32)
        as_complex(canvas)[: scene.shape[0], : scene.shape[1]] = scene / (scene.std() + 1e-9)
        spectrum = cv2.dft(canvas) * np.float32(math.sqrt(2) / shape.prod())
        peaks = []
        for template, to_template in templates:
            canvas[:] = 0
            canvas[: template.shape[0], : template.shape[1]] = template
            cross = cv2.mulSpectrums(spectrum, cv2.dft(canvas), 0, conjB=True)
            _, score, _, corner = cv2.minMaxLoc(cv2.extractChannel(cv2.idft(cross, cross), 0))
            peaks.append((score, corner, template.shape[1::-1], to_template))
        guesses = []
        for score, corner, size, to_template in sorted(peaks, key=lambda peak: -peak[0])[:GUESSES]:
            # The correlation wraps around: take the place nearest to the scene's middle.
            middle = (np.array(scene.shape[::-1]) - size) / 2
            place = (corner - middle + shape[::-1] / 2) % shape[::-1] - shape[::-1] / 2 + middle
            matrix = from_scene @ scaling(1, place) @ to_template
            guesses.append(Guess(score, Transform(np.linalg.inv(matrix) if zoom <= 1 else matrix)))
        return guesses


def _field(subject: Subject, pixel: float) -> np.ndarray:
    """Structure without its broad trend, smooth enough to be sampled every OVERSAMPLING px."""
    grey, usable = subject.thumbnail(pixel)
    height, width = grey.shape
    padded = np.zeros((cv2.getOptimalDFTSize(height), cv2.getOptimalDFTSize(width)), np.complex64)
    padded[:height, :width] = structure(grey, subject.grey_range) * cv2.erode(usable, None)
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
    return np.asarray(field / np.sqrt(np.maximum(energy, 0) + 0.3 * energy.mean() + 1e-12))
