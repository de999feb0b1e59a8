"""The frames, MCA and the factor model, against known truth."""

import cv2
import dtcwt
import numpy as np
import pytest

from napari_paintreg import separate_texture
from napari_paintreg.cradle.grain import blocks
from napari_paintreg.cradle.grain.factors import learn_separation
from napari_paintreg.cradle.grain.mca import block_texture
from napari_paintreg.cradle.members import Direction
from napari_paintreg.cradle.transforms.arrays import Device
from napari_paintreg.cradle.transforms.curvelets import Curvelets
from napari_paintreg.cradle.transforms.shearlets import Shearlets
from napari_paintreg.cradle.transforms.wavelets import Wavelets
from napari_paintreg.networks.device import device
from napari_paintreg.progress import silent

BLOCK = np.random.default_rng(0).random((512, 512), np.float32)


@pytest.mark.parametrize("kind", [Curvelets, Shearlets, Wavelets])
def test_each_frame_reconstructs(kind):
    frame = kind(512)
    assert np.abs(frame.inverse(frame.forward(BLOCK)) - BLOCK).max() < 1e-5


def test_the_wavelets_agree_with_dtcwt(monkeypatch):
    monkeypatch.setattr(np, "asfarray", lambda values, dtype=float: np.asarray(values, dtype), raising=False)
    monkeypatch.setattr(
        np, "issubsctype", lambda one, other: np.issubdtype(getattr(one, "dtype", one), other), raising=False
    )
    expected = dtcwt.Transform2d().forward(BLOCK.astype(float), nlevels=6)
    low, *bands = Wavelets(512).forward(BLOCK)
    np.testing.assert_allclose(low[0], expected.lowpass, atol=1e-4)
    for band, theirs in zip(bands, expected.highpasses, strict=True):
        np.testing.assert_allclose(np.moveaxis(band, 0, 2), theirs, atol=1e-4)


def test_26_of_61_shearlet_bands_hold_the_lines_of_one_direction():
    frame = Shearlets(128)
    lines = np.tile(np.sin(np.arange(128) * 2 * np.pi / 8, dtype="f4"), (128, 1))
    along, across = (frame.features(way) for way in Direction)
    assert (len(frame.windows), len(along), len(across)) == (61, 26, 26)
    np.testing.assert_allclose(frame.inverse(frame.forward(lines, along), along), lines, atol=1e-4)
    assert np.abs(frame.forward(lines, across)).max() < 1e-4
    matrix = np.random.default_rng(0).normal(size=(26, 26))
    slow = frame.inverse(np.tensordot(matrix, frame.forward(BLOCK[:128, :128], along), 1), along)
    np.testing.assert_allclose(
        np.fft.irfft2(np.fft.rfft2(BLOCK[:128, :128]) * frame.response(matrix, along)), slow, atol=1e-4
    )


@pytest.mark.parametrize("shape", [(70, 90), (448, 449), (900, 513)])
def test_blocks_blend_back_into_the_picture(shape):
    picture = np.random.default_rng(0).random(shape, np.float32)
    whole = blocks.blended(
        lambda corner: blocks.block_at(picture, corner), blocks.corners(shape), shape, silent, ""
    )
    np.testing.assert_allclose(whole, picture, atol=2e-3)


def test_mca_gives_grain_to_the_texture_and_spots_to_the_cartoon():
    rng = np.random.default_rng(0)
    y, x = np.mgrid[:600, :700].astype("f4")
    grain = 0.05 * np.sin((x + 0.05 * y) * 2 * np.pi / 11)
    spots = 40 * cv2.GaussianBlur((rng.random(x.shape) < 3e-4).astype("f4"), (0, 0), 3)
    texture = separate_texture(grain + spots + x / 700 + rng.normal(0, 0.005, x.shape).astype("f4")).astype(
        "f4"
    )
    shares = np.linalg.lstsq(
        np.column_stack([grain.ravel(), (spots - spots.mean()).ravel()]), texture.ravel()
    )[0]
    assert shares[0] > 0.8 and abs(shares[1]) < 0.25


def test_the_sampler_recovers_planted_factors():
    rng = np.random.default_rng(0)
    paint, wood = rng.normal(0, 0.4, (26, 4)), [rng.normal(0, 0.7, (26, count)) for count in (2, 5)]

    def draw(loadings):
        return rng.normal(size=(5000, loadings.shape[1])) @ loadings.T

    def panel():
        return draw(paint) + rng.normal(0, 0.5, (5000, 26))

    grains = [draw(loadings) for loadings in wood]
    samples = [panel(), panel()], [panel() + grain for grain in grains]
    found = learn_separation(*samples, rng=1)
    for chain, (loadings, grain, cradled) in enumerate(zip(wood, grains, samples[1], strict=True)):
        planted = loadings @ loadings.T
        assert np.linalg.norm(found.cradle_covariance[chain] - planted) < 0.12 * np.linalg.norm(planted)
        assert 0 <= found.cradle_factors[chain] - loadings.shape[1] <= 2
        assert np.std(cradled @ found.matrix[chain].T + found.offset[chain] - grain) < 0.25 * grain.std()
    np.testing.assert_array_equal(learn_separation(*samples, rng=1).matrix, found.matrix)


def test_mca_gives_the_same_texture_in_torch(sample):
    """On the GPU if there is one; the code is the same on torch's CPU."""
    block = sample.xray.image.pixels[:512, :512] / np.float32(65535)
    ours, torchs = block_texture(block), block_texture(block, Device(device()))
    assert (ours - torchs).std() < 0.01 * ours.std()
