"""The mosaic's pixels: each tile resampled once, balanced, and blended over a few pixels at the seams."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from napari_paintreg.geometry.transform import Transform
from napari_paintreg.geometry.warp import Warped
from napari_paintreg.images.channels import as_type, holds_data, with_alpha, without_alpha
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import LazyPixels, Window, tiles, window_shape, within
from napari_paintreg.images.usable_area import UsableArea
from napari_paintreg.mosaic.balance import Exposure, balance
from napari_paintreg.mosaic.seams import choose_sources
from napari_paintreg.mosaic.thumbnails import Thumbnail, cell_size, common, thumbnail_of
from napari_paintreg.progress import Progress, in_parallel, part

BLEND_PX = 12  # across a seam: hides a step in the noise, and is too short to show anything twice
PIECE = 512  # px


@dataclass(frozen=True, eq=False)
class _Laid:
    number: int  # in the map of sources
    pixels: Warped
    window: Window  # of the mosaic, in px, that its thumbnail covers
    share: np.ndarray  # on the thumbnail: 1 within its seams, 0 beyond
    exposure: Exposure | None
    nearness: np.ndarray  # on the thumbnail: 1 in its usable area, and falling steeply beyond
    is_whole: bool  # it has no rim or label


def _nearness(usable: np.ndarray) -> np.ndarray:
    return np.asarray(
        (1 + cv2.distanceTransform((~usable).view(np.uint8), cv2.DIST_L2, 3).clip(0, 200)) ** -8
    )


class Canvas(LazyPixels):
    """With an alpha channel, since tiles never fill a rectangle exactly.

    A tile's rim and labels, which lie beyond its usable area, are shown only where no other tile has the painting.
    """

    def __init__(
        self,
        images: Sequence[Image],
        areas: Sequence[UsableArea],
        transforms: dict[int, Transform],
        shape: tuple[int, int],
        balanced: bool,
        progress: Progress,
    ) -> None:
        placed = [images[number] for number in transforms]
        self._channels = without_alpha(placed[0].pixels[:1, :1]).size
        super().__init__((*shape, self._channels + 1), placed[0].pixels.dtype)
        cell = self._cell = cell_size(placed)

        def draw(number: int) -> Thumbnail:
            return thumbnail_of(images[number], areas[number], transforms[number], cell, shape)

        thumbnails = list(in_parallel(draw, transforms, part(progress, 0, 0.5), "Balancing"))
        exposures = (
            balance(thumbnails, self.dtype) if balanced and len(thumbnails) > 1 else [None] * len(thumbnails)
        )
        progress(0.75, "Choosing the seams")
        looks = [
            (exposure.applied(one.colours, exposure.shading) if exposure else one.colours).mean(axis=2)
            for one, exposure in zip(thumbnails, exposures, strict=True)
        ]
        self._laid = [
            _Laid(
                number + 1,
                Warped(images[number].pyramid, transforms[number], shape, alpha=True),
                tuple(slice(side.start * cell, side.stop * cell) for side in one.window),  # type: ignore[arg-type]
                cv2.GaussianBlur(source.astype(np.float32), (3, 3), 0),
                exposure,
                _nearness(one.depth > 0),
                areas[number].is_whole,
            )
            for number, one, source, exposure in zip(
                transforms, thumbnails, choose_sources(thumbnails, looks), exposures, strict=True
            )
        ]
        self._boxes = np.array([[[side.start, side.stop] for side in laid.window] for laid in self._laid])

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        whole = np.empty(window_shape((rows, columns)) + self.shape[2:], self.dtype)

        def fill(piece: Window) -> None:
            whole[piece] = self.render(within((rows, columns), piece))[0]

        list(in_parallel(fill, tiles(whole.shape, PIECE)))
        return whole

    def render(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The pixels of a small window, and the number (from 1) of the tile that gave most to each."""
        shape = window_shape(window)
        total = np.zeros((*shape, self._channels), np.float32)
        weights, strongest = np.zeros((2, *shape), np.float32)
        sources = np.zeros(shape, np.uint16)
        starts, stops = np.array([[side.start, side.stop] for side in window]).T
        near = np.flatnonzero(((self._boxes[..., 0] < stops) & (self._boxes[..., 1] > starts)).all(axis=1))
        for last_resort in (False, True):
            empty = weights == 0
            for laid in (self._laid[index] for index in near):
                here, _ = common(window, laid.window)  # type: ignore[misc]
                if last_resort:  # the nearer to its usable area, the less likely a pixel is to be of the rim
                    weight = empty[here] * self._enlarged(laid, laid.nearness, within(window, here))
                else:
                    share = self._enlarged(laid, laid.share, within(window, here))
                    weight = np.clip((share - 0.5) * max(1, 2 * self._cell / BLEND_PX) + 0.5, 1e-3 * share, 1)
                    if not laid.is_whole:
                        weight *= self._enlarged(laid, laid.nearness, within(window, here)) > 0.99
                left, top, width, height = cv2.boundingRect((weight > 0).view(np.uint8))
                if not width:
                    continue
                box = np.s_[top : top + height, left : left + width]
                here = within(here, box)
                block = laid.pixels[within(window, here)]
                weight = weight[box] * holds_data(block)
                colours = block[..., :-1].astype(np.float32)
                if laid.exposure:
                    colours = laid.exposure.applied(
                        colours, self._enlarged(laid, laid.exposure.shading, within(window, here))
                    )
                colours *= weight[..., None]
                total[here] += colours
                weights[here] += weight
                np.copyto(sources[here], laid.number, where=weight > strongest[here])
                np.maximum(strongest[here], weight, out=strongest[here])
            if weights.all():
                break
        total /= np.maximum(weights, 1e-30)[..., None]
        return with_alpha(as_type(total, self.dtype), weights > 0), sources

    def _enlarged(self, laid: _Laid, cells: np.ndarray, window: Window) -> np.ndarray:
        """Something on a tile's thumbnail, at the pixels of a window of the mosaic."""
        cell = self._cell
        starts = [want.start - own.start for want, own in zip(window, laid.window, strict=True)]
        (top, left), (height, width) = (max(0, start // cell - 1) for start in starts), window_shape(window)
        cut = cells[top : top + height // cell + 4, left : left + width // cell + 4]
        large = cv2.resize(cut, None, fx=cell, fy=cell)
        return large[starts[0] - top * cell :, starts[1] - left * cell :][:height, :width]
