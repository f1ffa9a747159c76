"""The steps of a pipeline file. Each has the keys of its command, and calls the `Dataset` method of its name."""

from functools import partial
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from msgspec import Struct

from leafcurate.augment.recipe import BUILT_IN, load_recipe
from leafcurate.converters.source import check_sources_exist
from leafcurate.curation.examples.augment import NO_RECIPE
from leafcurate.curation.examples.mix import parse_mix
from leafcurate.curation.export.layouts import check_format
from leafcurate.dataset import Dataset
from leafcurate.detectors import require_training
from leafcurate.detectors.labelling.command import check_options
from leafcurate.detectors.run_record import check_is_model
from leafcurate.parallel.executors import in_separate_process
from leafcurate.schemas.errors import FileError, UsageError
from leafcurate.schemas.settings import DEFAULT_RECIPE, split_plan
from leafcurate.schemas.summary import Summary

T = TypeVar("T")


def listed(one_or_more: T | list[T] | None) -> list[T]:
    if one_or_more is None:
        return []
    return one_or_more if isinstance(one_or_more, list) else [one_or_more]


def path_from(folder: Path, path: str) -> Path:
    """A path as a pipeline file in that folder means it."""
    return folder / Path(path).expanduser()


class Step(Struct, kw_only=True, forbid_unknown_fields=True):
    """A key that the file leaves out is None, and its default is then the method's."""

    input_files: ClassVar[tuple[str, ...]] = ()  # the keys that name a file to read, or a list of such files

    def check(self, folder: Path) -> None:
        """Raise for a mistake that shows without running anything."""
        for key in self.input_files:
            for name in listed(getattr(self, key)):
                if not path_from(folder, name).is_file():
                    raise FileError(path_from(folder, name), "no such file")

    def keywords(self, folder: Path) -> dict[str, Any]:
        stated = {key: getattr(self, key) for key in self.__struct_fields__ if getattr(self, key) is not None}
        for key in stated.keys() & self.input_files:
            if isinstance(stated[key], list):
                stated[key] = [path_from(folder, name) for name in stated[key]]
            else:
                stated[key] = path_from(folder, stated[key])
        return stated

    def run(self, dataset: Dataset, folder: Path) -> Summary:
        method = getattr(dataset, type(self).__name__.lower())
        return method(**self.keywords(folder))


class Merge(Step, kw_only=True, rename={"label_map": "map"}):
    input_files = ("label_map", "taxonomy", "sensors")

    sources: list[str]
    name: str | None = None
    format: str | None = None
    encoding: str | None = None
    crop: str | None = None
    setting: str | None = None
    boxes: str | None = None
    label_map: str | None = None
    only: str | list[str] | None = None
    taxonomy: str | None = None
    sensors: str | list[str] | None = None
    model_inputs: str | list[str] | None = None
    strict: bool | None = None
    as_is: bool | None = None
    credit: str | None = None
    licence: str | None = None

    def check(self, folder: Path) -> None:
        check_sources_exist(path_from(folder, source) for source in self.sources)
        super().check(folder)

    def run(self, dataset: Dataset, folder: Path) -> Summary:
        keywords = self.keywords(folder)
        sources = [path_from(folder, source) for source in keywords.pop("sources")]
        return dataset.merge(*sources, **keywords)


class Dedupe(Step):
    pass


class Relabel(Step, kw_only=True, rename={"label_map": "map"}):
    input_files = ("label_map",)

    label_map: str


class Exclude(Step, kw_only=True):
    where: str | None = None
    cap: int | None = None

    def check(self, folder: Path) -> None:
        if self.where is None and self.cap is None:
            raise UsageError("`exclude` needs `where`, `cap` or both")
        if self.where is not None:
            _check_condition(self.where)


class Include(Step, kw_only=True):
    where: str

    def check(self, folder: Path) -> None:
        _check_condition(self.where)


def _check_condition(where: str) -> None:
    """Its syntax alone: which columns there are is known only after the merge."""
    from leafcurate.curation.resolve.selection import columns_named

    columns_named(where)


class Split(Step, kw_only=True):
    ratios: str | list[float] | None = None
    folds: int | None = None
    seed: int | None = None
    group_by: str | list[str] | None = None
    keep_test: bool | None = None
    test_source: str | list[str] | None = None
    fresh: bool | None = None

    def check(self, folder: Path) -> None:
        split_plan(self.ratios, self.folds, self.seed, listed(self.group_by), bool(self.keep_test), None)


class Label(Step, kw_only=True, rename={"run_folder": "run"}):
    run_folder: str | None = None
    minutes: float | None = None

    def check(self, folder: Path) -> None:
        run = self._run_in(folder)
        check_options(run, self.minutes)
        if run:
            check_is_model(run)
        else:
            require_training()

    def run(self, dataset: Dataset, folder: Path) -> Summary:
        """In a process of its own, as importing Ultralytics patches Pillow for the steps that follow."""
        label = partial(dataset.label, run=self._run_in(folder), minutes=self.minutes)
        return in_separate_process(label, f"the process that labels {dataset.path} died (out of memory?)")

    def _run_in(self, folder: Path) -> Path | None:
        return path_from(folder, self.run_folder) if self.run_folder else None


class Augment(Step, kw_only=True):
    recipe: str = DEFAULT_RECIPE
    seed: int | None = None
    balance: bool | None = None

    def check(self, folder: Path) -> None:
        if self.recipe != NO_RECIPE:
            load_recipe(self.keywords(folder)["recipe"])

    def keywords(self, folder: Path) -> dict[str, Any]:
        keywords = super().keywords(folder)
        if self.recipe not in (*BUILT_IN, NO_RECIPE):
            keywords["recipe"] = path_from(folder, self.recipe)
        return keywords


class Export(Step, kw_only=True):
    out: str
    format: str | None = None
    fold: int | None = None
    stage_classes: bool | None = None
    max_side: int | None = None
    tile: int | None = None
    mix: dict[str, float] | list[str] | str | None = None
    overwrite: bool | None = None

    def check(self, folder: Path) -> None:
        if self.format is not None:
            check_format(self.format)
        parse_mix(self.mix)

    def keywords(self, folder: Path) -> dict[str, Any]:
        return super().keywords(folder) | {"out": path_from(folder, self.out)}
