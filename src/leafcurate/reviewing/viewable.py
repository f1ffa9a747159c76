"""Files that an editor can show. A dataset also has HEIC and TIFF, and photos that are upright only by their EXIF."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from leafcurate.curation.store import Store
from leafcurate.files.atomic import write_atomically
from leafcurate.files.images import StoredFile, encode_jpeg
from leafcurate.parallel.pool import map_shards
from leafcurate.schemas.records import Image


def viewable_paths(store: Store, images: list[Image], *, any_jpeg: bool) -> list[str]:
    """Each stored file, or an upright JPEG of it in the cache. A browser shows `any_jpeg` upright by itself."""
    folder = store.root.resolve() / "cache" / "viewable"
    paths, missing = [], []
    for file in store.files_of(images):
        if file.plain or (any_jpeg and file.path.endswith(".jpg")):
            paths.append(file.path)
            continue
        converted = _converted(folder, file)
        paths.append(str(converted))
        if not converted.exists():
            missing.append(file)
    if missing:
        folder.mkdir(parents=True, exist_ok=True)
        map_shards(partial(_convert, folder), missing, "Converting photos")
    return paths


def _converted(folder: Path, file: StoredFile) -> Path:
    return folder / f"{Path(file.path).stem}.jpg"


def _convert(folder: Path, files: Sequence[StoredFile]) -> list[None]:
    for file in files:
        write_atomically(_converted(folder, file), encode_jpeg(file.decode(max(file.size))))
    return []
