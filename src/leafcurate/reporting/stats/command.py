"""`stats`: count a selection, and diagnose its sources."""

from collections import Counter, defaultdict
from pathlib import Path

from leafcurate.curation.dedupe.command import uncompared
from leafcurate.curation.resolve.fates import Fate, fates_of
from leafcurate.parallel.pool import Workers
from leafcurate.reporting.photos import Selection, open_selection
from leafcurate.reporting.stats.counts import UNPLACED, Counts, Tally, Totals
from leafcurate.reporting.stats.diagnosis import diagnose
from leafcurate.reporting.stats.table_files import check_table_file, write_tables
from leafcurate.reporting.stats.tables import CountTable, check_table_name, tables_of
from leafcurate.schemas.folders import AnyPath


class Stats(Counts, kw_only=True):
    """The fields of `stats --json`. In a notebook it displays its tables."""

    @property
    def title(self) -> str:
        images, boxes = sum(self.totals.images.values()), sum(self.totals.boxes.values())
        subject = [self.data]
        if self.revision:
            subject.append(f"revision {self.revision}")
        if self.fold:
            subject.append(f"fold {self.fold}")
        if self.where:
            subject.append(f"where {self.where}")
        return f"{', '.join(subject)}: {images:,} images, {boxes:,} boxes, {len(self.classes):,} classes"

    def tables(self, by: str | None = None) -> dict[str, CountTable]:
        return tables_of(self, by)

    def save(self, out: AnyPath, by: str | None = None) -> None:
        """As .csv, .xlsx, .md or .tex."""
        write_tables(Path(out), self, by)

    def _repr_html_(self) -> str:
        from leafcurate.reporting.pages import render

        return render("notebook_stats.html", stats=self)


def stats(data: Path, where: str | None, fold: int | None, out: Path | None, by: str | None, workers: Workers) -> Stats:
    check_table_name(by)
    if out:
        check_table_file(out)
    with open_selection(data, where, fold, workers) as selection:
        result = stats_of(selection, workers)
    if out:
        result.save(out, by)
    return result


def stats_of(selection: Selection, workers: Workers) -> Stats:
    tally, fates = Tally(selection), _fates_by_source(selection)
    totals = tally.totals()
    return Stats(
        data=selection.name,
        revision=selection.contents.revision if selection.is_dataset else None,
        where=selection.where,
        fold=selection.fold,
        is_split=tally.is_split,
        splits=tally.splits,
        totals=totals,
        classes=tally.classes(),
        stages=tally.stages(),
        settings=tally.settings(),
        sources=tally.sources(fates, diagnose(selection.store, selection.contents, fates, workers)),
        sizes=tally.sizes(),
        notes=[*_what_is_counted(selection, tally), *_what_to_know(totals)],
    )


def _fates_by_source(selection: Selection) -> dict[str, list[Fate]]:
    chosen, fates = {photo.image.id for photo in selection.photos}, defaultdict(list)
    for fate in fates_of(selection.contents):
        if fate.image.id in chosen:
            fates[fate.origin.source].append(fate)
    return dict(fates)


def _what_is_counted(selection: Selection, tally: Tally) -> list[str]:
    if not selection.is_dataset:
        notes = ["These are the labelled files as they were published, copies of one photo included."]
        left_out = Counter(
            photo.origin.excluded or "unlabelled or unreadable" for photo in selection.photos if not photo.counted
        )
        return notes + [f"Not counted: {count:,} files ({reason})." for reason, count in left_out.items()]
    plan = selection.contents.settings.split
    notes = ["These are the images and boxes that an export would hold, without augmented copies."]
    if not plan:
        notes.append("The dataset has no split yet, so an export would put them all in train.")
    elif plan.folds and not selection.fold:
        notes.append("Each fold's column is its test split. --fold K gives that fold's train, val and test.")
    if uncompared(selection.contents):
        notes.append("Some images have not been searched for copies yet: `curate dedupe` does that.")
    if UNPLACED in tally.splits:
        notes.append("The unplaced images came after the split. `curate split` places them.")
    return notes


def _what_to_know(totals: Totals) -> list[str]:
    notes = []
    automatic, empty = sum(totals.automatic_boxes.values()), sum(totals.empty_images.values())
    if automatic:
        notes.append(f"{automatic:,} of the boxes were placed automatically.")
    by_model = sum(totals.model_labelled_boxes.values())
    if by_model:
        notes.append(f"{by_model:,} of the boxes are model-labelled: they train, and no score counts them.")
    if empty:
        notes.append(f"{empty:,} of the images are confirmed empty, and have no class.")
    return notes
