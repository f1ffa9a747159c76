"""The train, val and test images of a dataset, as export and training see them."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from leafcurate.curation.dedupe.command import uncompared
from leafcurate.curation.resolve.groups import tree_or_plot
from leafcurate.curation.store import Contents, Store
from leafcurate.files.images import Pixels, StoredFile
from leafcurate.files.shell import command_line
from leafcurate.schemas.errors import CurateError, UsageError
from leafcurate.schemas.records import SPLITS, Image, Object, Origin, Place, Reading, Setting, Split


class Example(Struct, gc=False):
    id: str
    file: str
    size: tuple[int, int]
    plain: bool
    objects: list[Object]
    sensors: list[Reading]
    setting: Setting = "field"
    source: str = ""

    @property
    def domain(self) -> Setting:
        """Its side of the mix. A photo that was boxed automatically is no scarce field photo, whatever its ground."""
        return "lab" if any(item.provenance == "auto" for item in self.objects) else self.setting

    def pixels(self, max_side: int | None) -> Pixels:
        return StoredFile(self.file, self.size, self.plain).decode(max_side, fit=True)

    def rough_pixels(self, least_side: int) -> Pixels:
        return StoredFile(self.file, self.size, self.plain).decode(least_side)


class Context(Struct, gc=False):
    """Where a photo is from, and what it shows beside its labels."""

    place: Place
    group: str
    ids: list[str]  # its own, and those that it had in the datasets that exported it
    plant: tuple[str, str] | None  # plot and tree
    captured: str | None


Splits = dict[Split, list[Example]]


def contexts_of(contents: Contents) -> dict[str, Context]:
    return {
        image_id: Context(
            place=_first_place(origins),
            group=contents.images[image_id].group,
            ids=sorted({image_id, *(origin.upstream_id for origin in origins if origin.upstream_id)}),
            plant=next(filter(None, map(tree_or_plot, origins)), None),
            captured=contents.images[image_id].captured,
        )
        for image_id, origins in contents.origins_by_image().items()
    }


def _first_place(origins: list[Origin]) -> Place:
    """Where the photo first came from, through any export."""
    return (origins[0].upstream or [origins[0].place])[0]


def sensors_of(origins: list[Origin]) -> list[Reading]:
    return list({reading.name: reading for origin in origins for reading in origin.sensors}.values())


def example_of(root: Path, image: Image, origins: list[Origin]) -> Example:
    file, source = f"{root}/{image.file}", _first_place(origins).source
    return Example(image.id, file, image.size, image.plain, image.objects, sensors_of(origins), image.setting, source)


def check_fold(root: Path, contents: Contents, fold: int | None) -> None:
    folds = contents.settings.split.folds if contents.settings.split else None
    if fold is not None and not 1 <= fold <= (folds or 0):
        raise UsageError(f"{root} has no fold {fold}: it has {folds or 'no'} folds")


def check_split(store: Store, contents: Contents, fold: int | None) -> None:
    """Refuse a wrong fold, and a split that later changes have outdated."""
    plan = contents.settings.split
    check_fold(store.root, contents, fold)
    if fold is None and plan and plan.folds:
        raise UsageError(f"{store.root} is split into {plan.folds} folds: choose one with --fold")
    if plan:
        unplaced = {image.id for image in contents.images.values() if image.in_use and not image.split_name}
        unchecked = {image_id for image_id in uncompared(contents) if contents.images[image_id].in_use}
        newcomers = unplaced | unchecked
        if newcomers:
            raise CurateError(
                f"{len(newcomers)} images came after the split, and may be copies of held-out ones. "
                f"`{command_line('curate', 'split', store.root)}` checks and places them, "
                "and leaves the others where they are"
            )


def splits_of(store: Store, contents: Contents, fold: int | None) -> Splits:
    """With no split, every image is in train."""
    check_split(store, contents, fold)
    origins, root = contents.origins_by_image(), store.root.resolve()
    splits: Splits = {split: [] for split in SPLITS}
    for _, image in sorted(contents.images.items()):
        if image.trainable:
            splits[split_of(image, fold)].append(example_of(root, image, origins[image.id]))
    if not any(splits.values()):
        raise CurateError(f"{store.root} has no boxed or confirmed-empty image; `curate list --findings` may say why")
    return splits


def split_of(image: Image, fold: int | None) -> Split:
    if fold is None:
        return image.split or "train"
    if image.fold == fold:
        return "test"
    return "val" if image.val_fold == fold else "train"


def labels_of(splits: Splits) -> list[str]:
    return sorted({item.label for examples in splits.values() for example in examples for item in example.objects})


def with_stage_as_class(item: Object) -> Object:
    return replace(item, label=f"{item.label}_{item.stage}") if item.stage else item
