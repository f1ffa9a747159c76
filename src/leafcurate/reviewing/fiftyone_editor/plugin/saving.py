"""The page's edits, written to MongoDB. Each states one box or tag in full, so it may come twice, or out of turn."""

import threading
from datetime import UTC, datetime
from typing import Any, Literal

from bson import ObjectId
from msgspec import Struct

from leafcurate.reviewing.fiftyone_editor import documents, internals

_BOX_FIELDS = ("label", "bounding_box", "stage")  # those that the Annotate tab edits

_lock = threading.Lock()  # FiftyOne runs each request in a thread
_time_of_last_change: dict[tuple[str, str, str, str], float] = {}


class Change(Struct):
    sample: str
    field: Literal["labels", "tags", "wrong_files"]
    key: str  # a box's id, a tag or a file
    value: dict[str, Any] | bool  # the box, or whether the key is there
    time: float


def save_changes(dataset: Any, changes: list[Change]) -> None:
    samples = internals.sample_collection(dataset)
    with _lock:
        for change in changes:
            subject = (dataset.name, change.sample, change.field, change.key)
            if change.time < _time_of_last_change.get(subject, 0):
                continue
            _time_of_last_change[subject] = change.time
            query = {"_id": ObjectId(change.sample)}
            sample = samples.find_one(query, [change.field])
            if sample:  # or it was deleted in the App
                value = _labels_after(change, sample) if change.field == "labels" else _list_after(change, sample)
                samples.update_one(query, {"$set": {change.field: value, "last_modified_at": datetime.now(UTC)}})


def _labels_after(change: Change, sample: documents.Document) -> documents.Document:
    label_id = ObjectId(change.key)
    by_id = {detection["_id"]: detection for detection in documents.detections_in(sample, "labels")}
    if isinstance(change.value, dict):
        detection = by_id.setdefault(label_id, documents.new_detection(label_id))
        detection |= {name: change.value.get(name) for name in _BOX_FIELDS}
    else:
        by_id.pop(label_id, None)
    return internals.embedded("Detections", detections=list(by_id.values()))


def _list_after(change: Change, sample: documents.Document) -> list[str]:
    others = [entry for entry in sample.get(change.field) or [] if entry != change.key]
    return [*others, change.key] if change.value else others
