"""What the panels of steps share: the image that they work on, their options, and before and after."""

from dataclasses import replace
from typing import Any, Generic, TypeVar

from napari_paintreg.images.channels import is_colour
from napari_paintreg.images.image import Modality
from napari_paintreg.project.model import Project
from napari_paintreg.steps.step import Gives, Step
from napari_paintreg.viewing.layers import Look
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.common.options import OptionForm
from napari_paintreg.widgets.common.panel import Panel
from napari_paintreg.widgets.viewer.stage import Stage

Kind = TypeVar("Kind", bound=Step[Any])


class StepPanel(Panel, Generic[Kind]):
    """Works on the chosen image; or, if that was made by this `kind` of step, on what it was made from."""

    kind: type[Kind]
    prefers_xray = False

    def __init__(self, napari_viewer: Any, tip: str) -> None:
        super().__init__(napari_viewer)
        self.choice = controls.choice([], tip, self._source_chosen)
        self.options = OptionForm(self.kind, self._option_changed)
        self._unused_options: dict[str, Any] = {}  # set before there was a step

    @property
    def source(self) -> str | None:
        step = self.project.step(name := self.session.chosen_version)
        return step.source if isinstance(step, self.kind) else name

    @property
    def saved_step(self) -> Kind | None:
        """The project's step of this kind for the source."""
        return self.project.step_on(self.source, self.kind)

    @property
    def shows_result(self) -> bool:
        return self.session.chosen_version != self.source

    @property
    def is_running(self) -> bool:
        """Whether the step is in the project, and made or being made."""
        step = self.saved_step
        return bool(step and step.gives is not Gives.NOTHING and not self.jobs.has_failed(step.name))

    def source_now(self, before: Project, name: str) -> str | None:
        """What an image of an earlier state of the project is called now, if it is still there."""
        entry = self.project.entry_of(before[name].image)
        now = entry.name + name.removeprefix(before[name].name) if entry else None
        return now if now in self.project else None

    def start(self, step: Kind, words: str) -> None:
        """Put a step into the project, and look at its result."""
        self.jobs.try_again()
        self.session.set_step(replace(step, **self._unused_options) if self._unused_options else step, words)
        self._unused_options = {}
        self.session.choose(step.name)

    def entered(self) -> None:
        project, chosen = self.project, self.session.chosen
        if (
            self.prefers_xray
            and chosen
            and project[chosen].image.modality is not Modality.XRAY
            and not self.saved_step
        ):
            grey = [
                one
                for one in project.entries[::-1]
                if one.image.modality is Modality.OTHER and not is_colour(one.image.pixels)
            ]
            xrays = [one for one in project.entries[::-1] if one.image.modality is Modality.XRAY] + grey
            self.session.choose(project.cleaned(xrays[0].name) if xrays else chosen)
        if (step := self.saved_step) and step.gives is Gives.VERSION:
            self.session.choose(step.name)

    def refresh(self) -> None:
        self.offer_images(
            self.choice, self.source, lambda name: not isinstance(self.project.step(name), self.kind)
        )
        if self.saved_step or not self._unused_options:
            self.options.use(self.saved_step)

    def draw_version(self, stage: Stage) -> None:
        """Show the source or the result, on their own grid, and on one grey scale unless the user has set others."""
        source, step = self.source or "", self.saved_step
        name = step.name if step and self.shows_result else source
        both = [stage.prepared(one, whole=False) for one in dict.fromkeys((source, name))]
        limits = [limit for one in both if one for limit in one[2]]
        stage.image(
            name, aligned=False, look=Look((min(limits), max(limits))) if name != source and limits else None
        )

    def flip(self) -> None:
        if (step := self.saved_step) and step.gives is Gives.VERSION:
            self.session.choose(step.source if self.shows_result else step.name)

    def _source_chosen(self) -> None:
        self.session.put_down()
        self.session.choose(self.choice.currentText())

    def _option_changed(self, name: str, value: Any) -> None:
        if step := self.saved_step:
            self.session.set_step(
                replace(step, **{name: value}), f"an option of {step.name}", (step.name, name)
            )
        else:
            self._unused_options[name] = value
