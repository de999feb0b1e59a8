"""The report: one HTML file, with its pictures inside, that says what was done and shows the evidence."""

import base64
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

from napari_paintreg import __version__
from napari_paintreg.casebook.cradles import GRAIN_WORDS
from napari_paintreg.casebook.project import Entry, Project
from napari_paintreg.casebook.records import identify
from napari_paintreg.cradle.removal import Removal
from napari_paintreg.cradle.review import Finding, doubts_of
from napari_paintreg.craquelure.cracks import Cracks
from napari_paintreg.craquelure.layers import ALL_LAYERS
from napari_paintreg.craquelure.pattern import Pattern
from napari_paintreg.geometry.patches import patch_picture
from napari_paintreg.geometry.transform import Model, Transform, scaling
from napari_paintreg.images.atomic import atomic_file
from napari_paintreg.images.channels import is_colour
from napari_paintreg.images.credits import ARTIST, COPYRIGHT
from napari_paintreg.images.image import Image
from napari_paintreg.images.writer import SOFTWARE
from napari_paintreg.mosaic import assembly
from napari_paintreg.progress import Progress, in_parallel
from napari_paintreg.registration.places import places_of
from napari_paintreg.registration.result import Alignment
from napari_paintreg.verdict import Verdict
from napari_paintreg.viewing.comparison import Mode, View, figure
from napari_paintreg.viewing.crack_pictures import CRACK_COLOUR, pattern_picture
from napari_paintreg.viewing.error_picture import error_picture
from napari_paintreg.viewing.plates import Aligned, Grid, Look

SIDE = 900  # px of a picture
PATCH, PATCHES = 110, 6  # px, and how many: from the best match to the worst
_AGAIN = "The mosaic was resampled a second time to lie on the reference's grid."
Section = dict[str, Any]


def write_report(
    path: Path,
    project: Project,
    removals: Mapping[str, tuple[Removal, Image]],
    cracks: Mapping[str, tuple[Cracks, Pattern]],
    progress: Progress,
) -> None:
    """`removals` holds, by the X-ray's name, its removal and the result."""
    looks = {entry.image.name: entry.look for entry in project.entries}
    steps = [partial(_mosaic, entry) for entry in project.entries if entry.mosaic]
    steps += [
        partial(_alignment, project, entry)
        for entry in project.entries
        if project.reference in entry.alignments
    ]
    steps += [partial(_cradle, project[name], *removal) for name, removal in removals.items()]
    steps += [
        partial(_candidates, entry)
        for entry in project.entries
        if entry.cradle and entry.cradle.cradle.candidates and entry.image.name not in removals
    ]
    steps += [
        partial(_cracks, looks.get(name.removesuffix(ALL_LAYERS), Look()), *found)
        for name, found in cracks.items()
    ]
    sections = list(in_parallel(lambda step: step(), steps, progress, "Writing the report"))
    template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(
        Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    )
    files = [
        image
        for entry in project.entries
        for image in (entry.mosaic.tiles if entry.mosaic else [entry.image])
    ]
    methods = " ".join(
        [f"The images were processed with {SOFTWARE} {__version__}; the originals were not changed."]
        + [section["method"] for section in sections]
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


def _input(image: Image) -> Section:
    kind = f"{8 * image.pixels.dtype.itemsize}-bit {'colour' if is_colour(image.pixels) else 'grey'}"
    credits = "; ".join(filter(None, map(image.credits.text, (ARTIST, COPYRIGHT))))
    return identify(image) | {"kind": kind, "credits": credits}


def _embedded(colours: np.ndarray) -> str:
    packed = cv2.imencode(".jpg", colours[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
    return "data:image/jpeg;base64," + base64.b64encode(packed.tobytes()).decode()


def _whole(shape: tuple[int, int]) -> Grid:
    pixel = max(1.0, max(shape) / SIDE)
    return Grid((max(1, int(shape[0] / pixel)), max(1, int(shape[1] / pixel))), pixel)


def _overview(image: Image, limits: tuple[float, float] | None = None) -> np.ndarray:
    return Aligned(image, look=Look(limits)).seen(_whole(image.shape))


def _tinted(picture: np.ndarray, colours: np.ndarray, cover: np.ndarray) -> np.ndarray:
    return (picture + (colours - picture.astype(np.float32)) * cover[..., None]).astype(np.uint8)


def _section(
    title: str, summary: str, method: str, pictures: Mapping[str, np.ndarray], verdict: str = ""
) -> Section:
    shown = {caption: _embedded(picture) for caption, picture in pictures.items()}
    return {
        "title": title,
        "summary": summary,
        "method": method,
        "pictures": shown,
        "verdict": verdict,
        "pairs": [],
        "places": [],
    }


def _alignment(project: Project, entry: Entry) -> Section:
    reference = project[project.reference or ""]
    result, base, scale = (
        entry.alignments[reference.image.name],
        Aligned(reference.image, look=reference.look),
        reference.mm_per_px,
    )
    title, names = f"{entry.image.name} on {base.name}", (base.name, entry.image.name)
    if result.transform is None:
        return _section(title, result.describe(), f"“{names[1]}” could not be aligned.", {}, result.verdict)
    grid = _whole(base.image.shape)
    size = grid.shape[1], grid.shape[0]
    whole = View(
        names,
        Mode.CHECKERBOARD,
        (size[0] * grid.pixel / 2 - 0.5, size[1] * grid.pixel / 2 - 0.5),
        grid.pixel,
        size,
        (0, 0),
        SIDE // 8,
        ink=1.5,
    )
    unaligned = Aligned(
        entry.image, Transform(scaling(entry.image.shape[1] / base.image.shape[1])), entry.look
    )
    pictures = {
        "Before: only scaled to the same width": figure(whole, [base, unaligned], scale),
        "After": figure(whole, [base, Aligned(entry.image, result.transform, entry.look)], scale),
        "Local error": error_picture(base.image, result),
    }
    section = _section(
        title,
        result.describe(scale),
        _how_aligned(result, *names, scale, bool(entry.mosaic)),
        pictures,
        result.verdict,
    )
    found = result.witnesses
    order = np.argsort(found.errors)
    for index in dict.fromkeys(
        order[np.linspace(0, len(order) - 1, PATCHES).astype(int)] if len(order) else ()
    ):
        place, side = found.reference[index], PATCH * result.error_scale / 2
        sides = (base.image, Transform(np.eye(3))), (entry.image, result.transform)
        patches = [
            _embedded(patch_picture(image, transform, place, side, 2 * PATCH)) for image, transform in sides
        ]
        section["pairs"].append(
            {"patches": patches, "caption": f"{found.errors[index]:.2f} px at {place[0]:.0f}, {place[1]:.0f}"}
        )
    section["places"] = [f"{place.title}: {place.figure}" for place in places_of(result, scale)]
    return section


def _how_aligned(
    result: Alignment, reference: str, moving: str, mm_per_px: float | None, joined: bool
) -> str:
    model = (
        "a homography with a smooth local correction"
        if result.accepted.field
        else f"a {Model.HOMOGRAPHY if result.model is Model.FLEXIBLE else result.model} transform".replace(
            "a affine", "an affine"
        )
    )
    if result.in_pieces:
        model = (
            f"a homography with a smooth local correction for each of its {len(result.accepted.parts)} pieces"
        )
    if result.method == "landmarks":
        source = f"{len(result.hand.landmarks or ())} landmarks placed by hand"
    else:
        source = f"{len(result.witnesses)} automatic matches" + ", with landmarks placed by hand" * bool(
            result.hand.landmarks
        )
    if result.hand.seams or len(result.hand.joins) or result.hand.corrections:
        source += ", with regions corrected by hand"
    error = "Its error could not be measured."
    if result.error_px is not None:
        millimetres = f" ({result.error_px * mm_per_px:.2g} mm)" if mm_per_px else ""
        error = (
            f"Points held out of the fit were missed by {result.error_px:.2f} px{millimetres} on average, "
        )
        error += f"and 95% of them by under {result.error_95_px:.2f} px."
    if result.method == assembly.METHOD:
        return f"The tiles of “{moving}” were anchored to “{reference}” by {source}. {_AGAIN} {error}"
    resampling = f". {_AGAIN}" if joined else ", and resampled once."
    return f"The image “{moving}” was aligned to “{reference}” by {model}, fitted to {source}{resampling} {error}"


def _cradle(entry: Entry, removal: Removal, bare: Image) -> Section:
    cradle, name = removal.cradle, entry.image.name
    step = 2 ** max(0, entry.image.pyramid.index_within(2 * SIDE))
    both = (*Aligned(entry.image).limits, *Aligned(bare).limits)
    pictures = {
        "Before": _overview(entry.image, (min(both), max(both))),
        "After": _overview(bare, (min(both), max(both))),
        "What was removed, with its contrast raised": _overview(
            Image(removal.removed(step, bare.pyramid.level(step.bit_length() - 1))[:, :])
        ),
    }
    method = (
        f"In “{name}”, the cradle was located{' and corrected by hand' * cradle.by_hand}, "
        f"and its shadow was estimated and subtracted; {GRAIN_WORDS[removal.method]}. "
        "The result is an interpretation, and what was removed is kept with it."
    )
    if removal.review.findings:
        pictures["The places to check"] = _numbered(
            pictures["After"], removal.review.findings, entry.image.shape
        )
    section = _section(bare.name, cradle.describe(), method, pictures, removal.verdict)
    return section | {"places": [f"{number}. {one}" for number, one in enumerate(removal.review.findings, 1)]}


def _candidates(entry: Entry) -> Section:
    """For an X-ray from which nothing was removed, as its bars may be paint."""
    assert entry.cradle is not None
    findings = doubts_of(entry.cradle.cradle)
    pictures = {"The places to check": _numbered(_overview(entry.image), findings, entry.image.shape)}
    method = f"No cradle was removed from “{entry.image.name}”."
    section = _section(f"Bars in {entry.image.name}", "Nothing was removed.", method, pictures, Verdict.CHECK)
    return section | {"places": [f"{number}. {one}" for number, one in enumerate(findings, 1)]}


def _numbered(picture: np.ndarray, findings: Sequence[Finding], shape: tuple[int, int]) -> np.ndarray:
    marked, colour = picture.copy(), (255, 79, 216)
    for number, finding in enumerate(findings, 1):
        x, y = np.rint(np.divide(finding.place, _whole(shape).pixel)).astype(int).tolist()
        cv2.circle(marked, (x, y), 16, colour, 2, cv2.LINE_AA)
        cv2.putText(marked, str(number), (x - 5 * len(str(number)), y + 5), 0, 0.5, colour, 1, cv2.LINE_AA)
    return marked


def _cracks(look: Look, cracks: Cracks, pattern: Pattern) -> Section:
    mask, name = Image(cracks.mask), cracks.image.name
    height, width = mask.shape
    middle = Grid(
        (min(height, SIDE), min(width, SIDE)), 1, (max(0, width - SIDE) // 2, max(0, height - SIDE) // 2)
    )
    pictures = {
        caption: _tinted(
            Aligned(cracks.image, look=look).seen(grid),
            np.array(CRACK_COLOUR),
            Aligned(mask, look=Look((0, 255))).seen(grid)[..., 0] / 255,
        )
        for caption, grid in (("The whole", _whole(mask.shape)), ("The middle, pixel for pixel", middle))
    }
    pictures["The directions of the cracks, and their density"] = pattern_picture(pattern, SIDE // 2)
    method = f"The craquelure of “{name}” was marked by a neural network trained on simulated cracks"
    method += ", and corrected by hand" * bool(cracks.paint.tiles)
    method += ", with those corrections carried to like lines elsewhere." if cracks.lesson else "."
    summary = f"{cracks.share():.1%} of the area is cracked, at a threshold of {cracks.threshold:g}."
    if cracks.layers:
        names = ", ".join(f"“{layer.name}”" for layer in cracks.layers)
        method = f"The cracks of {names} were combined, leaving out lines that only the infrared shows."
        summary = f"{cracks.share():.1%} of the area is cracked."
    return _section(f"Cracks in {name}", f"{summary} {pattern.describe()}", method, pictures)


def _mosaic(entry: Entry) -> Section:
    mosaic = entry.mosaic
    assert mosaic is not None
    picture = _overview(entry.image)
    outlines = [
        np.rint(mosaic.outline(tile) / _whole(entry.image.shape).pixel).astype(np.int32)
        for tile in mosaic.transforms
    ]
    pictures = {
        "The mosaic": picture,
        "Its tiles": cv2.polylines(picture.copy(), outlines, True, (0, 220, 255), 1, cv2.LINE_AA),
    }
    method = (
        f"The image “{entry.image.name}” was joined from {len(mosaic.transforms)} overlapping tiles"
        + (f", anchored to “{mosaic.reference.name}”" if mosaic.reference else "")
        + ", with their exposure and vignetting balanced" * mosaic.balanced
    )
    if any(not area.is_whole for area in mosaic.areas):
        method += "; rims and labels were used only where no other tile shows the painting"
    return _section(entry.image.name, mosaic.describe(), f"{method}.", pictures)
