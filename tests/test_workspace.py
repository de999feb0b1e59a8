"""Steps that chain, the one history, and arrays in and out."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_paintreg as paintreg
from napari_paintreg import CracksStep, CradleStep, Entry, Image, Landmarks, Project, Results, UsageError
from napari_paintreg.project import members
from napari_paintreg.project.landmark_book import LandmarkBook
from napari_paintreg.project.workspace import Workspace


@pytest.fixture(scope="module")
def chained(sample):
    project = Project([Entry(sample.visible), Entry(replace(sample.xray.image, name="xray"))], "sample VIS")
    return project.with_step(CradleStep("xray", grain="none")).with_step(CracksStep("xray without cradle"))


def test_a_changed_input_makes_what_follows_stale(chained):
    results, (cradle, cracks) = Results(), chained.steps
    made = results.make(chained, cracks)
    assert np.array_equal(made.result.image, paintreg.remove_cradle(chained["xray"].image, grain="none"))
    lower = chained.with_step(replace(cracks, threshold=0.3))
    assert results.make(lower, lower.steps[1]).result.probability is made.result.probability
    changed = chained.with_step(replace(cradle, grain="fibre"))
    assert results.current(changed, cracks) is None and results.current(chained, cracks) is made
    assert (
        chained.without("xray without cradle").steps
        == ()
        == chained.with_step(replace(cradle, remove=False)).steps[1:]
    )


def test_names_follow_a_renaming_and_never_collide(chained, tmp_path):
    renamed = chained.with_look("xray without cradle", paintreg.Look(gamma=2)).renamed("xray", "film")
    assert [step.name for step in renamed.steps] == ["film without cradle", "film without cradle cracks"]
    exported = Image(np.eye(80), "film without cradle")
    assert renamed.with_image(exported).entries[-1].name == "film without cradle (2)"
    crowded = renamed.without("film without cradle").with_image(exported).with_step(CradleStep("film"))
    assert [entry.name for entry in crowded.entries][1:] == ["film", "film without cradle (2)"]
    paintreg.save_project(renamed, tmp_path / "a.paintreg")
    opened = paintreg.load_project(tmp_path / "a.paintreg")
    assert opened.looks["film without cradle"].gamma == 2 and opened.steps[0] == renamed.steps[0]
    for wrong in (
        lambda: chained.renamed("xray", "sample VIS"),
        lambda: chained.with_step(CracksStep("nothing")),
        lambda: CradleStep("xray", grain="fiber"),
        lambda: CradleStep("xray", seed=-1),
    ):
        with pytest.raises(UsageError):
            wrong()


def test_one_history_holds_every_edit(chained, tmp_path):
    workspace = Workspace()
    workspace.start(chained, tmp_path / "a.paintreg")
    for scale in (1, 2, 3):
        workspace.edit(workspace.project.with_entry("xray", mm_per_px=scale), "scale", merge="drag")
    workspace.edit(workspace.project.without("xray"), "removing")
    workspace.undo()
    assert workspace.project["xray"].mm_per_px == 3 and workspace.unsaved and workspace.to_redo == "removing"
    workspace.undo()
    assert workspace.project is chained and not workspace.unsaved and workspace.to_undo is None


def test_hand_work_outlasts_forgetting(sample, tmp_path):
    result = paintreg.align(sample.visible, sample.infrared.image)
    result = paintreg.reject_matches(result, result.witnesses.reference[:1])
    project = (
        Project()
        .with_image(sample.infrared.image)
        .with_image(sample.visible)
        .with_alignment("sample IRR", result)
    )
    paintreg.save_project(project.with_alignment("sample IRR", None), tmp_path / "a.paintreg")
    opened = paintreg.load_project(tmp_path / "a.paintreg")
    assert not opened.aligned and len(opened["sample IRR"].hand_work["sample VIS"].rejected) == 1


def test_deleting_a_pair_keeps_a_spot_that_another_layer_uses():
    book = LandmarkBook()
    for image, other in (("vis", "irr"), ("irr", "vis"), ("uv", "vis")):
        assert book.click(image, other, np.ones(2)) == 0
    book.delete(0, "vis", "uv")
    assert (book.pairs("vis", "irr")[0], book.pairs("vis", "uv")[0], book.waiting("uv", "vis")) == (
        [0],
        [],
        None,
    )


def test_detecting_after_a_stroke_and_erasing_a_protection(sample, cradle):
    shape, x = sample.xray.image.shape, int(cradle.members[0].outline[:, 0].mean())
    spot, everywhere = np.s_[10:20, x : x + 5], np.ones((10, 5), bool)
    step = members.with_stroke(CradleStep("xray"), shape, spot, everywhere * np.uint8(4), everywhere)
    step, kept = members.with_detected(step, cradle, shape)
    assert kept == 0 and len(step.cradle.members) == 7
    assert not members.with_stroke(step, shape, spot, everywhere * np.uint8(0), everywhere).cradle.paint.tiles


@given(
    st.sampled_from(["?", "u1", "i2", ">u2", "i8", "f4", "f8"]),
    st.sampled_from([(), (1,), (2,), (4,), (7,), (2, 3)]),
    st.sampled_from([None, "nearest", "linear", "cubic"]),
)
def test_any_array_is_warped_into_its_own_kind(dtype, bands, interpolation):
    corners, blank = np.array([[0, 0], [59, 0], [59, 49], [0, 49]]), np.zeros((70, 80))
    shift = paintreg.align(blank, blank, landmarks=Landmarks(corners, corners + (7, 4)), refine=False)
    array = np.random.default_rng(0).integers(0, 2 if dtype == "?" else 100, (70, 80, *bands)).astype(dtype)
    if dtype == "i8" and interpolation in (None, "nearest"):
        array += 2**60
    warped = shift.warp(array, interpolation, fill=1)
    assert (warped.dtype, warped.shape) == (array.dtype, array.shape) and (warped[67:] == 1).all()
    assert np.array_equal(warped[:66, :73], array[4:, 7:]) or np.allclose(
        warped[:66, :73], array[4:, 7:], rtol=0, atol=1e-2 * (dtype[0] == "f")
    )


def test_labels_are_never_made_up(sample):
    result = paintreg.align(sample.visible, sample.xray.image)
    labels = np.random.default_rng(0).choice(np.array([0, 9, 200], np.uint8), result.moving_shape)
    assert set(np.unique(result.warp(labels))) == {0, 9, 200}
    with pytest.raises(UsageError, match="is for an image of"):
        result.warp(labels[1:])


def test_every_export_is_documented():
    assert all(len(getattr(paintreg, name).__doc__ or "") > 20 for name in paintreg.__all__)


def test_a_figure_stays_on_the_paint_when_the_reference_changes(sample, tmp_path):
    infrared = sample.infrared.image
    entries = [
        Entry(sample.visible),
        Entry(infrared, alignments={"sample VIS": paintreg.align(sample.visible, infrared)}),
    ]
    view = paintreg.View(("sample VIS", "sample IRR"), "curtain", (200, 300), 1, (160, 120), (80, 60))
    project = Project(
        entries, "sample VIS", figures={"detail": view}, hand_off=paintreg.HandOff(set(), results=False)
    )
    for name, one in (("before", project), ("after", project.with_reference("sample IRR"))):
        paintreg.run_project(one, tmp_path / name)
    assert (tmp_path / "before/figures/detail.png").read_bytes() == (
        tmp_path / "after/figures/detail.png"
    ).read_bytes()
    assert not project.with_reference("sample IRR").without("sample VIS").figures
