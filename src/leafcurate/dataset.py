"""The Python face of a dataset: one method for each command, which imports only what that command needs."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from leafcurate.curation.store import Revision, Store
from leafcurate.schemas.folders import AnyPath
from leafcurate.schemas.records import Annotation, Finding, Image, Object, Setting, Split, Status
from leafcurate.schemas.summary import Summary

if TYPE_CHECKING:
    from leafcurate.curation.audit.leaks import Audit
    from leafcurate.parallel.pool import Workers


class ListedOrigin(Struct):
    source: str
    path: str
    split: Split | None  # the split that it had in its source


class ListedImage(Struct, kw_only=True):
    id: str
    origins: list[ListedOrigin]
    file: str | None  # relative to the dataset
    width: int | None
    height: int | None
    captured: str | None
    setting: Setting
    status: Status
    reason: str | None
    duplicate_of: str | None
    group: str
    keys: dict[str, str]
    sensors: dict[str, float]
    split: Split | None
    fold: int | None
    val_fold: int | None
    annotation: Annotation
    image_label: str | None
    objects: list[Object]


class Dataset:
    """A dataset folder. The first `merge` creates it. Each change is a revision, which `undo` reverses."""

    def __init__(self, path: AnyPath, *, workers: int | None = None, ray: str | None = None) -> None:
        self.path, self.workers, self.ray = Path(path), workers, ray
        self._store = Store(self.path)

    def __repr__(self) -> str:
        return f"Dataset({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    def _pool(self) -> "Workers":
        from leafcurate.parallel.pool import choose_workers

        return choose_workers(self.workers, self.ray)

    def merge(
        self,
        *sources: AnyPath,
        format: str | None = None,
        crop: str | None = None,
        label_map: AnyPath | None = None,
        only: str | Sequence[str] = (),
        taxonomy: AnyPath | None = None,
        sensors: AnyPath | Sequence[AnyPath] = (),
        strict: bool = False,
        credit: str | None = None,
        licence: str | None = None,
        name: str | None = None,
        encoding: str | None = None,
        setting: str | None = None,
        boxes: str | None = None,
        as_is: bool = False,
        model_inputs: str | Sequence[str] = (),
    ) -> Summary:
        """Add folders or archives. A source that is already there brings in only its changes."""
        from leafcurate.curation.merge.command import MergeOptions, merge

        options = MergeOptions(
            format=format,
            crop=crop,
            label_map=Path(label_map) if label_map else None,
            only=[only] if isinstance(only, str) else only,
            taxonomy=Path(taxonomy) if taxonomy else None,
            sensors=[Path(sensors)] if isinstance(sensors, str | PathLike) else list(map(Path, sensors)),
            strict=strict,
            credit=credit,
            licence=licence,
            name=name,
            encoding=encoding,
            setting=setting,
            boxes=boxes,
            as_is=as_is,
            model_inputs=[model_inputs] if isinstance(model_inputs, str) else model_inputs,
            workers=self._pool(),
        )
        return merge(self._store, list(map(Path, sources)), options)

    def dedupe(self) -> Summary:
        """Mark copies as duplicates of their best original, and group other shots of one subject."""
        from leafcurate.curation.dedupe.command import dedupe

        return dedupe(self._store, self._pool())

    def split(
        self,
        ratios: str | Sequence[float] | None = None,
        *,
        folds: int | None = None,
        seed: int | None = None,
        group_by: str | Sequence[str] = (),
        keep_test: bool = False,
        fresh: bool = False,
    ) -> Summary:
        """Deal whole groups into parts, 7:2:1 by default. With the same settings as before, places only newcomers."""
        from leafcurate.curation.split.command import split

        fields = [group_by] if isinstance(group_by, str) else group_by
        return split(self._store, ratios, folds, seed, fields, keep_test, fresh, self._pool())

    def augment(self, recipe: AnyPath, *, seed: int | None = None, balance: bool = False) -> Summary:
        """Save the recipe that `export` and `train` apply: `tomato`, `apricot`, a YAML file, or `none`."""
        from leafcurate.curation.examples.augment import augment

        return augment(self._store, recipe if isinstance(recipe, str) else Path(recipe), seed, balance, self._pool())

    def export(
        self,
        out: AnyPath,
        format: str = "yolo",
        *,
        fold: int | None = None,
        stage_classes: bool = False,
        max_side: int | None = None,
    ) -> Summary:
        """Write `yolo`, `coco`, `voc` or `labelme` into a new folder, or over an earlier export."""
        from leafcurate.curation.export.command import export

        return export(self._store, Path(out), format, fold, stage_classes, max_side, self._pool())

    def report(self, out: AnyPath | None = None) -> Summary:
        """Write one self-contained HTML page: sources, what was dropped, the split, the leak check and samples."""
        page = Path(out or f"{self.path.resolve().name}-report.html")
        self._store.head()
        found = audit(self, html=page)
        return Summary(title=f"Wrote {page}", notes=[f"Leak check: {found.verdict}"])

    def images(self) -> list[ListedImage]:
        """Every image, whatever its status, in the order of its first origin."""
        from leafcurate.curation.examples.splits import sensors_of

        contents = self._store.read()
        shared = [name for name in ListedImage.__struct_fields__ if name in Image.__struct_fields__]
        return [
            ListedImage(
                **{name: getattr(contents.images[image_id], name) for name in shared},
                origins=[ListedOrigin(origin.source, origin.path, origin.split) for origin in origins],
                keys={key.name: key.value for origin in origins for key in origin.keys},
                sensors={reading.name: reading.value for reading in sensors_of(origins)},
            )
            for image_id, origins in contents.origins_by_image().items()
        ]

    def findings(self) -> list[Finding]:
        """What was wrong or doubtful in the input, and what was done about it."""
        return self._store.read().findings

    def log(self) -> list[Revision]:
        """The revisions, newest first."""
        return [self._store.revision(number) for number in range(self._store.head().number, 0, -1)]

    def undo(self) -> Summary:
        """Reverse the last change still in force, as a new revision. Repeat it to go further back."""
        undone = self._store.undo()
        return Summary(
            title=f"Undid revision {undone.number} of {self.path}: {undone.command}",
            next_command=["curate", "log", str(self.path)],
        )


def audit(data: AnyPath, *, html: AnyPath | None = None, workers: int | None = None, ray: str | None = None) -> "Audit":
    """Check a dataset, an export, or anything that `merge` reads. `html` also writes the page of `report`."""
    from leafcurate.curation.audit.command import audited
    from leafcurate.parallel.pool import choose_workers

    opened = data if isinstance(data, Dataset) else Dataset(data)
    pool = choose_workers(workers or opened.workers, ray or opened.ray)
    if html:
        from leafcurate.reporting.pages import check_page_name
        from leafcurate.reporting.report import write_report

        check_page_name(Path(html))
    with audited(opened.path, pool) as found:
        if html:
            write_report(Path(html), opened.path, found.store, found.contents, found.files, found.audit)
    return found.audit
