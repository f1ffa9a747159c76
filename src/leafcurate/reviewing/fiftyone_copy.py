"""A dataset's copy in FiftyOne: its fields, forms and saved views, and the sheets read back from it.

Samples go in and out as MongoDB documents: FiftyOne's own objects take ten times as long.
"""

import hashlib
import math
import mimetypes
import random
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import fiftyone as fo
from bson import ObjectId
from pymongo import UpdateOne

from leafcurate.curation.export.images import write_as_jpeg
from leafcurate.curation.store import Contents, Store
from leafcurate.parallel.pool import map_shards
from leafcurate.reviewing.queues import VIEWS
from leafcurate.reviewing.session import Desk, Session
from leafcurate.reviewing.sheets import DECISIONS, Queue, Sheet, label_choices, sheets_of
from leafcurate.schemas import boxes
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import STAGES, Image, Object
from leafcurate.schemas.stages import stage_named

NAME = "fiftyone"
_NO_STAGE = "none"
_FACTS = ("file", "source", "split", "status", "annotation", "group", "image_id")
_COLOURS = {"labels": "#ff2fb0", "suggested": "#ff8c00", "predicted": "#1e90ff"}
_BESIDE = {"wrong": "suggested", "errors": "predicted"}


class Copy:
    def __init__(self, store: Store, contents: Contents) -> None:
        self.store, self.contents = store, contents
        root = store.root.resolve()
        self.name = f"{fo.core.utils.to_slug(f'curate {root.name[:60]}')}-{hashlib.sha256(bytes(root)).hexdigest()[:8]}"
        head = store.revision(contents.revision)
        self.signature = str((contents.revision, head.tables, head.time))
        self.dataset: Any = fo.load_dataset(self.name) if fo.dataset_exists(self.name) else None

    def load(self, quick: dict[str, Queue]) -> Session:
        """A copy that the last review left untouched is used again."""
        if self.dataset is None or self.dataset.info.get("untouched") != self.signature:
            self.dataset = fo.Dataset(self.name, persistent=True, overwrite=True)
            self._declare_fields()
            self.dataset._sample_collection.insert_many(self._documents(quick))
            self._set_forms()
            for name in quick:
                self._save_view(name)
        self.dataset.info = {"token": uuid4().hex}
        self.dataset.save()
        return Session(editor=NAME, revision=self.contents.revision, name=self.name, token=self.dataset.info["token"])

    def keep_if_untouched(self) -> None:
        """An edit that changed nothing this time, or a model's boxes, must not linger into the next review."""
        untouched = {"$expr": {"$eq": ["$last_modified_at", "$created_at"]}, "predicted": None}
        if self.dataset._sample_collection.count_documents(untouched) == len(sheets_of(self.contents)):
            self.dataset.reload()
            self.dataset.info["untouched"] = self.signature
            self.dataset.save()

    def add_view(self, name: str, queue: Queue) -> None:
        """For a view that is worked out while the App is open. It writes to no field that the user edits."""
        samples, beside = self.dataset._sample_collection, _BESIDE.get(name)
        samples.update_many({}, {"$unset": dict.fromkeys([f"rank.{name}", f"why.{name}", beside or f"why.{name}"], 1)})
        changes: dict[str, dict[str, Any]] = defaultdict(dict)
        for rank, (image_id, reason) in enumerate(queue.reasons.items(), 1):
            changes[image_id] |= {f"rank.{name}": rank, f"why.{name}": reason}
        for image_id, objects in queue.boxes.items():
            changes[image_id][str(beside)] = _detections(self.contents.images[image_id], objects)
        if changes:
            samples.bulk_write([UpdateOne({"_id": ObjectId(key[:24])}, {"$set": new}) for key, new in changes.items()])
        self.dataset.reload()
        self._save_view(name)

    def page(self, view: str) -> str:
        return f"/datasets/{self.name}" + (f"?view={fo.core.utils.to_slug(VIEWS[view].title)}" if view in VIEWS else "")

    def _save_view(self, name: str) -> None:
        view = self.dataset.exists(f"rank.{name}").sort_by(f"rank.{name}", create_index=False)
        self.dataset.save_view(VIEWS[name].title, view, description=VIEWS[name].advice, overwrite=True)

    def _declare_fields(self) -> None:
        dataset = self.dataset
        dataset.media_type = "image"
        boxed = ("labels", *_BESIDE.values())
        fields = {field: fo.EmbeddedDocumentField(fo.Detections) for field in boxed}
        fields |= {fact: fo.StringField() for fact in _FACTS} | {"findings": fo.ListField(fo.StringField())}
        fields |= {field: fo.EmbeddedDocumentField(fo.DynamicEmbeddedDocument) for field in ("why", "rank")}
        inner = {f"{field}.detections.stage": fo.StringField() for field in boxed}
        inner |= {f"labels.detections.{name}": fo.StringField() for name in ("provenance", "suggested_stage")}
        inner |= {f"why.{name}": fo.StringField() for name in VIEWS} | {f"rank.{name}": fo.IntField() for name in VIEWS}
        for schema in (fields, inner):  # one at a time, they take a second
            dataset._sample_doc_cls.merge_field_schema(schema)
        dataset._reload()
        group, reasons = fo.SidebarGroupDocument, [f"why.{name}" for name in VIEWS]
        dataset.app_config.sidebar_groups = [
            group(name="tags", paths=["tags", "_label_tags"]),
            group(name="labels", paths=["labels", *_BESIDE.values()]),
            group(name="image", paths=[*_FACTS, "findings"]),
            group(name="why", paths=reasons),
            group(name="rank", paths=[f"rank.{name}" for name in VIEWS], expanded=False),
            group(name="metadata", paths=["metadata.width", "metadata.height"], expanded=False),
        ]
        dataset.app_config.active_fields = fo.ActiveFields(
            paths=["tags", "labels", *_BESIDE.values(), *reasons], exclude=False
        )
        # Its own colours are dark blues and greens, which vanish on a leaf.
        colours = [{"path": field, "fieldColor": colour} for field, colour in _COLOURS.items()]
        colours += [{"path": reason, "fieldColor": "#6b6b6b"} for reason in reasons]
        dataset.app_config.color_scheme = fo.ColorScheme(color_by="field", opacity=1.0, fields=colours)
        dataset.save()

    def _set_forms(self) -> None:
        stage = {"name": "stage", "type": "str", "component": "dropdown", "values": [_NO_STAGE, *STAGES]}
        facts = [
            {"name": name, "type": "str", "component": "text", "read_only": True}
            for name in ("suggested_stage", "provenance")
        ]
        classes = label_choices(self.contents)
        self.dataset.set_label_schemas(
            {
                "labels": {
                    "type": "detections",
                    "component": "dropdown",
                    "classes": classes,
                    "attributes": [stage, *facts],
                },
                "tags": {"type": "list<str>", "component": "checkboxes", "values": list(DECISIONS)},
            }
        )
        self.dataset.activate_label_schemas(["labels", "tags"])

    def _documents(self, queues: dict[str, Queue]) -> list[dict[str, Any]]:
        contents, sheets, now = self.contents, sheets_of(self.contents), datetime.now(UTC)
        origins, findings = contents.origins_by_image(), defaultdict(list)
        for finding in contents.findings:
            findings[finding.source, finding.path.rpartition(".")[0]].append(f"{finding.kind}: {finding.cause}")
        ranks = {name: {key: rank for rank, key in enumerate(queue.reasons, 1)} for name, queue in queues.items()}
        images, documents = [contents.images[image_id] for image_id in sheets], []
        for image, path in zip(images, _viewable(self.store, images), strict=True):
            own, views = origins[image.id], [name for name in queues if image.id in ranks[name]]
            facts = (
                str(own[0].place),
                own[0].source,
                image.split_name,
                image.status,
                image.annotation,
                image.group[:16],
                image.id,
            )
            size = {"width": image.width, "height": image.height, "mime_type": mimetypes.guess_type(path)[0]}
            documents.append(
                dict(zip(_FACTS, facts, strict=True))
                | {"_id": ObjectId(image.id[:24]), "_dataset_id": self.dataset._doc.id, "_media_type": "image"}
                | {"_rand": random.random(), "created_at": now, "last_modified_at": now}
                | {"filepath": path, "metadata": {"_cls": "ImageMetadata", **size}}
                | {"tags": sorted(sheets[image.id].decisions), "labels": _detections(image, image.objects)}
                | {"findings": [text for o in own for text in findings[o.source, o.path.rpartition(".")[0]]]}
                | {"rank": {"_cls": "DynamicEmbeddedDocument"} | {name: ranks[name][image.id] for name in views}}
                | {
                    "why": {"_cls": "DynamicEmbeddedDocument"}
                    | {name: queues[name].reasons[image.id] for name in views}
                }
            )
        return documents


def _detections(image: Image, objects: Sequence[Object]) -> dict[str, Any]:
    detections = []
    for item in objects:
        x1, y1, x2, y2 = boxes.scaled(item.box, 1 / image.size[0], 1 / image.size[1])
        detections.append(
            {"_id": ObjectId(), "_cls": "Detection", "attributes": {}, "tags": [], "label": item.label}
            | {"bounding_box": [x1, y1, x2 - x1, y2 - y1], "stage": item.stage or _NO_STAGE}
            | {"confidence": item.confidence, "provenance": item.provenance, "suggested_stage": item.suggested_stage}
        )
    return {"_cls": "Detections", "detections": detections}


def _viewable(store: Store, images: list[Image]) -> list[str]:
    """A browser shows any JPEG upright, but no HEIC or TIFF."""
    folder, files = store.root.resolve() / "cache" / "viewable", store.files_of(images)
    paths = [f.path if f.plain or f.path.endswith(".jpg") else f"{folder}/{Path(f.path).stem}.jpg" for f in files]
    if missing := [
        file for file, path in zip(files, paths, strict=True) if path != file.path and not Path(path).exists()
    ]:
        folder.mkdir(parents=True, exist_ok=True)
        map_shards(partial(write_as_jpeg, folder), missing, "Converting photos")
    return paths


def read(desk: Desk, session: Session) -> dict[str, Sheet]:
    dataset = fo.load_dataset(session.name) if fo.dataset_exists(session.name) else None
    if dataset is None or dataset.info.get("token") != session.token:
        raise FileError(
            desk.file,
            "an unfinished review left its edits in another MongoDB. Run `curate review` with that one again, "
            "or delete this file to give them up",
        )
    opened = desk.store.read(session.revision)
    # What stays of these was deleted in the App.
    sheets = {image_id: Sheet(sheet.objects, {"exclude"}) for image_id, sheet in sheets_of(opened).items()}
    for document in dataset._sample_collection.find({}, ["image_id", "tags", "labels", "suggested"]):
        if image := opened.images.get(document.get("image_id")):
            objects, suggested = (_objects(image, document.get(field)) for field in ("labels", "suggested"))
            sheets[image.id] = Sheet(objects, set(document.get("tags") or []) & set(DECISIONS), suggested)
    return sheets


def _objects(image: Image, field: dict[str, Any] | None) -> list[Object]:
    objects = []
    for detection in (field or {}).get("detections") or []:
        x, y, width, height = boxes.scaled(detection.get("bounding_box") or [math.nan] * 4, *image.size)
        stage = stage_named(detection.get("stage") or "")
        objects.append(Object(detection.get("label") or "", boxes.around([x, y, x + width, y + height]), stage))
    return objects
