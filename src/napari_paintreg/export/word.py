"""Lay a report out as a Word file, in Word's own styles, so that it can be edited."""

import io
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import docx
from docx.oxml import OxmlElement
from docx.shared import Mm, Pt, RGBColor

from napari_paintreg.export.document import PAGE_MM, Bullets, Heading, Paragraph, Part, Pictures, Table
from napari_paintreg.images.atomic import atomic_file
from napari_paintreg.images.writer import SOFTWARE
from napari_paintreg.records.svg import printable

A4_MM, MARGIN_MM = (210, 297), 20


def write_word(path: Path, parts: Sequence[Part], author: str) -> None:
    document = docx.Document()
    page = document.sections[0]
    page.page_width, page.page_height = map(Mm, A4_MM)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(MARGIN_MM)
    document.styles["Normal"].font.name, document.styles["Normal"].font.size = "Calibri", Pt(10.5)
    about = document.core_properties
    about.author, about.comments, about.last_modified_by = printable(author)[:255], "", ""
    for one in parts:
        _add(document, one)
    document.save(packed := io.BytesIO())
    with atomic_file(path) as file, zipfile.ZipFile(packed) as source, zipfile.ZipFile(file, "w") as target:
        target.comment = SOFTWARE.encode()
        for name in source.namelist():  # without the time of day, so that the same report is the same file
            target.writestr(zipfile.ZipInfo(name), source.read(name), zipfile.ZIP_DEFLATED, 1)


def _add(document: Any, part: Part) -> None:
    match part:
        case Heading(text, level, new_page):
            document.add_heading(printable(text), level - 1).paragraph_format.page_break_before = new_page
        case Paragraph(text, verdict, small):
            after_heading = document.paragraphs[-1].style.name == "Heading 2"
            paragraph = document.add_paragraph()
            paragraph.paragraph_format.keep_with_next = after_heading
            run = paragraph.add_run(printable(text))
            run.bold, run.font.size = verdict in ("check", "refused"), Pt(9) if small else None
        case Bullets(items):
            for item in items:
                document.add_paragraph(printable(item), "List Bullet")
        case Table():
            _add_table(document, part)
        case Pictures():
            _add_pictures(document, part)


def _add_table(document: Any, part: Table) -> None:
    table = document.add_table(0, len(part.widths), "Table Grid")
    table.autofit = False
    for column, width in zip(table.columns, part.widths, strict=True):
        column.width = Mm(width * PAGE_MM[0])
    for number, row in enumerate([part.headings, *part.rows], -1):
        for index, (cell, text) in enumerate(zip(table.add_row().cells if row else (), row, strict=True)):
            if part.colours and number >= 0 and not index:
                swatch = cell.paragraphs[0].add_run("\N{BLACK SQUARE} ")
                swatch.font.color.rgb = RGBColor.from_string(part.colours[number][1:])
            run = cell.paragraphs[0].add_run(printable(text))
            run.bold, run.font.size = number < 0, Pt(9.5)
    document.add_paragraph().paragraph_format.space_after = 0


def _add_pictures(document: Any, part: Pictures) -> None:
    for number, picture in enumerate(part.pictures):
        if part.across > 1 and not number % part.across:
            row = document.add_table(1, part.across).rows[0]
            row._tr.get_or_add_trPr().append(OxmlElement("w:cantSplit"))
        place = row.cells[number % part.across] if part.across > 1 else document
        paragraph = place.paragraphs[0] if part.across > 1 else place.add_paragraph()
        paragraph.paragraph_format.keep_with_next, paragraph.paragraph_format.space_after = (
            part.across == 1,
            Pt(2),
        )
        paragraph.add_run().add_picture(io.BytesIO(picture.jpeg), Mm(picture.width_mm))
        place.add_paragraph(printable(picture.caption), "Caption")
