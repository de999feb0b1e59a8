"""Picking pairs of landmarks, with both images in view."""

from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QPushButton, QTableWidgetItem, QWidget

from napari_paintreg.craquelure.segmentation import nearest_junction, segment_cracks
from napari_paintreg.geometry.fitting import FEWEST_PAIRS
from napari_paintreg.geometry.transform import Transform, inside
from napari_paintreg.registration.blocks import Pair
from napari_paintreg.registration.landmarks import snap
from napari_paintreg.registration.subject import Subject
from napari_paintreg.widgets import controls
from napari_paintreg.widgets.align_work import AlignWork
from napari_paintreg.widgets.coordinates import look_at, screen_pixels, to_pixel
from napari_paintreg.widgets.internals import SecondView
from napari_paintreg.widgets.jobs import JobBar
from napari_paintreg.widgets.landmark_marks import Marks
from napari_paintreg.widgets.layers import image_of, twin_of
from napari_paintreg.widgets.magnifier import Magnifier

PREDICTING_PAIRS = 2  # they fix scale and rotation; one pair would send the view astray


class LandmarkPicker(QWidget):
    edited = Signal()

    def __init__(
        self, viewer: Any, work: AlignWork, finish: QPushButton, jobs: JobBar, fewest: int | None = None
    ) -> None:
        """It asks for the `fewest` pairs; by default, for as many as the model needs."""
        super().__init__()
        self._viewer, self._work, self._book = viewer, work, work.book
        self._finish, self._fewest = finish, fewest
        self.second_view: SecondView | None = None
        self.marks: list[Marks] = []  # on the reference, and on the moving image
        self._pair: Pair | None = None
        self.hint = controls.Note()
        self.magnifiers = (
            Magnifier("The landmark on the reference"),
            Magnifier("The landmark on the other image"),
        )
        for side, magnifier in enumerate(self.magnifiers):
            magnifier.clicked.connect(lambda point, side=side: self._nudge(side, point))
        self.table = controls.table(["Pair", "Residual", "Held out"], _TABLE_TIP, 130, self._go_to)
        self.snap = controls.tick(
            "Snap to match", "Move a click to the best match nearby, if there is a clear one", checked=True
        )
        self.undo_button = controls.button("Undo", "Take back the last change (Ctrl+Z)", self.undo)
        self.delete_button = controls.button("Delete", "Remove the selected pair (Delete)", self.delete)
        self.to_junctions = controls.tick(
            "Snap to junctions", "Move a click to the nearest junction of cracks"
        )
        # Load the network now, so that the first click does not wait for it.
        self.to_junctions.toggled.connect(
            lambda: jobs.run(lambda _: segment_cracks(np.eye(16)), lambda _: None)
        )
        buttons = controls.column(
            controls.row(self.snap, self.to_junctions),
            controls.row(self.undo_button, self.delete_button, finish),
        )
        controls.column(self.hint, controls.row(*self.magnifiers), self.table, buttons, into=self)
        self.hide()

    def start(
        self, reference: ImageLayer, moving: ImageLayer, pair: Pair, *, keep_view: bool = False
    ) -> None:
        """With `keep_view` both views stay on the place that is in view, if the images are aligned."""
        self.stop()
        self._pair, self._reference, self._moving = pair, reference, moving
        view = self.second_view = self.second_view or SecondView(self._viewer)
        view.set_visible(True)
        twin = view.viewer.add_layer(twin_of(moving))
        keys = {
            "Control-Z": self.undo,
            "Control-Shift-Z": self.redo,
            "Delete": self.delete,
            "Backspace": self.delete,
        }
        self.marks = [
            Marks(self._viewer, reference, reference, self, keys),
            Marks(view.viewer, twin, moving, self, keys),
        ]
        if keep_view and (transform := self._transform()):
            middle = to_pixel(reference, self._viewer.scene.camera.center)
            size = screen_pixels(self._viewer, reference) / transform.scale(middle)
            look_at(view.viewer, twin, transform.to_moving(middle)[0], size)
        else:
            for marks in self.marks:
                marks.viewer.reset_view(layers=[marks.shown])
        self._book.current = len(self._book.spots)
        self.show()
        self._advance()

    def stop(self) -> None:
        closing, self.marks, self._pair = self.marks, [], None
        for marks in closing:
            marks.close()
        if closing and self.second_view:
            self.second_view.viewer.layers.clear()
            self.second_view.set_visible(False)
        self.hide()

    @staticmethod
    def prepare(reference: ImageLayer, moving: ImageLayer) -> Any:
        """A job that readies both images for snapping, which takes a while on large files."""
        images = image_of(reference), image_of(moving)
        return lambda progress: Pair(*(Subject(image, (), progress) for image in images))

    def clicked(self, image: ImageLayer, point: np.ndarray) -> None:
        transform = self._transform()
        if (
            self.to_junctions.isChecked()
            and (junction := nearest_junction(image_of(image), point)) is not None
        ):
            point = junction
        index = self._book.click(image, self._other(image), point)
        here, there = (self._book.point(index, layer) for layer in (self._reference, self._moving))
        if self.snap.isChecked() and self._pair and here is not None and there is not None:
            snapped = snap(self._pair, transform or self._transform() or Transform(np.eye(3)), here, there)
            if snapped is not None:
                self._book.move(index, self._moving, snapped, amend=True)
        self.edited.emit()
        self._advance()

    def grabbed(self, index: int) -> None:
        self._book.current = index
        self.refresh()

    def dragged(self, image: ImageLayer, point: np.ndarray, first: bool) -> None:
        self._book.move(self._book.current, image, point, amend=not first)
        self._changed()

    def hovered(self, image: ImageLayer, point: np.ndarray) -> None:
        """Aim through the magnifier, unless that would hide the landmark whose partner is wanted."""
        if self._book.waiting(self._other(image), image) is None:
            self._magnify(image, point)

    def undo(self) -> None:
        self._book.history.undo()
        self._changed()

    def redo(self) -> None:
        self._book.history.redo()
        self._changed()

    def delete(self) -> None:
        self._book.delete(self._book.current, self._reference, self._moving)
        self._changed()

    def leaveEvent(self, event: object) -> None:
        self.refresh()

    enterEvent = leaveEvent  # the magnifiers go back from the cursor to the selected pair

    def _nudge(self, side: int, point: np.ndarray) -> None:
        self._book.move(self._book.current, self.marks[side].image, point)
        self._changed()

    def _changed(self) -> None:
        self.edited.emit()
        self.refresh()

    def _other(self, image: ImageLayer) -> ImageLayer:
        return self._moving if image is self._reference else self._reference

    def _transform(self) -> Transform | None:
        if (result := self._work.results.get(self._moving)) and result.transform:
            return result.transform
        assert self._pair is not None
        landmarks = self._book.pairs(self._reference, self._moving)[1]
        return landmarks.rough_transform(self._pair.moving.side / self._pair.reference.side)

    def _predicted(self, image: ImageLayer) -> np.ndarray | None:
        """Where on `image` the current spot should be, if it is still wanted there."""
        known, transform = self._book.point(self._book.current, self._other(image)), self._transform()
        enough = len(self._book.pairs(self._reference, self._moving)[0]) >= PREDICTING_PAIRS
        if known is None or transform is None or self._book.point(self._book.current, image) is not None:
            return None
        if not (enough or self._work.accepted(self._moving)):
            return None
        place = (transform.to_moving if image is self._moving else transform.to_reference)(known)[0]
        return place if inside(place, image_of(image).shape) else None

    def _advance(self) -> None:
        """Go on to a spot that lacks its partner, and show where that should be."""
        for marks, other in (self.marks, self.marks[::-1]):
            if (index := self._book.waiting(marks.image, other.image)) is None:
                continue
            if index != self._book.current:
                self._book.current = index
                look_at(other.viewer, other.shown, self._book.spots[index][other.image])  # type: ignore[arg-type]
            if (place := self._predicted(marks.image)) is not None and (transform := self._transform()):
                scale = transform.scale(self._book.spots[index].get(self._reference, place))  # type: ignore[arg-type]
                size = screen_pixels(other.viewer, other.shown) * (
                    1 / scale if marks.image is self._moving else scale
                )
                look_at(marks.viewer, marks.shown, place, size)
            break
        self.refresh()

    def _go_to(self, index: int) -> None:
        self._book.current = index
        for marks in self.marks:
            point = self._book.point(index, marks.image)
            if (place := self._predicted(marks.image) if point is None else point) is not None:
                look_at(marks.viewer, marks.shown, place)
        self.refresh()

    def _magnify(self, image: ImageLayer, point: np.ndarray | None) -> None:
        """Both magnifiers share the reference's orientation and scale, as far as these are known."""
        transform, steps = self._transform(), np.eye(2)
        if transform and point is not None:
            at = point if image is self._reference else transform.to_reference(point)[0]
            steps = (transform.jacobian(at) if image is self._moving else steps) * max(
                1, 1 / transform.scale(at)
            )
        self.magnifiers[image is self._moving].show_patch(image_of(image), point, steps)

    def refresh(self) -> None:
        if not self.marks:
            return
        book = self._book
        for marks in self.marks:
            predicted = self._predicted(marks.image)
            marks.draw(book.points(marks.image), book.current, predicted)
            self._magnify(
                marks.image, book.point(book.current, marks.image) if predicted is None else predicted
            )
        numbers = book.pairs(self._reference, self._moving)[0]
        misses = self._work.landmark_misses(self._moving)
        self.table.setRowCount(len(book.spots))
        for index in range(len(book.spots)):
            name = f"{index + 1}" if index in numbers else f"{index + 1} (no partner)"
            figures = ("" if miss is None else f"{miss:.1f} px" for miss in misses.get(index, (None, None)))
            for column, text in enumerate((name, *figures)):
                self.table.setItem(index, column, QTableWidgetItem(text))
        self.table.selectRow(book.current)
        self.undo_button.setEnabled(bool(book.history.past))
        self.delete_button.setEnabled(book.current < len(book.spots))
        self.hint.say(self._hint(len(numbers), self._fewest or FEWEST_PAIRS[self._work.model]))

    def _hint(self, pairs: int, fewest: int) -> str:
        for marks, side in zip(self.marks, ("left", "right"), strict=True):
            if (index := self._book.waiting(marks.image, self._other(marks.image))) is not None:
                return f"Now click spot {index + 1} on the {side}, on {marks.image.name}."
        if not pairs and fewest == 1:
            return "On the left, click a spot that is off, and then the same spot on the right."
        if pairs < fewest:
            return f"Pair {pairs + 1} of {fewest}: on the left, click a spot that both show, well apart."
        return f"Drag a landmark to correct it, add more, or press {self._finish.text()}."


_TABLE_TIP = (
    "Residual: how far the fit misses the pair, in reference px. Held out: how far it misses when made "
    "without the pair; a wrong pair shows there. Click a row to go to it."
)
