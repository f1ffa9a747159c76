"""What `eval` leaves behind: the comparison table, a page with every figure and plot, and the same as JSON."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.evaluation.figures import RESAMPLES, Estimate, Figures, Measured, Row, estimate
from leafcurate.detectors.evaluation.folds import over_folds
from leafcurate.detectors.evaluation.scoring import EVALUATOR
from leafcurate.detectors.evaluation.subsets import DESCRIPTIONS
from leafcurate.detectors.run_record import HISTORY
from leafcurate.files.tables import write_csv
from leafcurate.files.text import write_json
from leafcurate.reporting.pages import Table, Tile, write_page
from leafcurate.schemas.names import snake
from leafcurate.schemas.records import STAGES
from leafcurate.schemas.summary import Cell, Summary

_TITLES = {
    "precision": "P",
    "recall": "R",
    "f1": "F1",
    "map50": "mAP50",
    "map50_95": "mAP50-95",
    "accuracy": "accuracy",
}
_NONE = "-"


class Evaluated(Struct):
    name: str
    model: Path
    split: str
    config: ModelConfig
    measured: Measured
    fold: int | None = None
    parameters: int | None = None
    megabytes: float | None = None
    runtime: str | None = None
    ms: float | None = None
    untracked: bool = False  # nothing says which photos it trained on
    heat_maps: list[Tile] = []
    gain: Estimate | None = None  # in mAP50, over the first model

    @property
    def title(self) -> str:
        return self.name + (f", fold {self.fold}" if self.fold else "")


def write(out: Path, data: Path, results: list[Evaluated], notes: list[str]) -> Summary:
    by_name: dict[str, list[Evaluated]] = defaultdict(list)
    for result in results:
        by_name[result.name].append(result)
        first = next(other for other in results if other.fold == result.fold)
        if first is not result:
            result.gain = estimate(result.measured.map50s - first.measured.map50s)
    rows = {result.title: _comparison_row(result) for result in results}
    for name, folds in by_name.items():
        if folds[0].fold:
            rows |= _fold_rows(name, folds)
    columns = [column for column in next(iter(rows.values())) if any(row[column] != _NONE for row in rows.values())]
    table = {name: {column: row[column] for column in columns} for name, row in rows.items()}
    notes = [*_explanations(results), *notes]
    out.mkdir(parents=True, exist_ok=True)
    comparison = ["model", *columns], [[name, *row.values()] for name, row in table.items()]
    write_csv(out / "comparison.csv", *comparison)
    scores = {"evaluator": EVALUATOR, "notes": notes, "models": list(map(_as_json, results))}
    write_json(out / "scores.json", scores, indent=2)
    models = [
        {"name": r.title, "tables": _tables(r.measured.figures), "plots": _plots(out, n, r), "heat_maps": r.heat_maps}
        for n, r in enumerate(results, 1)
    ]
    title = f"Scores on the {results[0].split} split of {data.resolve().name}"
    write_page(out / "index.html", "evaluation.html", title=title, comparison=comparison, notes=notes, models=models)
    return Summary(
        title=title, table=table, notes=[*notes, f"Each class and source, and the plots: {out / 'index.html'}"]
    )


def _comparison_row(result: Evaluated) -> dict[str, Cell]:
    figures = result.measured.figures
    head, stages = figures.headline.figures, figures.stages
    row: dict[str, Cell] = {_TITLES[name]: round(own.value, 3) for name, own in head.items()}
    row |= {
        "mAP50 interval": f"{head['map50'].low:.3f} to {head['map50'].high:.3f}",
        "mAP50 gain": str(result.gain or _NONE),
        "stage": round(stages.balanced_accuracy.value, 3) if stages else _NONE,
        "mAP50 lab": _map50_of(figures.lab),
        "mAP50 drawn": _map50_of(figures.drawn),
        "mAP50 automatic": _map50_of(figures.automatic),
        "M params": round(result.parameters / 1e6, 2) if result.parameters else _NONE,
        "MB": round(result.megabytes, 1) if result.megabytes else _NONE,
        "px": result.config.imgsz if result.ms else _NONE,
        "ms": round(result.ms, 1) if result.ms else _NONE,
    }
    return row


def _map50_of(row: Row | None) -> Cell:
    return round(row.figures["map50"].value, 3) if row else _NONE


def _fold_rows(name: str, folds: list[Evaluated]) -> dict[str, dict[str, Cell]]:
    rows = list(map(_comparison_row, folds))
    summaries = over_folds(rows, [fold.measured.figures.photos for fold in folds])
    return {
        f"{name}, {statistic}": {column: round(own[column], 3) if column in own else _NONE for column in rows[0]}
        for statistic, own in summaries.items()
    }


def _explanations(results: list[Evaluated]) -> list[str]:
    figures = [result.measured.figures for result in results]
    photos = " or ".join(dict.fromkeys(own.photos for own in figures))
    if not results[0].fold:
        photos = f"{figures[0].headline.images:,} {photos} ({figures[0].headline.boxes:,} boxes)"
    notes = [f"By {EVALUATOR}, on {photos}. Intervals are 95%, from {RESAMPLES} resamples of whole groups"]
    notes += [f"mAP50 {kind} is on {DESCRIPTIONS[kind]}" for own in figures for kind in own.other_subsets()]
    if any(own.boxes == "automatic" or own.automatic for own in figures):
        notes.append("Automatic boxes are easy and inflate scores: do not publish a score on them as a field result")
    confidences = ", ".join(dict.fromkeys(f"{own.confidence:.2f}" for own in figures))
    notes.append(f"P, R, F1 and accuracy are at confidence {confidences}; the first three are means over the classes")
    if any(result.gain for result in results):
        notes.append(f"The gain is over {results[0].name}. If its interval holds 0, these photos do not show one")
    for result in results:
        notes += _notes_on(result)
    runtimes = dict.fromkeys(result.runtime for result in results if result.runtime)
    if runtimes:
        notes.append(f"ms is for one image, in {' or '.join(runtimes)}")
    return list(dict.fromkeys(notes))


def _notes_on(result: Evaluated) -> list[str]:
    figures, notes = result.measured.figures, []
    guess = figures.stages.majority_balanced_accuracy if figures.stages else None
    if guess and not result.fold:
        notes.append(f"stage is balanced accuracy; each disease's commonest stage would get {guess.value:.3f}")
    unknown = figures.labels[len(result.config.classes) :]
    if unknown:
        notes.append(f"{result.name} does not know {', '.join(unknown)}: each scores 0")
    if result.untracked or not result.runtime:
        notes.append(f"Nothing says what {result.name} trained on, so it is not checked for leaks")
    return notes


def _as_json(result: Evaluated) -> dict[str, Any]:
    facts = ("name", "fold", "parameters", "megabytes", "runtime", "ms", "gain")
    return {name: getattr(result, name) for name in facts} | {"part": result.split} | asdict(result.measured.figures)


def _tables(figures: Figures) -> list[Table]:
    def table(title: str, rows: dict[str, Row]) -> Table:
        names = list(next(iter(rows.values())).figures)
        body = [[key, row.images, row.boxes, *(row.figures[name] for name in names)] for key, row in rows.items()]
        return [title, "photos", "boxes", *(_TITLES[name] for name in names)], body

    kinds = {f"All {figures.photos}": figures.headline}
    kinds |= {f"All {DESCRIPTIONS[kind]}": row for kind, row in figures.other_subsets().items()}
    tables = [table("Source", kinds | figures.sources), table(f"Class, on {figures.photos}", figures.classes)]
    stages = figures.stages
    if stages:
        accuracies = [
            own or _NONE for own in (stages.accuracy, stages.balanced_accuracy, stages.majority_balanced_accuracy)
        ]
        tables.append((["", "accuracy", "balanced", "balanced, by the commonest stage"], [["Stages", *accuracies]]))
        confusion = [[stage, *row] for stage, row in zip(STAGES, stages.confusion, strict=True)]
        tables.append((["True stage", *(f"as {stage}" for stage in STAGES), "not found"], confusion))
    return tables


def _plots(out: Path, number: int, result: Evaluated) -> list[str]:
    from leafcurate.detectors import plots

    figures, history = result.measured.figures, result.model / HISTORY
    drawn = {
        "pr": plots.precision_recall(result.measured.matches),
        "confusion": plots.confusion(figures.labels, figures.confusion),
    }
    if history.is_file():
        drawn["losses"] = plots.losses(history)
    return [plots.save(plot, out / f"{number}-{snake(result.title)[:60]}-{name}") for name, plot in drawn.items()]
