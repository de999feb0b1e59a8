"""Long straight steps in brightness: the candidates for a member's edges (section 2.1.1 of the paper)."""

from dataclasses import dataclass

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
PLAIN = 5.0  # times the usual response around it: a step this high gets three quarters of a vote
QUIET = 0.3  # of the median activity: paint quieter than this gains no more weight
FAINTEST_VOTE = 0.12  # mean of votes between -1 and 1; chance gives about 0.04


@dataclass(frozen=True, eq=False)
class Edge:
    """`place` is across, at the middle of the length. `height` is signed, on the working grey scale."""

    place: float
    slope: float
    height: float
    votes: np.ndarray  # per stretch, from -1 to 1: how plainly it shows there; NaN where it cannot be seen


def find_edges(picture: np.ndarray, usable: np.ndarray) -> list[Edge]:
    """The edges that run down the rows of `picture`, from left to right."""
    length, width = picture.shape
    count = min(STRETCHES, length // 2)
    stretches = _stretches(np.ascontiguousarray(picture), count)
    broad = max(6, round(BROAD_SHARE * max(picture.shape)))
    seen = cv2.resize(usable.astype(np.float32), (width, count), interpolation=cv2.INTER_AREA) > 0.99
    seen = cv2.erode(seen.astype(np.uint8), np.ones((1, broad + 1), np.uint8)).astype(np.float32)
    without_lines = ndimage.median_filter(stretches, (1, LINE), mode="nearest")
    near, far = _step(stretches, 0, 2 * SHARP) * seen, _step(without_lines, SHARP, broad) * seen
    both = np.sign(far) * np.minimum(2 * np.abs(near), np.abs(far)) * (near * far > 0)

    def as_votes(response: np.ndarray, usual: np.ndarray) -> np.ndarray:
        return np.tanh(
            response / (PLAIN * np.exp(cv2.blur(np.log(np.abs(usual) + 0.002), (12 * broad + 1, 3))))
        )

    votes, crisp = as_votes(both, far), as_votes(near, near)

    slopes = np.arange(-STEEPEST, STEEPEST, 2 * SHARP / length)
    slopes -= slopes[np.abs(slopes).argmin()]

    def sheared(values: np.ndarray, slope: float) -> np.ndarray:
        shear = slope * length / count
        matrix = np.array([[1, shear, -shear * (count - 1) / 2], [0, 1, 0]])
        return cv2.warpAffine(values, matrix, (width, count), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)

    # The Radon transform of the votes; that of the sharp response then places each edge exactly.
    radon = np.array([sheared(votes, slope).mean(axis=0) for slope in slopes])
    middles = ((np.arange(count) + 0.5) / count - 0.5) * length
    edges = []
    for sign in (1, -1):
        left = sign * votes
        best = (sign * radon).max(axis=0, keepdims=True)
        summits = np.flatnonzero(
            (best >= cv2.dilate(best, np.ones((1, broad + 1), np.uint8))) & (best > FAINTEST_VOTE)
        )
        for column in summits[np.argsort(-best[0, summits])]:
            slope = slopes[(sign * radon[:, column]).argmax()]
            columns = np.rint(column + slope * middles)[:, None] + np.arange(-broad, broad + 1)
            band = np.arange(count)[:, None], columns.clip(0, width - 1).astype(int)
            cast = left[band][:, broad].clip(-1, 1)
            if cast.mean() < FAINTEST_VOTE:  # a slanted line that borrows the votes of a stronger edge
                continue
            left[band] = 0
            weights = cast.clip(0) ** 2
            place, slope = _straightened(sign * near[band], columns, middles, weights, column, slope)
            height = float(np.average(far[band][:, broad], weights=weights))
            on_line = np.arange(count), np.rint(place + slope * middles).clip(0, width - 1).astype(int)
            plain = np.maximum(
                cast, sign * crisp[on_line] * (sign * far[on_line] > 0.3 * sign * near[on_line])
            )
            edges.append(Edge(place, slope, height, np.where(seen[on_line], plain, np.nan)))
    return sorted(edges, key=lambda edge: edge.place)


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
) -> tuple[float, float]:
    """The line through the centres of each stretch's response."""
    for _ in range(4):
        pull = response.clip(0) ** 2 * np.exp(
            -0.5 * ((columns - place - slope * middles[:, None]) / (2 * SHARP)) ** 2
        )
        centres = (pull * columns).sum(axis=1) / (pull.sum(axis=1) + 1e-12)
        trust = np.sqrt(weights / (1 + (centres - place - slope * middles) ** 2))
        terms = np.column_stack([trust, trust * middles])
        moved = np.linalg.lstsq(terms, trust * (centres - place - slope * middles))[0]
        place, slope = place + moved[0], slope + moved[1]
    return float(place), float(slope)
