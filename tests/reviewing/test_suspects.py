import numpy as np

from leafcurate.reviewing.suspects import rank_boxes, suspects
from leafcurate.schemas.records import Image, Object


def test_swapped_labels_rank_first_with_their_true_class():
    rng = np.random.default_rng(0)
    classes = np.arange(400) % 8
    vectors = rng.normal(size=(8, 32))[classes] + rng.normal(size=(400, 32)) * 0.7
    labels = [f"c{(c + 1) % 8 if row < 20 else c}" for row, c in enumerate(classes)]
    assert {(row, label) for row, label, _ in rank_boxes(labels, vectors)[:20]} == {(r, f"c{r % 8}") for r in range(20)}


def test_every_queued_photo_has_a_class_to_accept_even_without_a_majority():
    images = [Image(id=str(n), objects=[Object(f"x/c{n % 5}", (0, 0, 9, 9))]) for n in range(50)]
    queue = suspects(images, np.random.default_rng(0).normal(size=(50, 2)))
    assert queue.boxes.keys() == queue.reasons.keys()
    assert min(item.confidence for [item] in queue.boxes.values()) < 0.5
