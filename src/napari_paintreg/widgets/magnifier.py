"""An enlarged patch around a landmark, with cross hairs. A click in it moves the landmark there."""

import numpy as np
from qtpy.QtCore import QPoint, Qt, Signal
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPixmap
from qtpy.QtWidgets import QLabel

from napari_paintreg.geometry.transform import Transform, project, scaling
from napari_paintreg.geometry.warp import Warped
from napari_paintreg.images.channels import as_type, display_range
from napari_paintreg.images.image import Image

SIDE = 135  # px on the screen; odd, so that one pixel is the middle
ZOOM = 3.0  # screen px per px of the coarser image


class Magnifier(QLabel):
    clicked = Signal(object)  # the (x, y) on the image

    def __init__(self, tip: str) -> None:
        super().__init__(toolTip=f"{tip}. Click in it to move the landmark there.", alignment=Qt.AlignCenter)
        self.setFixedSize(SIDE, SIDE)
        self.setStyleSheet("background: black;")
        self._to_image: np.ndarray | None = None

    def show_patch(self, image: Image, point: np.ndarray | None, steps: np.ndarray) -> None:
        """`steps` (2 x 2) takes a step on the screen, times ZOOM, to one on the image."""
        if point is None:
            self._to_image = None
            self.clear()
            return
        linear = np.eye(3)
        linear[:2, :2] = steps / ZOOM
        self._to_image = scaling(1, point) @ linear @ scaling(1, (-(SIDE // 2),) * 2)
        patch = Warped(image.pyramid, Transform(self._to_image), (SIDE, SIDE))[:, :]
        low, high = display_range(patch[::3, ::3])
        levels = np.atleast_3d(as_type((patch.astype(np.float32) - low) * (255 / (high - low)), np.uint8))
        colours = np.ascontiguousarray(np.broadcast_to(levels, (SIDE, SIDE, 3)))
        pixmap = QPixmap.fromImage(QImage(colours.data, SIDE, SIDE, 3 * SIDE, QImage.Format_RGB888))
        with QPainter(pixmap) as painter:
            painter.setPen(QColor("cyan"))
            middle = QPoint(SIDE // 2, SIDE // 2)
            for step in (QPoint(1, 0), QPoint(-1, 0), QPoint(0, 1), QPoint(0, -1)):
                painter.drawLine(middle + step * 5, middle + step * 22)
        self.setPixmap(pixmap)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._to_image is not None:
            place = event.position().toPoint()
            self.clicked.emit(project(self._to_image, np.array([[place.x(), place.y()]]))[0])
