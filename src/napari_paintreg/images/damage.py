"""Notice damage in JPEG and JPEG 2000 data, which hold no checksum, and which decoders paint over in silence."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import imagecodecs
import numpy as np
import simplejpeg

SECTOR = 500  # bytes: a disk loses at least 512 at a time, and a codec's own padding is shorter
_DAMAGE = re.compile("premature end|corrupt|unsupported marker|file structure|bogus marker", re.IGNORECASE)
_SURPLUS = re.compile(r"(\d+) extraneous bytes before marker 0x(\w\w)")
_MARKER = re.compile(rb"\xff[^\0\xff\xd0-\xd7]")  # of JPEG, but for those that restart a scan
_RESTART = re.compile(rb"(\xff[\xd0-\xd7])")
_SCAN, _END = 0xDA, b"\xff\xd9"
_SEQUENTIAL, _PROGRESSIVE, _LOSSLESS = (0xC0, 0xC1), (0xC2,), (0xC3,)  # the frames with Huffman codes
_FRAMES = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}
_NOISE = bytes(number * 89 % 255 for number in range(1, 65))  # without 0xFF, which starts a marker
_PACKET_MARKER = re.compile(rb"\xff(?:(\x91\0\x04..)|[\x93-\xff])", re.DOTALL)  # a packet's number may be any
_START_OF_TILE, _START_OF_DATA = b"\xff\x90", b"\xff\x93"


class Damaged(ValueError):
    def __init__(self, evidence: object) -> None:
        super().__init__(f"it is cut short or damaged ({evidence})")


class _Segment(NamedTuple):
    """A part of a JPEG. Only a scan has `coded` data after its header."""

    marker: int
    header: bytes
    coded: bytes


def checked_jpeg(data: bytes, colours: str) -> np.ndarray | None:
    """The pixels of a JPEG, as "gray" or "rgb". Raises `Damaged` if its picture data is corrupt.

    None for a sound file that bends the standard, or is of a kind that this decoder lacks.
    """
    with suppress(ValueError):
        return np.asarray(simplejpeg.decode_jpeg(data, colours, strict=True))
    check_jpeg(data)
    return None


def check_jpeg(data: bytes) -> None:
    """Raise `Damaged` unless the coded data of a JPEG, of any depth, ends where its picture does."""
    segments = list(_segments(data))
    frame = next((one for one in segments if one.marker in _FRAMES), None)
    if frame is None or len(frame.header) < 10:
        raise Damaged("its header is incomplete")
    # simplejpeg takes 8 bits only, but the codes are read alike at every depth.
    shallow = frame._replace(header=frame.header[:4] + b"\x08" + frame.header[5:])
    stream = _joined([shallow if one is frame else one for one in segments])
    try:
        if frame.marker in _SEQUENTIAL + _PROGRESSIVE:
            simplejpeg.decode_jpeg(stream, "gray", min_height=1, min_width=1, strict=True)
        else:  # lossless data is never scaled down, and would overrun the smaller buffer
            simplejpeg.decode_jpeg(stream, "gray" if frame.header[9] == 1 else "rgb", strict=True)
    except ValueError as error:
        if _DAMAGE.search(str(error)) and not _is_padding(str(error), segments):
            raise Damaged(error) from error
        if frame.marker in _SEQUENTIAL + _PROGRESSIVE + _LOSSLESS:
            try:
                _probe(segments, frame.marker in _PROGRESSIVE)
            except imagecodecs.Jpeg8Error as failure:
                if _DAMAGE.search(str(failure)):
                    raise Damaged(failure) from failure


def _segments(data: bytes) -> Iterator[_Segment]:
    """Those of the first picture, without metadata and stray bytes: libjpeg reports only its first complaint."""
    place = 2
    while (found := _MARKER.search(data, place)) and found[0] != _END:
        marker, start = found[0][1], found.start()
        place = stop = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        if marker == _SCAN:
            place = after.start() if (after := _MARKER.search(data, stop)) else len(data)
        if marker < 0xE0:
            yield _Segment(marker, data[start:stop], data[stop:place])
    if not found:
        raise Damaged("its end is missing")


def _joined(segments: list[_Segment]) -> bytes:
    return b"".join([b"\xff\xd8", *(part for one in segments for part in (one.header, one.coded)), _END])


def _is_padding(warning: str, segments: list[_Segment]) -> bool:
    """Some cameras fill the end of a scan, or of each restart interval, with one value."""
    if not (surplus := _SURPLUS.search(warning)):
        return False
    marker, length = bytes.fromhex("ff" + surplus[2]), max(int(surplus[1]), 2)
    scans = [one.coded for one in segments if one.coded]
    if _RESTART.match(marker):
        scans = [interval for scan in scans for interval in scan.split(marker)[:-1]]
    return any(len(set(scan.rstrip(b"\xff")[-length:])) == 1 for scan in scans)


def _probe(segments: list[_Segment], progressive: bool) -> None:
    """Where libjpeg's complaints cannot be had, see from the pixels how much of the coded data it reads."""

    def decoded(altered: list[_Segment]) -> np.ndarray:
        return np.asarray(imagecodecs.jpeg8_decode(_joined(altered)))

    lengthened = []
    for one in segments:
        pieces = _RESTART.split(one.coded)
        if any(marker[1] != 0xD0 + number % 8 for number, marker in enumerate(pieces[1::2])):
            raise Damaged("part of its picture data is missing")
        pieces[::2] = [interval.rstrip(b"\xff") + _NOISE for interval in pieces[::2]]
        lengthened.append(one._replace(coded=b"".join(pieces)) if one.marker == _SCAN else one)
    pixels = decoded(segments)
    if not np.array_equal(pixels, decoded(lengthened)):
        raise Damaged("its data ends before its picture does")
    # The end of a progressive scan, or of a blank picture, can be altered without a trace in the pixels.
    last = segments[-1].coded.rstrip(b"\xff")
    last = last.rstrip(last[-1:])
    if not progressive and len(set(last[-len(_NOISE) :])) > len(_NOISE) / 2:
        altered = segments[-1]._replace(coded=last[: -len(_NOISE)].rstrip(b"\xff") + _NOISE)
        if np.array_equal(pixels, decoded([*segments[:-1], altered])):
            raise Damaged("its picture ends before its data does")


def checked_jpeg2000(data: bytes) -> np.ndarray:
    """The pixels of a JPEG 2000 file or codestream that passes `check_jpeg2000`."""
    check_jpeg2000(data)
    return np.asarray(imagecodecs.jpeg2k_decode(data, numthreads=4))


def check_jpeg2000(data: bytes) -> None:
    """Raise `Damaged` for foreign bytes, or a blanked sector."""
    probe = None
    for start, stop in _packets(data):
        # Coded data never holds 0xFF90 or more (ISO 15444-1, A.1.1), but for the two packet markers.
        if any(not found[1] for found in _PACKET_MARKER.finditer(data, start, stop)):
            raise Damaged("its picture data holds foreign bytes")
        if data.find(bytes(SECTOR), start, stop) >= 0:
            probe = probe or bytearray(data)
            for run in re.compile(rb"\0{%d,}" % SECTOR).finditer(data, start, stop):
                probe[run.start() + 8 : run.end() - 8] = b"\x35" * (len(run[0]) - 16)
    # Blank parts are rightly coded as empty packets, a zero byte each, of which only the first bit is read.
    if probe and not np.array_equal(*(imagecodecs.jpeg2k_decode(one, numthreads=4) for one in (data, probe))):
        raise Damaged("part of its picture data is blank")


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
