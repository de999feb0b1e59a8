"""The published SuperPoint weights: fetch them on request, and read a PyTorch file without unpickling it."""

import hashlib
import pickletools
import urllib.request
import zipfile
from pathlib import Path

import numpy as np
import torch

from napari_paintreg.errors import FileError, UsageError
from napari_paintreg.images.atomic import atomic_file

ADDRESS = (
    "https://raw.githubusercontent.com/rpautrat/SuperPoint/"
    "1411bbd68c50163555d39c1b26e9e046ebd48f27/weights/superpoint_v6_from_tf.pth"
)
GIT_BLOB = "f645e8db1b10a7be84d4e50d67a3c64dd240a49a"  # SHA-1 of the file, as git takes it
LARGEST = 2**26  # bytes: ten times the published file
PATIENCE_S = 60


def download(folder: Path, address: str = ADDRESS, git_blob: str = GIT_BLOB) -> Path:
    """Save the weights in `folder` if their checksum is right."""
    path = folder / address.rpartition("/")[2]
    if path.exists():
        raise UsageError(f"{path} exists, so it stays. Use it, or choose another folder.")
    try:
        with urllib.request.urlopen(address, timeout=PATIENCE_S) as reply:
            content = reply.read(LARGEST)
    except OSError as error:
        raise FileError(path, f"it cannot be downloaded from {address} ({error})") from error
    if hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() != git_blob:
        raise FileError(path, f"what {address} sent has the wrong checksum, and was not kept")
    with atomic_file(path) as file:
        file.write(content)
    return path


def read_state_dict(path: Path) -> dict[str, torch.Tensor]:
    """The float32 tensors of a `torch.save`d state dict. Its pickle is only scanned for names and numbers.

    Each tensor there is its name, the key of its storage, a persistent id, then its offset, sizes and strides.
    """
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > LARGEST:
            raise ValueError("it is too large")
        root = archive.namelist()[0].partition("/")[0]
        tensors, name, key = {}, "", ""
        numbers: list[int] | None = None
        for code, value, _ in pickletools.genops(archive.read(f"{root}/data.pkl")):
            if isinstance(value, str) and "UNICODE" in code.name:
                name, key = value if "." in value else name, value if value.isdigit() else key
            elif code.name == "BINPERSID":
                numbers = []
            elif numbers is not None and code.name.startswith("BININT"):
                numbers.append(int(value or 0))
            elif numbers and code.name in ("NEWFALSE", "NEWTRUE"):
                if rank := len(numbers) // 2:  # the only scalars count batches
                    storage = torch.tensor(np.frombuffer(archive.read(f"{root}/data/{key}"), "<f4"))
                    tensors[name] = storage.as_strided(numbers[1 : 1 + rank], numbers[1 + rank :], numbers[0])
                numbers = None
    return tensors
