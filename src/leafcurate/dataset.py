"""The Python face of a dataset: one method for each command, which imports only what that command needs."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leafcurate.curation.store import Revision, Store
from leafcurate.reporting.recording import record_export, relative_path, step_for
from leafcurate.schemas.folders import AnyPath
from leafcurate.schemas.records import Finding
from leafcurate.schemas.settings import DEFAULT_RECIPE
from leafcurate.schemas.steps import InputFile
from leafcurate.schemas.summary import Summary

if TYPE_CHECKING:
    import polars as pl

    from leafcurate.curation.audit.leaks import Audit
    from leafcurate.parallel.pool import Workers
    from leafcurate.reporting.contact_sheet import ContactSheet
    from leafcurate.reporting.listing import ListedImage
    from leafcurate.reporting.stats.command import Stats


class Dataset:
    """A dataset folder. The first `merge` creates it. Each change is a revision, which `undo` reverses.

    `stats` and `show` also take an export, or anything else that `merge` reads, as the path.
    """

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

    def _recording(
        self, verb: str, options: dict[str, Any], sources: Sequence[Path] = (), **files: Sequence[Path | None]
    ) -> Store:
        """A store that notes this call in the revision that it makes."""
        return Store(self.path, step_for(self.path, verb, options, sources, files))

    def merge(
        self,
        *sources: AnyPath,
        name: str | None = None,
        format: str | None = None,
        encoding: str | None = None,
        crop: str | None = None,
        label_map: AnyPath | None = None,
        only: str | Sequence[str] = (),
        taxonomy: AnyPath | None = None,
        setting: str | None = None,
        boxes: str | None = None,
        sensors: AnyPath | Sequence[AnyPath] = (),
        model_inputs: str | Sequence[str] = (),
        strict: bool = False,
        as_is: bool = False,
        credit: str | None = None,
        licence: str | None = None,
    ) -> Summary:
        """Add folders or archives. A source that is already there brings in only its changes."""
        from leafcurate.curation.merge.command import MergeOptions, merge

        stated: dict[str, Any] = {
            "name": name,
            "format": format,
            "encoding": encoding,
            "crop": crop,
            "only": _listed(only),
            "setting": setting,
            "boxes": boxes,
            "model_inputs": _listed(model_inputs),
            "strict": strict,
            "as_is": as_is,
            "credit": credit,
            "licence": licence,
        }
        options = MergeOptions(
            **stated,
            label_map=_path_or_none(label_map),
            taxonomy=_path_or_none(taxonomy),
            sensors=list(map(Path, _listed(sensors))),
            workers=self._pool(),
        )
        locations = list(map(Path, sources))
        store = self._recording(
            "merge", stated, locations, map=[options.label_map], taxonomy=[options.taxonomy], sensors=options.sensors
        )
        return merge(store, locations, options)

    def dedupe(self) -> Summary:
        """Mark copies as duplicates of their best original, and group other shots of one subject."""
        from leafcurate.curation.dedupe.command import dedupe

        return dedupe(self._recording("dedupe", {}), self._pool())

    def exclude(self, where: str | None = None, *, cap: int | None = None) -> Summary:
        """Leave out the images that meet the condition, or with `cap`, all but that many of each class."""
        from leafcurate.curation.edit.exclusion import exclude

        return exclude(self._recording("exclude", {"where": where, "cap": cap}), where, cap, self._pool())

    def include(self, where: str) -> Summary:
        """Bring back the excluded images that meet the condition."""
        from leafcurate.curation.edit.exclusion import include

        return include(self._recording("include", {"where": where}), where)

    def relabel(self, label_map: AnyPath) -> Summary:
        """Rename, merge or drop classes as the file says."""
        from leafcurate.curation.edit.relabel import relabel

        return relabel(self._recording("relabel", {}, map=[Path(label_map)]), Path(label_map))

    def suggest_labels(self) -> str:
        """The text of a map for `relabel`, from near names and from the labels that copies of one photo carry."""
        from leafcurate.curation.edit.suggestions import suggest

        return suggest(self._store)

    def split(
        self,
        ratios: str | Sequence[float] | None = None,
        *,
        folds: int | None = None,
        seed: int | None = None,
        group_by: str | Sequence[str] = (),
        keep_test: bool = False,
        test_source: str | Sequence[str] = (),
        fresh: bool = False,
    ) -> Summary:
        """Assign whole groups to splits, 7:2:1 by default. With the same settings as before, places only newcomers."""
        from leafcurate.curation.split.command import split

        fields, test_sources = _listed(group_by), _listed(test_source)
        options = {
            "ratios": ratios if ratios is None or isinstance(ratios, str) else list(ratios),
            "folds": folds,
            "seed": seed,
            "group_by": fields,
            "keep_test": keep_test,
            "test_source": test_sources,
            "fresh": fresh,
        }
        store = self._recording("split", options)
        return split(store, ratios, folds, seed, fields, keep_test, fresh, self._pool(), test_sources=test_sources)

    def label(self, *, run: AnyPath | None = None, minutes: float | None = None) -> Summary:
        """Box the field photos that have only a class, with `run` or a detector trained for `minutes` on drawn boxes.

        Doubtful photos wait for review. Calling it again replaces the boxes that nobody has reviewed.
        """
        from leafcurate.detectors.labelling.command import label

        step = step_for(self.path, "label", {"minutes": minutes})
        if run:  # by its place: a copy of its weights would not say what they have seen
            step.files.append(InputFile("run", relative_path(Path(run), self.path)))
        return label(Store(self.path, step), _path_or_none(run), minutes)

    def augment(self, recipe: AnyPath = DEFAULT_RECIPE, *, seed: int | None = None, balance: bool = False) -> Summary:
        """Save the recipe that `export` and `train` apply: `field`, `tomato`, `apricot`, a YAML file, or `none`."""
        from leafcurate.augment.recipe import BUILT_IN
        from leafcurate.curation.examples.augment import NO_RECIPE, augment

        options = {"seed": seed, "balance": balance}
        if recipe in (*BUILT_IN, NO_RECIPE):
            store = self._recording("augment", {"recipe": recipe} | options)
        else:
            store = self._recording("augment", options, recipe=[Path(recipe)])
        return augment(store, recipe if isinstance(recipe, str) else Path(recipe), seed, balance, self._pool())

    def export(
        self,
        out: AnyPath,
        format: str = "yolo",
        *,
        fold: int | None = None,
        stage_classes: bool = False,
        max_side: int | None = None,
        tile: int | None = None,
        mix: Mapping[str, float] | Sequence[str] | str | None = None,
        overwrite: bool = False,
    ) -> Summary:
        """Write a trainer's format into a new folder, or over an earlier export."""
        from leafcurate.curation.export.command import export

        summary = export(
            self._store,
            Path(out),
            format,
            fold,
            stage_classes,
            max_side,
            self._pool(),
            tile=tile,
            mix=mix,
            overwrite=overwrite,
        )
        options = {
            "format": format,
            "fold": fold,
            "stage_classes": stage_classes,
            "max_side": max_side,
            "tile": tile,
            "mix": mix,
        }
        record_export(self.path, self._store.head(), Path(out), options)
        return summary

    def stats(
        self, where: str | None = None, *, fold: int | None = None, out: AnyPath | None = None, by: str | None = None
    ) -> "Stats":
        """Count what an export would hold, and diagnose each source. `out` is a .csv, .xlsx, .md or .tex file."""
        from leafcurate.reporting.stats.command import stats

        return stats(self.path, where, fold, _path_or_none(out), by, self._pool())

    def show(
        self, where: str | None = None, *, out: AnyPath | None = None, limit: int = 48, seed: int | None = None
    ) -> "ContactSheet":
        """A contact sheet of images drawn from each class in turn. `out` is a .jpg, .png or .html file."""
        from leafcurate.reporting.contact_sheet import show

        return show(self.path, where, _path_or_none(out), limit, seed or 0, self._pool())

    def report(self, out: AnyPath | None = None) -> Summary:
        """Describe the dataset in one self-contained HTML page, beside a pipeline file that rebuilds it."""
        from leafcurate.reporting.report import report

        return report(self._store, _path_or_none(out), self._pool())

    def images(self, where: str | None = None) -> "list[ListedImage]":
        """Every image that meets the condition, whatever its status, in the order of its first origin."""
        from leafcurate.reporting.listing import list_images

        return list_images(self._store.read(), where)

    def objects(self, where: str | None = None) -> "pl.DataFrame":
        """The table that `where` searches: a row for each object, or one for an image that has none."""
        from leafcurate.reporting.listing import list_objects

        return list_objects(self._store.read(), where)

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

    if isinstance(data, Dataset):
        workers, ray = workers or data.workers, ray or data.ray
    pool = Dataset(data, workers=workers, ray=ray)._pool()
    if html:
        from leafcurate.reporting.report import write_report

        return write_report(Path(data), Path(html), pool).audit
    with audited(Path(data), pool) as found:
        return found.audit


def _listed(one_or_more: Any) -> list[Any]:
    return [one_or_more] if isinstance(one_or_more, str | PathLike) else list(one_or_more)


def _path_or_none(path: AnyPath | None) -> Path | None:
    return Path(path) if path else None
