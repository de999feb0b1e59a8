"""The step that tones a picture for the eye, and frames it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

from napari_paintreg import __version__
from napari_paintreg.errors import UsageError
from napari_paintreg.images.image import Image
from napari_paintreg.images.writer import write_image
from napari_paintreg.progress import Progress
from napari_paintreg.steps.section import Section, overview
from napari_paintreg.steps.step import Input, Made, Step, option
from napari_paintreg.viewing.framing import Crop, framed, squared
from napari_paintreg.viewing.layers import Look
from napari_paintreg.viewing.tone import STRAIGHT, WHITE, Curve, Toning, toned


@dataclass(frozen=True)
class ToneStep(Step[Image]):
    """Tone an image for the eye, to make "<source> toned". The source does not change.

    Parameters
    ----------
    source : str
    black, white : float
        The levels, as shares of the range in which the source is shown by default.
    midtones : float
        Above 1 is lighter.
    local_contrast : float
        From 0 to 1.
    sharpen, radius : float
        The amount of an unsharp mask, and its radius in px.
    invert : bool
    curve : sequence of (in, out)
        Points between 0 and 1.
    degrees : float
        Turns the exported picture anticlockwise.
    crop : (left, top, right, bottom), optional
        Of the exported picture, once it is turned.

    Examples
    --------
    >>> project = project.with_step(ToneStep("xray", local_contrast=0.5, invert=True))
    """

    black: float = option(0.0, "Black", "The level that becomes black", ge=-0.25, le=1)
    white: float = option(1.0, "White", "The level that becomes white", ge=0, le=1.25)
    midtones: float = option(1.0, "Midtones", "Further right is lighter", ge=0.25, le=4)
    local_contrast: float = option(
        0.0, "Local contrast", "Brings out detail in lights and darks at once", ge=0, le=1
    )
    sharpen: float = option(0.0, "Sharpen", "The amount of an unsharp mask. Judge it at 100 %.", ge=0, le=4)
    radius: float = option(1.5, "Radius, px", "Of the unsharp mask", ge=0.5, le=10)
    invert: bool = option(False, "Invert", "Show the negative")
    curve: Curve = STRAIGHT
    degrees: float = 0.0
    crop: Crop | None = None

    kind, suffix, folder, faithful, live = "tone", " toned", "as seen", False, True

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "curve", tuple((float(x), float(y)) for x, y in self.curve))
        object.__setattr__(self, "crop", self.crop and tuple(map(int, self.crop)))
        if not -360 <= self.degrees <= 360:
            raise UsageError("A picture is turned by at most 360 degrees.")
        self.toning  # noqa: B018 (it checks the rest)

    @property
    def toning(self) -> Toning:
        return Toning(**{one.name: getattr(self, one.name) for one in fields(Toning)})

    def describe(self) -> str:
        done = self.toning.describe() + [f"turned by {self.degrees:.2f}°"] * bool(self.degrees)
        done += [f"cropped to {self.crop}"] * bool(self.crop)
        return "; ".join(done) or "its grey range stretched to 16 bits"

    def run(self, inputs: Sequence[Input], earlier: Made[Image] | None, progress: Progress) -> Image:
        inputs[0].layer.prepare(progress)
        return replace(toned(inputs[0].image, self.toning), name=self.name)

    def image(self, result: Image) -> Image:
        return result

    def write_as_seen(self, path: Path, image: Image, look: Look, progress: Progress) -> None:
        """Save this step's `image`, framed, at 16 bits, in the `look` that it is shown in, and say what was done."""
        done = self.describe()
        if look != Look():
            low, high = look.limits or (0, WHITE)
            further = Toning(low / WHITE, high / WHITE, 1 / look.gamma)
            image, done = toned(image, further), "; then ".join([done, *further.describe()])
        note = {"processing": f"{self.source}, toned for viewing: {done}.", "version": __version__}
        write_image(path, framed(image, self.degrees, self.crop), description=note, progress=progress)

    def section(self, made: Made[Image], source: Input) -> Section:
        shown = framed(made.result, self.degrees, self.crop)
        levels = [shown.pixels, *shown.stored_levels]
        small = next((level for level in levels[::-1] if max(level.shape) >= 900), levels[0])
        pictures = {
            "Before": squared(overview(source.image), source.image.aspect),
            "After": squared(overview(replace(shown, pixels=small)), shown.aspect),
        }
        method = f"“{self.name}” is “{self.source}”, toned for viewing: {self.describe()}."
        return Section(self.name, f"Toned for viewing: {self.describe()}.", method, pictures)
