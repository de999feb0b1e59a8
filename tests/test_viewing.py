"""Colours, false colour and the comparisons, in grey levels and pixels."""

from dataclasses import replace

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_paintreg import Image
from napari_paintreg.errors import UsageError
from napari_paintreg.geometry.transform import Transform, project, scaling
from napari_paintreg.images.colour import in_colours_of
from napari_paintreg.images.image import Modality, guess_modality
from napari_paintreg.viewing.comparison import Mode, View, figure
from napari_paintreg.viewing.layers import Aligned, FalseColour, Grid, Look

ADOBE = imagecodecs.cms_profile("adobergb")
PLATES = [
    Aligned(Image(np.full((900, 900), level, np.uint8), str(level)), look=Look((0, 255)))
    for level in (60, 110, 160, 210)
]


def drawn(mode, count, mm_per_px=None, **options):
    view = View(
        tuple(layer.name for layer in PLATES[:count]), mode, (450, 450), 2, (400, 300), (250, 120), 40
    )
    return figure(replace(view, **options), PLATES, mm_per_px)[..., 0]


def test_each_way_of_comparing_shows_each_layer_in_its_place():
    corners = np.ix_([100, 200], [200, 300])
    assert drawn(Mode.CURTAIN, 2)[corners].tolist() == [[60, 110], [60, 110]]
    assert drawn(Mode.CURTAIN, 3)[corners].tolist() == [[60, 110], [160, 160]]
    assert drawn(Mode.CURTAIN, 4)[corners].tolist() == [[60, 110], [160, 210]]
    assert drawn(Mode.SPYGLASS, 3, turn=1)[120, [200, 220, 280, 300]].tolist() == [60, 160, 160, 60]
    assert [drawn(Mode.BLINK, 3, turn=turn)[150, 200] for turn in range(4)] == [60, 110, 160, 60]
    assert drawn(Mode.CHECKERBOARD, 2)[np.ix_([130, 170], [260, 300])].tolist() == [[60, 110], [110, 60]]
    assert sorted(drawn(Mode.CHECKERBOARD, 4)[np.ix_([130, 170], [260, 300])].ravel()) == [60, 110, 160, 210]
    assert drawn(Mode.SIDE_BY_SIDE, 4)[np.ix_([100, 250], [150, 350])].tolist() == [[60, 110], [160, 210]]


def test_the_scale_bar_is_as_long_as_it_says():
    """A quarter of the picture is 26 mm, so the bar is 20 mm: 77 px of 0.26 mm."""
    assert (drawn(Mode.BLINK, 1, 0.13)[286] == 255).sum() == 77


@given(st.floats(0.3, 9), st.floats(150, 250), st.sampled_from(list(Mode)))
def test_the_middle_of_a_view_is_its_centre(pixel, x, mode):
    view = View(("a", "b"), mode, (x, 200), pixel, (202, 51), (0, 0))
    middle = (np.array([view.grid.shape[::-1]]) - 1) / 2
    assert np.allclose(project(view.grid.matrix, middle), [[x, 200]])
    ramp = Aligned(Image(np.tile(np.arange(900, dtype=np.float32), (900, 1))), Transform(scaling(1, (7, 0))))
    assert ramp.quickly(replace(view.grid, shape=(1, 1), origin=(x + 0.5 - pixel / 2, 9)))[
        0, 0, 0
    ] == pytest.approx(x + 7, abs=0.1 * max(1, pixel))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_profile_changes_what_is_shown_and_not_the_data(dtype):
    """Adobe RGB (100, 150, 60) is sRGB (66, 151, 48), by the two spaces' published matrices."""
    pixels = np.full((80, 80, 3), np.array([100, 150, 60]) * (np.iinfo(dtype).max // 255), dtype)
    layer = Aligned(Image(pixels, profile=ADOBE))
    assert np.allclose(layer.seen(Grid((8, 8)))[4, 4], (66, 151, 48), atol=2)
    assert np.array_equal(layer.on(Grid((80, 80))).pixels, pixels)
    assert in_colours_of(pixels, b"not a profile") is pixels


def test_false_colour_moves_the_channels_and_refuses_fluorescence():
    visible = Aligned(
        Image(np.full((70, 70, 3), (10, 20, 30), np.uint8), "vis", Modality.VISIBLE), look=Look((0, 255))
    )

    def mixed(name):
        band = Aligned(
            Image(np.full((70, 70), 2000, np.uint16), name, guess_modality(name)), look=Look((0, 2550))
        )
        return FalseColour(visible, band)

    assert (
        mixed("irr").seen(Grid((9, 9)))[4, 4].tolist() == [200, 10, 20]
        and "uncalibrated" in mixed("irr").name
    )
    assert (mixed("UVR").on(Grid((9, 9))).pixels[4, 4] / 257).tolist() == [20, 30, 200, 255]
    with pytest.raises(UsageError, match="Fluorescence"):
        mixed("uv")


@pytest.mark.parametrize(("level", "dtype"), [(30, "u1"), (30 * 257, "u2")])
def test_a_dark_photograph_is_as_dark_at_any_depth(level, dtype):
    assert (
        Aligned(Image(np.full((40, 40, 3), level, dtype))).seen(Grid((40, 40)))[20, 20].tolist() == [30] * 3
    )
