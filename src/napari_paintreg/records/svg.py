"""Write lines as SVG, in the pixels of the picture that they lie on."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np

from napari_paintreg.images.atomic import atomic_file
from napari_paintreg.images.writer import SOFTWARE

LINES_A_PATH = 2000  # drawing programs slow down on longer paths


def carried(lines: Sequence[np.ndarray], carry: Callable[[np.ndarray], np.ndarray]) -> list[np.ndarray]:
    """Polylines in other coordinates, to which `carry` takes (N, 2) points."""
    if not lines:
        return []
    moved = np.split(carry(np.concatenate(lines)), np.cumsum([len(line) for line in lines])[:-1])
    return [line for line in moved if np.isfinite(line).all()]


def printable(text: str) -> str:
    """Without the characters that XML cannot hold. Lines and tabs are kept."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "", text)


def opening(shape: tuple[int, int], title: str, mm_per_px: float | None, aspect: float) -> str:
    """The start of a drawing in (x, y) of a picture of `shape`. Given `mm_per_px`, it has its true size."""
    height, width = shape
    size = f'width="{width}" height="{height}"'
    if mm_per_px:
        size = f'width="{width * mm_per_px:.6g}mm" height="{height * mm_per_px * aspect:.6g}mm"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="-0.5 -0.5 {width} {height}" '
        f'preserveAspectRatio="none">\n<desc>{SOFTWARE}</desc>\n<title>{escape(printable(title))}</title>\n'
    )


def path_data(line: np.ndarray) -> str:
    return "M" + " ".join(map("{:.1f}".format, line.ravel().tolist()))


def write_lines(
    path: Path,
    lines: Sequence[np.ndarray],
    shape: tuple[int, int],
    title: str,
    colour: tuple[int, int, int],
    mm_per_px: float | None = None,
    aspect: float = 1,
) -> None:
    """`lines` are (N, 2) in (x, y) of a picture of `shape`."""
    group = (
        f'<g fill="none" stroke="#{bytes(colour).hex()}" stroke-linecap="round" stroke-linejoin="round">\n'
    )
    with atomic_file(path) as file:
        file.write((opening(shape, title, mm_per_px, aspect) + group).encode())
        for start in range(0, len(lines), LINES_A_PATH):
            steps = map(path_data, lines[start : start + LINES_A_PATH])
            file.write(f'<path d="{"".join(steps)}"/>\n'.encode())
        file.write(b"</g>\n</svg>\n")
