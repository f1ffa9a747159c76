"""Images as FiftyOne's MongoDB documents, and back."""

import math
import mimetypes
import random
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from bson import ObjectId

from leafcurate.curation.resolve.edits import main_origin
from leafcurate.curation.store import Contents, Store
from leafcurate.reviewing.fiftyone_editor.internals import embedded, sample_header
from leafcurate.reviewing.states import ImageState, Queue
from leafcurate.reviewing.viewable import viewable_paths
from leafcurate.schemas import boxes
from leafcurate.schemas.records import Image, Object
from leafcurate.schemas.stages import stage_named

Document = dict[str, Any]

NO_STAGE = "none"
WHOLE_BOX = "whole_box"  # that a suggestion is for
WRONG_FILES = "wrong_files"
BOXES_OF_VIEW = {"wrong": "suggested", "errors": "predicted"}  # the field that holds each view's own boxes
EDITABLE_FIELDS = ["image_id", "tags", "labels", "suggested", WRONG_FILES]


def sample_id(image_id: str) -> ObjectId:
    return ObjectId(image_id[:24])


def _label_id(image_id: str, index: int) -> ObjectId:
    """It tells which box this was, however far it is moved."""
    return ObjectId(f"{image_id[:18]}{index:06x}")


def samples(
    store: Store, contents: Contents, states: dict[str, ImageState], queues: dict[str, Queue], dataset_id: ObjectId
) -> list[Document]:
    origins, now = contents.origins_by_image(), datetime.now(UTC)
    findings = defaultdict(list)
    for finding in contents.findings:
        findings[finding.source, _without_suffix(finding.path)].append(f"{finding.kind}: {finding.cause}")
    ranks: dict[str, dict[str, int]] = defaultdict(dict)
    for view, queue in queues.items():
        for rank, image_id in enumerate(queue.reasons, 1):
            ranks[image_id][view] = rank

    images, documents = [contents.images[image_id] for image_id in states], []
    for image, path in zip(images, viewable_paths(store, images, any_jpeg=True), strict=True):
        origin, mime_type = main_origin(image, origins[image.id]), mimetypes.guess_type(path)[0]
        reasons = {view: queues[view].reasons[image.id] for view in ranks[image.id]}
        files = [(each.source, _without_suffix(each.path)) for each in origins[image.id]]
        documents.append(
            {
                "_id": sample_id(image.id),
                **sample_header(dataset_id, random.random()),
                "created_at": now,
                "last_modified_at": now,
                "filepath": path,
                "metadata": embedded("ImageMetadata", width=image.width, height=image.height, mime_type=mime_type),
                "tags": sorted(states[image.id].tags),
                "labels": labels(image),
                "file": str(origin.place),
                "source": origin.source,
                "split": image.split_name,
                "status": image.status,
                "annotation": image.annotation,
                "group": image.group[:16],
                "image_id": image.id,
                "findings": [text for file in files for text in findings[file]],
                "rank": embedded("DynamicEmbeddedDocument", **ranks[image.id]),
                "why": embedded("DynamicEmbeddedDocument", **reasons),
            }
        )
    return documents


def _without_suffix(path: str) -> str:
    """A finding may name a photo's annotation file, which shares the rest of its path."""
    return path.rpartition(".")[0]


def labels(image: Image) -> Document:
    field = detections(image.size, image.objects)
    for index, detection in enumerate(field["detections"]):
        detection["_id"] = _label_id(image.id, index)
    return field


def detections(size: tuple[int, int], objects: Sequence[Object]) -> Document:
    documents = []
    for item in objects:
        x1, y1, x2, y2 = boxes.scaled(item.box, 1 / size[0], 1 / size[1])
        documents.append(
            new_detection(
                ObjectId(),
                label=item.label,
                bounding_box=[x1, y1, x2 - x1, y2 - y1],
                stage=item.stage or NO_STAGE,
                confidence=item.confidence,
                provenance=item.provenance,
                suggested_stage=item.suggested_stage,
            )
        )
    return embedded("Detections", detections=documents)


def new_detection(label_id: ObjectId, **fields: Any) -> Document:
    """Fields without a value are left out: the Annotate tab draws no name on a box whose confidence is null."""
    given = {name: value for name, value in fields.items() if value is not None}
    return embedded("Detection", _id=label_id, attributes={}, tags=[], **given)


def view_boxes(view: str, size: tuple[int, int], objects: Sequence[Object]) -> Document:
    """A suggestion lies exactly on its box, and one name would hide the other. So it is drawn as the box's foot."""
    field = detections(size, objects)
    if view == "wrong":
        for detection in field["detections"]:
            x, y, width, height = detection[WHOLE_BOX] = detection["bounding_box"]
            detection["bounding_box"] = [x, y + height, width, 0.0]
    return field


def state_of(image: Image, sample: Document) -> ImageState:
    """`image` is as it was loaded."""
    labels = detections_in(sample, "labels")
    unseen = {_label_id(image.id, index): index for index in range(len(image.objects))}
    identities = {}
    for index, detection in enumerate(labels):
        if detection.get("_id") in unseen:
            identities[index] = unseen.pop(detection["_id"])
    return ImageState(
        objects=[_object(image, detection) for detection in labels],
        tags=set(sample.get("tags") or []),
        suggestions=[_object(image, detection, WHOLE_BOX) for detection in detections_in(sample, "suggested")],
        identities=identities,
        box_tags={tag for detection in labels for tag in detection.get("tags") or []},
        wrong_files=set(sample.get(WRONG_FILES) or []),
    )


def detections_in(sample: Document, field: str) -> list[Document]:
    return (sample.get(field) or {}).get("detections") or []


def _object(image: Image, detection: Document, box_field: str = "bounding_box") -> Object:
    x, y, width, height = boxes.scaled(detection.get(box_field) or [math.nan] * 4, *image.size)
    label = detection.get("label") or ""
    return Object(label, boxes.around([x, y, x + width, y + height]), stage_named(detection.get("stage") or ""))
