"""Write web pages from the templates beside this file. Whatever is put into them stays text."""

import base64
from pathlib import Path

import jinja2

from napari_paintreg.images.atomic import atomic_file
from napari_paintreg.images.writer import SOFTWARE


def embedded(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()


def write_page(path: Path, template: str, **values: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"embedded": embedded, "kind": lambda part: type(part).__name__}
    page = environment.get_template(template).render(software=SOFTWARE, **values)
    with atomic_file(path) as file:
        file.write(page.encode(errors="replace"))
