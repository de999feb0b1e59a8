import struct

import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image as Pillow
from PIL import ImageCms, ImageOps

from napari_paintreg import Image, read_image, write_image
from napari_paintreg.errors import Cancelled, FileError, UsageError
from napari_paintreg.images import pyramid, tiff
from napari_paintreg.images.image import Modality, guess_modality
from napari_paintreg.images.pixels import Computed, LazyPixels

COLOUR = np.random.default_rng(0).integers(0, 2**16, (70, 90, 3), np.uint16)
GREY = COLOUR[..., 0].copy()
BYTES = (GREY >> 8).astype(np.uint8)
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
PALETTE = np.array([np.arange(256), np.arange(256)[::-1], np.full(256, 7)], np.uint16) * 257
RGBA = np.dstack([COLOUR, GREY])

TIFFS = {
    "strips": (GREY, {"rowsperstrip": 7}, GREY),
    "big endian": (COLOUR, {"byteorder": ">"}, COLOUR),
    "lzw": (GREY, {"compression": "lzw", "predictor": True, "rowsperstrip": 9, "byteorder": ">"}, GREY),
    "tiles": (COLOUR, {"tile": (32, 16), "compression": "zlib", "bigtiff": True}, COLOUR),
    "raw tiles": (GREY, {"tile": (32, 32)}, GREY),
    "planar": (np.moveaxis(COLOUR, 2, 0), {"planarconfig": "separate", "photometric": "rgb"}, COLOUR),
    "planar tiles": (
        np.moveaxis(COLOUR, 2, 0),
        {"planarconfig": "separate", "photometric": "rgb", "tile": (16, 16)},
        COLOUR,
    ),
    "float": (GREY.astype("f4") / 9, {"compression": "zlib", "predictor": True}, GREY.astype("f4") / 9),
    "white is zero": (65535 - GREY, {"photometric": "miniswhite"}, GREY),
    "alpha": (RGBA, {"extrasamples": ["unassalpha"]}, RGBA),
    "saved selection": (RGBA, {"extrasamples": ["unspecified"], "photometric": "rgb"}, COLOUR),
    "palette": (BYTES, {"photometric": "palette", "colormap": PALETTE}, (PALETTE.T >> 8).astype("u1")[BYTES]),
    "8-bit palette": (
        BYTES,
        {"photometric": "palette", "colormap": PALETTE >> 8},
        (PALETTE.T >> 8).astype("u1")[BYTES],
    ),
    "bilevel": (BYTES > 99, {"photometric": "minisblack"}, np.where(BYTES > 99, 255, 0).astype("u1")),
}


@pytest.fixture(params=["at once", "lazily"])
def lazy(request, monkeypatch):
    if request.param == "lazily":
        monkeypatch.setattr(tiff, "HELD_BYTES", 0)
    return request.param == "lazily"


def assert_pixels(image, expected):
    assert image.pixels.dtype == expected.dtype
    np.testing.assert_array_equal(image.pixels[13:61, 17:55], expected[13:61, 17:55])
    np.testing.assert_array_equal(image.pixels, expected)


@pytest.mark.parametrize("form", TIFFS)
def test_tiff_forms(tmp_path, form, lazy):
    stored, options, expected = TIFFS[form]
    tifffile.imwrite(tmp_path / "a.tif", stored, **options)
    image = read_image(tmp_path / "a.tif")
    assert isinstance(image.pixels, LazyPixels) == lazy
    assert_pixels(image, expected)


def test_jpeg_in_tiff_comes_back_as_rgb(tmp_path, lazy):
    tifffile.imwrite(
        tmp_path / "a.tif", np.full((64, 96, 3), (200, 90, 30), "u1"), compression="jpeg", tile=(32, 32)
    )
    assert np.abs(np.asarray(read_image(tmp_path / "a.tif").pixels, int) - (200, 90, 30)).max() <= 2


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_agrees_with_pillow(tmp_path, orientation, lazy):
    exif = Pillow.Exif()
    exif[274] = orientation
    Pillow.fromarray(BYTES).save(tmp_path / "a.png", exif=exif)
    tifffile.imwrite(tmp_path / "a.tif", BYTES, extratags=[(274, "H", 1, orientation)])
    with Pillow.open(tmp_path / "a.png") as stored:
        expected = np.asarray(ImageOps.exif_transpose(stored))
    for name in ("a.png", "a.tif"):
        assert_pixels(read_image(tmp_path / name), expected)


def test_stored_pyramid_is_used_and_thumbnail_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(tiff, "HELD_BYTES", 0)
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(GREY, subifds=1, tile=(16, 16))
        file.write(GREY[::2, ::2], subfiletype=1, tile=(16, 16))
        file.write(BYTES[::8, ::8], subfiletype=1)
    (level,) = read_image(tmp_path / "a.tif").stored_levels
    np.testing.assert_array_equal(level, GREY[::2, ::2])


@pytest.mark.parametrize(
    "encode", [imagecodecs.png_encode, lambda pixels: imagecodecs.jpeg2k_encode(pixels, level=0)]
)
def test_48_bit_colour_survives_under_any_suffix(tmp_path, encode):
    (tmp_path / "a.jpg").write_bytes(encode(COLOUR))
    assert_pixels(read_image(tmp_path / "a.jpg"), COLOUR)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
def test_ppi_and_profile_are_read(tmp_path, name):
    Pillow.fromarray((COLOUR >> 8).astype("u1")).save(tmp_path / name, dpi=(300, 300), icc_profile=PROFILE)
    image = read_image(tmp_path / name)
    assert (image.ppi, image.profile) == (300, PROFILE)


def test_jp2_profile_is_read(tmp_path):
    data = imagecodecs.jpeg2k_encode(COLOUR, level=0)
    header, colour = data.index(b"jp2h") - 4, data.index(b"colr") - 4
    box = struct.pack(">I4sBBB", 11 + len(PROFILE), b"colr", 2, 0, 0) + PROFILE
    length = struct.unpack_from(">I", data, header)[0] + len(box) - 15
    edited = data[:header] + struct.pack(">I", length) + data[header + 4 : colour] + box + data[colour + 15 :]
    (tmp_path / "a.jp2").write_bytes(edited)
    assert read_image(tmp_path / "a.jp2").profile == PROFILE


def test_dicom_polarity_and_spacing(tmp_path):
    data = pydicom.Dataset()
    data.SOPClassUID, data.SOPInstanceUID = pydicom.uid.ComputedRadiographyImageStorage, "1.2.3"
    data.Modality, data.ImagerPixelSpacing = "CR", [0.05, 0.05]
    data.set_pixel_data(4095 - (GREY >> 4), "MONOCHROME1", 12)
    data.save_as(tmp_path / "plate", enforce_file_format=True)
    image = read_image(tmp_path / "plate")
    assert_pixels(image, GREY >> 4)
    assert (image.ppi, image.modality) == (pytest.approx(508), Modality.XRAY)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.jp2"])
def test_a_file_cut_short_is_refused(tmp_path, name):
    Pillow.fromarray(BYTES).save(path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-1500])
    with pytest.raises(FileError, match=name):
        read_image(path)


def claim_huge(path):
    tifffile.imwrite(path, BYTES)
    with tifffile.TiffFile(path, mode="r+b") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages.first.tags[tag].overwrite(400_000)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: path.write_text("notes"), "not a TIFF"),
        (lambda path: tifffile.imwrite(path, RGBA, photometric="separated"), "CMYK"),
        (lambda path: Pillow.new("CMYK", (9, 9)).save(path, "JPEG"), "CMYK"),
        (lambda path: tifffile.imwrite(path, np.stack([GREY] * 5), photometric="minisblack"), "5 pictures"),
        (claim_huge, "limit"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, write, cause):
    write(tmp_path / "bad.tif")
    with pytest.raises(FileError, match=rf"bad\.tif.*{cause}"):
        read_image(tmp_path / "bad.tif")


def test_a_file_that_changed_while_open_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(tiff, "HELD_BYTES", 0)
    tifffile.imwrite(tmp_path / "a.tif", GREY)
    image = read_image(tmp_path / "a.tif")
    tifffile.imwrite(tmp_path / "a.tif", COLOUR)
    with pytest.raises(FileError, match="changed"):
        image.pixels[:5, :5]


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "u4", "f4", "f8"])
def test_written_files_hold_the_same_pixels(tmp_path, dtype, channels):
    pixels = np.tile(RGBA, (8, 6, 1))[..., :channels].squeeze().astype(dtype)
    write_image(tmp_path / "a.tif", Image(pixels, ppi=612.5, profile=PROFILE))
    image = read_image(tmp_path / "a.tif")
    assert_pixels(image, pixels)
    assert (image.ppi, image.profile) == (612.5, PROFILE if channels > 2 else None)


def test_a_cancelled_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    def cancel(share, stage):
        if share > 0.4:
            raise Cancelled

    write_image(tmp_path / "a.tif", Image(GREY))
    with pytest.raises(Cancelled):
        write_image(tmp_path / "a.tif", Image(np.zeros((2000, 2000), "u1")), progress=cancel)
    assert [path.name for path in tmp_path.iterdir()] == ["a.tif"]
    assert_pixels(read_image(tmp_path / "a.tif"), GREY)


def test_an_image_is_not_written_over_its_original(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", GREY)
    with pytest.raises(UsageError, match="original"):
        write_image(tmp_path / "a.tif", read_image(tmp_path / "a.tif"))


@given(st.slices(70) | st.integers(-70, 69), st.slices(90) | st.integers(-90, 89))
def test_lazy_pixels_slice_like_an_array(rows, columns):
    lazy = Computed(COLOUR.shape, COLOUR.dtype, lambda rows, columns: COLOUR[rows, columns])
    np.testing.assert_array_equal(lazy[rows, columns], COLOUR[rows, columns])
    np.testing.assert_array_equal(lazy[..., 1], COLOUR[..., 1])


@pytest.mark.parametrize("held", [0, 2**30])
def test_pyramid_levels_are_means(monkeypatch, held):
    monkeypatch.setattr(pyramid, "HELD_BYTES", held)
    means = GREY[:68, :88].reshape(17, 4, 22, 4).mean(axis=(1, 3))
    for level in (pyramid.Pyramid(GREY).level(2), Image(GREY).pyramid.level(2)):
        assert isinstance(level, LazyPixels) == (not held)
        assert np.abs(np.asarray(level) - means).max() <= 1


@pytest.mark.parametrize(
    ("name", "modality"),
    [("Inv12_IRR", "IRR"), ("portraitXray2", "X-ray"), ("Röntgen 3", "X-ray"), ("xrf_Cu", "XRF"), ("uv-f", "UV"),
     ("vis_detail", "VIS"), ("girl at the Louvre", "other")],
)  # fmt: skip
def test_modality_is_guessed_from_whole_words(name, modality):
    assert guess_modality(name) == modality


def test_shallow_alpha_animation_and_a_missing_resolution(tmp_path):
    shallow = np.dstack([COLOUR >> 4, np.where(BYTES > 50, 4095, 0).astype("u2")])
    (tmp_path / "a.jp2").write_bytes(imagecodecs.jpeg2k_encode(shallow, bitspersample=12))
    assert np.array_equal(read_image(tmp_path / "a.jp2").pixels[..., 3] > 65000, BYTES > 50)
    picture, tags = Pillow.fromarray(BYTES), Pillow.Exif()
    picture.save(tmp_path / "a.png", save_all=True, append_images=[ImageOps.invert(picture)])
    with pytest.raises(FileError, match="2 pictures"):
        read_image(tmp_path / "a.png")
    tags[274] = 1
    picture.save(tmp_path / "a.jpg", exif=tags)
    assert read_image(tmp_path / "a.jpg").ppi is None
