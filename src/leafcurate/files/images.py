"""The one image reader: by content, upright, 8-bit RGB."""

import io
import math
import warnings
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray
from pi_heif import register_heif_opener
from PIL import ExifTags

from leafcurate.schemas.errors import FileError

Pixels = NDArray[np.uint8]

MAX_PIXELS = 250_000_000
JPEG_QUALITY = 95
PREVIEW_SIDE = 384
_PREVIEWED_PIXELS = 2_000_000
_FORMATS = {"JPEG": ".jpg", "PNG": ".png", "WEBP": ".webp", "BMP": ".bmp", "GIF": ".gif", "TIFF": ".tif",
            "HEIF": ".heic", "AVIF": ".avif"}  # fmt: skip
# These flags hold the reduction alone, with no colour order.
_REDUCED = {8: cv2.IMREAD_REDUCED_GRAYSCALE_8, 4: cv2.IMREAD_REDUCED_GRAYSCALE_4, 2: cv2.IMREAD_REDUCED_GRAYSCALE_2}
_Turn = PIL.Image.Transpose
_TO_UPRIGHT = {2: _Turn.FLIP_LEFT_RIGHT, 3: _Turn.ROTATE_180, 4: _Turn.FLIP_TOP_BOTTOM, 5: _Turn.TRANSPOSE,
               6: _Turn.ROTATE_270, 7: _Turn.TRANSVERSE, 8: _Turn.ROTATE_90}  # fmt: skip

register_heif_opener()
# Pillow refuses at twice this setting, and its default would turn away a 200-megapixel phone photo.
PIL.Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2


class Photo:
    """An image file's header facts, and its pixels on request."""

    def __init__(self, data: bytes, name: str | Path) -> None:
        self.data, self.name = data, name
        if not data:
            raise FileError(name, "the file is empty")
        try:
            with warnings.catch_warnings(action="ignore"):
                self._image = PIL.Image.open(io.BytesIO(data), formats=list(_FORMATS))
                self._exif = self._image.getexif()
        except PIL.Image.DecompressionBombError as error:
            raise FileError(name, "over the limit of 250 megapixels") from error
        except PIL.UnidentifiedImageError as error:
            raise FileError(name, "not an image") from error
        except Exception as error:  # Pillow's parsers raise many types on damaged files
            raise FileError(name, f"damaged image ({error})") from error
        self.suffix = _FORMATS.get(self._image.format or "", ".jpg")  # MPO is a JPEG with more frames behind it
        stated = self._exif.get(ExifTags.Base.Orientation)
        # Pillow turns a TIFF upright by itself.
        self.orientation: int = stated if stated in _TO_UPRIGHT and self._image.format != "TIFF" else 1
        width, height = self._image.size
        self.size = (height, width) if self.orientation >= 5 else (width, height)
        # Every trainer reads a plain file as we do, and none rewrites it.
        self.plain = (
            self.orientation == 1
            and self._image.mode == "RGB"
            and not self._image.has_transparency_data
            and (self._image.format == "JPEG" and data.endswith(b"\xff\xd9") or _is_8_bit_png(data))  # noqa: RUF021
        )

    @classmethod
    def open(cls, path: Path) -> "Photo":
        try:
            return cls(path.read_bytes(), path)
        except OSError as error:
            raise FileError(path, error.strerror or str(error)) from error

    @property
    def captured(self) -> str | None:
        try:
            with warnings.catch_warnings(action="ignore"):
                written = self._exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
            return datetime.strptime(str(written)[:19], "%Y:%m:%d %H:%M:%S").isoformat()
        except (KeyError, ValueError, OSError, SyntaxError):
            return None

    def check(self) -> None:
        """Raise unless the whole file decodes, at the least cost."""
        self._decode("L", 1)

    def pixels(self, max_side: int | None = None) -> Pixels:
        """With `max_side`, a larger JPEG is never decoded at full size. A Photo decodes once."""
        return resize(self._upright("RGB", max_side or max(self.size)), shrunk(self.size, max_side))

    def rough_pixels(self, least_side: int) -> Pixels:
        """At whichever size is quickest to decode, with a long side of `least_side` or more if the image has that."""
        return self._upright("RGB", least_side)

    def grey(self, least_side: int | None = None) -> Pixels:
        return self._upright("L", least_side or max(self.size))

    def _upright(self, mode: str, least_side: int) -> Pixels:
        image = self._decode(mode, least_side)
        if image.mode.startswith(("I", "F")):
            deep = np.asarray(image, np.float32)
            full_scale = 65535 if image.mode.startswith("I;16") else max(float(deep.max()), 1.0)
            image = PIL.Image.fromarray(cv2.convertScaleAbs(deep, alpha=255 / full_scale))
        if image.has_transparency_data:
            image = PIL.Image.alpha_composite(PIL.Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        if image.mode != mode:
            image = image.convert(mode)
        if self.orientation != 1:
            image = image.transpose(_TO_UPRIGHT[self.orientation])
        return np.asarray(image)

    def _decode(self, mode: str, max_side: int) -> PIL.Image.Image:
        try:
            with warnings.catch_warnings(action="ignore"):
                self._image.draft(mode, shrunk(self._image.size, max_side))
                self._image.load()
        except Exception as error:
            raise FileError(self.name, f"damaged image ({error})") from error
        return self._image


class StoredFile(NamedTuple):
    """A file that `merge` has checked."""

    path: str
    size: tuple[int, int]
    plain: bool
    preview: str | None = None  # a large photo's small copy, in the cache

    def decode(self, least_side: int, *, grey: bool = False) -> Pixels:
        """As `Photo.rough_pixels` or `Photo.grey`. OpenCV decodes a plain JPEG a third faster."""
        if self.preview and least_side <= PREVIEW_SIDE:
            pixels = _decode_jpeg(_bytes_of(self.preview), PREVIEW_SIDE // least_side, grey)
            if pixels is None:  # made again in the same way, so that no result depends on the cache
                remade = encode_preview(Photo.open(Path(self.path)).pixels(PREVIEW_SIDE))
                pixels = _decode_jpeg(remade, PREVIEW_SIDE // least_side, grey)
        elif self.plain and self.path.endswith(".jpg"):
            pixels = _decode_jpeg(_bytes_of(self.path), max(self.size) // max(least_side, 1), grey)
        else:
            photo = Photo.open(Path(self.path))
            pixels = photo.grey(least_side) if grey else photo.rough_pixels(least_side)
        if pixels is None:
            raise FileError(self.path, "missing from the dataset, or damaged")
        return pixels


def _bytes_of(path: str) -> bytes:
    with suppress(OSError), open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return file.read()
    return b""


def _decode_jpeg(data: bytes, most_reduction: int, grey: bool) -> Pixels | None:
    flags = next((flag for factor, flag in _REDUCED.items() if factor <= most_reduction), 0)
    with suppress(cv2.error):
        colours = cv2.IMREAD_GRAYSCALE if grey else cv2.IMREAD_COLOR_RGB
        pixels: Any = cv2.imdecode(np.frombuffer(data, np.uint8), flags | colours)
        return pixels
    return None


def wants_preview(size: tuple[int, int]) -> bool:
    """Even at an eighth of its size, such a photo costs many times more to decode than a small copy does."""
    return size[0] * size[1] >= _PREVIEWED_PIXELS


def encode_preview(pixels: Pixels) -> bytes:
    return encode_jpeg(pixels, 92)


def _is_8_bit_png(data: bytes) -> bool:
    return data.startswith(b"\x89PNG") and data[24] == 8


def shrunk(size: tuple[int, int], max_side: int | None) -> tuple[int, int]:
    scale = min((max_side or math.inf) / max(size), 1.0)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def resize(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    height, width = pixels.shape[:2]
    if size == (width, height):
        return pixels
    # Area averaging is several times slower, and bilinear sampling only aliases below half size.
    method = cv2.INTER_AREA if size[0] * 2 < width or size[1] * 2 < height else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, size, interpolation=method), np.uint8)


def encode_jpeg(pixels: Pixels, quality: int = JPEG_QUALITY) -> bytes:
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
