"""Judge the network's lines by what is around them.

A crack that is sure in one place is followed through its faint stretches. Cracks form a network and cross the
painted forms, so a line that lies along a form's edge, or stands alone and is ruled or soft, is none.
"""

import cv2
import numpy as np

REACH = 112  # px around a place that bear on it
FAINT, SURE = 0.15, 0.75  # probabilities: of pixels that count as one piece, and of those that vouch for it
FOLLOWED = (
    0.65  # power to which a sure piece's probabilities are raised: 0.35 then reaches the usual threshold
)
SHORTEST_PX, SHORTEST_ALONE_PX = 18, 45  # a piece that fits in a smaller box is a speck
AROUND_PX, ALONE = 161, 0.05  # a piece is alone if less than this share of such a square is marked
RULED_PX = 1.2  # rms distance from a straight line, its own width included
CONTOUR, LONE_CONTOUR = 1.6, 0.55  # step in tone across a line, over the line's own depth
CONTOUR_PX = 41  # along which that step must last
BRUSHED_PX = 90  # a soft line is taken for a brush stroke up to this length, and a contour up to twice it
SOFT = 0.5  # depth of a lone line's core against its flanks, over its whole depth; a brush line has less


def without_specks(probability: np.ndarray) -> np.ndarray:
    """Zero away from pieces of some length."""
    _, labels, boxes, _ = cv2.connectedComponentsWithStats((probability > FAINT).view(np.uint8))
    long = np.hypot(boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT]) >= SHORTEST_PX
    long[0] = False
    return probability * cv2.dilate(long.view(np.uint8).take(labels), None)


def in_context(probability: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """The float32 `probability` of cracks in `grey`, raised where they are followed and zero on other lines."""
    marked = probability > FAINT
    result = np.zeros_like(probability)
    if not marked.any():
        return result
    rows, columns = np.nonzero(marked)
    weights = probability[rows, columns]
    depth, core, steps = _profiles(grey, rows, columns, normals(probability, rows, columns))
    step = np.hypot(*(nearby(values * weights, rows, columns, marked.shape, CONTOUR_PX) for values in steps))
    usual = nearby(depth * weights, rows, columns, marked.shape, CONTOUR_PX) + 1e-12
    length = nearby(weights, rows, columns, marked.shape, CONTOUR_PX)
    contour = (
        np.minimum(step, 1.5 * np.hypot(*steps) * length) / usual
    )  # a crack that crosses a contour stays
    around = nearby(weights > FOLLOWED / 2, rows, columns, marked.shape, AROUND_PX)
    marked[rows, columns] = contour < CONTOUR
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(marked.view(np.uint8))
    piece = labels[rows, columns]
    total = np.bincount(piece, weights, count) + 1e-9

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(piece, weights * values, count) / total

    length = np.hypot(boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT])
    x, y = columns - mean(columns)[piece], rows - mean(rows)[piece]
    off_line = (mean(x * x + y * y) - np.hypot(mean(x * x - y * y), 2 * mean(x * y))) / 2
    sure = np.bincount(piece, weights > SURE, count) >= SHORTEST_PX / 2
    soft = (mean(core) < SOFT * mean(depth)) & (length < BRUSHED_PX)
    unlike = soft | (off_line < RULED_PX**2) | ((mean(contour) > LONE_CONTOUR) & (length < 2 * BRUSHED_PX))
    alone = mean(around) < ALONE
    kept = (length >= SHORTEST_PX) & ~(alone & (unlike | ~sure | (length < SHORTEST_ALONE_PX)))
    kept[0] = False
    result[rows, columns] = kept[piece] * np.where((sure | ~alone)[piece], weights**FOLLOWED, weights)
    return result


def normals(lines: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """At some pixels of a float32 picture of lines, the angle of the direction across them."""
    smooth = cv2.blur(lines, (3, 3))
    across, down = (cv2.Sobel(smooth, -1, *order) for order in ((1, 0), (0, 1)))
    return (
        np.arctan2(
            *(cv2.blur(part, (7, 7))[rows, columns] for part in (2 * across * down, across**2 - down**2))
        )
        / 2
    )


def _profiles(
    grey: np.ndarray, rows: np.ndarray, columns: np.ndarray, angles: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At some pixels: how deep the line is, how much of that is its narrow core, and the (2, N) step across it."""
    fine, middle, coarse = (
        cv2.GaussianBlur(grey, (3, 3), 0.6),
        cv2.blur(grey, (5, 5)),
        cv2.blur(grey, (13, 13)),
    )
    here, across = fine[rows, columns], np.array([np.sin(angles), np.cos(angles)])

    def beside(distance: int) -> np.ndarray:
        places = np.rint(distance * across).astype(int) + np.array([rows, columns])
        return middle.take(np.ravel_multi_index(tuple(places), grey.shape, mode="clip"))

    step = (
        beside(6) - beside(-6) - (beside(16) - beside(6) + beside(-6) - beside(-16)) * 0.3
    )  # less some shading
    return np.abs(coarse[rows, columns] - here), np.abs(middle[rows, columns] - here), step * across


def nearby(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, ...], side: int
) -> np.ndarray:
    """For each of some pixels, the sum of their `values` within a square around it, over the square's area."""
    height, width = (length // 4 + 1 for length in shape)
    cells = rows // 4 * width + columns // 4
    sums = np.bincount(cells, values, height * width).reshape(height, width)
    return cv2.blur(sums, (side // 4 | 1,) * 2).take(cells) / 16
