"""Write a condition map as tables, as SVG and as W3C Web Annotations."""

import json
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote
from uuid import NAMESPACE_URL, uuid5
from xml.sax.saxutils import escape, quoteattr

import shapely

from napari_paintreg.condition.marks import CLOSED, Kind, Mark
from napari_paintreg.condition.survey import Survey
from napari_paintreg.images.atomic import atomic_file
from napari_paintreg.images.writer import SOFTWARE
from napari_paintreg.records.record import Record, identify
from napari_paintreg.records.svg import opening, path_data, printable
from napari_paintreg.records.tables import write_table


def write_totals(path: Path, survey: Survey) -> None:
    area, length = (unit.replace("²", "2") for unit in survey.units)
    columns = "category", "colour", "count", f"area_{area}", "percent", f"length_{length}", "basis"
    rows = (
        (
            one.category,
            one.colour,
            one.count,
            *(round(value, 5) for value in (one.area, one.percent, one.length)),
            survey.basis(),
        )
        for one in survey.totals
    )
    write_table(path, columns, rows)


def write_marks(path: Path, survey: Survey) -> None:
    """A row for each mark. Its x and y are a point on it, on the survey's image."""

    def row(mark: Mark) -> tuple[object, ...]:
        placed, (size, unit) = survey.marks.get(mark), survey.measure(mark) or (None, "")
        spot = (
            shapely.get_coordinates(placed.shape.representative_point()).round(1).tolist() if placed else []
        )
        x, y = spot[0] if spot else (None, None)
        return mark.label, mark.kind, mark.category, mark.on, x, y, size and round(size, 4), unit, mark.text

    columns = "mark", "kind", "category", "drawn_on", "x", "y", "size", "unit", "text"
    write_table(path, columns, map(row, survey.condition.marks))


def outline_data(mark: Mark, shift: float = 0) -> str:
    """As the `d` of an SVG path."""
    closed = mark.kind in CLOSED
    parts = shapely.get_parts(mark.shape.boundary if closed else mark.shape)
    return "".join(path_data(shapely.get_coordinates(one) + shift) + "Z" * closed for one in parts)


def write_svg(path: Path, survey: Survey) -> None:
    """A group for each category, one for the numbered marks, and one for the legend."""
    image = survey.image
    size = max(image.shape) / 70

    def elements() -> Iterator[str]:
        yield opening(image.shape, f"Condition map on {image.name}", survey.mm_per_px, image.aspect)
        for name, colour in [*((one.category, one.colour) for one in survey.totals), (None, "#000000")]:
            yield (
                f'<g id={quoteattr(printable(name or "notes and measurements"))} fill="{colour}" stroke="{colour}" '
                f'stroke-width="{size / 14:.3g}" fill-rule="evenodd" font-family="sans-serif" font-size="{size:.3g}">'
            )
            for mark in survey.of_category(name):
                title, (x, y) = (
                    f"<title>{escape(printable(mark.text))}</title>" * bool(mark.text),
                    mark.points[0],
                )
                look = 'fill-opacity="0.6" stroke="none"' if mark.kind is Kind.AREA else 'fill="none"'
                if len(mark.points) > 1:
                    yield f'<path {look} d="{outline_data(mark)}">{title}</path>'
                if mark.label:
                    yield f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{size / 4:.3g}" stroke="#fff">{title}</circle>'
                    yield f'<text x="{x + size / 2:.1f}" y="{y:.1f}" stroke="none">{mark.label}</text>'
            yield "</g>"
        yield f'<g id="legend" font-family="sans-serif" font-size="{size:.3g}">'
        for number, one in enumerate(survey.totals):
            top = size * (1 + 1.5 * number)
            yield f'<rect x="{size:.1f}" y="{top:.1f}" width="{size:.1f}" height="{size:.1f}" fill="{one.colour}"/>'
            yield f'<text x="{2.5 * size:.1f}" y="{top + 0.85 * size:.1f}">{escape(printable(one.category))}</text>'
        yield "</g>\n</svg>\n"

    with atomic_file(path) as file:
        file.write("\n".join(elements()).encode())


def write_annotations(path: Path, survey: Survey) -> None:
    """One AnnotationPage. Its selectors count from the corner of the image, as the standard's do."""
    source = identify(survey.image)
    name = f"{source['sha256'] or source['fingerprint']}/"

    def body(value: str, purpose: str) -> Record:
        return {"type": "TextualBody", "value": value, "format": "text/plain", "purpose": purpose}

    def annotation(kept: Mark, mark: Mark) -> Record:
        x, y = mark.points[0] + 0.5
        shape = f'<path fill-rule="evenodd" d="{outline_data(mark, 0.5)}"/>'
        shape = shape if len(mark.points) > 1 else f'<circle cx="{x:.1f}" cy="{y:.1f}" r="1"/>'
        said = {
            "tagging": mark.category or mark.kind,
            "identifying": mark.label,
            "describing": survey.figure(kept),
            "commenting": mark.text,
        }
        selector = {"type": "SvgSelector", "value": f'<svg xmlns="http://www.w3.org/2000/svg">{shape}</svg>'}
        target = {
            "type": "SpecificResource",
            "source": quote(source["name"], errors="replace"),
            "selector": selector,
        }
        return {
            "id": uuid5(NAMESPACE_URL, f"{name}{shape}{said!a}").urn,
            "type": "Annotation",
            "motivation": "classifying" if mark.category else "commenting",
            "stylesheet": {"type": "CssStylesheet", "value": f".mark {{ color: {survey.colour(mark)}; }}"},
            "body": [body(value, purpose) for purpose, value in said.items() if value],
            "target": target | {"styleClass": "mark"},
        }

    page = {
        "@context": "http://www.w3.org/ns/anno.jsonld",
        "id": uuid5(NAMESPACE_URL, name).urn,
        "type": "AnnotationPage",
        "generator": {"type": "Software", "name": SOFTWARE},
        "items": [annotation(*each) for each in survey.marks.items()],
    }
    with atomic_file(path) as file:
        file.write(json.dumps(page).encode())
