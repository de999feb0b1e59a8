"""The paper's grain stage: learn each member's grain from the texture's shearlet coefficients, and filter it out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

import numpy as np
from scipy import fft

from napari_paintreg.cradle.grain import blocks
from napari_paintreg.cradle.grain.factors import learn_separation
from napari_paintreg.cradle.grain.splits import ROWS, find_splits
from napari_paintreg.cradle.marks import Mark
from napari_paintreg.cradle.mask import marks_on
from napari_paintreg.cradle.members import Direction
from napari_paintreg.cradle.shadow.model import Shadow
from napari_paintreg.cradle.transforms.shearlets import Shearlets
from napari_paintreg.images.pixels import Pixels
from napari_paintreg.progress import Progress, in_parallel, part

SAMPLES = 5000  # feature vectors of the panel, and of each member
FEWEST_SAMPLES = 300
SAMPLED_BLOCKS = 120  # at most, spread over the X-ray
EVERY = 4  # px between the columns that may be sampled; twice that between the rows

Piece = tuple[int, bool]
"""A member's number, and whether this is its part at crossings, where a slot may have thinned it."""


@cache
def _shearlets() -> Shearlets:
    return Shearlets(blocks.SIDE)


def _pieces(shadow: Shadow, x: np.ndarray, y: np.ndarray) -> Iterator[tuple[Piece, np.ndarray]]:
    """Each piece of a member on a grid, with its cover from 0 to 1."""
    crossed = marks_on(shadow.cradle, [bar.frame for bar in shadow.bars], x, y) == Mark.CROSSING
    for number, window, u, v in shadow.near(x, y):
        bar, cover = shadow.bars[number], np.zeros(crossed.shape, np.float32)
        cover[window] = bar.strip.at(bar.cover, u, v).clip(0, 1)
        for at_crossing in (False, True):
            if (own := cover * (crossed == at_crossing)).max() > 0.5:
                yield (number, at_crossing), own


def _splits(block: np.ndarray, on_members: np.ndarray, direction: Direction) -> np.ndarray:
    if direction is Direction.HORIZONTAL:
        return _splits(block.T, on_members.T, Direction.VERTICAL).T
    rows = block.reshape(-1, ROWS, blocks.SIDE).mean(axis=1)
    return find_splits(rows, on_members[::ROWS]).repeat(ROWS, axis=0)


def learnt_grain(
    shadow: Shadow, texture: Pixels, chosen: Sequence[blocks.Corner], seed: int, progress: Progress
) -> Pixels:
    """The members' grain in some blocks of `texture`, as a picture."""
    shearlets = _shearlets()
    bands = {direction: shearlets.features(direction) for direction in Direction}
    samples = _samples(shadow, texture, chosen, bands, np.random.default_rng(seed), part(progress, 0, 0.4))
    pieces = [
        key for key in samples if isinstance(key, tuple) and shadow.bars[key[0]].frame.direction in samples
    ]
    if not pieces:
        return np.zeros(texture.shape, np.float16)
    directions = [shadow.bars[number].frame.direction for number, _ in pieces]
    means, spreads = (
        np.array([measure(samples[way], axis=0) for way in directions]) for measure in (np.mean, np.std)
    )
    spreads += 1e-12
    panel = [(samples[way] - means[chain]) / spreads[chain] for chain, way in enumerate(directions)]
    cradled = [(samples[piece] - means[chain]) / spreads[chain] for chain, piece in enumerate(pieces)]
    # The offset is a constant in each band, which no shearlet passes.
    matrices = learn_separation(panel, cradled, rng=seed, progress=part(progress, 0.4, 0.7)).matrix
    matrices = matrices * spreads[:, :, None] / spreads[:, None]

    @lru_cache(64)
    def response(piece: Piece) -> np.ndarray:
        return shearlets.response(matrices[pieces.index(piece)], bands[directions[pieces.index(piece)]])

    def grain(corner: blocks.Corner) -> np.ndarray:
        block, total = blocks.block_at(texture, corner), np.zeros((blocks.SIDE,) * 2, np.float32)
        covers = {
            piece: cover for piece, cover in _pieces(shadow, *blocks.grid_of(corner)) if piece in pieces
        }
        for way in Direction:
            if own := [piece for piece in covers if shadow.bars[piece[0]].frame.direction is way]:
                spectrum = fft.rfft2(
                    block * ~_splits(block, np.sum([covers[piece] for piece in own], axis=0) > 0.5, way)
                )
                total += sum(covers[piece] * fft.irfft2(spectrum * response(piece)) for piece in own)
        return total

    return blocks.blended(grain, chosen, texture.shape, part(progress, 0.7, 1), "Removing the grain")


def _samples(
    shadow: Shadow,
    texture: Pixels,
    chosen: Sequence[blocks.Corner],
    bands: dict[Direction, list[int]],
    rng: np.random.Generator,
    progress: Progress,
) -> dict[Piece | Direction, np.ndarray]:
    """Feature vectors of each piece and, under each direction, of the bare panel."""
    sparse = np.s_[blocks.OVERLAP // 2 : -blocks.OVERLAP // 2 : EVERY]

    rim = blocks.OVERLAP // 2 // (2 * EVERY)

    def sample(corner: blocks.Corner) -> dict[Piece | Direction, np.ndarray]:
        x, y = blocks.grid_of(corner)
        x, y, block = x[:, sparse], y[sparse][::2], blocks.block_at(texture, corner)
        features = {
            way: _shearlets().forward(block, bands[way], 2 * EVERY)[:, rim:-rim, sparse] for way in Direction
        }
        painted = shadow.cradle.paint.at(x, y)
        usable = shadow.film.on_panel(x, y) & (painted is None or painted == Mark.NONE)
        found: dict[Piece | Direction, np.ndarray] = {}
        bare = usable.copy()
        for piece, cover in _pieces(shadow, x, y):
            bare &= cover < 0.02
            found[piece] = features[shadow.bars[piece[0]].frame.direction][:, usable & (cover > 0.9)].T
        return found | {way: features[way][:, bare].T for way in Direction}

    gathered = defaultdict(list)
    some = [chosen[index] for index in rng.permutation(len(chosen))[:SAMPLED_BLOCKS]]
    for found in in_parallel(sample, some, progress, "Sampling the texture"):
        for key, rows in found.items():
            gathered[key].append(rows)
    every = {key: np.concatenate(parts) for key, parts in gathered.items()}
    return {
        key: rng.choice(rows, min(SAMPLES, len(rows)), replace=False).astype(np.float64)
        for key, rows in every.items()
        if len(rows) >= FEWEST_SAMPLES
    }
