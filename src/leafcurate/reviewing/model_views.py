"""The views of a review that need a network. They hand the review plain boxes and reasons."""

from pathlib import Path

from leafcurate.curation.examples.splits import example_of
from leafcurate.curation.store import Contents, Store
from leafcurate.detectors import require_training
from leafcurate.detectors.evaluation.confusion import pair_boxes
from leafcurate.detectors.inference.detections import detect
from leafcurate.detectors.inference.networks import load_network
from leafcurate.detectors.run_record import data_record
from leafcurate.reviewing.states import Queue
from leafcurate.reviewing.suspects import suspects
from leafcurate.schemas.records import STAGES, Object

_MISS = 0.5  # a photo whose every object is missed ranks with an extra box of this confidence


def wrong_labels(store: Store, contents: Contents) -> Queue:
    require_training()
    from leafcurate.detectors.embeddings import embed_boxes

    images = [image for _, image in sorted(contents.images.items()) if image.trainable and image.objects]
    return suspects(images, embed_boxes(store, images))


def model_errors(run: Path, store: Store, contents: Contents) -> Queue:
    network, origins, trained_on = load_network(run), contents.origins_by_image(), set(data_record(run).train)
    config, root = network.config, store.root.resolve()
    examples = [
        example_of(root, image, origins[image.id]) for image in contents.images.values() if image.status == "kept"
    ]
    known = {config.disease(label, stage) for label in config.classes for stage in STAGES}
    predicted: dict[str, list[Object]] = {}
    errors = []
    for example, found in zip(examples, detect(network, examples, "Predicting"), strict=True):
        objects = predicted[example.id] = found.confident(config.confidence).to_objects(config)
        missed, extra = _disagreements(example.objects, objects)
        missed = [item for item in missed if item.label in known]
        if not missed and not extra:
            continue
        # The worst error leads, so that crowded photos do not fill the top by their numbers alone.
        worst = max((item.confidence or 0 for item in extra), default=0)
        badness = worst + _MISS * len(missed) / max(len(example.objects), 1)
        reason = f"{len(missed)} missed, {len(extra)} extra"
        if extra:
            reason += f" (up to {worst:.2f})"
        if example.id in trained_on:
            reason += ", though it trained on this"
        errors.append((-badness, example.id, reason))
    return Queue({image_id: reason for _, image_id, reason in sorted(errors)}, predicted)


def _disagreements(true: list[Object], found: list[Object]) -> tuple[list[Object], list[Object]]:
    """The objects that the model missed, and those that it added. As in scoring, a difficult one is never missed."""
    pairs = pair_boxes([item.box for item in true], [item.box for item in found])
    hits = {index: hit for index, hit in pairs.items() if true[index].label == found[hit].label}
    missed = [item for index, item in enumerate(true) if index not in hits and not item.difficult]
    return missed, [item for index, item in enumerate(found) if index not in hits.values()]
