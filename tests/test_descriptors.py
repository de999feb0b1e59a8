"""The descriptors, the poses that they give, the review of matches, and the paper's experiment."""

import csv
import hashlib
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from napari_paintreg import (
    Image,
    Matcher,
    align,
    describe,
    keep_match,
    load_alignment,
    reject_matches,
    save_alignment,
)
from napari_paintreg.cli import main
from napari_paintreg.descriptors.experiment import Trial, place_keypoints, run_trial
from napari_paintreg.descriptors.interface import Kind, descriptor_for, nearest
from napari_paintreg.errors import FileError, UsageError
from napari_paintreg.geometry.transform import Transform, inside
from napari_paintreg.images.image import Modality
from napari_paintreg.networks.published import download
from napari_paintreg.networks.superpoint import SuperPointNet
from napari_paintreg.registration import alignment as aligning
from napari_paintreg.registration.review import descriptor_matches, refined_matches
from napari_paintreg.sample.capture import Camera, photograph
from napari_paintreg.sample.textures import smooth_noise
from tests.conftest import true_error

POINTS = np.random.default_rng(0).uniform(80, 560, (40, 2))


def right(these, those):
    return (nearest(these, those)[0] == np.arange(len(these))).mean()


@pytest.mark.parametrize(
    ("kind", "length", "patch"), [("sift-upright", 128, 60), ("mfd", 160, 60), ("superpoint", 128, 8)]
)
def test_a_place_is_recognised_in_infrared(sample, kind, length, patch):
    here = describe(sample.visible, POINTS, kind, patch)
    there = describe(
        sample.infrared.image, POINTS, kind, patch / 5, mm_per_px=0.2, through=sample.infrared.truth
    )
    assert here.shape == (40, length) and np.allclose(np.linalg.norm(here, axis=1), 1, atol=1e-4)
    assert right(here, there) > 0.7


def test_only_oriented_sift_bears_a_turn_and_only_mfd_an_inversion(sample):
    grey = sample.panel.infrared
    turned = np.column_stack([POINTS[:, 1], grey.shape[1] - 1 - POINTS[:, 0]])
    scores = {
        kind: right(describe(grey, POINTS, kind, 50), describe(np.rot90(grey), turned, kind, 50))
        for kind in ("sift", "sift-upright")
    }
    assert scores["sift"] > 0.9 and scores["sift-upright"] < 0.2
    assert np.allclose(describe(grey, POINTS, "mfd", 50), describe(1 - grey, POINTS, "mfd", 50), atol=0.01)


def test_mfd_counts_the_orientation_of_stripes():
    stripes = np.tile(0.5 + 0.5 * np.sin(np.arange(200, dtype=np.float32)), (200, 1))
    counts = describe(stripes, [[100, 100]], "mfd", 64).reshape(2, 16, 5)
    assert counts[..., 0].min() > 0.17 and counts[..., 1:].max() < 0.01


@pytest.mark.parametrize("kind", list(Kind))
def test_a_blank_picture_gives_no_crash(kind):
    found = descriptor_for(kind).detect(np.zeros((70, 90), np.float32), 50)
    assert len(found.points) == len(found.vectors) <= 50


@pytest.mark.parametrize(
    ("method", "layer", "camera"),
    [
        ("superpoint", "xray", Camera(0.9, 93, mirrored=True, keystone=0.03)),
        ("superpoint", "infrared", Camera(1.1, 40)),
        ("mfd", "ultraviolet", Camera(0.8, 4, margin=-0.1)),
        ("sift", "infrared", Camera(0.9, 130, mirrored=True)),
        ("sift-upright", "infrared", Camera(0.9, 3)),
        (Matcher("mfd", on_cracks=True), "xray", Camera(1.1, 1)),
        (Matcher("superpoint", patch_px=12), "infrared", Camera(1.0, -2)),
    ],
)
def test_a_descriptor_gives_the_pose(sample, method, layer, camera):
    shot = photograph(getattr(sample.panel, layer), camera, Modality.OTHER, np.random.default_rng(1))
    result = align(sample.visible, shot.image, method=method)
    assert result.verdict == "good" and result.method == getattr(method, "name", method)
    assert true_error(result.transform, shot.truth, sample.visible.shape, shot.image.shape) < 0.3
    found = descriptor_matches(result)
    misses = np.linalg.norm(shot.truth.to_reference(found.moving) - found.reference, axis=1)
    assert found.accepted.sum() >= 12 and np.median(np.abs(misses - found.errors)) < 0.5


def test_the_cascade_goes_on_and_says_who_answered(sample, monkeypatch):
    monkeypatch.setattr(aligning, "by_structure", lambda *_: None)
    result = align(sample.visible, sample.infrared.image)
    assert result.method == "superpoint" and "Found by SuperPoint." in result.describe()
    real = aligning.by_descriptors
    monkeypatch.setattr(aligning, "by_descriptors", lambda *a: real(*a) if a[2].on_cracks else None)
    assert "Found by MFD on cracks." in align(sample.visible, sample.infrared.image).describe()


def test_an_easy_pair_does_not_load_torch(files, tmp_path):
    words = ["align", str(files["vis"]), str(files["irr"]), "--out", str(tmp_path)]
    code = (
        f"import sys; from napari_paintreg.cli import main; sys.exit(main({words}) or 'torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_overruling_a_match_moves_the_fit_and_is_saved(sample, tmp_path):
    first = align(sample.visible, sample.infrared.image)
    number = int(np.linalg.norm(first.witnesses.reference - (320, 400), axis=1).argmin())
    here, there = first.witnesses.reference[number], first.witnesses.moving[number]
    pulled = keep_match(first, here, there + (3, 0))
    assert 0.3 < (pulled.transform.to_moving(here) - first.transform.to_moving(here))[0, 0] < 3.3
    assert len(pulled.hand.landmarks) == 1 and len(pulled.witnesses) == len(first.witnesses)
    freed = reject_matches(pulled, here)
    assert np.linalg.norm(freed.transform.to_moving(here) - there) < 0.3
    assert (~refined_matches(freed).accepted).sum() == len(first.rejected) + 1
    again = load_alignment(save_alignment(freed, sample.visible, sample.infrared.image, tmp_path)[1])
    assert np.allclose(again.hand.rejected, [here]) and len(again.rejected) == len(freed.rejected)
    with pytest.raises(UsageError, match="cannot bend so far"):
        keep_match(first, here, there + 200)
    with pytest.raises(UsageError, match="at least 12"):
        reject_matches(first, first.witnesses.reference[5:])


@pytest.mark.parametrize("size", [3, 30, 55])
def test_keypoints_do_not_overlap_and_lie_on_both_images(sample, size):
    trial = Trial(sample.visible, sample.xray.image, sample.xray.truth).cropped()
    points = place_keypoints(trial, size, 100, np.random.default_rng(size))
    apart = np.abs(points[:, None] - points).max(axis=2) + 1e3 * np.eye(100)
    assert apart.min() > size - 1e-6 and inside(points, trial.reference.shape, size / 2 - 1).all()
    assert inside(trial.transform.to_moving(points), trial.moving.shape, size / 2 - 1).all()


def test_nothing_matches_by_position():
    one, other = (Image(smooth_noise((600, 600), 9, seed)) for seed in (1, 2))
    scores, skipped = run_trial(Trial(one, other, Transform(np.eye(3))), [45, 80], seeds=2)
    assert skipped == [80] and len(scores) == 3 and max(score.accuracy for score in scores) < 0.06
    same, _ = run_trial(Trial(one, replace(one), Transform(np.eye(3))), [6], seeds=1)
    assert min(score.accuracy for score in same) > 0.9


def test_evaluate_writes_a_table_and_plots(files, tmp_path, capsys):
    (moving := tmp_path / "=1+$x^$.tif").write_bytes(files["irr"].read_bytes())
    words = [
        "evaluate",
        str(files["vis"]),
        str(moving),
        "--ppi",
        "150",
        "--sizes",
        "2",
        "8",
        "40",
        "--seeds",
        "2",
    ]
    for _ in range(2):
        assert main([*words, "--keypoints", "30", "--out", str(tmp_path / "out")]) == 0
    assert "do not fit: 40 mm" in capsys.readouterr().out and len(list(tmp_path.glob("out/*.png"))) == 3
    rows = list(csv.DictReader(next(tmp_path.glob("out/*.csv")).read_text("utf-8-sig").splitlines()))
    assert len(rows) == 2 * 3 * 2 and {row["image"] for row in rows} == {"'=1+$x^$"}
    assert all(float(row["accuracy"]) > 0.5 for row in rows if row["patch"] == "8.0")
    assert main(["evaluate", str(files["uv"]), str(moving), "--out", str(tmp_path / "out")]) == 1
    assert "it is the result for vis" in capsys.readouterr().err


def test_weights_of_the_published_layout_load_without_unpickling(tmp_path, monkeypatch):
    torch.manual_seed(0)
    network = SuperPointNet((64, 64, 128, 128, 256, 256, 256)).eval()
    assert sum(each.numel() for each in network.parameters()) == 1_304_067
    torch.save(network.to(memory_format=torch.channels_last).state_dict(), path := tmp_path / "published.pth")
    monkeypatch.delattr(torch, "load")
    patch = np.random.default_rng(0).random((1, 64, 64), np.float32)
    expected = network(torch.from_numpy(patch)[None])[1][0, :, 3:5, 3:5].mean((1, 2)).detach().numpy()
    assert np.allclose(
        descriptor_for("superpoint", path).describe(patch), expected / np.linalg.norm(expected), atol=1e-4
    )

    blob = hashlib.sha1(b"blob %d\0" % path.stat().st_size + path.read_bytes()).hexdigest()
    assert download(tmp_path / "kept", path.as_uri(), blob).read_bytes() == path.read_bytes()
    with pytest.raises(FileError, match="wrong checksum"):
        download(tmp_path / "bad", path.as_uri())
    assert not (tmp_path / "bad").exists()
    (junk := tmp_path / "junk.pth").write_bytes(b"not weights")
    with pytest.raises(FileError, match="does not hold SuperPoint weights"):
        descriptor_for("superpoint", junk)


def test_an_empty_patch_is_nearest_to_nothing():
    these, those = np.float32([[1, 0]]), np.float32([[0, 0], [0.4, 0.917]])
    assert nearest(these, those)[0].tolist() == [1]
