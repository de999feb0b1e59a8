"""Keep a copy of unsaved work in the user's own folder, so that it outlives a crash. No Qt."""

import os
import secrets
import shutil
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import platformdirs
import psutil

from napari_paintreg.casebook.project import Project
from napari_paintreg.casebook.project_files import SUFFIX, save_project

KEPT = 5  # copies that were left behind; older ones go
FILE = f"unsaved{SUFFIX}"


def _home() -> Path:
    return platformdirs.user_state_path("napari-paintreg", False) / "recovery"


def _owner(process: int) -> str:
    """With its starting time, as a process's number is given out again."""
    with suppress(psutil.Error):
        return f"{process}-{psutil.Process(process).create_time():.0f}"
    return ""


def left_behind() -> list[Path]:
    """The copies of windows that are gone, the newest first."""
    copies = sorted(_home().glob(f"[0-9]*-*/{FILE}"), key=lambda copy: copy.stat().st_mtime, reverse=True)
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
        self.file = _home() / f"{_owner(os.getpid())}-{secrets.token_hex(4)}" / FILE
        self._writer = ThreadPoolExecutor(1)
        self.last: Future[None] = self._writer.submit(lambda: None)

    def keep(self, project: Project) -> None:
        self.last = self._writer.submit(save_project, project, self.file)

    def drop(self) -> None:
        """The work is saved."""
        self.last = self._writer.submit(discard, self.file)

    def close(self) -> None:
        self._writer.shutdown()
        if self.file.exists():
            self.file.with_name("closed").touch()
