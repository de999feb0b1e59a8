"""Read DICOM radiographs, as stored: no window or level is applied."""

from pathlib import Path

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut

from napari_paintreg.errors import FileError
from napari_paintreg.images.image import Image, Modality
from napari_paintreg.images.limits import check_size


def read_dicom(path: Path) -> Image:
    data = pydicom.dcmread(path, defer_size=2**16)
    if "Rows" not in data:
        raise FileError(path, "this DICOM file holds no picture")
    check_size(path, data.Rows, data.Columns)
    if (frames := int(data.get("NumberOfFrames") or 1)) > 1:
        raise FileError(path, f"it holds {frames} pictures; save the one you need as a file of its own")
    pixels = data.pixel_array
    if data.PhotometricInterpretation == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, data)
    if data.PhotometricInterpretation == "MONOCHROME1":
        pixels = (-1 if pixels.dtype.kind == "i" else 2**data.BitsStored - 1) - pixels
    spacing = data.get("PixelSpacing") or data.get("ImagerPixelSpacing") or (0, 0)
    return Image(
        np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("=")),
        modality=Modality.XRAY if data.get("Modality") in ("CR", "DX", "RG") else Modality.OTHER,
        ppi=25.4 / float(spacing[1]) if float(spacing[1]) > 0 else None,
        profile=data.get("ICCProfile"),
    )
