"""The fields of a dataset's copy in FiftyOne, and how the App shows and edits them."""

from typing import Any

import fiftyone as fo

from leafcurate.reviewing.fiftyone_editor import internals
from leafcurate.reviewing.fiftyone_editor.documents import BOXES_OF_VIEW, NO_STAGE, WHOLE_BOX, WRONG_FILES
from leafcurate.reviewing.queues import VIEWS
from leafcurate.reviewing.states import NO_CLASS, TAGS
from leafcurate.schemas.records import STAGES

_FACTS = ("file", "source", "split", "status", "annotation", "group", "image_id")
_LISTS = ("findings", WRONG_FILES)
_BOX_FACTS = ("suggested_stage", "provenance")
_BOX_FIELDS = ("labels", *BOXES_OF_VIEW.values())
_REASONS = [f"why.{name}" for name in VIEWS]
_RANKS = [f"rank.{name}" for name in VIEWS]
# FiftyOne's own colours are dark blues and greens, which vanish on a leaf.
_COLOURS = {"labels": "#ff2fb0", "suggested": "#ff8c00", "predicted": "#1e90ff"} | dict.fromkeys(_REASONS, "#6b6b6b")


def declare_fields(dataset: Any) -> None:
    dataset.media_type = "image"
    outer = {field: fo.EmbeddedDocumentField(fo.Detections) for field in _BOX_FIELDS}
    outer |= {fact: fo.StringField() for fact in _FACTS}
    outer |= {field: fo.ListField(fo.StringField()) for field in _LISTS}
    outer |= {field: fo.EmbeddedDocumentField(fo.DynamicEmbeddedDocument) for field in ("why", "rank")}
    inner = {f"{field}.detections.stage": fo.StringField() for field in _BOX_FIELDS}
    inner |= {f"labels.detections.{name}": fo.StringField() for name in _BOX_FACTS}
    inner[f"suggested.detections.{WHOLE_BOX}"] = fo.ListField(fo.FloatField())
    inner |= {reason: fo.StringField() for reason in _REASONS}
    inner |= {rank: fo.IntField() for rank in _RANKS}
    internals.add_fields(dataset, outer, inner)


def arrange_app(dataset: Any) -> None:
    group, config = fo.SidebarGroupDocument, dataset.app_config
    config.sidebar_groups = [
        group(name="tags", paths=["tags", "_label_tags"]),
        group(name="labels", paths=list(_BOX_FIELDS)),
        group(name="image", paths=[*_FACTS, *_LISTS]),
        group(name="why", paths=_REASONS),
        group(name="rank", paths=_RANKS, expanded=False),
        group(name="metadata", paths=["metadata.width", "metadata.height"], expanded=False),
    ]
    config.active_fields = fo.ActiveFields(paths=[*_BOX_FIELDS, *_REASONS], exclude=False)
    colours = [{"path": field, "fieldColor": colour} for field, colour in _COLOURS.items()]
    config.color_scheme = fo.ColorScheme(color_by="field", opacity=1.0, fields=colours)
    dataset.save()


def set_forms(dataset: Any, classes: list[str]) -> None:
    """What the Annotate tab offers."""
    attributes: list[dict[str, Any]] = [
        {"name": "stage", "type": "str", "component": "dropdown", "values": [NO_STAGE, *STAGES]},
        *({"name": name, "type": "str", "component": "text", "read_only": True} for name in _BOX_FACTS),
    ]
    labels = {"type": "detections", "component": "dropdown", "classes": [NO_CLASS, *classes], "attributes": attributes}
    tags = {"type": "list<str>", "component": "checkboxes", "values": list(TAGS)}
    dataset.set_label_schemas({"labels": labels, "tags": tags})
    dataset.activate_label_schemas(["labels", "tags"])
