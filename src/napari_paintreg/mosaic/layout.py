"""Decide which tiles lie where: take the surest joins first, and refuse those that contradict them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from napari_paintreg.geometry.transform import inside, outline, project
from napari_paintreg.mosaic.adjustment import Poses, adjust, upright
from napari_paintreg.mosaic.gap_search import GapSearch
from napari_paintreg.mosaic.joins import Join, assume_join, measure_join
from napari_paintreg.mosaic.neighbours import FeatureIndex
from napari_paintreg.progress import Progress, in_parallel, part
from napari_paintreg.registration.subject import Subject

SEARCH_SIDES = (448, 1000)  # px of the thumbnails; the second only for tiles that the first leaves over
DRIFT = 0.15  # of a tile's side: a loop of joins that misses by more holds a wrong one
STACKED = 0.4  # of a tile's side between two middles: such tiles must match, or one is misplaced
SAME_FRAME = 0.02  # of a tile's side: a join that moves less may rest on the camera's own dust and noise
SAME_PICTURE = 0.9  # correlation that such a join therefore needs
STRAY_PX = 4.0  # of its level: a join that the others leave further open than this is wrong
MOST_STRAYS = 30  # for which the gaps are searched; more than this belong to something else
SEARCHED_AGAIN = 60  # tiles at most, beside the strays: those with the fewest neighbours


@dataclass(eq=False)
class Group:
    """Tiles that hang together."""

    poses: Poses
    joins: list[Join]


def lay_out(
    tiles: Sequence[Subject], by_hand: Sequence[Join], loose: set[int], progress: Progress
) -> list[Group]:
    """The largest group first. Joins `by_hand` overrule all others; `loose` tiles are joined to none."""
    usable = [number for number, tile in enumerate(tiles) if not tile.blank and number not in loose]
    joins: list[Join] = []

    def grown(more: list[Join]) -> list[Group]:
        joins.extend(join for join in more if not _in_place(tiles, join) or _alike(tiles, join))
        return _grow(tiles, [*by_hand, *sorted(joins, key=lambda join: _sureness(tiles, join), reverse=True)])

    def strays() -> list[int]:
        return [number for number in usable if number not in groups[0].poses]

    def search(wanted: list[int], side: float, share: Progress) -> list[Group]:
        """Only tiles that stay outside the largest group are also tried mirrored."""
        index, asked = FeatureIndex(tiles, wanted, side, part(share, 0, 0.6)), wanted
        for mirrored, step in ((False, part(share, 0.6, 0.95)), (True, part(share, 0.95, 1))):
            known = {join.pair for join in joins}
            pairs = [
                (guess.first, guess.second, guess.matrix)
                for guess in index.guesses(asked, mirrored, part(step, 0, 0.6))
            ]
            found = grown(
                _measured(
                    tiles,
                    [pair for pair in pairs if frozenset(pair[:2]) not in known],
                    False,
                    part(step, 0.6, 1),
                )
            )
            asked = [number for number in wanted if number not in found[0].poses]
        return found

    groups = search(usable, SEARCH_SIDES[0], part(progress, 0, 0.6)) if len(usable) > 1 else grown([])
    # Without features, tiles are placed one after the other: each may be the next one's only neighbour.
    while 0 < len(strays()) <= MOST_STRAYS:
        before, groups = (
            len(strays()),
            grown(_by_texture(tiles, groups[0], strays(), part(progress, 0.6, 0.65))),
        )
        if len(strays()) == before:
            break
    if strays() and len(usable) > 1:
        ends = np.bincount([end for join in groups[0].joins for end in join.pair], minlength=len(tiles))
        wanted = strays() + sorted(set(usable) - set(strays()), key=ends.__getitem__)[:SEARCHED_AGAIN]
        groups = search(wanted, SEARCH_SIDES[1], part(progress, 0.65, 0.75))
    done = 0.75
    for group in groups:
        _perfect(tiles, group, part(progress, done, done := done + 0.25 * len(group.poses) / len(tiles)))
    return groups


def _by_texture(
    tiles: Sequence[Subject], group: Group, strays: Sequence[int], progress: Progress
) -> list[Join]:
    shapes, alone = [tile.shape for tile in tiles], len(group.poses) == 1
    poses = group.poses if alone else upright(adjust(group.poses, group.joins, shapes), shapes)
    gaps = GapSearch(tiles, poses)
    joins: list[Join] = []
    found = in_parallel(lambda number: gaps.find(tiles[number], progress), strays, progress, "Filling gaps")
    for number, pose in zip(strays, found, strict=True):
        for pair in overlapping(tiles, poses | {number: pose}, number) if pose is not None else ():
            if alone:  # there is no gap for it to fill, so the blocks must confirm it
                joins += filter(None, [measure_join(tiles, *pair, fine=True)])
            else:
                joins.append(measure_join(tiles, *pair, fine=True, least=0) or assume_join(tiles, *pair))
    return joins


def _in_place(tiles: Sequence[Subject], join: Join) -> bool:
    moved = np.linalg.norm(join.matches.reference - join.matches.moving, axis=1).mean()
    return bool(moved < SAME_FRAME * tiles[join.first].side)


def _alike(tiles: Sequence[Subject], join: Join) -> bool:
    """Whether two frames show the same picture, at a scale too coarse for dust and noise."""
    first, second = (cv2.resize(tiles[end].thumbnail(tiles[end].side / 24)[0], (24, 24)) for end in join.pair)
    return bool(cv2.matchTemplate(first, second, cv2.TM_CCOEFF_NORMED).item() > SAME_PICTURE)


def _sureness(tiles: Sequence[Subject], join: Join) -> float:
    return 0 if _in_place(tiles, join) else join.share * len(join.matches)


def _measured(
    tiles: Sequence[Subject], pairs: Iterable[tuple[int, int, np.ndarray]], fine: bool, progress: Progress
) -> list[Join]:
    found = in_parallel(
        lambda pair: measure_join(tiles, *pair, fine=fine), pairs, progress, "Measuring the joins"
    )
    return [join for join in found if join]


def _middle(tile: Subject, pose: np.ndarray) -> np.ndarray:
    return project(pose, outline(tile.shape).mean(axis=0)[None])[0]


def _grow(tiles: Sequence[Subject], joins: Sequence[Join]) -> list[Group]:
    group_of = [Group({number: np.eye(3)}, []) for number in range(len(tiles))]
    middles = np.array([_middle(tile, np.eye(3)) for tile in tiles])
    for join in joins:
        here, there = group_of[join.first], group_of[join.second]
        carry = there.poses[join.second] @ join.matrix @ np.linalg.inv(here.poses[join.first])
        if here is there:
            points = project(here.poses[join.first], join.matches.reference)
            closes = np.abs(project(carry, points) - points).max() < DRIFT * tiles[join.first].side
            if closes and all(join.pair != other.pair for other in here.joins):
                here.joins.append(join)
            continue
        if len(here.poses) > len(there.poses):
            here, there, carry = there, here, np.linalg.inv(carry)
        moved = {number: carry @ pose for number, pose in here.poses.items()}
        arriving, settled = project(carry, middles[list(moved)]), list(there.poses)
        near = np.argwhere(
            np.linalg.norm(arriving[:, None] - middles[settled], axis=2) < STACKED * tiles[join.first].side
        )
        stacked = ((list(moved)[one], settled[other]) for one, other in near[:3])
        if not join.by_hand and not all(
            {one, other} == join.pair
            or measure_join(tiles, one, other, np.linalg.inv(there.poses[other]) @ moved[one], fine=False)
            for one, other in stacked
        ):
            continue
        middles[list(moved)] = arriving
        there.poses |= moved
        there.joins += [*here.joins, join]
        for number in moved:
            group_of[number] = there
    return sorted(dict.fromkeys(group_of), key=lambda group: -len(group.poses))


def overlapping(
    tiles: Sequence[Subject], poses: Poses, only: int | None = None
) -> list[tuple[int, int, np.ndarray]]:
    """The pairs of tiles that the poses lay over one another, or over `only`, with the matrix between them."""
    numbers = list(poses)
    rims = [project(poses[number], outline(tiles[number].shape, 8)) for number in numbers]
    reach = max(np.linalg.norm(rim - rim.mean(axis=0), axis=1).max() for rim in rims)
    pairs = []
    for one, other in sorted(KDTree([rim.mean(axis=0) for rim in rims]).query_pairs(2 * reach)):
        first, second = numbers[one], numbers[other]
        if only not in (None, first, second):
            continue
        back = np.linalg.inv(poses[second])
        if (
            inside(project(back, rims[one]), tiles[second].shape).any()
            or inside(project(np.linalg.inv(poses[first]), rims[other]), tiles[first].shape).any()
        ):
            pairs.append((first, second, back @ poses[first]))
    return pairs


def _perfect(tiles: Sequence[Subject], group: Group, progress: Progress) -> None:
    """Find the joins that the features missed, measure all of them finely, and solve."""
    if not group.joins:
        return
    shapes = [tile.shape for tile in tiles]
    for fine, share in ((False, part(progress, 0, 0.15)), (True, part(progress, 0.15, 1))):
        group.poses = adjust(group.poses, group.joins, shapes)
        known = {join.pair: join for join in group.joins}
        pairs = [pair for pair in overlapping(tiles, group.poses) if fine or frozenset(pair[:2]) not in known]
        group.joins = list(
            (known | {join.pair: join for join in _measured(tiles, pairs, fine, share)}).values()
        )
    group.poses = adjust(group.poses, group.joins, shapes)
    sound = [join for join in group.joins if not _strays(join, group.poses, tiles[join.first].side)]
    if len(sound) < len(group.joins):
        group.joins, group.poses = sound, adjust(group.poses, sound, shapes)


def _strays(join: Join, poses: Poses, side: float) -> bool:
    between = np.linalg.inv(poses[join.second]) @ poses[join.first]
    misses = np.linalg.norm(project(between, join.matches.reference) - join.matches.moving, axis=1)
    return bool(join.share and np.median(misses) > max(STRAY_PX * join.step, 0.01 * side))
