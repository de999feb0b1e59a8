"""Join tiles, from finding their neighbours to the verdict on each."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace
from itertools import chain

import numpy as np

from napari_paintreg.errors import UsageError
from napari_paintreg.geometry.fitting import fit_matrix
from napari_paintreg.geometry.transform import Model, Transform, inside, outline
from napari_paintreg.images.channels import is_colour
from napari_paintreg.images.image import Image, as_image
from napari_paintreg.images.limits import LONGEST_SIDE, MOST_PIXELS
from napari_paintreg.images.usable_area import UsableArea, find_usable_area
from napari_paintreg.mosaic.adjustment import close_joins, gaps, upright
from napari_paintreg.mosaic.anchoring import anchor, frame
from napari_paintreg.mosaic.canvas import Canvas
from napari_paintreg.mosaic.joins import LEAST_SHARE, Join, measure_join
from napari_paintreg.mosaic.layout import Group, lay_out, overlapping
from napari_paintreg.mosaic.result import Mosaic, Placement, Seam
from napari_paintreg.progress import Progress, in_parallel, part, silent
from napari_paintreg.registration.alignment import SMALLEST_SIDE
from napari_paintreg.registration.blocks import Matches
from napari_paintreg.registration.hand import HandWork
from napari_paintreg.registration.result import GOOD_ERROR, Alignment, Inliers
from napari_paintreg.registration.subject import Subject
from napari_paintreg.threads import one_blas_thread
from napari_paintreg.verdict import Verdict

MOST_TILES = 2000
METHOD = "mosaic"
Measured = list[tuple[Join, np.ndarray]]
"""Joins, each with the gaps of its matches in px."""


@one_blas_thread()
def join_tiles(
    tiles: Sequence[Image | np.ndarray],
    reference: Image | np.ndarray | None = None,
    *,
    balance: bool = True,
    placements: Mapping[int, Placement] | None = None,
    areas: Mapping[int, UsableArea] | None = None,
    progress: Progress = silent,
) -> Mosaic:
    """Join overlapping tiles, given in any order and turned or mirrored in any way.

    Parameters
    ----------
    tiles : sequence of Image or (rows, columns[, channels]) arrays
    reference : Image or array, optional
        The mosaic takes its orientation and shape, at the tiles' own resolution.
    balance : bool
        Whether to even out exposure and vignetting.
    placements : dict of int to Placement, optional
        Put tiles, by their numbers from 0, where landmarks say.
    areas : dict of int to UsableArea, optional
        What is usable of some tiles. The others' rims and labels are found and left out.

    Returns
    -------
    Mosaic
        Tiles that find no place are in its `unplaced`.

    Examples
    --------
    >>> mosaic = join_tiles([read_image(path) for path in Path("plates").glob("*.tif")])
    """
    images = named_apart([as_image(tile, f"tile {number}") for number, tile in enumerate(tiles, 1)])
    reference = None if reference is None else as_image(reference, "reference")
    placements = dict(placements or {})
    check_tiles(images)
    _check_placements(images, reference, placements)
    shapes, laid = [image.shape for image in images], 0.8 if reference is None else 0.5
    corrected = dict(areas or {})
    if not corrected.keys() <= set(range(len(images))):
        raise UsageError("An area is given for a tile that there is not: they are numbered from 0.")

    def read(tile: int) -> tuple[UsableArea, Subject]:
        area = corrected.get(tile) or find_usable_area(images[tile])
        return area, Subject(images[tile], area=area)

    usable, subjects = zip(
        *in_parallel(read, range(len(images)), part(progress, 0, 0.02), "Reading the tiles"), strict=True
    )
    by_hand = [
        _hand_join(subjects, tile, place) for tile, place in placements.items() if place.on is not None
    ]
    pinned = {tile: place.landmarks for tile, place in placements.items() if place.on is None}
    groups = lay_out(subjects, by_hand, set(pinned), part(progress, 0.02, laid))
    transforms: dict[int, Transform] = {}
    anchors: dict[int, Alignment] = {}
    measured: Measured = []
    for group in groups if reference else groups[:1]:
        share = part(
            progress, laid, laid := laid + (0.4 * len(group.poses) / len(images) if reference else 0.1)
        )
        found, misses = close_joins(upright(group.poses, shapes), group.joins, shapes, part(share, 0, 0.2))
        if reference:
            anchored = anchor(reference, images, usable, found, pinned.get(min(found)), part(share, 0.2, 1))
            found = anchored.transforms
            anchors |= dict.fromkeys(found, anchored.alignment)
        transforms |= found
        measured += zip(group.joins, misses, strict=True) if found else []
    if not transforms:
        raise NothingPlaced(
            f"None of the tiles was found on {reference and reference.name}. Is it the same painting?"
        )
    transforms = dict(sorted(transforms.items()))
    middles = {
        tile: one.to_reference(outline(shapes[tile]).mean(axis=0))[0] for tile, one in transforms.items()
    }
    pixel = (
        1 / float(np.median([one.scale(middles[tile]) for tile, one in transforms.items()]))
        if reference
        else 1
    )
    grid, shape = frame(transforms, images, pixel)
    if max(shape) > LONGEST_SIDE or shape[0] * shape[1] > MOST_PIXELS:
        raise UsageError(f"The mosaic would be {shape[1]:,} x {shape[0]:,} px, which is past the limit.")
    on_mosaic = {tile: transform.regridded(grid) for tile, transform in transforms.items()}
    measured += _between_groups(subjects, on_mosaic, anchors)
    seams = tuple(
        Seam(
            join.first, join.second, gaps(join, on_mosaic)[0].mean(axis=0), float(misses.mean()), len(misses)
        )
        for join, misses in measured
        if join.share or join.by_hand
    )
    alignments = []
    for tile, image in enumerate(images):
        blank = Alignment(
            Verdict.REFUSED,
            None,
            reference.shape if reference else shape,
            image.shape,
            Model.FLEXIBLE,
            METHOD,
        )
        blank = replace(blank, reference_ppi=(reference or image).ppi)
        if tile in transforms:
            own = [(join, misses) for join, misses in measured if tile in join.pair]
            result = replace(blank, transform=(transforms if reference else on_mosaic)[tile])
            alignments.append(_judged(result, tile, own, anchors.get(tile), len(images) == 1))
        else:
            alignments.append(
                replace(blank, advice=_why_not(tile, subjects[tile], groups, images, bool(reference)))
            )
    canvas = Canvas(images, usable, on_mosaic, shape, balance, part(progress, 0.9, 1))
    return Mosaic(
        images,
        canvas,
        on_mosaic,
        tuple(alignments),
        seams,
        placements,
        balance,
        reference,
        grid,
        usable,
        frozenset(corrected),
    )


class NothingPlaced(UsageError):
    """No tile matches the reference."""


def named_apart(tiles: Sequence[Image]) -> tuple[Image, ...]:
    """Records and placements go by name: a second "1" becomes "1 (bottom)", after its folder, or is numbered."""
    named: dict[str, Image] = {}
    for number, tile in enumerate(tiles, 1):
        tags = [*([tile.path.parent.name] if tile.path else []), *range(number, number + len(tiles))]
        name = next(
            one
            for one in chain([tile.name], (f"{tile.name} ({tag})" for tag in tags))
            if one.casefold() not in named
        )
        named[name.casefold()] = tile if name == tile.name else replace(tile, name=name)
    return tuple(named.values())


def check_tiles(images: Sequence[Image]) -> None:
    if not 0 < len(images) <= MOST_TILES:
        raise UsageError(f"A mosaic takes 1 to {MOST_TILES} tiles, not {len(images)}.")
    kinds = [f"{image.pixels.dtype} {'colour' if is_colour(image.pixels) else 'grey'}" for image in images]
    usual = max(kinds, key=kinds.count)
    for image, kind in zip(images, kinds, strict=True):
        if kind != usual:
            raise UsageError(
                f"{image.path or image.name} is {kind}, but the other tiles are {usual}. Save all alike."
            )
        if min(image.shape) < SMALLEST_SIDE:
            raise UsageError(
                f"{image.path or image.name} is too small for a tile: under {SMALLEST_SIDE} px a side."
            )


def _check_placements(
    images: Sequence[Image], reference: Image | None, placements: Mapping[int, Placement]
) -> None:
    for tile, place in placements.items():
        other = reference if place.on is None else images[place.on]
        if other is None or place.on == tile:
            raise UsageError(
                f"{images[tile].name} was placed on {'itself' if other else 'a reference: give that too'}."
            )


def _hand_join(tiles: Sequence[Subject], tile: int, placement: Placement) -> Join:
    """Refined if the tiles match near where the landmarks put them."""
    assert placement.on is not None
    marks = placement.landmarks
    matrix = fit_matrix(marks.reference, marks.moving, Model.SIMILARITY)
    matches = Matches(marks.reference, marks.moving, np.full(len(marks), 3.0))
    refined = measure_join(tiles, placement.on, tile, matrix, fine=False)
    return replace(refined or Join(placement.on, tile, matrix, matches, 1, 0), by_hand=True)


def _between_groups(
    tiles: Sequence[Subject], transforms: Mapping[int, Transform], anchors: Mapping[int, Alignment]
) -> Measured:
    """The joins of tiles that met only on the reference."""
    if len(set(anchors.values())) < 2:
        return []
    pairs = overlapping(
        tiles, {tile: np.linalg.inv(transform.matrix) for tile, transform in transforms.items()}
    )
    found = (
        measure_join(tiles, *pair, fine=True) for pair in pairs if anchors[pair[0]] is not anchors[pair[1]]
    )
    return [(join, np.linalg.norm(gaps(join, transforms)[1], axis=1)) for join in found if join]


def _judged(
    result: Alignment, tile: int, joins: Measured, anchored: Alignment | None, alone: bool
) -> Alignment:
    matched = [(join, misses) for join, misses in joins if join.share]
    doubts = []
    if matched and max(misses.mean() / join.step for join, misses in matched) > GOOD_ERROR:
        doubts.append("A join does not close: detail may jump there.")
    if anchored:
        points = result.accepted.to_moving(anchored.witnesses.reference)
        own = inside(points, result.moving_shape)
        witnesses = replace(
            Inliers(*(values[own] for values in astuple(anchored.witnesses))), moving=points[own]
        )
        doubts += [anchored.advice] * (anchored.verdict is not Verdict.GOOD)
        result = replace(
            result, witnesses=witnesses, hand=HandWork(anchored.hand.landmarks), coverage=anchored.coverage
        )
    elif matched:
        points = np.concatenate(
            [join.matches.reference if join.first == tile else join.matches.moving for join, _ in matched]
        )
        errors = np.concatenate([misses for _, misses in matched])
        reach = np.full(len(errors), 0.05 * min(result.moving_shape))
        witnesses = Inliers(result.accepted.to_reference(points), points, errors, reach, np.ones(len(errors)))
        result = replace(
            result, witnesses=witnesses, coverage=float(np.mean([join.share for join, _ in matched]))
        )
    if not anchored and not alone and not any(join.share >= LEAST_SHARE for join, _ in matched):
        doubts.append(
            "It rests on landmarks alone."
            if any(join.by_hand for join, _ in joins)
            else "It shares little detail with other tiles."
        )
    carried = ["It shows too little of the reference, so its neighbours carry it."] * bool(
        anchored and matched and not result.witnesses
    )
    return result.doubted(doubts, carried)


def _why_not(
    tile: int, subject: Subject, groups: Sequence[Group], images: Sequence[Image], anchored: bool
) -> str:
    others = [
        images[other].name
        for group in groups
        if tile in group.poses
        for other in group.poses
        if other != tile
    ]
    rest = "the reference" if anchored else "the rest"
    cause = (
        f"It joins {', '.join(others[:5])}, but not {rest}."
        if others
        else f"It matches no other tile{', nor the reference' * anchored}."
    )
    return f"{'It is blank.' if subject.blank else cause} Place it with landmarks in the Mosaic panel."
