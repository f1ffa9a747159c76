"""A contact sheet of samples with their boxes drawn."""

import colorsys
import textwrap
import zlib
from collections.abc import Sequence
from functools import lru_cache

import PIL.Image
from PIL import ImageDraw, ImageFont, ImageOps

from leafcurate.augment.sample import Sample
from leafcurate.schemas.records import Object

TILE = 256
_CAPTION = 30
_GAP = 6


def contact_sheet(samples: Sequence[Sample], columns: int) -> PIL.Image.Image:
    rows = -(-len(samples) // columns)
    sheet = PIL.Image.new("RGB", (columns * (TILE + _GAP) + _GAP, rows * (TILE + _CAPTION + _GAP) + _GAP), "white")
    font = ImageFont.load_default(11)
    for index, sample in enumerate(samples):
        left, top = _GAP + index % columns * (TILE + _GAP), _GAP + index // columns * (TILE + _CAPTION + _GAP)
        sheet.paste(_tile(sample), (left, top))
        caption = ", ".join(step.split()[0] for step in sample.steps) or "original"
        lines = "\n".join(textwrap.wrap(caption, 46))
        ImageDraw.Draw(sheet).text((left, top + TILE + 2), lines, "black", font, spacing=1)
    return sheet


def _tile(sample: Sample) -> PIL.Image.Image:
    tile = ImageOps.contain(PIL.Image.fromarray(sample.pixels), (TILE, TILE))
    draw_objects(tile, sample.layout.to_objects(), tile.width / sample.size[0])
    return tile


def colour_of(label: str) -> str:
    return "#" + bytes(round(255 * v) for v in colorsys.hsv_to_rgb(zlib.crc32(label.encode()) / 2**32, 0.6, 1)).hex()


def draw_objects(
    picture: PIL.Image.Image, objects: Sequence[Object], scale: float, *, with_confidence: bool = False
) -> None:
    size = max(11, max(picture.size) // 40)
    draw = ImageDraw.Draw(picture)
    for item in reversed(objects):
        box, colour = [value * scale for value in item.box], colour_of(item.label)
        draw.rectangle(box, outline=colour, width=max(2, size // 6))
        words = (
            (item.label, item.stage, f"{item.confidence:.2f}")
            if with_confidence
            else (item.label.partition("/")[2], item.stage)
        )
        tag = _tag(" ".join(filter(None, words)), colour, size)
        picture.paste(tag, (max(min(round(box[0]) + 2, picture.width - tag.width), 0), round(box[1]) + 1), tag)


@lru_cache(512)
def _tag(text: str, colour: str, size: int) -> PIL.Image.Image:
    """Outlined lettering takes a millisecond to draw, and a dense photo repeats it hundreds of times."""
    font, stroke = ImageFont.load_default(size), max(1, size // 10)
    _, _, right, bottom = font.getbbox(text, stroke_width=stroke)
    tag = PIL.Image.new("RGBA", (int(right) + stroke, int(bottom) + stroke))
    ImageDraw.Draw(tag).text((stroke, stroke), text, colour, font, stroke_width=stroke, stroke_fill="black")
    return tag
