"""Run a project's steps, and keep what they made for as long as it is right."""

import threading
from dataclasses import replace
from typing import Any

from napari_paintreg.images.disk_array import computed
from napari_paintreg.images.image import Image
from napari_paintreg.progress import Progress, part, silent
from napari_paintreg.project.model import Project
from napari_paintreg.steps.cracks import AllCracksStep, CracksStep
from napari_paintreg.steps.step import Gives, Input, Made, Result, Step
from napari_paintreg.threads import one_blas_thread
from napari_paintreg.viewing.layers import Aligned, Look

HELD_PIXELS = 60_000_000  # up to this a result is computed whole at once, so that looking at it costs nothing
KEPT = 3  # results of each step, so that Undo is quick


class Results:
    """The results of a project's steps. Each is made when it is first asked for, and again once it is stale.

    Examples
    --------
    >>> pixels = np.asarray(Results().image(project, "xray without cradle"))
    """

    def __init__(self) -> None:
        self._made: list[Made[Any]] = []  # the latest first; replaced and never changed, as threads share it
        self._lock = threading.Lock()

    def input(self, project: Project, name: str) -> Input | None:
        """An image or result as a step would get it; None if it is stale or not yet made."""
        entry, step = project[name], project.step(name)
        image, result = entry.image, entry.mosaic
        if step:
            if (made := self.current(project, step)) is None or made.image is None:
                return None
            image, result = made.image, made.result
        alignment = project.alignment(name)
        reference = self.input(project, project.reference) if alignment and project.reference else None
        return Input(
            image,
            project.looks.get(name, Look()),
            entry.mm_per_px,
            alignment,
            reference,
            result,
            entry.name,
            entry.alignments,
        )

    def ready(self, project: Project, name: str) -> Input:
        """The same, of an image that is known to be made."""
        found = self.input(project, name)
        assert found is not None
        return found

    def layers(self, project: Project) -> list[Aligned]:
        """Every version that is made of the reference, and then of each image that is aligned to it."""
        return [one.layer for name in on_reference(project) if (one := self.input(project, name))]

    def verdict(self, project: Project, step: Step[Any]) -> tuple[str, str] | None:
        """A step's verdict and its reasons, if it gives one."""
        return step.verdict(self.make(project, step).result)

    def inputs(self, project: Project, step: Step[Any]) -> list[Input] | None:
        found = [one for name in step.inputs if (one := self.input(project, name))]
        return found if len(found) == len(step.inputs) else None

    def current(self, project: Project, step: Step[Result]) -> Made[Result] | None:
        """A step's result, unless it is stale or not yet made."""
        if (inputs := self.inputs(project, step)) is None:
            return None
        rests_on = step.rests_on(inputs)
        return next((made for made in self._made if made.step == step and made.rests_on == rests_on), None)

    def latest(self, project: Project, step: Step[Result]) -> Made[Result] | None:
        """The same, or else a stale one to show meanwhile."""
        origin = project[step.source].image.pixels
        stale = (made for made in self._made if made.step.name == step.name and made.origin is origin)
        return self.current(project, step) or next(stale, None)

    def earlier(self, step: Step[Result], source: Input) -> Made[Result] | None:
        """The last result of this kind of step for the same pixels."""
        same = (made for made in self._made if made.pixels is source.image.pixels and made.result is not None)
        return next((made for made in same if made.step.kind == step.kind), None)

    @one_blas_thread()
    def make(self, project: Project, step: Step[Result], progress: Progress = silent) -> Made[Result]:
        """A step's result, made now if need be, after those that it needs."""
        if made := self.current(project, step):
            return made
        before = [name for name in step.inputs if project.step(name)]
        start = 0.5 * any(self.input(project, name) is None for name in before)
        for number, name in enumerate(before):
            self.image(
                project,
                name,
                part(progress, start * number / len(before), start * (number + 1) / len(before)),
            )
        inputs = self.inputs(project, step)
        assert inputs is not None
        progress, source = part(progress, start, 1), inputs[0].image
        result = step.run(inputs, self.earlier(step, inputs[0]), part(progress, 0, 0.8))
        image = None if step.gives is Gives.NOTHING else step.image(result)
        made = Made(
            step, step.rests_on(inputs), source.pixels, project[step.source].image.pixels, result, image
        )
        if image and not step.live and image.pixels.size <= HELD_PIXELS:
            self.hold(made, part(progress, 0.8, 1))
        with self._lock:
            if rival := self.current(
                project, step
            ):  # another thread was quicker, and others rest on its result
                return rival
            same = [one for one in self._made if one.step.name == step.name]
            others = [one for one in self._made if one not in same and one.step.source in project]
            self._made = [made, *same[: KEPT - 1], *others]
        return made

    def image(self, project: Project, name: str, progress: Progress = silent) -> Image:
        """The image of that name: a source, or a step's result, computed whole."""
        if (step := project.step(name)) is None:
            return project[name].image
        made = self.make(project, step, part(progress, 0, 0.7))
        self.hold(made, part(progress, 0.7, 1))
        return made.picture

    @staticmethod
    def hold(made: Made[Any], progress: Progress) -> None:
        """Compute a lazy version whole, so that it is computed only once."""
        if made.held or made.image is None or made.step.gives is not Gives.VERSION:
            return
        pixels = computed(made.image.pixels, progress, f"Computing {made.step.name}")
        if not made.held:
            made.image, made.held = replace(made.image, pixels=pixels, stored_levels=()), True


def on_reference(project: Project) -> list[str]:
    """The names of all versions of the reference, and then of the images that are aligned to it."""
    entries = [project.reference, *(entry.name for entry, _ in project.aligned)] if project.reference else []
    return [name for entry in entries for name in project.versions(entry)]


def crack_maps(project: Project) -> list[CracksStep]:
    """The last cracks that were found on the reference, and then on each aligned image; none unless the former are."""
    last = {project[step.name].name: step for step in project.steps if isinstance(step, CracksStep)}
    names = [project.reference, *(entry.name for entry, _ in project.aligned)]
    return [last[name] for name in names if name in last] if project.reference in last else []


def all_cracks(project: Project) -> AllCracksStep | None:
    """The step that makes one map of those, if there are several."""
    maps = crack_maps(project)
    return (
        AllCracksStep(project.reference or "", tuple(step.name for step in maps)) if len(maps) > 1 else None
    )
