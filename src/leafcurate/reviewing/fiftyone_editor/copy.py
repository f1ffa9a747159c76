"""A dataset's copy in FiftyOne, with its saved views, and the edits read back from it."""

import hashlib
from collections import defaultdict
from importlib.metadata import version
from typing import Any
from uuid import uuid4

import fiftyone as fo
from fiftyone.core.utils import to_slug
from pymongo import UpdateOne

from leafcurate.curation.store import Contents
from leafcurate.files.text import write_json
from leafcurate.reviewing.conflicts import conflict_sides
from leafcurate.reviewing.fiftyone_editor import documents, internals, schema
from leafcurate.reviewing.queues import VIEWS
from leafcurate.reviewing.states import ImageState, Queue, initial_states, label_choices
from leafcurate.reviewing.workspace import ReviewWorkspace, Session
from leafcurate.schemas.errors import FileError

NAME = "fiftyone"


class FiftyOneCopy:
    def __init__(self, workspace: ReviewWorkspace, contents: Contents, chosen: set[str] | None) -> None:
        store = workspace.store
        self.store, self.contents, self.chosen = store, contents, chosen
        self.conflicts_file = workspace.folder.resolve() / "conflicts.json"
        self.states = initial_states(contents, chosen)
        root = store.root.resolve()
        self.name = f"{to_slug(f'curate {root.name[:60]}')}-{hashlib.sha256(bytes(root)).hexdigest()[:8]}"
        head = store.revision(contents.revision)
        loaded = (version("leafcurate"), contents.revision, head.tables, head.time, list(self.states))
        self.signature = hashlib.sha256(str(loaded).encode()).hexdigest()
        self.dataset: Any = fo.load_dataset(self.name) if fo.dataset_exists(self.name) else None

    def load(self, queues: dict[str, Queue]) -> Session:
        """A copy that the last review left untouched is used again."""
        if self.dataset is None or self.dataset.info.get("untouched") != self.signature:
            self._create({name: queue.among(set(self.states)) for name, queue in queues.items()})
        token = uuid4().hex
        conflicts = [sides for sides in conflict_sides(self.contents) if sides and sides[0].image in self.states]
        write_json(self.conflicts_file, conflicts)
        self.dataset.info = {"token": token, "conflicts_file": str(self.conflicts_file)}
        self.dataset.save()
        return Session(editor=NAME, revision=self.contents.revision, name=self.name, token=token, chosen=self.chosen)

    def keep_if_untouched(self) -> None:
        """An edit that changed nothing this time, or a model's boxes, must not linger into the next review."""
        untouched = {"$expr": {"$eq": ["$last_modified_at", "$created_at"]}, "predicted": None}
        if internals.sample_collection(self.dataset).count_documents(untouched) == len(self.states):
            self.dataset.reload()
            self.dataset.info["untouched"] = self.signature
            self.dataset.save()

    def add_view(self, name: str, queue: Queue) -> None:
        """For a view that is worked out while the App is open. It writes to no field that the user edits."""
        samples = internals.sample_collection(self.dataset)
        rank_field, reason_field, boxes_field = f"rank.{name}", f"why.{name}", documents.BOXES_OF_VIEW.get(name)
        samples.update_many({}, {"$unset": {field: 1 for field in (rank_field, reason_field, boxes_field) if field}})
        changes: dict[str, dict[str, Any]] = defaultdict(dict)
        for rank, (image_id, reason) in enumerate(queue.reasons.items(), 1):
            changes[image_id] |= {rank_field: rank, reason_field: reason}
        if boxes_field:
            for image_id, objects in queue.boxes.items():
                size = self.contents.images[image_id].size
                changes[image_id][boxes_field] = documents.view_boxes(name, size, objects)
        updates = [UpdateOne({"_id": documents.sample_id(key)}, {"$set": new}) for key, new in changes.items()]
        if updates:
            samples.bulk_write(updates)
        self.dataset.reload()
        self._save_view(name)

    def view(self, name: str) -> Any:
        return self.dataset.load_saved_view(VIEWS[name].title) if name in VIEWS else self.dataset

    def page(self, view: str) -> str:
        query = f"?view={to_slug(VIEWS[view].title)}" if view in VIEWS else ""
        return f"/datasets/{self.name}{query}"

    def _create(self, queues: dict[str, Queue]) -> None:
        self.dataset = fo.Dataset(self.name, persistent=True, overwrite=True)
        schema.declare_fields(self.dataset)
        schema.arrange_app(self.dataset)
        samples = documents.samples(self.store, self.contents, self.states, queues, internals.database_id(self.dataset))
        internals.sample_collection(self.dataset).insert_many(samples)
        schema.set_forms(self.dataset, label_choices(self.contents))
        for name in queues:
            self._save_view(name)

    def _save_view(self, name: str) -> None:
        view = self.dataset.exists(f"rank.{name}").sort_by(f"rank.{name}", create_index=False)
        self.dataset.save_view(VIEWS[name].title, view, description=VIEWS[name].advice, overwrite=True)


def read_states(workspace: ReviewWorkspace, session: Session) -> dict[str, ImageState]:
    dataset = fo.load_dataset(session.name) if fo.dataset_exists(session.name) else None
    if dataset is None or dataset.info.get("token") != session.token:
        raise FileError(
            workspace.session_file,
            "an unfinished review left its edits in another MongoDB. Run `curate review` with that one again, "
            "or delete this file to give them up",
        )
    opened = workspace.store.read(session.revision)
    loaded = initial_states(opened, session.chosen)
    # An image whose sample is not found below was deleted in the App.
    states = {image_id: ImageState(state.objects, {"exclude"}) for image_id, state in loaded.items()}
    for sample in internals.sample_collection(dataset).find({}, documents.EDITABLE_FIELDS):
        image_id = sample.get("image_id")
        if image_id in states:
            states[image_id] = documents.state_of(opened.images[image_id], sample)
    return states
