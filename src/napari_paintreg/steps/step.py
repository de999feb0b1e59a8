"""What every kind of step has. A step is a frozen record of choices, from which its result can be made again."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from napari_paintreg.errors import Choice, UsageError
from napari_paintreg.images.image import Image
from napari_paintreg.progress import Progress
from napari_paintreg.registration.result import Alignment
from napari_paintreg.steps.section import Section
from napari_paintreg.viewing.layers import Aligned, Look

Result = TypeVar("Result")


class Gives(Enum):
    """What a step's image is."""

    VERSION = auto()  # a picture like its source, which further steps can take
    OVERLAY = auto()  # marks to lay over its source
    NOTHING = auto()


@dataclass(frozen=True, eq=False)
class Input:
    """An image as a step gets it. `result` is that of the step or mosaic which made it.

    `mm_per_px` is the scale that was set on it. `alignment`, which may be a refusal, leads to the `reference`.
    """

    image: Image
    look: Look = field(default_factory=Look)
    mm_per_px: float | None = None
    alignment: Alignment | None = None
    reference: "Input | None" = None
    result: Any = None
    entry: str = ""  # the name of the source image that it is a version of
    alignments: Mapping[str, Alignment] = field(default_factory=dict)  # to each reference, present or earlier

    @property
    def placed(self) -> Alignment | None:
        """The alignment, unless it was refused."""
        return self.alignment if self.alignment and self.alignment.transform else None

    @property
    def layer(self) -> Aligned:
        """On the reference if it has a place there, else on its own grid."""
        return Aligned(self.image, self.placed.transform if self.placed else None, self.look)

    @property
    def own_scale(self) -> float | None:
        """The size of its pixels in mm: by way of the reference, if that has a scale."""
        if self.placed and self.reference and self.reference.mm_per_px:
            return self.placed.moving_scale(self.reference.mm_per_px)
        return self.mm_per_px


def option(default: Any, title: str, description: str, **limits: float) -> Any:
    """A field of a step that gets a control in its form. The `limits` are `ge` and `le`."""
    return field(default=default, metadata={"title": title, "description": description, **limits})


@dataclass(frozen=True)
class Step(ABC, Generic[Result]):
    """Work on the image called `source`. What it makes is called `name`."""

    source: str

    kind: ClassVar[str]  # in a project's file
    suffix: ClassVar[str]  # after the source's name
    folder: ClassVar[str]  # for its files, among a project's outputs
    faithful: ClassVar[bool] = True  # its picture can stand for the source, to align it or to find cracks
    live: ClassVar[bool] = False  # its picture is quick to compute where it is looked at, and is not held

    def __post_init__(self) -> None:
        for one in fields(self):
            value, limits = getattr(self, one.name), one.metadata
            if isinstance(one.default, Choice):
                object.__setattr__(self, one.name, type(one.default)(value))
            elif "ge" in limits and value is not None and not limits["ge"] <= value <= limits["le"]:
                raise UsageError(
                    f"{one.name} must lie between {limits['ge']} and {limits['le']}, not at {value}."
                )

    @property
    def name(self) -> str:
        return self.source + self.suffix

    @property
    def gives(self) -> Gives:
        return Gives.VERSION

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the images that it needs, the source first."""
        return (self.source,)

    def renamed(self, names: Mapping[str, str]) -> Self:
        """With its inputs under their new names."""
        return replace(self, source=names.get(self.source, self.source))

    def rests_on(self, inputs: Sequence[Input]) -> tuple[object, ...]:
        """All that its result depends on besides its own fields. When this changes, the result is stale."""
        return tuple(one.image for one in inputs)

    def draft(self, earlier: "Made[Result] | None") -> Self | None:
        """A quicker step, whose result is worth showing while this one runs."""
        return None

    @abstractmethod
    def run(self, inputs: Sequence[Input], earlier: "Made[Result] | None", progress: Progress) -> Result:
        """Make the result. `earlier` is the last of this kind for the same pixels, from which parts may be taken."""

    def image(self, result: Result) -> Image:
        """What it `gives`, on the source's grid. It may be lazy."""
        raise UsageError(f"{self.name} is no image.")

    def verdict(self, result: Result) -> tuple[str, str] | None:
        """The verdict and its reasons, if this kind of step gives one."""
        return None

    def files(self, folder: Path) -> list[Path]:
        """The files that `write` will make."""
        return []

    def write(self, made: "Made[Result]", source: Input, folder: Path, progress: Progress) -> list[Path]:
        """Save the result, in place of whatever is there."""
        return []

    @abstractmethod
    def section(self, made: "Made[Result]", source: Input) -> Section | None:
        """Its part of the report."""


@dataclass(eq=False)
class Made(Generic[Result]):
    """A step's result, with what it `rests_on`. Its `image` may be lazy until it is `held`.

    `pixels` are those of its source, and `origin` those of the file or mosaic that began the chain.
    """

    step: Step[Result]
    rests_on: tuple[object, ...]
    pixels: object
    origin: object
    result: Result
    image: Image | None
    held: bool = False
    figures: Any = None  # what `write` measured, for `section`

    @property
    def picture(self) -> Image:
        """The image, of a step that is known to give one."""
        assert self.image is not None
        return self.image
