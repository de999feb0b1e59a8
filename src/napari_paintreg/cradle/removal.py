"""Remove a cradle's shadow and grain. The pictures that come of it are computed when they are read."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from napari_paintreg.cradle.detection.overview import overview_of
from napari_paintreg.cradle.detection.search import detect_members
from napari_paintreg.cradle.film import Film
from napari_paintreg.cradle.grain import blocks
from napari_paintreg.cradle.grain.member_grain import Grain, member_grain
from napari_paintreg.cradle.mask import cradle_mask, on_grids
from napari_paintreg.cradle.members import Cradle
from napari_paintreg.cradle.review import Review, review
from napari_paintreg.cradle.shadow.fitting import fit_shadow
from napari_paintreg.cradle.shadow.model import Shadow
from napari_paintreg.errors import Choice, UsageError
from napari_paintreg.images.channels import (
    as_type,
    for_opencv,
    has_alpha,
    holds_data,
    may_lack_data,
    opaque,
    to_grey,
    with_alpha,
)
from napari_paintreg.images.image import HasImage, Image, as_image
from napari_paintreg.images.pixels import Computed, Pixels, Window, load
from napari_paintreg.images.pyramid import reduced
from napari_paintreg.progress import Progress, in_parallel, part, silent
from napari_paintreg.threads import one_blas_thread
from napari_paintreg.verdict import Verdict

REVIEW_SIDE = 1100  # px
WITHOUT_CRADLE = " without cradle"  # after the X-ray's name


class GrainMethod(Choice):
    FIBRE = "fibre"
    BAYES = "bayes"
    BOTH = "both"
    NONE = "none"


@dataclass(frozen=True, eq=False)
class Removal(HasImage):
    """An X-ray without its cradle: the fitted shadow, and the grain found so far.

    `np.asarray` gives its pixels. `result`, `removed` and `mask` are sliced like arrays; their `step`, a power of
    2, reduces the picture that many times.

    Attributes
    ----------
    image : Image
        The result, computed as it is sliced.
    cradle : Cradle
    verdict : {"good", "check"}
        `review.findings` has the places to check.

    Examples
    --------
    >>> pixels = np.asarray(remove_cradle(xray))
    """

    shadow: Shadow
    method: GrainMethod = GrainMethod.NONE
    seed: int = 0
    fibres: Mapping[int, Grain] = field(default_factory=dict)
    learnt: Pixels | None = None

    @property
    def cradle(self) -> Cradle:
        return self.shadow.cradle

    @property
    def xray(self) -> Image:
        return self.shadow.film.image

    @cached_property
    def image(self) -> Image:
        """The result, with the X-ray's alpha channel if any of that is transparent. Lazy."""
        xray, result = self.xray, self.result()
        bare = replace(
            xray.derived(result),
            name=xray.name + WITHOUT_CRADLE,
            modality=xray.modality,
            profile=xray.profile,
        )
        if not has_alpha(xray.pixels) or xray.pyramid.overview(2048)[..., -1].min() == opaque(result.dtype):
            return bare
        gapped = Computed(
            (*xray.shape, 2),
            result.dtype,
            lambda *window: with_alpha(result[window], holds_data(xray.pixels[window])),
        )
        return replace(bare, pixels=gapped)

    @cached_property
    def review(self) -> Review:
        """What is left of the cradle, or was lost with it, and the verdict that follows."""
        film, plain = self.shadow.film, Removal(self.shadow)

        @cache
        def level(index: int) -> np.ndarray:
            return for_opencv(load(plain.result(2**index)))

        index = self.xray.grey.index_within(REVIEW_SIDE)
        before, after = film.unit(load(self.xray.grey.level(index))), film.unit(level(index))
        upright = overview_of(film, self.cradle.degrees, level, REVIEW_SIDE) if film.shows_panel else None
        return review(self.shadow, before, after, 2**index, upright)

    @property
    def is_reviewed(self) -> bool:
        """Whether `review` is at hand, and takes no time."""
        return "review" in vars(self)

    @property
    def verdict(self) -> Verdict:
        return self.review.verdict

    def describe(self) -> str:
        """The members and the verdict, in words."""
        return f"{self.cradle.describe()} {self.review.describe()}"

    def fits(self, cradle: Cradle) -> bool:
        """Whether it was fitted to this cradle, strengths aside."""
        then = self.cradle
        outlines = [[id(member.outline) for member in one.members] for one in (then, cradle)]
        return then.paint is cradle.paint and then.inverted == cradle.inverted and outlines[0] == outlines[1]

    def named(self, name: str) -> "Removal":
        """The same, to be saved under another name."""
        film = copy(self.shadow.film)
        film.image = replace(film.image, name=name)
        return replace(self, shadow=replace(self.shadow, film=film))

    def _wood(
        self, x: np.ndarray, y: np.ndarray, window: Window, step: int, plain: bool = False
    ) -> np.ndarray:
        """`plain` leaves out strengths and the brush."""
        grain = (
            np.zeros((y.size, x.size), np.float32)
            if self.learnt is None
            else reduced(self.learnt, step)[window].astype("f4")
        )
        for number, near, u, v in self.shadow.near(x, y) if self.fibres else ():
            if number in self.fibres:
                grain[near] += self.fibres[number].at(u, v)
        return self.shadow.of_members(x, y) + grain if plain else self.shadow.wood(x, y, grain)

    def depth(self, step: int = 1) -> Computed:
        """The X-ray on the scale on which wood adds, less all that is fitted so far."""
        film, level = self.shadow.film, self.xray.grey.level(step.bit_length() - 1)

        def compute(window: Window, x: np.ndarray, y: np.ndarray) -> np.ndarray:
            return self.shadow.tone.depth(film.unit(level[window])) - self._wood(
                x, y, window, step, plain=True
            )

        return on_grids(film.shape, step, np.float32, compute)

    def result(self, step: int = 1) -> Computed:
        """The grey X-ray without the cradle, in its own type. Where nothing is removed it is the original."""
        film, tone, level = self.shadow.film, self.shadow.tone, self.xray.pyramid.level(step.bit_length() - 1)

        def compute(window: Window, x: np.ndarray, y: np.ndarray) -> np.ndarray:
            block = level[window]
            grey, wood = to_grey(block), self._wood(x, y, window, step)
            changed = (wood != 0) & (not may_lack_data(block) or holds_data(block))
            if not changed.any():
                return grey
            unit = film.unit(for_opencv(grey))
            changed &= np.logical_not(film.is_margin(x, y, unit))
            bare = tone.grey(tone.depth(unit) - wood)
            bare = np.maximum(bare, np.minimum(unit, 0)) if tone.has_toe else bare
            return np.where(
                changed, as_type(bare * np.float32(film.span) + np.float32(film.black), grey.dtype), grey
            )

        return on_grids(film.shape, step, level.dtype, compute)

    def removed(self, step: int = 1, result: Pixels | None = None) -> Computed:
        """The original minus the result, as float32. Pass the result if it is at hand."""
        level, bare = (
            self.xray.pyramid.level(step.bit_length() - 1),
            self.result(step) if result is None else result,
        )

        def read(rows: slice, columns: slice) -> np.ndarray:
            before, after = (
                for_opencv(picture).astype(np.float32)
                for picture in (to_grey(level[rows, columns]), to_grey(bare[rows, columns]))
            )
            return before - after

        return Computed(bare.shape[:2], np.float32, read)

    def mask(self, step: int = 1) -> Computed:
        """0 on the panel, 1 on vertical members, 2 on horizontal ones, 3 on crossings and 4 where protected."""
        return cradle_mask(self.cradle, self.xray.shape, step)


@one_blas_thread()
def remove_shadow(xray: Image | np.ndarray, cradle: Cradle, progress: Progress = silent) -> Removal:
    """Fit the shadow of a cradle's members and remove it, leaving their grain.

    Parameters
    ----------
    xray : Image or (rows, columns) array
    cradle : Cradle

    Returns
    -------
    Removal

    Examples
    --------
    >>> removal = remove_shadow(xray, detect_members(xray))
    """
    film = Film(as_image(xray, "X-ray"), cradle.inverted, part(progress, 0, 0.1))
    return Removal(fit_shadow(film, cradle, part(progress, 0.1, 1)))


@one_blas_thread()
def remove_grain(
    removal: Removal,
    method: GrainMethod | str = GrainMethod.FIBRE,
    *,
    seed: int = 0,
    window: Window | None = None,
    progress: Progress = silent,
) -> Removal:
    """Find the members' wood grain anew, and remove it as well as their shadow.

    Parameters
    ----------
    removal : Removal
        Its shadow is kept.
    method : {"fibre", "bayes", "both", "none"}
    seed : int
        For the sampler of "bayes" and "both".
    window : (slice, slice), optional
        Rows and columns in which, at least, to find it. By default the whole X-ray.

    Returns
    -------
    Removal

    Examples
    --------
    >>> removal = remove_grain(remove_shadow(xray, cradle), "bayes")
    """
    shadow, method = removal.shadow, GrainMethod(method)
    if seed < 0:
        raise UsageError("A seed cannot be below zero.")
    removal = Removal(shadow, method, seed)
    split = {GrainMethod.FIBRE: 1, GrainMethod.BOTH: 0.15}.get(method, 0)
    if method in (GrainMethod.FIBRE, GrainMethod.BOTH):
        depths = {bar.frame.pixel: removal.depth(bar.frame.pixel) for bar in shadow.bars}

        def fibre(number: int) -> Grain | None:
            return member_grain(shadow, number, depths[shadow.bars[number].frame.pixel], window)

        found = in_parallel(fibre, range(len(shadow.bars)), part(progress, 0, split), "Following the fibres")
        removal = replace(removal, fibres={number: grain for number, grain in enumerate(found) if grain})
    if method in (GrainMethod.BAYES, GrainMethod.BOTH) and shadow.bars:
        from napari_paintreg.cradle.grain.learning import learnt_grain
        from napari_paintreg.cradle.grain.mca import separate_texture

        chosen = [
            corner
            for corner in blocks.corners(shadow.film.shape, window)
            if any(shadow.near(*blocks.grid_of(corner)))
        ]
        texture = separate_texture(removal.depth(), chosen, part(progress, split, 0.75))
        removal = replace(
            removal, learnt=learnt_grain(shadow, texture, chosen, seed, part(progress, 0.75, 1))
        )
    return removal


def remove_cradle(
    xray: Image | np.ndarray,
    cradle: Cradle | None = None,
    *,
    grain: GrainMethod | str = GrainMethod.FIBRE,
    seed: int = 0,
    progress: Progress = silent,
) -> Removal:
    """Remove a cradle from an X-ray: find the members, then remove their shadow and their grain.

    Parameters
    ----------
    xray : Image or (rows, columns) array
    cradle : Cradle, optional
        The members, instead of detecting them.
    grain : {"fibre", "bayes", "both", "none"}
    seed : int
        For the sampler of "bayes" and "both".

    Returns
    -------
    Removal

    Examples
    --------
    >>> print(remove_cradle(read_image("xray.tif")).describe())
    """
    xray = as_image(xray, "X-ray")
    cradle = detect_members(xray, progress=part(progress, 0, 0.15)) if cradle is None else cradle
    removal = remove_shadow(xray, cradle, part(progress, 0.15, 0.4))
    return remove_grain(removal, grain, seed=seed, progress=part(progress, 0.4, 1))
