"""The one runner of long work: off the window's thread, with progress, Cancel, and a line for what came of it."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, TypeVar

from qtpy.QtCore import QObject, QTimer, Signal
from qtpy.QtWidgets import QApplication, QProgressBar, QProgressDialog, QWidget

from napari_paintreg.errors import Cancelled, NeedsConsent, PaintregError
from napari_paintreg.progress import Progress, silent
from napari_paintreg.trouble import PLAIN_WORDS
from napari_paintreg.widgets.common import controls, dialogs

Result = TypeVar("Result")
Work = Callable[[Progress], Result]
POLL_MS = 10
PAINT_SECONDS = 0.4  # Qt holds Python's lock while it repaints the window, which stalls the worker
UNSEEN_SECONDS = 0.1  # work that is done by then needs no dialog
ASKED = "asked"  # the lane of what the user has pressed a button for


class Job(Generic[Result]):
    """Work on a thread of its own. It never touches Qt: a timer collects its progress and its result."""

    def __init__(self, work: Work[Result], done: Callable[[Result], object], token: object = None) -> None:
        self.done, self.token, self.stop, self.started = done, token, threading.Event(), time.monotonic()
        self.share, self.stage = 0.0, "Working"
        pool = ThreadPoolExecutor(1)
        self.future = pool.submit(work, self._progress)
        pool.shutdown(wait=False)

    def _progress(self, share: float, stage: str) -> None:
        if self.stop.is_set():
            raise Cancelled
        self.share, self.stage = max(share, self.share), stage or self.stage


class Jobs(QObject):
    """Runs one job at a time in each lane, and holds the `message` that all panels show."""

    changed = Signal()  # a job that was asked for has begun or ended, or the message is another
    advanced = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.message: tuple[str, str | None] = "", None
        self._running: dict[Hashable, Job[Any]] = {}
        self._waiting: dict[Hashable, tuple[Work[Any], Callable[[Any], object], object]] = {}
        self._failed: dict[Hashable, object] = {}  # the tokens not to try again unasked
        self._next_paint = 0.0
        self._timer = QTimer(self, interval=POLL_MS)
        self._timer.timeout.connect(self._poll)

    @property
    def busy(self) -> bool:
        """With something that the user asked for."""
        return ASKED in self._running

    @property
    def idle(self) -> bool:
        return not self._running

    @property
    def foremost(self) -> Job[Any] | None:
        """The job whose progress to show. One that was not asked for is shown only if it takes a while."""
        long = (job for job in self._running.values() if time.monotonic() > job.started + PAINT_SECONDS)
        return self._running.get(ASKED) or next(long, None)

    def say(self, text: str, colour: str | None = None) -> None:
        if self.message != (text, colour):
            self.message = text, colour
            self.changed.emit()

    def run(self, work: Work[Result], done: Callable[[Result], object]) -> None:
        """Call `work` on a thread, then `done` here, unless it fails or is cancelled."""
        self.try_again()
        self._start(ASKED, work, done, object())
        self.changed.emit()

    def follow(
        self, lane: Hashable, token: object, work: Work[Result], done: Callable[[Result], object]
    ) -> None:
        """The same for work that follows from an edit. Work for an earlier `token` is stopped."""
        if (job := self._running.get(lane)) and job.token == token and not job.stop.is_set():
            return
        if lane not in self._failed or self._failed[lane] != token:
            if job:
                job.stop.set()
            self._start(lane, work, done, token)

    def _start(
        self, lane: Hashable, work: Work[Result], done: Callable[[Result], object], token: object
    ) -> None:
        if lane in self._running:
            self._waiting[lane] = work, done, token
        else:
            self._running[lane] = Job(work, done, token)
            self._timer.start()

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
            elif dialogs.ask_which(str(result), [result.action]):
                self.run(partial(work, True), done)
            else:
                raise result

        self.run(first, then)

    def has_failed(self, lane: Hashable) -> bool:
        """Whether its last job failed, or was cancelled."""
        return lane in self._failed and lane not in self._running

    def try_again(self) -> None:
        """Let what failed, or was cancelled, be started once more."""
        self._failed.clear()
        self.message = "", None
        self.changed.emit()

    def cancel(self) -> None:
        self._waiting.clear()
        for lane, job in self._running.items():
            job.stop.set()
            self._failed[lane] = job.token

    def abandon(self) -> None:
        """Stop all jobs, take nothing from them, and forget the message."""
        self.cancel()
        self._running.clear()
        self.try_again()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn an error that the user can act on into the message."""
        try:
            yield
        except Cancelled:
            self.say("Cancelled.")
        except PaintregError as error:
            self.say(str(error), controls.BAD)
        except MemoryError:
            self.say(
                "There is not enough memory. Close other images or programs, and try again.", controls.BAD
            )
        except Exception:
            self.say(PLAIN_WORDS, controls.BAD)
            raise  # to whoever shows the log: our window, or napari

    def _poll(self) -> None:
        lane = next((lane for lane, job in self._running.items() if job.future.done()), None)
        if lane is not None:
            self._finish(lane, self._running.pop(lane))
        if lane is not None or time.monotonic() > self._next_paint:
            self._next_paint = time.monotonic() + PAINT_SECONDS
            self.advanced.emit()
        if not self._running:
            self._timer.stop()
            self.advanced.emit()

    def _finish(self, lane: Hashable, job: Job[Any]) -> None:
        error, waiting = job.future.exception(), self._waiting.pop(lane, None)
        if waiting:
            self._start(lane, *waiting)
        if waiting and isinstance(error, Cancelled):
            return
        if error:
            self._failed[lane] = job.token
        else:
            self._failed.pop(lane, None)
        try:
            with self.reporting():
                job.done(job.future.result())
        finally:
            if error or lane == ASKED:
                self.changed.emit()


class JobBar(QWidget):
    """Shows the message, and the progress of the foremost job."""

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self._jobs, self.note, self._bar = jobs, controls.Note(), QProgressBar(maximum=100)
        self.cancel_button = controls.button(
            "Cancel", "Stop. Files that are finished stay; none is left half-written.", jobs.cancel
        )
        self._running = controls.row(self._bar, self.cancel_button)
        self._running.layout().setStretch(0, 3)
        controls.column(self.note, self._running, into=self)
        jobs.changed.connect(self._refresh)
        jobs.advanced.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        self.note.say(*self._jobs.message)
        self._running.setVisible((job := self._jobs.foremost) is not None)
        if job:
            self._bar.setValue(round(100 * job.share))
            self._bar.setFormat(job.stage)


def waited_for(work: Work[Result], title: str) -> Result:
    """Run a job whose result is wanted before anything else, behind a modal dialog. Raises `Cancelled`."""
    if QApplication.instance() is None or threading.current_thread() is not threading.main_thread():
        return work(silent)
    job = Job(work, lambda _: None)
    if wait([job.future], UNSEEN_SECONDS).not_done:
        dialog = QProgressDialog(QApplication.activeWindow(), windowTitle="Paintreg", minimumWidth=320)
        dialog.setLabel(controls.Note(title))
        timer = QTimer(dialog, interval=3 * POLL_MS)
        timer.timeout.connect(
            lambda: dialog.accept() if job.future.done() else dialog.setValue(int(99 * job.share))
        )
        timer.start()
        dialog.exec()
        timer.stop()
        dialog.deleteLater()
        if not job.future.done():
            job.stop.set()
            raise Cancelled
    return job.future.result()
