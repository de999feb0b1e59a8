"""Sliders for the black, the white and the midtones in which the chosen picture is shown."""

import math
from functools import partial

import numpy as np
from qtpy.QtWidgets import QGridLayout, QLabel, QWidget

from napari_paintreg.viewing.layers import Look
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.session import Session

STEPS = 500  # of a slider
BEYOND = 0.25  # of the picture's own range: how far past it black and white can be set
MOST_GAMMA = 4


class ContrastControl(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._own = session, (0.0, 1.0)
        tip = "It changes only how the picture is shown, here and in figures"
        sliders = [controls.slider(0, STEPS, 0, tip, partial(self._moved, index)) for index in range(3)]
        self.black, self.white, self.midtones = sliders
        self.reset_button = controls.button(
            "Reset contrast", "Show the picture as it came", lambda: self._set(Look())
        )
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for row, (name, slider) in enumerate(zip(("Black", "White", "Midtones"), sliders, strict=True)):
            layout.addWidget(QLabel(name), row, 0)
            layout.addWidget(slider, row, 1)
        layout.addWidget(self.reset_button, 3, 0, 1, 2)

    @property
    def _look(self) -> Look:
        return self._session.project.looks.get(self._session.chosen_version or "", Look())

    @property
    def _ends(self) -> tuple[float, float]:
        low, high = self._own
        return low - BEYOND * (high - low), high + BEYOND * (high - low)

    def refresh(self) -> None:
        name = self._session.chosen_version
        limits = self._session.stage.own_limits(name) if name else None
        self.setEnabled(limits is not None)
        self._own, look = limits or (0, 1), self._look
        for slider, level in zip((self.black, self.white), look.limits or self._own, strict=True):
            controls.put(slider, round(np.interp(level, self._ends, (0, STEPS))))
        controls.put(self.midtones, round(STEPS / 2 * (1 - math.log(look.gamma, MOST_GAMMA))))
        self.reset_button.setEnabled(look != Look())

    def _moved(self, index: int, value: int) -> None:
        (low, high), gamma = self._look.limits or self._own, self._look.gamma
        level, least = float(np.interp(value, (0, STEPS), self._ends)), (self._own[1] - self._own[0]) / STEPS
        if index == 2:
            gamma = MOST_GAMMA ** (1 - 2 * value / STEPS)
        else:
            low, high = (min(level, high - least), high) if index == 0 else (low, max(level, low + least))
        self._set(Look((low, high), gamma))

    def _set(self, look: Look) -> None:
        name = self._session.chosen_version or ""
        self._session.edit(self._session.project.with_look(name, look), "contrast", ("look", name))
