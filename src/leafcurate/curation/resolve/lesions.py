"""One class never holds both boxes around leaves and boxes around lesions: a detector cannot learn such a class."""

from msgspec.structs import replace

from leafcurate.curation.store import Contents
from leafcurate.schemas.records import Image, Object

LESION_SUFFIX = "_lesion"


def separate_lesions(contents: Contents) -> list[str]:
    """Where the boxes in force give a class both kinds, make its lesions a class of their own. Returns notes."""
    by_lesion = {origin.image for origin in contents.origins if any(item.lesion for item in origin.objects)}
    if not by_lesion:
        return []

    def is_lesion(image: Image, item: Object) -> bool:
        """A box drawn in review is of the kind that its photo came with."""
        return item.lesion or (item.provenance == "review" and image.id in by_lesion)

    lesions, leaves = set[str](), set[str]()
    for image in contents.images.values():
        for item in image.objects if image.trainable else ():
            (lesions if is_lesion(image, item) else leaves).add(item.label)
    mixed = {label for label in lesions & leaves if not label.endswith(LESION_SUFFIX)}
    for image in contents.images.values() if mixed else ():
        image.objects = [
            replace(item, label=item.label + LESION_SUFFIX) if item.label in mixed and is_lesion(image, item) else item
            for item in image.objects
        ]
    return [
        f"{label} has boxes around lesions and others, so the lesions are the class {label}{LESION_SUFFIX}"
        for label in sorted(mixed)
    ]
