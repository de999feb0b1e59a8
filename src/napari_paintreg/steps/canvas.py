"""The steps that count and remove a canvas's weave, and that compare two canvases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Self

from napari_paintreg.canvas.checking import LineCount, count_along
from napari_paintreg.canvas.matching import WeaveMatch, match_weaves
from napari_paintreg.canvas.weave import WITHOUT_WEAVE, Weave, weave_of
from napari_paintreg.errors import UsageError
from napari_paintreg.geometry.stored import Stored
from napari_paintreg.images.credits import Credits
from napari_paintreg.images.image import Image
from napari_paintreg.images.paint import Paint
from napari_paintreg.images.writer import write_png
from napari_paintreg.progress import Progress
from napari_paintreg.records.canvases import save_weave, weave_files
from napari_paintreg.records.outputs import output_files
from napari_paintreg.records.strokes import paint_entries, read_paint
from napari_paintreg.steps.section import Section, middle
from napari_paintreg.steps.step import Gives, Input, Made, Step, option
from napari_paintreg.viewing.canvas_pictures import MAPS, match_picture, thread_map, ticked
from napari_paintreg.viewing.layers import Aligned, Look


@dataclass(frozen=True)
class CanvasStep(Step[Weave]):
    """Count the threads of a canvas and remove its weave, to make "<source> without weave".

    Parameters
    ----------
    source : str
        The name of an X-ray or a photograph, or of a step's result.
    strength : float
        The share of the weave to remove.
    protected : Paint
        Where the brush has said to change nothing.
    checks : sequence of (x, y, x, y)
        Lines along which the report ticks the threads.

    Examples
    --------
    >>> project = project.with_step(CanvasStep("xray without cradle", strength=0.8))
    """

    strength: float = option(1.0, "Strength", "The share of the weave to remove", ge=0, le=1.5)
    protected: Annotated[
        Paint, Stored(paint_entries, lambda entries, shape: read_paint(entries, shape, 1))
    ] = Paint()
    checks: tuple[tuple[float, float, float, float], ...] = ()

    kind, suffix, folder, live = "canvas", WITHOUT_WEAVE, "canvas", True

    def rests_on(self, inputs: Sequence[Input]) -> tuple[object, ...]:
        return inputs[0].image, inputs[0].own_scale

    def run(self, inputs: Sequence[Input], earlier: Made[Weave] | None, progress: Progress) -> Weave:
        found = weave_of(inputs[0].image, inputs[0].own_scale, earlier.result if earlier else None, progress)
        return replace(found, strength=self.strength, protected=self.protected)

    def image(self, result: Weave) -> Image:
        return result.image

    def checked(self, result: Weave) -> list[LineCount]:
        return [count_along(result, line[:2], line[2:]) for line in self.checks if result.counts]

    def verdict(self, result: Weave) -> tuple[str, str] | None:
        return ("good" if result.counts else "check"), result.describe()

    def files(self, folder: Path) -> list[Path]:
        return weave_files(folder, self.source)

    def write(self, made: Made[Weave], source: Input, folder: Path, progress: Progress) -> list[Path]:
        return save_weave(made.result, folder, replace=True, progress=progress)

    def section(self, made: Made[Weave], source: Input) -> Section:
        weave, title = made.result, f"The canvas in {self.source}"
        if weave.counts is None:
            return Section(title, weave.describe(), f"No weave was removed from “{self.source}”.")
        grid, look = middle(source.image.shape, 600), Look(source.layer.limits)
        pictures = {
            "Before: the middle, pixel for pixel": Aligned(source.image, look=look).seen(grid),
            "After": Aligned(made.picture, look=look).seen(grid),
            **{title: thread_map(weave.counts, title, 600) for title in MAPS},
        }
        for number, line in enumerate(self.checked(weave), 1):
            pictures[f"Check {number}. {line.describe()}"] = ticked(source.image, line)
        method = (
            f"The threads of “{self.source}” were tracked by their phase and counted in windows; ± is the standard "
            f"deviation between those. A neural network trained on simulated canvas estimated the weave, and local "
            f"averages and spectra refined it. Of that, "
            f"{self.strength:.0%} was subtracted{', except where protected by hand' * bool(self.protected.tiles)}."
        )
        return Section(title, weave.describe(), method, pictures)


@dataclass(frozen=True)
class WeaveMatchStep(Step[WeaveMatch]):
    """Lay two canvases' stripes side by side. `source` and `other` are the results of their canvas steps."""

    other: str

    kind, suffix, folder = "weave match", " beside another", "canvas"

    @property
    def gives(self) -> Gives:
        return Gives.NOTHING

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.source, self.other

    def renamed(self, names: Mapping[str, str]) -> Self:
        return replace(super().renamed(names), other=names.get(self.other, self.other))

    def rests_on(self, inputs: Sequence[Input]) -> tuple[object, ...]:
        return tuple(one.result for one in inputs)

    def run(
        self, inputs: Sequence[Input], earlier: Made[WeaveMatch] | None, progress: Progress
    ) -> WeaveMatch:
        if not all(isinstance(one.result, Weave) for one in inputs):
            raise UsageError("Only the results of two canvas steps can be compared.")
        return match_weaves(*(one.result for one in inputs))

    def files(self, folder: Path) -> list[Path]:
        return output_files(folder, self.source.removesuffix(WITHOUT_WEAVE), ".match.png")

    def write(self, made: Made[WeaveMatch], source: Input, folder: Path, progress: Progress) -> list[Path]:
        write_png(self.files(folder)[0], match_picture(made.result), Credits())
        return self.files(folder)

    def section(self, made: Made[WeaveMatch], source: Input) -> Section:
        first, second = made.result.names
        method = (
            f"The thread densities of “{first}” and “{second}” were correlated at every offset and direction."
        )
        pictures = {f"{first} above, and {second} below": match_picture(made.result)}
        return Section(f"{first} beside {second}", made.result.describe(), method, pictures)
