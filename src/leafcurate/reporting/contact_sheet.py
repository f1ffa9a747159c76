"""`show`: a contact sheet of any selection, with boxes and names."""

import io
import math
from pathlib import Path
from typing import NamedTuple

import PIL.Image

from leafcurate.augment.sheet import TILE_SIDE, Thumbnail, draw_sheet
from leafcurate.files.atomic import write_atomically
from leafcurate.parallel.pool import Workers
from leafcurate.reporting.photos import Photo, Selection, open_selection, sample_of
from leafcurate.schemas.errors import CurateError, UsageError, blaming
from leafcurate.schemas.folders import AnyPath
from leafcurate.schemas.records import Image
from leafcurate.schemas.truth import MODEL_LABELLED, has_model_box

MOST_PHOTOS = 1000  # a sheet of these has 85 megapixels, near what image viewers open
_PICTURE_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG"}
_PAGE_SUFFIXES = (".html", ".htm")
_USUAL_COLUMNS = 6  # as wide as a laptop's screen
_JPEG_QUALITY = 88
_ID_DIGITS = 8


class ContactSheet(NamedTuple):
    """In a notebook it displays itself."""

    title: str
    ids: list[str]  # of the images shown, row by row
    thumbnails: list[Thumbnail]

    def picture(self) -> PIL.Image.Image:
        count = len(self.thumbnails)
        return draw_sheet(self.thumbnails, min(count, max(_USUAL_COLUMNS, math.isqrt(count))))

    def save(self, out: AnyPath) -> None:
        """As .jpg, .png or .html."""
        path = Path(out)
        check_sheet_name(path)
        if path.suffix.lower() in _PAGE_SUFFIXES:
            from leafcurate.reporting.pages import tile, write_page

            tiles = [tile(pixels, size, objects, " · ".join(lines)) for pixels, size, objects, lines in self.thumbnails]
            write_page(path, "sheet.html", title=self.title, tiles=tiles)
            return
        with blaming(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, self._encoded(_PICTURE_FORMATS[path.suffix.lower()]))

    def _encoded(self, format_name: str) -> bytes:
        buffer = io.BytesIO()
        self.picture().save(buffer, format_name, quality=_JPEG_QUALITY, compress_level=1)
        return buffer.getvalue()

    def _repr_jpeg_(self) -> bytes:
        return self._encoded("JPEG")

    def __repr__(self) -> str:
        return f"ContactSheet({self.title!r})"


def check_sheet_name(path: Path) -> None:
    if path.suffix.lower() not in (*_PICTURE_FORMATS, *_PAGE_SUFFIXES):
        raise UsageError(f"{path}: a sheet's file name must end in .jpg, .png or .html")


def show(data: Path, where: str | None, out: Path | None, limit: int, seed: int, workers: Workers) -> ContactSheet:
    if not 1 <= limit <= MOST_PHOTOS:
        raise UsageError(f"a sheet holds from 1 to {MOST_PHOTOS} images")
    if out:
        check_sheet_name(out)
    with open_selection(data, where, None, workers) as selection:
        candidates = _candidates(selection)
        photos = sample_of(candidates, limit, seed)
        thumbnails = [thumbnail_of(selection, photo, TILE_SIDE) for photo in photos]
    title = f"{len(photos):,} of {len(candidates):,} images of {selection.name}"
    sheet = ContactSheet(f"{title} where {where}" if where else title, [photo.image.id for photo in photos], thumbnails)
    if out:
        sheet.save(out)
    return sheet


def _candidates(selection: Selection) -> list[Photo]:
    """Without a condition a dataset shows its kept images, as copies and excluded ones would only distract."""
    photos = [photo for photo in selection.photos if photo.image.readable]
    if selection.is_dataset and selection.where is None:
        photos = [photo for photo in photos if photo.image.status == "kept"]
    if not photos:
        raise CurateError(f"{selection.path} has no readable image to show among those chosen")
    return photos


def thumbnail_of(selection: Selection, photo: Photo, side: int) -> Thumbnail:
    image = photo.image
    [file] = selection.store.files_of([image])
    facts = [image.id[:_ID_DIGITS], photo.split, _why_unused(image), photo.origin.source]
    if not image.objects:
        facts.append("empty" if image.annotation == "empty" else image.image_label)
    name = photo.origin.path.rpartition("/")[2]
    caption = [", ".join(filter(None, facts)), f"{MODEL_LABELLED}: {name}" if has_model_box(image.objects) else name]
    return Thumbnail(file.decode(side, fit=True), file.size, image.objects, caption)


def _why_unused(image: Image) -> str | None:
    if image.waiting:
        return image.annotation
    return None if image.status == "kept" else image.status
