import numpy as np
import pytest
from hypothesis import settings

from napari_paintreg import Entry, Project, align, detect_members, make_sample, write_image

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def sample():
    return make_sample((800, 640), rng=3)


@pytest.fixture(scope="session")
def files(sample, tmp_path_factory):
    """The sample on disk, by short names."""
    folder = tmp_path_factory.mktemp("originals")
    paths = {name: folder / f"{name}.tif" for name in ("vis", "irr", "uv", "xray")}
    for image, path in zip(sample.images, paths.values(), strict=True):
        write_image(path, image)
    return paths


@pytest.fixture(scope="session")
def bare(sample):
    return sample.bare_xray.pixels / np.float32(65535)


@pytest.fixture(scope="session")
def cradled(sample):
    return sample.xray.image.pixels / np.float32(65535)


@pytest.fixture(scope="session")
def cradle(cradled):
    return detect_members(cradled)


def true_error(transform, truth, shape, moving_shape):
    """Mean miss, in reference px, over the part of the painting that both images show."""
    points = np.dstack(np.meshgrid(*(np.linspace(0.05, 0.95, 40) * side for side in shape[1::-1]))).reshape(
        -1, 2
    )
    there = truth.to_moving(points)
    seen = ((there > 8) & (there < np.array(moving_shape[1::-1]) - 8)).all(axis=1)
    return np.linalg.norm(transform.to_reference(there[seen]) - points[seen], axis=1).mean()


@pytest.fixture
def window(qtbot, tmp_path, monkeypatch):
    """Opens the application on some images, or plain napari, and closes it after the test."""
    import napari

    from napari_paintreg.project import recovery
    from tests.window import open_application

    viewers = []
    monkeypatch.setattr(recovery, "state_folder", lambda: tmp_path / "state")

    def open_(images=(), plain=False):
        opened = napari.Viewer() if plain else open_application(images)
        viewers.append(opened if plain else opened.viewer)
        return opened

    yield open_
    for viewer in viewers:
        if viewer in napari.Viewer._instances:
            viewer.close()


@pytest.fixture
def answer(monkeypatch):
    """Has one of the dialogs give some answers in turn, and then the last again. Returns what it was asked."""
    from napari_paintreg.widgets.common import dialogs

    def set_(dialog, *answers):
        asked = []
        monkeypatch.setattr(
            dialogs, dialog, lambda *words: asked.append(words) or answers[min(len(asked), len(answers)) - 1]
        )
        return asked

    return set_


@pytest.fixture(scope="session")
def aligned(sample):
    """The sample as a project, all aligned, at its true scale."""
    project = Project([Entry(sample.visible, 25.4 / 150)], sample.visible.name)
    for image in (sample.infrared.image, sample.ultraviolet.image):
        project = project.with_image(image).with_alignment(image.name, align(sample.visible, image))
    return project
