"""The one place where napari's (row, column) and layer transforms meet the engine's (x, y) pixels."""

from typing import Any

import numpy as np
from napari.layers import Layer, Shapes
from numpy.typing import ArrayLike

from napari_paintreg.images.pixels import Window
from napari_paintreg.widgets.internals import canvas_of

_SWAP = np.eye(3)[[1, 0, 2]]
_PLACEMENT = ("scale", "translate", "rotate", "shear", "affine")


def swapped(points: ArrayLike) -> np.ndarray:
    """(x, y) to (row, column), and back."""
    return np.asarray(points, float)[..., ::-1]


def to_pixel(layer: Layer, world: ArrayLike) -> np.ndarray:
    """The (x, y) pixel of a layer at a position on the canvas."""
    return swapped(layer.world_to_data(np.asarray(world)[-2:]))


def to_world(layer: Layer, point: ArrayLike) -> np.ndarray:
    return np.asarray(layer.data_to_world(swapped(point)))


def screen_pixels(viewer: Any, layer: Layer) -> float:
    """How large one pixel of a layer is on the screen."""
    return float(viewer.scene.camera.zoom * np.sqrt(abs(np.linalg.det(_placement(layer)))))


def look_at(viewer: Any, layer: Layer, point: ArrayLike, size: float | None = None) -> None:
    """Centre the view on an (x, y) pixel, and zoom so that it is `size` screen pixels large."""
    camera = viewer.scene.camera
    camera.center = (*camera.center[:-2], *to_world(layer, point))
    if size:
        camera.zoom *= size / screen_pixels(viewer, layer)


def fit_view(viewer: Any, layer: Layer) -> None:
    viewer.reset_view(layers=[layer])
    canvas_of(viewer).paintreg_fitted = layer.extent.world.tolist()


def keep_in_view(viewer: Any, layer: Layer) -> None:
    """Show the whole layer if the view was last fitted to one of another size, and so has no place on this."""
    if getattr(canvas_of(viewer), "paintreg_fitted", None) not in (None, layer.extent.world.tolist()):
        fit_view(viewer, layer)


def visible_window(viewer: Any, layer: Layer) -> Window:
    """The rows and columns of an image layer that are in view."""
    camera, canvas = viewer.scene.camera, canvas_of(viewer)
    half = np.array([canvas.height(), canvas.width()]) / 2 / camera.zoom
    corners = np.array(
        [
            layer.world_to_data(camera.center[-2:] + half * signs)
            for signs in ((1, 1), (1, -1), (-1, 1), (-1, -1))
        ]
    )
    (top, left), (bottom, right) = np.clip(
        [corners.min(axis=0), corners.max(axis=0) + 1], 0, layer.level_shapes[0][:2]
    ).astype(int)
    return slice(top, bottom), slice(left, right)


def _placement(layer: Layer) -> np.ndarray:
    origin, down, right = (np.asarray(layer.data_to_world(point)) for point in ((0, 0), (1, 0), (0, 1)))
    return np.vstack([np.column_stack([down - origin, right - origin, origin]), [0, 0, 1]])


class Follower:
    """Keeps a layer on an image's pixels, however that is scaled, moved or turned. Hold on to it.

    `matrix` takes the layer's own (x, y) to the image's.
    """

    def __init__(self, layer: Layer, image: Layer, matrix: np.ndarray | None = None) -> None:
        self.layer, self.image = layer, image
        layer.units = image.units
        self.place(np.eye(3) if matrix is None else matrix)
        for name in _PLACEMENT:
            getattr(image.events, name).connect(self._follow)

    def place(self, matrix: np.ndarray) -> None:
        self.matrix = matrix
        self._follow()

    def _follow(self, event: object = None) -> None:
        self.layer.affine = _placement(self.image) @ _SWAP @ self.matrix @ _SWAP


def outlines(shapes: Shapes, image: Layer) -> list[np.ndarray]:
    """Each shape as a polygon in the (x, y) pixels of an image."""
    to_image = np.linalg.inv(_placement(image)) @ _placement(shapes)
    polygons = []
    for corners, kind in zip(shapes.data, shapes.shape_type, strict=True):
        if kind == "ellipse":  # stored as its bounding box
            angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)[:, None]
            axes = (corners[1] - corners[0]) / 2, (corners[3] - corners[0]) / 2
            corners = corners.mean(axis=0) + np.cos(angles) * axes[0] + np.sin(angles) * axes[1]
        polygons.append(swapped(corners @ to_image[:2, :2].T + to_image[:2, 2]))
    return polygons
