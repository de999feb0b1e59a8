"""The Align panel's list of seams and doubtful regions, with the tools that correct one region alone."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from qtpy.QtWidgets import QWidget

from napari_paintreg.geometry.transform import Model
from napari_paintreg.mosaic.assembly import METHOD
from napari_paintreg.project.aligning import align_image, measured_version
from napari_paintreg.registration.error_map import DOUBT_COLOUR, SEAM_COLOUR
from napari_paintreg.registration.hand import HandWork, with_seam, without_seam
from napari_paintreg.registration.places import Place, places_of
from napari_paintreg.registration.result import Alignment
from napari_paintreg.widgets.align.landmark_picker import LandmarkPicker, Picking
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.session import Session
from napari_paintreg.widgets.viewer.coordinates import look_at
from napari_paintreg.widgets.viewer.props import Outlines, closed
from napari_paintreg.widgets.viewer.stage import Stage

LOOK_PX = 400  # on the screen, of a region when one goes to it


class RegionTools(QWidget):
    """`moving` gives the name of the entry to work on. Its panel passes on `refresh` and `draw`."""

    def __init__(self, session: Session, moving: Callable[[], str | None]) -> None:
        super().__init__()
        self._session, self._moving = session, moving
        self._rows: list[tuple[Place, HandWork | None]] = []  # each with the hand work once it is removed
        self.table = controls.table(["Place", "Finding"], "Click a row to go there", 124, self._go_to)
        self.outlines = controls.tick(
            "Outline", "Outline seams in blue, and doubtful regions in orange", session.refresh_soon, True
        )
        self.remove_button = controls.button(
            "Remove", "Do without the selected seam or correction", self._remove
        )
        self.seam_button = session.tool("Draw seam", "Part the image along a line, and fit each side")
        self.correct_button = session.tool(
            "Correct a region", "Place landmarks that move only their own region"
        )
        self.apply_button = controls.button("Apply", "Bring the region to these landmarks", self._apply)
        self.picker, self._hint = LandmarkPicker(session, self.picking, self.apply_button), controls.Note()
        self._listing = controls.column(self.table, controls.row(self.outlines, self.remove_button))
        controls.column(
            self._listing,
            controls.row(self.seam_button, self.correct_button),
            self._hint,
            self.picker,
            into=self,
        )

    @property
    def _result(self) -> Alignment | None:
        """The entry's, if it was found by matching here."""
        result = self._session.project.placed(self._moving())
        return result if result and result.method not in ("landmarks", METHOD) else None

    def picking(self) -> Picking | None:
        project, name, result = self._session.project, self._moving(), self._result
        if not (self.correct_button.isChecked() and result and name and project.reference):
            return None
        keys, marks = (project.reference, name), result.hand.corrections
        saved = (
            tuple(
                dict(zip(keys, pair, strict=True)) for pair in zip(marks.reference, marks.moving, strict=True)
            )
            if marks
            else ()
        )
        spots = (
            project.picks
            if project.picks and all(set(spot) <= set(keys) for spot in project.picks)
            else saved
        )
        return Picking((project[keys[0]].image, project[name].image), keys, spots, 1, result, keep_view=True)

    def refresh(self) -> None:
        self.setVisible((result := self._result) is not None)
        if result is None:
            for tool in (self.seam_button, self.correct_button):
                tool.setChecked(False)
            return
        hand, row, idle = result.hand, self.table.currentRow(), not self._session.jobs.busy
        self._rows = [
            (place, without_seam(hand, place.point) if place.is_seam else None)
            for place in places_of(result, self._session.project.mm_per_px)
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
        controls.fill(self.table, [(place.title, place.figure) for place, _ in self._rows])
        self._listing.setVisible(bool(self._rows) and not self.correct_button.isChecked())
        self.remove_button.setEnabled(idle and 0 <= row < len(self._rows) and self._rows[row][1] is not None)
        for control in (self.seam_button, self.correct_button, self.apply_button):
            control.setEnabled(idle and result.model is Model.FLEXIBLE)
        self._hint.say(
            "Click along the seam, and double-click to finish. The line runs on to the edges."
            * self.seam_button.isChecked()
        )
        self.picker.refresh()

    def draw(self, stage: Stage) -> None:
        """Add the outlines and the tool to a stage that shows the reference."""
        if (result := self._result) and self.outlines.isChecked():
            seams = [segment for seam in result.seams for segment in seam.segments]
            rims = [closed(line) for doubt in result.doubts for line in doubt.outlines]
            stage.lines(
                "seams and doubts", seams + rims, [SEAM_COLOUR] * len(seams) + [DOUBT_COLOUR] * len(rims)
            )
        if self.seam_button.isChecked():
            pen = partial(Outlines, stage.viewer, stage.grid, "new seam", self._drawn, edge_color=SEAM_COLOUR)
            stage.put("new seam", None, pen).mode = "add_polyline"
        if self.picking():
            self.picker.draw(stage)

    def _go_to(self, row: int) -> None:
        place, stage = self._rows[row][0], self._session.stage
        if stage.frame == self._session.project.reference:
            look_at(stage.viewer, stage.grid, place.point, LOOK_PX / place.size if place.size else 1)
        self._session.choose(self._moving())

    def _drawn(self, lines: list[np.ndarray]) -> None:
        self._session.put_down()
        if (result := self._result) and lines and len(np.unique(lines[-1], axis=0)) > 1:
            parts = len(result.accepted.parts)
            self._revise(
                with_seam(result.hand, lines[-1]),
                "drawing a seam",
                lambda new: len(new.accepted.parts) > parts,
            )

    def _remove(self) -> None:
        if (hand := self._rows[self.table.currentRow()][1]) is not None:
            self._revise(hand, "removing a seam or correction")

    def _apply(self) -> None:
        if (picking := self.picking()) and picking.result:
            self._revise(
                replace(picking.result.hand, corrections=picking.pairs or None), "correcting a region"
            )

    def _revise(self, hand: HandWork, words: str, took: Callable[[Alignment], bool] = lambda _: True) -> None:
        """Align again with other hand work. If that finds nothing, or the change `took` no effect, all stays."""
        session, name, before = self._session, self._moving(), self._result
        assert name and before

        def done(result: Alignment) -> None:
            if session.project.alignment(name) is not before:
                return
            if result.transform and took(result):
                session.put_down()
                session.edit(replace(session.project.with_alignment(name, result), picks=()), words)
            else:
                session.jobs.say(
                    "That parts or corrects nothing, so the alignment stays as it was.", controls.CAUTION
                )

        project, hand = (
            replace(session.project, model=before.model),
            hand if before.from_landmarks else replace(hand, landmarks=None),
        )
        session.jobs.run(
            partial(align_image, project, session.workspace.results, measured_version(project, name), hand),
            done,
        )
