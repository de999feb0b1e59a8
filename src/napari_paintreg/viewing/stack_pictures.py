"""Pictures of a stack: a band, a composite of three, and spectra."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from napari_paintreg.errors import UsageError
from napari_paintreg.images.channels import as_type, for_opencv, holds_data, with_alpha
from napari_paintreg.images.hot_pixels import without_hot_pixels
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import Computed, converted
from napari_paintreg.images.stack import Stack
from napari_paintreg.viewing.layers import Aligned

MOST_BARS = 24  # bands without wavelengths, up to which each is named


def bands_image(scan: Image, bands: Sequence[str]) -> Image:
    """One band as it was measured; or three as red, green and blue, each stretched to its own range. Lazy."""
    if (stack := scan.bands) is None or len(bands) not in (1, 3):
        raise UsageError(
            f"Choose one band of a stack, or three. {scan.name} has {len(stack.names) if stack else 'none'}."
        )
    planes = [
        stack.band(one) if stack.no_data is None else converted(stack.band(one), stack.measured)
        for one in bands
    ]
    limits = [Aligned(Image(without_hot_pixels(converted(plane, stack.measured)))).limits for plane in planes]
    if len(bands) == 1:
        return replace(scan.derived(planes[0]), modality=scan.modality, shown=limits[0])

    def read(rows: slice, columns: slice) -> np.ndarray:
        values = np.dstack(
            [
                (plane[rows, columns].astype(np.float32) - low) / (high - low)
                for plane, (low, high) in zip(planes, limits, strict=True)
            ]
        )
        return with_alpha(as_type(65535 * for_opencv(values), np.uint16), holds_data(values))

    return replace(scan.derived(Computed((*scan.shape, 4), np.uint16, read)), shown=(0, 65535))


def spectra_picture(
    stack: Stack, spectra: Mapping[str, np.ndarray], size: tuple[int, int] = (900, 500)
) -> np.ndarray:
    """A chart as RGB, of `size` px across and down."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    dpi = max(70, size[0] / 7)
    canvas = FigureCanvasAgg(Figure((size[0] / dpi, size[1] / dpi), dpi, layout="constrained"))
    axes, numbers = canvas.figure.subplots(), np.arange(stack.shape[0]) + 1
    bars = not stack.wavelengths and len(numbers) <= MOST_BARS
    for number, (label, values) in enumerate(spectra.items()):
        if bars:
            axes.bar(
                numbers + 0.8 * ((number + 0.5) / len(spectra) - 0.5), values, 0.8 / len(spectra), label=label
            )
        else:
            axes.plot(stack.wavelengths or numbers, values, linewidth=1, label=label)
    if bars:
        axes.set_xticks(
            numbers, [name[:14] for name in stack.names], rotation=90 * (len(numbers) > 7), parse_math=False
        )
    else:
        axes.set_xlabel(stack.unit if stack.wavelengths else "band", parse_math=False)
    if len(spectra) > 1:
        axes.legend(ncols=1 + len(spectra) // 8)
    canvas.draw()  # type: ignore[no-untyped-call]
    return np.array(np.asarray(canvas.buffer_rgba())[..., :3])  # type: ignore[no-untyped-call]
