"""The Canvas panel: count the threads, remove the weave, check a count, and compare two canvases."""

from dataclasses import replace
from typing import Any

import numpy as np
from napari.layers import Points

from napari_paintreg.canvas.checking import count_along
from napari_paintreg.canvas.weave import Weave
from napari_paintreg.images.channels import display_range
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import Window, window_shape
from napari_paintreg.steps.canvas import CanvasStep, WeaveMatchStep
from napari_paintreg.steps.section import middle
from napari_paintreg.viewing.canvas_pictures import MAPS, match_picture, thread_map
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.common.panel import NO_IMAGE
from napari_paintreg.widgets.common.scale_control import ScaleControl
from napari_paintreg.widgets.common.step_panel import StepPanel
from napari_paintreg.widgets.viewer.brush import Brush, BrushSize
from napari_paintreg.widgets.viewer.coordinates import swapped
from napari_paintreg.widgets.viewer.stage import Stage

PICTURE, REMOVED, MATCH, NONE = "The picture", "What was removed", "Beside the other canvas", "none"
PROTECTED = "#2e9e5b"


class CanvasPanel(StepPanel[CanvasStep]):
    kind, prefers_xray = CanvasStep, True

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(
            napari_viewer, "An X-ray or a photograph. Remove stretcher bars first, under Cradle."
        )
        session = self.session
        self._first: np.ndarray | None = None
        self.scale = ScaleControl(session)
        self.run_button = controls.main_button(
            "Count and remove the weave", "Find the weave in this image", self._run
        )
        self.view = controls.choice(
            [PICTURE, REMOVED, *MAPS, MATCH],
            "What to look at. Y flips between before and after.",
            self._view_chosen,
        )
        self.protect_button = session.tool("Protect", "Paint over what must stay as it is.")
        self.release_button = session.tool("Release", "Rub the protection out.")
        self.check_button = session.tool("Check", "Click the two ends of a line, to have its threads ticked.")
        self.check_button.toggled.connect(self._check_toggled)
        self.clear_button = controls.button(
            "Clear", "Remove the checked lines", lambda: self._change("clearing the checks", checks=())
        )
        self.size_control, self.checks, self.evidence = (
            BrushSize(40, session.refresh_soon),
            controls.Note(),
            controls.Note(),
        )
        self.other = controls.choice(
            [], "Another counted canvas, whose stripes of density to lay beside these", self._other_chosen
        )
        self._working = controls.column(
            controls.row("Show", self.view),
            self.options,
            controls.row(self.protect_button, self.release_button, self.check_button, self.clear_button),
            self.size_control,
            self.checks,
            controls.row("Compare with", self.other),
            self.evidence,
        )
        self.lay_out(
            controls.row("Image", self.choice), self.scale, self.run_button, self.note, self._working
        )

    @property
    def weave(self) -> Weave | None:
        """It may be stale."""
        made = self.session.made(step) if (step := self.saved_step) else None
        return made.result if made else None

    @property
    def _match_step(self) -> WeaveMatchStep | None:
        return self.project.step_on(step.name, WeaveMatchStep) if (step := self.saved_step) else None

    @property
    def _tool(self) -> Any:
        return next(
            (one for one in (self.protect_button, self.release_button, self.check_button) if one.isChecked()),
            None,
        )

    def _lines(self) -> list[Any]:
        step, weave = self.saved_step, self.weave
        if not (step and weave and step.checks):
            return []
        return (
            self.session.computed(
                ("checks", step.name), (weave.counts, step.checks), lambda _: step.checked(weave), stale=True
            )
            or []
        )

    def refresh(self) -> None:
        super().refresh()
        step, weave, match = self.saved_step, self.weave, self._match_step
        self.scale.use(self.source)
        self.run_button.setEnabled(self.source is not None and not self.is_running)
        self._working.setEnabled(bool(weave and weave.counts))
        self.size_control.setVisible(self._tool in (self.protect_button, self.release_button))
        self.clear_button.setEnabled(bool(step and step.checks))
        if weave:
            self.note.say(weave.describe(), controls.GOOD if weave.counts else controls.CAUTION)
        else:
            self.note.say(
                NO_IMAGE
                if self.source is None
                else ""
                if self.is_running
                else "Set the scale, to have threads per cm."
            )
        if self._tool:
            self.view.setCurrentText(PICTURE)
        self.checks.say(
            "\n".join(
                [
                    *([self._tool.toolTip()] if self._tool else ()),
                    *(one.describe() for one in self._lines()[-3:]),
                ]
            )
        )
        others = [one.source for one in self.project.steps if isinstance(one, CanvasStep) and one is not step]
        other = self.project.step(match.other) if match else None
        controls.offer(self.other, [NONE, *others], other.source if other else NONE)
        made = self.session.made(match) if match else None
        self.evidence.say(made.result.describe() if made else "")

    def draw(self, stage: Stage) -> None:
        if self.source is None or self.scale.draw(stage):
            return None
        if (weave := self.weave) and weave.counts and (apart := self._apart(weave)):
            return stage.alone(apart)
        self.draw_version(stage)
        lines = [line for one in self._lines() for line in one.lines]
        stage.lines("threads", lines, ["yellow"] * len(lines))
        if (first := self._first) is not None:
            stage.marks("first", first.tolist(), lambda: Points(swapped([first]), canvas_size_limits=(9, 9)))
        if self.saved_step and self._tool in (self.protect_button, self.release_button):
            brush = stage.put(
                "brush",
                (self, self.source),
                lambda: Brush(stage.viewer, stage.grid, {1: PROTECTED}, self._read, self._brushed, 0.3),
            )
            brush.use(int(self._tool is self.protect_button), self.size_control.px, self.saved_step.protected)
        return None

    def _apart(self, weave: Weave) -> Image | None:
        """The picture that is chosen instead of the painting."""
        view, step = self.view.currentText(), self._match_step
        match = made.result if view == MATCH and step and (made := self.session.made(step)) else None

        def work(progress: object) -> Image:
            assert weave.counts is not None
            if view != REMOVED:
                return Image(match_picture(match) if match else thread_map(weave.counts, view), view)
            whole, *levels = map(weave.taken, range(len(weave.image.stored_levels) + 1))
            (height, width), (left, top) = (grid := middle(weave.source.shape)).shape, map(int, grid.origin)
            shown = display_range(whole[top : top + height, left : left + width])
            return replace(weave.source.derived(whole), name=view, stored_levels=tuple(levels), shown=shown)

        wanted = view in (REMOVED, *MAPS) or match
        return (
            self.session.computed(("canvas", self.source, view), (weave, match), work, stale=True)
            if wanted
            else None
        )

    def clicked(self, point: np.ndarray) -> None:
        self.scale.clicked(point)
        if self._tool is self.check_button and (weave := self.weave) and (step := self.saved_step):
            start, self._first = self._first, point if self._first is None else None
            self.session.refresh_soon()
            if start is not None:
                line = (*start.tolist(), *point.tolist())
                self.jobs.run(
                    lambda _: count_along(weave, start, point), lambda _: self._add_check(step.source, line)
                )

    def _check_toggled(self, on: bool) -> None:
        self._first = None
        if on:
            self.session.choose(self.source)  # the ticks are to be judged against the weave

    def _add_check(self, source: str, line: Any) -> None:
        if step := self.project.step_on(source, CanvasStep):
            self.session.set_step(replace(step, checks=(*step.checks, line)), "checking a count")

    def _change(self, words: str, **changes: Any) -> None:
        if step := self.saved_step:
            self.session.set_step(replace(step, **changes), words)

    def _run(self) -> None:
        self.start(self.saved_step or CanvasStep(self.source or ""), "removing the weave")

    def _view_chosen(self) -> None:
        self.session.put_down()
        self.session.refresh_soon()

    def _other_chosen(self) -> None:
        step, match = self.saved_step, self._match_step
        other = (
            self.project.step_on(self.other.currentText(), CanvasStep) if self.other.currentIndex() else None
        )
        project = self.project.without(match.name) if match else self.project
        if not (step and other):
            return self.session.edit(project, "comparing canvases")
        new, results = WeaveMatchStep(step.name, other.name), self.session.workspace.results

        def done(_: object) -> None:
            self.view.setCurrentText(MATCH)
            now = self.project.without(new.name) if new.name in self.project else self.project
            self.session.edit(now.with_step(new), "comparing canvases")

        self.session.put_down()
        return self.jobs.run(lambda progress: results.make(project, new, progress), done)

    def _read(self, window: Window) -> np.ndarray:
        marks = step.protected.window(window) if (step := self.saved_step) else None
        return np.zeros(window_shape(window), np.uint8) if marks is None else marks

    def _brushed(self, window: Window, labels: np.ndarray, changed: np.ndarray) -> None:
        if step := self.saved_step:
            self._change("a brush stroke", protected=step.protected.painted(window, labels, changed))
