"""Craquelure: what the network finds in paint whose cracks are known, and the files that come of it."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile
from skimage.morphology import skeletonize

from napari_paintreg import Cracks, Image, read_image, save_cracks, segment_cracks, write_image
from napari_paintreg.cli import main
from napari_paintreg.craquelure import segmentation
from napari_paintreg.craquelure.cracks import Stroke
from napari_paintreg.images.paint import Paint
from napari_paintreg.images.pyramid import Pyramid
from napari_paintreg.networks.running import SHIPPED
from napari_paintreg.sample.cracks import grow_cracks
from napari_paintreg.sample.textures import smooth_noise, wood_grain


def near(these, those, reach=2):
    return (cv2.distanceTransform((~those).view(np.uint8), cv2.DIST_L2, 3)[these] <= reach).mean()


def f1(cracks, truth, reach=2):
    found, truth = cracks.centre_lines[:, :] > 0, skeletonize(truth)
    return 2 / (1 / near(found, truth, reach) + 1 / near(truth, found, reach))


def cracked_paint(shape=(300, 340), cell=60):
    depth = grow_cracks(shape, cell, 5)
    paint = 0.6 + 0.1 * smooth_noise(shape, 80, 1) + 0.015 * smooth_noise(shape, 3, 2)
    return (paint * (1 - 0.45 * depth)).astype(np.float32), depth > 0.22


@pytest.mark.parametrize("modality", ["visible", "infrared", "ultraviolet", "xray"])
def test_the_cracks_of_the_sample_are_found(sample, modality):
    assert f1(segment_cracks(getattr(sample.panel, modality)), sample.panel.cracks) > 0.8


def test_underdrawing_and_wood_grain_are_not_cracks(sample):
    panel = sample.panel
    drawing = panel.underdrawing & (cv2.dilate(panel.cracks.view(np.uint8), np.ones((5, 5))) == 0)
    assert (segment_cracks(panel.infrared).mask[:, :][drawing] > 0).mean() < 0.1
    assert segment_cracks(0.5 + 0.05 * wood_grain((300, 300), 9, 4)).share() < 0.003


def test_depth_and_polarity_do_not_matter():
    paint, truth = cracked_paint()
    found = segment_cracks(paint)
    assert f1(found, truth) > 0.95
    for other in (1 - paint, (paint * 4000).astype(np.uint16), np.dstack([paint * 255] * 3).astype(np.uint8)):
        assert (segment_cracks(other).mask[:, :] != found.mask[:, :]).mean() < 0.003
    assert segment_cracks(paint, tone="bright").share() < 0.002


def test_tiles_leave_no_seams(monkeypatch):
    paint, _ = cracked_paint()
    whole = segment_cracks(paint).mask[:, :]
    monkeypatch.setattr(segmentation, "TILE", 128)
    assert (segment_cracks(paint).mask[:, :] != whole).mean() < 0.002


def test_wide_cracks_are_found_in_a_reduced_copy():
    paint, truth = cracked_paint((150, 170))
    macro, truth = (
        cv2.resize(each, (1363, 1201), interpolation=cv2.INTER_CUBIC) for each in (paint, truth * 1.0)
    )
    assert f1(segment_cracks(macro, widest=40), truth > 0.5, 8) > 0.9


def test_missing_data_has_no_cracks_and_no_area():
    paint, _ = cracked_paint()
    holed = paint.copy()
    holed[:, 170:] = np.nan
    found = segment_cracks(holed)
    assert not found.mask[:, 167:].any()
    assert found.share() == pytest.approx(segment_cracks(paint[:, :170]).share(), rel=0.1)


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (90, 90)])
def test_a_blank_or_tiny_image_has_none(shape):
    assert segment_cracks(np.full(shape, 7, np.uint8), widest=20).share() == 0


def test_junctions_share_threshold_and_brush():
    drawn = np.zeros((1100, 200), np.uint8)
    drawn[20:1090, 99:102] = drawn[1023:1026, 100:180] = 255  # a T on the border between two pieces
    drawn[299:302, 30:170] = 150  # a fainter cross
    cracks = Cracks(Image(drawn), Pyramid(drawn))
    assert np.allclose(cracks.junctions(), [[100, 300], [100, 1024]], atol=1.5)
    assert cracks.share() == np.count_nonzero(drawn) / drawn.size
    assert len(replace(cracks, threshold=0.7).junctions()) == 1
    erased = Paint().painted(np.s_[1000:1050, 103:190], np.full((50, 87), Stroke.SOUND))
    assert np.allclose(replace(cracks, paint=erased).junctions(), [[100, 300]], atol=1.5)


def test_a_click_snaps_to_a_junction():
    paint, truth = cracked_paint()
    true = Cracks(Image(paint), Pyramid(truth * np.uint8(255))).junctions()
    snapped = [segmentation.nearest_junction(Image(paint), point + (3, -3)) for point in true[5:15]]
    assert (
        np.median([np.linalg.norm(a - b) for a, b in zip(snapped, true[5:15], strict=True) if a is not None])
        < 1.5
    )
    assert segmentation.nearest_junction(Image(np.ones((99, 99))), np.array([50, 50.0])) is None


def test_the_command_and_its_corrections(tmp_path, capsys):
    paint, truth = cracked_paint()
    source, out = tmp_path / "irr.tif", tmp_path / "out"
    write_image(source, Image((paint * 65535).astype(np.uint16), ppi=400))
    assert main(["cracks", str(source), "--out", str(out)]) == 0
    mask, record = tifffile.imread(out / "irr.cracks.tif"), json.loads((out / "irr.cracks.json").read_text())
    assert near(truth, mask > 0) > 0.95 and read_image(out / "irr.cracks.tif").ppi == 400
    assert (
        record["cracked_share"] == (mask > 0).mean()
        and f"{record['cracked_share']:.1%}" in capsys.readouterr().out
    )
    assert (
        len(np.loadtxt(out / "irr.cracks.junctions.csv", delimiter=",", skiprows=1))
        == record["junctions"]
        > 20
    )

    strokes = Paint().painted(np.s_[0:100, 0:340], np.full((100, 340), Stroke.SOUND))
    save_cracks(replace(segment_cracks(read_image(source), threshold=0.7), paint=strokes), out)
    corrected, again = tifffile.imread(out / "irr.cracks.tif"), tmp_path / "again"
    corrections = ["--corrections", str(out / "irr.cracks.json"), "--out", str(again)]
    assert main(["cracks", str(source), *corrections]) == 0
    assert not corrected[:100].any() and np.array_equal(tifffile.imread(again / "irr.cracks.tif"), corrected)
    assert main(["cracks", str(out / "irr.cracks.lines.tif"), *corrections]) == 1
    assert main(["cracks", str(source), "--out", str(out)]) == 0 and list(out.glob("*.earlier-*.json"))


def test_the_shipped_weights_are_small():
    sizes = [path.stat().st_size for path in SHIPPED.glob("*.safetensors")]
    assert len(sizes) == 3 and max(sizes) < 5e6
