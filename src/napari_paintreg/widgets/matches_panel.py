"""The Matches panel: see what an alignment rests on, overrule a match, and compare the descriptors."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from qtpy.QtCore import QTimer
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QDialog, QLabel, QTabWidget, QWidget

from napari_paintreg.geometry.transform import Transform
from napari_paintreg.progress import Progress, part
from napari_paintreg.registration.result import Alignment
from napari_paintreg.registration.review import (
    MatchList,
    descriptor_matches,
    keep_match,
    refined_matches,
    reject_matches,
)
from napari_paintreg.widgets import controls
from napari_paintreg.widgets.align_panel import AlignPanel
from napari_paintreg.widgets.internals import SecondView, kept_panel
from napari_paintreg.widgets.jobs import JobBar
from napari_paintreg.widgets.layer_choices import VERDICT_COLOURS
from napari_paintreg.widgets.layers import image_of, shown
from napari_paintreg.widgets.match_gallery import ORDERS, Gallery
from napari_paintreg.widgets.match_points import MatchPoints
from napari_paintreg.widgets.panel import Panel

_SOURCES = {"refined matches": refined_matches, "descriptor matches": descriptor_matches}
STEP_MS = 15  # between two steps of building the views, in which the window answers
_PLOTS = ("Originals", "Crack masks", "Cracked area")


def matches_panel() -> QWidget:
    return kept_panel(MatchesPanel)


class MatchesPanel(Panel):
    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer, self.jobs, self.note, self.legend = viewer, JobBar(), controls.Note(), controls.Note()
        self._align = kept_panel(AlignPanel, viewer)
        self._work = self._align.work
        self._layers: list[ImageLayer] = []
        self._shown: object = None
        self.found: MatchList | None = None
        self.second_view: SecondView | None = None
        self.points: MatchPoints | None = None
        self.plots: QDialog | None = None
        self._next_step = QTimer(self, singleShot=True, interval=STEP_MS)
        self._next_step.timeout.connect(self._update)

        self.choice = controls.choice([], "The aligned layer whose matches to show", self._layer_chosen)
        tip = "The fit rests on the refined matches. Descriptor matches only gave the first pose."
        self.source = controls.choice(_SOURCES, tip, self._update)
        self.order = controls.choice(ORDERS, "How to sort the patches", self._update)
        self.gallery = Gallery()
        self.gallery.chosen.connect(self._go_to)
        self.reject_button = controls.button("Reject", "Fit again without the selected match", self._reject)
        self.keep_button = controls.button(
            "Keep as landmark", "Make the fit follow the selected match", self._keep
        )
        self.undo_button = controls.button("Undo", "Take back the last rejection or landmark", self._undo)
        self.evaluate_button = controls.button(
            "Compare descriptors…",
            "Measure which descriptor and patch size suit this layer; takes minutes",
            self._evaluate,
        )
        controls.column(
            controls.row("Layer", self.choice),
            self.note,
            controls.row(self.source, self.order),
            self.gallery,
            self.legend,
            controls.row(self.reject_button, self.keep_button, self.undo_button),
            self.jobs,
            self.evaluate_button,
            into=self,
        )
        self._align.changed.connect(self._update)
        self.jobs.changed.connect(self._update)
        self._update()

    @property
    def layer(self) -> ImageLayer | None:
        """The one selected in the Align panel, if that is aligned."""
        current = self._align.choices.current
        return current if current in self._layers else next(iter(self._layers), None)

    def entered(self) -> None:
        self._update()

    def left(self) -> None:
        if points := self.points:
            self.points, self._shown = None, None
            points.close()

    def closing(self) -> None:
        super().closing()
        self._next_step.stop()

    def _layer_chosen(self) -> None:
        self._align.choices.select(self._layers[self.choice.currentIndex()])
        self._align.choices.selected.emit()

    def _update(self) -> None:
        work = self._work
        self._layers = [layer for layer in self._align.choices.layers if work.accepted(layer)]
        layer, result = self.layer, work.results.get(self.layer)
        self.choice.clear()
        self.choice.addItems([one.name for one in self._layers])
        self.source.setEnabled(bool(result and len(result.keypoints)))
        if not self.source.isEnabled():
            self.source.setCurrentIndex(0)
        if self.points and self.points.images != (work.reference, layer):
            self.left()
        if result is None:
            self.found = None
            self.gallery.fill(None, "", [])
            self.note.say("Align a layer first, in the Align panel.")
            self.legend.say("")
        else:
            self.choice.setCurrentIndex(self._layers.index(layer))
            self.note.say(result.describe(shown(work.reference).mm_per_px), VERDICT_COLOURS[result.verdict])
            state = result, self.source.currentText(), self.order.currentText(), self._layers
            if self.in_front and self._grow(layer):
                self._next_step.start()
            elif self.in_front and state != self._shown:
                self._shown = state
                self._show(layer, result)
        self._refresh()

    def _grow(self, layer: ImageLayer) -> bool:
        """Take one step towards the two views, if any is left."""
        if self.second_view is None:
            self.second_view = SecondView(self.viewer)
            return True
        self.points = self.points or MatchPoints(
            self.viewer, self.second_view, self._work.reference, layer, self.gallery.select
        )
        return self.points.grow()

    def _show(self, layer: ImageLayer, result: Alignment) -> None:
        work = self._work
        self.found = _SOURCES[self.source.currentText()](result)
        others = sorted(self._layers, key=lambda one: one is not layer)
        columns = [(image_of(one), work.results[one].accepted) for one in others]
        self.gallery.fill(
            self.found, self.order.currentText(), [(image_of(work.reference), Transform(np.eye(3))), *columns]
        )
        assert self.points is not None
        red = (
            self.found.errors[self.found.accepted].max(initial=1)
            if self.source.currentIndex()
            else result.error_scale
        )
        self.points.draw(self.found, red)
        self.legend.say(
            f"{self.found.accepted.sum()} accepted: blue is exact, red {red:.2g} px or more. "
            f"{(~self.found.accepted).sum()} rejected: crosses."
        )

    def _refresh(self) -> None:
        number, idle = self.gallery.current, not self.jobs.busy
        chosen = idle and number is not None and self.found is not None
        self.reject_button.setEnabled(chosen and bool(self.found.accepted[number]))  # type: ignore[union-attr]
        self.keep_button.setEnabled(chosen)
        self.undo_button.setEnabled(idle and self._work.can_undo_review(self.layer))
        self.evaluate_button.setEnabled(idle and self.layer is not None)

    def _go_to(self, number: int) -> None:
        if self.points:
            self.points.go_to(number, self._work.results[self.layer].accepted)
        self._refresh()

    def _reject(self) -> None:
        self._review(lambda result, here, _: reject_matches(result, here))

    def _keep(self) -> None:
        self._review(keep_match)

    def _review(self, change: Callable[[Alignment, np.ndarray, np.ndarray], Alignment]) -> None:
        assert self.found is not None
        layer, number = self.layer, self.gallery.current
        before, pair = self._work.results[layer], (self.found.reference[number], self.found.moving[number])

        def done(result: Alignment) -> None:
            if self._work.results.get(layer) is before:
                self._work.review(layer, result)
                self._align.results_changed()

        self.jobs.run(lambda _: change(before, *pair), done)

    def _undo(self) -> None:
        self._work.undo_review(self.layer)
        self._align.results_changed()

    def _evaluate(self) -> None:
        reference, mm_per_px = image_of(self._work.reference), shown(self._work.reference).mm_per_px
        aligned = [(image_of(self.layer), self._work.results[self.layer])]

        def experiment(replace: bool, progress: Progress) -> tuple[str, list[Path]]:
            from napari_paintreg.casebook.evaluations import evaluation_files, save_evaluation
            from napari_paintreg.registration.evaluation import evaluate

            evaluation_files(
                folder or Path(), reference, [aligned[0][0]], replace
            )  # refused now, and not after minutes
            found = evaluate(reference, aligned, mm_per_px=mm_per_px, progress=part(progress, 0, 0.98))
            return found.describe(), save_evaluation(found, folder or Path(), replace=replace)

        if folder := controls.ask_folder(self, "Folder for the table and the plots"):
            self.jobs.run_with_consent(experiment, lambda made: self._show_plots(*made))

    def _show_plots(self, summary: str, files: list[Path]) -> None:
        self.jobs.note.say(f"Saved {files[0]}, with its plots.", controls.GOOD)
        tabs = QTabWidget()
        for title, path in zip(_PLOTS, files[1:], strict=True):
            tabs.addTab(QLabel(pixmap=QPixmap(str(path))), title)
        self.plots = QDialog(self, windowTitle="Which descriptor suits this painting")
        controls.column(controls.Note(summary), tabs, into=self.plots).show()
