"""Long work off the window's thread, with a progress bar, Cancel, and a line for what came of it."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from qtpy.QtCore import QCoreApplication, QTimer, Signal
from qtpy.QtWidgets import QProgressBar, QWidget

from napari_paintreg.errors import Cancelled, NeedsConsent, PaintregError
from napari_paintreg.progress import Progress
from napari_paintreg.widgets import controls

Result = TypeVar("Result")
POLL_MS = 20
PAINT_SECONDS = 0.4  # Qt holds Python's lock while it repaints the window, which stalls the worker


class JobBar(QWidget):
    """Runs one job at a time. The worker never touches Qt: a timer collects its progress and result."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.note = controls.Note()
        self._bar = QProgressBar(maximum=100)
        self._stop = stop = threading.Event()
        self.cancel_button = controls.button(
            "Cancel", "Stop. Files that are finished stay; none is left half-written.", stop.set
        )
        self._running = controls.row(self._bar, self.cancel_button)
        self._running.layout().setStretch(0, 3)
        controls.column(self.note, self._running, into=self)
        self._running.hide()
        self.note.hide()
        self._job: tuple[Future[Any], Callable[[Any], object]] | None = None
        self._state: list[Any] = [0.0, ""]  # share and stage; the worker must not hold the widget
        self._waiting: tuple[Callable[[Progress], Any], Callable[[Any], object]] | None = None
        self._next_paint = 0.0
        self._timer = QTimer(self, interval=POLL_MS)
        self._timer.timeout.connect(self._poll)
        self.destroyed.connect(lambda: stop.set())
        QCoreApplication.instance().aboutToQuit.connect(stop.set)

    @property
    def busy(self) -> bool:
        return self._job is not None

    def run(
        self, work: Callable[[Progress], Result], done: Callable[[Result], object], asked: bool = True
    ) -> None:
        """Call `work` on a thread, then `done` here, unless it fails or is cancelled.

        A job that only follows from another, and was not `asked` for, leaves that one's note standing,
        and shows the bar only if it takes a while.
        """
        if self.busy:
            if asked:  # a picture is being redrawn: the user's wish comes next
                self._waiting = work, done
            return
        state, stop = self._state, self._stop
        state[:] = 0.0, "Working"
        stop.clear()

        def progress(share: float, stage: str) -> None:
            if stop.is_set():
                raise Cancelled
            state[:] = max(share, state[0]), stage

        pool = ThreadPoolExecutor(1)
        self._job = pool.submit(work, progress), done
        pool.shutdown(wait=False)
        if asked:
            self.note.say("")
            self._running.show()
        self._bar.setValue(0)
        self._next_paint = 0 if asked else time.monotonic() + PAINT_SECONDS
        self._timer.start()
        self.changed.emit()

    def run_with_consent(
        self, work: Callable[[bool, Progress], Result], done: Callable[[Result], object]
    ) -> None:
        """`run` a job that may raise `NeedsConsent`. If the user then agrees, it is called again, with True."""

        def first(progress: Progress) -> Result | NeedsConsent:
            try:
                return work(False, progress)
            except NeedsConsent as refusal:
                return refusal

        def then(result: Result | NeedsConsent) -> None:
            if not isinstance(result, NeedsConsent):
                done(result)
            elif controls.ask_which(self, str(result), [result.action]):
                self.run(partial(work, True), done)
            else:
                raise result

        self.run(first, then)

    def disown(self) -> None:
        """Stop the job, and take nothing from it even if it is as good as done."""
        if self._job:
            self._stop.set()
            self._job = self._job[0], lambda _: None

    def abandon(self) -> None:
        """Stop the job, take nothing from it, and start no other."""
        self._stop.set()
        self._timer.stop()
        self._job = Future(), lambda _: None

    def _poll(self) -> None:
        assert self._job is not None
        future, done = self._job
        if not future.done():
            if time.monotonic() > self._next_paint:
                self._next_paint = time.monotonic() + PAINT_SECONDS
                self._bar.setValue(round(100 * self._state[0]))
                self._bar.setFormat(self._state[1])
                self._running.show()
            return
        self._job = None
        self._timer.stop()
        self._running.hide()
        try:
            done(future.result())
        except Cancelled:
            self.note.say("Cancelled.")
        except PaintregError as error:
            self.note.say(str(error), controls.BAD)
        except MemoryError:
            self.note.say(
                "There is not enough memory. Close other images or programs, and try again.", controls.BAD
            )
        finally:
            waiting, self._waiting = self._waiting, None
            if waiting and not self._stop.is_set():
                self.run(*waiting)
            self.changed.emit()
