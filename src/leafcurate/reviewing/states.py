"""What every editor is given of an image, and gives back."""

from typing import Literal, NamedTuple, get_args

from msgspec import Struct

from leafcurate.curation.resolve.edits import origins_in_force
from leafcurate.curation.resolve.reviews import EXCLUDED
from leafcurate.curation.store import Contents
from leafcurate.schemas.records import Image, Object, Verdict
from leafcurate.schemas.taxonomy import UNKNOWN_CROP, Taxonomy

Tag = Literal["confirm", "exclude", "keep", "accept_stage", "accept_label"]
TAGS: tuple[Tag, ...] = get_args(Tag)

# FiftyOne gives a new box the first class of its list. This one heads it, so that no real class is given unasked.
NO_CLASS = f"{UNKNOWN_CROP}/no_class"


class ImageState(Struct, gc=False):
    """An image's boxes and tags in an editor."""

    objects: list[Object]
    tags: set[str]  # as typed, so some may be none of TAGS
    suggestions: list[Object] = []  # boxes under the label that their neighbours have
    # {index in `objects`: index among the boxes that the editor was given}, from an editor that keeps track
    identities: dict[int, int] | None = None
    box_tags: set[str] = set()  # put on a box, where they mean nothing
    wrong_files: set[str] = set()  # of identical files in a conflict, those that were overruled

    @property
    def verdict(self) -> Verdict:
        if "exclude" in self.tags:
            return "exclude"
        return "keep" if "keep" in self.tags else None


class Queue(NamedTuple):
    """The images of one view, worst first, each with the reason why it is there."""

    reasons: dict[str, str]
    boxes: dict[str, list[Object]] = {}  # to show beside the labels  # noqa: RUF012

    def among(self, image_ids: set[str]) -> "Queue":
        reasons = {image_id: reason for image_id, reason in self.reasons.items() if image_id in image_ids}
        return Queue(reasons, {image_id: boxes for image_id, boxes in self.boxes.items() if image_id in image_ids})


def reviewable_images(contents: Contents) -> list[Image]:
    """In the order of their files. What `merge` or `exclude` left out is not up for review."""
    images = (contents.images[image_id] for image_id in contents.origins_by_image())
    return [image for image in images if image.in_use or (image.reason or "").endswith(EXCLUDED)]


def initial_states(contents: Contents, chosen: set[str] | None = None) -> dict[str, ImageState]:
    """Of the chosen images, or of all that can be reviewed."""
    verdicts = {review.image: review.decision for review in contents.reviews}
    states = {}
    for image in reviewable_images(contents):
        if chosen is None or image.id in chosen:
            verdict = verdicts.get(image.id)
            states[image.id] = ImageState(image.objects, {verdict} if verdict else set())
    return states


def label_choices(contents: Contents) -> list[str]:
    """The dataset's labels, and the taxonomy's other ones for its crops."""
    origins = (origin for each in origins_in_force(contents).values() for origin in each)
    used = {label for origin in origins if not origin.excluded for label in origin.labels}
    used |= {item.label for image in contents.images.values() for item in image.objects}
    used.discard(NO_CLASS)
    crops = {label.partition("/")[0] for label in used}
    known = Taxonomy(*contents.settings.taxonomies).labels
    if crops and UNKNOWN_CROP not in crops:
        return sorted(used | {label for label in known if label.partition("/")[0] in crops})
    return sorted(used.union(known))
