"""The Cracks panel: find the craquelure, correct it, and lay that of several layers together."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.utils import Colormap
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QSlider, QWidget

from napari_paintreg.casebook.craquelure import (
    CrackChoices,
    aligned_crack_files,
    crack_files,
    own_scale,
    save_cracks,
)
from napari_paintreg.casebook.outputs import check_outputs
from napari_paintreg.craquelure.cracks import Cracks, Tone
from napari_paintreg.craquelure.lesson import learn_from_brush
from napari_paintreg.craquelure.pattern import Pattern, measure_cracks
from napari_paintreg.images.image import Modality
from napari_paintreg.images.pixels import Window
from napari_paintreg.progress import Progress, in_steps
from napari_paintreg.registration.result import Alignment
from napari_paintreg.viewing.crack_pictures import pattern_picture
from napari_paintreg.widgets import controls
from napari_paintreg.widgets.align_panel import AlignPanel
from napari_paintreg.widgets.brush import Brush
from napari_paintreg.widgets.coordinates import keep_in_view
from napari_paintreg.widgets.crack_views import COMBINED, DENSITY, LINES, MASK, TOGETHER, VIEWS, Drawing, draw
from napari_paintreg.widgets.crack_work import CrackWork
from napari_paintreg.widgets.internals import kept_panel
from napari_paintreg.widgets.jobs import JobBar
from napari_paintreg.widgets.layer_choices import LayerChoice
from napari_paintreg.widgets.layers import image_of, show_only, shown, stack
from napari_paintreg.widgets.live_layer import LiveLayer, Picture
from napari_paintreg.widgets.panel import Panel

CRACK = "#ff1f8f"
_ALONE = Colormap([f"{CRACK}00", f"{CRACK}c0", CRACK], name="cracks")
_LINES = Colormap([f"{CRACK}00", CRACK, CRACK, "#ffff00"], controls=[0, 0.4, 0.6, 1], name="crack lines")
_TOGETHER = {"red": "#ff2000", "green": "#00c800", "blue": "#2060ff", "grey": "#707070", "orange": "#a05800"}
_DENSITY = Colormap(
    ["#00000000", "#440154a0", "#21918ca0", "#fde725a0"], controls=[0, 0.004, 0.5, 1], name="density"
)
_COLOURS = {LINES: _LINES, DENSITY: _DENSITY}
_WIDTHS = {"auto": None} | {f"up to {width} px": width for width in (10, 20, 40, 80)}


def cracks_panel() -> QWidget:
    return kept_panel(CracksPanel)


class CracksPanel(Panel):
    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer, self.jobs, self.note = viewer, JobBar(), controls.Note()
        aligning = kept_panel(AlignPanel, viewer)
        self._aligned = aligning.work
        self.works: dict[ImageLayer, CrackWork] = {}
        self._layers: dict[
            tuple[ImageLayer, ImageLayer, bool], LiveLayer
        ] = {}  # by image, grid and "together"
        self._made: object = None  # what the layers show, or are about to
        self._share = 0.0
        self._alone: Cracks | None = None  # the one craquelure that is shown
        self._measured: tuple[object, Pattern] | None = None
        self._image: ImageLayer | None = None
        self.brush: Brush | None = None

        self.choice = LayerChoice(viewer, Modality.VISIBLE, "The image in which to find cracks")
        self.find_button = controls.button("Find cracks", "Run the crack network on this image", self._find)
        self.threshold = QSlider(Qt.Horizontal, minimum=20, maximum=98, value=50, pageStep=5)
        self.threshold.setToolTip("Lower finds fainter cracks, and more false ones")
        self.threshold.valueChanged.connect(self._threshold_moved)
        self.view = controls.choice(VIEWS, "What to lay over the painting", self._view_chosen)
        self.add_button = controls.button(
            "Add", "Paint in a crack that was missed", partial(self._use_brush, 1)
        )
        self.erase_button = controls.button("Erase", "Rub out what is no crack", partial(self._use_brush, 0))
        self.undo_button = controls.button("Undo", "Take back the last change (Ctrl+Z)", self._undo)
        self.learn_button = controls.button(
            "Learn from the strokes", "Add and erase like lines in the whole picture", self._learn
        )
        self.measure_button = controls.button(
            "Measure", "Length, cell size and directions of what is shown", self._measure
        )
        self.figures, self.chart = controls.Note(), QLabel(alignment=Qt.AlignCenter)
        self.tone = controls.choice(
            Tone, "Whether the cracks are darker or brighter than the paint", self._set
        )
        self.widest = controls.choice(
            _WIDTHS, "Of the widest cracks. A macro is searched reduced.", self._set
        )
        self.export_button = controls.button(
            "Export…", "Save the mask, the lines as SVG, the figures and a record", self._export
        )
        self._editing = controls.column(
            controls.row("Threshold", self.threshold),
            controls.row("Brush", self.add_button, self.erase_button, self.undo_button),
            self.learn_button,
        )
        options = controls.folded(
            "Options", controls.row("Tone", self.tone), controls.row("Width", self.widest)
        )
        body = controls.scrolling(
            controls.row("Image", self.choice),
            self.find_button,
            controls.row("Show", self.view),
            self._editing,
            self.note,
            self.measure_button,
            self.figures,
            self.chart,
            options,
        )
        controls.column(body, self.jobs, self.export_button, into=self)
        self.choice.changed.connect(self._image_chosen)
        self.jobs.changed.connect(self._update)
        aligning.changed.connect(lambda: controls.soon(self, self._update))
        aligning.choices.selected.connect(lambda: self.choice.choose(aligning.choices.current))
        self.choice.activated.connect(lambda: aligning.choices.select(self.choice.layer))
        viewer.layers.events.removed.connect(self._layer_removed)
        self._image_chosen()

    @property
    def work(self) -> CrackWork:
        """That of the chosen image."""
        return self._work_of(self._image)

    def _work_of(self, layer: ImageLayer) -> CrackWork:
        return self.works.get(layer) or self.works.setdefault(layer, CrackWork())

    def uses(self, layer: ImageLayer) -> bool:
        return layer in self.works and bool(self.works[layer].choices.paint.tiles)

    def entered(self) -> None:
        self._made = None
        if self._image is not None and self.work.wanted and not self.work.cracks:
            self._find()
        self._update()

    def left(self) -> None:
        self._put_brush_away()
        for layer in self._layers.values():
            layer.show(False)

    def _wanted(self) -> list[ImageLayer]:
        """The images whose cracks the view shows."""
        if self.view.currentText() not in (TOGETHER, COMBINED) or self._image is None:
            return [self._image] * (self._image is not None)
        aligned = self._aligned
        layers = [aligned.reference, *filter(aligned.accepted, aligned.results)]
        return layers[: len(_TOGETHER)] if self.view.currentText() == TOGETHER else layers

    def _placing(self) -> tuple[Alignment | None, float | None]:
        """The alignment of what is shown, if it has one; and the scale, which is then the reference's."""
        reference = self._aligned.reference
        if self.view.currentText() == COMBINED:
            return None, shown(reference).mm_per_px
        if self._aligned.accepted(self._image):
            return self._aligned.results[self._image], shown(reference).mm_per_px
        return None, shown(self._image).mm_per_px

    def _find(self) -> None:
        works = [self._work_of(layer) for layer in self._wanted()]
        steps = [work.finding(image_of(layer)) for work, layer in zip(works, self._wanted(), strict=True)]
        self.choice.settled = True

        def done(results: list[tuple[CrackChoices, Cracks]]) -> None:
            for work, result in zip(works, results, strict=True):
                work.take(*result)

        self.jobs.run(partial(in_steps, steps), done)

    def _view_chosen(self) -> None:
        self._put_brush_away()
        if self.view.currentText() in (TOGETHER, COMBINED) and not all(
            self._work_of(one).cracks for one in self._wanted()
        ):
            self._find()
        self._update()

    def _set(self) -> None:
        self._put_brush_away()
        tone, widest = Tone(self.tone.currentText()), _WIDTHS[self.widest.currentText()]
        self.work.history.do(replace(self.work.choices, tone=tone, widest=widest))
        self._update()

    def _threshold_moved(self, percent: int) -> None:
        history = self.work.history
        if percent != round(100 * history.state.threshold):
            dragging = bool(history.past) and history.past[-1].threshold != history.state.threshold
            history.do(replace(history.state, threshold=percent / 100), amend=dragging)
            self._update()

    def _undo(self) -> None:
        self.work.history.undo()
        self._update()

    def _redo(self) -> None:
        self.work.history.redo()
        self._update()

    def _scale(self) -> float | None:
        alignment, mm_per_px = self._placing()
        return own_scale(mm_per_px, alignment)

    def _learn(self) -> None:
        work, cracks = self.work, self.work.cracks
        assert cracks is not None
        self.jobs.run(partial(learn_from_brush, cracks), work.take_lesson)

    def _measure(self) -> None:
        cracks, scale = self._alone, self._scale()
        assert cracks is not None
        self.jobs.run(
            lambda progress: measure_cracks(cracks, scale, progress=progress),
            lambda pattern: setattr(self, "_measured", ((cracks, scale), pattern)),
        )

    def _use_brush(self, label: int) -> None:
        work = self.work

        def read(window: Window) -> np.ndarray:
            assert work.cracks is not None
            return work.cracks.mask[window] // 255

        def write(window: Window, labels: np.ndarray, changed: np.ndarray) -> None:
            work.brush(window, labels, changed)
            controls.soon(self, self._update)

        self.view.setCurrentText(MASK)
        keys = {"Control-Z": self._undo, "Control-Shift-Z": self._redo}
        self.brush = self.brush or Brush(self.viewer, self._image, {1: CRACK}, read, write, keys, opacity=0.8)
        self.brush.layer.brush_size = 3 if label else 24
        self.brush.take(label)
        self._made = None
        self._update()

    def _put_brush_away(self) -> None:
        if brush := self.brush:
            self.brush, self._made = None, None
            brush.close()

    def _update(self) -> None:
        """Bring the layers up to date, by a job. Its end calls this again, for what has changed meanwhile."""
        view = self.view.currentText()
        found = [
            (layer, cracks, self._aligned.results.get(layer) if view in (TOGETHER, COMBINED) else None)
            for layer in self._wanted()
            if (cracks := self._work_of(layer).cracks)
        ]
        if not found or (view == COMBINED and len(found) < len(self._wanted())):
            self._alone = self._made = None
            self.left()
        elif self.in_front and not self.jobs.busy and self._made != (view, found):
            self._made, self._alone, grid, scale = (view, found), None, self._wanted()[0], self._scale()
            drawn = [layer for layer, _, _ in (found[:1] if view == COMBINED else found)]

            def done(made: Drawing) -> None:
                self._share, self._alone = made.share, None if view == TOGETHER else made.cracks
                if made.pattern:
                    self._measured = (made.cracks, scale), made.pattern
                if self.in_front and all(layer in self.viewer.layers for layer in (grid, *drawn)):
                    self._show(view, grid, dict(zip(drawn, made.pictures, strict=True)))

            self.jobs.run(partial(draw, view, [one[1:] for one in found], scale), done, asked=False)
        self._refresh([layer for layer, _, _ in found])

    def _show_figures(self) -> None:
        """Only while they are those of what is shown."""
        current = self._alone and self._measured and self._measured[0] == (self._alone, self._scale())
        pattern = self._measured[1] if current and self._measured else None
        unscaled = " Set the scale in the Align panel to have millimetres." * bool(
            pattern and pattern.unit == "px"
        )
        self.figures.say(pattern.describe() + unscaled if pattern else "")
        self.chart.setVisible(pattern is not None)
        if pattern:
            self.chart.setPixmap(controls.pixmap(pattern_picture(pattern, 190)))

    def _show(self, view: str, grid: ImageLayer, pictures: dict[ImageLayer, Picture]) -> None:
        together, visible = view == TOGETHER, []
        for (image, picture), colour in zip(pictures.items(), _TOGETHER.values(), strict=False):
            name = f"{image.name} cracks{', aligned' * together}"
            looks = {"contrast_limits": (0, 255), "blending": "additive" if together else "translucent"}
            live = self._layers.setdefault(
                (image, grid, together), LiveLayer(self.viewer, grid, name, **looks)
            )
            live.set(picture)
            assert live.layer is not None
            own = Colormap(["black", colour], name=f"cracks {colour}")
            live.layer.colormap = own if together else _COLOURS.get(view, _ALONE)
            visible.append(live.layer)
        if self.brush:
            self.brush.fill()
        keep_in_view(self.viewer, grid)
        stack(self.viewer, grid, *visible, self.brush and self.brush.layer)
        show_only(self.viewer, *([] if together else [grid]), *([] if self.brush else visible))

    def _refresh(self, found: list[ImageLayer]) -> None:
        work = CrackWork() if self._image is None else self.work
        together, idle = self.view.currentText() == TOGETHER, not self.jobs.busy
        combined = self.view.currentText() == COMBINED
        if self._image is None:
            self.note.say("Open an image: drop it on the window, or try File > Open Sample.")
        elif (together or combined) and len(self._wanted()) < 2:
            self.note.say("Align some layers first, in the Align panel.", controls.CAUTION)
        elif not found:
            self.note.say("Press Find cracks.")
        elif together:
            legend = " ".join(
                f"{colour.title()}: {one.name}." for one, colour in zip(found, _TOGETHER, strict=False)
            )
            self.note.say(
                f"{legend} Where cracks coincide their colours mix; a crack drawn twice is misaligned."
            )
        elif combined:
            self.note.say(
                f"{self._share:.1%} of the area is cracked. Lines that only the infrared shows are left out."
            )
        else:
            self.note.say(
                f"{self._share:.1%} of the area is cracked, at a threshold of {work.choices.threshold:.2f}."
            )
        self._show_figures()
        self.measure_button.setEnabled(idle and self._alone is not None)
        self.learn_button.setEnabled(idle and bool(work.choices.paint.tiles))
        self.threshold.setValue(round(100 * work.choices.threshold))
        self.tone.setCurrentText(work.choices.tone)
        self.widest.setCurrentText(f"up to {work.choices.widest} px" if work.choices.widest else "auto")
        self.find_button.setEnabled(idle and len(found) < len(self._wanted()))
        self._editing.setEnabled(work.cracks is not None)
        self.undo_button.setEnabled(bool(work.history.past))
        self.export_button.setEnabled((self._alone if combined else work.cracks) is not None)
        for control in (self.view, self.tone, self.widest):
            control.setEnabled(self._image is not None)

    def _export(self) -> None:
        cracks, image = self.work.cracks, image_of(self._image)
        cracks = (
            self._alone if self.view.currentText() == COMBINED else cracks and replace(cracks, image=image)
        )
        originals, (placed, scale) = [image_of(layer).path for layer in self.choice.layers], self._placing()
        if cracks and (folder := controls.ask_folder(self, "Folder for the cracks")):
            name = cracks.image.name

            def export(overwrite: bool, progress: Progress) -> str:
                check_outputs(
                    [(name, crack_files(folder, name) + aligned_crack_files(folder, name))], originals
                )
                files = save_cracks(
                    cracks, folder, alignment=placed, mm_per_px=scale, replace=overwrite, progress=progress
                )
                return f"Saved {files[0]}."

            self.jobs.run_with_consent(export, lambda text: self.jobs.note.say(text, controls.GOOD))

    def _image_chosen(self) -> None:
        if self.choice.layer is not self._image:
            self.left()
            self._image, self._made = self.choice.layer, None
            if self._image is not None:
                self._image.events.data.connect(self._data_replaced)
                if self.in_front:
                    show_only(self.viewer, self._image)
                    keep_in_view(self.viewer, self._image)
        self._update()

    def _data_replaced(self, event: Any) -> None:
        self._forget(event.source)
        self._update()

    def _layer_removed(self, event: Any) -> None:
        if self.brush and event.value is self.brush.layer:
            self._put_brush_away()
        self._forget(event.value)

    def _forget(self, layer: ImageLayer) -> None:
        if self.works.pop(layer, None) and layer is self._image:
            self._put_brush_away()
        for key in [key for key in self._layers if layer in key[:2]]:
            if live := self._layers.pop(key, None):
                live.close()
