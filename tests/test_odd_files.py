"""Files as scanners, Photoshop and Fiji save them, damaged ones, and what other programs make of ours."""

import io
import struct
import subprocess
import sys
import zlib
from dataclasses import replace
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image as Pillow
from psd_tools import PSDImage
from pydicom import uid
from pydicom.encaps import encapsulate

from napari_paintreg import Entry, HandOff, Image, Project, align, read_image, run_project, write_image
from napari_paintreg.cli import main
from napari_paintreg.errors import FileError
from napari_paintreg.geometry.transform import Transform
from napari_paintreg.images import credits, tiff
from napari_paintreg.images.channels import with_alpha
from napari_paintreg.records.tables import read_landmarks, read_points
from tests.conftest import true_error

NOISE = cv2.GaussianBlur(np.random.default_rng(0).random((300, 400), np.float32), (0, 0), 1)
DEEP = cv2.normalize(NOISE, None, 1, 4095, cv2.NORM_MINMAX, cv2.CV_16U)
BYTES = (DEEP >> 4).astype(np.uint8)
PRESENT = np.indices(BYTES.shape).sum(axis=0) > 90
IMAGEJ = Path("/usr/share/java/ij.jar")


def jpeg(pixels=BYTES, **options):
    Pillow.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=95, **options)
    return file.getvalue()


def with_stray_bytes():
    return jpeg().replace(b"\xff\xdb", bytes(3) + b"\xff\xdb", 1)


def oddly_sampled():
    """The 1,900 blocks of a grey picture, declared as 380 units of three bright and two colour blocks."""
    frame = b"\xff\xc0\0\x11\x08" + struct.pack(">HH", 152, 480) + bytes.fromhex("03 013100 021100 031100")
    scan = bytes.fromhex("ffda 000c 03 0100 0200 0300 003f00")
    data = jpeg()
    first, second = data.index(b"\xff\xc0"), data.index(b"\xff\xda")
    return data[:first] + frame + data[first + 13 : second] + scan + data[second + 10 :]


def spoilt(data, how):
    middle = len(data) // 2
    filling = {
        "zeros": bytes(4096),
        "ones": b"\xff" * 4096,
        "other": np.random.default_rng(0).bytes(4096),
        "gone": b"",
    }
    return data[:middle] + filling[how] + data[middle + 4096 :]


@pytest.mark.parametrize("how", ["zeros", "ones", "other", "gone"])
@pytest.mark.parametrize(
    "encode",
    [jpeg, with_stray_bytes, lambda: jpeg().replace(b"JFIF\0\1", b"JFIF\0\2"), lambda: jpeg(progressive=True),
     lambda: jpeg(restart_marker_rows=1).replace(b"\xff\xd0", bytes(16) + b"\xff\xd0"),
     lambda: jpeg(restart_marker_rows=1), lambda: imagecodecs.jpeg2k_encode(DEEP, level=0),
     lambda: imagecodecs.jpeg2k_encode(BYTES, level=45, codecformat="j2k")],
)  # fmt: skip
def test_damage_in_the_middle_is_refused_by_name(tmp_path, encode, how):
    (path := tmp_path / "scan").write_bytes(encode())
    assert read_image(path).shape == BYTES.shape
    path.write_bytes(spoilt(encode(), how))
    with pytest.raises(FileError, match=r"scan: it is cut short or damaged"):
        read_image(path)


@pytest.mark.parametrize("how", ["zeros", "ones", "other", "gone"])
def test_damage_is_refused_under_rare_subsampling(tmp_path, how):
    (path := tmp_path / "a.jpg").write_bytes(oddly_sampled())
    assert read_image(path).shape == (152, 480)
    path.write_bytes(spoilt(oddly_sampled(), how))
    with pytest.raises(FileError, match="damaged"):
        read_image(path)


def test_a_chance_packet_marker_hides_no_damage(tmp_path):
    data = bytearray(imagecodecs.jpeg2k_encode(DEEP, level=0))
    data[50_000:50_008] = b"\xff\x91\x12\x34\xff\xc0\x56\x78"
    (tmp_path / "a.jp2").write_bytes(data)
    with pytest.raises(FileError, match="foreign bytes"):
        read_image(tmp_path / "a.jp2")


@pytest.mark.parametrize(
    ("compression", "options", "slack"),
    [("jpeg", {"level": 95}, 12), ("jpeg", {"lossless": True}, 0), ("jpeg2000", {"level": 0}, 0)],
)
def test_damaged_jpeg_within_a_tiff_is_refused(tmp_path, compression, options, slack):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, BYTES, compression=compression, compressionargs=options, rowsperstrip=304)
    assert np.abs(read_image(path).pixels.astype(int) - BYTES).max() <= slack
    path.write_bytes(spoilt(path.read_bytes(), "zeros"))
    with pytest.raises(FileError, match=r"a\.tif.*damaged"):
        read_image(path)


def test_sound_files_with_padding_or_blank_parts_are_read(tmp_path):
    clean = jpeg()
    tables = clean.index(b"\xff\xdb")
    for data in (
        clean[:-2] + bytes(300) + clean[-2:],
        clean[:tables] + bytes(3) + clean[tables:],
        clean + b"more",
        clean[:-2] + bytes(64) + clean[-2:] + clean,
        jpeg(restart_marker_rows=1).replace(b"\xff\xd3", bytes(16) + b"\xff\xd3"),
        *(clean[:-2] + bytes(count) + clean[-2:] for count in range(1, 12)),
    ):
        (tmp_path / "a.jpg").write_bytes(data)
        assert np.array_equal(read_image(tmp_path / "a.jpg").pixels, imagecodecs.jpeg_decode(clean))
    blank = np.pad(BYTES, ((0, 900), (0, 900)), constant_values=128)
    layers = {"quality_layers": [80, 40, 20, 10, 5, 1], "precinct_size": (64, 64), "codeblock_size": (16, 16)}
    Pillow.fromarray(blank).save(tmp_path / "a.jp2", num_resolutions=3, **layers)
    data = (tmp_path / "a.jp2").read_bytes()
    assert b"\x80" * 600 in data  # empty packets, which other encoders write as zeros
    (tmp_path / "a.jp2").write_bytes(data.replace(b"\x80" * 600, b"\x80" * 40 + bytes(520) + b"\x80" * 40))
    assert np.array_equal(read_image(tmp_path / "a.jp2").pixels, blank)


def dicom(path, pixels=DEEP, syntax=None, encoded=None, **tags):
    data = pydicom.Dataset()
    data.SOPClassUID, data.SOPInstanceUID = uid.ComputedRadiographyImageStorage, "1.2.3"
    data.set_pixel_data(pixels, "MONOCHROME2", min(12, 8 * pixels.itemsize))
    data.update(tags)
    if syntax:
        data.file_meta.TransferSyntaxUID, data.PixelData = syntax, encapsulate([encoded])
        data["PixelData"].VR = "OB"
    data.save_as(path, enforce_file_format=True)
    return read_image(path)


@pytest.mark.parametrize(
    ("syntax", "encode", "slack"),
    [(uid.JPEGLosslessSV1, lambda pixels: imagecodecs.ljpeg_encode(pixels, bitspersample=12), 0),
     (uid.JPEGLossless, lambda pixels: imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=12), 0),
     (uid.JPEGLSLossless, imagecodecs.jpegls_encode, 0),
     (uid.JPEGExtended12Bit, lambda pixels: imagecodecs.jpeg8_encode(pixels, level=100, bitspersample=12), 3),
     (uid.JPEG2000Lossless, lambda pixels: imagecodecs.jpeg2k_encode(pixels, level=0, codecformat="j2k"), 0),
     (uid.HTJ2KLossless, lambda pixels: imagecodecs.htj2k_encode(pixels, reversible=True), 0)],
)  # fmt: skip
def test_compressed_dicom(tmp_path, syntax, encode, slack):
    image = dicom(tmp_path / "a", DEEP, syntax, encode(DEEP))
    assert image.pixels.dtype == np.uint16 and np.abs(image.pixels.astype(int) - DEEP).max() <= slack
    if not slack:
        signed = DEEP.astype(np.int16) - 2048
        assert np.array_equal(
            dicom(tmp_path / "b", signed, syntax, encode(signed.view("u2") & 4095)).pixels, signed
        )


@pytest.mark.parametrize("how", ["zeros", "ones", "other", "gone", "cut"])
@pytest.mark.parametrize(
    ("syntax", "pixels", "options"),
    [(uid.JPEGLosslessSV1, BYTES, {"lossless": True}),
     (uid.JPEGLosslessSV1, DEEP, {"lossless": True, "bitspersample": 12}),
     (uid.JPEGLosslessSV1, DEEP, {"lossless": True, "bitspersample": 16}),
     (uid.JPEGExtended12Bit, DEEP, {"level": 100, "bitspersample": 12})],
)  # fmt: skip
def test_jpeg_within_dicom_is_read_if_sound_and_refused_if_damaged(tmp_path, syntax, pixels, options, how):
    data = bytes(imagecodecs.jpeg8_encode(pixels, **options))
    read = dicom(tmp_path / "a", pixels, syntax, data).pixels
    assert np.abs(read.astype(int) - pixels).max() <= (0 if "lossless" in options else 3)
    with pytest.raises(FileError, match="damaged"):
        dicom(tmp_path / "a", pixels, syntax, data[: len(data) // 2] if how == "cut" else spoilt(data, how))


def test_dicom_slope_padding_and_spacing(tmp_path):
    path = tmp_path / "a.dcm"
    assert np.array_equal(dicom(path, 4095 - DEEP, RescaleSlope=-1, RescaleIntercept=4095).pixels, DEEP)
    assert np.array_equal(dicom(path, RescaleSlope=-1, PhotometricInterpretation="MONOCHROME1").pixels, DEEP)
    padded = dicom(path, DEEP * PRESENT, PixelPaddingValue=0)
    assert np.array_equal(padded.pixels, with_alpha(DEEP * PRESENT, PRESENT))
    for spacing in (0.1, "0.1\\", "\\0.1"):
        assert dicom(path, PixelSpacing=spacing).ppi == pytest.approx(254)
    oblong = dicom(path, PixelSpacing=[0.2, 0.1])
    assert (oblong.ppi, oblong.aspect) == pytest.approx((254, 2))


@pytest.mark.parametrize("start", ["mark", "meta", "explicit", "implicit"])
def test_dicom_without_a_preamble(tmp_path, start):
    dicom(path := tmp_path / "IM0001")
    if start in ("mark", "meta"):
        path.write_bytes(path.read_bytes()[128 if start == "mark" else 132 :])
    else:
        pydicom.Dataset(dict(pydicom.dcmread(path))).save_as(
            path, implicit_vr=start == "implicit", little_endian=True
        )
    assert np.array_equal(read_image(path).pixels, DEEP)


@pytest.mark.parametrize("held", [0, 2**27])
def test_tiff_alpha_selections_and_thumbnails(tmp_path, monkeypatch, held):
    monkeypatch.setattr(tiff, "HELD_BYTES", held)
    path, grey = tmp_path / "a.tif", {"photometric": "minisblack", "planarconfig": "contig"}
    alpha = np.where(PRESENT, 65535, 40000).astype(np.uint16)
    tifffile.imwrite(
        path, np.dstack([DEEP * (alpha / 65535), alpha]).round().astype("u2"), extrasamples=[1], **grey
    )
    assert np.abs(read_image(path).pixels[:, :][..., 0].astype(int) - DEEP).max() <= 1
    tifffile.imwrite(path, np.dstack([BYTES, PRESENT * 255, ~PRESENT * 255]).astype("u1"), **grey)
    assert np.array_equal(read_image(path).pixels, BYTES)
    tifffile.imwrite(path, np.dstack([BYTES, BYTES // 2, BYTES // 3]), **grey)
    with pytest.raises(FileError, match="3 bands"):
        read_image(path)
    for pages in ([DEEP, BYTES[:128, :128]], [BYTES[:120, :100], DEEP]):
        with tifffile.TiffWriter(path) as file:
            for page in pages:
                file.write(page, metadata=None)
        assert np.array_equal(read_image(path).pixels, DEEP)


@pytest.mark.parametrize(("unit", "ppi"), [("mm", 254), ("micron", 254_000), ("pixel", None)])
def test_imagej_calibration(tmp_path, unit, ppi):
    tifffile.imwrite(tmp_path / "a.tif", DEEP, imagej=True, resolution=(10, 10), metadata={"unit": unit})
    assert read_image(tmp_path / "a.tif").ppi == (ppi and pytest.approx(ppi))


@pytest.mark.parametrize("side", ["moving", "reference", "falsely"])
def test_oblong_pixels_are_aligned(sample, tmp_path, side):
    infrared = (sample.panel.infrared * 255).astype(np.uint8)
    squat = (
        infrared
        if side == "falsely"
        else cv2.resize(infrared, None, fx=1, fy=0.5, interpolation=cv2.INTER_AREA)
    )
    Pillow.fromarray(squat).save(tmp_path / "a.tif", dpi=(300, 150))
    image = read_image(tmp_path / "a.tif")
    matrix = np.eye(3) if side == "falsely" else np.array([[1, 0, 0], [0, 0.5, -0.25], [0, 0, 1]])
    pair = (image, sample.visible) if side == "reference" else (sample.visible, image)
    result = align(*pair, method="structure")
    truth = Transform(np.linalg.inv(matrix) if side == "reference" else matrix)
    assert result.verdict == "good" and true_error(result.accepted, truth, pair[0].shape, pair[1].shape) < 0.3
    write_image(tmp_path / "b.tif", result.apply(pair[1]))
    assert read_image(tmp_path / "b.tif").aspect == pair[0].aspect


@pytest.mark.parametrize("suffix", ["bmp", "webp"])
def test_bmp_and_webp(tmp_path, suffix):
    colours = np.dstack([BYTES, BYTES // 2, 255 - BYTES])
    for picture in (Pillow.fromarray(colours), Pillow.fromarray(colours).quantize(16)):
        picture.save(path := tmp_path / f"a.{suffix}", lossless=True)
        assert np.array_equal(read_image(path).pixels, picture.convert("RGB"))


@pytest.mark.skipif(sys.platform == "win32" or not IMAGEJ.exists(), reason="needs Debian's ImageJ")
def test_imagej_opens_what_we_write(tmp_path):
    expected = {}
    for dtype in ("u1", "u2", "f4"):
        for channels in (1, 2, 3, 4) if dtype != "f4" else (1, 2):
            grey = np.tile(BYTES if dtype == "u1" else DEEP, (2, 2)).astype(dtype)
            pixels = grey if channels < 3 else np.dstack([grey] * 3)
            pixels = pixels if channels % 2 else with_alpha(pixels, np.tile(PRESENT, (2, 2)))
            write_image(path := tmp_path / f"{dtype}-{channels}.tif", Image(pixels, ppi=300))
            assert np.array_equal(read_image(path).pixels, pixels)
            expected[path.name] = [800, 600, grey[599, 798], grey[40, 7]]
    (tmp_path / "Probe.java").write_text("""public class Probe { public static void main(String[] names) {
        for (String name : names) {
            var picture = new ij.io.Opener().openTiff("./", name);
            var first = picture.getStack().getProcessor(1);
            System.out.println(name + " " + picture.getWidth() + " " + picture.getHeight() + " "
                + Math.round(first.getPixelValue(798, 599)) + " " + Math.round(first.getPixelValue(7, 40)));
        }
        System.exit(0); } }""")
    words = ["java", "-Djava.awt.headless=true", "-cp", IMAGEJ, "Probe.java", *expected]
    lines = subprocess.check_output(words, cwd=tmp_path, text=True, timeout=120).splitlines()
    assert {name: list(map(int, values)) for name, *values in map(str.split, lines)} == expected


XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><r tiff:Orientation="1" dc:rights="CC BY"/></x:xmpmeta>'
TAGS = {
    315: b"Photo studio",
    33432: "\N{COPYRIGHT SIGN} St\xe4dtisches Museum".encode(),
    306: b"2020:01:02 03:04:05",
    272: b"Back 9",
}


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_credits_are_read_and_a_stale_orientation_is_not_passed_on(tmp_path, suffix):
    exif, turned, path = Pillow.Exif(), XMP.replace(b'"1"', b'"6"'), tmp_path / f"a.{suffix}"
    exif.update(TAGS)
    if suffix == "tif":
        write_image(path, Image(BYTES, credits=credits.Credits(TAGS, turned)))
    else:
        Pillow.fromarray(BYTES).save(path, exif=exif, xmp=turned)
    assert read_image(path).credits == credits.Credits(TAGS, b"" if suffix == "png" else XMP)


def test_credits_in_iptc_fields(tmp_path):
    fields = b"\x1c\x02\0\0\2\0\4\x1c\x02\x50\0\4Anna\x1c\x02\x50\0\3Zo\xeb\x1c\x02\x74\0\6Museum"
    resource = b"Photoshop 3.0\08BIM\4\4\0\0" + struct.pack(">I", len(fields)) + fields
    (tmp_path / "a.jpg").write_bytes(
        jpeg(extra=b"\xff\xed" + struct.pack(">H", len(resource) + 2) + resource)
    )
    tifffile.imwrite(tmp_path / "a.tif", BYTES, extratags=[(credits.IPTC, 7, len(fields), fields)])
    for name in ("a.jpg", "a.tif"):
        assert read_image(tmp_path / name).credits.tags == {315: "Anna; Zo\xeb".encode(), 33432: b"Museum"}


def test_credits_as_exiftool_and_imagemagick_store_them(tmp_path):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    def profile(name, content):
        text = f"\n{name}\n{len(content):8}\n{content.hex(chr(10), -36)}\n"
        return chunk(f"zTXtRaw profile type {name}\0\0".encode() + zlib.compress(text.encode()))

    exif = Pillow.Exif()
    exif.update(TAGS)
    tags, png = exif.tobytes()[6:], bytes(imagecodecs.png_encode(BYTES))
    for added in (chunk(b"eXIf" + tags), profile("exif", exif.tobytes())):
        (tmp_path / "a.png").write_bytes(png[:-12] + added + profile("xmp", XMP) + png[-12:])
        assert read_image(tmp_path / "a.png").credits == credits.Credits(TAGS, XMP)
    box = struct.pack(">I", len(tags) + 24) + b"uuidJpgTiffExif->JP2" + tags
    (tmp_path / "a.jp2").write_bytes(bytes(imagecodecs.jpeg2k_encode(BYTES, codecformat="jp2")) + box)
    assert read_image(tmp_path / "a.jp2").credits.tags == TAGS


def test_credits_reach_every_picture(sample, tmp_path):
    visible = replace(sample.visible, name="vis", credits=credits.Credits({315: b"Another studio"}))
    write_image(xray := tmp_path / "xray.tif", replace(sample.xray.image, credits=credits.Credits(TAGS, XMP)))
    for command in (["decradle", "--grain", "none"], ["mosaic"]):
        assert main([*command, str(xray), "--out", str(tmp_path / "out" / command[0])]) == 0
    entry = Entry(read_image(xray), alignments={"vis": align(visible, read_image(xray))})
    run_project(
        Project((Entry(visible), entry), "vis", hand_off=HandOff({"tiff", "iiif", "psd", "report"})),
        tmp_path / "out/all",
    )
    pictures = [path for path in tmp_path.glob("out/**/*.tif") if path.stem != "vis"]
    assert len(pictures) == 7 and all(read_image(path).credits == entry.image.credits for path in pictures)
    resources, exif = PSDImage.open(tmp_path / "out/all/painting.psd").image_resources, Pillow.Exif()
    exif.load(resources.get_data(1058))
    assert resources.get_data(1060) == XMP and exif[315] == "Another studio; Photo studio"
    assert TAGS[33432] in (tmp_path / "out/all/report.html").read_bytes()


def test_landmarks_of_other_programs(tmp_path):
    path, reference, moving = tmp_path / "l.csv", Image(np.zeros((600, 1000))), Image(BYTES, px_per_unit=100)
    for text in (
        '"Pt-0","true","3.0","2.0","700.5","400.0"\n"Pt-1","false","1.0","1.0","1.0","1.0"\n'
        '"Pt-2","true","1.0","1.0","Infinity","Infinity"\n',
        "Pt-0,TRUE,300,200,0,700.5,400,0\r\n",
        "\nPt-0;TRUE;3;2;700,5;400\n;;;;;\n \n",
        "Pt-0\ttrue\t3\t2\t700.5\t400\n",
        "Pt-0,true,3,2,700.5,400,\n\n",
        "Butterfly Registrator\n1.0\ncontrol points\ntarget\na.jpg\nmoving\nb.jpg|c.jpg\nx|y|x|y\n701|400.5|601|401\n",
    ):
        path.write_text(text)
        found = read_landmarks(path, reference, moving)
        assert (found.reference.tolist(), found.moving.tolist()) == ([[700.5, 400]], [[300, 200]])
    path.write_text('"Pt-0","true","3.0","2.0","7.0","4.0"\n')
    with pytest.raises(FileError, match="not in pixels"):
        read_landmarks(path, reference, moving)
    path.write_text("x,y\n1,2\n", encoding="utf-16")
    with pytest.raises(FileError, match="UTF-16"):
        read_points(path)


@pytest.mark.parametrize(
    ("px_per_unit", "saved_per_px", "complaint"),
    [(5, 1 / 5, None), (1 / 50, 50, None), (5, 1, None), (1 / 50, 1, None), (1, 1, None), (None, 1, None),
     (1.2, 1 / 1.2, "may be in pixels or in"), (0.5, 1, "may be in pixels or in"), (5, 9, "fit neither")],
)  # fmt: skip
def test_bigwarp_units(tmp_path, px_per_unit, saved_per_px, complaint):
    """The reference's points are pixels, in the corner of a large image."""
    path, points = tmp_path / "l.csv", np.array([[50, 60], [350, 70], [300, 250]])
    pair = Image(np.broadcast_to(np.uint8(0), (12000, 9000))), Image(BYTES, px_per_unit=px_per_unit)
    path.write_text("".join(f"Pt,true,{x * saved_per_px},{y * saved_per_px},{x},{y}\n" for x, y in points))
    if complaint:
        with pytest.raises(FileError, match=complaint):
            read_landmarks(path, *pair)
    else:
        found = read_landmarks(path, *pair)
        assert found.reference == pytest.approx(points) and found.moving == pytest.approx(points)


@pytest.mark.parametrize(("ppi", "px_per_unit"), [(72, None), (300, 300)])
def test_fiji_takes_72_ppi_for_no_scale(tmp_path, ppi, px_per_unit):
    tifffile.imwrite(tmp_path / "a.tif", BYTES, resolution=(ppi, ppi), resolutionunit="inch")
    assert read_image(tmp_path / "a.tif").px_per_unit == px_per_unit
