"""Write files whole or not at all."""

import os
import platform
import re
import secrets
import shutil
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from napari_paintreg.errors import FileError

ABANDONED_S = 86_400  # another computer's unfinished file, untouched for this long, will never be finished
ACCESS_DENIED, IN_USE = 5, 32  # Windows' numbers for these errors
REPLACED = "replaced"  # the folder, within a scratch folder, of the files that are making way


def _host() -> str:
    return f"{zlib.crc32(platform.node().encode(errors='replace')):08x}"


def _partial(folder: Path) -> Path:
    """A new name for unfinished work. What killed processes have left in the folder is cleared first."""
    folder.mkdir(parents=True, exist_ok=True)
    for left in folder.glob(".paintreg-*.partial"):
        owner = re.fullmatch(r"\.paintreg-(\w+)-(\d+)-\w+\.partial", left.name)
        if owner and (owner[1], int(owner[2])) != (_host(), os.getpid()):
            import psutil

            with suppress(OSError):
                old = time.time() - left.stat().st_mtime > ABANDONED_S
                if not psutil.pid_exists(int(owner[2])) if owner[1] == _host() else old:
                    for earlier in left.glob(f"{REPLACED}/*"):  # it was killed while exchanging the files
                        earlier.replace(folder / earlier.name)
                    shutil.rmtree(left) if left.is_dir() else left.unlink()
    return folder / f".paintreg-{_host()}-{os.getpid()}-{secrets.token_hex(4)}.partial"


def _unwritable(path: Path, error: OSError) -> FileError:
    if getattr(error, "winerror", None) in (ACCESS_DENIED, IN_USE) and path.is_file():
        return FileError(path, "it is open in another program, or read-only. Close it, and try again.")
    return FileError(path, f"it cannot be written ({error.strerror or error})")


def check_closed(path: Path) -> None:
    """Raise `FileError` if another program holds a file open, so that Windows will not let it be replaced."""
    if os.name == "nt" and path.is_file():
        try:
            path.rename(path)
        except OSError as error:
            raise _unwritable(path, error) from error


@contextmanager
def atomic_file(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the name `path` only once it is complete and on the disk."""
    partial = None
    try:
        with (partial := _partial(path.parent)).open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        if partial:
            with suppress(OSError):
                partial.unlink()


@contextmanager
def scratch_folder(within: Path) -> Iterator[Path]:
    """A place on the same disk for files that are not yet to be seen. Errors name them as if they lay `within`."""
    folder = None
    try:
        (folder := _partial(within)).mkdir()
        yield folder
    except OSError as error:
        raise _unwritable(within, error) from error
    except FileError as error:
        if error.path.parent != folder:
            raise
        raise FileError(within / error.path.name, error.cause) from error
    finally:
        if folder:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def together(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """Places to write files of one folder that belong together. All take their names, once complete, or none."""
    with scratch_folder(paths[0].parent) as folder:
        yield [folder / path.name for path in paths]
        (aside := folder / REPLACED).mkdir()
        moves = [(path, path, aside / path.name) for path in paths if path.is_file()]
        moves += [(path, folder / path.name, path) for path in paths]
        with ExitStack() as undo:
            for path, source, target in moves:
                try:
                    source.replace(target)
                except OSError as error:
                    raise _unwritable(path, error) from error
                undo.callback(target.replace, source)
            aside.rename(folder / "superseded")
            undo.pop_all()
