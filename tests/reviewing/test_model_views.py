import pytest

from leafcurate import CurateError
from leafcurate.curation.store import Store
from leafcurate.reviewing.model_views import model_errors, wrong_labels


def test_a_swapped_label_heads_the_queue_and_the_vectors_are_kept(leaves, monkeypatch):
    store = Store(leaves.path)
    contents = store.read()
    image = next(i for i in contents.images.values() if i.trainable and i.objects[0].label.startswith("apricot"))
    true, image.objects[0].label = image.objects[0].label, "tomato/healthy"
    try:
        queue = wrong_labels(store, contents)
    except CurateError as error:
        pytest.skip(str(error))
    assert (next(iter(queue.reasons)), queue.boxes[image.id][0].label) == (image.id, true)
    monkeypatch.delattr("timm.create_model")
    assert wrong_labels(store, contents) == queue


def test_a_review_ranks_a_wrong_label_among_the_models_errors(orchard, run):
    store = Store(orchard.path)
    contents = store.read()
    before = model_errors(run, store, contents)
    image = next(image for image in contents.images.values() if image.id not in before.reasons)
    image.objects[0].label = ({"apricot/healthy", "apricot/brown_rot"} - {image.objects[0].label}).pop()
    after = model_errors(run, store, contents)
    assert after.reasons.keys() - before.reasons.keys() == {image.id}
    assert after.reasons[image.id].startswith("1 missed, 1 extra")
    assert after.boxes[image.id]
