"""The log of an unexpected error, to pass on to the developers. It holds no pixels."""

import platform
import re
import traceback
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from napari_paintreg import __version__

PLAIN_WORDS = (
    "Something went wrong inside Paintreg. It is a fault of the program, and your originals are unharmed."
)
_PACKAGES = "napari", "numpy", "opencv-python-headless", "tifffile", "torch", "PySide6-Essentials", "PyQt6"
LONGEST_MESSAGE = 300


def _message(error: BaseException) -> str:
    """Up to where an array or a run of bytes could begin, and without the folders of any path."""
    words = re.split(r"[\[\n]|\bb['\"]|array\(|tensor\(", str(error))[0]
    return re.sub(r"(?:[A-Za-z]:)?[\\/].*[\\/]", "", words)[:LONGEST_MESSAGE]


def log_of(error: BaseException) -> str:
    """The versions, and for the error and each of its causes the lines of code that led to it."""
    lines = [f"napari-paintreg {__version__}, Python {platform.python_version()}, {platform.platform()}"]
    for name in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            lines.append(f"{name} {metadata.version(name)}")
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    for one in chain[::-1]:
        frames = traceback.extract_tb(one.__traceback__)[-40:]
        lines += [
            "",
            *(
                f"{'/'.join(Path(at.filename).parts[-3:])}:{at.lineno} in {at.name}: {at.line}"
                for at in frames
            ),
        ]
        lines.append(f"{type(one).__name__}: {_message(one)}")
    return "\n".join(lines)
