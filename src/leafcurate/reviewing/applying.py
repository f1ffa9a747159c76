"""An editor's sheets as one revision."""

from collections import Counter
from functools import cache

from msgspec.structs import replace

from leafcurate.curation.notes import title_for, waiting_notes
from leafcurate.curation.resolve.annotations import best_origin, resolve_annotations
from leafcurate.curation.split.command import assign
from leafcurate.curation.store import Contents, Store
from leafcurate.reviewing.changes import merged, pair_up
from leafcurate.reviewing.sheets import Sheet, label_choices, sheets_of
from leafcurate.schemas import boxes
from leafcurate.schemas.records import Image, Object, Review, Verdict
from leafcurate.schemas.summary import Summary
from leafcurate.schemas.taxonomy import UNKNOWN_CROP, Taxonomy

_CHANGES_TOLD = 20
_LOCK_WAIT_SECONDS = 600
_NEWLY = {"exclude": "images excluded", "keep": "images restored", None: "decisions withdrawn"}


def apply(store: Store, revision: int, sheets: dict[str, Sheet]) -> Summary:
    """`sheets` are as an editor left them, which it had from `revision`."""
    with store.locked(wait=_LOCK_WAIT_SECONDS):
        opened, contents = store.read(revision), store.read()
        job, first = _Review(opened, contents), sheets_of(opened)
        for image_id, sheet in sheets.items():
            job.take(opened.images[image_id], first[image_id], sheet)
        changed = False
        if job.told:
            contents.reviews = [r for r in job.reviews.values() if r.decision or r.objects is not None]
            job.notes += resolve_annotations(contents)
            if contents.settings.split and job.counts.keys() & {_NEWLY[None], _NEWLY["keep"]}:
                _place_returned(contents, opened)
            changed = store.commit(contents, f"review of {len(job.told)} images")
    more = [f"and {len(job.told) - _CHANGES_TOLD} more images"] * (len(job.told) > _CHANGES_TOLD)
    notes = [*job.told[:_CHANGES_TOLD], *more] * changed + job.notes + waiting_notes(list(contents.images.values()))
    return Summary(
        title=title_for("Reviewed", store.root, contents, changed),
        table={name: {"count": count} for name, count in job.counts.items() if changed},
        notes=notes + [f"`curate undo {store.root}` reverses all of this"] * changed,
    )


def _place_returned(contents: Contents, opened: Contents) -> None:
    """An image that was excluded has no part. Beside images that no split has checked yet, it waits for one too."""
    returned = {image.id for image in opened.images.values() if image.status == "excluded"}
    if contents.settings.split and all(i.split_name or i.id in returned for i in contents.images.values() if i.in_use):
        assign(contents, contents.settings.split)


class _Review:
    def __init__(self, opened: Contents, contents: Contents) -> None:
        self.contents, self.origins = contents, contents.origins_by_image()
        self.reviews = {review.image: review for review in contents.reviews}
        self.resolve = cache(Taxonomy(*contents.settings.taxonomies).resolve)
        self.labels = {*label_choices(opened), *label_choices(contents)}
        self.counts = Counter[str]()
        self.told: list[str] = []
        self.notes: list[str] = []

    def take(self, opened: Image, first: Sheet, last: Sheet) -> None:
        image = self.contents.images.get(opened.id)
        name = str(self.origins[opened.id][0].place) if image else opened.id
        edited = self._checked(name, opened, last)
        objects, counts, clash = merged(first.objects, edited, (image or opened).objects)
        if "confirm" in last.decisions and not objects and not counts and self._has_class(opened):
            self.notes.append(f"{name} is not confirmed as empty, as its folder gives it a class: box it or exclude it")
        elif "confirm" in last.decisions:
            objects, counts["images confirmed"] = [replace(item, provenance="review") for item in objects], 1
        decided = _decision(last) != _decision(first)
        if not counts and not decided:
            return
        if image is None:
            self.notes.append(f"Clash: image {name} left the dataset during the review, so its edits are not applied")
            return
        review = self.reviews[image.id] = replace(self.reviews.get(image.id) or Review(image.id))
        if counts:
            review.objects, review.replaces = objects, best_origin(self.origins[image.id]).objects
        if decided:
            review.decision = _decision(last)
            counts[_NEWLY[review.decision]] += 1
        if clash:
            self.notes.append(f"Clash: a box of {name} was also changed during the review; the review's edit is kept")
        if not (image.in_use or review.decision or decided):
            self.notes.append(f"Clash: {name} is edited, but is excluded: {image.reason}")
        self.counts += counts
        self.told.append(f"{name}: " + ", ".join(f"{what} ({count})" for what, count in counts.items()))

    def _has_class(self, image: Image) -> bool:
        return any(origin.image_label for origin in self.origins.get(image.id, []))

    def _checked(self, name: str, image: Image, sheet: Sheet) -> list[Object]:
        """The editor's boxes inside the image, under the dataset's labels, with the suggestions that were accepted."""
        crops = {item.label.partition("/")[0] for item in image.objects} - {UNKNOWN_CROP}
        objects = []
        for item in sheet.objects:
            box, fit = boxes.fit(item.box, *image.size)
            if fit in ("no_area", "not_finite") or not item.label.strip():
                self.notes.append(f"{name}: a box with no {'area' if item.label.strip() else 'class'} is left out")
                continue
            label, stage = item.label, None
            if label not in self.labels:
                label, stage, _ = self.resolve(label, min(crops) if len(crops) == 1 else None)
            objects.append(replace(item, box=box, label=label, stage=item.stage or stage))
        if not image.fully_labelled:
            return objects  # any edit releases a held-back image, and suggestions are accepted by the hundred
        for index, old in pair_up(image.objects, objects).items() if "accept_stage" in sheet.decisions else ():
            objects[index].stage = objects[index].stage or image.objects[old].suggested_stage
        for index, old in pair_up(sheet.suggestions, objects).items() if "accept_label" in sheet.decisions else ():
            if boxes.iou(objects[index].box, sheet.suggestions[old].box) > 0.7:
                objects[index].label = sheet.suggestions[old].label
        return objects


def _decision(sheet: Sheet) -> Verdict:
    return "exclude" if "exclude" in sheet.decisions else "keep" if "keep" in sheet.decisions else None
