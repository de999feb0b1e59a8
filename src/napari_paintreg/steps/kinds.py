"""The kinds of step that a project's file can hold."""

from typing import Any

from napari_paintreg.steps.canvas import CanvasStep, WeaveMatchStep
from napari_paintreg.steps.cracks import CracksStep
from napari_paintreg.steps.cradle import CradleStep
from napari_paintreg.steps.difference import DifferenceStep
from napari_paintreg.steps.stack import BandsStep
from napari_paintreg.steps.step import Step
from napari_paintreg.steps.tone import ToneStep

KINDS: dict[str, type[Step[Any]]] = {
    step.kind: step
    for step in (CradleStep, CracksStep, ToneStep, DifferenceStep, CanvasStep, WeaveMatchStep, BandsStep)
}
