"""A project: the images of one painting, all the work done on them, and what is to be handed on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from napari_paintreg.casebook.craquelure import CrackChoices
from napari_paintreg.cradle.members import Cradle, Member
from napari_paintreg.cradle.removal import GrainMethod
from napari_paintreg.errors import Choice
from napari_paintreg.geometry.transform import Model
from napari_paintreg.images.image import Image
from napari_paintreg.images.usable_area import UsableArea
from napari_paintreg.mosaic.result import Mosaic, Placement
from napari_paintreg.registration.cascade import AUTO
from napari_paintreg.registration.keypoints import Matcher
from napari_paintreg.registration.result import Alignment
from napari_paintreg.registration.subject import Polygons
from napari_paintreg.verdict import Verdict
from napari_paintreg.viewing.comparison import View
from napari_paintreg.viewing.plates import Look


class Resolution(Choice):
    REFERENCE = "reference"
    FINEST = "finest layer"


class Form(Choice):
    """What the aligned layers are handed on as."""

    TIFF = "tiff"
    PSD = "psd"
    IIIF = "iiif"
    REPORT = "report"


@dataclass(frozen=True)
class HandOff:
    """`crop` is left, top, right and bottom on the reference, the last two exclusive."""

    forms: frozenset[Form] = frozenset({Form.TIFF, Form.REPORT})
    resolution: Resolution = Resolution.REFERENCE
    crop: tuple[int, int, int, int] | None = None
    false_colour: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "forms", frozenset(map(Form, self.forms)))
        object.__setattr__(self, "resolution", Resolution(self.resolution))


@dataclass(frozen=True)
class CradleChoices:
    """`grain` is None until the shadow has been removed. `detected` are the members as they were found."""

    cradle: Cradle
    grain: GrainMethod | None = None
    seed: int = 0
    detected: tuple[Member, ...] = ()


@dataclass(frozen=True, eq=False)
class Entry:
    """An image, which is a file or a `mosaic`, and the work on it. `alignments` are by the reference's name."""

    image: Image
    mm_per_px: float | None = None
    look: Look = field(default_factory=Look)
    masks: Polygons = ()
    alignments: Mapping[str, Alignment] = field(default_factory=dict)
    cradle: CradleChoices | None = None
    cracks: CrackChoices | None = None
    mosaic: Mosaic | None = None


@dataclass(frozen=True, eq=False)
class Tiles:
    """The tiles that are being worked on, joined or not."""

    images: tuple[Image, ...] = ()
    placements: Mapping[int, Placement] = field(default_factory=dict)
    areas: Mapping[int, UsableArea] = field(default_factory=dict)  # as the user corrected them


@dataclass(frozen=True, eq=False)
class Project:
    """Each of `landmarks` is one spot: its (x, y) by the image's name, or None where it was passed over."""

    entries: tuple[Entry, ...] = ()
    reference: str | None = None
    landmarks: tuple[Mapping[str, np.ndarray | None], ...] = ()
    model: Model = Model.FLEXIBLE
    method: Matcher | str = AUTO
    tiles: Tiles = Tiles()
    hand_off: HandOff = HandOff()
    figures: Mapping[str, View] = field(default_factory=dict)
    name: str = "painting"

    def __getitem__(self, name: str) -> Entry:
        return {entry.image.name: entry for entry in self.entries}[name]

    @property
    def aligned(self) -> list[tuple[Entry, Alignment]]:
        """The images that have a place on the present reference."""
        found = ((entry, entry.alignments.get(self.reference or "")) for entry in self.entries)
        return [(entry, result) for entry, result in found if result and result.transform]

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """Of each alignment to the present reference, and of each mosaic's worst tile."""
        found = {
            entry.image.name: [*(entry.mosaic.alignments if entry.mosaic else ())] for entry in self.entries
        }
        for entry in self.entries:
            found[entry.image.name] += [
                result for name, result in entry.alignments.items() if name == self.reference
            ]
        return {
            name: max((one.verdict for one in results), key=list(Verdict).index)
            for name, results in found.items()
            if results
        }

    @property
    def originals(self) -> list[Path | None]:
        tiles = [tile for entry in self.entries if entry.mosaic for tile in entry.mosaic.tiles]
        return [
            image.path for image in (*(entry.image for entry in self.entries), *tiles, *self.tiles.images)
        ]
