"""Random sequences of commands, checked after each against a small model of the rules.

LEAFCURATE_SEQUENCES=300 runs that many, in place of the usual few.
"""

import copy
import json
import os
import random
from collections import defaultdict
from functools import cache
from itertools import count
from typing import NamedTuple

import pytest
from PIL import ExifTags, Image, ImageOps
from support import encoded, labelme, manifest, picture, shape, write

from leafcurate import CurateError, Dataset, audit
from leafcurate.curation.store import Store

SIZE = (200, 160)
PHOTOS = 8
LABELS = ("tomato/late_blight", "tomato/early_blight")
BOXES = ((20, 20, 100, 90), (110, 60, 190, 150), (30, 80, 90, 150))
VARIANTS = ("original", "recompressed", "mirrored", "revisited")  # the last is another exposure, a day later


@cache
def photo_file(photo, variant):
    pixels = picture(100 + photo, SIZE)
    pixels = ImageOps.mirror(pixels) if variant == "mirrored" else pixels
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = (
        f"2024:05:0{1 + (variant == 'revisited')} {photo:02}:00:00"
    )
    return encoded(pixels, exif=exif, quality=85 if variant == "recompressed" else 95)


def turned(objects, variant):
    """Between the photo's own frame and a variant's, either way."""
    if variant != "mirrored":
        return frozenset(objects)
    return frozenset((label, (SIZE[0] - x2, y1, SIZE[0] - x1, y2)) for label, (x1, y1, x2, y2) in objects)


def listed(objects, variant):
    """Boxes lie on a grid of 10 pixels, so rounding undoes an alignment's error."""
    return turned(((item.label, tuple(round(value, -1) for value in item.box)) for item in objects), variant)


class File(NamedTuple):
    """What one file of one source says."""

    photo: int
    variant: str
    objects: frozenset
    merged_at: int = 0
    upstream: frozenset = frozenset()  # for a file of an export
    corrected: bool = False

    @property
    def exposure(self):
        return self.photo, self.variant == "revisited"


class Model:
    def __init__(self):
        self.files = {}  # by source and path
        self.excluded_sources = set()

    def in_use(self, places):
        return {place: self.files[place] for place in places if place[0] not in self.excluded_sources}

    def with_a_say(self, places):
        files, silent = self.in_use(places), set()
        for place, file in files.items():
            for earlier in file.upstream & files.keys():
                if not file.corrected:
                    silent.add(place)
                elif files[earlier].merged_at <= file.merged_at:
                    silent.add(earlier)
        return [file for place, file in files.items() if place not in silent]


def disagree(files):
    """Every file has one class, or none."""
    return len({frozenset(label for label, _ in file.objects) for file in files}) > 1


class Session:
    def __init__(self, root, seed):
        self.root, self.random = root, random.Random(seed)
        self.dataset, self.model, self.earlier_models = Dataset(root / "dataset", workers=1), Model(), []
        self.folders, self.clock = {}, count(1)

    def change(self, command, update=None):
        """Run a command. The model keeps a state to go back to whenever the dataset does."""
        before = copy.deepcopy(self.model)
        if "unchanged" not in command().title:
            self.earlier_models.append(before)
        if update:
            update()

    def annotation(self, photo, mistakes=0.15):
        label = LABELS[(photo + (self.random.random() < mistakes)) % 2]
        boxes = self.random.sample(BOXES, self.random.choice((1, 1, 2)))
        return frozenset() if self.random.random() < mistakes else frozenset((label, box) for box in boxes)

    def save(self, name):
        for path, file in self.folders[name].items():
            shapes = [shape(label, (box[:2], box[2:])) for label, box in sorted(turned(file.objects, file.variant))]
            labels = labelme(*shapes, image=path, size=SIZE)
            write(self.root / name, {path: photo_file(file.photo, file.variant), path.replace(".jpg", ".json"): labels})

    def merge_folder(self, name, files):
        def update():
            now = next(self.clock)
            for path, file in files.items():
                before = self.model.files.get((name, path))
                if not before or before.objects != file.objects:
                    self.model.files[name, path] = file._replace(merged_at=now)

        self.change(lambda: self.dataset.merge(self.root / name, boxes="leaf"), update)

    def merge(self, photos=4):
        name, files = f"{self.random.choice('az')}{next(self.clock)}", {}
        for photo in self.random.sample(range(PHOTOS), photos):
            objects = self.annotation(photo, mistakes=0.15 if files else 0)
            files[f"p{photo}.jpg"] = File(photo, self.random.choice(VARIANTS), objects)
        self.folders[name] = files
        self.save(name)
        self.merge_folder(name, files)

    def edit_source(self):
        name = self.random.choice(sorted(self.folders))
        path = self.random.choice(list(self.folders[name])[1:])  # the first keeps a box, or the source is held back
        file = self.folders[name][path]
        self.folders[name][path] = file._replace(objects=self.annotation(file.photo, mistakes=0.3))
        self.save(name)
        self.merge_folder(name, self.folders[name])

    def rename_source(self):
        old, new = self.random.choice(sorted(self.folders)), f"{self.random.choice('az')}{next(self.clock)}"
        (self.root / old).rename(self.root / new)
        self.folders[new] = self.folders.pop(old)

    def merge_again(self):
        name = self.random.choice(sorted(self.folders))
        self.merge_folder(name, self.folders[name])

    def dedupe(self):
        self.change(self.dataset.dedupe)
        groups = defaultdict(set)
        for image in self.dataset.images():
            groups[self.model.files[image.origins[0].source, image.origins[0].path].photo].add(image.group)
        assert all(len(own) == 1 for own in groups.values()), "two shots of one scene are not grouped"

    def split(self):
        try:
            self.change(lambda: self.dataset.split(seed=self.random.randrange(2)))
        except CurateError as error:
            assert "too few" in str(error) or "no images" in str(error)
            return False
        return True

    def exclude_source(self):
        name = self.random.choice(sorted({source for source, _ in self.model.files}))
        command = self.dataset.include if name in self.model.excluded_sources else self.dataset.exclude
        self.change(lambda: command(f"source = '{name}'"))
        self.model.excluded_sources ^= {name}

    def undo(self):
        if len(self.earlier_models) > 1:
            self.dataset.undo()
            self.model = self.earlier_models.pop()

    def export(self):
        """It may ask for a split first, but whatever it writes must not leak."""
        out = self.root / f"{self.random.choice('az')}{next(self.clock)}"
        try:
            self.dataset.export(out, "labelme")
        except CurateError:
            if not self.split() or not any(image.split == "train" for image in self.trainable()):
                return None
            self.dataset.export(out, "labelme")
        splits, exported = defaultdict(set), manifest(out)["images"]
        for image in exported:
            splits[self.file_of(image["origins"][0]).photo].add(image["split"])
        assert sorted(image["id"] for image in exported) == sorted(image.id for image in self.trainable())
        assert all(len(own) == 1 for own in splits.values())
        assert not audit(out, workers=1).leakage
        return out

    def correct_export(self):
        out = self.export()
        if out is None:
            return
        images, files = {image.id: image for image in self.trainable()}, {}
        for image in manifest(out)["images"]:
            own = images[image["id"]].origins[0]
            photo, variant = self.model.files[own.source, own.path][:2]
            upstream = frozenset((place["source"], place["path"]) for place in image["origins"])
            files[image["path"]] = File(photo, variant, listed(images[image["id"]].objects, variant), 0, upstream)
        path = self.random.choice(sorted(files))
        objects = self.annotation(files[path].photo, mistakes=0.4)
        files[path] = files[path]._replace(objects=objects, corrected=objects != files[path].objects)
        if not any(file.objects for file in files.values()):
            return
        [labels] = out.rglob(f"{os.path.basename(path).removesuffix('.jpg')}.json")  # noqa: PTH119
        shapes = [shape(label, (box[:2], box[2:])) for label, box in turned(objects, files[path].variant)]
        labels.write_text(json.dumps(json.loads(labels.read_text("utf-8")) | {"shapes": shapes}))
        self.merge_folder(out.name, files)

    def trainable(self):
        images = self.dataset.images()
        return [image for image in images if image.status == "kept" and image.annotation in ("boxed", "empty")]

    def file_of(self, place):
        return self.model.files[place["source"], place["path"]]

    def check(self):
        contents, files = Store(self.dataset.path).read(), self.model.files
        stored = {(origin.source, origin.path): origin for origin in contents.origins}
        assert stored.keys() == files.keys()
        copies = defaultdict(list)
        for place, origin in stored.items():
            assert listed(origin.objects, files[place].variant) == files[place].objects, "an annotation was lost"
            image = contents.images[origin.image]
            assert image.in_use or not self.model.in_use([place]), "a photo vanished"
            if image.in_use:
                copies[image.duplicate_of or image.id].append(place)
        named = {(finding.source, finding.path) for finding in contents.findings if "conflict" in finding.kind}
        for image_id, places in copies.items():
            image, says = contents.images[image_id], self.model.with_a_say(places)
            assert image.status == "kept"
            assert len({files[place].exposure for place in places}) == 1, "a photo is the duplicate of another"
            if image.annotation == "conflict":
                assert named & set(places)
                assert len({file.objects for file in says}) > 1, "copies that agree are held back"
                continue
            assert not disagree(says), "a conflict was decided silently"
            variant = next(files[place].variant for place in places if stored[place].image == image_id)
            best = max((len(file.objects), file.merged_at) for file in says)
            assert listed(image.objects, variant) in [f.objects for f in says if (len(f.objects), f.merged_at) == best]


STEPS = {
    Session.merge: 2,
    Session.edit_source: 3,
    Session.rename_source: 2,
    Session.merge_again: 1,
    Session.dedupe: 2,
    Session.split: 1,
    Session.exclude_source: 1,
    Session.export: 1,
    Session.correct_export: 2,
    Session.undo: 2,
}


@pytest.mark.parametrize("seed", range(int(os.environ.get("LEAFCURATE_SEQUENCES", "3"))))
def test_no_sequence_of_commands_loses_a_photo_or_an_annotation_or_leaks(tmp_path, seed):
    session = Session(tmp_path, seed)
    session.merge(photos=7)
    session.merge()
    for step in [*session.random.choices(list(STEPS), list(STEPS.values()), k=12), Session.export]:
        print(step.__name__)
        step(session)
        session.check()
