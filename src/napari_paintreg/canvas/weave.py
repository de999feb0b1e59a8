"""Find a picture's weave, count it, and take it out."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from napari_paintreg.canvas.counts import Counts, readings
from napari_paintreg.canvas.patch import Patch, cell_for
from napari_paintreg.canvas.refining import refined
from napari_paintreg.canvas.search import Lattice, candidates
from napari_paintreg.canvas.tracking import HOP
from napari_paintreg.errors import UsageError
from napari_paintreg.images.channels import as_type, for_opencv, is_colour, opaque, to_grey, without_alpha
from napari_paintreg.images.disk_array import blank
from napari_paintreg.images.image import HasImage, Image, as_image
from napari_paintreg.images.paint import Paint
from napari_paintreg.images.pixels import Computed, Pixels, Window, grown, tiles
from napari_paintreg.images.pyramid import Pyramid
from napari_paintreg.progress import Progress, in_parallel, part, silent
from napari_paintreg.threads import one_blas_thread

WITHOUT_WEAVE = " without weave"
PER_CM = 3, 45  # threads: those of paintings, with room for their spread
WOVEN = 0.15  # of the places tried must be countable in both directions
FEW_THREADS = 20  # across a picture: so few might be a cradle, and must be countable in most places
RULED = 0.004  # no cloth strays so little from its mean, in count and direction; the lines of a scanner do
TRIED, TRIAL = 4, 8  # places a side at which a lattice is tried, and their size in blocks of the tracker
TILE, MARGIN = 700, 48  # px
SMALLEST_LEVEL = 256  # px, down to which the result has quick reduced copies
FEATHER = 2.0  # px, outside what is protected
SHARPEN = 0.03  # restores what reducing the picture took from the weave's contrast


@dataclass(frozen=True, eq=False)
class Weave(HasImage):
    """A picture's weave. `np.asarray` gives the picture without it.

    Attributes
    ----------
    source : Image
    counts : Counts or None
        None if there is no weave. `counts.figures(0)` are of the vertical threads, and `(1)` of the horizontal.
    image : Image
        Without the weave. It is lazy.
    removed : Image
        What was taken out, around mid-grey; around zero if the source holds floats.

    Examples
    --------
    >>> print(remove_weave(xray, mm_per_px=25.4 / 600).describe())
    """

    source: Image
    patterns: tuple[Lattice, ...]  # all that could be tracked, of which the scale may rule some out
    lattice: Lattice | None = None
    counts: Counts | None = None
    texture: Pyramid | None = None  # the weave itself, from the lattice's level down
    strength: float = 1.0
    protected: Paint = field(default_factory=Paint)

    def describe(self) -> str:
        if self.counts:
            return self.counts.describe()
        if self.patterns:
            return (
                f"A pattern repeats every {self.patterns[0].periods.mean():.1f} px, which at this scale is not "
                f"{PER_CM[0]} to {PER_CM[1]} threads/cm. Check the scale. The picture is unchanged."
            )
        return "No weave was found. The picture is unchanged."

    def _weave(self, index: int, window: Window) -> np.ndarray:
        """In a window of one level of the source."""
        assert self.texture and self.lattice
        if (factor := 2 ** (self.lattice.level - index)) <= 1:
            return self.texture.level(index - self.lattice.level)[window]
        base = self.texture.base
        rows, columns = (slice(max(0, side.start // factor - 3), side.stop // factor + 4) for side in window)
        block = np.pad(base[rows, columns], (0, 1), "edge")
        large = cv2.resize(
            block - SHARPEN * cv2.Laplacian(block, -1),
            None,
            fx=factor,
            fy=factor,
            interpolation=cv2.INTER_CUBIC,
        )
        top, left = rows.start * factor, columns.start * factor
        return large[
            window[0].start - top : window[0].stop - top, window[1].start - left : window[1].stop - left
        ]

    def _share(self, index: int, window: Window) -> np.ndarray | float:
        """How much of the weave is taken there."""
        reach = math.ceil(3 * FEATHER)
        y, x = ((np.arange(side.start - reach, side.stop + reach) + 0.5) * 2**index - 0.5 for side in window)
        if (marks := self.protected.at(x[None], y[:, None])) is None:
            return self.strength
        soft = cv2.GaussianBlur(marks.astype(np.float32), (0, 0), FEATHER / 2**index)
        return self.strength * (1 - np.maximum(2 * soft, marks).clip(0, 1))[reach:-reach, reach:-reach]

    def result(self, index: int = 0) -> Pixels:
        """Reduced 2**index times. Colours keep their hue."""
        level = self.source.pyramid.level(index)

        def read(rows: slice, columns: slice) -> np.ndarray:
            block = np.array(level[rows, columns])
            weave, colours = (
                self._weave(index, (rows, columns)) * self._share(index, (rows, columns)),
                without_alpha(block),
            )
            if is_colour(block):
                lifted = for_opencv(colours).astype(np.float32).clip(0) + 0.02 * opaque(block.dtype)
                weave = lifted * (weave / to_grey(lifted))[..., None]
            colours[:] = as_type(colours - weave, block.dtype)
            return block

        return Computed(level.shape, level.dtype, read) if self.texture else level

    @cached_property
    def image(self) -> Image:
        levels = range(1, self.source.pyramid.index_within(SMALLEST_LEVEL) + 1)
        return replace(
            self.source,
            pixels=self.result(),
            stored_levels=tuple(map(self.result, levels)),
            name=self.source.name + WITHOUT_WEAVE,
            stamp=None,
        )

    def taken(self, index: int = 0) -> Pixels:
        """What was removed, reduced 2**index times."""
        before, after = self.source.pyramid.level(index), self.result(index)
        grey = (opaque(before.dtype) + 1) // 2 if before.dtype.kind == "u" else 0

        def read(rows: slice, columns: slice) -> np.ndarray:
            wide = np.result_type(before.dtype, np.float32)
            change = without_alpha(before[rows, columns]).astype(wide) - without_alpha(after[rows, columns])
            return as_type(grey + change, before.dtype)

        return Computed(before.shape[:2] + (3,) * is_colour(before), before.dtype, read)

    @property
    def removed(self) -> Image:
        return self.source.derived(self.taken())


def tracked_patterns(image: Image, progress: Progress) -> tuple[Lattice, ...]:
    """The candidates whose threads can be followed in both directions, each with its frequencies as measured."""
    found: list[Lattice] = []
    tried = candidates(image, part(progress, 0, 0.5))
    for number, lattice in enumerate(tried):
        progress(0.5 + number / len(tried) / 2, "Following the threads")
        new = all(abs(np.log(lattice.periods / one.periods)).min() > 0.8 for one in found)
        if new and (measured := _tried(image, lattice)):
            found.append(measured)
    return tuple(found)


def _tried(image: Image, lattice: Lattice) -> Lattice | None:
    shape, cell = image.pyramid.level(lattice.level).shape[:2], cell_for(lattice.vectors * 2**lattice.level)
    side, cells = TRIAL * HOP * cell, round(12 * lattice.periods.max() / 2**lattice.level / cell)
    tops, lefts = (
        np.linspace(0, max(0, length - side), min(TRIED, -(-length // side))).astype(int) for length in shape
    )

    def read(window: Window) -> np.ndarray:
        sums = Patch.at(image, lattice, window).evidence()
        sums = cv2.blur(sums.reshape(*sums.shape[:2], -1), (cells, cells)).reshape(sums.shape)[::4, ::4]
        return readings(sums[sums[..., 0, -1] > 0.6])

    windows = [np.s_[top : top + side, left : left + side] for top in tops for left in lefts]
    vectors = np.concatenate(list(in_parallel(read, windows)))
    woven = np.isfinite(vectors).all(axis=1)
    few = min(1, FEW_THREADS * lattice.periods.max() / min(image.shape))
    if woven.sum() <= (WOVEN + 0.5 * few**2) * len(woven):
        return None
    if np.median(abs(vectors[woven] / vectors[woven].mean(axis=0) - 1), axis=0).min() < RULED:
        return None
    across, down = (vectors[woven].mean(axis=0) / 2**lattice.level).tolist()
    return Lattice((across.real, across.imag), (down.real, down.imag))


def _separated(image: Image, lattice: Lattice, progress: Progress) -> tuple[np.ndarray, int, Pixels]:
    """The evidence for the counts, the px of its squares, and the weave itself."""
    from napari_paintreg.networks.weave import weave_in

    shape, cell = image.pyramid.level(lattice.level).shape[:2], cell_for(lattice.vectors * 2**lattice.level)
    hop, cells = HOP * cell, 4 if cell > 2 else HOP
    block, texture = cells * cell, blank(shape, np.float32)
    evidence = np.zeros((*(-(-side // block) for side in shape), 2, 5), np.float32)
    height, width = (hop * math.ceil(side / max(1, round(side / TILE)) / hop) for side in shape)

    def work(window: Window) -> None:
        outer, inner = grown(window, hop * math.ceil(MARGIN / hop), shape)
        patch = Patch.at(image, lattice, outer)
        planes, unit = patch.planes()
        texture[window] = (refined(patch, weave_in(planes) * unit * patch.present) * patch.present)[inner]
        sums = patch.evidence()[*(slice(side.start // cell, -(-side.stop // cell)) for side in inner)]
        sums = np.pad(sums, [*((0, -side % cells) for side in sums.shape[:2]), (0, 0), (0, 0)], "edge")
        sums = sums.reshape(len(sums) // cells, cells, -1, cells, 2, 5).mean(axis=1).mean(axis=2)
        evidence[window[0].start // block :, window[1].start // block :][: len(sums), : sums.shape[1]] = sums

    list(in_parallel(work, tiles(shape, height, width), progress, "Separating the weave"))
    evidence[..., :2] /= 2**lattice.level
    return evidence, block * 2**lattice.level, texture


def weave_of(image: Image, mm_per_px: float | None, earlier: Weave | None, progress: Progress) -> Weave:
    """`earlier` is a result for the same pixels, whose work is not done again."""
    patterns = earlier.patterns if earlier else tracked_patterns(image, part(progress, 0, 0.15))
    per_cm = [10 / mm_per_px / one.periods if mm_per_px else np.array(PER_CM) for one in patterns]
    possible = [
        one
        for one, own in zip(patterns, per_cm, strict=True)
        if PER_CM[0] <= own.min() <= own.max() <= PER_CM[1]
    ]
    if not possible:
        return Weave(image, patterns)
    if earlier and earlier.counts and earlier.lattice == possible[0]:
        return Weave(
            image, patterns, possible[0], replace(earlier.counts, mm_per_px=mm_per_px), earlier.texture
        )
    evidence, block, texture = _separated(image, possible[0], part(progress, 0.15, 1))
    counts = Counts(evidence, block, image.shape, possible[0].periods.mean(), mm_per_px, image.aspect)
    return Weave(image, patterns, possible[0], counts, Pyramid(texture))


@one_blas_thread()
def remove_weave(
    image: Image | np.ndarray,
    *,
    mm_per_px: float | None = None,
    strength: float = 1.0,
    progress: Progress = silent,
) -> Weave:
    """Count the threads of a canvas, and take its weave out of an X-ray or a photograph.

    Parameters
    ----------
    image : Image or array
    mm_per_px : float, optional
        The true size of its pixels. Without it, counts are per pixel.
    strength : float
        The share of the weave to remove.

    Returns
    -------
    Weave
        If no weave is found, its `counts` are None and its `image` is the input.

    Examples
    --------
    >>> weave = remove_weave(read_image("xray.tif"), mm_per_px=25.4 / 600)
    >>> write_image("without weave.tif", weave.image)
    """
    if not (0 <= strength <= 1.5 and (mm_per_px is None or 0 < mm_per_px < math.inf)):
        raise UsageError("The strength lies between 0 and 1.5, and the scale above zero.")
    return replace(weave_of(as_image(image), mm_per_px, None, progress), strength=strength)
