"""The Compare panel: choose two to four aligned layers, and how to look from one to the other."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QSlider, QWidget

from napari_paintreg.casebook.stacks import save_figure
from napari_paintreg.cradle.removal import WITHOUT_CRADLE
from napari_paintreg.progress import Progress, in_parallel, in_steps
from napari_paintreg.viewing.comparison import LARGEST_SIDE, MOST_PLATES, Mode, View
from napari_paintreg.viewing.plates import FALSE_COLOUR, Plate, false_colours
from napari_paintreg.widgets import controls
from napari_paintreg.widgets.align_panel import AlignPanel
from napari_paintreg.widgets.compare_screen import CompareScreen
from napari_paintreg.widgets.coordinates import keep_in_view
from napari_paintreg.widgets.cradle_panel import CradlePanel
from napari_paintreg.widgets.internals import kept_panel
from napari_paintreg.widgets.jobs import JobBar
from napari_paintreg.widgets.layers import show_only, shown
from napari_paintreg.widgets.panel import Panel
from napari_paintreg.widgets.plate_list import aligned_plates

BLINK_MS = 600
FIGURE_SCALE = 3  # an exported figure has so many px for each on the screen: 16 cm at 300 ppi
_HINTS = {
    Mode.CURTAIN: "The curtain follows the mouse. Hold Shift to leave it where it is.",
    Mode.SPYGLASS: "The glass follows the mouse, and shows the second layer; Next takes another.",
    Mode.BLINK: "Cracks that jump are misaligned. Next stops the blinking, and steps through the layers.",
    Mode.CHECKERBOARD: "Cracks should run on from square to square. The squares follow the mouse.",
    Mode.SIDE_BY_SIDE: "All views pan and zoom together.",
}


def compare_panel() -> QWidget:
    return kept_panel(ComparePanel)


class ComparePanel(Panel):
    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer, self.jobs, self.note = viewer, JobBar(), controls.Note()
        self._align, self._cradle = kept_panel(AlignPanel, viewer), kept_panel(CradlePanel, viewer)
        self.sheet = CompareScreen(viewer)
        self.figures: dict[str, View] = {}
        self._plates: list[Plate] = []
        self._ticked: list[str] = []
        self._drawn: object = None
        self._turn = 0
        self._blinker = QTimer(self, interval=BLINK_MS)
        self._blinker.timeout.connect(self._advance)

        self.layers = QListWidget(
            toolTip="Tick up to four. Contrast and gamma follow each layer's own controls."
        )
        self.layers.setFixedHeight(170)
        self.layers.setStyleSheet(
            "::indicator:unchecked { border: 1px solid gray; }"
        )  # else unseen in the dark theme
        self.layers.itemChanged.connect(self._item_ticked)
        self.mode = controls.choice(Mode, "How to look from one layer to the other", self._mode_chosen)
        self.span = QSlider(
            Qt.Horizontal, minimum=20, maximum=300, value=100, toolTip="Of the spyglass or the squares"
        )
        self.span.valueChanged.connect(self._update)
        self.next_button = controls.button("Next", "Show the next of the ticked layers", self._next)
        self.export_button = controls.button(
            "Export figure…",
            "Save this view with its labels and scale bar, at three times the screen's size",
            self._export,
        )
        self._size = controls.row("Size", self.span)
        body = controls.scrolling(
            self.layers, controls.row("View", self.mode, self.next_button), self._size, self.note
        )
        controls.column(body, self.jobs, self.export_button, into=self)
        for signal in (self._align.changed, self._cradle.jobs.changed):
            signal.connect(self._list)
        self._align.choices.renamed.connect(self._renamed)
        for signal in (self.sheet.moved, self.jobs.changed):
            signal.connect(self._draw)
        self._list()

    @property
    def chosen(self) -> list[Plate]:
        return [plate for plate in self._plates if plate.name in self._ticked]

    def entered(self) -> None:
        self._drawn = None
        self._list()
        if self.chosen:
            show_only(self.viewer)  # nothing behind the sheet need be drawn
            keep_in_view(self.viewer, self._align.work.reference)
        self._mode_chosen()

    def left(self) -> None:
        self._blinker.stop()
        if self.sheet.isVisible():
            self.sheet.put_away()
            show_only(self.viewer, self._align.work.reference)

    def _list(self, event: object = None) -> None:
        if not self.in_front:
            return self._update()
        aligned = aligned_plates(self._align.work, self._align.choices.layers, self._cradle.works)
        for layer in self._align.choices.reference.layers:
            layer.events.contrast_limits.connect(self._list)
            layer.events.gamma.connect(self._list)
        before, self._plates = [plate.name for plate in self._plates], [*aligned, *false_colours(aligned)]
        if before != (names := [plate.name for plate in self._plates]):
            self._ticked = [name for name in self._ticked if name in names]
            self._ticked += [name for name in names if name not in self._ticked][
                : max(0, 2 - len(self._ticked))
            ]
            self.layers.clear()
            for name in names:
                item = QListWidgetItem(name)
                item.setCheckState(Qt.Checked if name in self._ticked else Qt.Unchecked)
                self.layers.addItem(item)
        return self._update()

    def _renamed(self, old: str, new: str) -> None:
        """Figures and ticks go by name."""
        names = {old + ending: new + ending for ending in ("", WITHOUT_CRADLE, FALSE_COLOUR)}
        self._ticked = [names.get(name, name) for name in self._ticked]
        self.figures = {
            key: replace(view, plates=tuple(names.get(name, name) for name in view.plates))
            for key, view in self.figures.items()
        }

    def _item_ticked(self, item: QListWidgetItem) -> None:
        """A fifth tick takes the place of the last."""
        self._ticked = [name for name in self._ticked if name != item.text()]
        if item.checkState() == Qt.Checked:
            for name in self._ticked[MOST_PLATES - 1 :]:
                self.layers.findItems(name, Qt.MatchExactly)[0].setCheckState(Qt.Unchecked)
            self._ticked.append(item.text())
        self._update()

    def _mode_chosen(self) -> None:
        self._blinker.start() if self.mode.currentText() == Mode.BLINK else self._blinker.stop()
        self._update()

    def _next(self) -> None:
        self._blinker.stop()
        self._advance()

    def _advance(self) -> None:
        self._turn += 1
        self._update()

    def _update(self) -> None:
        mode, reference, names = (
            Mode(self.mode.currentText()),
            self._align.work.reference,
            tuple(plate.name for plate in self.chosen),
        )
        mm_per_px = None if reference is None else shown(reference).mm_per_px
        if len(self._plates) < 2:
            self.note.say("Align some layers first, in the Align panel.")
        elif len(names) < 2:
            self.note.say("Tick two to four layers.")
        else:
            self.note.say(
                _HINTS[mode]
                if mm_per_px
                else f"{_HINTS[mode]}\nFor a bar in mm, set the scale in the Align panel."
            )
        self._size.setVisible(mode in (Mode.SPYGLASS, Mode.CHECKERBOARD))
        self.next_button.setVisible(mode in (Mode.SPYGLASS, Mode.BLINK))
        self.export_button.setEnabled(bool(names))
        if self.in_front and names:
            self.sheet.use(
                reference, mm_per_px, plates=names, mode=mode, span=self.span.value(), turn=self._turn
            )
            self._draw()
        else:
            self.left()

    def _draw(self) -> None:
        if not self.sheet.isVisible() or self.jobs.busy:
            return
        plates, grid = self.chosen, self.sheet.view.grid
        if self._drawn == (plates, grid):
            return
        self._drawn = plates, grid

        def draw(progress: Progress) -> list[np.ndarray]:
            in_steps([plate.prepare for plate in plates], progress)
            return list(in_parallel(lambda plate: plate.seen(grid), plates))

        self.jobs.run(
            draw,
            lambda pictures: self.sheet.take([plate.name for plate in plates], grid, pictures),
            asked=False,
        )

    def _export(self) -> None:
        view, plates, mm_per_px = self.sheet.view, self.chosen, shown(self._align.work.reference).mm_per_px
        scale = min(FIGURE_SCALE / view.ink, LARGEST_SIDE / max(view.size))
        view = replace(
            view,
            pixel=view.pixel / scale,
            size=(int(view.size[0] * scale), int(view.size[1] * scale)),
            cursor=(int(view.cursor[0] * scale), int(view.cursor[1] * scale)),
            span=round(view.span * scale),
            ink=view.ink * scale,
        )
        if path := controls.ask_file(self, "Save the figure", "figure.png", "png"):

            def done(_: None) -> None:
                self.figures = self.figures | {path.stem: view}
                self.jobs.note.say(f"Saved {path}.", controls.GOOD)

            self.jobs.run(partial(save_figure, path, view, plates, mm_per_px), done)
