"""What reviews mean for the images, whatever is merged afterwards."""

from msgspec.structs import replace

from leafcurate.curation.store import Contents
from leafcurate.schemas.records import Finding, Image, Origin, Review

EXCLUDED = "excluded in review"
OVERRULED = "changed_after_review"


def put_in_force(contents: Contents, image: Image, review: Review, origin: Origin) -> None:
    """The reviewed boxes stay. They follow a renaming of the source's labels; any other change there is reported."""
    if review.objects is None:
        return
    then, now, objects = review.replaces, origin.objects, review.objects
    if [item.box for item in then] == [item.box for item in now]:
        renamed = {before.label: after.label for before, after in zip(then, now, strict=True)}
        if all(renamed[before.label] == after.label for before, after in zip(then, now, strict=True)):
            own = {(item.label, item.box) for item in objects if item.provenance == "review"}
            corrected = {item.label for item in then for label, box in own if box == item.box and label != item.label}
            kept = {name: new for name, new in renamed.items() if name not in corrected}
            objects = [replace(item, label=kept.get(item.label, item.label)) for item in objects]
            then = [replace(item, label=kept.get(item.label, item.label)) for item in then]
    if [(item.label, item.stage, item.box) for item in then] != [(item.label, item.stage, item.box) for item in now]:
        cause = "its source's annotations changed after it was reviewed"
        contents.findings.append(Finding(OVERRULED, origin.source, origin.path, cause, "the review stays in force"))
    image.annotation, image.objects = "boxed" if objects else "empty", objects


def compare_copies(contents: Contents, image: Image, copies: list[Image], origins: dict[str, list[Origin]]) -> None:
    """A review overrules what the sources say of a photo's copies, but not another review."""
    own = {item.label for item in image.objects}
    for copy in copies:
        if not {item.label for item in copy.objects} <= own:
            image.annotation, origin = "conflict", origins[copy.id][0]
            cause = f"has other classes than its copy {origins[image.id][0].place}, and both are reviewed"
            contents.findings.append(
                Finding("label_conflict", origin.source, origin.path, cause, "held back for review")
            )


def exclude(contents: Contents) -> None:
    """After grouping, so that an excluded photo takes its copies along and still links the shots that it matched."""
    excluded = {review.image for review in contents.reviews if review.decision == "exclude"}
    for image in contents.images.values() if excluded else ():
        if image.in_use and (image.id in excluded or image.duplicate_of in excluded):
            image.reason = EXCLUDED if image.id in excluded else f"a copy of an image {EXCLUDED}"
            image.status, image.duplicate_of = "excluded", None
            image.split = image.fold = image.val_fold = None
