"""Align and clean technical images of paintings. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.4.0"

if TYPE_CHECKING:
    from napari_paintreg.casebook.alignments import load_alignment as load_alignment
    from napari_paintreg.casebook.alignments import save_alignment as save_alignment
    from napari_paintreg.casebook.cradles import load_masks as load_masks
    from napari_paintreg.casebook.cradles import save_masks as save_masks
    from napari_paintreg.casebook.cradles import save_removal as save_removal
    from napari_paintreg.casebook.craquelure import save_cracks as save_cracks
    from napari_paintreg.casebook.delivery import run_project as run_project
    from napari_paintreg.casebook.evaluations import save_evaluation as save_evaluation
    from napari_paintreg.casebook.mosaics import load_areas as load_areas
    from napari_paintreg.casebook.mosaics import load_placements as load_placements
    from napari_paintreg.casebook.mosaics import save_mosaic as save_mosaic
    from napari_paintreg.casebook.project import Entry as Entry
    from napari_paintreg.casebook.project import HandOff as HandOff
    from napari_paintreg.casebook.project import Project as Project
    from napari_paintreg.casebook.project_files import load_project as load_project
    from napari_paintreg.casebook.project_files import save_project as save_project
    from napari_paintreg.cradle.detection.search import detect_members as detect_members
    from napari_paintreg.cradle.grain.mca import separate_texture as separate_texture
    from napari_paintreg.cradle.members import Cradle as Cradle
    from napari_paintreg.cradle.members import Member as Member
    from napari_paintreg.cradle.removal import Removal as Removal
    from napari_paintreg.cradle.removal import remove_cradle as remove_cradle
    from napari_paintreg.cradle.removal import remove_grain as remove_grain
    from napari_paintreg.cradle.removal import remove_shadow as remove_shadow
    from napari_paintreg.craquelure.cracks import Cracks as Cracks
    from napari_paintreg.craquelure.layers import combine_cracks as combine_cracks
    from napari_paintreg.craquelure.lesson import learn_from_brush as learn_from_brush
    from napari_paintreg.craquelure.pattern import measure_cracks as measure_cracks
    from napari_paintreg.craquelure.segmentation import segment_cracks as segment_cracks
    from napari_paintreg.descriptors.interface import describe as describe
    from napari_paintreg.errors import PaintregError as PaintregError
    from napari_paintreg.images.image import Image as Image
    from napari_paintreg.images.reader import read_image as read_image
    from napari_paintreg.images.usable_area import UsableArea as UsableArea
    from napari_paintreg.images.usable_area import find_usable_area as find_usable_area
    from napari_paintreg.images.writer import write_image as write_image
    from napari_paintreg.mosaic.assembly import join_tiles as join_tiles
    from napari_paintreg.mosaic.result import Mosaic as Mosaic
    from napari_paintreg.mosaic.result import Placement as Placement
    from napari_paintreg.registration.alignment import align as align
    from napari_paintreg.registration.evaluation import evaluate as evaluate
    from napari_paintreg.registration.keypoints import Matcher as Matcher
    from napari_paintreg.registration.landmarks import Landmarks as Landmarks
    from napari_paintreg.registration.result import Alignment as Alignment
    from napari_paintreg.registration.review import keep_match as keep_match
    from napari_paintreg.registration.review import reject_matches as reject_matches
    from napari_paintreg.sample.capture import make_sample as make_sample

_HOMES = {
    "Alignment": "registration.result",
    "Cracks": "craquelure.cracks",
    "Cradle": "cradle.members",
    "Entry": "casebook.project",
    "HandOff": "casebook.project",
    "Image": "images.image",
    "Landmarks": "registration.landmarks",
    "Matcher": "registration.keypoints",
    "Member": "cradle.members",
    "Mosaic": "mosaic.result",
    "PaintregError": "errors",
    "Placement": "mosaic.result",
    "Project": "casebook.project",
    "Removal": "cradle.removal",
    "UsableArea": "images.usable_area",
    "align": "registration.alignment",
    "combine_cracks": "craquelure.layers",
    "describe": "descriptors.interface",
    "detect_members": "cradle.detection.search",
    "evaluate": "registration.evaluation",
    "find_usable_area": "images.usable_area",
    "join_tiles": "mosaic.assembly",
    "keep_match": "registration.review",
    "learn_from_brush": "craquelure.lesson",
    "load_alignment": "casebook.alignments",
    "load_areas": "casebook.mosaics",
    "load_masks": "casebook.cradles",
    "load_placements": "casebook.mosaics",
    "load_project": "casebook.project_files",
    "make_sample": "sample.capture",
    "measure_cracks": "craquelure.pattern",
    "read_image": "images.reader",
    "reject_matches": "registration.review",
    "remove_cradle": "cradle.removal",
    "remove_grain": "cradle.removal",
    "remove_shadow": "cradle.removal",
    "run_project": "casebook.delivery",
    "save_alignment": "casebook.alignments",
    "save_cracks": "casebook.craquelure",
    "save_evaluation": "casebook.evaluations",
    "save_masks": "casebook.cradles",
    "save_mosaic": "casebook.mosaics",
    "save_project": "casebook.project_files",
    "save_removal": "casebook.cradles",
    "segment_cracks": "craquelure.segmentation",
    "separate_texture": "cradle.grain.mca",
    "write_image": "images.writer",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
