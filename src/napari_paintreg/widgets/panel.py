"""What all panels share: they know when their tab comes to the front, and when it leaves."""

from typing import Any

from qtpy.QtWidgets import QDockWidget, QWidget


class Panel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._dock: QDockWidget | None = None

    def entered(self) -> None:
        """Bring this panel's layers into view."""

    def left(self) -> None:
        """Take this panel's tools out of the user's hand."""

    def showEvent(self, event: Any) -> None:
        # A widget behind another tab still counts as shown; only its dock knows better.
        if isinstance(dock := self.parentWidget(), QDockWidget) and dock is not self._dock:
            self._dock = dock
            dock.visibilityChanged.connect(self._switched)

    def hideEvent(self, event: Any) -> None:
        if not event.spontaneous():  # closed, not minimised
            self.left()

    def _switched(self, in_front: bool) -> None:
        if in_front:
            self.entered()
        elif not self.window().isMinimized():
            self.left()
