"""What became of each file that was merged. Every file has exactly one fate."""

from collections.abc import Iterator
from typing import NamedTuple

from leafcurate.curation.resolve.edits import main_origin, origins_in_force
from leafcurate.curation.store import Contents
from leafcurate.schemas.exclusions import REPLACED
from leafcurate.schemas.records import Image, Origin, Status

WHY_WAITING = {
    "unlabelled": "unlabelled",
    "incomplete": "lost a box",
    "held_back": "from a source that is held back",
    "conflict": "with copies that disagree",
    "unconfirmed": "edited but not yet confirmed",
    "proposed": "with model-labelled boxes to check",
}
IDENTICAL_FILE = "an identical file"
CHANGED_COPY = "a changed copy"


class Fate(NamedTuple):
    origin: Origin
    image: Image
    status: Status
    reason: str | None  # None if the file is kept and exported; for any other kept file, why it waits for review


def fates_of(contents: Contents) -> Iterator[Fate]:
    """Of identical files, the kept one is the one with the best annotations. A file since replaced is not counted."""
    for image_id, origins in origins_in_force(contents).items():
        image = contents.images[image_id]
        main = main_origin(image, origins)
        for origin in origins:
            if origin.excluded != REPLACED:
                yield Fate(origin, image, *_status_and_reason(origin, image, main))


def _status_and_reason(origin: Origin, image: Image, main: Origin) -> tuple[Status, str | None]:
    if not image.readable:
        return "unreadable", image.reason
    if not image.in_use or (origin.excluded and origin is not main):
        return "excluded", origin.excluded or image.reason
    if origin is not main:
        return "duplicate", IDENTICAL_FILE
    if image.duplicate_of:
        return "duplicate", CHANGED_COPY
    return "kept", WHY_WAITING.get(image.annotation)
