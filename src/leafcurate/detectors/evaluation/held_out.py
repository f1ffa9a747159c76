"""Keeping what a model has learned from out of its scores: the photo itself, its copies, and shots of its subject."""

from collections.abc import Sequence
from pathlib import Path

from leafcurate.curation.dedupe.search import matching_ids
from leafcurate.curation.examples.splits import Example, contexts_of
from leafcurate.curation.examples.training_data import TrainingData
from leafcurate.curation.opening import open_data
from leafcurate.detectors.run_record import DataRecord
from leafcurate.files.images import StoredFile
from leafcurate.schemas.records import Split


def unseen_examples(
    examples: list[Example], split: Split, data: TrainingData, records: Sequence[DataRecord]
) -> tuple[list[Example], list[str]]:
    """The examples, less those in a group with a photo that trained a model or, for a test, that chose its weights.

    Also returns notes for the user.
    """
    used_ids: dict[str | None, set[str]] = {}  # by where the data was
    for record in records:
        used_ids.setdefault(record.path, set()).update(record.train, record.val if split == "test" else [])
    all_used = set[str]().union(*used_ids.values())
    seen = {image_id for image_id, context in data.contexts.items() if not all_used.isdisjoint(context.ids)}
    # The groups already say what these photos' copies are.
    compared = {image_id for own in seen for image_id in data.contexts[own].ids} if data.deduplicated else set()
    notes = []
    for path, ids in used_ids.items():
        if not path or ids <= compared:
            continue
        if Path(path).exists():
            seen |= _copies_among(examples, Path(path), ids, compared)
        else:
            notes.append(f"The training data is no longer at {path}, so re-encoded copies of it cannot be recognised")
    groups = {data.contexts[image_id].group for image_id in seen}
    unseen = [example for example in examples if data.contexts[example.id].group not in groups]
    if len(unseen) < len(examples):
        count = len(examples) - len(unseen)
        notes.append(f"{count:,} {split} photos are left out: a model has seen them, a copy, or their subject")
    return unseen, notes


def _copies_among(examples: list[Example], training_data: Path, used: set[str], compared: set[str]) -> set[str]:
    with open_data(training_data) as (store, contents):
        images = [
            contents.images[image_id]
            for image_id, context in contexts_of(contents).items()
            if not used.isdisjoint(context.ids) and compared.isdisjoint(context.ids)
        ]
        known = {image.id: file for image, file in zip(images, store.files_of(images), strict=True)}
        others = {example.id: StoredFile(example.file, example.size, example.plain) for example in examples}
        return matching_ids(known, others)
