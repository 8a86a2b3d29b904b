"""Turns an image file into the RGB pixels that a viewer would show."""

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

MAX_PIXELS = 250 * 10**6
# Pillow's own limit refuses the largest phone photos. It warns from this, and refuses twice this.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS // 2)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

MENDED = "mended"
"""A key of `Image.info`, which marks a JPEG that lacks its last bytes."""
JPEG_START, JPEG_END = b"\xff\xd8", b"\xff\xd9"
JPEG_BLOCK = 16
MOST_MISSING = 0.05
"""The share of a JPEG's rows that may be missing, besides its last row of blocks."""
WHITES = (2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)
"""Sensors have these ranges, and their files do not say which."""


def decode(path: Path, side: int | None = None) -> tuple[Image.Image, tuple[int, int]]:
    """The image and its full size. A JPEG decodes far faster if it may shrink, down to `side`."""
    try:
        return _decode(path, side)
    except UnidentifiedImageError:
        if path.suffix.lower() not in (".tif", ".tiff"):
            raise
        image = _deep_colour(path)  # Pillow knows no TIFF of floats in colour.
        return image, image.size
    except OSError as error:
        if "truncated" not in str(error):
            raise
        whole = io.BytesIO(path.read_bytes() + JPEG_END)
        if not whole.getvalue().startswith(JPEG_START) or _lacks_many_rows(whole):
            raise
    image, size = _decode(whole, side)
    image.info[MENDED] = True
    return image, size


def _decode(source: Path | io.BytesIO, side: int | None) -> tuple[Image.Image, tuple[int, int]]:
    with Image.open(source) as file:
        width, height = file.size
        if side:
            file.draft(None, (side, side))
        stored = file.size
        image = _deep_colour(Path(str(source))) if _has_deep_colour(file) else as_shown(file)
    was_turned = image.size != stored
    return image, (height, width) if was_turned else (width, height)


def _lacks_many_rows(jpeg: io.BytesIO) -> bool:
    """The decoder fills what is missing with mid-grey."""
    with Image.open(jpeg) as file:
        is_grey = (np.asarray(file.convert("L")) == 128).all(axis=1)
    missing = len(is_grey) - len(np.trim_zeros(~is_grey, "b"))
    return missing == len(is_grey) or missing > JPEG_BLOCK + MOST_MISSING * len(is_grey)


def _has_deep_colour(file: ImageFile.ImageFile) -> bool:
    """Pillow keeps only the high byte of 16-bit colour, in which 12-bit photos are black."""
    if file.mode != "RGB" or file.format not in ("PNG", "TIFF"):
        return False
    return any(";16" in str(tile.args) for tile in file.tile)


def _deep_colour(path: Path) -> Image.Image:
    import cv2  # It is slow to import, and few files need it.

    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB
    if (values := cv2.imdecode(np.fromfile(path, np.uint8), flags)) is None:
        raise UnidentifiedImageError(str(path))
    return Image.fromarray(_to_bytes(values))


def as_shown(image: Image.Image) -> Image.Image:
    """Converts to RGB as a viewer does: upright, in 8 bits, and with transparency on white."""
    image = ImageOps.exif_transpose(image)  # This is always a copy.
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_to_bytes(np.asarray(image)))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _to_bytes(values: np.ndarray) -> np.ndarray:
    """Scales the smallest usual range that holds the values. If none does, it scales their own."""
    whites = (1, *WHITES) if values.dtype.kind == "f" else WHITES
    values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    # Resizing leaves floats a little outside their range.
    white = next((white for white in whites if high <= white + 0.5), None)
    if white and low >= -0.05 * high:
        low, high = 0, white
    scaled = (values - low) / ((high - low) or 1)
    return (scaled * 256).clip(0, 255).astype(np.uint8)
