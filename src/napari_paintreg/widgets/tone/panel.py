"""The Tone panel: levels, a curve, local contrast and sharpening, and the frame of the exported picture."""

from dataclasses import replace
from typing import Any

import numpy as np
from napari.layers import Points
from qtpy.QtWidgets import QDoubleSpinBox

from napari_paintreg.geometry.transform import project
from napari_paintreg.images.channels import holds_data, to_grey
from napari_paintreg.images.image import Image
from napari_paintreg.steps.tone import ToneStep
from napari_paintreg.viewing.framing import frame, framed, straightening
from napari_paintreg.viewing.layers import Look
from napari_paintreg.viewing.tone import STRAIGHT
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.common.panel import NO_IMAGE
from napari_paintreg.widgets.common.step_panel import StepPanel
from napari_paintreg.widgets.tone.curve import CurveEditor
from napari_paintreg.widgets.viewer.coordinates import swapped
from napari_paintreg.widgets.viewer.props import Sketch
from napari_paintreg.widgets.viewer.stage import Stage

SMALLEST_CROP = 8  # px: less is a slip of the mouse


class TonePanel(StepPanel[ToneStep]):
    kind, sets_contrast = ToneStep, True

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(
            napari_viewer, "The image to tone. It does not change: the toned one is a further version."
        )
        self._first: np.ndarray | None = None
        self._first_on: object = None
        self._framed: tuple[object, Image] | None = None
        self.curve = CurveEditor(lambda curve: self._option_changed("curve", curve))
        self.straighten_button = self.session.tool(
            "Straighten", "Click two points that should be level, or plumb."
        )
        self.straighten_button.toggled.connect(lambda _: setattr(self, "_first", None))
        self.crop_button = self.session.tool("Crop", "Drag a box around what is to stay.")
        self.degrees = QDoubleSpinBox(
            minimum=-180,
            maximum=180,
            singleStep=0.1,
            suffix="°",
            keyboardTracking=False,
            toolTip="Anticlockwise",
        )
        self.degrees.valueChanged.connect(self._turn)
        self.whole_button = controls.button("Whole", "Neither turned nor cropped", lambda: self._turn(0))
        self.reset_button = controls.button("Reset", "Remove the toned version", self._reset)
        self._all = controls.column(
            self.options,
            self.curve,
            controls.row(self.straighten_button, self.degrees, self.crop_button, self.whole_button),
        )
        self.lay_out(controls.row("Image", self.choice), self._all, self.note, self.reset_button)

    def refresh(self) -> None:
        super().refresh()
        step, source = self.saved_step, self.source
        shown = self.session.chosen_version, step and (step.degrees, step.crop)
        if self._first_on != shown:  # a click means nothing on another picture
            self._first_on, self._first = shown, None
        self._all.setEnabled(source is not None)
        self.reset_button.setEnabled(step is not None)
        self.whole_button.setEnabled(bool(step and (step.degrees or step.crop)))
        controls.put(self.degrees, step.degrees if step else 0)
        if source and (prepared := self.session.stage.prepared(source, whole=False)):
            image, levels, (low, high) = prepared
            small = levels[-1][:, :] if levels else image.pyramid.overview(256)
            now = step or ToneStep(source)
            greys = (
                (to_grey(small)[holds_data(small)].astype(np.float32) - low) / (high - low) - now.black
            ) / (now.white - now.black)
            self.curve.use(step.curve if step else STRAIGHT, greys.clip(0, 1) ** (1 / now.midtones))
        tool = next((one for one in (self.straighten_button, self.crop_button) if one.isChecked()), None)
        done = "Y flips between before and after. Export saves this picture as you see it, at 16 bits."
        self.note.say(tool.toolTip() if tool else done if step else "Move a slider." if source else NO_IMAGE)

    def draw(self, stage: Stage) -> None:
        if (source := self.source) is None:
            return
        step, cropping = self.saved_step, self.crop_button.isChecked()
        if not (step and self.shows_result):
            stage.image(source, aligned=False)
        elif (step.degrees or step.crop) and (prepared := stage.prepared(step.name, whole=False)):
            image, levels, _ = prepared
            token = image, step.degrees, step.crop
            if not self._framed or self._framed[0] != token:
                self._framed = (
                    token,
                    framed(replace(image, stored_levels=tuple(levels[1:])), step.degrees, step.crop),
                )
            stage.alone(self._framed[1], self.project.looks.get(step.name, Look()))
        else:
            stage.image(step.name, aligned=False)
        if cropping:
            stage.put(
                "sketch",
                self,
                lambda: Sketch(stage.viewer, stage.grid, "add_rectangle", "yellow", self._crop),
            )
        elif (first := self._first) is not None:
            stage.marks("first", first.tolist(), lambda: Points(swapped([first]), canvas_size_limits=(9, 9)))

    def _on_source(self, points: np.ndarray) -> np.ndarray:
        """Points of the picture in view, which may be framed."""
        step = self.saved_step
        if step is None or self.session.stage.frame is not None:
            return points
        return project(frame(self.project[step.source].image, step.degrees, step.crop)[0], points)

    def clicked(self, point: np.ndarray) -> None:
        if not (self.straighten_button.isChecked() and self.source):
            return
        if self._first is None or np.array_equal(point, self._first):
            self._first = point
            self.session.refresh_soon()
        else:
            step, aspect = self.saved_step, self.project[self.source].image.aspect
            ends = self._on_source(np.array([self._first, point])) * (1, aspect)
            self.session.put_down()
            self._turn(round(90 * round(step.degrees / 90 if step else 0) + straightening(*ends), 2))

    def _turn(self, degrees: float) -> None:
        self._change("turning the picture", degrees=degrees, crop=None)

    def _crop(self, corners: np.ndarray) -> None:
        step = self.saved_step
        matrix, (height, width) = frame(
            self.project[self.source or ""].image, step.degrees if step else 0, None
        )
        corners = np.clip(
            project(np.linalg.inv(matrix), self._on_source(corners)) + 0.5, 0, (width, height)
        ).round()
        if np.ptp(corners, axis=0).min() >= SMALLEST_CROP:
            self.session.put_down()
            self._change("cropping", crop=(*corners.min(axis=0), *corners.max(axis=0)))

    def _option_changed(self, name: str, value: Any) -> None:
        self._change(name.replace("_", " "), **{name: value})

    def _change(self, words: str, **changes: Any) -> None:
        if source := self.source:
            with self.jobs.reporting():
                self.jobs.say("")
                step = replace(self.saved_step or ToneStep(source), **changes)
                self.session.set_step(step, words, (step.name, words))
                self.session.choose(step.name)
            self.session.refresh_soon()

    def _reset(self) -> None:
        if step := self.saved_step:
            self.session.edit(self.project.without(step.name), f"removing {step.name}")
