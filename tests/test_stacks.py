"""XRF stacks and spectral cubes: every way of saving them, and where their values go."""

import csv
import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile

from napari_paintreg import (
    BandsStep,
    FileError,
    HandOff,
    Image,
    Mark,
    Project,
    Results,
    UsageError,
    add_mark,
    align,
    load_project,
    read_image,
    read_stack,
    run_project,
    save_project,
    write_image,
)
from napari_paintreg.cli import main
from napari_paintreg.geometry.transform import Transform
from napari_paintreg.geometry.warp import warp_array
from napari_paintreg.images import stack as stacks
from napari_paintreg.images.image import Modality
from napari_paintreg.progress import silent
from napari_paintreg.records.stacks import write_aligned_stack
from napari_paintreg.sample.capture import Camera, photograph

NAMES = ("Fe K", "=Pb L", "Hg \u03b1", "Cu/K", "Ca K")
CUBE = (np.random.default_rng(0).integers(0, 900, (5, 30, 40)) + 70 * np.arange(40)).astype(np.uint16)


def write_envi(path, cube, interleave="bsq", order="<", extra="", skip=0):
    axes = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}[interleave.lower()]
    path.with_suffix(".raw").write_bytes(
        bytes(skip) + cube.transpose(axes).astype(cube.dtype.newbyteorder(order)).tobytes()
    )
    kind = {"u2": 12, "i2": 2, "f4": 4, "i4": 3, "u4": 13}[cube.dtype.str[1:]]
    path.write_text(
        f"ENVI\r\ndescription = {{made by\r\n samples = 7}}\r\n; bands = 1\r\nSamples   = {cube.shape[2]}\r\n"
        f"lines={cube.shape[1]}\r\nbands = {len(cube)}\r\nheader offset = {skip}\r\ndata type = {kind}\r\n"
        f"interleave = {interleave}\r\n{extra}",
        "utf-8",
        newline="",
    )
    return path


def _pymca(path):
    with tifffile.TiffWriter(path) as file:
        for name, band in zip(NAMES, CUBE, strict=True):
            file.write(band, description=f"Title={name}".encode(), software="PyMca.TiffIO", metadata=None)


TIFFS = {
    "imagej": lambda path: tifffile.imwrite(path, CUBE, imagej=True, metadata={"Labels": NAMES}),
    "imagej past 4 GB": lambda path: tifffile.imwrite(
        path, CUBE, imagej=True, truncate=True, metadata={"Labels": NAMES}
    ),
    "ome": lambda path: tifffile.imwrite(
        path, CUBE, ome=True, compression="zlib", metadata={"axes": "CYX", "Channel": {"Name": NAMES}}
    ),
    "pymca": _pymca,
    "pages": lambda path: tifffile.imwrite(
        path, CUBE, metadata=None, compression="lzw", tile=(16, 16), byteorder=">"
    ),
    "samples": lambda path: tifffile.imwrite(
        path, CUBE.transpose(1, 2, 0), photometric="minisblack", planarconfig="contig"
    ),
    "planes": lambda path: tifffile.imwrite(path, CUBE, photometric="minisblack", planarconfig="separate"),
}


def check_values(scan, cube=CUBE):
    assert np.array_equal([np.asarray(band) for band in scan.bands.each()], cube)
    assert np.array_equal(scan.bands.band(3)[5:9, 7:20], cube[3, 5:9, 7:20])
    assert np.array_equal(scan.bands.spectrum(11, 4), cube[:, 4, 11])
    assert np.asarray(scan) == pytest.approx(cube.mean(axis=0))


@pytest.mark.parametrize("form", TIFFS)
def test_tiffs_keep_their_values_and_names(form, tmp_path, monkeypatch):
    monkeypatch.setattr(stacks, "GROUP_BYTES", 2 * CUBE[0].nbytes)
    TIFFS[form](tmp_path / "scan.tif")
    check_values(scan := read_stack(tmp_path / "scan.tif"))
    assert scan.bands.names == NAMES or (
        form in ("pages", "samples", "planes") and scan.bands.names[1] == "band 2"
    )
    with pytest.raises(FileError, match="A stack can be aligned"):
        read_image(tmp_path / "scan.tif")


@pytest.mark.parametrize(("interleave", "order"), [("bsq", "<"), ("BIL", ">"), ("bip", "<")])
def test_envi_cubes_keep_their_values_and_wavelengths(interleave, order, tmp_path):
    extra = f"byte order = {int(order == '>')}\nWavelength Units = Nanometers\n"
    extra += "wavelength =\n{\n400.5,\n 5e2,600,\n700, 800,}"
    write_envi(tmp_path / "scan.hdr", CUBE, interleave, order, extra, skip=128)
    check_values(scan := read_stack(tmp_path / "scan.raw"))
    assert (scan.name, scan.bands.names[0], scan.bands.wavelengths[1]) == ("scan", "400.5 nm", 500)


def test_what_a_cube_marks_as_bad_is_left_out_of_its_mean(tmp_path):
    cube = CUBE.astype(np.int16)
    cube[:, 0, 0], cube[1, 5, 5], cube[4] = -9999, -9999, 30_000
    scan = read_stack(
        write_envi(tmp_path / "scan.hdr", cube, extra="data ignore value = -9999\nbbl = {1,1,1,1,0}")
    )
    assert np.isnan(scan.pixels[0, 0]) and scan.pixels[5, 5] == pytest.approx(cube[[0, 2, 3], 5, 5].mean())


def test_ambiguous_and_damaged_stacks_are_refused_with_the_cause(tmp_path):
    header = tmp_path / "scan.hdr"
    for words, choices in {
        "big-endian": {"order": ">"},
        "10 values of wavelength for 5": {"extra": "wavelength = {400,5, 500,5, 600,5, 700,5, 800,5}"},
        "not closed": {"extra": "band names = {a, b"},
        "two values for lines": {"extra": "lines = 3"},
    }.items():
        with pytest.raises(FileError, match=words):
            read_stack(write_envi(header, CUBE, **choices))
    write_envi(header, CUBE)
    for size in (CUBE.nbytes - 2, 2 * CUBE.nbytes):
        header.with_suffix(".raw").write_bytes(bytes(size))
        with pytest.raises(FileError, match="describes 12,000"):
            read_stack(header)
    header.with_suffix(".raw").unlink()
    with pytest.raises(FileError, match="values are missing"):
        read_stack(header)
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((2, 20, 30, 3), np.uint8), photometric="rgb")
    tifffile.imwrite(tmp_path / "b.tif", np.zeros((2, 3, 20, 30), np.uint8), imagej=True)
    for name, words in (("a", "not grey bands"), ("b", "more than one way")):
        with pytest.raises(FileError, match=words):
            read_stack(tmp_path / f"{name}.tif")


@pytest.fixture(scope="module")
def scanned(sample):
    """Maps on a coarser, turned and mirrored grid; and the same on the photograph's. The first is nearly empty."""
    panel = sample.panel
    maps = [
        panel.losses.astype(np.float32),
        panel.xray,
        1 - panel.infrared,
        panel.visible[..., 0],
        panel.visible[..., 2],
    ]
    camera = Camera(0.6, 4, mirrored=True, margin=-0.04, noise=0)
    captures = [
        photograph(np.ascontiguousarray(one), camera, Modality.XRF, np.random.default_rng(1)) for one in maps
    ]
    return (
        np.array([one.image.pixels / np.float32(100) for one in captures], np.float32),
        np.array(maps) * 655.35,
        captures[0].truth,
    )


def test_the_command_aligns_once_and_carries_every_band(files, scanned, tmp_path):
    cube, true, truth = scanned
    header = write_envi(
        tmp_path / "scan.hdr",
        cube,
        "bil",
        extra=f"band names = {{{','.join(NAMES)}}}\nwavelength={{1,2,3,4,5}}",
    )
    assert main(["align", str(files["vis"]), str(header), "--out", str(tmp_path / "out")]) == 0
    bands = tifffile.imread(tmp_path / "out/scan.tif")
    assert (
        (bands.shape, bands.dtype) == (true.shape, np.float32)
        and np.isnan(bands[:, 0, 0]).all()
        and np.nanmin(bands) >= 0
    )
    best = np.array([warp_array(band, truth, true.shape[1:], "linear", np.nan) for band in cube])
    assert np.nanmean(abs(bands - best), axis=(1, 2)).max() < 0.5  # of 655
    again = read_stack(tmp_path / "out/scan.tif").bands
    assert (again.names, list(again.wavelengths)) == (NAMES, [1, 2, 3, 4, 5])
    cube[::-1].tofile(tmp_path / "scan.raw")
    assert (
        main(["apply", str(tmp_path / "out/scan.json"), str(header), "--out", str(tmp_path / "other")]) == 0
    )
    assert "borrowed_from" in json.loads(
        (tmp_path / "other/scan.json").read_text()
    )  # the same header, other values

    (tmp_path / "xrf").mkdir()
    for name, band in zip(("Ca", "Pb", "C", "Hg", "Co"), cube, strict=True):
        write_image(tmp_path / f"xrf/scan 3_{name}.tif", Image(band))
    assert (
        main(
            [
                "align",
                str(files["vis"]),
                str(tmp_path / "xrf"),
                "--onto-moving",
                "--out",
                str(tmp_path / "back"),
            ]
        )
        == 0
    )
    assert json.loads((tmp_path / "back/xrf.json").read_text())["moving"]["bands"] == [
        "C",
        "Ca",
        "Co",
        "Hg",
        "Pb",
    ]
    red = tifffile.imread(tmp_path / "back/xrf.reference.tif")[20:-20, 20:-20, 0] / 100
    y, x = np.indices(cube.shape[1:])
    places = truth.to_reference(np.dstack([x, y])).reshape(*x.shape, 2).astype(np.float32)
    soft = cv2.GaussianBlur(tifffile.imread(files["vis"])[..., 0] / 100, (0, 0), 0.53)
    assert abs(red - cv2.remap(soft, places, None, cv2.INTER_CUBIC)[20:-20, 20:-20]).mean() < 1


def test_a_project_keeps_its_stack_and_hands_on_layers_and_spectra(sample, scanned, tmp_path):
    cube, _, truth = scanned
    (tmp_path / "desk").mkdir()
    scan = read_stack(
        write_envi(tmp_path / "desk/scan.hdr", cube, extra=f"band names = {{{','.join(NAMES)}}}")
    )
    project = (
        Project()
        .with_image(sample.visible)
        .with_image(scan)
        .with_alignment("scan", align(sample.visible, scan))
    )
    project = project.with_step(BandsStep("scan", "Cu/K")).with_step(BandsStep("scan", NAMES[:3]))
    project = add_mark(project, Mark("sample", sample.visible.name, truth.to_reference([(100, 150)])))
    assert np.array_equal(np.asarray(Results().image(project, "scan Cu/K")), cube[3])
    save_project(project, tmp_path / "desk/job.paintreg")
    project = load_project(shutil.move(tmp_path / "desk", tmp_path / "archive") / "job.paintreg")
    run_project(project, tmp_path / "out")
    with (tmp_path / "out/stacks/scan.spectra.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert rows[1]["band"] == "'=Pb L" and [float(row["S1"]) for row in rows] == pytest.approx(
        cube[:, 150, 100]
    )
    assert tifffile.imread(tmp_path / "out/stacks/scan.reference.tif").shape[:2] == cube.shape[1:]
    run_project(replace(project, hand_off=HandOff(stacks_on_reference=True)), tmp_path / "out")
    assert tifffile.imread(tmp_path / "out/stacks/scan.tif").shape == (5, 800, 640)
    assert "5 bands, from Fe K to Ca K" in (tmp_path / "out/report.html").read_text("utf-8")


def test_the_same_position_follows_its_lender(sample, aligned, tmp_path):
    twin = replace(sample.infrared.image, pixels=sample.infrared.image.pixels[::-1].copy(), name="twin")
    project = aligned.with_image(twin).with_same_position("twin", "sample IRR")
    assert (
        project.placed("twin").transform is project.placed("sample IRR").transform
        and project.verdicts["twin"] == "check"
    )
    save_project(project.renamed("sample IRR", "irr"), tmp_path / "job.paintreg")
    project = load_project(tmp_path / "job.paintreg")
    run_project(project, tmp_path / "out")
    assert project.with_reference("irr").placed("twin").transform.to_reference([(5, 7)]).tolist() == [[5, 7]]
    run_project(project.with_reference("irr"), tmp_path / "other")
    assert project.with_alignment("irr", None).placed("twin") is None
    with pytest.raises(UsageError, match="of its size"):
        project.with_same_position("twin", "sample UV")


def carried(scan, folder, shape=None, matrix=((1, 0, 0), (0, 1, 0), (0, 0, 1))):
    like = Image(np.zeros(shape or scan.shape, np.uint8))
    write_aligned_stack(folder / "carried.tif", scan, Transform(np.array(matrix, float)), like, "", silent)
    return read_stack(folder / "carried.tif").bands


@pytest.mark.parametrize(
    ("dtype", "marked", "nothing"),
    [
        ("u4", 2**32 - 1, 2**32 - 1),
        ("i4", 2**31 - 1, 2**31 - 1),
        ("u2", 0, 0),
        ("u2", -9999, 0),
        ("f4", -1, np.nan),
    ],
)
def test_no_data_is_exported_as_such_and_does_not_grow(dtype, marked, nothing, tmp_path):
    cube = (CUBE + 1).astype(dtype)
    if marked != -9999:
        cube[0, 9, 9] = marked
    scan = read_stack(write_envi(tmp_path / "scan.hdr", cube, extra=f"data ignore value = {marked}"))
    true = np.pad(np.where(cube == marked, nothing, cube), ((0, 0), (0, 5), (0, 0)), constant_values=nothing)
    assert np.array_equal(list(carried(scan, tmp_path, (35, 40)).each()), true, equal_nan=True)


@pytest.mark.parametrize("zoom", [0.3, 3.3])
def test_sparse_counts_keep_their_mean(zoom, tmp_path):
    cube = np.random.default_rng(0).poisson(0.05, (2, 300, 300)).astype(np.uint16)
    scan = read_stack(write_envi(tmp_path / "scan.hdr", cube, extra="byte order = 0"))
    bands = carried(scan, tmp_path, (round(300 * zoom),) * 2, np.diag([1 / zoom, 1 / zoom, 1]))
    assert np.mean(list(bands.each())) == pytest.approx(cube.mean(), rel=0.1)


def test_a_hyspex_cube_opens(tmp_path):
    write_envi(tmp_path / "scan.hdr", CUBE, "bil", skip=4096)
    values = (tmp_path / "scan.raw").rename(tmp_path / "scan.hyspex")
    assert np.array_equal(list(read_stack(values).bands.each()), CUBE)


@pytest.mark.parametrize(
    ("files", "name", "names", "wavelengths"),
    [
        (("uv 400.5nm", "uv 400.9nm"), "uv", ("400.5nm", "400.9nm"), [400.5, 400.9]),
        (("xrf_6.40keV", "xrf_6.49keV"), "xrf", ("6.40keV", "6.49keV"), []),
        (("scan 2.Fe", "scan 2.Cu"), "scan 2", ("Fe", "Cu"), []),
    ],
)
def test_decimals_in_the_names_of_files_stay_whole(files, name, names, wavelengths, tmp_path):
    for one, band in zip(files, CUBE, strict=False):
        write_image(tmp_path / f"{one}.tif", Image(band))
    scan = read_stack([tmp_path / f"{one}.tif" for one in files])
    assert (scan.name, scan.bands.names, scan.bands.wavelengths) == (name, names, wavelengths)


def test_a_cube_stored_with_its_project_keeps_what_is_bad(tmp_path):
    cube = CUBE.astype(np.float32)
    cube[0, :9] = -9999
    extra = "byte order = 0\ndata ignore value = -9999\nbbl = {1,1,1,1,0}"
    scan = read_stack(write_envi(tmp_path / "scan.hdr", cube, extra=extra))
    (tmp_path / "scan.hdr").unlink()
    save_project(Project().with_image(scan), tmp_path / "job.paintreg")
    assert np.array_equal(load_project(tmp_path / "job.paintreg")["scan"].image.pixels, scan.pixels)


@pytest.mark.parametrize("name", ["scan.raw", "scan.tif"])
def test_work_is_saved_though_a_stack_has_gone(name, tmp_path):
    write_envi(tmp_path / "scan.hdr", CUBE)
    TIFFS["pages"](tmp_path / "scan.tif")
    project = Project().with_image(Image(CUBE[0], "photo")).with_image(read_stack(tmp_path / name))
    project = project.with_same_position("scan", "photo").with_step(BandsStep("scan", "band 2"))
    away = (tmp_path / name).rename(tmp_path / "away")
    save_project(project, tmp_path / "job.paintreg")
    away.rename(tmp_path / name)
    project = load_project(tmp_path / "job.paintreg", locate=lambda wanted: wanted.path)
    assert project.placed("scan") and np.array_equal(Results().image(project, "scan band 2"), CUBE[1])


def test_a_folder_of_maps_can_hold_its_own_result(files, scanned, tmp_path):
    (folder := tmp_path / "maps").mkdir()
    for name, band in zip(("Fe", "Hg"), scanned[0][3:], strict=True):
        tifffile.imwrite(folder / f"{name}.tif", band)
    for _ in range(2):
        assert main(["align", str(files["vis"]), str(folder), "--out", str(folder)]) == 0
    assert read_stack(folder / "maps.tif").bands.names == ("Fe", "Hg")
