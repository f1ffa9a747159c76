from collections import Counter

import numpy as np
import pytest

from leafcurate import CurateError
from leafcurate.augment.recipe import load_recipe
from leafcurate.curation.examples.mix import parse_mix
from leafcurate.curation.examples.splits import Example
from leafcurate.curation.examples.stream import ExampleStream
from leafcurate.schemas.records import Object


def photos(count, setting, source="", provenance="source", label="x/a"):
    objects = [Object(label, (0, 0, 5, 5), provenance=provenance)]
    return [Example(f"{source}{setting}{n}", "", (9, 9), True, objects, [], setting, source) for n in range(count)]


def lab_share(examples):
    return np.mean([example.domain == "lab" for example in examples])


@pytest.mark.parametrize("recipe", [None, "tomato", "apricot"])
@pytest.mark.parametrize(
    ("field", "lab", "mix", "share"),
    [
        (60, 900, None, 0.25),
        (60, 30, None, 0.25),
        (60, 15, None, 0.2),
        (3, 900, None, 0.85),
        (0, 50, None, 1),
        (60, 900, {"lab": 0.5}, 0.5),
        (60, 540, {"lab": 1}, 0.9),
        (60, 900, {"lab": 0}, 0),
        (90, 30, {"field": 0.5}, 0.5),
    ],
)
def test_epochs_lists_and_donors_hold_the_same_mix(field, lab, mix, share, recipe):
    examples = photos(field, "field") + photos(lab, "lab")
    stream = ExampleStream(examples, recipe and load_recipe(recipe), mix)
    epoch, donors, rng = stream.epoch(1), stream.donors(), np.random.default_rng(0)
    listed = np.repeat(np.arange(len(examples)), np.multiply(stream.repeats(), np.add(stream.copies(), 1)))
    assert len(epoch) == stream.epoch_size()
    assert stream.shares()["lab"] == pytest.approx(share, abs=0.03)
    assert lab_share(examples[draw.row] for draw in epoch) == pytest.approx(stream.shares()["lab"], abs=0.02)
    assert lab_share(examples[row] for row in listed) == pytest.approx(stream.shares()["lab"], abs=0.02)
    assert lab_share(donors.draw(rng) for _ in range(500)) == pytest.approx(share, abs=0.06)
    assert share == 0 or min(stream.repeats()) == 1


def test_every_lab_photo_has_its_turn_before_any_has_a_second():
    stream = ExampleStream(photos(30, "field") + photos(100, "lab"))
    drawn = Counter(draw.row for number in range(10) for draw in stream.epoch(number))
    assert [drawn[row] for row in range(130)] == [10] * 30 + [1] * 100
    assert stream.describe() == "Mix of the training examples: 75% field (30 photos), 25% lab (100 photos)"


@pytest.mark.parametrize(("in_field", "plenty", "drawn"), [(0, 500, 50), (14, 500, 50), (15, 500, 17), (0, 10, 98)])
def test_the_lab_share_goes_first_to_classes_that_the_field_lacks(in_field, plenty, drawn):
    field = photos(300 - in_field, "field") + photos(in_field, "field", "b", label="x/b")
    examples = field + photos(plenty, "lab") + photos(100, "lab", "b", label="x/b")
    stream = ExampleStream(examples)
    rare = range(len(examples) - 100, len(examples))
    an_epoch = np.mean([sum(draw.row in rare for draw in stream.epoch(number)) for number in range(6)])
    assert an_epoch == pytest.approx(drawn, abs=1)
    assert np.array(stream.repeats())[rare].sum() / sum(stream.repeats()) == pytest.approx(drawn / 400, abs=0.02)
    assert stream.shares()["lab"] == 0.25


def test_a_named_source_is_limited_and_lab_photos_still_are():
    examples = photos(65, "field", "own") + photos(400, "field", "web") + photos(400, "lab", "village")
    assert ExampleStream(examples, mix={"web": 0.1}).shares() == {"field": 0.75, "lab": 0.25, "web": 0.1}


def test_automatic_boxes_do_not_pass_for_field_photos():
    assert ExampleStream(photos(30, "field") + photos(900, "field", "v", "auto")).shares()["lab"] == 0.25


@pytest.mark.parametrize(
    ("mix", "message"),
    [
        ("lab", "NAME=SHARE"),
        ("lab=50", "to 1"),
        ("lab=nan", "to 1"),
        ("vilage=10%", "have field, lab, village"),
        (["lab=0.2", "field=0.2"], "less than 1"),
    ],
)
def test_a_wrong_mix_is_refused(mix, message):
    with pytest.raises(CurateError, match=message):
        ExampleStream(photos(30, "field", "village") + photos(30, "lab", "village"), mix=parse_mix(mix))
