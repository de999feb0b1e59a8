"""Notice damage in JPEG and JPEG 2000 data, which hold no checksum, and which decoders paint over in silence."""

import re
import struct
from collections.abc import Iterator

import imagecodecs
import numpy as np
import simplejpeg

SECTOR = 500  # bytes: a disk loses at least 512 at a time, and a codec's own padding is shorter
_DAMAGE = re.compile("premature end|corrupt|unsupported marker|file structure|bogus", re.IGNORECASE)
_SURPLUS = re.compile(r"(\d+) extraneous bytes before marker 0x(\w\w)")
_START_OF_TILE, _START_OF_DATA = b"\xff\x90", b"\xff\x93"


class Damaged(ValueError):
    def __init__(self, evidence: object) -> None:
        super().__init__(f"it is cut short or damaged ({evidence})")


def checked_jpeg(data: bytes, colours: str = "gray", *, small: bool = False) -> np.ndarray | None:
    """The pixels of a JPEG, as "gray" or "rgb". Raises `Damaged` if libjpeg finds its picture data corrupt.

    None for a sound file that bends the standard, or is of a kind that this decoder lacks. `small` gives an
    eighth of the size, for checking alone.
    """
    try:
        size = {"min_height": 1, "min_width": 1} if small else {}
        return np.asarray(simplejpeg.decode_jpeg(data, colours, strict=True, **size))
    except ValueError as error:
        if _DAMAGE.search(str(error)) and not _is_padding(str(error), data):
            raise Damaged(error) from error
        return None


def _is_padding(warning: str, data: bytes) -> bool:
    """Some cameras leave bytes between the parts of the header, or fill the end with one value."""
    if not (surplus := _SURPLUS.search(warning)):
        return False
    if surplus[2] == "d9":
        end = data.rfind(b"\xff\xd9")
        return int(surplus[1]) > 1 and len(set(data[end - int(surplus[1]) : end])) == 1
    try:
        simplejpeg.decode_jpeg_header(data, strict=True)
    except ValueError:
        return True
    return False


def checked_jpeg2000(data: bytes) -> np.ndarray:
    """The pixels of a JPEG 2000 file or codestream. Raises `Damaged` for foreign bytes, or a blanked sector."""
    probe = None
    for start, stop in _packets(data):
        body = np.frombuffer(data, np.uint8, stop - start, start)
        following = body[1:][body[:-1] == 0xFF]
        # Coded data never holds 0xFF90 or more (ISO 15444-1, A.1.1), but for the two packet markers.
        if (following > 0x92).any() and not (following == 0x91).any():
            raise Damaged("its picture data holds foreign bytes")
        if data.find(bytes(SECTOR), start, stop) >= 0:
            probe = probe or bytearray(data)
            for run in re.compile(rb"\0{%d,}" % SECTOR).finditer(data, start, stop):
                probe[run.start() + 8 : run.end() - 8] = b"\x35" * (len(run[0]) - 16)
    pixels = np.asarray(imagecodecs.jpeg2k_decode(data, numthreads=4))
    # Blank parts are rightly coded as empty packets, a zero byte each, of which only the first bit is read.
    if probe and not np.array_equal(pixels, imagecodecs.jpeg2k_decode(probe, numthreads=4)):
        raise Damaged("part of its picture data is blank")
    return pixels


def _packets(data: bytes) -> Iterator[tuple[int, int]]:
    """The start and stop of each tile-part's coded data."""
    place = data.index(b"\xff\x4f\xff\x51") + 2
    end = 0
    while place + 4 <= len(data) and (marker := data[place : place + 2]) != b"\xff\xd9":
        if marker[0] != 0xFF:
            raise Damaged("a tile's header is missing")
        if marker == _START_OF_TILE:
            length = struct.unpack_from(">I", data, place + 6)[0]
            end = place + length if length else data.rfind(b"\xff\xd9")
        if marker != _START_OF_DATA:
            place += 2 + struct.unpack_from(">H", data, place + 2)[0]
        elif place + 2 <= end <= len(data):
            yield place + 2, end
            place = end
        else:
            raise Damaged("a tile is incomplete")
