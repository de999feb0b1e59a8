"""Drive a real napari window with Qt mouse events."""

import numpy as np
from qtpy.QtCore import QEvent, QEventLoop, QPointF, Qt, QTimer
from qtpy.QtGui import QKeySequence, QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QToolButton

from napari_paintreg.widgets.application.window import Application
from napari_paintreg.widgets.common.controls import BAD
from napari_paintreg.widgets.viewer.coordinates import look_at, to_world
from napari_paintreg.widgets.viewer.internals import canvas_of, main_window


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


def open_application(images):
    application = Application()
    application.window.showNormal()
    application.window.setGeometry(0, 0, 1366, 768)
    application.window.activateWindow()
    application.session.files.add(list(images))
    finish(application)
    settle(100)
    return application


def go_to(application, step):
    """Press a step's button, and return its panel."""
    press(application.bar.steps[step])
    finish(application)
    return application.panel(step)


def work(panel, *buttons):
    """Press buttons in turn, and wait for each to do its work without an error."""
    for button in buttons:
        press(button)
        finish(panel)
        assert panel.session.jobs.message[1] != BAD or not panel.session.jobs.message[0], (
            panel.session.jobs.message
        )


def keys(owner, sequence):
    """Type a shortcut."""
    window = main_window(owner.session.viewer)
    window.activateWindow()
    settle(60)
    QTest.keySequence(canvas_of(owner.session.viewer), QKeySequence(sequence))
    finish(owner)


def choose(application, *path):
    """Click a row in the list of images, and then one of its versions."""
    tree = application.images.images
    for depth in range(1, len(path) + 1):
        (item,) = tree.findItems(path[0], Qt.MatchExactly)
        if depth > 1:
            item = next(
                item.child(row) for row in range(item.childCount()) if item.child(row).text(0) == path[1]
            )
        QTest.mouseClick(tree.viewport(), Qt.LeftButton, pos=tree.visualItemRect(item).center())
        finish(application)


def click_row(table, start):
    item = next(
        table.item(row, 0) for row in range(table.rowCount()) if table.item(row, 0).text().startswith(start)
    )
    table.scrollToItem(item)
    QTest.mouseClick(table.viewport(), Qt.LeftButton, pos=table.visualItemRect(item).center())
    settle()


def click_at(mouse, point):
    """Zoom in on a spot, as a user would, and click it."""
    look_at(mouse.viewer, mouse.layer, np.asarray(point) + 9, 4)
    settle()
    mouse.click(point)


def mouse_on(owner):
    """For the grid that is in view."""
    stage = owner.session.stage
    return Mouse(stage.viewer, canvas_of(stage.viewer), stage.grid)


def mouse_beside(owner):
    """For the second view."""
    view = owner.session.stage.second_view
    return Mouse(view.viewer, view.canvas, view.viewer.layers[0])


def export(application, folder, answer):
    answer("ask_folder", folder)
    panel = go_to(application, "Export")
    work(panel, panel.export_button)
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


def finish(owner, seconds=120):
    """Wait until the session of a panel or application has nothing left to do."""
    until(lambda: owner.session.settled, seconds)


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

    def trace(self, *points):
        """Click along a line, and double-click to finish."""
        for point in points:
            self.hover(point, 60)
            self.click(point)
        for kind in (QEvent.MouseButtonDblClick, QEvent.MouseButtonRelease):
            self.send(kind, self.on_screen(points[-1]))
        settle(100)
