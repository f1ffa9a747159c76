"""The rules alone, on records made by hand: no pixels are compared here."""

import pytest

from leafcurate.curation.resolve.annotations import resolve_annotations
from leafcurate.curation.resolve.components import connected_groups, group_names
from leafcurate.curation.resolve.fates import fates_of
from leafcurate.curation.store import Contents
from leafcurate.schemas.records import Exclusion, GroupKey, Image, Match, Object, Origin, Place, Review
from leafcurate.schemas.settings import LabelRules, Relabelling, Settings, SplitPlan

LATE, EARLY, HEALTHY = "tomato/late_blight", "tomato/early_blight", "tomato/healthy"
LEFT, RIGHT, NUDGED = (10, 10, 30, 30), (60, 60, 90, 90), (14, 10, 34, 30)
SAME, MIRRORED, TO_LEFT_HALF = [1, 0, 0, 0, 1, 0], [-1, 0, 1, 0, 1, 0], [0.5, 0, 0, 0, 1, 0]


def box(at=LEFT, label=LATE, **fields):
    return Object(label, at, **fields)


def origin(image, *objects, source=None, **fields):
    fields.setdefault("annotation", "boxed" if objects else "empty")
    return Origin(source=source or image, path=f"{image}.jpg", image=image, objects=list(objects), **fields)


def match(first, second, kind="copy", move=SAME):
    return Match(first, second, kind, 1.0, -1 if move == TO_LEFT_HALF else 0, move)


def resolved(origins, matches=(), *, images=None, reviews=(), exclusions=(), **settings):
    """The image `big` has twice the side of the others."""
    made = {}
    for name in (each.image for each in origins):
        side = 200 if name == "big" else 100
        made[name] = Image(id=name, file=name, width=side, height=side, **(images or {}).get(name, {}))
    contents = Contents(made, origins, list(matches), [], list(reviews), Settings(**settings), 1, list(exclusions))
    resolve_annotations(contents)
    once = repr(contents)
    resolve_annotations(contents)
    assert repr(contents) == once
    return contents


def kept(contents):
    return {name for name, image in contents.images.items() if image.status == "kept"}


def groups(contents):
    names = {image.group for image in contents.images.values()}
    return sorted(sorted(image.id for image in contents.images.values() if image.group == name) for name in names)


@pytest.mark.parametrize(
    ("times", "expected"),
    [((1, 1, 1), {"c"}), ((None, None, 1), {"c"}), ((1, 2, 3), {"a", "b", "c"}), ((1, 2, None), {"a", "c"})],
)
def test_copies_taken_at_different_times_are_kept_and_grouped(times, expected):
    images = {name: {"captured": time and f"2024-05-0{time}"} for name, time in zip("abc", times, strict=True)}
    matches = [match("a", "b"), match("a", "c"), match("b", "c")]
    contents = resolved([origin(name, box()) for name in "abc"], matches, images=images)
    assert (kept(contents), groups(contents)) == (expected, [["a", "b", "c"]])


def test_the_ends_of_a_slowly_changing_series_stay_apart():
    assert kept(resolved([origin(name, box()) for name in "abc"], [match("a", "b"), match("b", "c")])) == {"a", "c"}


@pytest.mark.parametrize(("wide", "expected"), [([box()], {"wide"}), ([box(provenance="auto")], {"big", "wide"})])
def test_a_wider_photo_is_never_the_duplicate_of_its_crop(wide, expected):
    contents = resolved(
        [origin("big", box(), box(RIGHT)), origin("wide", *wide)], [match("big", "wide", move=TO_LEFT_HALF)]
    )
    assert (kept(contents), contents.images["wide"].objects) == (expected, wide)


@pytest.mark.parametrize(
    ("kind", "expected"), [("copy", [(140, 20, 180, 60), (20, 120, 80, 180)]), ("subject", [LEFT]), ("overlap", [LEFT])]
)
def test_boxes_move_only_within_one_exposure(kind, expected):
    contents = resolved([origin("big", box()), origin("a", box(), box(RIGHT))], [match("a", "big", kind, MIRRORED)])
    assert [pytest.approx(item.box) for item in contents.images["big"].objects] == expected
    assert groups(contents) == [["a", "big"]]


@pytest.mark.parametrize("second_image", ["a", "b"])
@pytest.mark.parametrize(
    ("first", "second", "fields", "annotation"),
    [
        ([box()], [box(label=EARLY)], {}, "conflict"),
        ([box(), box(RIGHT, EARLY)], [box(label=EARLY), box(RIGHT)], {}, "conflict"),
        ([box(stage="early")], [box(stage="late")], {}, "conflict"),
        (
            [box(stage="early"), box(RIGHT, stage="late")],
            [box(stage="late"), box(RIGHT, stage="early")],
            {},
            "conflict",
        ),
        ([box()], [], {}, "conflict"),
        ([], [], {"annotation": "unlabelled", "image_label": LATE}, "conflict"),
        ([], [], {"annotation": "unlabelled", "image_label": HEALTHY}, "empty"),
        ([box(stage="early")], [box()], {}, "boxed"),
        ([box()], [], {"annotation": "unlabelled"}, "boxed"),
        ([box(), box(RIGHT, EARLY)], [box()], {}, "boxed"),
        ([box()], [box(label=EARLY)], {"annotation": "held_back"}, "boxed"),
    ],
)
def test_copies_that_disagree_wait_for_review(first, second, fields, annotation, second_image):
    matches = [match("a", "b")] if second_image == "b" else []
    contents = resolved([origin("a", *first), origin(second_image, *second, source="other", **fields)], matches)
    [name] = kept(contents)
    assert contents.images[name].annotation == annotation
    assert [finding.kind for finding in contents.findings] == (["label_conflict"] if annotation == "conflict" else [])


@pytest.mark.parametrize(("at", "annotation"), [(LEFT, "conflict"), (RIGHT, "boxed")])
def test_an_empty_crop_contradicts_only_the_boxes_that_it_shows(at, annotation):
    contents = resolved([origin("wide", box(at)), origin("crop")], [match("crop", "wide", move=TO_LEFT_HALF)])
    assert contents.images["wide"].annotation == annotation


@pytest.mark.parametrize("later", ["first", "second"])
def test_among_equals_the_later_merged_set_is_in_force(later):
    at = {"first": LEFT, "second": NUDGED}
    contents = resolved([origin("a", box(at[name]), source=name, merged_at=1 + (name == later)) for name in at])
    assert contents.images["a"].objects == [box(at[later])]
    assert {fate.origin.source: fate.status for fate in fates_of(contents)} == dict.fromkeys(at, "duplicate") | {
        later: "kept"
    }


@pytest.mark.parametrize(
    ("alike", "annotation", "kind"), [("", "boxed", "box_conflict"), ("bc", "conflict", "label_conflict")]
)
def test_a_later_set_that_lacks_a_box_is_named_and_held_if_its_source_repeats_the_earlier(alike, annotation, kind):
    origins = [origin("a", box(), box(RIGHT), source="old"), origin("a", box(), source="new", merged_at=2)]
    contents = resolved(origins + [origin(name, box(), source=source) for name in alike for source in ("old", "new")])
    assert (contents.images["a"].annotation, len(contents.images["a"].objects)) == (annotation, 2)
    assert [(finding.kind, finding.source) for finding in contents.findings] == [(kind, "new")]


@pytest.mark.parametrize("exported_image", ["a", "0-shrunk"])
@pytest.mark.parametrize("corrected", [True, False])
@pytest.mark.parametrize("exported", [[box()], [box(label=EARLY)], []])
def test_a_corrected_export_replaces_its_source_and_an_untouched_one_has_no_say(exported, corrected, exported_image):
    own = [box(), box(RIGHT)]
    export = origin(
        exported_image, *exported, source="out", upstream=[Place("a", "a.jpg")], corrected=corrected, merged_at=2
    )
    contents = resolved([origin("a", *own), export], [match("a", exported_image)] if exported_image != "a" else [])
    image = contents.images["a"]
    assert (image.trainable, contents.findings) == (True, [])
    assert [(item.label, pytest.approx(item.box)) for item in image.objects] == [
        (item.label, item.box) for item in (exported if corrected else own)
    ]


@pytest.mark.parametrize(
    ("other", "options", "waiting"),
    [
        (box(label=EARLY), {}, {"a", "b"}),
        (box(label="potato/healthy"), {}, {"a", "b"}),
        (box(label=HEALTHY), {}, set()),
        (box(RIGHT, EARLY), {}, set()),
        (box(stage="late"), {}, set()),
        (box(label=EARLY), {"images": {"a": {"captured": "May"}, "b": {"captured": "June"}}}, set()),
        (box(label=EARLY), {"reviews": [Review("a", objects=[box(provenance="review")])]}, {"b"}),
        (box(label=EARLY), {"reviews": [Review("b", "exclude")]}, set()),
        (box(label=EARLY), {"exclusions": [Exclusion("unwanted", "b")]}, {"a"}),
    ],
)
def test_near_copies_wait_only_if_they_name_one_leaf_as_two_diseases(other, options, waiting):
    contents = resolved([origin("a", box(stage="early")), origin("b", other)], [match("a", "b", "subject")], **options)
    assert {name for name, image in contents.images.items() if image.waiting} == waiting


def test_of_two_files_that_say_the_same_the_first_merged_is_the_kept_one():
    origins = [origin("a", box(), source="new", merged_at=2), origin("a", box(), source="old")]
    contents = resolved(origins, sources={"old": LabelRules(), "new": LabelRules()})
    assert {fate.origin.source: fate.status for fate in fates_of(contents)} == {"old": "kept", "new": "duplicate"}


def test_a_source_that_is_held_back_displaces_nothing():
    sound = box(provenance="auto")
    origins = [origin("big", box(), box(RIGHT), annotation="held_back", merged_at=2), origin("a", sound)]
    contents = resolved(origins, [match("a", "big")])
    assert (kept(contents), contents.images["a"].objects) == ({"a"}, [sound])


def test_an_excluded_photo_still_links_the_shots_that_it_matched_and_stays_out_when_a_better_copy_comes():
    matches = [match("a", "x", "subject"), match("b", "x", "subject"), match("big", "x")]
    contents = resolved(
        [origin(name, box()) for name in ("a", "b", "x", "big")], matches, exclusions=[Exclusion("no", "x")]
    )
    assert (kept(contents), groups(contents)) == ({"a", "b"}, [["a", "b", "big", "x"]])


def test_excluding_the_wrong_side_of_a_conflict_leaves_the_other():
    origins = [origin("big", box()), origin("a", box(label=EARLY))]
    contents = resolved(origins, [match("a", "big")], reviews=[Review("big", "exclude", wrong_copy=True)])
    assert (kept(contents), contents.images["a"].annotation) == ({"a"}, "boxed")


def test_leaf_numbers_start_again_on_each_plant_and_an_exports_group_joins_the_image_that_it_names():
    keys = {
        "a": {"plant": "1", "leaf": "1"},
        "b": {"plant": "2", "leaf": "1"},
        "c": {"plant": "2"},
        "d": {"group": "a"},
    }
    contents = resolved([origin(name, keys=[GroupKey(*key) for key in own.items()]) for name, own in keys.items()])
    assert groups(contents) == [["a", "d"], ["b", "c"]]


def with_mosaics(tiles, **options):
    names = [*map(str, range(60)), *tiles]
    matches = [match(str(tile), mosaic, "tile") for mosaic, own in tiles.items() for tile in own]
    return resolved([origin(name, box(), split="test" if name == "0" else None) for name in names], matches, **options)


def test_a_mosaic_shares_a_group_with_its_photos_unless_it_chains_too_many():
    contents = with_mosaics({"alone": range(4), "m1": range(10, 14), "m2": range(13, 17), "m3": range(16, 20)})
    assert contents.images.keys() - kept(contents) == {"m1", "m2", "m3"}
    assert [group for group in groups(contents) if len(group) > 1] == [["0", "1", "2", "3", "alone"]]


def test_a_mosaic_moves_no_photo_between_splits():
    splits = {"0": "train", "1": "test", "2": "val", "3": "val", "m2": "train"}
    contents = with_mosaics({"m1": [0, 1], "m2": [2, 3]}, images={name: {"split": s} for name, s in splits.items()})
    assert contents.images.keys() - kept(contents) == {"m1"}
    assert {name: contents.images[name].split for name in splits} == splits | {"m2": "val"}


def test_a_mosaic_of_a_published_test_photo_goes_and_its_other_photos_stay():
    contents = with_mosaics({"m": range(4)}, split=SplitPlan(keep_test=True))
    assert contents.images.keys() - kept(contents) == {"m"}


@pytest.mark.parametrize(
    ("steps", "old_source", "later_source"),
    [
        ([{"a": "b"}, {"b": "c"}], "ccc", "ccc"),
        ([{"a": "b"}, {"b": None}], "c", "c"),
        ([{"a": "b", "b": "a"}], "bac", "abc"),
        ([{"a": "b"}, {"c": "a"}], "bba", "aba"),
    ],
)
def test_relabellings_add_up_and_spare_a_later_source_the_names_that_are_in_use_again(steps, old_source, later_source):
    objects = [box(at, label) for at, label in zip((LEFT, RIGHT, NUDGED), "abc", strict=True)]
    relabellings = [Relabelling(renames=renames, sources=["old"]) for renames in steps]
    images = resolved([origin("old", *objects), origin("later", *objects)], relabellings=relabellings).images
    assert ["".join(item.label for item in image.objects) for image in images.values()] == [old_source, later_source]


def test_groups_are_named_by_their_least_member():
    links = [(5, 3), (9, 8), (3, 1), (7, 7)]
    assert connected_groups(links) == [[5, 3, 1], [9, 8], [7]]
    assert group_names(links) == {1: 1, 3: 1, 5: 1, 8: 8, 9: 8, 7: 7}
    assert connected_groups([]) == []
