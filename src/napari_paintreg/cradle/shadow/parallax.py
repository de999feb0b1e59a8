"""Find where a member steps aside. The cradle lies behind the paint, so it jumps at the seam between two plates."""

import numpy as np

LEAST_PX = 1.3  # a smaller step is followed as a bend
ALIKE = 0.7  # correlation of an edge's profiles before and after, once the step is taken out
DISAGREEMENT = 0.6  # between the two edges' steps, as a share: wood is rigid, and paint only fools one
APART = 2.5  # spans between the places where one seam crosses the two edges
Step = tuple[float, float, float]  # the stretches before and after it, and its size in columns


def find_steps(rises: list[np.ndarray], weights: list[np.ndarray], span: int) -> np.ndarray:
    """(2, stretches): the offset of each edge, in columns, that its steps add up to; zero on average.

    `rises` are the slopes across the two edges, (stretches, columns). `span` stretches on either side of a
    place are compared; those without weight, as at crossings, are passed over.
    """
    offsets, along = np.zeros((2, len(rises[0]))), np.arange(len(rises[0]))
    firsts, seconds = (
        _steps(rise, np.flatnonzero(weight), span) for rise, weight in zip(rises, weights, strict=True)
    )
    for first in firsts:
        for second in seconds:
            size = (first[2] + second[2]) / 2
            near = max(first[0] - second[1], second[0] - first[1]) < APART * span
            if near and abs(first[2] - second[2]) < DISAGREEMENT * abs(size):
                offsets += [size * np.interp(along, step[:2], (0, 1)) for step in (first, second)]
                seconds.remove(second)
                break
    return offsets - offsets.mean(axis=1, keepdims=True)


def _steps(rise: np.ndarray, rows: np.ndarray, span: int) -> list[Step]:
    """Those of one edge, the plainest first."""
    if len(rows) < 3 * span:
        return []
    rise = rise[rows]
    shifts, likeness, gains = _compare(rise, span)
    middles = np.convolve(rows, np.ones(span) / span, "valid")
    distances = middles[span:] - middles[:-span]
    shifts -= np.median(shifts / distances) * distances  # what the edge's tilt accounts for
    evidence, steps = gains * ((np.abs(shifts) >= LEAST_PX) & (likeness > ALIKE)), []
    while evidence[best := int(evidence.argmax())] > 0:
        last = best + _split(rise[best : best + 2 * span])
        centred = int(np.clip(last + 1 - span, 0, len(shifts) - 1))
        steps += [(rows[last], rows[last + 1], shifts[centred])] * int(abs(shifts[centred]) >= LEAST_PX)
        evidence[max(0, min(best, centred) - span) : max(best, centred) + span + 1] = 0
    return steps


def _compare(rise: np.ndarray, span: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each run of two spans: the shift from the first's profile to the second's, how alike they then are,
    and by how much that beats no shift."""
    sums = np.cumsum(np.pad(rise, ((1, 0), (0, 0))), axis=0)
    profiles = (sums[span:] - sums[:-span]).clip(0) ** 2
    profiles /= np.linalg.norm(profiles, axis=1, keepdims=True) + 1e-20
    width = rise.shape[1]
    spectra = np.fft.rfft(profiles, 2 * width)
    scores = np.roll(np.fft.irfft(spectra[span:] * spectra[:-span].conj()), width // 2, axis=1)[:, :width]
    best, each = scores.argmax(axis=1).clip(1, width - 2), np.arange(len(scores))
    before, peak, after = (scores[each, best + step] for step in (-1, 0, 1))
    fraction = (after - before) / np.maximum(2 * (2 * peak - before - after), 1e-9)
    return best + fraction.clip(-1, 1) - width // 2, peak, peak - scores[:, width // 2]


def _split(rise: np.ndarray) -> int:
    """The last stretch that is more like those before it than those after."""
    rise = rise.clip(0) / (np.linalg.norm(rise.clip(0), axis=1, keepdims=True) + 1e-20)
    split = len(rise) // 2
    for _ in range(3):
        first, last = rise[: split + 1].mean(axis=0), rise[split + 1 :].mean(axis=0)
        split = int(np.cumsum((rise - (first + last) / 2) @ (first - last))[:-1].argmax())
    return split
