"""What a pipeline file holds: a section for each command, or `steps` in an order of its own; and then trainings."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from leafcurate.detectors.config import ALL_FOLDS, TrainOptions
from leafcurate.detectors.run_record import check_is_model
from leafcurate.detectors.training.runs import check_run
from leafcurate.pipeline.steps import (
    Augment,
    Dedupe,
    Exclude,
    Export,
    Include,
    Label,
    Merge,
    Relabel,
    Split,
    Step,
    listed,
    path_from,
)
from leafcurate.schemas.errors import UsageError
from leafcurate.schemas.folders import check_is_free

STEPS: dict[str, type[Step]] = {
    step.__name__.lower(): step for step in (Merge, Dedupe, Relabel, Exclude, Include, Split, Label, Augment, Export)
}


class Training(TrainOptions, kw_only=True):
    model: str = ""  # may be left to `from`
    from_run: str | None = field(default=None, name="from")
    out: str
    data: str | None = None

    def options(self, folder: Path) -> TrainOptions:
        options = TrainOptions(**{name: getattr(self, name) for name in TrainOptions.__struct_fields__})
        if self.from_run:
            options.from_run = str(path_from(folder, self.from_run))
        return options

    def check_before(self, folder: Path, earlier_runs: list[Path]) -> None:
        """`earlier_runs` are those that the file will have trained by then."""
        if not self.model and not self.from_run:
            raise UsageError("each training needs a `model`, or a run to go on `from`")
        if self.from_run and path_from(folder, self.from_run) not in earlier_runs:
            check_is_model(path_from(folder, self.from_run))
        if self.model:
            check_run(path_from(folder, self.out), self)
        elif not self.resume:
            check_is_free(path_from(folder, self.out))


class PipelineFile(Struct, kw_only=True, forbid_unknown_fields=True):
    dataset: str
    merge: Merge | list[Merge] | None = None
    relabel: Relabel | list[Relabel] | None = None
    exclude: Exclude | list[Exclude] | None = None
    include: Include | list[Include] | None = None
    split: Split | None = None
    label: Label | None = None
    augment: Augment | None = None
    export: Export | list[Export] | None = None
    steps: list[str | dict[str, dict[str, Any] | None]] | None = None
    train: Training | list[Training] | None = None

    def trainings(self) -> list[Training]:
        return listed(self.train)

    def ordered_steps(self) -> list[Step]:
        sections = {name: listed(getattr(self, name, None)) for name in STEPS}
        if self.steps is None:
            sections["dedupe"] = [Dedupe()]
            sections["split"] = [self.split or Split()]
            return [step for steps in sections.values() for step in steps]
        for name, steps in sections.items():
            if steps:
                raise UsageError(f"`steps` gives the whole order, so `{name}` must be one of its entries")
        return [_parse_step(number, entry) for number, entry in enumerate(self.steps, 1)]

    def check(self, folder: Path) -> None:
        """A mistake in the last step should not cost the time of the others."""
        steps, trainings = self.ordered_steps(), self.trainings()
        for step in steps:
            step.check(folder)
        runs = [path_from(folder, training.out) for training in trainings]
        for number, training in enumerate(trainings):
            training.check_before(folder, runs[:number])
        outs = [step.out for step in steps if isinstance(step, Export)] + [training.out for training in trainings]
        if len({path_from(folder, out) for out in outs}) < len(outs):
            raise UsageError("two steps have the same `out`")
        _check_folds(steps, trainings)


def _parse_step(number: int, entry: str | dict[str, dict[str, Any] | None]) -> Step:
    named = {entry: None} if isinstance(entry, str) else entry
    if len(named) != 1:
        raise UsageError(f"step {number} must be one command with its keys, as in `- split: {{seed: 1}}`")
    [(name, keys)] = named.items()
    if name not in STEPS:
        raise UsageError(f"step {number} is `{name}`, and must be one of {', '.join(STEPS)}")
    try:
        return msgspec.convert(keys or {}, STEPS[name], strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"step {number} ({name}): {error}") from error


def _check_folds(steps: list[Step], trainings: list[Training]) -> None:
    folds = None
    for step in steps:
        if isinstance(step, Split) and (step.folds or step.ratios):
            folds = step.folds
        elif isinstance(step, Label) and folds:
            raise UsageError(
                "`label` needs a split by `ratios`: folds test every photo that its model could learn from"
            )
        elif isinstance(step, Export):
            _check_fold(step.fold, folds)
    for training in trainings:
        if not training.data:
            _check_fold(training.fold, folds)


def _check_fold(fold: int | str | None, folds: int | None) -> None:
    if folds and fold not in (ALL_FOLDS, *range(1, folds + 1)):
        raise UsageError(f"each export and training needs a `fold` from 1 to {folds}")
