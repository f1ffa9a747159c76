"""The views of a review that need a network. They hand the review plain boxes and reasons."""

from pathlib import Path

from leafcurate.curation.examples.splits import example_of
from leafcurate.curation.store import Contents, Store
from leafcurate.detectors import require_training
from leafcurate.detectors.evaluation.confusion import pair_boxes
from leafcurate.detectors.inference.detections import detect
from leafcurate.detectors.inference.networks import load_network
from leafcurate.detectors.run_record import seen_by
from leafcurate.reviewing.sheets import Queue
from leafcurate.reviewing.suspects import suspects
from leafcurate.schemas.records import STAGES, Object

_MISS = 0.5  # as much as an extra of this confidence


def wrong_labels(store: Store, contents: Contents) -> Queue:
    require_training()
    from leafcurate.detectors.embeddings import embed_boxes

    images = [image for _, image in sorted(contents.images.items()) if image.trainable and image.objects]
    return suspects(images, embed_boxes(store, images))


def model_errors(run: Path, store: Store, contents: Contents) -> Queue:
    network, origins, trained_on = load_network(run), contents.origins_by_image(), set(seen_by(run).train)
    config, root = network.config, store.root.resolve()
    examples = [
        example_of(root, image, origins[image.id]) for image in contents.images.values() if image.status == "kept"
    ]
    known = {config.disease(label, stage) for label in config.classes for stage in STAGES}
    predicted: dict[str, list[Object]] = {}
    errors = []
    for example, found in zip(examples, detect(network, examples, "Predicting"), strict=True):
        objects = predicted[example.id] = found.confident(config.confidence).to_objects(config)
        pairs = pair_boxes([item.box for item in example.objects], [item.box for item in objects])
        right = {true: own for true, own in pairs.items() if example.objects[true].label == objects[own].label}
        missed = [item for index, item in enumerate(example.objects) if index not in right and item.label in known]
        extra = [item for index, item in enumerate(objects) if index not in right.values()]
        if missed or extra:
            # The worst error leads, so that crowded photos do not fill the top by their numbers alone.
            worst = max((item.confidence or 0 for item in extra), default=0)
            badness = worst + _MISS * len(missed) / max(len(example.objects), 1)
            reason = f"{len(missed)} missed, {len(extra)} extra" + (f" (up to {worst:.2f})" if extra else "")
            errors.append((-badness, example.id, reason + ", though it trained on this" * (example.id in trained_on)))
    return Queue({image_id: reason for _, image_id, reason in sorted(errors)}, predicted)
