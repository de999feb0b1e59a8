"""Full disks, interruptions, odd pictures, and pictures too large to hold."""

import signal
import struct
import subprocess
import sys
import time
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image as Drawing

from napari_paintreg import read_image, remove_cradle, save_removal
from napari_paintreg.cli import main
from napari_paintreg.images import disk_array

COMMAND = [sys.executable, "-m", "napari_paintreg"]


posix = pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits, signals or /dev/full")


def limited(kind, most, *words):
    import resource

    return subprocess.run(
        [*COMMAND, *map(str, words)],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(getattr(resource, kind), (most, most)),
    )


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@posix
def test_a_full_disk_or_an_unwritable_folder_leaves_the_earlier_result(files, tmp_path, capsys):
    assert main(["decradle", str(files["xray"]), "--grain", "none", "--out", str(tmp_path)]) == 0
    before = contents(tmp_path)
    run = limited("RLIMIT_FSIZE", 300_000, "decradle", files["xray"], "--out", tmp_path)
    assert (
        run.returncode == 1
        and "xray.tif: it cannot be written" in run.stderr
        and contents(tmp_path) == before
    )
    assert (
        main(["decradle", str(files["xray"]), "--grain", "none", "--out", str(tmp_path / "xray.tif/inside")])
        == 1
    )
    assert "inside" in capsys.readouterr().err and contents(tmp_path) == before


@posix
@pytest.mark.parametrize("blow", ["SIGINT", "SIGKILL"])
def test_an_interrupted_write_leaves_the_earlier_result_and_no_lasting_scratch(files, tmp_path, blow):
    blow = getattr(signal, blow)
    words = ["align", str(files["vis"]), str(files["irr"]), "--out", str(tmp_path)]
    assert main(words) == 0
    before = contents(tmp_path)
    slowly = "import os, time; os.fsync = lambda _: time.sleep(60); import napari_paintreg.__main__"
    process = subprocess.Popen(
        [sys.executable, "-c", slowly, *words, "--model", "affine"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
    )
    while not list(tmp_path.glob(".*/.*")) and process.poll() is None:
        time.sleep(0.02)
    time.sleep(0.2)
    process.send_signal(blow)
    assert process.wait(30) == (130 if blow == signal.SIGINT else -blow)
    assert before.items() <= contents(tmp_path).items() and len(contents(tmp_path)) == 3 + (
        blow == signal.SIGKILL
    )
    assert main(words) == 0 and contents(tmp_path) == before


@posix
def test_a_header_that_claims_too_much_is_refused_under_a_memory_cap(tmp_path):
    Drawing.new("L", (8, 8)).save(png := tmp_path / "huge.png")
    content = bytearray(png.read_bytes())
    content[16:24] = struct.pack(">II", 90_000, 90_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    png.write_bytes(content)
    tifffile.imwrite(tiff := tmp_path / "huger.tif", np.zeros((8, 8), np.uint16))
    with tifffile.TiffFile(tiff, mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[tag].overwrite(400_000)
    run = limited("RLIMIT_DATA", 2**30, "decradle", png, tiff, "--out", tmp_path / "out")
    assert run.returncode == 1 and run.stderr.count("the limit for this kind of file") == 2


def holed():
    picture = np.random.default_rng(0).random((130, 150), np.float32)
    picture[20:70, 30:90], picture[0, 0] = np.nan, np.inf
    return picture


ODD = {
    "blank": lambda path: tifffile.imwrite(path, np.zeros((130, 150), np.uint16)),
    "saturated": lambda path: tifffile.imwrite(path, np.full((130, 150, 3), 255, np.uint8)),
    "tiny": lambda path: tifffile.imwrite(path, np.arange(6, dtype=np.uint8).reshape(1, 6)),
    "holed": lambda path: tifffile.imwrite(path, holed()),
    "void": lambda path: tifffile.imwrite(path, np.full((130, 150), np.nan, np.float32)),
    "signed": lambda path: tifffile.imwrite(
        path, np.nan_to_num(holed() * 900 - 500, posinf=0).astype(np.int16)
    ),
    "palette": lambda path: (
        Drawing.fromarray(np.random.default_rng(0).integers(0, 255, (130, 150), np.uint8))
        .convert("RGB")
        .quantize(16)
        .save(path)
    ),
    "CMYK": lambda path: Drawing.new("CMYK", (150, 130)).save(path),
    "3 pictures": lambda path: tifffile.imwrite(
        path, np.zeros((3, 130, 150), np.uint8), photometric="minisblack"
    ),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kind", ODD)
@pytest.mark.parametrize("command", ["align", "cracks", "mosaic", "decradle"])
def test_an_odd_picture_works_or_is_told_why_not(tmp_path, capsys, kind, command):
    paths = [tmp_path / "one.tif", tmp_path / "two.tif"]
    for path in paths:
        ODD[kind](path)
    status = main(
        [
            command,
            *map(str, paths),
            "--out",
            str(tmp_path / "out"),
            *["--method", "structure"] * (command == "align"),
        ]
    )
    said = "".join(capsys.readouterr())
    if kind == "CMYK" or (kind == "3 pictures" and command != "align"):  # which takes them as a stack
        assert status == 1 and kind in said
    elif command in ("cracks", "decradle"):
        assert status == 0 and all(
            read_image(path).shape == read_image(paths[0]).shape
            for path in tmp_path.glob("out/*.tif")
            if "density" not in path.name
        )
    elif kind in ("blank", "saturated", "void", "tiny", "3 pictures"):
        assert status in (2, 3) and ("too small" if kind == "tiny" else "blank") in said
    else:
        assert status in (0, 3)


def test_pictures_that_wait_on_the_disk_give_the_same_files(sample, tmp_path, monkeypatch):
    for name, held in (("memory", 2**29), ("disk", 0)):
        monkeypatch.setattr(disk_array, "HELD_BYTES", held)
        removal = remove_cradle(sample.xray.image, grain="bayes")
        assert isinstance(removal.learnt, disk_array.DiskArray) == (name == "disk")
        save_removal(removal, tmp_path / name)
    assert contents(tmp_path / "memory") == contents(tmp_path / "disk")


@posix
def test_a_full_disk_behind_the_output_is_named(tmp_path):
    (table := tmp_path / "points.csv").write_text("x,y\n1,2\n")
    record = Path(__file__).with_name("records") / "alignment-1.json"
    with Path("/dev/full").open("w") as full:
        run = subprocess.run(
            [*COMMAND, "points", record, table], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (run.returncode, run.stderr) == (1, "paintreg: standard output: No space left on device\n")
