"""The step that takes one aligned picture from another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from napari_paintreg import __version__
from napari_paintreg.errors import UsageError
from napari_paintreg.geometry.transform import Transform
from napari_paintreg.images.image import Image
from napari_paintreg.images.writer import write_image
from napari_paintreg.progress import Progress
from napari_paintreg.records.outputs import output_files
from napari_paintreg.steps.section import Section, overview
from napari_paintreg.steps.step import Input, Made, Step
from napari_paintreg.viewing.difference import Difference, difference
from napari_paintreg.viewing.framing import squared
from napari_paintreg.viewing.layers import Aligned


@dataclass(frozen=True)
class DifferenceStep(Step[Difference]):
    """Make "<first> less <second>": mid-grey where they agree, and lighter where the first is lighter.

    Two states of one modality are matched in tone, lighting and sharpness first. From an infrared image is taken
    what the photograph predicts of it. The result is an aid to the eye, and detects nothing.

    Parameters
    ----------
    source : str
        The reference, on whose grid the result lies.
    first, second : str
        The reference or images that are aligned to it, or versions of those.

    Examples
    --------
    >>> project = project.with_step(DifferenceStep("vis", "irr", "vis"))
    """

    first: str
    second: str

    kind, suffix, folder, faithful = "difference", "", "differences", False

    @property
    def name(self) -> str:
        return f"{self.first} less {self.second}"

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.source, self.first, self.second

    def renamed(self, names: Mapping[str, str]) -> Self:
        source, first, second = (names.get(name, name) for name in self.inputs)
        return replace(self, source=source, first=first, second=second)

    def rests_on(self, inputs: Sequence[Input]) -> tuple[object, ...]:
        return tuple((one.image, one.alignments.get(inputs[0].entry)) for one in inputs)

    def _transform(self, one: Input, reference: str) -> Transform | None:
        result = one.alignments.get(reference)
        if one.entry != reference and not (result and result.transform):
            raise UsageError(
                f"{self.name} needs {one.entry} aligned to {reference}. Align it, or remove that layer."
            )
        return result.transform if result else None

    def run(
        self, inputs: Sequence[Input], earlier: Made[Difference] | None, progress: Progress
    ) -> Difference:
        first, second = (Aligned(one.image, self._transform(one, inputs[0].entry)) for one in inputs[1:])
        return difference(first, second, inputs[0].image, progress)

    def image(self, result: Difference) -> Image:
        return replace(result.image, name=self.name)

    def describe(self, result: Difference) -> str:
        taken = f"what “{self.second}” predicts of it" if result.predicted else f"“{self.second}”"
        blurred = (
            f" (“{self.first if result.blur > 0 else self.second}” was blurred by {abs(result.blur):g} px)"
        )
        return (
            f"“{self.first}” less {taken}, matched in tone, lighting and sharpness{blurred * bool(result.blur)}. "
            "Mid-grey is no difference. It is an aid to the eye, and detects nothing."
        )

    def files(self, folder: Path) -> list[Path]:
        return output_files(folder, self.name, ".tif")

    def write(self, made: Made[Difference], source: Input, folder: Path, progress: Progress) -> list[Path]:
        note = {"processing": self.describe(made.result), "version": __version__}
        image = replace(made.picture, ppi=25.4 / scale) if (scale := source.own_scale) else made.picture
        write_image(self.files(folder)[0], image, description=note, progress=progress)
        return self.files(folder)

    def section(self, made: Made[Difference], source: Input) -> Section:
        words = self.describe(made.result)
        pictures = {"The whole": squared(overview(made.picture), made.picture.aspect)}
        return Section(self.name, words, f"“{self.name}” is {words}", pictures)
