"""The same results on any number of threads, and the ways in which Windows and Macs differ."""

import hashlib
import mmap
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
import torch
from threadpoolctl import threadpool_info, threadpool_limits

import napari_paintreg as paintreg
from napari_paintreg.cli import main
from napari_paintreg.errors import FileError, UsageError
from napari_paintreg.images import atomic, tiff
from napari_paintreg.images.disk_array import DiskArray, ScratchFile
from napari_paintreg.images.pixels import tiles
from napari_paintreg.networks.device import device
from tests.test_mosaic import cut


def test_pixels_do_not_depend_on_the_number_of_threads(sample, monkeypatch):
    def digests():
        results = (
            paintreg.align(sample.visible, sample.xray.image)
            .apply(sample.xray.image.pixels / np.float32(7))
            .pixels,
            paintreg.remove_cradle(sample.xray.image.pixels / np.float32(7), grain="both").result(),
            paintreg.join_tiles(next(cut(sample.panel.infrared, 300))).image.pixels,
            paintreg.segment_cracks(sample.infrared.image).probability.base,
        )
        return [hashlib.sha256(np.asarray(pixels).tobytes()).hexdigest() for pixels in results]

    found, usual = [], (cv2.getNumThreads(), torch.get_num_threads())
    try:
        for threads in (1, 3):
            monkeypatch.setattr(os, "cpu_count", lambda threads=threads: threads)
            cv2.setNumThreads(threads)
            torch.set_num_threads(threads)
            with threadpool_limits(threads, "blas"):
                before = threadpool_info()
                found.append(digests())
                assert all(
                    library in threadpool_info() for library in before
                )  # the caller's setting is restored
    finally:
        cv2.setNumThreads(usual[0])
        torch.set_num_threads(usual[1])
    assert found[0] == found[1]


@pytest.fixture
def rewinding(monkeypatch):
    """Mapping a file rewinds it, as on Windows, and threads change places at every chance."""
    real, interval = mmap.mmap, sys.getswitchinterval()

    def mapping(number, *words, **options):
        for _ in range(5):
            os.lseek(number, 0, os.SEEK_SET)
            time.sleep(0)
        return real(number, *words, **options)

    monkeypatch.setattr(mmap, "mmap", mapping)
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


def test_many_threads_read_a_compressed_tiff(tmp_path, monkeypatch, rewinding):
    monkeypatch.setattr(tiff, "HELD_BYTES", 0)
    pixels = np.random.default_rng(0).integers(1, 255, (3000, 1500), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pixels, compression="lzw", rowsperstrip=2)
    lazy, windows = paintreg.read_image(tmp_path / "a.tif").pixels, tiles(pixels.shape, 3, 1500)
    with ThreadPoolExecutor(16) as pool:
        assert np.array_equal(np.vstack(list(pool.map(lazy.__getitem__, windows))), pixels)
    assert np.array_equal(lazy[:, :], pixels)


def test_many_threads_share_a_scratch_file(rewinding):
    scratch = ScratchFile()

    def stored(level):
        (pixels := DiskArray((100, 300), np.uint16, scratch))[0:100, 0:300] = level
        return pixels

    with ThreadPoolExecutor(16) as pool:
        held = list(pool.map(stored, range(1, 601)))
    assert all((pixels[:, :] == level).all() for level, pixels in enumerate(held, 1))


@pytest.mark.parametrize("failing", range(4))
def test_files_are_replaced_all_or_none(tmp_path, monkeypatch, failing):
    paths, real, calls = [tmp_path / "a.tif", tmp_path / "a.json"], Path.replace, iter(range(99))
    for path in paths:
        path.write_text("old")

    def replace(source, target):
        if next(calls) == failing:
            raise PermissionError(13, "in use")
        return real(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(FileError, match=paths[failing % 2].name), atomic.together(paths) as places:
        for place in places:
            place.write_text("new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old", "old"]


@pytest.mark.skipif(sys.platform != "win32", reason="elsewhere an open file can be replaced")
@pytest.mark.parametrize("command", ["decradle", "batch"])
def test_an_output_that_a_viewer_holds_is_named_and_nothing_changes(files, tmp_path, capsys, command):
    (source := tmp_path / "in/xray.tif").parent.mkdir()
    source.write_bytes(files["xray"].read_bytes())
    words = [command, str(source if command == "decradle" else source.parent), "--out", str(tmp_path / "out")]
    assert main(words) == 0
    for done in tmp_path.glob("out/*/finished.json"):
        done.unlink()
    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("out/**/*.tif")}
    with next(tmp_path.glob("out/**/*.mask.tif" if command == "decradle" else "out/*/report.html")).open(
        "rb"
    ) as held:
        assert main(words) == 1
    assert f"{Path(held.name).name}: it is open in another program" in "".join(capsys.readouterr())
    assert before == {path: path.stat().st_mtime_ns for path in tmp_path.glob("out/**/*.tif")}


def test_no_gpu_is_used_unasked_and_apples_never(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert device() == "cpu"
    monkeypatch.setenv("PAINTREG_DEVICE", "cuda")
    assert device() == "cuda"
    monkeypatch.setenv("PAINTREG_DEVICE", "mps")
    with pytest.raises(UsageError, match="cpu or cuda"):
        device()
