"""Read DICOM radiographs, as stored: no window or level is applied."""

import io
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.pixels import apply_color_lut, convert_color_space

from napari_paintreg.errors import FileError
from napari_paintreg.images import credits
from napari_paintreg.images.channels import is_colour, with_alpha
from napari_paintreg.images.damage import check_jpeg, checked_jpeg2000
from napari_paintreg.images.image import Image, Modality, Resolution
from napari_paintreg.images.limits import check_size


def read_dicom(path: Path) -> Image:
    with path.open("rb") as file:  # pydicom takes a file without its preamble only if the mark is gone too
        source = io.BytesIO(file.read()) if file.read(4) == b"DICM" else path
    data = pydicom.dcmread(source, defer_size=2**16, force=True)
    if "Rows" not in data:
        raise FileError(path, "this DICOM file holds no picture")
    check_size(path, data.Rows, data.Columns)
    if (frames := int(data.get("NumberOfFrames") or 1)) > 1:
        raise FileError(path, f"it holds {frames} pictures; save the one you need as a file of its own")
    stored = _stored_values(data)
    pixels = apply_color_lut(stored, data) if data.PhotometricInterpretation == "PALETTE COLOR" else stored
    pixels = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("="))
    if not is_colour(pixels):
        if _is_negative(data):
            pixels = (-1 if pixels.dtype.kind == "i" else 2**data.BitsStored - 1) - pixels
        if (padding := _padding(data, stored)).any():
            pixels = with_alpha(np.where(padding, pixels.dtype.type(0), pixels), ~padding)
    resolution = _resolution(data)
    return Image(
        pixels,
        modality=Modality.XRAY if data.get("Modality") in ("CR", "DX", "RG") else Modality.OTHER,
        ppi=resolution.ppi,
        aspect=resolution.aspect,
        px_per_unit=resolution.ppi and resolution.across,
        profile=data.get("ICCProfile"),
        credits=_credits(data),
    )


def _stored_values(data: pydicom.Dataset) -> np.ndarray:
    """pydicom decodes raw, RLE and 8-bit JPEG data by itself; imagecodecs does the rest."""
    if "TransferSyntaxUID" not in data.file_meta:
        implicit = data.original_encoding[0]
        data.file_meta.TransferSyntaxUID = (
            uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        )
    syntax = data.file_meta.TransferSyntaxUID
    if syntax in uid.JPEG2000TransferSyntaxes:
        decode = checked_jpeg2000
    elif syntax in uid.JPEGLSTransferSyntaxes:
        decode = imagecodecs.jpegls_decode
    elif syntax in uid.JPEGTransferSyntaxes:
        decode = imagecodecs.jpeg_decode
    else:
        return data.pixel_array
    frame = get_frame(data.PixelData, 0, number_of_frames=1)
    if syntax in uid.JPEGTransferSyntaxes:
        check_jpeg(frame)
        if data.BitsStored == 8 and syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit):
            return data.pixel_array
    values = np.asarray(decode(frame))
    if values.shape[:2] != (data.Rows, data.Columns):
        raise ValueError("its picture is not of the size that its header gives")
    if data.PhotometricInterpretation == "YBR_FULL" and syntax != uid.JPEGExtended12Bit:
        return convert_color_space(values, "YBR_FULL", "RGB")
    if data.PixelRepresentation and values.dtype.kind == "u":  # two's complement in BitsStored bits
        spare = 8 * values.itemsize - data.BitsStored
        return (values << spare).view(f"i{values.itemsize}") >> spare
    return values


def _is_negative(data: pydicom.Dataset) -> bool:
    """Whether higher stored values are shown darker."""
    inverse = data.PhotometricInterpretation == "MONOCHROME1" or data.get("PresentationLUTShape") == "INVERSE"
    return bool(inverse != (float(data.get("RescaleSlope") or 1) < 0))


def _padding(data: pydicom.Dataset, stored: np.ndarray) -> np.ndarray:
    """Where the file says that it holds no picture."""
    values = (data.get(name) for name in ("PixelPaddingValue", "PixelPaddingRangeLimit"))
    # Writers mix up the signed and the unsigned form, so the number is taken in the pixels' own type.
    ends = np.array([value for value in values if isinstance(value, int)]).astype(stored.dtype)
    return (stored >= ends.min()) & (stored <= ends.max()) if len(ends) else np.zeros((), bool)


def _resolution(data: pydicom.Dataset) -> Resolution:
    """DICOM gives the distance between rows first. A single value stands for both."""
    for name in ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing", "PixelAspectRatio"):
        sides = [float(side) for side in np.array(data.get(name), object, ndmin=1) if side not in (None, "")]
        if sides and min(sides) > 0:
            return Resolution(1 / sides[-1], 1 / sides[0], None if name == "PixelAspectRatio" else 1 / 25.4)
    return Resolution()


def _credits(data: pydicom.Dataset) -> credits.Credits:
    """The machine and the day. Names of people stay behind: a hospital's scanner may have put in a patient's."""
    day = str(data.get("AcquisitionDate") or data.get("StudyDate") or "")
    time = str(data.get("AcquisitionTime") or data.get("StudyTime") or "").partition(".")[0].ljust(6, "0")
    date = f"{day[:4]}:{day[4:6]}:{day[6:]} {time[:2]}:{time[2:4]}:{time[4:6]}" if len(day) == 8 else ""
    return credits.Credits.of(
        {
            credits.MAKE: data.get("Manufacturer"),
            credits.MODEL: data.get("ManufacturerModelName"),
            credits.DATE: date,
        }
    )
