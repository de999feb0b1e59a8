"""An enlarged patch around a landmark, with cross hairs. A click in it moves the landmark there."""

import numpy as np
from qtpy.QtCore import QPoint, Qt, Signal
from qtpy.QtGui import QColor, QMouseEvent, QPainter
from qtpy.QtWidgets import QLabel

from napari_paintreg.geometry.transform import Transform, project, scaling
from napari_paintreg.geometry.warp import Warped
from napari_paintreg.images.channels import revealing
from napari_paintreg.images.image import Image
from napari_paintreg.widgets.common import controls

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
        pixmap = controls.pixmap(
            revealing(Warped(image.pyramid, Transform(self._to_image), (SIDE, SIDE))[:, :])
        )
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
