"""Drive a real napari window with Qt mouse events."""

import numpy as np
from qtpy.QtCore import QEvent, QEventLoop, QPointF, Qt, QTimer
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QToolButton

from napari_paintreg.widgets.coordinates import to_world


def settle(milliseconds=30):
    """Not `QTest.qWait`, which keeps Python's other threads from running."""
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def press(button):
    assert button.isEnabled() and button.isVisible()
    QTest.mouseClick(button, Qt.LeftButton, pos=button.rect().topLeft() + QPointF(8, 8).toPoint())


def pick(combo, text):
    combo.setCurrentText(text)
    assert combo.currentText() == text
    combo.activated.emit(combo.currentIndex())


def bring_up(panel):
    panel.parentWidget().raise_()
    settle(100)
    return panel


def unfold(panel):
    for heading in panel.findChildren(QToolButton):
        if heading.arrowType() == Qt.RightArrow:
            heading.click()
    settle()


def until(condition, seconds=120):
    for _ in range(seconds * 50):
        settle(20)
        if condition():
            return
    raise TimeoutError


def finish(jobs, seconds=120):
    until(lambda: not jobs.busy, seconds)


class Mouse:
    """Points are (x, y) pixels of `layer`; like a real mouse, this reaches whole screen pixels only."""

    def __init__(self, viewer, canvas, layer):
        self.viewer, self.canvas, self.layer = viewer, canvas, layer

    def on_screen(self, point):
        camera = self.viewer.scene.camera
        row, column = (to_world(self.layer, point) - camera.center[-2:]) * camera.zoom
        place = QPointF(np.round(column + self.canvas.width() / 2), np.round(row + self.canvas.height() / 2))
        assert self.canvas.rect().contains(place.toPoint()), f"{point} is out of view"
        return place

    def send(self, kind, place):
        button = Qt.NoButton if kind == QEvent.MouseMove else Qt.LeftButton
        held = Qt.NoButton if kind == QEvent.MouseButtonRelease else Qt.LeftButton
        QApplication.sendEvent(
            self.canvas, QMouseEvent(kind, place, self.canvas.mapToGlobal(place), button, held, Qt.NoModifier)
        )

    def hover(self, point, milliseconds=30):
        place = self.on_screen(point)
        event = QMouseEvent(
            QEvent.MouseMove, place, self.canvas.mapToGlobal(place), Qt.NoButton, Qt.NoButton, Qt.NoModifier
        )
        QApplication.sendEvent(self.canvas, event)
        settle(milliseconds)

    def click(self, point):
        self.drag(point)

    def drag(self, *points):
        places = [self.on_screen(point) for point in points]
        self.send(QEvent.MouseButtonPress, places[0])
        for place in places[1:]:
            settle()
            self.send(QEvent.MouseMove, place)
        settle()
        self.send(QEvent.MouseButtonRelease, places[-1])
        settle()
