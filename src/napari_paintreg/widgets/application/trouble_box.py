"""What the window does about an unexpected error: it keeps the work, says so plainly, and offers the log."""

from contextlib import suppress
from types import TracebackType

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QApplication, QDialog, QPlainTextEdit, QWidget

from napari_paintreg.trouble import PLAIN_WORDS, log_of
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.session import Session

_KEPT = "Your work is still open, and a copy is kept in case the window closes. Undo may get past the fault."


class TroubleBox(QDialog):
    """It does not block the window, and a fault that repeats itself is shown once."""

    _logged = Signal(str)  # from any thread

    def __init__(self, session: Session, window: QWidget) -> None:
        super().__init__(window, windowTitle="Paintreg", minimumWidth=560)
        self._session, self._seen = session, set[str]()
        self.log = QPlainTextEdit(readOnly=True, toolTip="It holds no pixels")
        self.copy_button = controls.button(
            "Copy the log",
            "To paste into a message to the developers",
            lambda: QApplication.clipboard().setText(self.log.toPlainText()),
        )
        buttons = controls.row(
            controls.button("Save the project…", "Under another name", lambda: session.files.save(ask=True)),
            self.copy_button,
            controls.button("Close", "Go on working", self.hide),
        )
        words = controls.Note(f"{PLAIN_WORDS}\n\n{_KEPT}\n\nPlease pass the log on. It holds no pixels.")
        controls.column(words, controls.folded("The log", self.log), buttons, into=self)
        self.layout().setContentsMargins(14, 14, 14, 14)
        self._logged.connect(self._show, Qt.QueuedConnection)

    def report(self, kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        """As `sys.excepthook`."""
        if isinstance(error, Exception):
            self._logged.emit(log_of(error))

    def _show(self, log: str) -> None:
        if log not in self._seen:
            self._seen.add(log)
            with suppress(Exception):  # the fault may lie in the work itself, and the box must still appear
                self._session.files.keep_copy(wait=True)
            self.log.appendPlainText(log + "\n")
            self.show()
