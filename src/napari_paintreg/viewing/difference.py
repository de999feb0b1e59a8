"""What one picture shows that another does not predict: an aid to the eye, which detects nothing.

The second is matched to the first in sharpness, then in tone and colour by a polynomial, and last in lighting
and in what is left of their misalignment, by a robust linear fit in broad neighbourhoods.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement

import cv2
import numpy as np

from napari_paintreg.errors import UsageError
from napari_paintreg.images.channels import (
    for_opencv,
    holds_data,
    is_colour,
    opaque,
    to_grey,
    with_alpha,
    without_alpha,
)
from napari_paintreg.images.credits import combined
from napari_paintreg.images.image import Image, Modality
from napari_paintreg.images.pixels import Computed, Pixels, Window, grown, tiles
from napari_paintreg.images.pyramid import enlarged
from napari_paintreg.progress import Progress, in_parallel, part
from napari_paintreg.viewing.layers import Aligned, Grid

GREY = 32768  # no difference; the whole range from black to white is as many levels either way
SHOWN = 0.2  # of that range is shown either way. It is fixed, so that noise does not pass for change.
BLURS = 0.0, 0.5, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0, 5.6  # px, tried on either picture
NOISE_BLUR = 0.6  # px, on both
LIGHTING = 1 / 30  # of the longer side: the radius within which light is taken to be even
SLACK_PX = 0.35  # what so small a misalignment could explain is not shown
MOST_CELLS, SMALLEST_CELL = 60_000, 8  # squares, and their px, in which the local fit is summed
PATCH, OVERVIEW = 192, 512  # px


@dataclass(frozen=True, eq=False)
class _Picture:
    """One of the two on the common grid, from 0 to 1."""

    pixels: Pixels
    limits: tuple[float, float]
    grey: bool
    blur: float = 0.0

    def unit(self, block: np.ndarray) -> np.ndarray:
        colours = for_opencv(to_grey(block) if self.grey else without_alpha(block)).astype(np.float32)
        return np.atleast_3d((colours - self.limits[0]) / np.float32(self.limits[1] - self.limits[0]))

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Its values, where they hold data, and where they are burnt out."""
        block, sigma = self.pixels[window], math.hypot(self.blur, NOISE_BLUR)
        reach = np.ones((2 * math.ceil(2 * sigma) + 3,) * 2, np.uint8)
        present = cv2.erode(holds_data(block).view(np.uint8), reach) > 0
        burnt = np.zeros(present.shape, bool)
        if block.dtype.kind != "f" and (full := without_alpha(block) >= opaque(block.dtype)).any():
            burnt = cv2.dilate(np.atleast_3d(full).any(axis=2).view(np.uint8), reach) > 0
        return np.atleast_3d(cv2.GaussianBlur(self.unit(block), (0, 0), sigma)), present, burnt


@dataclass(frozen=True, eq=False)
class Difference:
    """`image` is mid-grey where the two agree. `blur` px were given to the first; if negative, to the second."""

    image: Image
    blur: float
    predicted: bool  # they are of different modalities


def difference(first: Aligned, second: Aligned, on: Image, progress: Progress) -> Difference:
    """The first less the second, on the grid of the image that both are aligned to."""
    kinds = {first.image.modality, second.image.modality}
    colour = is_colour(first.image.pixels) and is_colour(second.image.pixels)
    # In grey, a change of hue alone would not show, so a colour picture of no stated kind is a further state.
    states = len(kinds) == 1 or (colour and Modality.OTHER in kinds)
    grey = not (states and colour)
    grid = Grid(on.shape)
    first.prepare(part(progress, 0, 0.1))
    second.prepare(part(progress, 0.1, 0.2))
    pair = _Pair(
        _Picture(first.on(grid).pixels, Aligned(first.image).limits, grey),
        _Picture(second.on(grid).pixels, Aligned(second.image).limits, False),
    )
    pixel = max(1.0, math.sqrt(on.shape[0] * on.shape[1]) / OVERVIEW)
    small = Grid((max(1, int(on.shape[0] / pixel)), max(1, int(on.shape[1] / pixel))), pixel)
    seen, other = first.quickly(small), second.quickly(small)
    if np.count_nonzero(both := holds_data(seen) & holds_data(other)) < 100:
        raise UsageError(f"{first.name} and {second.name} show too little of the same paint.")
    pair = replace(pair, tones=_fit_tones(pair.first.unit(seen), pair.second.unit(other), both))
    progress(0.25, "Matching the sharpness")
    blur = pair.blur(np.argwhere(both)[:: np.count_nonzero(both) // 13 + 1] * pixel)
    pair = replace(
        pair, first=replace(pair.first, blur=max(blur, 0)), second=replace(pair.second, blur=max(-blur, 0))
    )
    local = pair.fit_locally(part(progress, 0.3, 1))

    def read(rows: slice, columns: slice) -> np.ndarray:
        target, terms, present, burnt = pair.read((rows, columns))
        for channel, maps in enumerate(local):
            for term, weight in zip(terms[channel], maps, strict=True):
                target[channel] -= term * weight[rows, columns]
        slack = SLACK_PX * np.hypot(terms[:, 2], terms[:, 3]) if states else 0
        target -= target.clip(-slack - 9 * burnt[0], slack + 9 * burnt[1])
        levels = (GREY * (1 + target)).clip(0, 2 * GREY - 1).astype(np.uint16)
        return with_alpha(cv2.merge(list(levels)), present)

    image = replace(
        on.derived(Computed((*on.shape, 2 if grey else 4), np.uint16, read)),
        shown=(GREY * (1 - SHOWN), GREY * (1 + SHOWN)),
        credits=combined([first.credits, second.credits]),
    )
    return Difference(image, blur, not states)


def _powers(colours: np.ndarray) -> np.ndarray:
    """(terms, rows, columns): the products of up to three channels."""
    planes = [plane.clip(-0.2, 1.5) - np.float32(0.5) for plane in cv2.split(colours)]
    terms = {(): np.ones_like(planes[0])}
    for degree in (1, 2, 3):
        for key in combinations_with_replacement(range(len(planes)), degree):
            terms[key] = terms[key[:-1]] * planes[key[-1]]  # type: ignore[index]
    return np.stack(list(terms.values()))


def _weights(squares: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Near 1 for a usual squared misfit, and near 0 for what has changed."""
    return usable / (1 + squares / (6 * np.median(squares[usable]) + 1e-7)) ** 2


def _fit_tones(target: np.ndarray, colours: np.ndarray, both: np.ndarray) -> np.ndarray:
    """(channels, terms). Uneven light has terms of its own meanwhile, lest it be taken for a matter of colour."""
    y, x = np.transpose(np.argwhere(both) / both.shape - 0.5)
    light = np.stack([x, y, x * y, x * x - 1 / 12, y * y - 1 / 12]) * colours[both].mean(axis=1)
    every = 1 + len(x) // 60_000
    terms, values = np.vstack([_powers(colours)[:, both], light])[:, ::every], target[both][::every]
    weights = np.ones(len(values))
    for _ in range(4):
        weighted = terms * weights
        found = np.linalg.solve(
            weighted @ terms.T + 1e-7 * weights.sum() * np.eye(len(terms)), weighted @ values
        )
        weights = _weights(np.square(terms.T @ found - values).sum(axis=1), weights >= 0)
    return found[: -len(light)].T.astype(np.float32)


@dataclass(frozen=True, eq=False)
class _Pair:
    first: _Picture
    second: _Picture
    tones: np.ndarray | None = None

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return self.first.pixels.shape[:2]

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[np.ndarray]]:
        """By channel: the first less its prediction, and the terms that may explain that; then the masks."""
        assert self.tones is not None
        margin = math.ceil(4 * max(self.first.blur, self.second.blur)) + 6
        outer, inner = grown(window, margin, self.shape)
        (target, here, burnt), (colours, there, other_burnt) = self.first.read(outer), self.second.read(outer)
        predicted = np.tensordot(self.tones, _powers(colours), 1)
        terms = np.empty((len(predicted), 5, *here[inner].shape), np.float32)
        for plane, own in zip(predicted, terms, strict=True):
            own[0], own[1] = 1, plane[inner] - 0.5
            own[2], own[3] = (cv2.Sobel(plane, -1, *way, scale=1 / 8)[inner] for way in ((1, 0), (0, 1)))
            own[4] = cv2.Laplacian(plane, -1)[inner]
        left = (target.transpose(2, 0, 1) - predicted)[:, inner[0], inner[1]]
        return left, terms, (here & there)[inner], [burnt[inner], other_burnt[inner]]

    def blur(self, places: np.ndarray) -> float:
        """The blur under which the two pictures' details are most alike, around some (row, column) places."""
        scores = np.zeros(2 * len(BLURS) - 1)
        tried = [*BLURS, *(-one for one in BLURS[1:])]
        for row, column in places.astype(int).tolist():
            window, _ = grown(np.s_[row : row + 1, column : column + 1], PATCH // 2, self.shape)
            left, terms, present, _ = self.read(window)
            other = terms[:, 1].mean(axis=0)
            own = other + left.mean(axis=0)
            if (sound := cv2.erode(present.view(np.uint8), np.ones((33, 33), np.uint8)) > 0).sum() > 500:
                own, other = (one - cv2.GaussianBlur(one, (0, 0), 5) for one in (own, other))
                for number, blur in enumerate(tried):
                    a, b = (
                        (cv2.GaussianBlur(one, (0, 0), sigma) if sigma > 0 else one)[sound]
                        for one, sigma in ((own, blur), (other, -blur))
                    )
                    scores[number] += abs(a @ b) / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-9)
        return tried[int(scores.argmax())]

    def fit_locally(self, progress: Progress) -> list[list[Pixels]]:
        """For each channel, a map of the weight of each term."""
        cell = max(SMALLEST_CELL, math.ceil(math.sqrt(self.shape[0] * self.shape[1] / MOST_CELLS)))
        side = cell * max(1, 384 // cell)

        def moments(window: Window) -> np.ndarray:
            left, terms, present, burnt = self.read(window)
            values = np.concatenate([terms, left[:, None]], axis=1) * (present & ~burnt[0] & ~burnt[1])
            values = np.pad(values, [(0, 0), (0, 0), *((0, -length % cell) for length in present.shape)])
            channels, count, height, width = values.shape
            cells = values.reshape(channels, count, height // cell, cell, width // cell, cell)
            cells = cells.transpose(2, 4, 0, 1, 3, 5).reshape(
                height // cell, width // cell, channels, count, -1
            )
            return cells @ cells.swapaxes(-1, -2) / cell**2

        found, across = (
            list(in_parallel(moments, tiles(self.shape, side), progress, "Matching the lighting")),
            -(-self.shape[1] // side),
        )
        sums = np.concatenate(
            [np.concatenate(found[at : at + across], axis=1) for at in range(0, len(found), across)]
        )
        if not sums[:, :, 0, 0, 0].any():
            raise UsageError("The two pictures share too little paint that is not burnt out.")
        weights = _local_weights(sums, max(3, LIGHTING * max(self.shape) / cell))
        return [
            [enlarged(np.ascontiguousarray(plane), cell, self.shape) for plane in channel]
            for channel in weights.transpose(2, 3, 0, 1)
        ]


def _local_weights(sums: np.ndarray, sigma: float) -> np.ndarray:
    """(rows, columns, channels, terms), from each cell's moments of the terms and, last, of the target."""
    rows, columns = sums.shape[:2]
    cover = sums[:, :, 0, 0, 0]

    def neighbourhoods(count: int) -> np.ndarray:
        """The weight of each of so many cells, at places half a sigma apart."""
        places = max(1, round(2 * count / sigma))
        apart = (np.arange(places)[:, None] + 0.5) * count / places - 0.5 - np.arange(count)
        return np.exp(-0.5 * (apart / sigma).clip(-8, 8) ** 2).astype(np.float32)

    down, across = neighbourhoods(rows), neighbourhoods(columns)
    ridge = np.diag([1e-6, 3e-4, 1e-7, 1e-7, 1e-7])
    found = np.zeros((*sums.shape[:3], 5), np.float32)
    for _ in range(5):
        misfit = np.concatenate([found, -np.ones_like(found[..., :1])], axis=-1)
        squares = (np.einsum("rckij,rckj->rcki", sums, misfit) * misfit).sum(axis=(2, 3)) / np.maximum(
            cover, 1e-6
        )
        weighted = sums * _weights(squares.clip(0), cover > 0).astype(np.float32)[..., None, None, None]
        local = np.tensordot(down, weighted, 1)
        local = (
            (across @ local.reshape(len(down), columns, -1))
            .reshape(len(down), len(across), -1, 6, 6)
            .astype(float)
        )
        local /= local[..., :1, :1] + 1e-12
        solved = np.linalg.solve(local[..., :5, :5] + ridge, local[..., :5, 5:]).astype(np.float32)
        found = cv2.resize(solved.reshape(len(down), len(across), -1), (columns, rows)).reshape(found.shape)
    return found
