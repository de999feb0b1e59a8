"""The one place where napari's (row, column) and layer transforms meet the engine's (x, y) pixels."""

from typing import Any

import numpy as np
from napari.layers import Layer, Shapes
from numpy.typing import ArrayLike

from napari_paintreg.images.pixels import Window
from napari_paintreg.widgets.viewer.internals import canvas_of

_SWAP = np.eye(3)[[1, 0, 2]]
PLACEMENT = ("scale", "translate", "rotate", "shear", "affine")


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


def _placement(layer: Layer | None) -> np.ndarray:
    if layer is None:
        return np.eye(3)
    origin, down, right = (np.asarray(layer.data_to_world(point)) for point in ((0, 0), (1, 0), (0, 1)))
    return np.vstack([np.column_stack([down - origin, right - origin, origin]), [0, 0, 1]])


def between(layer: Layer, image: Layer | None) -> np.ndarray:
    """The 3 x 3 matrix from a layer's (x, y) to those of an image, as the two lie on the canvas."""
    return _SWAP @ np.linalg.inv(_placement(image)) @ _placement(layer) @ _SWAP


def lay_on(layer: Layer, image: Layer | None, matrix: np.ndarray) -> None:
    """Place a layer so that `matrix` takes its (x, y) to those of an image; or, for None, of the canvas."""
    layer.affine = _placement(image) @ _SWAP @ matrix @ _SWAP
    if image is not None:
        layer.units = image.units


def outlines(shapes: Shapes, image: Layer) -> list[np.ndarray]:
    """Each shape as a polygon in the (x, y) pixels of an image."""
    to_image, polygons = between(shapes, image), []
    for corners, kind in zip(shapes.data, shapes.shape_type, strict=True):
        if kind == "ellipse":  # stored as its bounding box
            angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)[:, None]
            axes = (corners[1] - corners[0]) / 2, (corners[3] - corners[0]) / 2
            corners = corners.mean(axis=0) + np.cos(angles) * axes[0] + np.sin(angles) * axes[1]
        polygons.append(swapped(corners) @ to_image[:2, :2].T + to_image[:2, 2])
    return polygons
