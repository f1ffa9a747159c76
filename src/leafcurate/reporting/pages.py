"""Self-contained HTML pages. Whatever is put into one is escaped, and the page may load nothing."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from leafcurate.augment.sheet import colour_of
from leafcurate.files.atomic import write_atomically
from leafcurate.files.images import Pixels, encode_jpeg
from leafcurate.schemas.errors import FileError, blaming
from leafcurate.schemas.records import Object

Table = tuple[list[str], list[list[Any]]]  # the head and the rows
_THUMBNAIL_QUALITY = 80


class Tile(NamedTuple):
    address: str
    size: tuple[int, int]
    boxes: list[dict[str, Any]]
    legend: list[tuple[str, str]]
    caption: str


def data_address(data: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def tile(pixels: Pixels, size: tuple[int, int], objects: Sequence[Object], caption: str) -> Tile:
    """`pixels` show a photo of that size. Names stay text, so the browser's fonts draw any script."""
    boxes = []
    for item in objects:
        x1, y1, x2, y2 = (100 * value / size[index % 2] for index, value in enumerate(item.box))
        place = {"left": x1, "top": y1, "width": x2 - x1, "height": y2 - y1}
        name = item.label + (f", {item.stage}" if item.stage else "")
        boxes.append({key: round(v, 1) for key, v in place.items()} | {"name": name, "colour": colour_of(item.label)})
    legend = sorted({(str(box["name"]), str(box["colour"])) for box in boxes})
    address = data_address(encode_jpeg(pixels, _THUMBNAIL_QUALITY), "image/jpeg")
    return Tile(address, (pixels.shape[1], pixels.shape[0]), boxes, legend, caption)


def check_page_name(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise FileError(path, "a page needs a file name that ends in .html")


def render(template: str, **content: Any) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("leafcurate.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    pages.filters["number"] = lambda value: f"{value:,}" if isinstance(value, int) else value
    pages.filters["breakable"] = _breakable
    return pages.get_template(template).render(content)


def write_page(path: Path, template: str, **content: Any) -> None:
    page = render(template, **content)
    with blaming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, page.encode(errors="replace"))


def _breakable(text: object) -> Markup:
    """A narrow column may break a label after its slash or an underscore, and need not cut a word."""
    return Markup("<wbr>").join(re.split(r"(?<=[/_])", str(text)))
