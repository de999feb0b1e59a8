"""Work whose result napari wants at once, such as an opened file, without the window freezing."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication, QProgressDialog

from napari_paintreg.errors import Cancelled
from napari_paintreg.progress import Progress, silent
from napari_paintreg.widgets.controls import Note

Result = TypeVar("Result")
UNSEEN_SECONDS = 0.1  # work that is done by then needs no dialog
POLL_MS = 30


def waited_for(work: Callable[[Progress], Result], title: str) -> Result | None:
    """Call `work` on a thread, behind a modal dialog with progress. None if the user cancels."""
    if QApplication.instance() is None or threading.current_thread() is not threading.main_thread():
        return work(silent)
    stop, done = threading.Event(), [0.0]

    def progress(share: float, stage: str) -> None:
        if stop.is_set():
            raise Cancelled
        done[0] = max(share, done[0])

    pool = ThreadPoolExecutor(1)
    future = pool.submit(work, progress)
    pool.shutdown(wait=False)
    if wait([future], UNSEEN_SECONDS).not_done:
        dialog = QProgressDialog(QApplication.activeWindow(), windowTitle="Paintreg", minimumWidth=320)
        dialog.setLabel(Note(title))
        timer = QTimer(dialog, interval=POLL_MS)
        timer.timeout.connect(
            lambda: dialog.accept() if future.done() else dialog.setValue(int(99 * done[0]))
        )
        timer.start()
        dialog.exec()
        timer.stop()
        dialog.deleteLater()
        if dialog.wasCanceled() or not future.done():
            stop.set()
            return None
    return future.result()
