"""Opening an image file by its content, without decoding it.

Pillow's `Image.open` goes by a registry and a size limit that belong to the whole process. Its format classes are
called directly instead, so that a program that imports leafcurate keeps its own settings.
"""

import io
import re
import threading
import warnings
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import PIL.Image
from PIL import ExifTags

from leafcurate.schemas.errors import FileError

MAX_PIXELS = 250_000_000  # the largest phone photos have 200 million
_PNG_DEPTH_BYTE = 24
# Each format's suffix, how its files begin, and the class that reads it.
_FORMATS = [
    (".jpg", rb"\xff\xd8\xff", "PIL.JpegImagePlugin:JpegImageFile"),
    (".png", rb"\x89PNG", "PIL.PngImagePlugin:PngImageFile"),
    (".webp", rb"RIFF....WEBP", "PIL.WebPImagePlugin:WebPImageFile"),
    (".bmp", rb"BM", "PIL.BmpImagePlugin:BmpImageFile"),
    (".gif", rb"GIF8[79]a", "PIL.GifImagePlugin:GifImageFile"),
    (".tif", rb"II[*+]\0|MM\0[*+]", "PIL.TiffImagePlugin:TiffImageFile"),
    (".avif", rb"....ftyp(....){0,6}avi[fs]", "PIL.AvifImagePlugin:AvifImageFile"),
    (".heic", rb"....ftyp(he[iv][cxms]|m[is]f1)", "pi_heif:HeifImageFile"),
]
# Threads that leave `catch_warnings` out of turn would leave every warning switched off.
_WARNINGS_LOCK = threading.Lock()


class Header(NamedTuple):
    image: Any  # Pillow's, not yet decoded
    suffix: str
    orientation: int  # the EXIF turn that the decoded pixels still need
    taken: str  # as EXIF writes it; empty if it does not
    bits: int  # of one sample

    def load(self) -> None:
        if self.suffix == ".tif":  # Pillow applies the process's size limit unless the memory is there already
            stored_size = self.image.tag_v2[ExifTags.Base.ImageWidth], self.image.tag_v2[ExifTags.Base.ImageLength]
            self.image.im = PIL.Image.new(self.image.mode, stored_size, None).im
        self.image.load()


def read_header(data: bytes, name: str | Path) -> Header:
    if not data:
        raise FileError(name, "the file is empty")
    for suffix, signature, reader in _FORMATS:
        if re.match(signature, data, re.DOTALL):
            try:
                with _WARNINGS_LOCK, warnings.catch_warnings(action="ignore"):  # of flaws in EXIF that do no harm
                    return _header(resolve_name(reader)(io.BytesIO(data)), suffix, data, name)
            except FileError:
                raise
            except Exception as error:  # Pillow's parsers raise many types on damaged files
                raise FileError(name, f"damaged image ({error})") from error
    raise FileError(name, "not an image")


def _header(image: Any, suffix: str, data: bytes, name: str | Path) -> Header:
    if image.width * image.height > MAX_PIXELS:
        raise FileError(name, f"over the limit of {MAX_PIXELS // 10**6} megapixels")
    exif, taken, bits = image.getexif(), "", 8
    with suppress(KeyError, ValueError, OSError, SyntaxError):
        taken = str(exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal])
    orientation = exif.get(ExifTags.Base.Orientation)
    if suffix == ".png":
        bits = data[_PNG_DEPTH_BYTE]
    elif suffix == ".tif":
        bits = max(image.tag_v2.get(ExifTags.Base.BitsPerSample, (1,)))
        orientation = 1  # Pillow turns a TIFF upright by itself
    return Header(image, suffix, int(orientation) if orientation in range(1, 9) else 1, taken, bits)
