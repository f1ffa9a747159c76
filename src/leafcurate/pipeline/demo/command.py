"""`demo`: the whole pipeline on synthetic sources, with no download."""

from collections.abc import Callable
from pathlib import Path

from leafcurate.dataset import Dataset
from leafcurate.detectors import require_training
from leafcurate.detectors.api import evaluate, monitor
from leafcurate.pipeline.demo.orchard import write_orchard
from leafcurate.pipeline.demo.synthetic import write_sources
from leafcurate.pipeline.run import run_pipeline
from leafcurate.schemas.folders import AnyPath, new_folder
from leafcurate.schemas.summary import Summary

_CURATION = """\
# The sources are synthetic. Put your own in their place, and run: curate run pipeline.yaml
dataset: leaves
merge:
  sources:
{sources}
split: {{ratios: "7:2:1"}}
augment: {{recipe: field}}
export:
  - {{out: yolo, format: yolo}}
  - {{out: coco, format: coco}}
"""
_TRAINING = """\
train:
  - {model: bsmamba, out: run-bsmamba, epochs: 8, imgsz: 96, batch: 8, pretrained: false}
"""
_ORCHARD = """\
# A synthetic orchard: each photo has a tree, a date, a stage and sensor readings.
dataset: orchard
merge: {sources: [sources/synthetic-orchard], sensors: sources/synthetic-orchard/readings.csv}
"""
_ORCHARD_TRAINING = "train: {model: aslvn, out: run-aslvn, epochs: 25, imgsz: 96, batch: 8, pretrained: false}\n"


def demo(
    out: AnyPath | None = None, *, train: bool = True, on_step: Callable[[Summary], None] | None = None
) -> list[Summary]:
    """Draw four small sources and an orchard into a new folder, write pipeline files for them, and run those."""
    if train:
        require_training()
    folder, summaries = new_folder(out, Path("demo")), []

    def done(summary: Summary) -> None:
        summaries.append(summary)
        if on_step:
            on_step(summary)

    sources = "\n".join(f"    - {root.relative_to(folder).as_posix()}" for root in write_sources(folder / "sources"))
    curation, orchard = _CURATION.format(sources=sources), _ORCHARD
    if train:
        curation += _TRAINING
        orchard += _ORCHARD_TRAINING
    pipeline = folder / "pipeline.yaml"
    pipeline.write_text(curation)
    run_pipeline(pipeline, on_step=done)
    done(Dataset(folder / "leaves").report(folder / "report.html"))
    write_orchard(folder / "sources" / "synthetic-orchard")
    (folder / "orchard.yaml").write_text(orchard)
    run_pipeline(folder / "orchard.yaml", on_step=done)
    if train:
        done(evaluate(folder / "run-aslvn"))
        done(monitor(folder / "run-aslvn", folder / "orchard", out=folder / "monitor"))
    notes = ["Its leaves are drawn, so its scores say nothing about real plants", f"Copy {pipeline} for your own data"]
    next_command = ["curate", "review", str(folder / "leaves")]
    done(Summary(title=f"The demo is in {folder}", notes=notes, next_command=next_command))
    return summaries
