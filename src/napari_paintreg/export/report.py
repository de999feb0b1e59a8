"""What the examination report says: the particulars, plates, figures and condition, then methods and evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from napari_paintreg import __version__
from napari_paintreg.condition.drawing import mapped
from napari_paintreg.export.document import (
    PAGE_MM,
    Bullets,
    Heading,
    Paragraph,
    Part,
    Picture,
    Pictures,
    Table,
)
from napari_paintreg.export.layers import figure_layers
from napari_paintreg.geometry.transform import outline
from napari_paintreg.images.channels import is_colour
from napari_paintreg.images.credits import ARTIST, COPYRIGHT
from napari_paintreg.images.image import Image
from napari_paintreg.images.writer import SOFTWARE
from napari_paintreg.progress import Progress, in_parallel, part
from napari_paintreg.project.marking import survey
from napari_paintreg.project.model import Project
from napari_paintreg.project.results import Results
from napari_paintreg.records.record import identify
from napari_paintreg.steps.section import Section
from napari_paintreg.steps.step import Input, Made
from napari_paintreg.viewing.comparison import Mode, View, figure, in_true_shape

PLATE_PX = 1800  # along the longer side: about 230 ppi in print
GAP_MM = 4
FARTHEST = 0.5  # of the reference's size: further beyond it, an alignment is a guess


def report_parts(
    project: Project, results: Results, done: Sequence[tuple[Made[Any], Input]], progress: Progress
) -> list[Part]:
    """`done` holds each step's result and its source."""
    names = [
        one for entry in project.entries for one in dict.fromkeys((entry.name, project.cleaned(entry.name)))
    ]
    plates = in_parallel(
        lambda each: _plate(project, results, *each),
        enumerate(names, 1),
        part(progress, 0, 0.3),
        "Drawing the plates",
    )
    found = in_parallel(
        lambda each: each[0].step.section(*each), done, part(progress, 0.3, 1), "Writing the report"
    )
    return [
        *_front(project),
        Heading("Plates", 2, new_page=bool(project.examination.text)),
        Pictures(list(plates)),
        *_figures(project, results),
        *_condition(project, results),
        *_appendix(project, list(filter(None, found))),
    ]


def _front(project: Project) -> Iterator[Part]:
    about = project.examination
    yield Heading(f"{about.title or project.name}: examination report", 1)
    if rows := [row for row in about.particulars.values() if row[1]]:
        yield Table((), rows, (0.25, 0.75))
    doubts = {name: verdict for name, verdict in project.verdicts.items() if verdict != "good"}
    if doubts:
        listed = ", ".join(f"{name} ({verdict})" for name, verdict in doubts.items())
        yield Paragraph(f"Not every alignment is good: {listed}. See the appendix.", "check")
    yield from (Paragraph(text) for text in about.text.splitlines() if text.strip())


def _whole(name: str, on: Image, reach: np.ndarray | None = None) -> View:
    """All of an image, and as far beyond it as some (N, 2) points `reach`."""
    size = np.array(on.shape[::-1])
    start, end = np.zeros(2), size
    if reach is not None:
        reach = np.rint(reach)
        start, end = np.minimum(reach.min(axis=0), 0), np.maximum(reach.max(axis=0) + 1, size)
    across, down = end - start
    pixel = float(max(1, across / PLATE_PX, down * max(1, on.aspect) / PLATE_PX))
    width, height = max(1, int(across / pixel)), max(1, int(down / pixel))
    x, y = (start + np.array([width, height]) * pixel / 2 - 0.5).tolist()
    ink = max(1, max(width, height * on.aspect) / 900)
    return View((name,), Mode.BLINK, (x, y), pixel, (width, height), (0, 0), ink=ink)


def _plate(project: Project, results: Results, number: int, name: str) -> Picture:
    source = results.ready(project, name)
    on, layer, reach = source.image, replace(source.layer, transform=None), None
    if source.placed and source.reference:
        rim = source.placed.accepted.to_reference(outline(source.image.shape, 16))
        if (abs(rim / source.reference.image.shape[::-1] - 0.5) <= 0.5 + FARTHEST).all():
            on, layer, reach = source.reference.image, source.layer, rim
    colours = figure(_whole(name, on, reach), [layer], project.scale(on.name), on.aspect)
    aligned = f", aligned to {on.name}" * bool(layer.transform)
    caption = f"Plate {number}. {name}: {source.image.modality}{aligned}"
    room = PAGE_MM[0], PAGE_MM[1] - 60 * (number == 1 and not project.examination.text)
    return Picture.of(f"{caption}. {_credits(source.image)}".strip(), colours, room)


def _figures(project: Project, results: Results) -> Iterator[Part]:
    pictures, left_out = [], list(project.figures)
    for name, view, layers, scale, aspect in figure_layers(project, results):
        room = min(view.width_mm or PAGE_MM[0], PAGE_MM[0]), PAGE_MM[1]
        colours = figure(replace(view, width_mm=room[0]).for_print, layers, scale, aspect)
        pictures.append(Picture.of(f"{name}. {view.caption}".strip(), colours, room))
        left_out.remove(name)
    if project.figures:
        yield from (Heading("Figures", 2), Pictures(pictures))
    if left_out:
        yield Paragraph(f"Left out, as a layer is gone or no longer aligned: {', '.join(left_out)}.", "check")


def _condition(project: Project, results: Results) -> Iterator[Part]:
    if not project.condition.marks:
        return
    found = survey(project)
    base = results.ready(project, found.image.name).layer
    view = _whole(base.name, base.image)
    paint = mapped(found, base.seen(view.grid), view.grid, view.ink)
    colours = in_true_shape(view, [paint], found.mm_per_px, base.image.aspect)
    yield Heading("Condition", 2, new_page=True)
    room = PAGE_MM[0], PAGE_MM[1] - 8 * min(len(found.totals) + 1, 10)
    yield Pictures([Picture.of(f"The condition map, on {base.name}.", colours, room)])
    headings, *rows = found.rows()
    if rows:
        yield Table(headings, rows, (0.4, 0.15, 0.15, 0.15, 0.15), [one.colour for one in found.totals])
    yield Paragraph(found.basis(), "check" * bool(found.unplaced), small=True)
    described = [*found.numbered, *(mark for mark in found.condition.marks if mark.text and not mark.label)]
    if described:
        rows = [
            [mark.label, mark.category or mark.kind, mark.on, found.figure(mark), mark.text]
            for mark in described
        ]
        yield Table(("No.", "Kind", "Drawn on", "Size", "Note"), rows, (0.07, 0.16, 0.17, 0.13, 0.47))


def _appendix(project: Project, sections: Sequence[Section]) -> Iterator[Part]:
    yield Heading("Appendix: methods and evidence", 2, new_page=True)
    first = f"The images were processed with {SOFTWARE} {__version__}; the originals were not changed."
    yield Paragraph(" ".join([first, *(section.method for section in sections)]))
    files = [
        image
        for entry in project.entries
        for image in (entry.mosaic.tiles if entry.mosaic else [entry.image])
    ]
    yield Heading("Inputs", 3)
    yield Table(
        ("File", "Modality", "Pixels", "Depth", "SHA-256"),
        list(map(_input, files)),
        (0.25, 0.13, 0.16, 0.14, 0.32),
    )
    for section in sections:
        yield from (Heading(section.title, 3), Paragraph(section.summary, section.verdict))
        yield _in_rows(list(section.pictures.items()), 2 if len(section.pictures) in (1, 2, 4) else 3)
        if section.places:
            yield Bullets(section.places)
        if section.pairs:
            yield Paragraph(
                "Matches, from the best to the worst. The reference is on the left of each pair.", small=True
            )
            yield _in_rows([(caption, np.hstack(patches)) for caption, patches in section.pairs], 3)


def _in_rows(pictures: Sequence[tuple[str, np.ndarray]], across: int) -> Pictures:
    room = PAGE_MM[0] / across - GAP_MM, PAGE_MM[1] / 2
    return Pictures([Picture.of(*each, room) for each in pictures], across)


def _credits(image: Image) -> str:
    return "; ".join(filter(None, map(image.credits.text, (ARTIST, COPYRIGHT))))


def _input(image: Image) -> list[str]:
    known, (height, width) = identify(image), image.shape
    return [
        f"{known['name']}\n{_credits(image)}".strip(),
        image.modality,
        f"{width} \N{MULTIPLICATION SIGN} {height}",
        f"{8 * image.pixels.dtype.itemsize}-bit {'colour' if is_colour(image.pixels) else 'grey'}",
        known["sha256"] or "not from a file",
    ]
