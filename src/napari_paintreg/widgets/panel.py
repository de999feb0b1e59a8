"""What all panels share: they know when their tab comes to the front, and when it leaves."""

from typing import Any

from qtpy.QtWidgets import QDockWidget, QTabBar, QWidget

from napari_paintreg.widgets.controls import PANEL_WIDTH, soon
from napari_paintreg.widgets.jobs import JobBar


class Panel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._dock: QDockWidget | None = None
        self.in_front = False
        self.setMinimumWidth(PANEL_WIDTH)

    def uses(self, layer: Any) -> bool:
        """Whether work would be lost with an image layer."""
        return False

    def entered(self) -> None:
        """Bring this panel's layers into view."""

    def closing(self) -> None:
        """The window is about to close, and still has its layers."""
        for jobs in self.findChildren(JobBar):
            jobs.abandon()

    def left(self) -> None:
        """Take this panel's tools out of the user's hand."""

    def showEvent(self, event: Any) -> None:
        # A widget behind another tab still counts as shown; only its dock knows better.
        if isinstance(dock := self.parentWidget(), QDockWidget) and dock is not self._dock:
            self._dock = dock
            dock.visibilityChanged.connect(self._switched)
            soon(self, self._narrow_tab)

    def _narrow_tab(self) -> None:
        """Without the plugin's name, and with less padding, all the tabs can be read."""
        assert self._dock is not None
        self._dock.setWindowTitle(title := self._dock.windowTitle().partition(" (")[0])
        for tabs in self.window().findChildren(QTabBar):
            if not tabs.styleSheet() and title in map(tabs.tabText, range(tabs.count())):
                tabs.setStyleSheet("QTabBar::tab { padding: 3px 3px; }")

    def hideEvent(self, event: Any) -> None:
        if not event.spontaneous():  # closed, not minimised
            self._switched(False)

    def _switched(self, in_front: bool) -> None:
        if in_front == self.in_front or self.window().isMinimized():
            return
        self.in_front = in_front
        if in_front:  # only once the panel that it covers has put its things away
            soon(self, lambda: self.entered() if self.in_front else None)
        else:
            self.left()
