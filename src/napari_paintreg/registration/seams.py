"""Find where pieces meet: the lines on either side of which the images agree under another piece's transform."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from napari_paintreg.geometry.partition import Partition, unit
from napari_paintreg.geometry.patches import Lattice
from napari_paintreg.geometry.transform import Transform
from napari_paintreg.progress import Progress, in_parallel
from napari_paintreg.registration.blocks import Pair
from napari_paintreg.registration.grouping import links
from napari_paintreg.registration.structure import structure

ROUGH, FINE = 112, 40  # px across the strips in which a seam is sought
MOST_BLOCKS = 32  # along a strip
BAND = 8  # rows of a strip that are summed
PLAUSIBLE = 8.0  # log-likelihood below the best line's, within which a step in brightness may decide
PLAIN_STEP = 5.0  # standard deviations of such a step
BEND = 16.0  # log-likelihood that each further line must gain
AXIAL = 0.6  # more weight for a rough line along an axis, or a staircase would be taken for a diagonal
SIDE, BORDER = (
    0.5,
    0.2,
)  # what a spacing of a traced seam's side is worth, and one of any border costs, in matches
UPRIGHT = 3.0  # log-likelihood in favour of a line along the image's own rows or columns


@dataclass(frozen=True, eq=False)
class Seam:
    """A straight stretch between (2, 2) `ends`. Seen from the first end, the piece `right` lies clockwise of it."""

    ends: np.ndarray
    left: int
    right: int
    bent: bool = False  # it is one of several stretches of a line that wanders

    @property
    def along(self) -> np.ndarray:
        return unit(self.ends[1] - self.ends[0])

    @property
    def across(self) -> np.ndarray:
        return np.asarray(self.along[::-1] * [-1, 1])

    @property
    def length(self) -> float:
        return float(np.linalg.norm(self.ends[1] - self.ends[0]))


def rough_seams(points: np.ndarray, labels: np.ndarray, spacing: float, turn: float) -> list[Seam]:
    """Straight lines that pass between neighbouring points of different pieces.

    Seams mostly run along the image's own axes, or along the reference's, which are turned by `turn` radians.
    """
    pairs = links(points)
    pairs = np.take_along_axis(pairs, np.argsort(labels[pairs], axis=1), axis=1)
    angles = np.radians(np.arange(360))
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    leaning = np.minimum(
        *(np.abs((angles - axis + np.pi / 4) % (np.pi / 2) - np.pi / 4) for axis in (0, turn))
    )
    favour = 1 + AXIAL * np.exp(-((leaning / np.radians(3)) ** 2))
    seams: list[Seam] = []
    for left, right in np.unique(labels[pairs], axis=0).tolist():
        gaps = (
            points[pairs[(labels[pairs] == (left, right)).all(axis=1)]]
            if left != right
            else np.zeros((0, 2, 2))
        )
        while len(gaps):
            # A block that straddles the seam may side with either piece, so a gap reaches a little further.
            starts, ends = normals @ gaps[:, 0].T - 0.3 * spacing, normals @ gaps[:, 1].T + 0.3 * spacing
            levels = (starts + ends) / 2
            passed = (starts[:, None] < levels[..., None]) & (levels[..., None] < ends[:, None])
            facing = (normals @ unit(gaps[:, 1] - gaps[:, 0]).T).clip(0)
            scores = (passed * (0.7 + 0.3 * facing[:, None]) * (facing[:, None] > 0.1)).sum(axis=2)
            scores *= favour[:, None]
            angle, best = np.unravel_index(scores.argmax(), scores.shape)
            chosen = passed[angle, best] & (facing[angle] > 0.1)
            if not chosen.any():
                break
            normal, along = normals[angle], normals[angle, ::-1] * [1, -1]
            level = (starts[angle, chosen].max() + ends[angle, chosen].min()) / 2
            places = gaps[chosen].mean(axis=1) @ along
            span = np.array([[places.min() - spacing / 2], [places.max() + spacing / 2]])
            if chosen.sum() > 1:  # a single link is where pieces meet at a corner
                seams.append(Seam(level * normal + span * along, left, right))
            gaps = gaps[~chosen]
    return seams


@dataclass(frozen=True)
class Tracer:
    """Places seams exactly, on the moving image or, with `on_reference`, on the reference."""

    pair: Pair
    transforms: Sequence[Transform]
    on_reference: bool = False

    def traced(self, seams: Sequence[Seam], reach: float, finest: float, progress: Progress) -> list[Seam]:
        """Each seam, moved by up to `reach` px to where it fits, in pixels as fine as `finest`."""

        def trace(seam: Seam) -> list[Seam]:
            pixel = max(finest, 2 * reach / ROUGH)
            rough = self._moved(seam, ROUGH, pixel)
            return [fine for one in rough for fine in self._moved(one, FINE, max(finest, pixel / 4))]

        return [one for found in in_parallel(trace, seams, progress, "Tracing the seams") for one in found]

    def _moved(self, seam: Seam, size: int, pixel: float) -> list[Seam]:
        count = int(np.clip(np.ceil(seam.length / (size * pixel)), 1, MOST_BLOCKS))
        middles = (np.arange(count) + 0.5) * seam.length / count
        rightness, steps = self._strip(seam, seam.ends[0] + middles[:, None] * seam.along, size, pixel)
        places = (middles[:, None] + ((np.arange(size // BAND) + 0.5) * BAND - size / 2) * pixel).ravel()
        order = np.argsort(places)[(np.sort(places) > 0) & (np.sort(places) < seam.length)]
        if len(order) < 2:
            return [seam]
        # How far the seam leans from the nearest of the image's axes, in px across for a px along.
        lean = np.tan((np.arctan2(seam.along[1], seam.along[0]) + np.pi / 4) % (np.pi / 2) - np.pi / 4)
        strip = _Strip(rightness[order], steps[order], places[order], -lean / pixel)
        lines = strip.lines(0, seam.length)
        return [
            replace(
                seam,
                ends=seam.ends[0]
                + line[:, :1] * seam.along
                + (line[:, 1:] - (size - 2) / 2) * pixel * seam.across,
                bent=seam.bent or len(lines) > 1,
            )
            for line in lines
        ]

    def _strip(
        self, seam: Seam, centres: np.ndarray, size: int, pixel: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """For bands of rows across a seam: how much better the right piece fits, and the steps in brightness."""
        own, other = (self.pair.reference, self.pair.moving)[:: 1 if self.on_reference else -1]
        axes = pixel * np.array([seam.across, seam.along])

        def field(blocks: np.ndarray, grey_range: float) -> np.ndarray:
            found = structure(blocks.reshape(-1, size), grey_range).reshape(blocks.shape)
            return np.asarray(found - found.mean(axis=(1, 2), keepdims=True))

        def banded(values: np.ndarray) -> np.ndarray:
            return np.asarray(values.reshape(-1, BAND, values.shape[-1]).sum(axis=1))

        picture, usable = own.blocks(Lattice.through(np.asarray, centres, size, axes, pixel))
        here, fits = field(picture, own.grey_range).conj() * usable, []
        for transform in (self.transforms[seam.left], self.transforms[seam.right]):
            carry = transform.to_moving if self.on_reference else transform.to_reference
            scale = transform.scale(centres[0] if self.on_reference else carry(centres[0])[0])
            stride = pixel * (scale if self.on_reference else 1 / scale)
            blocks, shown = other.blocks(Lattice.through(carry, centres, size, axes, stride))
            fits.append((here * field(blocks, other.grey_range)).real * shown)
        steps = np.abs(banded(np.diff(picture, axis=2) * usable[..., 1:] * usable[..., :-1]))
        steps /= np.median(steps, axis=1, keepdims=True) + 1e-3 * own.grey_range
        return banded(fits[1] - fits[0]), np.log1p(steps)


class _Strip:
    """Bands at `places` along a seam. A line's offset counts the gaps between columns; `upright` is a slope."""

    def __init__(self, rightness: np.ndarray, steps: np.ndarray, places: np.ndarray, upright: float) -> None:
        self._rightness, self._steps, self._places, self._upright = rightness, steps, places, upright
        self._gains = -np.cumsum(rightness, axis=1)[:, :-1]
        # From agreement to log-likelihood, by how well the best line parts the two sides.
        self._weight = 1.0
        line = self._best(places[0], places[-1], judge=False)[1]
        offsets = np.interp(places, *line.T)
        signed = rightness * np.where(np.arange(rightness.shape[1]) > offsets[:, None], 1, -1)
        self._weight = max(float(signed.mean()), 0) / (float(signed.var()) + 1e-12)

    def lines(self, start: float, stop: float) -> list[np.ndarray]:
        """The best line as (2, 2) places and offsets; or several, if the seam plainly bends."""
        score, line, stepped = self._best(start, stop)
        bend = BEND * (4 if stepped else 1)  # a straight step in brightness is hard to argue with
        for count in (2, 4):
            stretches = list(pairwise(np.linspace(start, stop, count + 1)))
            if min(len(self._bands(*stretch)) for stretch in stretches) < 4:
                break
            scores, found, _ = zip(*(self._best(*stretch) for stretch in stretches), strict=True)
            ends = np.concatenate(found)
            strays = np.abs(ends[:, 1] - np.interp(ends[:, 0], *line.T)).max() > 2
            if strays and sum(scores) - score > bend * (count - 1):
                return [one for stretch in stretches for one in self.lines(*stretch)]
        return [line]

    def _bands(self, start: float, stop: float) -> np.ndarray:
        return np.flatnonzero((self._places >= start) & (self._places <= stop))

    def _best(self, start: float, stop: float, judge: bool = True) -> tuple[float, np.ndarray, bool]:
        """The highest log-likelihood of any line over a stretch, the line chosen, and whether a step chose it."""
        bands, width = self._bands(start, stop), self._gains.shape[1]
        shares = (self._places[bands] - start) / max(stop - start, 1e-9) - 0.5
        rises = np.arange(-width + 1, width, 2 if width > FINE else 1)
        columns = np.rint(rises[:, None] * shares).astype(int) + width
        totals = []
        for values in (self._gains[bands], self._steps[bands])[: 1 + judge]:
            padded = np.pad(values.astype(np.float32), ((0, 0), (width, width)), "edge")
            windows = np.lib.stride_tricks.sliding_window_view(padded, width, axis=1)
            totals.append(windows[np.arange(len(bands)), columns].sum(axis=1))
        middles = np.arange(width)
        within = np.abs(rises)[:, None] / 2 <= np.minimum(middles, width - 1 - middles)
        scores = np.where(within, self._weight * totals[0], -np.inf)
        best, plain = float(scores.max()), np.zeros((), bool)
        if judge:
            # Without evidence, the seam stays where it was.
            scores -= ((middles - (width - 1) / 2) ** 2 + rises[:, None] ** 2 / 4) * (4 / width) ** 2
            scores += UPRIGHT * (np.abs(rises - self._upright * (stop - start)) <= 1)[:, None]
            usual = np.median(totals[1][within])
            heights = (totals[1] - usual) / (1.5 * np.median(np.abs(totals[1][within] - usual)) + 1e-9)
            plain = (scores > scores.max() - PLAUSIBLE) & (heights > PLAIN_STEP)
            scores = np.where(plain, heights, -np.inf) if plain.any() else scores
        row, middle = np.unravel_index(scores.argmax(), scores.shape)
        return (
            best,
            np.array([[start, middle - rises[row] / 2], [stop, middle + rises[row] / 2]]),
            bool(plain.any()),
        )


def partition(
    box: np.ndarray, seams: Sequence[Seam], points: np.ndarray, labels: np.ndarray, spacing: float
) -> Partition:
    """Cut a box along the seams. Each cell goes to the piece of the seams' sides and the `points` within it."""
    cuts, voters, votes, weights = [], [points], [labels], [np.ones(len(points))]
    for seam in sorted(seams, key=lambda seam: -seam.length):
        beyond = (0.1 if seam.bent else 1.5) * spacing
        cuts.append(seam.ends + np.array([[-beyond], [beyond]]) * seam.along)
        count = max(2, round(8 * seam.length / spacing))
        places = np.linspace(seam.ends[0], seam.ends[1], 2 * count + 1)[1::2]
        for side, label in ((-0.05, seam.left), (0.05, seam.right)):
            voters, votes = [*voters, places + side * seam.across], [*votes, np.full(count, label)]
            weights.append(np.full(count, SIDE * seam.length / spacing / count))
    # A cut runs right through a cell. Ticks keep each stretch of a wandering seam from speaking for the next.
    ticks = np.array([[-0.5], [0.5]]) * spacing
    cuts += [end + ticks * seam.across for seam in seams if seam.bent for end in seam.ends]
    cells = Partition.of(box, cuts)
    tally = np.zeros((len(cells.cells), labels.max() + 1))
    np.add.at(tally, (cells.cell_at(np.concatenate(voters)), np.concatenate(votes)), np.concatenate(weights))
    return Partition(cells.cells, _labelled(cells, tally, spacing))


def _labelled(cells: Partition, tally: np.ndarray, spacing: float) -> np.ndarray:
    """For each cell, the piece that best combines its (cells, pieces) votes with short borders."""
    pull = np.zeros((len(tally),) * 2)
    lengths = np.linalg.norm(np.ptp(cells.borders.segments, axis=1), axis=1)
    np.add.at(pull, tuple(cells.borders.cells.T), BORDER * lengths / spacing)
    pull += pull.T
    choices = np.eye(tally.shape[1])[tally.argmax(axis=1)] * tally.any(axis=1, keepdims=True)
    for _ in range(
        10 * len(tally)
    ):  # always the change that gains most; a cell without votes starts with no piece
        scores = tally + pull @ choices
        gains = scores.max(axis=1) - (scores * choices).sum(axis=1)
        if gains[cell := gains.argmax()] < 1e-9:
            break
        choices[cell] = np.arange(tally.shape[1]) == scores[cell].argmax()
    return np.asarray(choices.argmax(axis=1))
