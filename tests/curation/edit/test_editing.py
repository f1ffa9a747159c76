from collections import Counter

import pytest
from PIL import Image
from support import BLIGHT, SIZE, by_path, curate, encoded, field_files, jpeg, labelme, merged, picture, shape, write

from leafcurate import CurateError, Dataset
from leafcurate.curation.resolve.annotations import resolve_annotations
from leafcurate.curation.resolve.selection import chosen_ids, objects_table
from leafcurate.curation.store import Store
from leafcurate.schemas.records import Object, Review

EARLY, SCAB = "tomato/early_blight", "apple/scab"
OTHER_BOX = ((60, 10), (90, 40))


def kept(dataset):
    return {image.origins[0].path for image in dataset.images() if image.status == "kept"}


def classes(dataset):
    images = [image for image in dataset.images() if image.status == "kept"]
    return Counter(label for image in images for label in {item.label for item in image.objects})


def photo(name, data, *shapes, size=SIZE):
    return {f"{name}.jpg": data, f"{name}.json": labelme(*shapes, image=f"{name}.jpg", size=size)}


def relabel(dataset, text):
    return dataset.relabel(write(dataset.path.parent, {"map.yaml": text}) / "map.yaml")


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    root = tmp_path_factory.mktemp("small")
    files = (
        photo("a", jpeg(0), shape(), shape(SCAB, OTHER_BOX)) | photo("b", jpeg(1), shape(EARLY)) | photo("c", jpeg(2))
    )
    dataset = merged(
        root, files, sensors=write(root, {"s.csv": "file,tree,humidity\na.jpg,7,91\nb.jpg,8,40"}) / "s.csv"
    )
    dataset.merge(write(root / "again", photo("z", jpeg(1), shape(EARLY))))
    return Store(dataset.path).read()


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("crop = 'apple'", "a"),
        ("Crop <> 'tomato'", "a"),
        ("label IS NULL", "c"),
        ("label LIKE '%blight' AND box_width = 40 AND width = 100", "ab"),
        ("crop = 'apple' AND box_width = 40", ""),
        ("source = 'source'", "abc"),
        ("path = 'z.jpg'", "b"),
        ("tree = '8' OR humidity > 90", "ab"),
    ],
)
def test_where_chooses_an_image_if_any_of_its_rows_does(small, where, expected):
    chosen = chosen_ids(small, where)
    assert "".join(sorted(o.path[0] for o in small.origins if o.image in chosen and o.source == "source")) == expected


def test_the_table_has_each_object_once_however_many_origins_its_image_has(small):
    assert Counter(objects_table(small)["label"]) == {BLIGHT: 1, SCAB: 1, EARLY: 1, None: 1}


@pytest.mark.parametrize(
    ("where", "message"),
    [("crop = tomato", "single quotes"), ("lable = 'a'", "mean label"), ("crop =", "SQL"), ("width", "Boolean")],
)
def test_a_wrong_condition_is_explained(small, where, message):
    with pytest.raises(CurateError, match=message):
        chosen_ids(small, where)


def test_edits_outlast_a_merge_and_undo_reverses_each(tmp_path):
    dataset = merged(tmp_path, field_files(range(12), (BLIGHT, EARLY, SCAB)))
    states = [dataset.images()]
    for edit, expected in [
        (lambda: dataset.exclude("crop <> 'tomato'"), {BLIGHT: 4, EARLY: 4}),
        (lambda: dataset.exclude(cap=3), {BLIGHT: 3, EARLY: 3}),
        (lambda: relabel(dataset, "Late Blight: blight\ntomato/early_blight: tomato/blight"), {"tomato/blight": 6}),
        (lambda: dataset.include("crop = 'apple'"), {"tomato/blight": 6, SCAB: 4}),
    ]:
        edit()
        states.append(dataset.images())
        assert classes(dataset) == expected
        assert "unchanged" in dataset.merge(tmp_path / "source").title
    assert [revision.command.split()[0] for revision in dataset.log()] == [
        "include",
        "relabel",
        "exclude",
        "exclude",
        "merge",
    ]
    for state in reversed(states[:-1]):
        dataset.undo()
        assert dataset.images() == state


@pytest.fixture
def overruled(tmp_path):
    """`better` has a richer label for p0, a wrong one for p1, and a larger copy of p2."""
    size, large = (200, 160), (300, 240)
    dataset = merged(tmp_path, field_files(range(8), size=size))
    files = photo("q0", jpeg(0, size), shape(), shape(BLIGHT, OTHER_BOX), size=size)
    files |= photo("q1", jpeg(1, size), shape(EARLY), size=size)
    files |= photo(
        "q2", encoded(picture(2, size).resize(large), quality=95), shape(points=((15, 30), (75, 90))), size=large
    )
    dataset.merge(write(tmp_path / "better", files))
    dataset.split()
    return dataset


def test_excluding_a_source_brings_back_what_it_had_overruled(overruled, tmp_path):
    def state():
        images = by_path(overruled)
        return len(images["p0.jpg"].objects), images["p1.jpg"].annotation, images["p2.jpg"].status

    before = overruled.images()
    assert state() == (2, "conflict", "duplicate")
    overruled.exclude("source = 'better'")
    assert state() == (1, "boxed", "kept")
    assert all(image.split for image in overruled.images() if image.status == "kept")
    overruled.include("source = 'better'")
    assert overruled.images() == before
    overruled.exclude("source = 'better'")
    overruled.merge(write(tmp_path / "better", field_files([20])))
    assert by_path(overruled)["p20.jpg"].status == "excluded"
    overruled.include("path = 'p20.jpg'")
    assert (by_path(overruled)["p20.jpg"].status, state()) == ("kept", (1, "boxed", "kept"))


def test_a_photo_goes_and_returns_with_its_copies_and_to_its_split(overruled):
    before = overruled.images()
    overruled.exclude("path = 'q2.jpg'")
    overruled.exclude("source = 'better'")
    assert by_path(overruled)["p2.jpg"].status == "excluded"
    overruled.undo()
    overruled.exclude("split <> 'train'")
    for image in reversed(before):
        overruled.include(f"id = '{image.id}'")
    assert overruled.images() == before


@pytest.mark.parametrize(("where", "left"), [("crop = 'apple'", set()), ("path = 'small.jpg'", {"large.jpg"})])
def test_only_naming_the_wrong_copy_decides_a_conflict(tmp_path, where, left):
    small, large = (200, 160), (300, 240)
    files = photo("small", jpeg(0, small), shape(SCAB), size=small)
    dataset = merged(
        tmp_path, files | photo("large", encoded(picture(0, small).resize(large), quality=95), shape(), size=large)
    )
    dataset.dedupe()
    dataset.exclude(where)
    assert kept(dataset) == left
    assert [image.annotation for image in dataset.images()] == ["boxed", "boxed"]


def test_a_cap_keeps_the_varied_and_counts_a_photo_for_each_of_its_classes(tmp_path):
    colours = {"red": (200, 0, 0), "blue": (0, 0, 200)} | {f"green{n}": (0, 150 + n, 0) for n in range(6)}
    files = photo("both", jpeg(0), shape(), shape(SCAB, OTHER_BOX)) | photo("empty", jpeg(1))
    for name, colour in colours.items():
        files |= photo(name, encoded(Image.new("RGB", SIZE, colour), "PNG"), shape())
    dataset = merged(tmp_path, files)
    dataset.exclude(cap=4)
    assert sorted(name[:3] for name in kept(dataset)) == ["blu", "bot", "emp", "gre", "red"]


def test_a_cap_keeps_drawn_boxes_before_automatic_ones_and_only_cuts_the_chosen(tmp_path):
    dataset = merged(tmp_path, {f"Tomato_Late_blight/{n}.jpg": jpeg(n, (120, 120), field=False) for n in range(10, 14)})
    dataset.merge(write(tmp_path / "drawn", field_files(range(2))))
    dataset.exclude("source = 'source'", cap=3)
    assert classes(dataset) == {BLIGHT: 5}
    dataset.exclude(cap=2)
    assert kept(dataset) == {"p0.jpg", "p1.jpg"}


def test_a_dropped_class_never_leaves_a_photo_that_passes_for_empty(tmp_path):
    files = photo("both", jpeg(0), shape(), shape(SCAB, OTHER_BOX)) | photo("scab", jpeg(1), shape(SCAB))
    dataset = merged(tmp_path, files | photo("to-scab", jpeg(2), shape()) | photo("from-scab", jpeg(3), shape(SCAB)))
    store, images = Store(dataset.path), by_path(dataset)
    with store.locked():
        contents = store.read()
        for name, label in {"to-scab.jpg": SCAB, "from-scab.jpg": BLIGHT}.items():
            [item] = images[name].objects
            reviewed = [Object(label, item.box, provenance="review")]
            contents.reviews.append(Review(images[name].id, objects=reviewed, replaces=[item]))
        resolve_annotations(contents)
        store.commit(contents, "review")
    relabel(dataset, f"{SCAB}: drop\n{BLIGHT}: {EARLY}")
    assert (kept(dataset), classes(dataset), dataset.findings()) == ({"both.jpg", "from-scab.jpg"}, {EARLY: 2}, [])


def test_a_name_that_the_dataset_never_had_is_refused_and_a_map_may_be_used_twice(tmp_path):
    dataset = merged(tmp_path, field_files(range(2)))
    with pytest.raises(CurateError, match=f"no class 'tomato/lat_blight'. Did you mean {BLIGHT}"):
        relabel(dataset, f"tomato/lat_blight: {EARLY}")
    relabel(dataset, f"{BLIGHT}: {EARLY}")
    assert "unchanged" in relabel(dataset, f"{BLIGHT}: {EARLY}").title


def test_the_suggested_map_mends_a_wrong_name_list_and_a_misspelling(tmp_path):
    dataset = merged(tmp_path, field_files(range(6), (BLIGHT, EARLY)))
    dataset.merge(write(tmp_path / "swapped", field_files(range(8), (EARLY, BLIGHT))))
    odd = ("tomato/late_bligt", "tomato/spot grade 1", "tomato/spot grade 2")
    dataset.merge(write(tmp_path / "odd", field_files(range(12, 15), odd)))
    suggested = curate("relabel", dataset.path, "--suggest").stdout
    assert [line for line in suggested.splitlines() if line and not line.startswith("#")] == [
        f"tomato/late_bligt: {BLIGHT}",
        f"swapped:{EARLY}: {BLIGHT}",
        f"swapped:{BLIGHT}: {EARLY}",
    ]
    relabel(dataset, suggested)
    images = by_path(Dataset(dataset.path))
    assert {image.annotation for image in images.values()} == {"boxed"}
    assert [images[f"p{n}.jpg"].objects[0].label for n in (0, 6, 7, 12)] == [BLIGHT, BLIGHT, EARLY, BLIGHT]
    assert "Nothing to suggest" in dataset.suggest_labels()


@pytest.mark.parametrize(
    ("line", "expected"),
    [(f"{BLIGHT}_lesion: drop", {BLIGHT: 2}), (f"{BLIGHT}: {EARLY}", {EARLY: 2, f"{BLIGHT}_lesion": 1})],
)
def test_a_class_of_lesions_is_relabelled_apart_from_its_leaves(tmp_path, line, expected):
    dataset = merged(tmp_path, field_files(range(2)), boxes="leaf")
    dataset.merge(write(tmp_path / "spots", field_files([5])), boxes="lesion")
    relabel(dataset, line)
    assert classes(dataset) == expected
