"""What `split` tells the user."""

from collections import Counter

from leafcurate.curation.notes import title_for
from leafcurate.curation.resolve.published import BESIDE_TEST
from leafcurate.curation.split.counts import has_drawn_field_boxes
from leafcurate.curation.store import Contents, Store
from leafcurate.schemas.records import SPLITS, Image
from leafcurate.schemas.settings import SplitPlan
from leafcurate.schemas.summary import Summary

_ENOUGH_BOXES = 50  # with fewer, a single box moves a class's share by over two points


def summarise(store: Store, contents: Contents, plan: SplitPlan, notes: list[str], changed: bool) -> Summary:
    shares = _shares_by_name(plan)
    splits: dict[str, list[Image]] = {name: [] for name, share in shares.items() if share}
    for image in contents.images.values():
        if image.trainable and image.split_name:
            splits.setdefault(image.split_name, []).append(image)
    boxes = {name: Counter(item.label for i in images for item in i.objects) for name, images in splits.items()}
    total = sum(map(len, splits.values()))
    table = {
        name: {
            "images": len(images),
            "percent": round(100 * len(images) / max(total, 1), 1),
            "groups": len({image.group for image in images}),
            "boxes": boxes[name].total(),
            "classes": len(boxes[name]),
        }
        for name, images in splits.items()
    }
    notes = [*notes, *_class_notes(plan, boxes, shares), *_field_notes(splits)]
    beside_test = sum(image.reason == BESIDE_TEST for image in contents.images.values())
    if beside_test:
        notes.append(f"{beside_test} images are excluded, because they show the subject of a test photo")
    waiting = sum(image.waiting for image in contents.images.values())
    if waiting:
        notes.append(f"{waiting} images that wait for review have a split too, but are not counted above")
    return Summary(
        title=title_for("Split", store.root, contents, changed),
        table=table,
        notes=notes,
        next_command=["curate", "export", str(store.root), "OUT", *(["--fold", "1"] if plan.folds else [])],
    )


def _shares_by_name(plan: SplitPlan) -> dict[str, float]:
    if plan.folds:
        return {f"fold {fold}": 1 / plan.folds for fold in range(1, plan.folds + 1)}
    return dict(zip(SPLITS, plan.ratios or (), strict=True))


def _class_notes(plan: SplitPlan, boxes: dict[str, Counter[str]], shares: dict[str, float]) -> list[str]:
    notes = []
    if plan.test_sources:
        boxes = dict(boxes)
        tested = boxes.pop("test", Counter())
        trained = sum(boxes.values(), Counter())
        notes.append(f"Test is {', '.join(plan.test_sources)}, held out whole")
        if tested.keys() - trained.keys():
            notes.append(f"In test alone, so no model can learn them: {', '.join(sorted(tested.keys() - trained))}")
        if trained.keys() - tested.keys():
            notes.append(f"Not in test, so they get no score: {', '.join(sorted(trained.keys() - tested))}")
    totals = sum(boxes.values(), Counter())
    rare = sorted(label for label in totals if not all(counts[label] for counts in boxes.values()))
    if rare:
        notes.append(f"Too few independent photos to stand in every split: {', '.join(rare)}")
    gaps = [
        (abs(boxes[name][label] / total - shares[name]), label)
        for label, total in totals.items()
        if total >= _ENOUGH_BOXES
        for name in boxes
    ]
    if gaps and not (plan.keep_test or plan.test_sources):
        gap, label = max(gaps)
        notes.append(
            f"Furthest from its share, of the classes with {_ENOUGH_BOXES} boxes: {label}, by {100 * gap:.1f} points"
        )
    return notes


def _field_notes(splits: dict[str, list[Image]]) -> list[str]:
    field = {name: sum(map(has_drawn_field_boxes, images)) for name, images in splits.items()}
    boxed = sum(bool(image.objects) for images in splits.values() for image in images)
    if sum(field.values()) in (0, boxed):
        return []
    return ["Field photos with drawn boxes: " + ", ".join(f"{count:,} in {name}" for name, count in field.items())]
