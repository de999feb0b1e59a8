"""What is in a file but is not the picture: padding, a film's rim and rounded corners, and lead labels.

The functions take a grey overview, and return (N, 2) outlines in its (x, y) pixels.
"""

import cv2
import numpy as np

EXTREME = 0.04  # of the grey range from black or white: padding, and unexposed or burnt film
FLAT = 0.012  # of the grey range: padding varies no more from pixel to pixel
ALONG = 0.9  # of a side is taken up by a margin
LAYERS = 3  # of margin: padding, a film's rim, and bare film beside the panel
THIN = 5  # px: what is narrower, such as the line at a film's edge, is no picture
LEAST_PICTURE = 0.1  # of the file's area; what is smaller is rather a sparse map
LARGEST_CORNER = 0.004  # of the picture's area is cut off by one rounded corner
LARGEST_LABEL = 0.02  # of the picture's area
LABEL_STEP = 0.25  # of the grey range between a label and what lies just around it
NARROWEST_BAY = 0.12  # of the longer side: the gaps between members may be as black, but are narrower
MOST_LABELS = 60  # letters on one film; more are highlights, or fillings


def picture_outline(
    overview: np.ndarray, present: np.ndarray | None = None, crumb: float = 0.01, any_grey: bool = False
) -> np.ndarray | None:
    """The outline of what is not padding or margin, or None if that is all that is `present`.

    It is convex, so that a black background is only left out where no paint lies beyond it. What lies apart
    on the margin, and is under `crumb` of the largest part, is left out with it. A margin is black or white, unless
    `any_grey` is allowed.
    """
    grey = overview.astype(np.float32)
    present = np.ones(grey.shape, bool) if present is None else present
    whole, inside, outline = present, present, None
    if min(grey.shape) < 16:
        return None
    smooth = cv2.medianBlur(grey, 3)
    rough = np.abs(grey - smooth)
    for _ in range(LAYERS):
        margin = _margin(smooth, rough, whole, inside, any_grey)
        picture = cv2.morphologyEx((whole & ~margin).view(np.uint8), cv2.MORPH_OPEN, np.ones((THIN, THIN)))
        if not margin.any() or picture.mean() < LEAST_PICTURE:
            break
        outline = _hull(_without_crumbs(picture, crumb))
        hull = filled([outline], grey.shape)
        whole, inside = present & (hull > 0), present & (cv2.erode(hull, np.ones((THIN, THIN))) > 0)
    return outline


def _margin(
    smooth: np.ndarray, rough: np.ndarray, whole: np.ndarray, inside: np.ndarray, any_grey: bool
) -> np.ndarray:
    """The even areas that take up a whole side of `whole`, and the black or white ones in its corners.

    The sides are looked at along the edge of `inside`, which is clear of the last margin.
    """
    margin = np.zeros(inside.shape, bool)
    if inside[::3, ::3].sum() < 20:
        return margin
    low, high = np.percentile(smooth[::3, ::3][inside[::3, ::3]], [0.5, 99.5])
    if high <= low:
        return margin
    box = cv2.boxPoints(cv2.minAreaRect(_hull(inside.view(np.uint8)).astype(np.float32)))
    sides = []
    for start, stop in zip(box, np.roll(box, -1, axis=0), strict=True):
        x, y = np.rint(np.linspace(start, stop, 200)).astype(int).clip(0, np.array(inside.shape[::-1]) - 1).T
        sides.append((y, x))
    flat, reach = whole & (rough <= FLAT * (high - low)), EXTREME * (high - low)
    extremes = [whole & (smooth <= low + reach), whole & (smooth >= high - reach)]
    # Padding of any other grey is known by being perfectly even.
    levels = {
        np.median(smooth[side])
        for side in sides
        if any_grey and np.ptp(smooth[side]) == 0 and not rough[side].any()
    }
    for number, even in enumerate(extremes + [whole & (smooth == level) for level in levels]):
        if not any(even[side].any() for side in sides):
            continue
        _, parts, boxes, _ = cv2.connectedComponentsWithStats(even.view(np.uint8), connectivity=4)
        chosen = np.zeros(len(boxes), bool)
        for side in sides:
            shown = whole[side]
            if shown.mean() > 0.5 and (even[side] & flat[side])[shown].mean() > ALONG:
                chosen[parts[side]] = True
        if number < len(extremes):
            chosen[_in_corners(parts, boxes, box, inside)] = True
        chosen[0] = False
        if chosen.any():
            margin |= chosen.take(parts)
    return margin


def _in_corners(parts: np.ndarray, boxes: np.ndarray, corners: np.ndarray, inside: np.ndarray) -> list[int]:
    """The small parts that lie in the corners, if two or more do: a lone one is paint."""
    found = []
    for x, y in np.rint(corners).astype(int).clip(0):
        own = parts[max(0, y - 2) : y + 3, max(0, x - 2) : x + 3].max(initial=0)
        if own and 4 <= boxes[own, cv2.CC_STAT_AREA] < LARGEST_CORNER * np.count_nonzero(inside):
            found.append(own)
    return found if len(found) > 1 else []


def _without_crumbs(picture: np.ndarray, crumb: float) -> np.ndarray:
    """Without the dust and lettering that lie on a margin."""
    _, parts, boxes, _ = cv2.connectedComponentsWithStats(picture)
    kept = boxes[:, cv2.CC_STAT_AREA] > crumb * boxes[1:, cv2.CC_STAT_AREA].max()
    kept[0] = False
    return kept.view(np.uint8).take(parts)


def label_outlines(overview: np.ndarray, inside: np.ndarray) -> list[np.ndarray]:
    """Around each lead letter or tag: a small, flat, sharp island that is whiter than nearly all else."""
    grey = overview.astype(np.float32)
    if inside[::3, ::3].sum() < 20:
        return []
    core = cv2.erode(np.where(inside, grey, grey.min()), np.ones((2, 2)))
    low, usual = np.percentile(grey[::3, ::3][inside[::3, ::3]], [0.5, 100 - 200 * LARGEST_LABEL])
    white = core.max()
    span = white - low
    if white - usual <= 2 * EXTREME * span:
        return []
    _, parts, boxes, _ = cv2.connectedComponentsWithStats(
        (inside & (grey > white - EXTREME * span)).view(np.uint8)
    )
    outlines, proven, largest = [], False, LARGEST_LABEL * np.count_nonzero(inside)
    for number, (left, top, width, height, area) in enumerate(boxes.tolist()):
        if not (number and 10 <= area < largest):
            continue
        left, top = max(0, left - 4), max(0, top - 4)
        window = np.s_[top : top + height + 8, left : left + width + 8]
        own = (parts[window] == number).view(np.uint8)
        soft, around = (cv2.dilate(own, None, iterations=reach) for reach in (1, 3))
        ring = grey[window][around > soft]
        plateau = grey[window][cv2.erode(own, np.ones((2, 2))) > 0]
        sharp = len(ring) and white - np.percentile(ring, 90) > LABEL_STEP * span
        if len(plateau) > 4 and white - np.median(plateau) < FLAT * span:
            proven |= bool(sharp)  # one sharp letter vouches for the others, which may lie on bright paint
            outlines.append(_hull(soft) + (left, top))
    return outlines if proven and len(outlines) <= MOST_LABELS else []


def bay_outlines(overview: np.ndarray, inside: np.ndarray) -> list[np.ndarray]:
    """Around the wide bays of margin that reach into the outline, as beside the arms of a cross. Not convex."""
    if inside.all():
        return []
    grey, side = overview.astype(np.float32), round(NARROWEST_BAY * max(overview.shape)) | 1
    low, high = np.percentile(grey[::3, ::3], [0.5, 99.5])
    around = (cv2.dilate(inside.view(np.uint8), None, iterations=THIN) > 0) & ~inside
    even = np.abs(cv2.medianBlur(grey, 3) - np.median(grey[around])) <= FLAT * (high - low)
    bare = cv2.morphologyEx((even | ~inside).view(np.uint8), cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
    parts = cv2.connectedComponents(bare)[1]
    bays = np.isin(parts, np.unique(parts[~inside])) & (bare > 0) & inside
    contours = cv2.findContours(bays.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return [contour[:, 0].astype(float) for contour in contours if cv2.contourArea(contour) > side**2 / 2]


def _hull(mask: np.ndarray) -> np.ndarray:
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return np.asarray(cv2.convexHull(np.concatenate(contours)), float).reshape(-1, 2)


def filled(outlines: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """uint8: 255 within the outlines, and on them."""
    mask = np.zeros(shape[:2], np.uint8)
    for outline in outlines:
        cv2.fillPoly(mask, [np.rint(outline).astype(np.int32)], 255)
    return mask
