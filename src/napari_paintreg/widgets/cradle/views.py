"""The further pictures that come of a removal: what was removed, and the two parts of the paper's method."""

import numpy as np

from napari_paintreg.cradle.grain import blocks
from napari_paintreg.cradle.removal import Removal
from napari_paintreg.images.pixels import Computed, Window
from napari_paintreg.images.pyramid import reduced
from napari_paintreg.progress import Progress, part
from napari_paintreg.project.results import HELD_PIXELS
from napari_paintreg.widgets.viewer.live_layer import Picture, held

RESULT, ORIGINAL, REMOVED, FORMS, TEXTURE = VIEWS = (
    "without the cradle",
    "with the cradle",
    "what was removed",
    "broad forms only",
    "fine texture only",
)
TIP = (
    "Y flips between with and without the cradle. The published method parts the X-ray into fine texture and broad\n"
    "forms. It calls those the cartoon, which has nothing to do with a painter's cartoon."
)


def forms_and_texture(removal: Removal, window: Window, progress: Progress) -> dict[str, Picture]:
    """Of a large X-ray, only in `window`."""
    from napari_paintreg.cradle.grain.mca import separate_texture

    depth = Removal(removal.shadow).depth
    chosen = blocks.corners(removal.xray.shape, window if depth(1).size > HELD_PIXELS else None)
    texture = separate_texture(depth(1), chosen, part(progress, 0, 0.9))

    def less_texture(base: Picture | None) -> Picture:
        def picture(step: int) -> Computed:
            fine, whole = reduced(texture, step), base and base(step)
            return Computed(
                fine.shape,
                np.float32,
                lambda *window: (
                    fine[window].astype(np.float32) if whole is None else whole[window] - fine[window]
                ),
            )

        return held(picture, part(progress, 0.9, 1))

    return {FORMS: less_texture(depth), TEXTURE: less_texture(None)}
