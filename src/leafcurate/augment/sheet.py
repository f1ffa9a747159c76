"""A contact sheet of samples with their boxes drawn."""

import colorsys
import textwrap
import zlib
from collections.abc import Sequence

import PIL.Image
from PIL import ImageDraw, ImageFont, ImageOps

from leafcurate.augment.sample import Sample

TILE = 256
_CAPTION = 30
_GAP = 6


def contact_sheet(samples: Sequence[Sample], columns: int) -> PIL.Image.Image:
    rows = -(-len(samples) // columns)
    sheet = PIL.Image.new("RGB", (columns * (TILE + _GAP) + _GAP, rows * (TILE + _CAPTION + _GAP) + _GAP), "white")
    font = ImageFont.load_default(11)
    for index, sample in enumerate(samples):
        left, top = _GAP + index % columns * (TILE + _GAP), _GAP + index // columns * (TILE + _CAPTION + _GAP)
        sheet.paste(_tile(sample, font), (left, top))
        caption = ", ".join(step.split()[0] for step in sample.steps) or "original"
        lines = "\n".join(textwrap.wrap(caption, 46))
        ImageDraw.Draw(sheet).text((left, top + TILE + 2), lines, "black", font, spacing=1)
    return sheet


def _tile(sample: Sample, font: ImageFont.FreeTypeFont | ImageFont.ImageFont) -> PIL.Image.Image:
    tile = ImageOps.contain(PIL.Image.fromarray(sample.pixels), (TILE, TILE))
    draw, scale = ImageDraw.Draw(tile), tile.width / sample.size[0]
    for item in sample.layout.to_objects():
        red, green, blue = (
            round(255 * v) for v in colorsys.hsv_to_rgb(zlib.crc32(item.label.encode()) / 2**32, 0.6, 1)
        )
        box = [value * scale for value in item.box]
        draw.rectangle(box, outline=(red, green, blue), width=2)
        name = " ".join(filter(None, (item.label.partition("/")[2], item.stage)))
        draw.text((box[0] + 3, box[1] + 2), name, (red, green, blue), font, stroke_width=1, stroke_fill="black")
    return tile
