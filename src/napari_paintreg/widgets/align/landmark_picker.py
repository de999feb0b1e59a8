"""Picking pairs of landmarks, with both images in view."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from qtpy.QtWidgets import QPushButton, QWidget

from napari_paintreg.craquelure.segmentation import nearest_junction, segment_cracks
from napari_paintreg.geometry.transform import Transform, inside
from napari_paintreg.images.image import Image
from napari_paintreg.project.aligning import landmark_misses
from napari_paintreg.project.landmark_book import LandmarkBook
from napari_paintreg.project.model import Project, Spot
from napari_paintreg.registration.blocks import Pair
from napari_paintreg.registration.landmarks import Landmarks, snap
from napari_paintreg.registration.result import Alignment
from napari_paintreg.registration.subject import Subject
from napari_paintreg.viewing.layers import Look
from napari_paintreg.widgets.align.landmark_marks import Marks
from napari_paintreg.widgets.align.magnifier import Magnifier
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.session import Session
from napari_paintreg.widgets.viewer.coordinates import look_at, screen_pixels, to_pixel
from napari_paintreg.widgets.viewer.stage import Stage

PREDICTING_PAIRS = 2  # they fix scale and rotation; one pair would send the view astray
_TABLE_TIP = (
    "How far each pair is from where the others put it, in px of the reference. Click a row to go to it."
)


def with_picks(project: Project, spots: tuple[Spot, ...]) -> Project:
    return replace(project, picks=spots)


@dataclass(frozen=True, eq=False)
class Picking:
    """What landmarks are being placed on: two `images`, which the `spots` know by their `keys`.

    `keep` puts changed spots into a project. `result` is how the two are aligned so far.
    """

    images: tuple[Image, Image]
    keys: tuple[str, str]
    spots: tuple[Spot, ...]
    fewest: int
    result: Alignment | None = None
    keep: Callable[[Project, tuple[Spot, ...]], Project] = with_picks
    keep_view: bool = False

    @property
    def pairs(self) -> Landmarks:
        return LandmarkBook(self.spots).pairs(*self.keys)[1]


class LandmarkPicker(QWidget):
    """`picking` says what is being picked at any moment, if anything. Its panel passes on `refresh` and `draw`."""

    def __init__(self, session: Session, picking: Callable[[], Picking | None], finish: QPushButton) -> None:
        super().__init__()
        self._session, self._picking, self._finish = session, picking, finish
        self.marks: list[Marks] = []  # on the left and on the right
        self._current, self._drag = 0, object()
        self.hint = controls.Note()
        self.magnifiers = Magnifier("The landmark on the left"), Magnifier("The landmark on the right")
        for side, magnifier in enumerate(self.magnifiers):
            magnifier.clicked.connect(lambda point, side=side: self.dragged(side, point, nudge=True))
        self.table = controls.table(["Pair", "Off by"], _TABLE_TIP, 130, self._go_to)
        self.snap = controls.tick(
            "Snap to match", "Move a click to the best match nearby, if there is a clear one", checked=True
        )
        self.to_junctions = controls.tick(
            "Snap to junctions", "Move a click to the nearest junction of cracks", session.refresh_soon
        )
        self.delete_button = controls.button("Delete", "Remove the selected pair (Delete)", self.delete)
        buttons = controls.row(self.snap, self.to_junctions), controls.row(self.delete_button, finish)
        controls.column(self.hint, controls.row(*self.magnifiers), self.table, *buttons, into=self)
        self.hide()

    @property
    def _now(self) -> Picking:
        picking = self._picking()
        assert picking is not None
        return picking

    @property
    def _book(self) -> LandmarkBook:
        return LandmarkBook(self._now.spots, min(self._current, len(self._now.spots)))

    def _keep(self, book: LandmarkBook, words: str, merge: object = None) -> None:
        self._current = book.current
        self._session.edit(self._now.keep(self._session.project, book.spots), words, merge)

    def _pair(self) -> Pair | None:
        """Both images, readied for snapping, which takes a while on large files."""
        images = self._now.images
        return self._session.computed(
            "pair", images, lambda progress: Pair(*(Subject(one, (), progress) for one in images))
        )

    def draw(self, stage: Stage) -> None:
        """Add the right-hand view, and the landmarks, to a stage that shows the left image."""
        now, before = self._now, self.marks
        twin = stage.beside(now.images[1], self._session.project.looks.get(now.keys[1], Look()))
        self.marks = [
            stage.put("left landmarks", self, lambda: Marks(stage.viewer, stage.grid, 0, self)),
            stage.put("right landmarks", (self, twin), lambda: Marks(twin.viewer, twin.layer, 1, self)),
        ]
        if self.marks != before:
            self._current = len(now.spots)
            if now.keep_view and (transform := self._transform()):
                middle = to_pixel(stage.grid, stage.viewer.scene.camera.center)
                size = screen_pixels(stage.viewer, stage.grid) / transform.scale(middle)
                look_at(twin.viewer, twin.layer, transform.to_moving(middle)[0], size)
            else:
                stage.fit()
            self._advance()
        for side, marks in enumerate(self.marks):
            marks.draw(self._book.points(now.keys[side]), self._book.current, self._predicted(side))

    def refresh(self) -> None:
        self.setVisible((now := self._picking()) is not None)
        if now is None:
            self.marks = []
            return
        self._pair()
        if self.to_junctions.isChecked():  # so that the first click does not wait for the network
            self._session.computed("network", True, lambda _: bool(segment_cracks(np.eye(16))))
        book, pairs = self._book, now.pairs
        for side, key in enumerate(now.keys):
            predicted = self._predicted(side)
            self._magnify(side, book.point(book.current, key) if predicted is None else predicted)
        misses = landmark_misses(now.result, pairs)
        rows = [
            (
                f"{number}" if number in pairs.numbers else f"{number} (no partner)",
                f"{misses[number]:.1f} px" if number in misses else "",
            )
            for number in range(1, len(book.spots) + 1)
        ]
        controls.fill(self.table, rows)
        self.table.setVisible(bool(rows))
        self.table.selectRow(book.current)
        self.delete_button.setEnabled(book.current < len(book.spots))
        self.hint.say(self._hint(len(pairs)))

    def clicked(self, side: int, point: np.ndarray) -> None:
        now, book, transform = self._now, self._book, self._transform()
        if (
            self.to_junctions.isChecked()
            and (junction := nearest_junction(now.images[side], point)) is not None
        ):
            point = junction
        index = book.click(now.keys[side], now.keys[1 - side], point)
        here, there = (book.point(index, key) for key in now.keys)
        if self.snap.isChecked() and (pair := self._pair()) and here is not None and there is not None:
            transform = transform or self._transform(book) or Transform(np.eye(3))
            if (snapped := snap(pair, transform, here, there)) is not None:
                book.move(index, now.keys[1], snapped)
        self._keep(book, "placing a landmark")
        self._advance()

    def grabbed(self, index: int) -> None:
        self._current, self._drag = index, object()
        self._session.refresh_soon()

    def dragged(self, side: int, point: np.ndarray, nudge: bool = False) -> None:
        book = self._book
        book.move(book.current, self._now.keys[side], point)
        self._keep(book, "moving a landmark", None if nudge else self._drag)

    def hovered(self, side: int, point: np.ndarray) -> None:
        """Aim through the magnifier, unless that would hide the landmark whose partner is wanted."""
        if (now := self._picking()) and self._book.waiting(now.keys[1 - side], now.keys[side]) is None:
            self._magnify(side, point)

    def delete(self) -> None:
        book = self._book
        book.delete(book.current, *self._now.keys)
        self._keep(book, "deleting a landmark")

    def enterEvent(self, event: object) -> None:
        self.refresh()  # the magnifiers go back from the cursor to the selected pair

    def _transform(self, book: LandmarkBook | None = None) -> Transform | None:
        now = self._now
        if now.result and now.result.transform:
            return now.result.transform
        sides = [np.sqrt(np.prod(image.shape, dtype=float)) for image in now.images]
        return (book or self._book).pairs(*now.keys)[1].rough_transform(sides[1] / sides[0])

    def _predicted(self, side: int) -> np.ndarray | None:
        """Where on one side the current spot should be, if it is still wanted there."""
        now, book, transform = self._now, self._book, self._transform()
        known = book.point(book.current, now.keys[1 - side])
        if known is None or transform is None or book.point(book.current, now.keys[side]) is not None:
            return None
        if len(now.pairs) < PREDICTING_PAIRS and not (now.result and now.result.transform):
            return None
        place = (transform.to_moving if side else transform.to_reference)(known)[0]
        return place if inside(place, now.images[side].shape) else None

    def _advance(self) -> None:
        """Go on to a spot that lacks its partner, and show where that should be."""
        keys, book = self._now.keys, self._book
        for side in (0, 1):
            if (index := book.waiting(keys[side], keys[1 - side])) is None:
                continue
            own, other, known = self.marks[side], self.marks[1 - side], book.points(keys[1 - side])[index]
            if index != self._current:
                self._current = index
                look_at(other.viewer, other.image, known)
            if (place := self._predicted(side)) is not None and (transform := self._transform()):
                scale = transform.scale(known if side else place)
                look_at(
                    own.viewer,
                    own.image,
                    place,
                    screen_pixels(other.viewer, other.image) * (1 / scale if side else scale),
                )
            break
        self._session.refresh_soon()

    def _go_to(self, index: int) -> None:
        self._current = index
        for side, marks in enumerate(self.marks):
            point = self._book.point(index, self._now.keys[side])
            if (place := self._predicted(side) if point is None else point) is not None:
                look_at(marks.viewer, marks.image, place)
        self._session.refresh_soon()

    def _magnify(self, side: int, point: np.ndarray | None) -> None:
        """Both magnifiers share the left image's orientation and scale, as far as these are known."""
        transform, steps = self._transform(), np.eye(2)
        if transform and point is not None:
            at = transform.to_reference(point)[0] if side else point
            steps = (transform.jacobian(at) if side else steps) * max(1, 1 / transform.scale(at))
        self.magnifiers[side].show_patch(self._now.images[side], point, steps)

    def _hint(self, pairs: int) -> str:
        now = self._now
        for side, word in enumerate(("left", "right")):
            if (index := self._book.waiting(now.keys[side], now.keys[1 - side])) is not None:
                return f"Now click spot {index + 1} on the {word}, on {now.images[side].name}."
        if not pairs and now.fewest == 1:
            return "On the left, click a spot that is off, and then the same spot on the right."
        if pairs < now.fewest:
            return f"Pair {pairs + 1} of {now.fewest}: on the left, click a spot that both show, well apart."
        return f"Drag a landmark to correct it, add more, or press {self._finish.text()}."
