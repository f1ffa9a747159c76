"""Contact sheets, and photos with their boxes and names drawn on."""

import colorsys
import logging
import math
import textwrap
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple

import PIL.Image
from PIL import ImageDraw, ImageFont, ImageOps

from leafcurate.augment.sample import Sample
from leafcurate.files.images import Pixels
from leafcurate.schemas.records import Object

TILE_SIDE = 256
_GAP = 6
_LETTER_SIZE = 12
_LINE_HEIGHT = 15
_CAPTION_LINES = 2
_STEP_LETTERS = 40  # as many as fit under a tile
_NAMED_EACH = 4  # with more boxes than this, the names would hide the photo, so each is written once
# Pillow's own font has only Latin letters. It looks for these among the fonts of Linux, Windows and macOS.
_WIDE_FONTS = (
    "NotoSansCJK-Regular.ttc",
    "NotoSansCJK-VF.ttc",
    "wqy-microhei.ttc",
    "wqy-zenhei.ttc",
    "msyh.ttc",
    "msjh.ttc",
    "Arial Unicode.ttf",
    "Hiragino Sans GB.ttc",
    "DejaVuSans.ttf",
)

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont
_log = logging.getLogger(__name__)


class Thumbnail(NamedTuple):
    pixels: Pixels
    size: tuple[int, int]  # of the photo, in whose pixels the boxes are
    objects: Sequence[Object]
    caption: Sequence[str]  # by lines


def contact_sheet(samples: Sequence[Sample], columns: int) -> PIL.Image.Image:
    """Augmented samples, each above the steps that made it."""
    thumbnails = []
    for sample in samples:
        steps = ", ".join(step.split()[0] for step in sample.steps) or "original"
        caption = textwrap.wrap(steps, _STEP_LETTERS, max_lines=_CAPTION_LINES)
        thumbnails.append(Thumbnail(sample.pixels, sample.size, sample.layout.to_objects(), caption))
    return draw_sheet(thumbnails, columns)


def draw_sheet(thumbnails: Sequence[Thumbnail], columns: int) -> PIL.Image.Image:
    cell_width, cell_height = TILE_SIDE + _GAP, TILE_SIDE + _CAPTION_LINES * _LINE_HEIGHT + 2 * _GAP
    rows = math.ceil(len(thumbnails) / columns)
    sheet = PIL.Image.new("RGB", (columns * cell_width + _GAP, rows * cell_height + _GAP), "white")
    draw = ImageDraw.Draw(sheet)
    for index, thumbnail in enumerate(thumbnails):
        row, column = divmod(index, columns)
        left, top = _GAP + column * cell_width, _GAP + row * cell_height
        picture = ImageOps.contain(PIL.Image.fromarray(thumbnail.pixels), (TILE_SIDE, TILE_SIDE))
        draw_objects(picture, thumbnail.objects, picture.width / thumbnail.size[0])
        sheet.paste(picture, (left, top + TILE_SIDE - picture.height))
        for number, line in enumerate(thumbnail.caption):
            font = _font_for(line, _LETTER_SIZE)
            draw.text((left, top + TILE_SIDE + 1 + number * _LINE_HEIGHT), _fitted(line, font), "black", font)
    return sheet


def colour_of(label: str) -> str:
    hue = zlib.crc32(label.encode()) / 2**32
    return "#" + bytes(round(255 * channel) for channel in colorsys.hsv_to_rgb(hue, 0.6, 1)).hex()


def draw_objects(
    picture: PIL.Image.Image, objects: Sequence[Object], scale: float, *, with_confidence: bool = False
) -> None:
    letter_size = max(_LETTER_SIZE, max(picture.size) // 40)
    draw = ImageDraw.Draw(picture)
    for item in reversed(objects):
        box = [value * scale for value in item.box]
        draw.rectangle(box, outline=colour_of(item.label), width=max(2, letter_size // 6))
    named = [(_name_of(item, with_confidence), item) for item in reversed(objects)]
    if len(named) > _NAMED_EACH and not with_confidence:
        named = list(dict(named).items())
    for name, item in named:
        tag = _tag(name, colour_of(item.label), letter_size)
        left = min(round(item.box[0] * scale), picture.width - tag.width)
        top = round(item.box[1] * scale) - tag.height  # above the box, so as not to hide a small one
        picture.paste(tag, (max(left, 0), max(top, 0)))


def _name_of(item: Object, with_confidence: bool) -> str:
    confidence = f"{item.confidence:.2f}" if with_confidence else None
    return ", ".join(filter(None, (item.label, item.stage, confidence)))


@lru_cache(512)
def _tag(text: str, colour: str, size: int) -> PIL.Image.Image:
    """Cached, as a dense photo repeats one name hundreds of times."""
    font, margin = _font_for(text, size), size // 5
    _, top, right, bottom = font.getbbox(text)
    tag = PIL.Image.new("RGB", (int(right) + 2 * margin, int(bottom - top) + 2 * margin), colour)
    ImageDraw.Draw(tag).text((margin, margin - top), text, "black", font)
    return tag


def _fitted(line: str, font: Font) -> str:
    """Cut in the middle to a tile's width, as file names differ most at their ends."""
    fitted = line = " ".join(line.split())
    kept = len(line) // 2
    while font.getlength(fitted) > TILE_SIDE:
        kept = int(kept * 0.9)
        fitted = f"{line[:kept]}...{line[len(line) - kept :]}"
    return fitted


def _font_for(text: str, size: int) -> Font:
    return _font(None if text.isascii() else _wide_font_file(), size)


@cache
def _font(file: str | None, size: int) -> Font:
    return ImageFont.truetype(file, size) if file else ImageFont.load_default(size)


@cache
def _wide_font_file() -> str | None:
    for name in _WIDE_FONTS:
        with suppress(OSError):
            return str(ImageFont.truetype(name).path)
    _log.warning("No font for names beyond ASCII was found, so pictures show boxes for them. Install Noto Sans CJK")
    return None
