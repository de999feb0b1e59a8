"""What outlives a window, in the user's own folder: a copy of unsaved work, and the list of recent projects."""

import os
import secrets
import shutil
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import platformdirs
import psutil

from napari_paintreg.errors import FileError
from napari_paintreg.images.atomic import atomic_file
from napari_paintreg.project.files import SUFFIX, save_project
from napari_paintreg.project.links import RECOVERED
from napari_paintreg.project.model import Project

MOST_RECENT = 8
KEPT = 5  # copies that were left behind; older ones go
FILE = RECOVERED + SUFFIX


def state_folder() -> Path:
    """The user's own folder for what outlives a window."""
    return platformdirs.user_state_path("napari-paintreg", False)


def recent_projects() -> list[Path]:
    """Those that were last opened or saved and are still there, the latest first."""
    with suppress(OSError):
        paths = (Path(os.fsdecode(name)) for name in (state_folder() / "recent").read_bytes().split(b"\0"))
        return [path for path in paths if path.suffix == SUFFIX and path.is_file()]
    return []


def remember(project: Path) -> None:
    """Put a project first among the recent ones."""
    paths = list(dict.fromkeys([project.absolute(), *recent_projects()]))[:MOST_RECENT]
    with suppress(FileError), atomic_file(state_folder() / "recent") as file:
        file.write(b"\0".join(map(os.fsencode, paths)))


def origin_of(copy: Path) -> Path | None:
    """The file of the project that a copy is of, if it had one."""
    with suppress(OSError):
        return Path(os.fsdecode(name)) if (name := copy.with_name("origin").read_bytes()) else None
    return None


def _owner(process: int) -> str:
    """With its starting time, as a process's number is given out again."""
    with suppress(psutil.Error):
        return f"{process}-{psutil.Process(process).create_time():.0f}"
    return ""


def left_behind() -> list[Path]:
    """The copies of windows that are gone, the newest first."""
    copies = sorted(
        state_folder().glob(f"recovery/[0-9]*-*/{FILE}"), key=lambda copy: copy.stat().st_mtime, reverse=True
    )
    owners = (copy.parent.name.rpartition("-")[0] for copy in copies)
    copies = [
        copy
        for copy, owner in zip(copies, owners, strict=True)
        if owner != _owner(int(owner.partition("-")[0])) or copy.with_name("closed").exists()
    ]
    for copy in copies[KEPT:]:
        discard(copy)
    return copies[:KEPT]


def discard(copy: Path) -> None:
    shutil.rmtree(copy.parent, ignore_errors=True)


class Recovery:
    """Writes on a thread of its own, one copy after the other."""

    def __init__(self) -> None:
        self.file = state_folder() / "recovery" / f"{_owner(os.getpid())}-{secrets.token_hex(4)}" / FILE
        self._writer = ThreadPoolExecutor(1)
        self.last: Future[None] = self._writer.submit(lambda: None)

    def keep(self, project: Project, origin: Path | None) -> None:
        def write() -> None:
            with atomic_file(self.file.with_name("origin")) as file:
                file.write(os.fsencode(origin.absolute()) if origin else b"")
            save_project(project, self.file)

        self.last = self._writer.submit(write)

    def drop(self) -> None:
        """The work is saved."""
        self.last = self._writer.submit(discard, self.file)

    def close(self) -> None:
        self._writer.shutdown()
        if self.file.exists():
            self.file.with_name("closed").touch()
