"""Each side of each conflict as the page shows it, with what choosing that side would do."""

from pathlib import Path
from typing import Any

from leafcurate.files.text import read_json
from leafcurate.reviewing.conflicts import Side, overruled_by
from leafcurate.reviewing.fiftyone_editor import documents, internals
from leafcurate.reviewing.fiftyone_editor.documents import NO_STAGE, WRONG_FILES, Document


def conflict_cards(dataset: Any) -> list[list[Document]]:
    conflicts = read_json(Path(dataset.info["conflicts_file"]), list[list[Side]])
    ids = [documents.sample_id(side.image) for sides in conflicts for side in sides]
    found = internals.sample_collection(dataset).find({"_id": {"$in": ids}})
    samples = {sample["image_id"]: sample for sample in found}
    return [
        [_card(side, sides, samples[side.image]) for side in sides]
        for sides in conflicts
        if all(side.image in samples for side in sides)  # deleting a sample in the App has decided the others
    ]


def _card(side: Side, sides: list[Side], sample: Document) -> Document:
    size = sample["metadata"]["width"], sample["metadata"]["height"]
    stated = [documents.detections(size, other.objects) for other in sides if other.image == side.image]
    corrected = _classes(sample["labels"]) not in map(_classes, stated)
    # A sample has one set of boxes, which the user may have edited. Identical files each show their own.
    shown = sample["labels"] if corrected or len(stated) == 1 else documents.detections(size, side.objects)
    return {
        "sample": str(sample["_id"]),
        "filepath": sample["filepath"],
        "size": size,
        "files": [str(file) for file in side.files],
        "statement": side.statement,
        "boxes": [{name: box.get(name) for name in ("label", "stage", "bounding_box")} for box in shown["detections"]],
        "corrected": corrected,
        "tags": sample["tags"],
        WRONG_FILES: sample.get(WRONG_FILES) or [],
        "overrules": _marks_if_right(side, sides),
    }


def _classes(labels: Document) -> set[tuple[str, str]]:
    return {(box.get("label", ""), box.get("stage") or NO_STAGE) for box in labels["detections"]}


def _marks_if_right(right: Side, sides: list[Side]) -> list[Document]:
    """An image that is wholly wrong is excluded. Of one that is not, only the wrong files are."""
    wrong = overruled_by(right, sides)
    staying = {side.image for side in sides if side not in wrong}
    if not wrong:  # what contradicts it is out of the dataset already
        return [{"sample": str(documents.sample_id(right.image)), "field": "tags", "key": "confirm"}]
    marks = []
    for side in wrong:
        sample = str(documents.sample_id(side.image))
        if side.image in staying:
            marks += [{"sample": sample, "field": WRONG_FILES, "key": str(file)} for file in side.files]
        else:
            marks.append({"sample": sample, "field": "tags", "key": "exclude"})
    return marks
