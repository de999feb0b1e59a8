"""The steps of a stack: bands as layers of their own, and the whole as a project hands it on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from napari_paintreg.images.image import Image
from napari_paintreg.progress import Progress
from napari_paintreg.records.outputs import output_files, set_aside
from napari_paintreg.records.stacks import write_aligned_stack, write_reference_on
from napari_paintreg.records.tables import write_table
from napari_paintreg.steps.section import Section, overview
from napari_paintreg.steps.step import Gives, Input, Made, Step
from napari_paintreg.viewing.stack_pictures import bands_image, spectra_picture

MOST_SHOWN = 9  # bands in the report


@dataclass(frozen=True)
class BandsStep(Step[Image]):
    """Make a layer of one band of a stack, or a composite of three: "<source> <bands>".

    Parameters
    ----------
    source : str
        The name of the stack.
    bands : sequence of str
        One name; or those for red, green and blue, each of which is stretched to its own range.

    Examples
    --------
    >>> project = project.with_step(BandsStep("scan", ("Hg L", "Cu K", "Co K")))
    """

    bands: tuple[str, ...]

    kind, suffix, folder, faithful = "bands", "", "stacks", False

    def __post_init__(self) -> None:
        object.__setattr__(self, "bands", (self.bands,) if isinstance(self.bands, str) else tuple(self.bands))

    @property
    def name(self) -> str:
        return f"{self.source} {', '.join(self.bands)}"

    def run(self, inputs: Sequence[Input], earlier: Made[Image] | None, progress: Progress) -> Image:
        return replace(bands_image(inputs[0].image, self.bands), name=self.name)

    def image(self, result: Image) -> Image:
        return result

    def section(self, made: Made[Image], source: Input) -> Section:
        what = (
            "as red, green and blue, each stretched to its own range"
            if len(self.bands) > 1
            else "as measured"
        )
        words = f"{', '.join(self.bands)} of “{self.source}”, {what}."
        return Section(self.name, words, f"“{self.name}” shows {words}", {self.name: overview(made.picture)})


@dataclass(frozen=True)
class StackStep(Step[dict[str, np.ndarray]]):
    """Every stack of a project has one. Its result is the spectrum at each of the labelled (x, y) `spots`."""

    spots: tuple[tuple[str, float, float], ...]
    on_reference: bool

    kind, suffix, folder = "stack", " as a stack", "stacks"

    @property
    def gives(self) -> Gives:
        return Gives.NOTHING

    def run(self, inputs: Sequence[Input], earlier: object, progress: Progress) -> dict[str, np.ndarray]:
        stack = inputs[0].image.bands
        assert stack is not None
        return {label: stack.spectrum(x, y) for label, x, y in self.spots}

    def files(self, folder: Path) -> list[Path]:
        return output_files(folder, self.source, ".tif", ".reference.tif", ".spectra.csv")

    def write(
        self, made: Made[dict[str, np.ndarray]], source: Input, folder: Path, progress: Progress
    ) -> list[Path]:
        (bands, reference, table), scan, written = self.files(folder), source.image, []
        if source.placed and source.reference and self.on_reference:
            note = f"Aligned and resampled once (linear). {source.placed.describe()}"
            write_aligned_stack(bands, scan, source.placed.accepted, source.reference.image, note, progress)
            written.append(bands)
        elif source.placed and source.reference:
            write_reference_on(reference, source.reference.image, scan, source.placed.accepted, progress)
            written.append(reference)
        if (stack := scan.bands) and made.result:
            values = (one.tolist() for one in made.result.values())
            rows = zip(
                stack.names, list[object](stack.wavelengths) or [""] * len(stack.names), *values, strict=True
            )
            write_table(table, ("band", "wavelength", *made.result), rows)
            written.append(table)
        set_aside(folder.parent, set(self.files(folder)) - set(written))
        return written

    def section(self, made: Made[dict[str, np.ndarray]], source: Input) -> Section:
        stack = source.image.bands
        assert stack is not None
        shown = dict.fromkeys(
            stack.names[index]
            for index in np.linspace(0, len(stack.names) - 1, MOST_SHOWN).round().astype(int)
        )
        pictures = {name: overview(bands_image(source.image, [name])) for name in shown}
        if made.result:
            pictures[f"The values at {', '.join(made.result)}, as numbered on the condition map"] = (
                spectra_picture(stack, made.result)
            )
        summary = f"{len(stack.names)} bands, from {stack.names[0]} to {stack.names[-1]}."
        return Section(
            f"The bands of {self.source}",
            summary,
            f"“{self.source}” is a stack, shown and aligned by the mean of its bands.",
            pictures,
        )
