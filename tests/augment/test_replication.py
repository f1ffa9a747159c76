import tracemalloc
from types import SimpleNamespace

import numpy as np

from leafcurate.augment.sample import Donors, Sample
from leafcurate.augment.steps.replication import Replicate
from leafcurate.schemas.records import Object


def replicated(objects, seed):
    image = SimpleNamespace(id="photo", size=(2000, 2000), objects=objects)
    sample = Sample(image)
    Replicate(count=(3, 3)).apply(sample, np.random.default_rng(seed), Donors([image]))
    return [item.label for item in sample.layout.objects[len(objects) :]]


def test_only_objects_that_no_other_overlaps_are_copied():
    pile = [Object("x/piled", (left, 0, left + 50, 50)) for left in range(0, 100, 10)]
    alone = [Object("x/alone", (300, 300, 350, 350)), Object("x/alone", (349, 300, 400, 350))]
    for seed in range(5):
        assert replicated(pile + alone, seed) == ["x/alone"] * 3
    assert replicated(pile, 0) == []


def test_thousands_of_boxes_are_not_compared_all_with_all():
    corners = [(x, y) for x in range(0, 1000, 20) for y in range(0, 1000, 20)]
    objects = [Object("x/spot", (x, y, x + 15, y + 15)) for x, y in corners]
    tracemalloc.start()
    copies = replicated(objects, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(copies) == 3
    assert peak < len(objects) ** 2  # bytes
