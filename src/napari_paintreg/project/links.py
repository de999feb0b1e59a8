"""How a project names its images: by a path relative to itself, and by a hash."""

import os
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from napari_paintreg.errors import FileError
from napari_paintreg.images.atomic import scratch_folder
from napari_paintreg.images.envi import header_of
from napari_paintreg.images.image import Image
from napari_paintreg.images.reader import read_image
from napari_paintreg.images.stack_reader import read_stack
from napari_paintreg.images.tiff_pixels import stamp_of
from napari_paintreg.images.tiff_stack import write_bands
from napari_paintreg.images.tile_loader import TileLoader
from napari_paintreg.images.writer import write_image
from napari_paintreg.progress import Progress
from napari_paintreg.records.outputs import output_files
from napari_paintreg.records.record import Record, file_hash, identify, shape_of


class ImageWanted(FileError):
    """An image of a project is not where it was, or is another file now.

    Whoever is asked answers with the path of a file, which is then taken as it is, or None to leave it out.
    """

    def __init__(self, path: Path, changed: bool) -> None:
        cause = "it has changed since the project was saved" if changed else "it is missing"
        super().__init__(path, f"{cause}. Put it back, or open the project in the window to choose a file")
        self.changed = changed


RECOVERED = "unsaved"  # the name of a recovery copy
Locate = Callable[[ImageWanted], Path | None]
_stored: dict[tuple[int, Path], tuple[weakref.ref[object], Path, str]] = {}  # pixels that were given a file


def relative_path(path: Path, project: Path) -> str:
    """The way to a file from a project's folder."""
    with suppress(ValueError):  # on Windows, nothing leads from one drive to another
        return Path(os.path.relpath(path.parent.resolve() / path.name, project.parent.resolve())).as_posix()
    return path.absolute().as_posix()


class Linker:
    def __init__(self, project: Path, progress: Progress) -> None:
        self._project, self._progress = project.absolute(), progress

    def link(self, image: Image) -> Record:
        """Pixels that are not, or no longer, those of a file are given one."""
        self._progress(0, f"Reading {image.name}")
        stamps = image.bands.files if image.bands else {image.path: image.stamp}
        if not all(
            path and path.is_file() and stamp_of(path) == stamp and not self._is_passing(path)
            for path, stamp in stamps.items()
        ):
            try:
                stored = self._store(image)
            except FileError as error:
                if error.path.absolute() not in [path.absolute() for path in image.files]:
                    raise
                # Its pixels are out of reach. The work is saved all the same, and opening it asks for them.
                height, width = image.shape
                return self._entry(image, {"sha256": "", "width": width, "height": height}, lambda _: "")
            image = (
                replace(read_stack(stored), name=image.name)
                if image.bands
                else replace(image, path=stored, upright=True)
            )
        return self._entry(image, identify(image), file_hash)

    def _entry(self, image: Image, identity: Record, hashed: Callable[[Path], str]) -> Record:
        files = [{"path": relative_path(path, self._project), "sha256": hashed(path)} for path in image.files]
        entry = {"path": files[0]["path"], **identity, "name": image.name}
        return entry | {"files": files} if image.bands else entry

    def _is_passing(self, path: Path) -> bool:
        """Whether a file belongs to another recovery copy, and so will not last."""
        copy = path.parent.parent
        return (
            copy.parent.name == "recovery"
            and (copy / f"{RECOVERED}.paintreg").exists()
            and copy != self._project.parent
        )

    def _store(self, image: Image) -> Path:
        """Under its own name, or with its hash added if another file has that."""
        folder = self._project.with_name(f"{self._project.stem} images")
        key = id(image.pixels), folder
        held, path, digest = _stored.get(key, (None, folder, ""))
        if held and held() is image.pixels and path.is_file() and file_hash(path) == digest:
            return path
        with scratch_folder(folder) as scratch:
            draft = scratch / "image.tif"
            if image.bands:
                write_bands(draft, image.bands, image.bands.each(), image, {}, self._progress)
            else:
                write_image(draft, image, progress=self._progress)
            digest = file_hash(draft)
            names = output_files(folder, image.name, ".tif", f"-{digest[:12]}.tif")
            path = next((name for name in names if not name.exists() or file_hash(name) == digest), names[1])
            if not path.exists():
                draft.replace(path)
        _stored[key] = weakref.ref(image.pixels), path, digest
        return path


class Opener:
    def __init__(self, project: Path, locate: Locate | None) -> None:
        self._locate, self._loader = locate, TileLoader()
        self._folders = [project.absolute().parent.resolve()]
        self._opened: dict[tuple[str, str], Image | None] = {}

    def open(self, link: Record, tile: bool = False) -> Image | None:
        """None if it was left out."""
        key = link["path"], link["sha256"]
        if key not in self._opened:
            self._opened[key] = self._open(link, tile)
        image = self._opened[key]
        return image and replace(image, name=str(link["name"]))

    def _find(self, link: Record) -> Path | None:
        """It is also sought beside the project, and beside any image that had to be pointed out."""
        saved = Path(os.path.normpath(self._folders[0] / link["path"]))
        places = [saved, *(folder / saved.name for folder in self._folders)]
        path = next(
            (place for place in places if place.is_file() and file_hash(place) == link["sha256"]), None
        )
        if path is None:
            wanted = ImageWanted(saved, saved.is_file())
            if self._locate is None:
                raise wanted
            if path := self._locate(wanted):
                self._folders.append(path.parent)
        return path

    def _open(self, link: Record, tile: bool) -> Image | None:
        paths, shape = [], shape_of(link)
        for one in link.get("files") or [link]:
            if (path := self._find(one)) is None:
                return None
            paths.append(path)
        path = paths[0]
        if "files" in link:
            image = read_stack(path if header_of(path) else paths)
        else:
            image = self._loader.read(path) if tile else read_image(path)
        if image.shape != shape:
            raise FileError(
                path, "it is {3} x {2} px, but the work was done on {1} x {0} px".format(*shape, *image.shape)
            )
        return image
