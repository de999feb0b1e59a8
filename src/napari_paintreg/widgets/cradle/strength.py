"""How much is removed of the member, stretch or crossing that the user has clicked."""

from collections.abc import Callable

import numpy as np
from qtpy.QtWidgets import QLabel, QWidget

from napari_paintreg.cradle.shadow.model import Shadow
from napari_paintreg.project import members
from napari_paintreg.steps.cradle import CradleStep
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.session import Session
from napari_paintreg.widgets.viewer.props import closed
from napari_paintreg.widgets.viewer.stage import Stage


class StrengthControl(QWidget):
    """Its panel passes on `use`, `draw` and `clicked`."""

    def __init__(self, session: Session, step: Callable[[], CradleStep]) -> None:
        super().__init__()
        self._session, self._step, self.note, self._percent = session, step, controls.Note(), QLabel()
        self._point: np.ndarray | None = None
        self._shadow: Shadow | None = None
        self.slider = controls.slider(
            0,
            150,
            100,
            "Raise it if the wood is still bright, and lower it if it has turned dark",
            self._moved,
        )
        self.slider.setTracking(False)
        self.slider.sliderMoved.connect(lambda value: self._percent.setText(f"{value} %"))
        self.whole = controls.tick(
            "The whole member", "And not only the stretch or crossing that was clicked", session.refresh_soon
        )
        self._controls = controls.column(amount := controls.row("Strength", self.slider), self.whole)
        amount.layout().addWidget(self._percent)
        controls.column(self.note, self._controls, into=self)

    @property
    def _chosen(self) -> tuple[int, int] | None:
        return (
            members.segment_at(self._shadow, self._point)
            if self._shadow and self._point is not None
            else None
        )

    def use(self, shadow: Shadow | None) -> None:
        """Refresh, for a shadow that fits the step's members."""
        self._shadow = shadow
        self.setVisible(shadow is not None)
        self._controls.setVisible((chosen := self._chosen) is not None)
        self.note.say("" if chosen else "Is some wood still bright, or too dark? Click it in the picture.")
        if shadow and chosen and not self.slider.isSliderDown():
            own = (
                shadow.cradle.members[chosen[0]].strength
                if self.whole.isChecked()
                else shadow.segments(chosen[0])[1][chosen[1]]
            )
            controls.put(self.slider, round(100 * own))
            self._percent.setText(f"{self.slider.value()} %")

    def draw(self, stage: Stage) -> None:
        if self._shadow and (chosen := self._chosen):
            whole = self._shadow.cradle.members[chosen[0]].outline
            outline = whole if self.whole.isChecked() else members.segment_outline(self._shadow, *chosen)
            stage.lines("chosen wood", [closed(outline)], ["yellow"])

    def clicked(self, point: np.ndarray | None) -> None:
        self._point = point
        self._session.refresh_soon()

    def _moved(self, percent: int) -> None:
        if self._shadow and (chosen := self._chosen):
            segment = None if self.whole.isChecked() else chosen[1]
            step = members.with_strength(self._step(), self._shadow, chosen[0], segment, percent / 100)
            self._session.set_step(step, "a member's strength", ("strength", chosen[0], segment))
