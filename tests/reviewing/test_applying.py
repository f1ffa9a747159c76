import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from support import BLIGHT, BOX, by_path, encoded, field_files, jpeg, kinds, labelme, merged, picture, shape, write

from leafcurate.curation.store import Store
from leafcurate.reviewing.applying import apply
from leafcurate.reviewing.changes import Edited, replay_edits
from leafcurate.reviewing.conflicts import Side, conflict_sides, overruled_by
from leafcurate.reviewing.queues import QUICK, SLOW
from leafcurate.reviewing.states import NO_CLASS, ImageState, initial_states
from leafcurate.reviewing.suspects import suspects
from leafcurate.schemas.records import Match, Object

MOLD, OTHER_BOX, LARGE = "tomato/leaf_mold", (60.0, 10.0, 90.0, 40.0), (320, 240)


class Editor:
    def __init__(self, dataset):
        self.store, self.ids = Store(dataset.path), {path: image.id for path, image in by_path(dataset).items()}
        self.opened = self.store.read()
        self.states = initial_states(self.opened)

    def edit(self, path, objects=None, *tags, suggestions=(), identities=None, wrong_files=()):
        if objects is None:
            objects = self.states[self.ids[path]].objects
        self.states[self.ids[path]] = ImageState(
            objects, {*tags}, [*suggestions], identities, wrong_files={*wrong_files}
        )
        return self

    def close(self):
        return apply(self.store, self.opened.revision, self.states)


def seen(dataset, path):
    return [(item.label, item.stage, item.box, item.provenance) for item in by_path(dataset)[path].objects]


def exported(dataset, tmp_path):
    return sum(row["images"] for row in dataset.export(tmp_path / "out").table.values())


def with_copy(tmp_path, label):
    files = field_files(range(8), size=LARGE)
    files["copy.jpg"] = encoded(picture(0, LARGE).resize((240, 180)), quality=70)
    files["copy.json"] = labelme(shape(label, ((7.5, 15), (37.5, 45))), image="copy.jpg", size=(240, 180))
    dataset = merged(tmp_path, files)
    dataset.split()
    assert by_path(dataset)["copy.jpg"].status == "duplicate"
    return dataset


def test_every_kind_of_edit_is_one_revision_that_survives_a_merge_and_that_undo_reverses(tmp_path):
    dataset = merged(tmp_path, field_files(range(10)))
    dataset.split()
    before, editor = dataset.images(), Editor(dataset)
    editor.edit("p0.jpg", [Object(BLIGHT, (12.0, 20.0, 50.0, 66.0))]).edit("p1.jpg", [Object(MOLD, BOX, "early")])
    editor.edit("p2.jpg", [Object(BLIGHT, BOX), Object("Leaf Mold late", OTHER_BOX)]).edit("p3.jpg", [])
    summary = editor.edit("p4.jpg", None, "exclude").close()
    assert {name: row["count"] for name, row in summary.table.items()} == dict.fromkeys(
        ["boxes moved", "classes changed", "stages changed", "boxes added", "boxes deleted", "images excluded"], 1
    )
    dataset.merge(tmp_path / "source")
    assert len(dataset.log()) == 3
    assert seen(dataset, "p0.jpg") == [(BLIGHT, None, (12, 20, 50, 66), "review")]
    assert seen(dataset, "p1.jpg") == [(MOLD, "early", BOX, "review")]
    assert seen(dataset, "p2.jpg") == [(BLIGHT, None, BOX, "source"), (MOLD, "late", OTHER_BOX, "review")]
    assert (by_path(dataset)["p3.jpg"].annotation, by_path(dataset)["p4.jpg"].status) == ("empty", "excluded")
    assert exported(dataset, tmp_path) == 9
    dataset.undo()
    assert dataset.images() == before


def test_an_image_that_comes_back_gets_a_split(tmp_path):
    dataset = merged(tmp_path, field_files(range(10)))
    dataset.split()
    Editor(dataset).edit("p4.jpg", None, "exclude").close()
    Editor(dataset).edit("p4.jpg").close()
    assert exported(dataset, tmp_path) == 10


def test_a_review_outlasts_an_edited_source_and_follows_a_renaming(tmp_path):
    dataset = merged(tmp_path, field_files(range(3)))
    moved = [Object(BLIGHT, (12.0, 20.0, 50.0, 66.0))]
    Editor(dataset).edit("p0.jpg", moved).edit("p1.jpg", moved).edit("p2.jpg", [Object("tomato/healthy", BOX)]).close()
    write(tmp_path, {"map.yaml": f"{BLIGHT}: {MOLD}", "source/p1.json": labelme(image="p1.jpg")})
    dataset.merge(tmp_path / "source", label_map=tmp_path / "map.yaml")
    assert [seen(dataset, f"p{n}.jpg")[0][0] for n in range(3)] == [MOLD, BLIGHT, "tomato/healthy"]
    assert ("changed_after_review", "p1.jpg") in [(finding.kind, finding.path) for finding in dataset.findings()]


def test_changes_made_meanwhile_are_kept_or_named(tmp_path):
    dataset = merged(tmp_path, field_files(range(10)))
    editor = Editor(dataset).edit("p0.jpg", [Object(BLIGHT, BOX, "late")]).edit("p1.jpg", [Object(MOLD, BOX)])
    sources = {
        "p0.json": labelme(shape(MOLD), shape(points=(OTHER_BOX[:2], OTHER_BOX[2:])), image="p0.jpg"),
        "p1.json": labelme(shape("tomato/healthy"), image="p1.jpg"),
    }
    dataset.merge(write(tmp_path / "source", sources))
    dataset.split()
    clashes = [note for note in editor.close().notes if note.startswith("Clash")]
    assert seen(dataset, "p0.jpg") == [(MOLD, "late", BOX, "review"), (BLIGHT, None, OTHER_BOX, "source")]
    assert seen(dataset, "p1.jpg") == [(MOLD, None, BOX, "review")]
    assert ["p1.jpg" in clash for clash in clashes] == [True]
    assert all(image.split for image in dataset.images())


@pytest.mark.parametrize(
    ("path", "decision", "kept"),
    [
        ("p0.jpg", "confirm", BLIGHT),
        ("copy.jpg", "confirm", MOLD),
        ("copy.jpg", "exclude", BLIGHT),
        ("p0.jpg", "exclude", MOLD),
    ],
)
def test_a_conflict_is_ended_by_confirming_one_copy_or_excluding_the_other(tmp_path, path, decision, kept):
    dataset = with_copy(tmp_path, MOLD)
    assert len(QUICK["conflicts"](None, Store(dataset.path).read()).reasons) == 2
    Editor(dataset).edit(path, None, decision).close()
    [image] = [by_path(dataset)[name] for name in ("p0.jpg", "copy.jpg") if by_path(dataset)[name].status == "kept"]
    assert (image.annotation, image.objects[0].label, kinds(dataset)) == ("boxed", kept, [])
    assert exported(dataset, tmp_path) == 8


def test_each_copy_in_a_conflict_keeps_its_own_class_though_the_other_is_richer(tmp_path):
    richer = labelme(shape(MOLD, ((7.5, 15), (37.5, 45)), flags={"late": True}), image="copy.jpg", size=(240, 180))
    dataset = with_copy(tmp_path, MOLD)
    dataset.merge(write(tmp_path / "source", {"copy.json": richer}))
    assert [seen(dataset, path)[0][0] for path in ("p0.jpg", "copy.jpg")] == [BLIGHT, MOLD]


def test_a_copy_whose_box_was_moved_is_released_by_excluding_its_rival(tmp_path):
    dataset = with_copy(tmp_path, MOLD)
    Editor(dataset).edit("p0.jpg", [Object(BLIGHT, (12.0, 20.0, 50.0, 66.0))]).edit("copy.jpg", None, "exclude").close()
    assert by_path(dataset)["p0.jpg"].annotation == "boxed"


def test_one_of_two_identical_files_is_overruled_for_good_though_neither_has_a_box(tmp_path):
    dataset = merged(tmp_path, {"Tomato___Late_blight/a.jpg": jpeg(), "Tomato___Leaf_Mold/a.jpg": jpeg()})
    [[blight, mold]] = conflict_sides(Store(dataset.path).read())
    assert (mold.statement, overruled_by(mold, [blight, mold])) == (MOLD, [blight])
    Editor(dataset).edit("Tomato___Leaf_Mold/a.jpg", wrong_files=map(str, blight.files)).close()
    dataset.merge(tmp_path / "source")
    [image] = dataset.images()
    assert (image.status, image.annotation, image.image_label) == ("kept", "unlabelled", MOLD)


def test_where_all_sides_name_the_same_class_the_right_one_overrules_all_others():
    first, second, third = Side("a", [], MOLD, []), Side("b", [], MOLD, []), Side("c", [], BLIGHT, [])
    assert overruled_by(first, [first, second, third]) == [third]
    assert overruled_by(first, [first, second]) == [second]


def test_a_photo_with_a_class_is_held_back_when_its_last_box_is_deleted(tmp_path):
    dataset = merged(tmp_path, {"Tomato___Late_blight/a.jpg": encoded(picture(size=LARGE, field=False))})
    assert len(dataset.images()[0].objects) == 1
    Editor(dataset).edit("Tomato___Late_blight/a.jpg", [], "confirm").close()
    assert dataset.images()[0].annotation == "unconfirmed"


def test_nearly_identical_photos_that_disagree_are_shown_together(tmp_path):
    contents = Store(merged(tmp_path, field_files(range(4), labels=(BLIGHT, MOLD))).path).read()
    first, second, third, _ = images = sorted(contents.images)
    for image_id in images[:3]:
        contents.images[image_id].annotation = "conflict"
    contents.matches = [Match(first, third, "subject", 0.9, 0, [1, 0, 0, 0, 1, 0])]
    shown = QUICK["conflicts"](None, contents).reasons
    assert [(image_id, reason[0]) for image_id, reason in shown.items()] == [(first, "1"), (third, "1"), (second, "2")]


def test_excluding_every_copy_of_a_conflict_leaves_none(tmp_path):
    dataset = with_copy(tmp_path, MOLD)
    Editor(dataset).edit("p0.jpg", None, "exclude").edit("copy.jpg", None, "exclude").close()
    assert exported(dataset, tmp_path) == 7


@pytest.mark.parametrize("path", ["p0.jpg", "copy.jpg"])
def test_a_moved_box_does_not_end_a_conflict_and_a_corrected_class_does(tmp_path, path):
    dataset = with_copy(tmp_path, MOLD)
    [item] = by_path(dataset)[path].objects
    moved = replace(item, box=(item.box[0] + 2, *item.box[1:]))
    Editor(dataset).edit(path, [moved]).close()
    assert (exported(dataset, tmp_path), seen(dataset, path)[0][2]) == (7, moved.box)
    Editor(dataset).edit(path, [replace(moved, label="tomato/healthy")]).close()
    assert (exported(dataset, tmp_path), by_path(dataset)[path].status) == (8, "kept")


@pytest.mark.parametrize(
    ("other", "reason"),
    [([shape(flags={"late": True})], f"{BLIGHT} (early) or {BLIGHT} (late)"), ([], "nothing to box")],
)
def test_a_conflict_on_the_stage_or_on_emptiness_says_so_and_can_be_confirmed(tmp_path, other, reason):
    merged(tmp_path, {"a.jpg": jpeg(), "a.json": labelme(shape(flags={"early": True}))})
    dataset = merged(tmp_path, {"b.jpg": jpeg(), "b.json": labelme(*other, image="b.jpg")}, "second")
    [stated] = QUICK["conflicts"](None, Store(dataset.path).read()).reasons.values()
    assert reason in stated
    Editor(dataset).edit("a.jpg", None, "confirm").close()
    assert dataset.images()[0].annotation == "boxed"


def test_a_held_back_photo_keeps_its_edits_and_waits_until_it_is_confirmed(tmp_path):
    lost_a_box = labelme(shape(), shape(points=((500, 500), (600, 600))), image="p0.jpg")
    dataset = merged(tmp_path, field_files(range(10)) | {"p0.json": lost_a_box, "bare.jpg": jpeg(20)})
    dataset.split()
    drawn = [Object(BLIGHT, (12.0, 20.0, 50.0, 66.0))]
    notes = Editor(dataset).edit("p0.jpg", drawn).edit("bare.jpg", drawn).close().notes
    assert any("until you confirm it" in note and "p0.jpg" in note and "bare.jpg" in note for note in notes)
    assert (exported(dataset, tmp_path), seen(dataset, "p0.jpg")[0][2]) == (9, drawn[0].box)
    assert len(QUICK["unlabelled"](None, Store(dataset.path).read()).reasons) == 2
    Editor(dataset).edit("p0.jpg", None, "confirm").edit("bare.jpg", [*drawn, Object(MOLD, OTHER_BOX)]).close()
    assert (exported(dataset, tmp_path), by_path(dataset)["bare.jpg"].annotation) == (10, "unconfirmed")


def test_a_new_box_with_no_class_holds_its_photo_back_and_a_typed_class_is_taken(tmp_path):
    dataset = merged(tmp_path, field_files(range(10)))
    dataset.split()
    editor = Editor(dataset).edit("p0.jpg", [Object(BLIGHT, BOX), Object(NO_CLASS, OTHER_BOX)], "confirm")
    notes = editor.edit("p1.jpg", [Object(BLIGHT, BOX), Object("Odd Spots", OTHER_BOX)]).close().notes
    assert "'Odd Spots' became the new class tomato/odd_spots: source/p1.jpg" in notes
    assert "source/p1.jpg: boxes added (1); drawn as tomato/odd_spots" in notes
    assert any("still needs a class" in note and "p0.jpg" in note for note in notes)
    assert (exported(dataset, tmp_path), len(seen(dataset, "p0.jpg"))) == (9, 2)
    assert "no_class" not in (tmp_path / "out/data.yaml").read_text()


def test_a_tag_that_does_nothing_is_reported_with_its_photo(tmp_path):
    dataset = merged(tmp_path, field_files(range(3)))
    editor = Editor(dataset).edit("p0.jpg", None, "Exlude").edit("p1.jpg", None, "accept_label")
    summary = editor.edit("p2.jpg", None, "accept_stage").close()
    assert "unchanged" in summary.title
    assert summary.notes == [
        "The tag 'Exlude' did nothing (did you mean exclude?): source/p0.jpg",
        "The tag accept_label did nothing, as no box has a suggested class: source/p1.jpg",
        "The tag accept_stage did nothing, as no box without a stage has a suggested one: source/p2.jpg",
    ]


def test_a_box_moved_far_counts_as_moved_and_keeps_what_the_editor_does_not_show():
    marked = Object(BLIGHT, BOX, difficult=True, lesion=True)
    dragged, resized = Object(BLIGHT, (55.0, 25.0, 95.0, 65.0)), Object(BLIGHT, OTHER_BOX)
    for returned, identities in ((dragged, None), (resized, {0: 0})):
        edited = replay_edits([marked], [returned], [marked], identities)
        assert edited == Edited([replace(marked, box=returned.box, provenance="review")], {"boxes moved": 1})
    redrawn = replay_edits([marked], [Object(BLIGHT, (11.0, 20.0, 50.0, 60.0))], [marked], {})
    assert redrawn.counts == {"boxes deleted": 1, "boxes added": 1}


def test_two_reviews_that_disagree_stay_a_conflict(tmp_path):
    dataset = with_copy(tmp_path, MOLD)
    Editor(dataset).edit("p0.jpg", None, "confirm").edit("copy.jpg", None, "confirm").close()
    assert kinds(dataset) == ["label_conflict"]


def test_a_photo_with_a_class_and_no_box_is_not_confirmed_as_background(tmp_path):
    dataset = merged(tmp_path, {"Tomato___Late_blight/a.png": encoded(picture().point(lambda _: 128), "PNG")})
    notes = Editor(dataset).edit("Tomato___Late_blight/a.png", None, "confirm").close().notes
    assert ("not confirmed" in notes[0], dataset.images()[0].annotation) == (True, "unlabelled")


def test_a_restored_duplicate_stays_in_its_originals_split(tmp_path):
    dataset = with_copy(tmp_path, BLIGHT)
    Editor(dataset).edit("copy.jpg", [Object(MOLD, BOX)], "keep").close()
    dataset.split(seed=3)
    copy, original = (by_path(dataset)[name] for name in ("copy.jpg", "p0.jpg"))
    assert (copy.status, original.status, copy.group, copy.split) == ("kept", "kept", original.group, original.split)


def test_an_excluded_photo_does_not_come_back_as_its_copy(tmp_path):
    dataset = with_copy(tmp_path, BLIGHT)
    Editor(dataset).edit("p0.jpg", None, "exclude").close()
    assert by_path(dataset)["copy.jpg"].status == "excluded"


def test_suggestions_are_taken_only_when_accepted_and_the_box_stays_automatic(tmp_path):
    dataset = merged(tmp_path, {f"Tomato___Late_blight/{n}.jpg": jpeg(n, (192, 192), field=False) for n in range(3)})
    paths = sorted(by_path(dataset))
    assert len(QUICK["stages"](None, Store(dataset.path).read()).reasons) == 3
    boxes = [by_path(dataset)[path].objects[0] for path in paths]
    editor = Editor(dataset).edit(paths[0], None, "accept_stage", suggestions=[Object(MOLD, boxes[0].box)])
    editor.edit(paths[1], None, "accept_label", suggestions=[Object(MOLD, boxes[1].box)]).close()
    assert [seen(dataset, path)[0][:2] for path in paths] == [
        (BLIGHT, boxes[0].suggested_stage),
        (MOLD, None),
        (BLIGHT, None),
    ]
    assert all(image.objects[0].automatic for image in dataset.images())


def test_an_accepted_stage_does_not_vouch_for_the_class(tmp_path):
    files = {f"Tomato___Late_blight/{n}.jpg": jpeg(n, (192, 192), field=False) for n in range(4)}
    files["Tomato___Leaf_Mold/odd.jpg"] = jpeg(9, (192, 192), field=False)
    dataset = merged(tmp_path, files)
    Editor(dataset).edit("Tomato___Leaf_Mold/odd.jpg", None, "accept_stage").close()
    odd, images = by_path(dataset)["Tomato___Leaf_Mold/odd.jpg"], list(Store(dataset.path).read().images.values())
    assert odd.objects[0].stage
    assert odd.id in suspects(images, np.eye(5)).reasons


def test_the_views_find_what_was_planted(tmp_path):
    files = field_files(range(3), labels=(BLIGHT, BLIGHT, "tomato/odd_spots")) | {"bare.jpg": jpeg(9)}
    files["blank.png"] = encoded(picture().point(lambda _: 128), "PNG")
    dataset = merged(tmp_path, files)
    store, names = Store(dataset.path), {image.id: path for path, image in by_path(dataset).items()}
    found = {view: sorted(map(names.get, find(store, store.read()).reasons)) for view, find in (QUICK | SLOW).items()}
    assert {view: paths for view, paths in found.items() if paths} == {
        "unlabelled": ["bare.jpg", "blank.png"],
        "unknown": ["p2.jpg"],
        "poor": ["blank.png"],
    }


corners = st.floats(0, 4000)


def object_at(label, x, y, width, height, outlined):
    box = (x, y, x + width, y + height)
    return Object(label, box, polygon=[[*box, x, y + height]] if outlined else None)


sides = st.floats(1, 500)
objects = st.builds(object_at, st.sampled_from([BLIGHT, MOLD]), corners, corners, sides, sides, st.booleans())


@given(st.lists(objects, max_size=6), st.randoms())
def test_rounding_reordering_and_hidden_outlines_are_no_edit(opened, random):
    returned = [replace(item, box=tuple(round(v, 4) for v in item.box), polygon=None) for item in opened]
    random.shuffle(returned)
    assert replay_edits(opened, returned, opened) == Edited(opened)
