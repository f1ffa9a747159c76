"""The one image reader: by content, upright, 8-bit RGB.

`decode` is the only way to pixels. A `Photo` is a file from anywhere; a `StoredFile` has been checked before, and so
may take a shorter path to the same pixels.
"""

import math
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from leafcurate.files.image_headers import MAX_PIXELS as MAX_PIXELS
from leafcurate.files.image_headers import Header, read_header
from leafcurate.schemas.errors import FileError

Pixels = NDArray[np.uint8]

JPEG_QUALITY = 95
PREVIEW_SIDE = 384
_PREVIEW_QUALITY = 92
_PREVIEWED_PIXELS = 2_000_000
# Scientific cameras write these many bits into a 16-bit file, without scaling them up.
_SENSOR_DEPTHS = (8, 10, 12, 14, 16)
# These flags hold the reduction alone, with no colour order.
_REDUCED = {8: cv2.IMREAD_REDUCED_GRAYSCALE_8, 4: cv2.IMREAD_REDUCED_GRAYSCALE_4, 2: cv2.IMREAD_REDUCED_GRAYSCALE_2}
_Turn = PIL.Image.Transpose
_TO_UPRIGHT = {2: _Turn.FLIP_LEFT_RIGHT, 3: _Turn.ROTATE_180, 4: _Turn.FLIP_TOP_BOTTOM, 5: _Turn.TRANSPOSE,
               6: _Turn.ROTATE_270, 7: _Turn.TRANSVERSE, 8: _Turn.ROTATE_90}  # fmt: skip


class Photo:
    """An image file's header facts, and its pixels on request."""

    def __init__(self, data: bytes, name: str | Path) -> None:
        self.data, self.name = data, name
        header = read_header(data, name)
        self._undecoded: Header | None = header
        self._taken, self._bits = header.taken, header.bits
        self.suffix, self.orientation = header.suffix, header.orientation
        width, height = header.image.size
        self.size = (height, width) if self.orientation >= 5 else (width, height)
        # Every trainer reads a plain file as we do, and none rewrites it.
        plain_jpeg = self.suffix == ".jpg" and data.endswith(b"\xff\xd9")
        plain_png = self.suffix == ".png" and header.bits == 8
        opaque_rgb = header.image.mode == "RGB" and not header.image.has_transparency_data
        self.plain = self.orientation == 1 and opaque_rgb and (plain_jpeg or plain_png)

    @classmethod
    def open(cls, path: Path) -> "Photo":
        try:
            return cls(path.read_bytes(), path)
        except OSError as error:
            raise FileError(path, error.strerror or str(error)) from error

    @property
    def captured(self) -> str | None:
        try:
            return datetime.strptime(self._taken[:19], "%Y:%m:%d %H:%M:%S").isoformat()
        except ValueError:
            return None

    def decode(self, side: int | None = None, *, grey: bool = False, fit: bool = False) -> Pixels:
        """The upright pixels, or a FileError unless the whole file decodes.

        With `side`, they come at whichever size is quickest to decode and has a long side of `side` or more, if the
        image has that. `fit` then shrinks them to a long side of exactly `side`.
        """
        mode = "L" if grey else "RGB"
        image = self._load(mode, side)
        if self._bits == 16 and image.mode in ("RGB", "RGBA"):
            image = self._load_deep_colour() or image
        elif image.mode.startswith(("I", "F")):
            image = PIL.Image.fromarray(_to_8_bits(np.asarray(image)))
        if image.has_transparency_data:
            image = PIL.Image.alpha_composite(PIL.Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        if image.mode != mode:
            image = image.convert(mode)
        pixels = np.asarray(self._upright(image))
        return resize(pixels, shrunk(self.size, side)) if fit else pixels

    def mask_values(self) -> NDArray[Any]:
        """For a mask, whose values are classes and not light: palette indices, grey levels or colours, as stored."""
        return np.asarray(self._upright(self._load(None, None)))

    def _load(self, mode: str | None, side: int | None) -> PIL.Image.Image:
        header = self._undecoded or read_header(self.data, self.name)
        self._undecoded = None  # Pillow decodes an opened image only once
        try:
            header.image.draft(mode, shrunk(header.image.size, side))
            header.load()
        except Exception as error:  # Pillow's decoders raise many types on damaged files
            raise FileError(self.name, f"damaged image ({error})") from error
        return header.image

    def _load_deep_colour(self) -> PIL.Image.Image | None:
        """Pillow keeps only the high byte of 16-bit colour, in which a 12-bit photo is nearly black."""
        deep: Any = cv2.imdecode(np.frombuffer(self.data, np.uint8), cv2.IMREAD_UNCHANGED)
        if deep is None or deep.ndim != 3:
            return None
        colours = _to_8_bits(deep[..., 2::-1])
        alpha = (deep[..., 3:] >> 8).astype(np.uint8)
        return PIL.Image.fromarray(np.concatenate([colours, alpha], axis=2))

    def _upright(self, image: PIL.Image.Image) -> PIL.Image.Image:
        return image if self.orientation == 1 else image.transpose(_TO_UPRIGHT[self.orientation])


class StoredFile(NamedTuple):
    """A file that `merge` has checked."""

    path: str
    size: tuple[int, int]
    plain: bool
    preview: str | None = None  # a large photo's small copy, in the cache

    def decode(self, side: int | None = None, *, grey: bool = False, fit: bool = False) -> Pixels:
        """As `Photo.decode`. OpenCV decodes a plain JPEG a third faster, but cannot tell that one is cut short."""
        side = max(self.size) if side is None else max(side, 1)
        if self.preview and side <= PREVIEW_SIDE:
            pixels = _decode_jpeg(_bytes_of(self.preview), PREVIEW_SIDE // side, grey)
            if pixels is None:  # made again in the same way, so that no result depends on the cache
                remade = encode_preview(Photo.open(Path(self.path)).decode(PREVIEW_SIDE, fit=True))
                pixels = _decode_jpeg(remade, PREVIEW_SIDE // side, grey)
        elif self.plain and self.path.endswith(".jpg"):
            pixels = _decode_jpeg(_bytes_of(self.path), max(self.size) // side, grey)
        else:
            pixels = Photo.open(Path(self.path)).decode(side, grey=grey)
        if pixels is None:
            raise FileError(self.path, "missing from the dataset, or damaged")
        return resize(pixels, shrunk(self.size, side)) if fit else pixels


def _to_8_bits(deep: NDArray[Any]) -> Pixels:
    values = np.nan_to_num(deep.astype(np.float32), copy=False, posinf=0, neginf=0)
    full_scale = max(float(values.max()), 1.0)
    if deep.dtype.kind == "u":
        full_scale = next((2**bits - 1 for bits in _SENSOR_DEPTHS if full_scale < 2**bits), full_scale)
    return np.asarray(cv2.convertScaleAbs(values, alpha=255 / full_scale), np.uint8)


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
    return encode_jpeg(pixels, _PREVIEW_QUALITY)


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
