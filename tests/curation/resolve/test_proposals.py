"""Boxes from `label`: what comes before them, what they outlast, and when they may train."""

import json

import polars as pl
import pytest
from msgspec.structs import replace
from support import by_path, encoded, field_files, jpeg, labelme, manifest, merged, picture, shape, write

from leafcurate import Dataset
from leafcurate.curation.resolve.annotations import resolve_annotations
from leafcurate.curation.resolve.proposals import open_to_proposals, review_order
from leafcurate.curation.store import Contents, Store
from leafcurate.reviewing.applying import apply
from leafcurate.reviewing.states import ImageState
from leafcurate.schemas.records import Image, Labeller, Match, Object, Origin, Proposal, Review
from leafcurate.schemas.settings import Relabelling, Settings, SplitPlan

LATE, EARLY = "tomato/late_blight", "tomato/early_blight"
FOUND = Object(LATE, (10, 10, 30, 30), provenance="model", confidence=0.9, labeller="m")
DRAWN = Object(LATE, (60, 60, 90, 90))
SAME, MIRRORED = [1, 0, 0, 0, 1, 0], [-1, 0, 1, 0, 1, 0]


def drawn(image, *objects, source="drawn", **fields):
    objects = list(objects or [DRAWN])
    return Origin(source=source, path=image, image=image, annotation="boxed", objects=objects, **fields)


def class_only(image, label=LATE, **fields):
    return Origin(source="classes", path=image, image=image, image_label=label, **fields)


def resolved(*more, splits=None, plan=None, matches=(), reviews=(), proposals=None, **settings):
    """The model trained on `taught`, was chosen on `chose`, and boxed `photo`. The image `big` is twice as large."""
    origins = [drawn("taught"), drawn("chose"), drawn("tested"), class_only("photo"), *more]
    splits = {"chose": "val", "tested": "test"} | (splits or {})
    images = {}
    for name in (origin.image for origin in origins):
        side = 200 if name == "big" else 100
        images[name] = Image(id=name, file=name, width=side, height=side, split=splits.get(name, "train"))
        if plan and plan.folds:
            images[name].placement = None, 1, None
    settings = Settings(split=plan or SplitPlan(), **settings)
    contents = Contents(images, origins, list(matches), [], list(reviews), settings, 1)
    contents.proposals = proposals or [Proposal("photo", [FOUND])]
    contents.labellers = [Labeller("m", "a model", ["taught"], ["chose"])]
    resolve_annotations(contents)
    once = repr(contents)
    resolve_annotations(contents)
    assert repr(contents) == once
    return contents


@pytest.mark.parametrize(
    ("splits", "annotation"),
    [
        ({}, "boxed"),
        ({"chose": "train", "tested": "train"}, "boxed"),
        ({"taught": "val"}, "proposed"),
        ({"taught": "test"}, "proposed"),
        ({"chose": "test"}, "proposed"),
        ({"photo": "val"}, "proposed"),
        ({"photo": "test"}, "proposed"),
    ],
)
def test_boxes_train_only_in_train_and_while_their_model_has_seen_nothing_held_out(splits, annotation):
    photo = resolved(splits=splits).images["photo"]
    assert (photo.annotation, photo.objects) == (annotation, [FOUND])


def test_folds_hold_them_back():
    assert not resolved(plan=SplitPlan(ratios=None, folds=2)).images["photo"].trainable


def test_a_training_photo_that_turns_out_to_show_a_test_subject_holds_them_back():
    contents = resolved(matches=[Match("taught", "tested", "subject", 0.7, 0, SAME)])
    assert not contents.images["photo"].trainable
    assert "1 model-labelled photos wait" in resolve_annotations(contents)[0]


@pytest.mark.parametrize(("provenance", "annotation"), [("model", "proposed"), ("review", "boxed")])
def test_a_box_that_a_review_left_unchecked_is_still_the_models(provenance, annotation):
    review = Review("photo", objects=[replace(FOUND, provenance=provenance), replace(DRAWN, provenance="review")])
    assert resolved(reviews=[review], splits={"taught": "test"}).images["photo"].annotation == annotation


@pytest.mark.parametrize(
    ("more", "options", "kept"),
    [
        ([drawn("photo", source="later")], {}, "photo"),
        ([drawn("copy")], {"matches": [Match("copy", "photo", "copy", 1, 0, SAME)]}, "copy"),
        ([], {"reviews": [Review("photo", objects=[DRAWN])]}, "photo"),
    ],
)
def test_drawn_and_reviewed_boxes_win(more, options, kept):
    contents = resolved(*more, **options)
    assert (contents.images[kept].status, contents.images[kept].objects) == ("kept", [DRAWN])
    assert not open_to_proposals(contents)


def test_a_conflict_is_not_ended_by_them():
    assert resolved(replace(class_only("photo", EARLY), source="other")).images["photo"].annotation == "conflict"


def test_they_follow_the_photo_to_a_better_copy():
    big = resolved(class_only("big"), matches=[Match("big", "photo", "copy", 1, 0, MIRRORED)]).images["big"]
    assert (big.trainable, big.objects) == (True, [replace(FOUND, box=(140, 20, 180, 60))])


def test_they_follow_a_relabelling():
    contents = resolved(relabellings=[Relabelling(renames={LATE: EARLY}, sources=["classes"])])
    assert contents.images["photo"].objects == [replace(FOUND, label=EARLY)]


@pytest.mark.parametrize(("split", "annotation"), [("train", "boxed"), ("test", "proposed")])
def test_the_model_of_another_datasets_export_has_seen_that_exports_training_photos(split, annotation):
    foreign = replace(FOUND, labeller="elsewhere")
    export = [drawn("a", source="export", split="train"), drawn("b", foreign, source="export", split="train")]
    contents = resolved(*export, splits={"a": split})
    assert contents.images["b"].annotation == annotation
    assert open_to_proposals(contents)["b"] == LATE


def test_an_export_that_somebody_corrected_is_not_labelled_again():
    assert "b" not in open_to_proposals(resolved(drawn("b", FOUND, source="export", corrected=True)))


def test_the_queue_begins_with_the_scarcest_class_and_its_surest_photo():
    scores = {"late": 0.9, "early unsure": 0.3, "early sure": 0.8}
    proposals = [Proposal(name, [replace(FOUND, confidence=score)], "unsure") for name, score in scores.items()]
    more = class_only("late"), class_only("early unsure", EARLY), class_only("early sure", EARLY), drawn("second")
    order = review_order(resolved(*more, proposals=[*proposals, Proposal("photo", [], "nothing found")]))
    assert list(order) == ["early sure", "early unsure", "late", "photo"]
    assert order["photo"] == f"{LATE}: nothing found"


@pytest.fixture
def labelled(tmp_path):
    """Twelve drawn photos, and ten with a class, of which all but one were accepted."""
    dataset = merged(tmp_path, field_files(range(12)))
    files = {f"Tomato___Late_blight/c{seed}.jpg": jpeg(seed) for seed in range(20, 30)}
    dataset.merge(write(tmp_path / "classes", files), setting="field")
    dataset.split()
    store = Store(dataset.path)
    with store.locked():
        contents = store.read()
        images = contents.images.values()
        seen = ([image.id for image in images if image.objects and image.split == split] for split in ("train", "val"))
        contents.labellers = [Labeller("m", "a model", *seen)]
        contents.proposals = [Proposal(image.id, [FOUND]) for image in images if image.image_label]
        next(each for each in contents.proposals if contents.images[each.image].split == "train").doubt = "unsure"
        resolve_annotations(contents)
        store.commit(contents, "label")
    assert len(accepted(dataset)) == 6
    return dataset


def accepted(dataset):
    images = dataset.images("provenance = 'model' AND annotation = 'boxed' AND status = 'kept'")
    return {image.id for image in images}


def test_they_outlast_merging_and_splitting_again_but_not_another_split(labelled, tmp_path):
    before = accepted(labelled)
    labelled.merge(tmp_path / "classes", tmp_path / "source")
    labelled.dedupe()
    labelled.split(fresh=True)
    assert accepted(labelled) == before
    notes = labelled.split(seed=1).notes
    assert not accepted(labelled)
    assert sum("learned from photos that are now held out" in note for note in notes) == 1
    labelled.undo()
    assert accepted(labelled) == before
    labelled.split(folds=2)
    assert not accepted(labelled)


def test_a_proposal_that_is_confirmed_in_review_is_the_persons_in_any_split(labelled):
    store = Store(labelled.path)
    contents = store.read()
    queue = review_order(contents)
    assert len(queue) == 4
    apply(store, contents.revision, {image_id: ImageState([FOUND], {"confirm"}) for image_id in queue})
    assert not review_order(store.read())
    labelled.split(folds=2)
    assert {image.id for image in labelled.images("source = 'classes' AND annotation = 'boxed'")} == queue.keys()


def test_they_return_with_an_excluded_photo(labelled):
    before = accepted(labelled)
    labelled.exclude("source = 'classes'")
    labelled.include("source = 'classes'")
    assert accepted(labelled) == before


def test_a_drawn_copy_that_comes_later_wins(labelled, tmp_path):
    small = {"a.jpg": encoded(picture(20).resize((90, 72))), "a.json": labelme(shape(), size=(90, 72))}
    labelled.merge(write(tmp_path / "later", small))
    labelled.split()
    images = by_path(labelled)
    assert images["Tomato___Late_blight/c20.jpg"].duplicate_of == images["a.jpg"].id
    assert [item.provenance for item in images["a.jpg"].objects] == ["source"]


def test_an_export_that_is_merged_does_not_carry_them_past_a_new_split(labelled, tmp_path):
    labelled.export(tmp_path / "out")
    for dataset in (labelled, Dataset(tmp_path / "other")):
        dataset.merge(tmp_path / "out")
        assert len(accepted(dataset)) == 6
        dataset.split(seed=1)
        assert not accepted(dataset)


@pytest.mark.parametrize("format", ["yolo", "coco", "voc", "labelme", "folders", "crops", "parquet"])
def test_every_export_marks_the_accepted_boxes_and_holds_no_others(labelled, tmp_path, format):
    out = tmp_path / "out"
    labelled.export(out, format)
    rows = manifest(out)["images"]
    assert [row["split"] for row in rows for item in row["objects"] if item["provenance"] == "model"] == ["train"] * 6
    assert "Model-labelled boxes" in (out / "DATASET_CARD.md").read_text("utf-8")
    assert sum(bool(row.get("image_label")) for row in rows) == (4 if format in ("folders", "parquet") else 0)
    if format == "coco":
        annotations = json.loads((out / "annotations/instances_train.json").read_text("utf-8"))["annotations"]
        assert sum(each["provenance"] == "model" for each in annotations) == 6
    if format == "parquet":
        objects = pl.read_parquet(next(out.rglob("train*.parquet")))["objects"].drop_nulls()
        assert sum(each["provenance"] == ["model"] for each in objects) == 6


def test_stats_sheets_and_the_report_say_model_labelled(labelled, tmp_path):
    assert labelled.stats().totals.model_labelled_boxes == {"train": 6, "val": 0, "test": 0}
    assert sum("model-labelled" in each.caption[1] for each in labelled.show().thumbnails) == 10
    labelled.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "6 of the boxes are model-labelled" in page
    assert "model-labelled · train" in page
