"""What the boxes from `label` mean for the images. They fill a gap, and train only while that cannot leak."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from leafcurate.curation.resolve.duplicates import Copy, moved_objects
from leafcurate.curation.store import Contents
from leafcurate.schemas.records import Image, Labeller, Object, Origin, Proposal


def open_to_proposals(contents: Contents) -> dict[str, str]:
    """The field photos that have a class and no boxes but those from `label`, each with that class."""
    edited = {review.image for review in contents.reviews if review.objects is not None}
    corrected = {origin.place for origin in contents.origins if origin.corrected and origin.objects}
    edited |= {origin.image for origin in contents.origins if origin.place in corrected}
    classes = {}
    for image in contents.images.values():
        if image.status != "kept" or image.setting != "field" or image.id in edited or image.boxes_from in corrected:
            continue
        has_gap = image.annotation in ("unlabelled", "proposed", "boxed") and all(map(_is_proposed, image.objects))
        if has_gap and len(image.labels) == 1:
            classes[image.id] = image.image_label or image.objects[0].label
    return classes


def put_in_force(contents: Contents, copies: Mapping[str, list[Copy]]) -> None:
    """The boxes take the photo's present class, and follow it to a better copy."""
    proposals = {proposal.image: proposal for proposal in contents.proposals}
    for image_id, label in open_to_proposals(contents).items() if proposals else ():
        image = contents.images[image_id]
        proposal = proposals.get(image_id) or _from_a_copy(image, copies.get(image_id, []), proposals)
        if proposal is None:
            continue
        image.objects = [replace(item, label=label) for item in proposal.objects]
        image.image_label, image.boxes_from = label, None
        if not image.objects:
            image.annotation = "unlabelled"
        else:
            image.annotation = "proposed" if proposal.doubt else "boxed"


def _from_a_copy(image: Image, copies: list[Copy], proposals: Mapping[str, Proposal]) -> Proposal | None:
    for copy in copies:
        if copy.same_view and copy.image.id in proposals:
            proposal = proposals[copy.image.id]
            return replace(proposal, objects=moved_objects(proposal.objects, copy, image))
    return None


def has_proposed_boxes(image: Image) -> bool:
    return any(map(_is_proposed, image.objects))


def _is_proposed(item: Object) -> bool:
    """A box that a person edited or confirmed is theirs."""
    return item.labeller is not None and item.provenance == "model"


def _labellers_of(objects: Iterable[Object]) -> set[str]:
    return {str(item.labeller) for item in objects if _is_proposed(item)}


def hold_back_leaks(contents: Contents) -> list[str]:
    """Such boxes count only in train, and only while their model has seen nothing held out. Returns notes."""
    boxed = [image for image in contents.images.values() if image.annotation == "boxed" and has_proposed_boxes(image)]
    if not boxed or not contents.settings.split:
        return []
    leaking, count = leaking_labellers(contents), 0
    for image in boxed:
        leaks = bool(_labellers_of(image.objects) & leaking)
        count += leaks and image.status == "kept"
        if leaks or image.split != "train":
            image.annotation = "proposed"
    if not count:
        return []
    remedy = "" if contents.settings.split.folds else ". `curate label` boxes them afresh"
    return [f"{count:,} model-labelled photos wait, as their model learned from photos that are now held out{remedy}"]


def leaking_labellers(contents: Contents) -> set[str]:
    """Those that trained on what is now val or test, or were chosen on what is now test. Folds test every photo."""
    images = contents.images
    tested = {image.group for image in images.values() if image.in_use and (image.split == "test" or image.fold)}
    held_out = tested | {image.group for image in images.values() if image.in_use and image.split == "val"}
    groups_of: dict[str, set[str]] = defaultdict(set)
    for origin in contents.origins:
        for image_id in filter(None, (origin.image, origin.upstream_id)):
            groups_of[image_id].add(images[origin.image].group)

    def any_in(ids: list[str], groups: set[str]) -> bool:
        return any(not groups.isdisjoint(groups_of.get(image_id, ())) for image_id in ids)

    known = _labellers_of_exports(contents.origins) | {labeller.id: labeller for labeller in contents.labellers}
    return {each.id for each in known.values() if any_in(each.train, held_out) or any_in(each.val, tested)}


def _labellers_of_exports(origins: list[Origin]) -> dict[str, Labeller]:
    """A model of another dataset is taken to have seen the other train and val photos of the export with its boxes."""
    sources: dict[str, set[str]] = defaultdict(set)
    for origin in origins:
        for name in _labellers_of(origin.objects):
            sources[name].add(origin.source)
    labellers = {}
    for name, exports in sources.items():
        others = [origin for origin in origins if origin.source in exports and not _labellers_of(origin.objects)]
        train, val = ([o.image for o in others if o.split == split and not o.parents] for split in ("train", "val"))
        labellers[name] = Labeller(name, "", train, val)
    return labellers


def review_order(contents: Contents) -> dict[str, str]:
    """The photos that `label` left to a person, each with the reason, the most useful first.

    The next is always of the class that has the fewest boxed photos in its split, counting those before it in the
    queue. Within a class the surest come first, as they need the least mending.
    """
    doubts = {proposal.image: proposal.doubt for proposal in contents.proposals}
    open_ids = open_to_proposals(contents)
    waiting = [
        image
        for image in contents.images.values()
        if image.waiting and (image.annotation == "proposed" or (image.id in doubts and image.id in open_ids))
    ]
    boxed = Counter(
        (image.split, label) for image in contents.images.values() if image.trainable for label in image.labels
    )
    turns = {}
    for image in sorted(waiting, key=lambda image: (-_mean_confidence(image), image.id)):
        key = image.split, min(image.labels)
        turns[image.id] = boxed[key]
        boxed[key] += 1
    reasons = {}
    for image_id in sorted(turns, key=turns.__getitem__):
        image = contents.images[image_id]
        reasons[image_id] = f"{min(image.labels)}: {doubts.get(image_id) or _why_held_back(image)}"
    return reasons


def _why_held_back(image: Image) -> str:
    if image.split in ("val", "test"):
        return f"in {image.split}, where only boxes that a person has checked count"
    return "the split has changed since these boxes were made"


def _mean_confidence(image: Image) -> float:
    return sum(item.confidence or 0 for item in image.objects) / max(len(image.objects), 1)
