import json
import uuid
from collections import Counter, defaultdict
from itertools import combinations, pairwise

import numpy as np
import pytest
from PIL import Image
from support import BLIGHT, by_path, encoded, field_files, jpeg, labelme, manifest, merged, picture, shape, write

from leafcurate import CurateError, Dataset
from leafcurate.curation.split.balance import UNASSIGNED, assign_groups
from leafcurate.curation.split.command import assign
from leafcurate.curation.store import Contents
from leafcurate.schemas.records import Image as StoredImage
from leafcurate.schemas.records import Object, Origin
from leafcurate.schemas.settings import Settings, SplitPlan

SIZE = (160, 120)
LABELS = [BLIGHT, "tomato/healthy"]


def mirrored_copy(name, seed):
    return {
        f"{name}.jpg": encoded(picture(seed, SIZE).transpose(0)),
        f"{name}.json": labelme(shape(LABELS[seed % 2]), size=SIZE),
    }


def places(dataset):
    return {image.id: (image.split, image.fold, image.val_fold) for image in dataset.images()}


def assert_no_group_is_parted(dataset):
    parts = defaultdict(set)
    for image in dataset.images():
        parts[image.group].add((image.split, image.fold, image.val_fold))
    assert all(len(found) == 1 for found in parts.values())


def test_a_user_who_skips_dedupe_gets_no_leak(tmp_path):
    files = field_files(range(30), LABELS, SIZE)
    for seed in range(15):
        files |= mirrored_copy(f"copy{seed}", seed)
    dataset = merged(tmp_path, files)
    summary = dataset.split("7:2:1")
    images = by_path(dataset)
    assert all(images[f"copy{seed}.jpg"].split == images[f"p{seed}.jpg"].split for seed in range(15))
    assert [row["images"] for row in summary.table.values()] == [21, 6, 3]


def test_the_seed_decides_and_the_order_of_the_input_does_not(tmp_path, leaves, synthetic_sources):
    (backwards := Dataset(tmp_path / "backwards")).merge(*reversed(synthetic_sources))
    backwards.split()
    assert places(backwards) == places(leaves)
    backwards.split(seed=1)
    assert places(backwards) != places(leaves)


def test_each_fold_tests_validates_and_trains_on_different_images(tmp_path, leaves):
    leaves.split(folds=5)
    assert_no_group_is_parted(leaves)
    tested = Counter()
    for fold in range(1, 6):
        leaves.export(tmp_path / "out", fold=fold)
        rows = manifest(tmp_path / "out")["images"]
        assert len({row["id"] for row in rows}) == len(rows) == 99
        assert Counter(row["split"] for row in rows) == pytest.approx({"train": 69, "val": 10, "test": 20}, abs=2)
        tested.update(row["id"] for row in rows if row["split"] == "test")
    assert list(tested.values()) == [1] * 99
    with pytest.raises(CurateError, match="choose one with --fold"):
        leaves.export(tmp_path / "out")


def test_newcomers_are_placed_without_moving_the_others(tmp_path):
    dataset = merged(tmp_path, field_files(range(20), LABELS, SIZE))
    dataset.split()
    before = places(dataset)
    tested = next(int(path[1:-4]) for path, image in by_path(dataset).items() if image.split == "test")
    dataset.merge(write(tmp_path / "more", field_files(range(20, 30), LABELS, SIZE) | mirrored_copy("copy", tested)))
    with pytest.raises(CurateError, match="11 images came after the split"):
        dataset.export(tmp_path / "out")
    assert [row["images"] for row in dataset.split().table.values()] == [21, 6, 3]
    assert before.items() <= places(dataset).items()
    assert by_path(dataset)["copy.jpg"].split == "test"


def test_a_tree_learned_of_later_cannot_stay_on_both_sides(tmp_path):
    dataset = merged(tmp_path, field_files(range(20), LABELS, SIZE))
    dataset.split()
    one_of = {image.split: path for path, image in by_path(dataset).items()}
    write(tmp_path, {"trees.csv": f"file,tree\n{one_of['train']},1\n{one_of['test']},1"})
    assert any(
        "1 images changed split" in note
        for note in dataset.merge(tmp_path / "source", sensors=tmp_path / "trees.csv").notes
    )
    assert by_path(dataset)[one_of["train"]].split == "test"


def test_group_by(tmp_path):
    files = {f"day{seed // 3}/{name}": data for seed in range(30) for name, data in field_files([seed]).items()}
    dataset = merged(tmp_path, files)
    dataset.split(group_by="folder")
    assert len({(path.split("/")[0], image.split) for path, image in by_path(dataset).items()}) == 10
    with pytest.raises(CurateError, match="no image has a 'tree'"):
        dataset.split(group_by="tree")
    with pytest.raises(CurateError, match="only 1 independent groups"):
        dataset.split(group_by="source")


def test_keep_test_honours_the_published_part_and_takes_its_copies_out_of_train(tmp_path):
    files = {
        f"train/{name}": data
        for name, data in (field_files(range(18), LABELS, SIZE) | mirrored_copy("leak", 20)).items()
    }
    files |= {f"test/{name}": data for name, data in field_files(range(20, 25), LABELS, SIZE).items()}
    dataset = merged(tmp_path, files)
    assert [row["images"] for row in dataset.split(keep_test=True).table.values()] == [14, 4, 5]
    kept = {path: image for path, image in by_path(dataset).items() if image.status == "kept"}
    assert all((image.split == "test") == path.startswith("test/") for path, image in kept.items())


def test_a_series_of_shots_is_cut_twice_for_three_parts(tmp_path):
    names = [f"Tomato___healthy/{uuid.UUID(int=shot * 7919 % 101)}___GH_HL {shot}.JPG" for shot in range(60)]
    dataset = merged(tmp_path, {name: jpeg(shot, field=False) for shot, name in enumerate(names)})
    assert [row["images"] for row in dataset.split().table.values()] == pytest.approx([42, 12, 6], abs=1)
    images = by_path(dataset)
    assert sum(images[one].split != images[other].split for one, other in pairwise(names)) == 2


def test_bursts_by_capture_time_stay_together(tmp_path):
    files = field_files(range(40))
    for seed in range(40):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = f"2024:05:31 {seed % 10:02}:00:{seed // 10 * 2:02}"
        files[f"p{seed}.jpg"] = jpeg(seed, exif=exif)
    dataset = merged(tmp_path, files)
    assert [row["images"] for row in dataset.split().table.values()] == [28, 8, 4]
    assert len({(image.captured[:13], image.split) for image in dataset.images()}) == 10


def test_a_rare_class_stands_in_every_part_if_it_can_and_is_named_if_not(tmp_path):
    files = field_files(range(30)) | field_files(range(30, 33), ["apple/scab"]) | field_files([40], ["grape/esca"])
    dataset = merged(tmp_path, files)
    assert "Too few independent photos to stand in every split: grape/esca" in dataset.split().notes
    assert by_path(dataset)["p40.jpg"].split == "train"


@pytest.mark.parametrize("shares", [(0.7, 0.2, 0.1), (0.2,) * 5, (0.8, 0.2, 0)])
def test_uneven_groups_are_assigned_to_within_a_point(shares):
    rng = np.random.default_rng(0)
    counts = np.zeros((1500, 21))
    counts[np.arange(1500), rng.integers(20, size=1500)] = rng.geometric(0.3, 1500)
    counts[:, 20] = 1
    parts = assign_groups(counts, np.ones(21), shares, [], np.full(1500, UNASSIGNED), seed=0)
    reached = np.array([counts[parts == part].sum(axis=0) for part in range(len(shares))]) / counts.sum(axis=0)
    assert np.abs(reached - np.array(shares)[:, None]).max() < 0.01


@pytest.mark.parametrize("ratios", ["7", "7:2:1:1", "a:b:c", "0:5:5", "7:-2:1", "nan:1:1"])
def test_bad_ratios(split_once, ratios):
    with pytest.raises(CurateError, match="must be train:val:test"):
        split_once.split(ratios)


def test_plantdoc_is_balanced_to_a_point(tmp_path, corpus):
    (dataset := Dataset(tmp_path / "dataset")).merge(corpus / "plantdoc")
    for options, shares in [
        ({}, {"train": 0.7, "val": 0.2, "test": 0.1}),
        ({"folds": 5}, dict.fromkeys(range(1, 6), 0.2)),
    ]:
        dataset.split(**options)
        assert_no_group_is_parted(dataset)
        images = [i for i in dataset.images() if i.status == "kept" and i.annotation in ("boxed", "empty")]
        totals = Counter(item.label for image in images for item in image.objects)
        for part, share in shares.items():
            members = [image for image in images if (image.split or image.fold) == part]
            counts = Counter(item.label for image in members for item in image.objects)
            assert len(members) / len(images) == pytest.approx(share, abs=0.005)
            assert all(abs(counts[name] - share * n) <= max(0.01 * n, 1) for name, n in totals.items() if n >= 50)


@pytest.mark.parametrize(("folder", "least"), [("", 1.0), ("raw/color", 0.97)], ids=["with the map", "without"])
def test_shots_of_one_leaf_share_a_part(tmp_path, corpus, folder, least):
    leaf_map = json.loads((corpus / "plantvillage-apple/leaf-map.json").read_text("utf-8"))
    (dataset := Dataset(tmp_path / "dataset")).merge(corpus / "plantvillage-apple" / folder)
    dataset.split()
    parts = defaultdict(list)
    for path, image in by_path(dataset).items():
        for leaf in leaf_map.get(path.rpartition("___")[2].lower().removesuffix(".jpg"), []):
            parts[leaf].append(image.split)
    together = [one == other for shots in parts.values() for one, other in combinations(shots, 2)]
    assert len(together) > 500
    assert np.mean(together) >= least


def test_a_held_out_source_is_all_of_test_and_its_copies_elsewhere_do_not_train(tmp_path):
    dataset = merged(tmp_path, field_files(range(18), LABELS, SIZE) | mirrored_copy("leak", 20), "home")
    dataset.merge(
        write(tmp_path / "away", field_files(range(20, 24), LABELS, SIZE) | field_files([30], ["apple/scab"]))
    )
    summary = dataset.split(test_source="away")
    assert [row["images"] for row in summary.table.values()] == [14, 4, 5]
    assert "In test alone, so no model can learn them: apple/scab" in summary.notes
    dataset.merge(write(tmp_path / "later", field_files(range(40, 49), LABELS, SIZE)))
    assert [row["images"] for row in dataset.split().table.values()] == [21, 6, 5]
    kept = [image for image in dataset.images() if image.status == "kept"]
    assert all((image.split == "test") == (image.origins[0].source == "away") for image in kept)
    with pytest.raises(CurateError, match=r"no source 'abroad'.*: home, away, later"):
        dataset.split(test_source="abroad")
    with pytest.raises(CurateError, match="no image is left to train on"):
        dataset.split(test_source=["home", "away", "later"])


@pytest.mark.parametrize("seed", range(3))
def test_scarce_field_photos_of_each_class_are_shared_out_in_their_own_right(seed):
    images, origins = {}, []
    for number in range(1260):
        field = number < 60
        item = Object(f"tomato/class_{number % 6}", (0, 0, 9, 9), provenance="source" if field else "auto")
        key = f"{number:04}"
        setting = "field" if field else "lab"
        images[key] = StoredImage(id=key, group=key, annotation="boxed", objects=[item], setting=setting)
        origins.append(Origin(source="one", path=key, image=key))
    assign(Contents(images, origins, [], [], [], Settings(), 0), SplitPlan(seed=seed))
    for label in range(6):
        splits = Counter(images[f"{number:04}"].split for number in range(label, 60, 6))
        assert splits == {"train": 7, "val": 2, "test": 1}
