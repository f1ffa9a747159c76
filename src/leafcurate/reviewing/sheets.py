"""What every editor is given of an image, and gives back."""

from typing import Literal, NamedTuple, get_args

from msgspec import Struct

from leafcurate.curation.resolve.reviews import EXCLUDED
from leafcurate.curation.store import Contents
from leafcurate.schemas.records import Image, Object
from leafcurate.schemas.taxonomy import UNKNOWN_CROP, Taxonomy

Decision = Literal["confirm", "exclude", "keep", "accept_stage", "accept_label"]
DECISIONS: tuple[Decision, ...] = get_args(Decision)


class Sheet(Struct, gc=False):
    objects: list[Object]
    decisions: set[str]
    suggestions: list[Object] = []  # boxes under the label that their neighbours have


class Queue(NamedTuple):
    """The images that one kind of doubt hangs over, worst first, each with its reason."""

    reasons: dict[str, str]
    boxes: dict[str, list[Object]] = {}  # to show beside the labels  # noqa: RUF012


def shown_images(contents: Contents) -> list[Image]:
    """In the order of their files. What a merge's rules left out is not up for review."""
    images = (contents.images[image_id] for image_id in contents.origins_by_image())
    return [image for image in images if image.in_use or (image.reason or "").endswith(EXCLUDED)]


def sheets_of(contents: Contents) -> dict[str, Sheet]:
    decided = {review.image: review.decision for review in contents.reviews}
    return {
        image.id: Sheet(image.objects, {decision} if (decision := decided.get(image.id)) else set())
        for image in shown_images(contents)
    }


def label_choices(contents: Contents) -> list[str]:
    """The dataset's labels, and the taxonomy's other ones for its crops."""
    used = {label for origin in contents.origins if not origin.excluded for label in origin.labels}
    used |= {item.label for image in contents.images.values() for item in image.objects}
    crops = {label.partition("/")[0] for label in used}
    known = Taxonomy(*contents.settings.taxonomies).labels
    return sorted(
        used | {label for label in known if not used or UNKNOWN_CROP in crops or label.partition("/")[0] in crops}
    )
