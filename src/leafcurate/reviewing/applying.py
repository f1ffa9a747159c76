"""An editor's work as one revision."""

import difflib
from collections import Counter, defaultdict
from functools import cache

from msgspec.structs import replace

from leafcurate.curation.edit.changes import place_returned
from leafcurate.curation.notes import first_few, title_for, waiting_notes
from leafcurate.curation.resolve.annotations import resolve_annotations
from leafcurate.curation.resolve.edits import main_origin, origins_in_force
from leafcurate.curation.resolve.precedence import best_origin
from leafcurate.curation.store import Contents, Store
from leafcurate.files.shell import command_line
from leafcurate.reviewing.changes import RECLASSED, RESTAGED, Edited, replay_edits
from leafcurate.reviewing.conflicts import conflict_sides, conflicting_copies, overruled_by
from leafcurate.reviewing.states import NO_CLASS, TAGS, ImageState, initial_states, label_choices
from leafcurate.schemas import boxes
from leafcurate.schemas.records import Image, Object, Review
from leafcurate.schemas.summary import Summary
from leafcurate.schemas.taxonomy import UNKNOWN_CROP, Taxonomy

_CHANGES_LISTED = 20  # images: a screenful
_NAMES_LISTED = 5  # in a note that many images share
_SUGGESTION_IOU = 0.7  # a suggestion follows a box that was adjusted, but not to the overlapping leaf beside it
_LOCK_WAIT_SECONDS = 600  # for a merge that runs meanwhile: hours of edits are worth the wait
_RESTORED, _WITHDRAWN, _CONFIRMED = "images restored", "decisions withdrawn", "images confirmed"
_CHANGE_OF_VERDICT = {"exclude": "images excluded", "keep": _RESTORED, None: _WITHDRAWN}


def apply(store: Store, revision: int, states: dict[str, ImageState]) -> Summary:
    """`states` are as an editor left them, which it had from `revision`."""
    with store.locked(wait=_LOCK_WAIT_SECONDS):
        opened, contents = store.read(revision), store.read()
        collector, initial = _EditCollector(opened, contents, states), initial_states(opened)
        for image_id, state in states.items():
            collector.add(opened.images[image_id], initial[image_id], state)
        changed, notes = False, collector.notes()
        if collector.changes:
            contents.reviews = [r for r in collector.reviews.values() if r != Review(r.image)]
            notes += resolve_annotations(contents)
            if collector.counts.keys() & {_RESTORED, _WITHDRAWN}:
                were_excluded = {image.id for image in opened.images.values() if image.status == "excluded"}
                notes += place_returned(contents, were_excluded, {})
            changed = store.commit(contents, f"review of {len(collector.changes)} images")
    notes += waiting_notes(list(contents.images.values()))
    title = title_for("Reviewed", store.root, contents, changed)
    if not changed:
        return Summary(title=title, notes=notes)
    listed = collector.changes[:_CHANGES_LISTED]
    if len(collector.changes) > len(listed):
        listed.append(f"and {len(collector.changes) - len(listed)} more images")
    table = {change: {"count": count} for change, count in collector.counts.items()}
    undo = command_line("curate", "undo", store.root)
    return Summary(title=title, table=table, notes=[*listed, *notes, f"`{undo}` reverses all of this"])


class _EditCollector:
    """Turns each image's state into its stored review, and keeps what the summary will say."""

    def __init__(self, opened: Contents, contents: Contents, states: dict[str, ImageState]) -> None:
        self.contents, self.origins = contents, origins_in_force(contents)
        self.reviews = {review.image: review for review in contents.reviews}
        self.resolve_label = cache(Taxonomy(*contents.settings.taxonomies).resolve)
        self.labels = {NO_CLASS, *label_choices(opened), *label_choices(contents)}
        self.copies_of = {image.id: copies for copies in conflicting_copies(opened) for image in copies}
        self.sides_of = {side.image: sides for sides in conflict_sides(opened) for side in sides}
        self.excluded = {image_id for image_id, state in states.items() if state.verdict == "exclude"}
        self.counts = Counter[str]()
        self.changes: list[str] = []  # a line for each changed image
        self._names_by_note: dict[str, list[str]] = defaultdict(list)

    def notes(self) -> list[str]:
        return [f"{note}: {first_few(names, _NAMES_LISTED)}" for note, names in self._names_by_note.items()]

    def add(self, opened: Image, initial: ImageState, final: ImageState) -> None:
        """`opened` is the image as the editor was given it."""
        image = self.contents.images.get(opened.id)
        self._note_unknown_tags(opened, final)
        objects, identities = self._valid_objects(opened, final)
        if "accept_label" in final.tags:
            self._accept_labels(opened, objects, final.suggestions)
        edited = replay_edits(initial.objects, objects, (image or opened).objects, identities)
        if "accept_stage" in final.tags:
            self._accept_stages(opened, edited)
        if "confirm" in final.tags:
            self._confirm(opened, edited)
        decided = final.verdict != initial.verdict
        wrong_files = [o.place for o in self.origins.get(opened.id, []) if str(o.place) in final.wrong_files]
        if not (edited.counts or decided or wrong_files):
            return
        if image is None:
            self._note(opened, "Clash: the image left the dataset during the review, so its edits are not applied")
            return

        review = self.reviews[image.id] = replace(self.reviews.get(image.id) or Review(image.id))
        if edited.counts:
            review.objects, review.replaces = edited.objects, best_origin(self.origins[image.id]).objects
            review.unconfirmed = self._stays_held_back(image, edited)
        if wrong_files:
            review.wrong_files = sorted({*review.wrong_files, *wrong_files})
            edited.counts["identical files overruled"] += len(wrong_files)
        if decided:
            review.decision = final.verdict
            review.wrong_copy = final.verdict == "exclude" and self._has_a_rival(image)
            edited.counts[_CHANGE_OF_VERDICT[final.verdict]] += 1
        if review.unconfirmed and review.decision != "exclude":
            self._note(image, "Edits are saved, but the photo is held back until you confirm it")
        if edited.clash:
            self._note(image, "Clash: a box was also changed during the review, and the review's edit is kept")
        if not (image.in_use or review.decision or decided):
            self._note(image, f"Clash: edited, but excluded ({image.reason})")
        self.counts += edited.counts
        described = ", ".join(f"{change} ({count})" for change, count in edited.counts.items())
        if edited.added_labels:  # the editor chooses a new box's class unless the user does
            described += f"; drawn as {', '.join(sorted(edited.added_labels))}"
        self.changes.append(f"{self._name(image)}: {described}")

    def _name(self, image: Image) -> str:
        return str(main_origin(image, self.origins[image.id]).place) if image.id in self.origins else image.id

    def _note(self, image: Image, note: str) -> None:
        self._names_by_note[note].append(self._name(image))

    def _note_unknown_tags(self, image: Image, state: ImageState) -> None:
        for tag in sorted(state.tags.difference(TAGS)):
            meant = difflib.get_close_matches(tag.lower(), TAGS, 1)
            hint = f"did you mean {meant[0]}?" if meant else f"the tags are {', '.join(TAGS)}"
            self._note(image, f"The tag '{tag}' did nothing ({hint})")
        for tag in sorted(state.box_tags):
            self._note(image, f"The tag '{tag}' did nothing, as it was on a box and not on its photo")

    def _valid_objects(self, image: Image, state: ImageState) -> tuple[list[Object], dict[int, int] | None]:
        """The editor's boxes inside the image, under the dataset's labels, and their identities if it kept them."""
        crops = {label.partition("/")[0] for label in image.labels} - {UNKNOWN_CROP}
        crop = crops.pop() if len(crops) == 1 else None
        marks_lesions = bool(image.objects) and all(item.lesion for item in image.objects)
        objects: list[Object] = []
        identities = {}
        for index, item in enumerate(state.objects):
            box, fit = boxes.fit(item.box, *image.size)
            if fit in ("no_area", "not_finite"):
                self._note(image, "A box with no area is left out")
                continue
            label, stage = item.label.strip() or NO_CLASS, None
            if label not in self.labels:
                label, stage, _ = self.resolve_label(label, crop)
                if label not in self.labels:
                    self._note(image, f"'{item.label}' became the new class {label}")
            if state.identities and index in state.identities:
                identities[len(objects)] = state.identities[index]
            objects.append(replace(item, box=box, label=label, stage=item.stage or stage, lesion=marks_lesions))
        return objects, None if state.identities is None else identities

    def _accept_labels(self, image: Image, objects: list[Object], suggestions: list[Object]) -> None:
        pairs = boxes.match_boxes([o.box for o in suggestions], [o.box for o in objects], _SUGGESTION_IOU)
        for index, suggestion in pairs.items():
            objects[index].label = suggestions[suggestion].label
        if not pairs:
            self._note(image, "The tag accept_label did nothing, as no box has a suggested class")

    def _accept_stages(self, image: Image, edited: Edited) -> None:
        """The boxes keep their provenance: stages are accepted by the hundred, which vouches for no box or class."""
        accepted = [index for index, item in enumerate(edited.objects) if item.suggested_stage and not item.stage]
        for index in accepted:
            edited.objects[index] = replace(edited.objects[index], stage=edited.objects[index].suggested_stage)
            edited.counts["stages accepted"] += 1
        if not accepted:
            self._note(image, "The tag accept_stage did nothing, as no box without a stage has a suggested one")

    def _confirm(self, image: Image, edited: Edited) -> None:
        if not edited.objects and image.image_label:
            self._note(image, "A photo with a class is not confirmed as empty (box it, or exclude it)")
        elif not _lacks_a_class(edited):
            edited.objects = [replace(item, provenance="review") for item in edited.objects]
            edited.counts[_CONFIRMED] = 1

    def _has_a_rival(self, image: Image) -> bool:
        """Whether a copy that stays says something else. Without one, excluding the image means the whole photo."""
        sides = self.sides_of.get(image.id, [])
        staying = {copy.id for copy in self.copies_of.get(image.id, [])} - self.excluded
        overruled = (wrong for side in sides if side.image in staying for wrong in overruled_by(side, sides))
        return any(side.image == image.id for side in overruled)

    def _rivals_are_excluded(self, image: Image) -> bool:
        sides = self.sides_of[image.id]
        rivals = (wrong for side in sides if side.image == image.id for wrong in overruled_by(side, sides))
        return all(side.image in self.excluded for side in rivals)

    def _stays_held_back(self, image: Image, edited: Edited) -> bool:
        """An edit may be the first of many. Only one that says what the copies disagree on ends a conflict."""
        if _lacks_a_class(edited):
            self._note(image, "A box still needs a class (choose one, or type a new one)")
            return True
        if image.image_label and not edited.objects:
            return True  # it would teach that a photo of its class shows nothing
        if _CONFIRMED in edited.counts:
            return False
        if image.id not in self.sides_of:
            return not image.fully_labelled
        lacked_boxes = best_origin(self.origins[image.id]).annotation != "boxed"
        decided = edited.counts.keys() & {RECLASSED, RESTAGED} or self._rivals_are_excluded(image)
        return lacked_boxes or not decided


def _lacks_a_class(edited: Edited) -> bool:
    return any(item.label == NO_CLASS for item in edited.objects)
