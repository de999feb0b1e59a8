"""Slips with files and folders lose nothing and mislabel nothing, by whichever door one comes."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from PIL import Image as Pillow
from psd_tools import PSDImage

import napari_paintreg as paintreg
from napari_paintreg import Entry, HandOff, Image, Matcher, Project, align, read_image, write_image
from napari_paintreg.errors import OtherMasks, UsageError, WouldReplace
from napari_paintreg.images.image import holds_bands
from tests.test_batch import verdicts
from tests.test_command import run
from tests.test_mosaic import cut
from tests.test_odd_files import dicom


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def namesakes(sample, tmp_path):
    """Two X-rays of one size, both called xray.tif."""
    paths = [tmp_path / folder / "xray.tif" for folder in "ab"]
    for path, pixels in zip(paths, (sample.xray.image.pixels, sample.xray.image.pixels // 2), strict=True):
        write_image(path, pixels)
    return paths


@pytest.mark.parametrize("command", ["align", "decradle", "cracks", "mosaic"])
def test_the_result_for_a_namesake_is_replaced_only_when_asked(files, namesakes, tmp_path, capsys, command):
    words = {"align": [files["vis"]], "decradle": ["--grain", "none"], "cracks": ["--tone", "dark"]}.get(
        command, []
    )
    out = tmp_path / "out"
    assert run(command, *words, namesakes[0], "--out", out) == 0
    before = contents(out)
    assert run(command, *words, namesakes[1], "--out", out) == 1
    assert "--replace" in capsys.readouterr().err and contents(out) == before
    assert run(command, *words, namesakes[1], "--out", out, "--replace") == 0 and contents(out) != before
    for record in out.glob("*.json"):
        record.unlink()
    assert run(command, *words, namesakes[0], "--out", out) == 1


def test_arrays_and_projects_are_told_apart_too(sample, tmp_path):
    visible, before, after = replace(sample.visible, name="vis"), sample.panel.infrared, sample.panel.xray
    result = align(visible, before)
    for _ in range(2):
        paintreg.save_alignment(result, visible, before, tmp_path / "one")
    with pytest.raises(WouldReplace, match="another moving"):
        paintreg.save_alignment(align(visible, after), visible, after, tmp_path / "one")

    def project(pixels):
        return Project((Entry(visible), Entry(Image(pixels, "irr"), alignments={"vis": result})), "vis")

    paintreg.run_project(project(before), tmp_path / "all")
    kept = contents(tmp_path / "all")
    with pytest.raises(WouldReplace, match="another image called irr"):
        paintreg.run_project(project(after), tmp_path / "all")
    assert contents(tmp_path / "all") == kept
    paintreg.run_project(project(after), tmp_path / "all", replace=True)
    assert contents(tmp_path / "all") != kept


def test_a_fuller_mosaic_stays_and_a_folder_or_a_wildcard_names_the_tiles(sample, tmp_path, capsys):
    tiles = next(cut(sample.panel.infrared, 300))
    for number, tile in enumerate(tiles):
        write_image(tmp_path / f"plates [1]/{number}.tif", tile)
    (tmp_path / "plates [1]/notes.txt").write_text("mine")
    for words in ("plates [1]", "plates [1]/*.tif"):
        assert run("mosaic", tmp_path / words, "--out", tmp_path / "out") == 0
    said = capsys.readouterr().out
    assert said.count(f"{len(tiles)} of {len(tiles)} tiles") == 2 and "notes.txt: not used" in said
    fewer = paintreg.join_tiles([read_image(tmp_path / "plates [1]/0.tif")])
    with pytest.raises(WouldReplace, match="a fuller mosaic"):
        paintreg.save_mosaic(fewer, tmp_path / "out")
    paintreg.save_mosaic(fewer, tmp_path / "out", replace=True)
    assert read_image(tmp_path / "out/mosaic.tif").shape == fewer.image.shape


def test_a_mosaic_loses_no_tile_and_no_anchor_unasked(sample, tmp_path):
    grey = (sample.panel.infrared * 255).astype("u1")
    a, b, c = (Image(grey[top : top + 340], name) for name, top in zip("abc", (0, 230, 460), strict=True))
    paintreg.save_mosaic(paintreg.join_tiles([a, b]), tmp_path)
    with pytest.raises(WouldReplace, match="with a, which this one lacks"):
        paintreg.save_mosaic(paintreg.join_tiles([b, c]), tmp_path)
    paintreg.save_mosaic(paintreg.join_tiles([a, b, c], sample.visible), tmp_path)
    kept = contents(tmp_path)
    with pytest.raises(WouldReplace, match="this mosaic is not"):
        paintreg.save_mosaic(paintreg.join_tiles([a, b, c]), tmp_path)
    assert contents(tmp_path) == kept


def test_an_earlier_mosaic_among_the_tiles_is_no_tile(sample, tmp_path):
    tiles = next(cut(sample.panel.infrared, 300))
    for number, tile in enumerate(tiles):
        write_image(tmp_path / f"m/{number}.tif", tile)
    for out in ("m", "again"):
        assert run("mosaic", tmp_path / "m", "--out", tmp_path / out) == 0
    assert len(json.loads((tmp_path / "again/mosaic.json").read_text())["tiles"]) == len(tiles)


def test_outputs_of_release_0_2_are_known_by_their_files(files, namesakes, tmp_path):
    visible, xray, other = map(read_image, (files["vis"], *namesakes))
    result, out = align(visible, xray), tmp_path / "out"

    def project(image):
        return Project((Entry(visible), Entry(image, alignments={"vis": result})), "vis")

    written = paintreg.run_project(project(xray), out)
    mark = json.loads((out / "painting.json").read_text())
    del mark["named"]
    (out / "painting.json").write_text(json.dumps(mark | {"images": ["looks that were decoded otherwise"]}))
    with pytest.raises(WouldReplace, match="another image called xray"):
        paintreg.run_project(project(other), out)
    assert paintreg.run_project(project(xray), out) == written


def test_the_engine_refuses_what_the_command_does(sample):
    pair, marks = (sample.visible, sample.xray.image), paintreg.Landmarks(np.eye(4, 2), np.eye(4, 2))
    for call in (
        lambda: align(*pair, refine=False),
        lambda: align(*pair, landmarks=marks, method="sift"),
        lambda: Matcher("sift", weights="other.pth"),
        lambda: Matcher("mfd", patch_px=0),
        lambda: paintreg.detect_members(pair[1], vertical=-1),
        lambda: paintreg.segment_cracks(pair[1], widest=0),
    ):
        with pytest.raises(UsageError):
            call()


def test_a_project_keeps_its_weights_when_it_is_moved(tmp_path):
    method = Matcher("superpoint", weights=tmp_path / "here/nets/other.pth")
    paintreg.save_project(Project(method=method), tmp_path / "here/a.paintreg")
    shutil.move(tmp_path / "here", tmp_path / "there")
    assert (
        paintreg.load_project(tmp_path / "there/a.paintreg").method.weights
        == tmp_path / "there/nets/other.pth"
    )


def test_a_borrowed_transform_claims_no_measurement(files, namesakes, sample, tmp_path, capsys):
    run("align", files["vis"], namesakes[0], "--out", tmp_path / "first")
    assert run("apply", tmp_path / "first/xray.json", namesakes[1], "--out", tmp_path / "second") == 0
    assert "borrowed from xray.tif" in capsys.readouterr().out
    result = align(sample.visible, read_image(namesakes[0]))
    paintreg.save_alignment(result, sample.visible, read_image(namesakes[1]), tmp_path / "third")
    for folder in ("second", "third"):
        record = json.loads((tmp_path / folder / "xray.json").read_text())
        assert (record["verdict"], record["error_px"], record["borrowed_from"]["name"]) == (
            "check",
            None,
            "xray.tif",
        )
        with tifffile.TiffFile(tmp_path / folder / "xray.tif") as file:
            assert "borrowed" in file.pages.first.description and "Off by" not in file.pages.first.description


def test_masks_of_another_xray_are_used_only_when_asked(namesakes, tmp_path):
    first, copy = map(read_image, namesakes)
    paintreg.save_masks(paintreg.detect_members(first), first, masks := tmp_path / "masks.json")
    assert len(paintreg.load_masks(masks, copy).members) == 7
    write_image(namesakes[1], first.pixels[::-1])
    second = read_image(namesakes[1])
    with pytest.raises(OtherMasks):
        paintreg.load_masks(masks, second)
    words = "decradle", namesakes[1], "--masks", masks, "--grain", "none", "--out", tmp_path / "out"
    assert (run(*words), run(*words, "--borrow-masks")) == (1, 0)


@pytest.mark.parametrize("count", [2, 4])
def test_every_band_of_an_array_is_carried(sample, count):
    pixels = sample.xray.image.pixels
    result, bands = align(sample.visible, pixels), np.dstack([pixels // (9 + band) for band in range(count)])
    carried = result.apply(bands).pixels
    for band in range(count):
        assert np.array_equal(carried[..., band], result.apply(bands[..., band].copy()).pixels[:, :][..., 0])
    with pytest.raises(UsageError, match="no transparency"):
        align(sample.visible, bands)


@pytest.mark.parametrize("levels", [np.linspace(0, 255, 50), 255])
def test_a_sparse_last_band_is_no_transparency(sample, levels):
    grey = (sample.panel.infrared * 255).astype("u1")
    result, bands = align(sample.visible, grey), np.dstack([grey, grey, grey, 0 * grey])
    bands[100:150, 100:150, 3] = levels
    expected = np.atleast_3d(result.apply(grey).pixels[:, :])[..., 0]
    assert np.array_equal(result.apply(bands).pixels[:, :][..., 0], expected)
    cut_out = np.zeros_like(bands)
    cut_out[100:150, 100:150] = 255
    assert not holds_bands(cut_out)


def test_a_batch_takes_the_overall_view_and_accounts_for_every_file(sample, files, tmp_path):
    work, out = tmp_path / "work", tmp_path / "out"
    write_image(work / "vis.tif", sample.visible.pixels[200:560, 150:500])
    shutil.copy(files["vis"], work / "vis the whole front.tif")
    (work / "Infrared").mkdir()
    Pillow.fromarray((sample.panel.infrared * 255).astype("u1")).save(work / "Infrared/001.bmp")
    dicom(work / "IM0001", (sample.panel.infrared * 4095).astype("u2"))
    (work / "notes.txt").write_text("mine")
    shutil.copy(files["uv"], work / "raw.nef")
    assert run("batch", work, "--out", out) == 0
    expected = dict.fromkeys(("vis", "001", "IM0001"), "good") | dict.fromkeys(
        ("notes.txt", "raw.nef"), "not used"
    )
    assert {name: verdict for (_, name), verdict in verdicts(out).items()} == expected
    assert [read_image(path).shape for path in out.glob("work/layers/*")] == [sample.visible.shape] * 4
    assert paintreg.load_project(out / "work/work.paintreg")["001"].image.modality == "IRR"

    (work / "IM0001").unlink()
    (out / "work/work.paintreg").unlink()
    assert run("batch", work, "--out", out) == 0
    assert len(list(out.glob("work/layers/*"))) == 3 and (out / "work/earlier/layers/IM0001.tif").exists()


def test_a_photoshop_file_is_made_of_what_is_not_aligned(sample, tmp_path):
    xray, mosaic = replace(sample.xray.image, name="xray"), paintreg.join_tiles([sample.infrared.image])
    entries = (
        Entry(xray),
        Entry(mosaic.image, mosaic=mosaic),
    )
    layers = {"xray": ["xray", "xray without cradle"], "mosaic": ["mosaic"]}
    for number, chosen in enumerate(([entries[0]], [entries[1]], entries)):
        project = Project(tuple(chosen), chosen[0].image.name, hand_off=HandOff({"psd"}))
        if "xray" in project:
            project = project.with_step(paintreg.CradleStep("xray", grain="none"))
        written = [
            path for path in paintreg.run_project(project, tmp_path / str(number)) if path.suffix == ".psd"
        ]
        assert [[layer.name for layer in PSDImage.open(path)] for path in written] == [
            layers[entry.image.name] for entry in chosen
        ]
