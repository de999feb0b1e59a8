"""Try the network on a few places, to learn whether the cracks are dark or bright, and how wide."""

from collections.abc import Callable

import numpy as np

from napari_paintreg.craquelure.context import without_specks
from napari_paintreg.craquelure.cracks import SIGNS, WIDEST_PX, Tone
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import Window

PLACE = 176  # px a side
SHARE = 0.02  # of a level's area is tried
FEWEST, MOST = 6, 24  # places
LEVELS = 4  # for cracks of up to 80 px
SURE = 0.85  # probability: weave and brushwork draw hesitant answers, which must not choose the tone
# A reduced drawing looks like cracks too. So this share of what a coarser level marks must be sure, or it be dense.
SURE_SHARE, DENSE = 0.45, 0.1
NETWORK = 0.02  # of the area is marked, where there is a craquelure and not just stray lines
BRIGHTER, COARSER = (
    1.5,
    2.0,
)  # times as much crack must be found in bright, or on a coarser level, to choose that
BRIGHT_PLACES = 0.2  # of the places have bright cracks alone, if both tones are needed
Run = Callable[[int, Window, int], np.ndarray]
"""The network's probabilities on a level, in a window, for dark (1) or bright (-1) cracks."""


def survey(image: Image, run: Run, tone: Tone, widest: int | None) -> tuple[Tone, int]:
    """The tone and the width of the widest cracks, as far as they are not given."""
    given = None if widest is None else level_for(widest, image)
    levels = [index for index in range(LEVELS) if not index or min(image.shape) >> index >= PLACE]
    signs = SIGNS[tone]
    if widest is not None and tone is not Tone.AUTO:
        return tone, widest
    best, most, found = 0, 0.0, np.zeros((len(signs), 1))
    for index in levels if given is None else [given]:
        level = image.grey.level(index)
        places = places_on(level.shape, PLACE, int(np.clip(SHARE * level.size / PLACE**2, FEWEST, MOST)))
        answers = [[without_specks(run(index, window, sign)) for window in places] for sign in signs]
        marked, sure = ([[np.mean(one > least) for one in own] for own in answers] for least in (0.5, SURE))
        share = float(np.mean(marked, axis=1).max())
        # A line is as wide on every level, so the same cracks mark twice the share of the next.
        plain = share > DENSE or (share > NETWORK and np.mean(sure, axis=1).max() > SURE_SHARE * share)
        if index in (0, given) or (plain and share > COARSER * most * 2 ** (index - best)):
            best, most, found = index, share, np.array(sure)
        elif most > NETWORK:
            break
    return _tone(*found) if tone is Tone.AUTO else tone, widest or WIDEST_PX << best


def level_for(widest: int, image: Image) -> int:
    """The level of the pyramid on which cracks of that width are as the network knows them."""
    return min(max(0, int(np.ceil(np.log2(widest / WIDEST_PX)))), int(np.log2(min(image.shape))))


def _tone(dark: np.ndarray, bright: np.ndarray) -> Tone:
    """From the share that is surely marked at each place. Most cracks are dark, so stray bright lines do not count."""
    only_dark, only_bright = (
        np.mean(own > 2 * other + NETWORK / 3) for own, other in ((dark, bright), (bright, dark))
    )
    if min(only_dark, only_bright) >= BRIGHT_PLACES:
        return Tone.BOTH
    return Tone.BRIGHT if bright.mean() > BRIGHTER * dark.mean() + NETWORK / 8 else Tone.DARK


def places_on(shape: tuple[int, ...], side: int, most: int) -> list[Window]:
    """Square windows, spread evenly over a picture by the golden ratio."""
    height, width = shape[:2]
    count = min(most, -(-height * width // side**2))
    corners = (
        (
            int((0.5 + 0.618 * number) % 1 * max(height - side, 0)),
            int((number + 0.5) / count * max(width - side, 0)),
        )
        for number in range(count)
    )
    return [np.s_[top : min(top + side, height), left : min(left + side, width)] for top, left in corners]
