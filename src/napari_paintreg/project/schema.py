"""What a project's file holds, as pydantic models. Steps are checked by the annotations of their own fields."""

from dataclasses import asdict
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, TypeAdapter, ValidationError

from napari_paintreg.condition.marks import Condition
from napari_paintreg.geometry.stored import Point, Points, Shape, Stored
from napari_paintreg.geometry.transform import Model
from napari_paintreg.images.image import Image, Modality
from napari_paintreg.project.drawings import Drawing
from napari_paintreg.project.hand_off import Examination, HandOff
from napari_paintreg.records.alignments import alignment_content, parse_alignment, parse_hand_work
from napari_paintreg.records.record import Record
from napari_paintreg.registration.hand import HandWork
from napari_paintreg.registration.keypoints import Matcher
from napari_paintreg.registration.result import Alignment
from napari_paintreg.steps.kinds import KINDS
from napari_paintreg.steps.step import Step
from napari_paintreg.viewing.comparison import View
from napari_paintreg.viewing.layers import Look

Kind = TypeVar("Kind")
Name = Annotated[str, Field(min_length=1)]
AS_THEY_ARE = (
    "name",
    "reference",
    "model",
    "hand_off",
    "figures",
    "landmarks",
    "looks",
    "drawings",
    "condition",
    "examination",
)
OF_AN_ENTRY = "mm_per_px", "masks", "alignments", "hand_work", "same_as"


class _Model(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class ImageItem(_Model):
    """A `file` or a `mosaic`, and the work on its grid."""

    name: Name
    modality: Modality
    file: Record | None = None
    mosaic: Record | None = None
    mm_per_px: PositiveFloat | None
    masks: list[Points]
    alignments: dict[
        str, Annotated[Alignment, Stored(alignment_content, lambda one, _: parse_alignment(one))]
    ]
    hand_work: dict[str, Annotated[HandWork, Stored(asdict, lambda one, _: parse_hand_work(one))]] = {}
    same_as: str | None = None


class TilesItem(_Model):
    files: list[Record]
    placements: list[Record]
    areas: list[Record] = []
    balance: bool = True
    anchor: str | None = None


class ProjectFile(_Model):
    name: Name
    reference: str | None
    model: Model
    method: Matcher | Literal["auto", "structure", "sift", "sift-upright", "mfd", "superpoint"]
    weights: str | None = None
    hand_off: HandOff
    figures: dict[str, View]
    landmarks: tuple[dict[str, Point | None], ...]
    looks: dict[str, Look]
    tiles: TilesItem
    images: list[ImageItem]
    steps: list[Record]
    drawings: tuple[Drawing, ...] = ()
    condition: Condition = Condition()
    examination: Examination = Examination()


_adapter: Any = cache(TypeAdapter)


def parsed(kind: type[Kind], content: Record, shape: Shape | None = None) -> Kind:
    """Raises `ValueError`, with the first fault in a few words."""
    try:
        return _adapter(kind).validate_python(content, context=shape)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from error


def step_content(step: Step[Any]) -> Record:
    return {"kind": step.kind, **_adapter(type(step)).dump_python(step, warnings=False)}


def parse_step(content: Record, shape: Shape) -> Step[Any]:
    """`shape` is that of its source."""
    return parsed(KINDS[content["kind"]], content, shape)


def stand_in(shape: Shape) -> Image:
    """Holds the place of an image that is left out, until the work on it has been read."""
    return Image(np.broadcast_to(np.uint8(0), shape))
