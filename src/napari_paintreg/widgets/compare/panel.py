"""The Compare panel: choose two to four aligned layers, and how to look from one to the other."""

from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from napari_paintreg.images.image import Modality
from napari_paintreg.progress import Progress, in_parallel, in_steps
from napari_paintreg.project.results import on_reference
from napari_paintreg.steps.difference import DifferenceStep
from napari_paintreg.viewing.comparison import LARGEST_SIDE, MOST_LAYERS, Mode
from napari_paintreg.viewing.layers import Aligned, Layer, Look, false_colours
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.common.panel import Panel
from napari_paintreg.widgets.compare.screen import CompareScreen
from napari_paintreg.widgets.viewer.stage import Stage

BLINK_MS = 600
FIGURE_SCALE = 3  # a figure has so many px for each on the screen: 16 cm at 300 ppi
_HINTS = {
    Mode.CURTAIN: "The curtain follows the mouse. Click to pin it, and again to let it go.",
    Mode.SPYGLASS: "The glass follows the mouse, and shows the second layer; Next takes another. Click to pin it.",
    Mode.BLINK: "Cracks that jump are misaligned. Next stops the blinking, and steps through the layers.",
    Mode.CHECKERBOARD: "Cracks should run on from square to square. The squares follow the mouse; click to pin them.",
    Mode.SIDE_BY_SIDE: "All views pan and zoom together.",
}


class ComparePanel(Panel):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        session = self.session
        self.sheet = CompareScreen(session.viewer)
        self._ticked: list[str] = []
        self._offered: list[str] = []
        self._drawn: object = None
        self._turn = 0
        self._blinker = QTimer(self, interval=BLINK_MS)
        self._blinker.timeout.connect(self._advance)
        self.layers = QListWidget(toolTip="Tick up to four. Click a name to set that layer's contrast.")
        self.layers.setFixedHeight(170)
        self.layers.setStyleSheet(
            "::indicator:unchecked { border: 1px solid gray; }"
        )  # else unseen in the dark theme
        self.layers.itemChanged.connect(self._item_ticked)
        self.layers.itemClicked.connect(
            lambda item: session.choose(item.text()) if item.text() in self.project else None
        )
        self.mode = controls.choice(Mode, "How to look from one layer to the other", self._mode_chosen)
        self.span = controls.slider(
            20, 300, 100, "Of the spyglass or the squares", lambda _: session.refresh_soon()
        )
        self.next_button = controls.button("Next", "Show the next of the ticked layers", self._next)
        self.keep_button = controls.button(
            "Keep as a figure", "Export then saves this view, with its labels and scale bar", self._keep
        )
        self.difference_button = controls.button(
            "Difference",
            "Of two ticked layers: what has changed between two states, or what the photograph does not predict of "
            "the infrared. It becomes a further layer.",
            self._subtract,
        )
        self._size = controls.row("Size", self.span)
        self.lay_out(
            self.layers,
            controls.row("View", self.mode, self.next_button),
            self._size,
            self.note,
            self.difference_button,
            self.keep_button,
        )
        self.sheet.moved.connect(self._paint)
        session.refreshed.connect(self._refreshed)
        self.destroyed.connect(self.sheet.deleteLater)

    @property
    def _all(self) -> list[Layer]:
        """The source images, the results that are ticked and made, and the false colours."""
        project, layers = self.project, []
        for name in on_reference(project):
            prepared = self.session.stage.prepared(name) if name in self._ticked else None
            image, placed = prepared[0] if prepared else project[name].image, project.placed(name)
            layer = Aligned(image, placed.transform if placed else None, project.looks.get(name, Look()))
            layers.append(layer if prepared or not project.step(name) else None)
        made = [layer for layer in layers if layer]
        return [*made, *false_colours([layer for layer in made if not project.step(layer.name)])]

    @property
    def chosen(self) -> list[Layer]:
        return [layer for layer in self._all if layer.name in self._ticked]

    def entered(self) -> None:
        self._mode_chosen()

    def refresh(self) -> None:
        names = list(dict.fromkeys([*on_reference(self.project), *(layer.name for layer in self._all)]))
        if names != self._offered:
            self._offered, self._ticked = names, [name for name in self._ticked if name in names]
            others = [name for name in names[1:] if self.project.step(name) is None and name in self.project]
            wanted = dict.fromkeys(
                [
                    *names[:1],
                    *filter(names.__contains__, [self.session.chosen_version or ""]),
                    *others,
                    *names,
                ]
            )
            self._ticked += [name for name in wanted if name not in self._ticked][
                : max(0, 2 - len(self._ticked))
            ]
            self.layers.clear()
            self.layers.addItems(names)
        self.layers.blockSignals(True)
        for row, name in enumerate(names):
            self.layers.item(row).setCheckState(Qt.Checked if name in self._ticked else Qt.Unchecked)
        self.layers.blockSignals(False)
        mode = Mode(self.mode.currentText())
        if len(names) < 2:
            self.note.say("Align some images first, under Align.")
        elif len(self._ticked) < 2:
            self.note.say("Tick two to four layers.")
        else:
            self.note.say(
                _HINTS[mode] + "\nFor a bar in mm, set the scale under Align." * (not self.project.mm_per_px)
            )
        self._size.setVisible(mode in (Mode.SPYGLASS, Mode.CHECKERBOARD))
        self.next_button.setVisible(mode in (Mode.SPYGLASS, Mode.BLINK))
        self.difference_button.setEnabled(
            len(self._ticked) == 2 and all(name in self.project for name in self._ticked)
        )
        self.keep_button.setEnabled(bool(self._ticked))

    def draw(self, stage: Stage) -> None:
        if not (names := tuple(layer.name for layer in self.chosen)):
            self.sheet.put_away()
            return stage.chosen()
        stage.use_grid(self.project.reference or "")  # nothing behind the sheet need be drawn
        mode = Mode(self.mode.currentText())
        return self.sheet.use(
            stage.grid,
            self.project.mm_per_px,
            layers=names,
            mode=mode,
            span=self.span.value(),
            turn=self._turn,
        )

    def _refreshed(self) -> None:
        if self.session.front is self and self.project.entries:
            return self._paint()
        self._drawn = None
        self._blinker.stop()
        return self.sheet.put_away()

    def _paint(self) -> None:
        if not self.sheet.isVisible():
            return
        layers, grid = self.chosen, self.sheet.view.grid

        def paint(progress: Progress) -> list[np.ndarray]:
            in_steps([layer.prepare for layer in layers], progress)
            return list(in_parallel(lambda layer: layer.seen(grid), layers))

        if self._drawn != (layers, grid):
            self._drawn = layers, grid
            self.jobs.follow(
                "compare",
                self._drawn,
                paint,
                lambda seen: self.sheet.take([one.name for one in layers], grid, seen),
            )

    def clicked(self, point: np.ndarray) -> None:
        self.sheet.pinned = not self.sheet.pinned

    def _item_ticked(self, item: QListWidgetItem) -> None:
        """A fifth tick takes the place of the last."""
        self._ticked = [name for name in self._ticked if name != item.text()]
        if item.checkState() == Qt.Checked:
            self._ticked = [*self._ticked[: MOST_LAYERS - 1], item.text()]
        self.session.refresh_soon()

    def _mode_chosen(self) -> None:
        self._blinker.start() if self.mode.currentText() == Mode.BLINK else self._blinker.stop()
        self.sheet.pinned = False
        self.session.refresh_soon()

    def _next(self) -> None:
        self._blinker.stop()
        self._advance()

    def _advance(self) -> None:
        self._turn += 1
        self.session.refresh_soon()

    def _subtract(self) -> None:
        """The later or the invisible one, less the other."""
        project = self.project
        second, first = sorted(
            self._ticked,
            key=lambda name: (
                project[name].image.modality is not Modality.VISIBLE,
                self._offered.index(name),
            ),
        )
        step = DifferenceStep(project.reference or "", first, second)
        self.jobs.try_again()
        self.session.set_step(step, "a difference")
        self._ticked = [second, step.name]
        self.jobs.say(
            f"Lighter than mid-grey: {first} is lighter than {second} predicts. It is an aid to the eye."
        )

    def _keep(self) -> None:
        view, figures = self.sheet.view, self.project.figures
        name = next(name for name in (f"Figure {number}" for number in count(1)) if name not in figures)
        view = view.enlarged(min(FIGURE_SCALE / view.ink, LARGEST_SIDE / max(view.size)))
        self.session.edit(replace(self.project, figures={**figures, name: view}), "keeping a figure")
        self.jobs.say(f"Kept as {name}. Export saves it.", controls.GOOD)
