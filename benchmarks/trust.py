"""How often is a wrong alignment called good? `python -m benchmarks.trust [REFERENCE MOVING OTHER]`.

Hard pairs are made from simulated paintings, or from two modalities of your painting and a picture of another.
"""

import argparse
from collections import Counter

import cv2
import numpy as np

from napari_paintreg import align, make_sample, read_image
from napari_paintreg.images.channels import display_range, to_grey
from napari_paintreg.images.pyramid import thumbnail
from tests.hard_pairs import FAR, KINDS, hard_pair

SIDE = 1200  # px
WRONG = 0.03  # of the detailed area


def unit(picture):
    low, high = display_range(picture)
    return ((picture - low) / (high - low)).astype(np.float32)


def sources(files, seed):
    """Each is a reference, another modality on its grid, and another painting."""
    if files:
        reference, moving, other = map(read_image, files)
        images = reference, align(reference, moving).apply(moving), other
        return [[unit(thumbnail(image.grey, max(1, max(image.shape) / SIDE))) for image in images]]
    panels = [make_sample((SIDE, SIDE * 4 // 5), rng=2 * seed + number).panel for number in range(2)]
    return [
        [
            unit(to_grey(one))
            for one in (panel.visible, layer, cv2.rotate(other.infrared, cv2.ROTATE_90_CLOCKWISE))
        ]
        for panel, other in (panels, panels[::-1])
        for layer in (panel.infrared, panel.xray, panel.ultraviolet)
    ]


def trial(kind, number, pictures, seed):
    """The pair, its alignment, the share of its detail that is misplaced, and of that which the map shows blue."""
    rng = np.random.default_rng([seed, KINDS.index(kind), number])
    pair = hard_pair(kind, *pictures[number % len(pictures)], rng)
    result = align(pair.reference, pair.moving)
    if result.transform is None:
        return pair, result, 0.0, 0.0
    points, misses = pair.misses(result.transform)
    found = result.error_map
    cells = np.rint((result.transform.to_reference(points) - found.centres[0, 0]) / found.cell).astype(int)
    shown = found.errors[tuple(cells.clip(0, np.array(found.errors.shape[::-1]) - 1).T[::-1])]
    return pair, result, np.mean(misses > FAR), np.mean((misses > FAR) & (shown < result.error_scale / 4))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--each", type=int, default=28, help="pairs of each kind")
    parser.add_argument("--kinds", nargs="+", default=KINDS, choices=KINDS)
    options = parser.parse_args()
    pictures, total = sources(options.files, options.seed), Counter()
    columns = "good", "check", "refused", "right", "wrong but good"
    print(f"{'':10}", *columns, "worst good", "worst blue", sep="  ")
    for kind in options.kinds:
        counts, worst, bluest = Counter(), 0, 0
        for number in range(options.each):
            _, result, wrong, blue = trial(kind, number, pictures, options.seed)
            good = result.verdict == "good"
            counts.update({str(result.verdict): 1, "right": int(bool(result.transform) and wrong <= WRONG)})
            counts["wrong but good"] += int(good and wrong > WRONG)
            worst, bluest = max(worst, wrong * good), max(bluest, blue)
        cells = (f"{counts[name]:{len(name)}}" for name in columns)
        print(f"{kind:10}", *cells, f"{worst:10.1%}", f"{bluest:10.1%}", sep="  ", flush=True)
        total += counts
    print(f"{'all':10}", *(f"{total[name]:{len(name)}}" for name in columns), sep="  ")


if __name__ == "__main__":
    main()
