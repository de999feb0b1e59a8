"""A curve to drag, over the picture's histogram."""

from collections.abc import Callable
from typing import Any

import numpy as np
from qtpy.QtCore import QPointF, Qt
from qtpy.QtGui import QColor, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from napari_paintreg.viewing.tone import STRAIGHT, Curve, curve_values

MARGIN, GRIP = 6, 10  # px
CLOSEST = 0.02  # between two points, across


class CurveEditor(QWidget):
    def __init__(self, changed: Callable[[Curve], object]) -> None:
        super().__init__(toolTip="The curve. Drag to bend it; right-click a point to remove it.")
        self.setFixedHeight(170)
        self.curve, self._changed, self._heights = STRAIGHT, changed, np.zeros(2)
        self._held: int | None = None

    def use(self, curve: Curve, greys: np.ndarray) -> None:
        """`greys` are a sample of what the curve acts on, from 0 to 1."""
        counts = np.histogram(greys, 64, (0, 1))[0]
        self.curve, self._heights = curve, np.sqrt(counts / max(1, counts.max()))
        self.update()

    @property
    def _room(self) -> np.ndarray:
        return np.array([self.width(), self.height()]) - 2 * MARGIN

    def place_of(self, x: float, y: float) -> QPointF:
        return QPointF(*(MARGIN + self._room * (x, 1 - y)).tolist())

    def _value_at(self, event: Any) -> tuple[float, float]:
        x, y = (
            ((np.array([event.position().x(), event.position().y()]) - MARGIN) / self._room)
            .clip(0, 1)
            .tolist()
        )
        return x, 1 - y

    def _polygon(self, heights: np.ndarray) -> list[QPointF]:
        return [self.place_of(*each) for each in zip(np.linspace(0, 1, len(heights)), heights, strict=True)]

    def paintEvent(self, event: object) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.Antialiasing)
            painter.fillRect(self.rect(), QColor("#181a1f"))
            painter.setPen(Qt.NoPen)
            painter.setBrush(QColor("#4a505c"))
            painter.drawPolygon(
                QPolygonF([self.place_of(0, 0), *self._polygon(self._heights), self.place_of(1, 0)])
            )
            painter.setPen(QPen(QColor("white"), 1.5))
            painter.drawPolyline(QPolygonF(self._polygon(curve_values(self.curve, 128))))
            for point in self.curve:
                painter.drawEllipse(self.place_of(*point), 4, 4)

    def mousePressEvent(self, event: Any) -> None:
        (x, y), points = self._value_at(event), list(self.curve)
        gaps = [abs(point[0] - x) for point in points]
        nearest = int(np.argmin(gaps))
        on_point = gaps[nearest] < max(CLOSEST, GRIP / self._room[0])
        if event.button() == Qt.LeftButton:
            points = points if on_point else sorted([*points, (x, y)])
            self._held = nearest if on_point else points.index((x, y))
        elif on_point and len(points) > 2:
            del points[nearest]
        self._set(points)

    def mouseMoveEvent(self, event: Any) -> None:
        if (held := self._held) is not None and held < len(points := list(self.curve)):
            x, y = self._value_at(event)
            low = points[held - 1][0] + CLOSEST / 2 if held else 0
            high = points[held + 1][0] - CLOSEST / 2 if held + 1 < len(points) else 1
            points[held] = min(max(x, low), high), y
            self._set(points)

    def mouseReleaseEvent(self, event: object) -> None:
        self._held = None

    def _set(self, points: list[tuple[float, float]]) -> None:
        self.curve = tuple(points)
        self.update()
        self._changed(self.curve)
