"""The report: one HTML file, with its pictures inside, that says what was done and shows the evidence."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

from napari_paintreg import __version__
from napari_paintreg.images.atomic import atomic_file
from napari_paintreg.images.channels import is_colour
from napari_paintreg.images.credits import ARTIST, COPYRIGHT
from napari_paintreg.images.image import Image
from napari_paintreg.images.writer import SOFTWARE
from napari_paintreg.progress import Progress, in_parallel
from napari_paintreg.project.model import Project
from napari_paintreg.records.record import Record, identify
from napari_paintreg.steps.step import Input, Made


def write_report(
    path: Path, project: Project, done: Sequence[tuple[Made[Any], Input]], progress: Progress
) -> None:
    """`done` holds each step's result and its source."""
    found = in_parallel(lambda each: each[0].step.section(*each), done, progress, "Writing the report")
    sections = list(filter(None, found))
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["embedded"] = _embedded
    template = environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    files = [
        image
        for entry in project.entries
        for image in (entry.mosaic.tiles if entry.mosaic else [entry.image])
    ]
    methods = " ".join(
        [f"The images were processed with {SOFTWARE} {__version__}; the originals were not changed."]
        + [section.method for section in sections]
    )
    page = template.render(
        software=SOFTWARE,
        title=project.name,
        inputs=list(map(_input, files)),
        methods=methods,
        sections=sections,
    )
    with atomic_file(path) as file:
        file.write(page.encode(errors="replace"))


def _input(image: Image) -> Record:
    kind = f"{8 * image.pixels.dtype.itemsize}-bit {'colour' if is_colour(image.pixels) else 'grey'}"
    credits = "; ".join(filter(None, map(image.credits.text, (ARTIST, COPYRIGHT))))
    return identify(image) | {"kind": kind, "credits": credits}


def _embedded(colours: np.ndarray) -> str:
    packed = cv2.imencode(".jpg", colours[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
    return "data:image/jpeg;base64," + base64.b64encode(packed.tobytes()).decode()
