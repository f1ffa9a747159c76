"""`label`: choose a model, set its thresholds on val, and store its boxes as one revision."""

import math
from pathlib import Path

from msgspec.structs import replace

from leafcurate.curation.dedupe.command import uncompared
from leafcurate.curation.examples.splits import Example, Splits, check_split, contexts_of, example_of
from leafcurate.curation.examples.training_data import TrainingData
from leafcurate.curation.resolve.annotations import resolve_annotations
from leafcurate.curation.resolve.proposals import open_to_proposals
from leafcurate.curation.store import Contents, Store
from leafcurate.detectors import require_training
from leafcurate.detectors.labelling.acceptance import Rule, choose_rule, main_class
from leafcurate.detectors.labelling.finder import Candidates, Finder
from leafcurate.detectors.labelling.summary import NEW_CLASS, summarise, summarise_nothing_to_do
from leafcurate.detectors.labelling.trained import finder_from, train_labeller
from leafcurate.detectors.run_record import as_run, check_is_model
from leafcurate.files.content_id import content_id
from leafcurate.files.shell import command_line
from leafcurate.schemas.errors import CurateError, UsageError
from leafcurate.schemas.records import SPLITS, Labeller, Object, Proposal
from leafcurate.schemas.summary import Summary

_LEAST_TRAINING_PHOTOS = 20  # about a batch. With fewer, a detector only learns them by heart
_ID_DIGITS = 12
_LOCK_WAIT_SECONDS = 600  # for a merge that runs meanwhile: the training is worth the wait


def check_options(run: Path | None, minutes: float | None) -> None:
    if run and minutes is not None:
        raise UsageError("give --run or --minutes, not both: a run is used as it is")
    if minutes is not None and not 0 < minutes < math.inf:
        raise UsageError("minutes must be above 0")


def label(store: Store, run: Path | None, minutes: float | None) -> Summary:
    """The dataset is locked only at the end, so that a review or a merge can go on meanwhile."""
    check_options(run, minutes)
    if run:
        check_is_model(run)
    contents = store.read()
    _check_held_out(store, contents)
    classes = open_to_proposals(contents)
    if not classes:
        return summarise_nothing_to_do(store, contents)
    drawn = _drawn_photos(store, contents)
    finder = _choose_finder(store, contents, drawn, run, minutes)
    finder = finder._replace(labeller=_having_seen(finder.labeller, drawn.ids_in("val")))
    rule = _rule_from_val(finder, drawn.splits["val"])
    proposals = _propose(store, contents, classes, finder, rule, _lesion_classes(drawn.splits))
    with store.locked(wait=_LOCK_WAIT_SECONDS):
        contents = store.read()
        contents.proposals = proposals
        # Earlier ones stay, as a review or a merged export may still hold boxes of theirs.
        contents.labellers = [each for each in contents.labellers if each.id != finder.labeller.id] + [finder.labeller]
        notes = resolve_annotations(contents)
        changed = store.commit(contents, f"label with {finder.labeller.name}")
    return summarise(store, contents, finder, rule, notes, changed)


def _check_held_out(store: Store, contents: Contents) -> None:
    plan, split = contents.settings.split, command_line("curate", "split", store.root)
    if not plan:
        raise CurateError(f"{store.root} has no split, and the model must not see the test photos: run `{split}` first")
    if plan.folds:
        raise CurateError(
            f"{store.root} is split into folds, which test every photo, so no model may learn from some and box the "
            f"others. Run `{split} --ratios 7:2:1` first. Boxes that you then confirm in review can be used in folds"
        )
    check_split(store, contents, None)


def _drawn_photos(store: Store, contents: Contents) -> TrainingData:
    """Train and val, with only what people drew or confirmed: a model must not learn from its own mistakes."""
    origins, root = contents.origins_by_image(), store.root.resolve()
    splits: Splits = {split: [] for split in SPLITS}
    for _, image in sorted(contents.images.items()):
        by_people = all(item.provenance in ("source", "review") for item in image.objects)
        if image.trainable and by_people and image.split in ("train", "val"):
            splits[image.split].append(example_of(root, image, origins[image.id]))
    return TrainingData(
        splits=splits, contexts=contexts_of(contents), deduplicated=not uncompared(contents), revision=contents.revision
    )


def _boxed_in_the_field(photos: list[Example]) -> list[Example]:
    return [photo for photo in photos if photo.objects and photo.setting == "field"]


def _choose_finder(
    store: Store, contents: Contents, drawn: TrainingData, run: Path | None, minutes: float | None
) -> Finder:
    if run:
        return finder_from(as_run(run), f"the run {as_run(run).resolve().name}", store, contents, drawn)
    require_training()
    train, val = (_boxed_in_the_field(drawn.splits[split]) for split in SPLITS[:2])
    if len(train) >= _LEAST_TRAINING_PHOTOS and val:
        name = f"a detector trained on {len(drawn.splits['train']):,} drawn photos"
        return finder_from(train_labeller(store, drawn, minutes), name, store, contents, drawn)
    from leafcurate.detectors.labelling.pretrained import pretrained_finder

    finder = pretrained_finder(drawn.splits["train"] + drawn.splits["val"])
    finder.notes.append(
        f"To train a detector of its own, `label` needs {_LEAST_TRAINING_PHOTOS} field photos with drawn or confirmed "
        f"boxes in train and some in val. There are {len(train):,} and {len(val):,}"
    )
    return finder


def _having_seen(labeller: Labeller, val_ids: list[str]) -> Labeller:
    """The photos that set the thresholds must stay out of test too. With others, it is another labeller."""
    val = sorted({*labeller.val, *val_ids})
    return replace(labeller, id=content_id(" ".join([labeller.id, *val]).encode())[:_ID_DIGITS], val=val)


def _rule_from_val(finder: Finder, val: list[Example]) -> Rule:
    """Each val photo is treated as if only its class were known."""
    photos = [photo for photo in _boxed_in_the_field(val) if main_class(photo.objects) in finder.classes]
    return choose_rule(list(finder.find(photos)), [photo.objects for photo in photos], finder.usual_threshold)


def _lesion_classes(splits: Splits) -> set[str]:
    return {item.label for photos in splits.values() for photo in photos for item in photo.objects if item.lesion}


def _propose(
    store: Store, contents: Contents, classes: dict[str, str], finder: Finder, rule: Rule, lesion_classes: set[str]
) -> list[Proposal]:
    origins, root = contents.origins_by_image(), store.root.resolve()
    photos = [example_of(root, contents.images[image_id], origins[image_id]) for image_id in classes]
    proposals = []
    for (image_id, name), found in zip(classes.items(), finder.find(photos), strict=True):
        objects = _objects(rule.boxes_of(found), name, finder.labeller.id)
        if name in lesion_classes:
            objects = [replace(item, lesion=True) for item in objects]
        doubt = NEW_CLASS if objects and name not in finder.classes else rule.doubt_about(found)
        proposals.append(Proposal(image_id, objects, doubt))
    return proposals


def _objects(found: Candidates, name: str, labeller: str) -> list[Object]:
    return [
        Object(name, (x1, y1, x2, y2), provenance="model", confidence=score, labeller=labeller)
        for (x1, y1, x2, y2), score in zip(found.boxes.round(2).tolist(), found.scores.round(3).tolist(), strict=True)
    ]
