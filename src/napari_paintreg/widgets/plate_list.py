"""The layers that lie on the reference, as the engine's plates. No Qt."""

from collections.abc import Mapping, Sequence

from napari.layers import Image as ImageLayer

from napari_paintreg.viewing.plates import Aligned, with_bare
from napari_paintreg.widgets.align_work import AlignWork
from napari_paintreg.widgets.cradle_work import CradleWork
from napari_paintreg.widgets.layers import image_of, look_of


def aligned_plates(
    work: AlignWork, layers: Sequence[ImageLayer], cradles: Mapping[ImageLayer, CradleWork]
) -> list[Aligned]:
    if work.reference is None:
        return []
    plates = []
    for layer in (work.reference, *filter(work.accepted, layers)):
        plate = Aligned(
            image_of(layer),
            None if layer is work.reference else work.results[layer].transform,
            look_of(layer),
        )
        removal = cradles[layer].removal if layer in cradles else None
        if removal and removal.xray.name != layer.name:
            removal = cradles[layer].removal = removal.named(layer.name)
        plates += with_bare(plate, removal.image if removal else None)
    return plates
