"""The Align panel's list of seams and doubtful regions, with the tools that correct one region alone."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QTableWidgetItem, QWidget

from napari_paintreg.geometry.transform import Model
from napari_paintreg.mosaic.assembly import METHOD
from napari_paintreg.registration.blocks import Pair
from napari_paintreg.registration.hand import HandWork, with_seam, without_seam
from napari_paintreg.registration.places import Place, places_of
from napari_paintreg.registration.result import Alignment
from napari_paintreg.widgets import controls
from napari_paintreg.widgets.align_work import AlignWork, Results
from napari_paintreg.widgets.coordinates import look_at
from napari_paintreg.widgets.history import History
from napari_paintreg.widgets.jobs import JobBar
from napari_paintreg.widgets.landmark_picker import LandmarkPicker
from napari_paintreg.widgets.layers import shown
from napari_paintreg.widgets.region_marks import RegionMarks

LOOK_PX = 400  # on the screen, of a region when one goes to it


class RegionTools(QWidget):
    revised = Signal()  # the layer has another result
    picking = Signal(bool)  # a tool is taken up, or put down

    def __init__(self, viewer: Any, work: AlignWork, jobs: JobBar) -> None:
        super().__init__()
        self._viewer, self._work, self._jobs, self.marks = viewer, work, jobs, RegionMarks(viewer)
        self._layer: ImageLayer | None = None
        self._rows: list[tuple[Place, HandWork | None]] = []  # each with the hand work once it is removed
        self._before: dict[Alignment, Alignment] = {}  # what each revision replaced
        self._picks = AlignWork(lambda _: ())
        self.table = controls.table(["Place", "Finding"], "Click a row to go there", 124, self._go_to)
        self.outlines = controls.tick(
            "Outline", "Outline seams in blue, and doubtful regions in orange", self.draw, True
        )
        self.seam_button = controls.toggle(
            "Draw seam", "Part the image along a line, and fit each side", self._pen
        )
        self.remove_button = controls.button(
            "Remove", "Do without the selected seam or correction", self._remove
        )
        self.undo_button = controls.button("Undo", "Take back the last change to a region", self._undo)
        self.correct_button = controls.toggle(
            "Correct a region", "Place landmarks that move only their own region", self._pick
        )
        self.apply_button = controls.button("Apply", "Bring the region to these landmarks", self._apply)
        self.picker = LandmarkPicker(viewer, self._picks, self.apply_button, jobs, fewest=1)
        self._listing = controls.column(
            self.table, controls.row(self.outlines, self.remove_button, self.undo_button)
        )
        controls.column(
            self._listing, controls.row(self.seam_button, self.correct_button), self.picker, into=self
        )
        self._outlined = False
        self.hide()

    @property
    def _result(self) -> Alignment | None:
        """The selected layer's, if it was found by matching here."""
        result = self._work.results.get(self._layer)
        return result if result and result.transform and result.method not in ("landmarks", METHOD) else None

    def refresh(self, layer: ImageLayer | None) -> None:
        if layer is not self._layer or (
            self.picker.marks and self._picks.reference is not self._work.reference
        ):
            self.put_down()
        self._layer, idle = layer, not self._jobs.busy
        self.setVisible((result := self._result) is not None)
        if result is None:
            self.put_down()
            return self.marks.show(None, None)
        hand, row = result.hand, self.table.currentRow()
        self._rows = [
            (place, without_seam(hand, place.point) if place.is_seam else None)
            for place in places_of(result, shown(self._work.reference).mm_per_px)
        ]
        for number, point in enumerate(hand.joins):
            place = Place(f"Seam, {result.place(point)}", "removed", point)
            self._rows.append((place, replace(hand, joins=np.delete(hand.joins, number, axis=0))))
        if marks := hand.corrections:
            place = Place(
                f"Correction, {result.place(marks.reference[0])}",
                f"landmarks: {len(marks)}",
                marks.reference[0],
            )
            self._rows.append((place, replace(hand, corrections=None)))
        self.table.setRowCount(len(self._rows))
        for number, (place, _) in enumerate(self._rows):
            for column, text in enumerate((place.title, place.figure)):
                self.table.setItem(number, column, QTableWidgetItem(text))
        self.table.setVisible(bool(self._rows))
        self._listing.setVisible(bool(self._rows or result in self._before) and not self.picker.marks)
        self.remove_button.setEnabled(idle and 0 <= row < len(self._rows) and self._rows[row][1] is not None)
        self.undo_button.setEnabled(idle and result in self._before)
        for control in (self.seam_button, self.correct_button, self.apply_button):
            control.setEnabled(idle and result.model is Model.FLEXIBLE)
        return None

    def outline(self, wanted: bool) -> None:
        """Whether the reference is in view, so that the outlines belong on the screen."""
        self._outlined = wanted
        self.draw()

    def draw(self) -> None:
        self.marks.show(
            self._work.reference, self._result if self._outlined and self.outlines.isChecked() else None
        )

    def put_down(self) -> None:
        self.seam_button.setChecked(False)
        self.correct_button.setChecked(False)

    def _go_to(self, row: int) -> None:
        place = self._rows[row][0]
        look_at(self._viewer, self._work.reference, place.point, LOOK_PX / place.size if place.size else 1)
        self.refresh(self._layer)

    def _pen(self, on: bool) -> None:
        self.marks.drop_pen()
        if on:
            self.correct_button.setChecked(False)
            self.picking.emit(True)
            self.marks.take_pen(
                self._work.reference, lambda line: controls.soon(self, lambda: self._drawn(line))
            )
        self._jobs.note.say(
            "Click along the seam, and double-click to finish. The line runs on to the edges." * on
        )

    def _drawn(self, line: np.ndarray) -> None:
        self.put_down()
        if (result := self._result) and len(np.unique(line, axis=0)) > 1:
            self._revise(
                with_seam(result.hand, line), lambda new: len(new.accepted.parts) > len(result.accepted.parts)
            )

    def _remove(self) -> None:
        if (hand := self._rows[self.table.currentRow()][1]) is not None:
            self._revise(hand)

    def _undo(self) -> None:
        self._work.take(
            self._work.reference, {self._layer: self._before.pop(self._work.results[self._layer])}
        )
        self.revised.emit()

    def _pick(self, on: bool) -> None:
        self.picker.stop()
        reference, layer, result = self._work.reference, self._layer, self._result
        if not (on and result):
            self.picking.emit(False)
            return self.refresh(layer)
        self.seam_button.setChecked(False)
        marks, self._picks.reference = result.hand.corrections, reference
        pairs = zip(marks.reference, marks.moving, strict=True) if marks else ()
        self._picks.book.history = History(tuple({reference: here, layer: there} for here, there in pairs))
        self._picks.results[layer] = result

        def start(pair: Pair) -> None:
            if self.correct_button.isChecked():
                self.picking.emit(True)
                self.picker.start(reference, layer, pair, keep_view=True)
                self.refresh(layer)

        return self._jobs.run(self.picker.prepare(reference, layer), start)

    def _apply(self) -> None:
        if result := self._result:
            marks = self._picks.book.pairs(self._work.reference, self._layer)[1]
            self._revise(replace(result.hand, corrections=marks or None))

    def _revise(self, hand: HandWork, took: Callable[[Alignment], bool] = lambda _: True) -> None:
        """Align again with other hand work. If that finds nothing, or the change `took` no effect, all stays."""
        reference, layer, before = self._work.reference, self._layer, self._work.results[self._layer]

        def done(results: Results) -> None:
            if self._work.results.get(layer) is not before:
                return
            if not (results[layer].transform and took(results[layer])):
                self._jobs.note.say(
                    "That parts or corrects nothing, so the alignment stays as it was.", controls.CAUTION
                )
                return
            self.put_down()
            self._before[results[layer]] = before
            self._work.take(reference, results)
            self.revised.emit()

        self._jobs.run(self._work.revising(layer, hand), done)
