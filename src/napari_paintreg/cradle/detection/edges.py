"""Long straight steps in brightness: the candidates for a member's edges (section 2.1.1 of the paper)."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy import ndimage

STRETCHES = 64  # the length is cut into this many, each of which votes
STEEPEST = 0.1  # px across per px along: a little over 5 degrees
SHARP = 2.0  # px: the scale at which an edge must show as an edge
BROAD_SHARE = (
    1 / 130
)  # of the picture's side: over this it must still be a step, which grain and splits are not
LINE = 17  # px: a median this wide keeps a step, and takes out a split, whose sides are no edges
PROFILE = 14  # px on each side of an edge that are kept with it
PLAIN = 5.0  # times the usual response around it: a step this high gets three quarters of a vote
QUIET = 0.3  # of the median activity: paint quieter than this gains no more weight
FAINTEST_VOTE = 0.12  # mean of votes between -1 and 1; chance gives about 0.04


@dataclass(frozen=True, eq=False)
class Edge:
    """`place` is across, at the middle of the length. `height` is signed, on the working grey scale.

    The arrays have a value for each stretch.
    """

    place: float
    slope: float
    height: float
    votes: np.ndarray  # from -1 to 1: how plainly it shows; NaN where it cannot be seen
    steps: np.ndarray  # its height
    offsets: np.ndarray  # px by which it lies off its line
    sides: np.ndarray  # (2, stretches): the grey on its left and on its right
    profiles: np.ndarray  # (stretches, 2 * PROFILE + 1): the grey across it, but for a constant

    def inverted(self) -> "Edge":
        """As it is in the inverted picture."""
        return replace(
            self, height=-self.height, steps=-self.steps, sides=1 - self.sides, profiles=-self.profiles
        )


class Votes:
    """How plainly each stretch of `picture` shows a step at each column. None can show where it is `blind`.

    `zoom` enlarges the picture across, for narrow members.
    """

    def __init__(self, picture: np.ndarray, usable: np.ndarray, blind: np.ndarray, zoom: int = 1) -> None:
        self.length, self._zoom, self._planes = len(picture), zoom, (picture, usable, blind)
        count = min(STRETCHES, self.length // 2)
        size = picture.shape[1] * zoom, count
        self.middles = ((np.arange(count) + 0.5) / count - 0.5) * self.length
        broad = self._broad = max(6, round(BROAD_SHARE * max(picture.shape)))
        stretches, self._grey, seen, hidden = (
            cv2.resize(cv2.resize(values, (picture.shape[1], count), interpolation=cv2.INTER_AREA), size)
            for values in (_stretches(picture, count), picture, usable * np.uint8(255), blind * np.uint8(255))
        )
        seen = cv2.erode(seen, np.ones((1, broad + 1), np.uint8)) > 252
        self._shown = seen & (cv2.blur(hidden, (2 * broad + 1, 1)) < 200)
        without_lines = ndimage.median_filter(stretches, (1, LINE), mode="nearest")
        near, far = _step(stretches, 0, 2 * SHARP) * seen, _step(without_lines, SHARP, broad) * seen
        both = np.sign(far) * np.minimum(2 * np.abs(near), np.abs(far)) * (near * far > 0)

        def as_votes(response: np.ndarray, usual: np.ndarray) -> np.ndarray:
            around = np.exp(cv2.blur(np.log(np.abs(usual) + 0.002), (12 * broad + 1, 3)))
            return np.tanh(response / (PLAIN * around))

        self._stretches = stretches
        self._near, self._far, self._votes, self._crisp = near, far, as_votes(both, far), as_votes(near, near)

    def enlarged(self, zoom: int) -> "Votes":
        return Votes(*self._planes, zoom)

    def edges(self, slope: float = 0, spread: float = STEEPEST, free: np.ndarray | None = None) -> list[Edge]:
        """Those that run down the rows within `spread` of `slope`, going by the `free` stretches."""
        (count, width), broad = self._votes.shape, self._broad
        free = np.ones(count, bool) if free is None else free
        steps = int(spread * self._zoom * self.length / (2 * SHARP))
        slopes = slope * self._zoom + np.arange(-steps, steps + 1) * 2 * SHARP / self.length
        votes = self._votes * free[:, None]

        def summed(slope: float) -> np.ndarray:
            shear = slope * self.length / count
            matrix = np.array([[1, shear, -shear * (count - 1) / 2], [0, 1, 0]])
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            return cv2.warpAffine(votes, matrix, (width, count), flags=flags).sum(axis=0)

        # The Radon transform of the votes; that of the sharp response then places each edge exactly.
        radon, least = (
            np.array([summed(slope) for slope in slopes]),
            FAINTEST_VOTE * np.sqrt(count * free.sum()),
        )
        edges = []
        for sign in (1, -1):
            left, best = sign * votes, (sign * radon).max(axis=0, keepdims=True)
            summits = np.flatnonzero(
                (best >= cv2.dilate(best, np.ones((1, broad + 1), np.uint8))) & (best > least)
            )
            for column in summits[np.argsort(-best[0, summits])]:
                slope = slopes[(sign * radon[:, column]).argmax()]
                columns = np.rint(column + slope * self.middles)[:, None] + np.arange(-broad, broad + 1)
                band = np.arange(count)[:, None], columns.clip(0, width - 1).astype(int)
                cast = left[band][:, broad]
                if cast.sum() > least:  # else it is a slanted line that borrows the votes of a stronger edge
                    left[band] = 0
                    edges.append(self._measured(sign, column, slope, columns, cast.clip(0) ** 2))
        return sorted(edges, key=lambda edge: edge.place)

    def _measured(
        self, sign: int, place: float, slope: float, columns: np.ndarray, weights: np.ndarray
    ) -> Edge:
        (count, width), zoom = self._votes.shape, self._zoom

        def at(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
            return values[np.arange(count), columns.T.clip(0, width - 1).astype(int)].T

        response = sign * at(self._near, columns)
        place, slope, offsets = _straightened(response, columns, self.middles, weights, place, slope)
        line = np.rint(place + slope * self.middles)
        near, far, crisp = (sign * at(values, line) for values in (self._near, self._far, self._crisp))
        plain = np.maximum(sign * at(self._votes, columns[:, self._broad]), crisp * (far > 0.3 * near))
        return Edge(
            (place + 0.5) / zoom - 0.5,
            slope / zoom,
            float(np.average(at(self._far, columns[:, self._broad]), weights=weights)),
            np.where(at(self._shown, line), plain, np.nan),
            sign * far,
            offsets / zoom,
            at(self._grey, line[:, None] + np.array([-1, 1]) * self._broad).T,
            at(self._stretches, line[:, None] + np.arange(-PROFILE, PROFILE + 1)),
        )


def _stretches(picture: np.ndarray, count: int) -> np.ndarray:
    """The mean profile of each stretch. Quiet paint counts for more: a member changes nothing along its length."""
    smooth = cv2.blur(picture, (3, 3))
    activity = cv2.blur(cv2.Sobel(smooth, -1, 0, 1) ** 2, (11, 5))
    weights = 1 / (activity + QUIET * np.median(activity[::8, ::8]) + 1e-6)
    size = picture.shape[1], count
    rise = np.diff(picture, axis=1, prepend=picture[:, :1]) * weights
    means = [cv2.resize(values, size, interpolation=cv2.INTER_AREA) for values in (rise, weights)]
    return np.cumsum(means[0] / means[1], axis=1)


def _step(stretches: np.ndarray, gap: float, reach: float) -> np.ndarray:
    """The mean from `gap` to `reach` px on the right, less that on the left."""
    offsets = np.arange(-int(reach), int(reach) + 1)
    kernel = np.sign(offsets) * (np.abs(offsets) > gap)
    return cv2.filter2D(stretches, -1, kernel[None] / kernel.clip(0).sum(), borderType=cv2.BORDER_REPLICATE)


def _straightened(
    response: np.ndarray,
    columns: np.ndarray,
    middles: np.ndarray,
    weights: np.ndarray,
    place: float,
    slope: float,
) -> tuple[float, float, np.ndarray]:
    """The line through the centres of each stretch's response, and how far from it each lies."""
    for _ in range(4):
        pull = response.clip(0) ** 2 * np.exp(
            -0.5 * ((columns - place - slope * middles[:, None]) / (2 * SHARP)) ** 2
        )
        centres = (pull * columns).sum(axis=1) / (pull.sum(axis=1) + 1e-12)
        trust = np.sqrt(weights / (1 + (centres - place - slope * middles) ** 2))
        terms = np.column_stack([trust, trust * middles])
        moved = np.linalg.lstsq(terms, trust * (centres - place - slope * middles))[0]
        place, slope = place + moved[0], slope + moved[1]
    pull = response.clip(0) ** 4 * (np.abs(columns - place - slope * middles[:, None]) < 4 * SHARP)
    centres = (pull * columns).sum(axis=1) / (pull.sum(axis=1) + 1e-30)
    return float(place), float(slope), centres - place - slope * middles
