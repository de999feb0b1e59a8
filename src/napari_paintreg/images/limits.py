"""Size limits, checked on a file's header before any pixel is decoded."""

from pathlib import Path

from napari_paintreg.errors import FileError

LONGEST_SIDE = 500_000  # px: ten metres at 1,200 ppi
MOST_PIXELS = 4 * 10**9  # five times the largest assemblies in museums
MOST_PIXELS_AT_ONCE = 10**9  # for formats that can only be decoded whole


def check_size(path: Path, height: int, width: int, most: int = MOST_PIXELS_AT_ONCE) -> None:
    if height * width > most or max(height, width) > LONGEST_SIDE:
        raise FileError(
            path,
            f"it claims {width:,} x {height:,} px; the limit for this kind of file is "
            f"{most // 10**6:,} megapixels and {LONGEST_SIDE:,} px a side",
        )
    if height < 1 or width < 1:
        raise FileError(path, "it holds no pixels")
