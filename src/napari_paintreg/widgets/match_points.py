"""The matches as points on both images: coloured by their error, and crossed where they were rejected."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Points

from napari_paintreg.geometry.transform import Transform
from napari_paintreg.registration.review import MatchList
from napari_paintreg.widgets.align_layers import ERROR_COLOURS
from napari_paintreg.widgets.coordinates import Follower, look_at, screen_pixels, swapped, to_pixel
from napari_paintreg.widgets.internals import SecondView
from napari_paintreg.widgets.landmark_marks import stayed, until_release
from napari_paintreg.widgets.layers import activate, discard, show_only, twin_of

SMALLEST_DOT, DOT = 4, 11  # px on the screen
REJECTED = (1, 0.15, 0.85, 1)
LOOK_PX = 130  # on the screen, of a match's patch when one goes to it


class MatchPoints:
    def __init__(
        self,
        viewer: Any,
        second: SecondView,
        reference: ImageLayer,
        moving: ImageLayer,
        clicked: Callable[[int], None],
    ) -> None:
        self.images, self._second, self._clicked = (reference, moving), second, clicked
        self._viewer = viewer
        self._views: list[tuple[Any, ImageLayer]] = []
        self._followers: list[Follower] = []
        self._found: MatchList | None = None

    def grow(self) -> bool:
        """Add the next layer; False if all are there. napari takes too long over each to add them in one go."""
        if not self._views:
            self._second.set_visible(True)
            show_only(self._viewer, self.images[0])
            twin = self._second.viewer.add_layer(twin_of(self.images[1]))
            self._views = [(self._viewer, self.images[0]), (self._second.viewer, twin)]
        elif len(self._followers) < len(self._views):
            view, image = self._views[len(self._followers)]
            dots = Points(ndim=2, name="matches", border_width=0, canvas_size_limits=(SMALLEST_DOT, DOT))
            self._followers.append(Follower(dots, image))
            activate(view, dots)
            view.mouse_drag_callbacks.append(self._press)
            view.reset_view(layers=[image])
        else:
            return False
        return True

    @property
    def layers(self) -> list[Points]:
        return [follower.layer for follower in self._followers]

    def draw(self, found: MatchList, red: float) -> None:
        self._found = found
        colours = np.where(
            found.accepted[:, None], ERROR_COLOURS.map((found.errors / red).clip(0, 1)), REJECTED
        )
        for dots, points in zip(self.layers, (found.reference, found.moving), strict=True):
            dots.selected_data, dots.data = set(), swapped(points)
            if len(found):
                dots.face_color, dots.symbol = colours, np.where(found.accepted, "disc", "x")
                dots.size = np.ptp(points, axis=0).max() / 120 * np.where(found.accepted, 1, 2) + 1
            dots.editable = False

    def go_to(self, number: int, transform: Transform) -> None:
        if self._found is None:
            return
        here, size = self._found.reference[number], LOOK_PX / self._found.sizes[number]
        look_at(*self._views[0], here, size)
        look_at(*self._views[1], self._found.moving[number], size / transform.scale(here))

    def close(self) -> None:
        for (view, _), dots in zip(self._views, self.layers, strict=False):
            view.mouse_drag_callbacks.remove(self._press)
            discard(view, dots)
        self._second.viewer.layers.clear()
        self._second.set_visible(False)

    def _press(self, viewer: Any, event: Any) -> Iterator[None]:
        if self._found is None:
            return
        side = int(viewer is self._second.viewer)
        image, start = self._views[side][1], event.pos
        points = (self._found.reference, self._found.moving)[side]
        distances = np.linalg.norm(points - to_pixel(image, event.position), axis=1) * screen_pixels(
            viewer, image
        )
        yield from until_release(event)
        if stayed(event, start) and distances.min(initial=np.inf) <= DOT:
            self._clicked(int(distances.argmin()))
