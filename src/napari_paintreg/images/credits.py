"""Who made an image, when and with what, and who holds the rights: carried from each input to its outputs."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

MAKE, MODEL, DATE, ARTIST, COPYRIGHT = TAGS = 271, 272, 306, 315, 33432  # in TIFF and in EXIF
XMP, IPTC, EXIF, DATE_TAKEN = 700, 33723, 34665, 36867
_IPTC_FIELDS = {ARTIST: b"\x02\x50", COPYRIGHT: b"\x02\x74"}  # By-line and Copyright Notice
_ORIENTATION = re.compile(rb"""(tiff:Orientation(?:\s*=\s*["']|>\s*))[2-8]""")


@dataclass(frozen=True)
class Credits:
    """`tags` holds TIFF's text tags by their numbers, as the bytes that the file had; `xmp` is the whole packet."""

    tags: Mapping[int, bytes] = field(default_factory=dict)
    xmp: bytes = b""

    @classmethod
    def of(cls, tags: Mapping[int, object], xmp: object = None, iptc: object = None) -> "Credits":
        """From tags as a library gives them. The packet's orientation is reset, since our pixels are upright."""
        texts = {number: _as_bytes(tags.get(number)) for number in TAGS}
        texts[DATE] = _as_bytes(tags.get(DATE_TAKEN)) or texts[DATE]
        for number, key in _IPTC_FIELDS.items():
            texts[number] = texts[number] or b"; ".join(_iptc_texts(iptc, key))
        packet = _ORIENTATION.sub(rb"\g<1>1", _as_bytes(xmp))
        return cls({number: text for number, text in texts.items() if text}, packet)

    def text(self, number: int) -> str:
        """A tag, to be shown."""
        return self.tags.get(number, b"").decode(errors="replace")


def _as_bytes(value: object) -> bytes:
    if isinstance(value, str):
        value = value.encode(errors="replace")
    return value.strip(b"\0 ") if isinstance(value, bytes) else b""


def _iptc_texts(block: object, key: bytes) -> Iterator[bytes]:
    """Each value of one field, in UTF-8. A field is 0x1C, a key of two bytes, a length of two, and the value."""
    if not isinstance(block, bytes):
        return
    place = first.start() if (first := re.search(rb"\x1c[\x01\x02]", block)) else len(block)
    while block[place : place + 1] == b"\x1c":
        stop = place + 5 + int.from_bytes(block[place + 3 : place + 5])
        if block[place + 1 : place + 3] == key and (text := _as_bytes(block[place + 5 : stop])):
            try:
                yield text.decode().encode()
            except UnicodeDecodeError:
                yield text.decode("cp1252", "replace").encode()
        place = stop


def combined(sources: Iterable[Credits]) -> Credits:
    """For a picture made of several: every artist and holder of rights, and the first that is known of the rest."""
    sources, tags = list(sources), {}
    for number in TAGS:
        if texts := list(dict.fromkeys(one.tags[number] for one in sources if number in one.tags)):
            tags[number] = b"; ".join(texts) if number in (ARTIST, COPYRIGHT) else texts[0]
    return Credits(tags, next((one.xmp for one in sources if one.xmp), b""))
