"""Offer the work that an earlier window left unsaved."""

import time
from contextlib import suppress

from qtpy.QtWidgets import QWidget

from napari_paintreg.project.recovery import origin_of
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.session import Session


class RecoveryOffer(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._files, self.note = session.files, controls.Note()
        self.recover_button = controls.button(
            "Recover", "Open the work that was not saved", session.files.recover
        )
        self.discard_button = controls.button(
            "Discard", "Delete the work that was not saved", session.files.discard_left_behind
        )
        controls.column(self.note, controls.row(self.recover_button, self.discard_button), into=self)
        session.refreshed.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        self.setVisible(bool(self._files.left_behind))
        for copy in self._files.left_behind[:1]:
            with suppress(OSError):  # another window has taken it
                when, origin = (
                    time.strftime("%d %B at %H:%M", time.localtime(copy.stat().st_mtime)),
                    origin_of(copy),
                )
                self.note.say(
                    f"Work {f'on {origin.stem} ' if origin else ''}from {when} was not saved.",
                    controls.CAUTION,
                )
