"""The Matches panel: see what an alignment rests on, overrule a match, and compare the descriptors."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Points
from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QDialog, QLabel, QTabWidget

from napari_paintreg.geometry.patches import patch_picture
from napari_paintreg.geometry.transform import Transform
from napari_paintreg.progress import Progress, part
from napari_paintreg.project.aligning import with_review
from napari_paintreg.registration.result import Alignment
from napari_paintreg.registration.review import (
    MatchList,
    descriptor_matches,
    keep_match,
    refined_matches,
    reject_matches,
)
from napari_paintreg.viewing.layers import Look
from napari_paintreg.widgets.align.error_layers import ERROR_COLOURS
from napari_paintreg.widgets.common import controls, dialogs
from napari_paintreg.widgets.common.panel import Panel
from napari_paintreg.widgets.matches.gallery import ORDERS, Gallery
from napari_paintreg.widgets.viewer.coordinates import look_at, screen_pixels, swapped
from napari_paintreg.widgets.viewer.props import Prop
from napari_paintreg.widgets.viewer.stage import Stage

SMALLEST_DOT, DOT = 4, 11  # px on the screen
LOOK_PX, BLINK_PX = (
    260,
    170,
)  # on the screen, of a chosen match's patch: in the two views, and where it blinks
BLINK_MS = 500
REJECTED = (1, 0.15, 0.85, 1)
_SOURCES = {"final matches": refined_matches, "first, rough matches": descriptor_matches}
_PLOTS = ("Originals", "Crack masks", "Cracked area")


class MatchesPanel(Panel):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        refresh = self.session.refresh_soon
        self.found: MatchList | None = None
        self.dots: list[Prop] = []
        self.plots: QDialog | None = None
        self._listed: object = None
        self._patches: list[QPixmap] = []
        self.choice = self.image_choice("The aligned image whose matches to show")
        self.source = controls.choice(
            _SOURCES, "The fit rests on the final matches. A descriptor's only gave the pose.", refresh
        )
        self.order = controls.choice(ORDERS, "How to sort the patches", refresh)
        self.gallery, self.legend = Gallery(), controls.Note()
        self.gallery.chosen.connect(self._go_to)
        self.blink = QLabel(
            alignment=Qt.AlignCenter,
            toolTip="The chosen match in both images, in turn: cracks should not jump",
        )
        timer = QTimer(self, interval=BLINK_MS)
        timer.timeout.connect(self._blink)
        timer.start()
        self.reject_button = controls.button("Reject", "Fit again without the selected match", self._reject)
        self.keep_button = controls.button(
            "Keep as landmark", "Make the fit follow the selected match", partial(self._review, keep_match)
        )
        tip = "Measure which descriptor and patch size suit this image; takes minutes"
        self.evaluate_button = controls.button("Compare descriptors…", tip, self._evaluate)
        self._chosen_row = controls.row(self.blink, controls.column(self.reject_button, self.keep_button))
        controls.column(
            controls.row("Image", self.choice, self.order),
            self.note,
            self.gallery,
            self.legend,
            self._chosen_row,
            controls.folded("Options", self.source, self.evaluate_button),
            self.job_bar,
            self.undo_row,
            into=self,
        ).layout().setStretch(2, 1)
        self.undo_row.setVisible(not self.session.in_application)

    @property
    def moving(self) -> str | None:
        """The chosen entry, if that is aligned."""
        names = [entry.name for entry, _ in self.project.aligned]
        chosen = self.session.chosen and self.project[self.session.chosen].name
        return chosen if chosen in names else next(iter(names), None)

    def left(self) -> None:
        """The close view of a match was this panel's doing, and would puzzle in the next."""
        if self.gallery.current is not None:
            self.gallery.clearSelection()
            self.session.stage.fit()

    def refresh(self) -> None:
        project, name, idle = self.project, self.moving, not self.jobs.busy
        result = project.placed(name)
        controls.offer(self.choice, [entry.name for entry, _ in project.aligned], name)
        self.source.setEnabled(bool(result and len(result.keypoints)))
        if not self.source.isEnabled():
            self.source.setCurrentIndex(0)
        aligned = sorted(project.aligned, key=lambda each: each[0].name != name)
        columns = [(entry.image, one.accepted) for entry, one in aligned]
        if (state := (result, self.source.currentText(), self.order.currentText(), columns)) != self._listed:
            self._listed, self.found = state, _SOURCES[self.source.currentText()](result) if result else None
            first = [(project[project.reference].image, Transform(np.eye(3)))] if project.reference else []
            self.gallery.fill(self.found, self.order.currentText(), first + columns if result else [])
        if result and (found := self.found) is not None:
            self.note.say(
                result.describe(project.mm_per_px, plain=True), controls.VERDICT_COLOURS[result.verdict]
            )
            self.legend.say(
                f"{found.accepted.sum()} dots, from blue (exact) to red ({self._red:.2g} px or more off). "
                f"Rejected, as crosses: {(~found.accepted).sum()}. Click a row or a dot."
            )
        else:
            self.note.say("Align an image first, under Align.")
            self.legend.say("")
        number = self.gallery.current
        self._chosen_row.setVisible(number is not None)
        self.reject_button.setEnabled(
            idle and number is not None and self.found is not None and bool(self.found.accepted[number])
        )
        self.keep_button.setEnabled(idle)
        self.evaluate_button.setEnabled(idle and result is not None)

    @property
    def _red(self) -> float:
        result, found = self.project.placed(self.moving), self.found
        assert result is not None and found is not None
        return (
            found.errors[found.accepted].max(initial=1) if self.source.currentIndex() else result.error_scale
        )

    def draw(self, stage: Stage) -> None:
        project, name, found, self.dots = self.project, self.moving, self.found, []
        if name is None or found is None:
            return stage.chosen()
        stage.image(project.reference or "")
        twin = stage.beside(project[name].image, project.looks.get(name, Look()), partial(self._pick, 1))
        self.dots = [
            stage.put("matches", found, lambda: Prop(stage.viewer, stage.grid, self._dots(found.reference))),
            stage.put(
                "matches beside",
                (found, twin),
                lambda: Prop(twin.viewer, twin.layer, self._dots(found.moving)),
            ),
        ]
        return None

    def _dots(self, points: np.ndarray) -> Points:
        assert self.found is not None
        accepted, errors = self.found.accepted, self.found.errors
        dots = Points(
            swapped(points), ndim=2, name="matches", border_width=0, canvas_size_limits=(SMALLEST_DOT, DOT)
        )
        if len(points):
            dots.face_color = np.where(
                accepted[:, None], ERROR_COLOURS.map((errors / self._red).clip(0, 1)), REJECTED
            )
            dots.symbol = np.where(accepted, "disc", "x")
            dots.size = np.ptp(points, axis=0).max() / 120 * np.where(accepted, 1, 2) + 1
        dots.editable = False
        return dots

    def clicked(self, point: np.ndarray) -> None:
        self._pick(0, point)

    def _pick(self, side: int, point: np.ndarray) -> None:
        if self.found is not None and self.dots:
            distances = np.linalg.norm((self.found.reference, self.found.moving)[side] - point, axis=1)
            if (
                distances.min(initial=np.inf) * screen_pixels(self.dots[side].viewer, self.dots[side].image)
                <= DOT
            ):
                self.gallery.select(int(distances.argmin()))

    def _go_to(self, number: int) -> None:
        project, found, result = self.project, self.found, self.project.placed(self.moving)
        if found is None or result is None or not self.dots:
            return
        here, size, transform = found.reference[number], found.sizes[number], result.accepted
        look_at(self.dots[0].viewer, self.dots[0].image, here, LOOK_PX / size)
        look_at(
            self.dots[1].viewer,
            self.dots[1].image,
            found.moving[number],
            LOOK_PX / size / transform.scale(here),
        )
        sides = (project.reference, Transform(np.eye(3))), (self.moving, transform)
        self._patches = [
            controls.pixmap(patch_picture(project[name or ""].image, one, here, size, BLINK_PX))
            for name, one in sides
        ]
        self.blink.setPixmap(self._patches[0])
        self.session.refresh_soon()

    def _blink(self) -> None:
        if self._patches and self.blink.isVisible():
            self._patches.reverse()
            self.blink.setPixmap(self._patches[0])

    def _reject(self) -> None:
        self._review(lambda result, here, _: reject_matches(result, here))

    def _review(self, change: Callable[[Alignment, np.ndarray, np.ndarray], Alignment]) -> None:
        name, number, found = self.moving, self.gallery.current, self.found
        before = self.project.placed(name)
        assert name and found is not None and before

        def done(result: Alignment) -> None:
            if self.project.placed(name) is before:
                self.session.edit(with_review(self.project, name, result), "overruling a match")

        self.jobs.run(lambda _: change(before, found.reference[number], found.moving[number]), done)

    def _evaluate(self) -> None:
        project, name = self.project, self.moving
        result = project.placed(name)
        assert name and result
        reference, image = project[project.reference or ""].image, project[name].image

        def experiment(folder: Path, replace: bool, progress: Progress) -> tuple[str, list[Path]]:
            from napari_paintreg.records.evaluations import evaluation_files, save_evaluation
            from napari_paintreg.registration.evaluation import evaluate

            evaluation_files(folder, reference, [image], replace)  # refused now, and not after minutes
            found = evaluate(
                reference, [(image, result)], mm_per_px=project.mm_per_px, progress=part(progress, 0, 0.98)
            )
            return found.describe(), save_evaluation(found, folder, replace=replace)

        if folder := dialogs.ask_folder("Folder for the table and the plots", self.session.folder):
            self.jobs.run_with_consent(partial(experiment, folder), lambda made: self._show_plots(*made))

    def _show_plots(self, summary: str, files: list[Path]) -> None:
        self.jobs.say(f"Saved {files[0]}, with its plots.", controls.GOOD)
        tabs = QTabWidget()
        for title, path in zip(_PLOTS, files[1:], strict=True):
            tabs.addTab(QLabel(pixmap=QPixmap(str(path))), title)
        self.plots = QDialog(self, windowTitle="Which descriptor suits this painting")
        controls.column(controls.Note(summary), tabs, into=self.plots).show()
