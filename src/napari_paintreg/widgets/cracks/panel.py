"""The Cracks panel: find the craquelure, correct it, and lay that of several layers together."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from napari.utils import Colormap
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel

from napari_paintreg.craquelure.cracks import Cracks, Lesson
from napari_paintreg.craquelure.lesson import lesson_of
from napari_paintreg.craquelure.pattern import Pattern, measure_cracks
from napari_paintreg.images.pixels import Window
from napari_paintreg.project.results import all_cracks, crack_maps
from napari_paintreg.steps.cracks import CracksStep
from napari_paintreg.steps.step import Step
from napari_paintreg.viewing.crack_pictures import pattern_picture
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.common.panel import NO_IMAGE
from napari_paintreg.widgets.common.step_panel import StepPanel
from napari_paintreg.widgets.cracks.views import (
    COMBINED,
    DENSITY,
    LINES,
    MASK,
    TOGETHER,
    VIEWS,
    density_of,
    picture_of,
)
from napari_paintreg.widgets.viewer.brush import Brush, BrushSize
from napari_paintreg.widgets.viewer.stage import Stage

CRACK = "#ff1f8f"
_ALONE = Colormap([f"{CRACK}00", f"{CRACK}c0", CRACK], name="cracks")
_COLOURS = {
    LINES: Colormap([f"{CRACK}00", CRACK, CRACK, "#ffff00"], controls=[0, 0.4, 0.6, 1], name="crack lines"),
    DENSITY: Colormap(
        ["#00000000", "#440154a0", "#21918ca0", "#fde725a0"], controls=[0, 0.004, 0.5, 1], name="density"
    ),
}
_TOGETHER = {
    name: Colormap(["black", colour], name=f"cracks {name}")
    for name, colour in {
        "Red": "#ff2000",
        "Green": "#00c800",
        "Blue": "#2060ff",
        "Grey": "#707070",
        "Orange": "#a05800",
    }.items()
}


class CracksPanel(StepPanel[CracksStep]):
    kind = CracksStep

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, "The image in which to find cracks")
        session = self.session
        self.brush: Brush | None = None
        self._measuring: Cracks | None = None
        self._hidden = False
        self.find_button = controls.main_button(
            "Find cracks", "Look for the craquelure in this image", self._find
        )
        self.view = controls.choice(
            VIEWS, "What to lay over the painting. Y hides it, and shows it again.", self._view_chosen
        )
        self.threshold = controls.slider(
            20, 98, 50, "Further left finds fainter cracks, and more false ones", self._threshold_moved
        )
        self.add_button = session.tool("Add", "Paint in a crack that was missed")
        self.erase_button = session.tool("Erase", "Rub out what is no crack")
        self.sizes = BrushSize(3, session.refresh_soon), BrushSize(24, session.refresh_soon)
        self.learn_button = controls.button(
            "Learn from the strokes", "Add and erase like lines in the whole picture", self._learn
        )
        self.measure_button = controls.button(
            "Measure", "Length, cell size and directions of what is shown", self._measure
        )
        self.figures, self.chart = controls.Note(), QLabel(alignment=Qt.AlignCenter)
        self._editing = controls.column(
            controls.row("Threshold", self.threshold),
            controls.row("Brush", self.add_button, self.erase_button),
            *self.sizes,
            self.learn_button,
        )
        self.lay_out(
            controls.row("Image", self.choice),
            self.find_button,
            self.note,
            controls.row("Show", self.view),
            self._editing,
            self.measure_button,
            self.figures,
            self.chart,
            controls.folded("Options", self.options),
        )

    @property
    def _shown_step(self) -> Step[Cracks] | None:
        """That of the one craquelure in view."""
        view = self.view.currentText()
        return None if view == TOGETHER else all_cracks(self.project) if view == COMBINED else self.saved_step

    @property
    def cracks(self) -> Cracks | None:
        """The one craquelure in view, which may be stale."""
        made = self.session.made(step) if (step := self._shown_step) else None
        return made.result if made else None

    @property
    def _tool(self) -> int | None:
        """1 for Add and 0 for Erase."""
        return 1 if self.add_button.isChecked() else 0 if self.erase_button.isChecked() else None

    def _pattern(self) -> Pattern | None:
        """The figures of what is in view, once they are asked for."""
        cracks, step = self.cracks, self._shown_step
        if not (cracks and step and (self._measuring is cracks or self.view.currentText() == DENSITY)):
            return None
        source = self.session.workspace.results.input(self.project, step.source)
        scale = source.own_scale if source else None
        return self.session.computed(
            "pattern", (cracks, scale), lambda progress: measure_cracks(cracks, scale, progress=progress)
        )

    def refresh(self) -> None:
        super().refresh()
        if self._tool is not None:
            self.view.setCurrentText(MASK)
        step, cracks, view, pattern = self.saved_step, self.cracks, self.view.currentText(), self._pattern()
        share = self.session.computed("cracked", cracks, cracks.share, stale=True) if cracks else None
        if self.source is None:
            self.note.say(NO_IMAGE)
        elif view in (TOGETHER, COMBINED) and not self.project.aligned:
            self.note.say("Align some images first, under Align.", controls.CAUTION)
        elif view == TOGETHER:
            legend = " ".join(
                f"{colour}: {one.source}."
                for one, colour in zip(crack_maps(self.project), _TOGETHER, strict=False)
            )
            self.note.say(
                f"{legend} Where cracks coincide their colours mix; a crack drawn twice is misaligned."
            )
        elif share is None:
            self.note.say("" if self.is_running else "Press Find cracks.")
        else:
            self.note.say(
                f"{share:.1%} of the area is cracked."
                + " Lines that only the infrared shows are left out." * (view == COMBINED)
            )
        self.figures.say(
            pattern.describe() + " Set the scale, under Align, to have millimetres." * (pattern.unit == "px")
            if pattern
            else ""
        )
        self.chart.setVisible(pattern is not None)
        if pattern:
            self.chart.setPixmap(controls.pixmap(pattern_picture(pattern, 165)))
        made = self.session.made(step) if step else None
        self._editing.setEnabled(bool(step and made and step.searches_like(made.step)))
        controls.put(self.threshold, round(100 * step.threshold) if step else 50)
        for size, tool in zip(self.sizes, (1, 0), strict=True):
            size.setVisible(self._tool == tool)
        self.find_button.setEnabled(self.source is not None and not self.is_running)
        self.learn_button.setEnabled(bool(step and step.paint.tiles) and not self.jobs.busy)
        self.measure_button.setEnabled(cracks is not None)
        self.view.setEnabled(self.source is not None)

    def draw(self, stage: Stage) -> None:
        view, cracks, step = self.view.currentText(), self.cracks, self._shown_step
        if self.source is None:
            return None
        if view == TOGETHER and crack_maps(self.project):
            return self._draw_together(stage)
        stage.image(step.source if step else self.source, aligned=False)
        if cracks is None or step is None or self._hidden:
            return None
        if (tool := self._tool) is not None:
            self.brush = stage.put(
                "brush",
                (self, step.source),
                lambda: Brush(stage.viewer, stage.grid, {1: CRACK}, self._read, self._brushed, 0.8),
            )
            return (
                self.brush.use(tool, self.sizes[1 - tool].px, cracks)
                if self.session.is_current(step)
                else None
            )
        token: object
        if view == DENSITY:
            token = pattern = self._pattern()
            picture = density_of(pattern, cracks.image.shape) if pattern else None
        else:
            work = partial(picture_of, cracks, view, None)
            token = picture = self.session.computed(("cracks", step.name, view), cracks, work, stale=True)
        if picture:
            stage.picture(
                step.name, token, picture, colormap=_COLOURS.get(view, _ALONE), contrast_limits=(0, 255)
            )
        return None

    def _draw_together(self, stage: Stage) -> None:
        stage.use_grid(self.project.reference or "")
        for step, colours in zip(crack_maps(self.project), _TOGETHER.values(), strict=False):
            if made := self.session.made(step):
                each = made.result, MASK, self.project.placed(step.name)
                if picture := self.session.computed(
                    ("together", step.name), each, partial(picture_of, *each)
                ):
                    stage.picture(
                        f"{step.name}, aligned",
                        picture,
                        picture,
                        colormap=colours,
                        contrast_limits=(0, 255),
                        blending="additive",
                    )

    def flip(self) -> None:
        self._hidden = not self._hidden
        self.session.refresh_soon()

    def _find(self) -> None:
        self._hidden = False
        self.start(self.saved_step or CracksStep(self.source or ""), "finding cracks")

    def _view_chosen(self) -> None:
        """The views of several layers need the cracks of each."""
        project, self._hidden = self.project, False
        self.session.put_down()
        if self.view.currentText() in (TOGETHER, COMBINED) and project.aligned:
            found = {project[step.name].name for step in project.steps if isinstance(step, CracksStep)}
            for name in (project.reference or "", *(entry.name for entry, _ in project.aligned)):
                project = project if name in found else project.with_step(CracksStep(project.cleaned(name)))
            self.session.edit(project, "finding cracks")
        self.session.refresh_soon()

    def _threshold_moved(self, percent: int) -> None:
        if step := self.saved_step:
            self.session.set_step(
                replace(step, threshold=percent / 100), "the threshold", ("threshold", step.name)
            )

    def _read(self, window: Window) -> np.ndarray:
        assert self.cracks is not None
        return self.cracks.mask[window] // 255

    def _brushed(self, window: Window, labels: np.ndarray, changed: np.ndarray) -> None:
        if step := self.saved_step:
            self.session.set_step(step.with_stroke(window, labels, changed), "a brush stroke")

    def _learn(self) -> None:
        before, results, step = self.project, self.session.workspace.results, self.saved_step
        assert step is not None

        def done(lesson: Lesson) -> None:
            if now := self.project.step_on(self.source_now(before, step.source), CracksStep):
                self.session.set_step(replace(now, lesson=lesson), "learning from the strokes")

        self.jobs.run(lambda progress: lesson_of(results.make(before, step).result, progress), done)

    def _measure(self) -> None:
        self._measuring = self.cracks
        self.session.refresh_soon()
