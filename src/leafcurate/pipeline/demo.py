"""`demo`: the whole pipeline on synthetic sources, with no download."""

from collections.abc import Callable
from itertools import count
from pathlib import Path

from leafcurate.curation.dataset import AnyPath
from leafcurate.detectors.api import require_training
from leafcurate.pipeline.run import run_pipeline
from leafcurate.pipeline.synthetic import write_sources
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.summary import Summary

_CURATION = """\
# The sources are synthetic. Put your own in their place, and run: curate run pipeline.yaml
dataset: leaves
merge:
  sources:
{sources}
split: {{ratios: "7:2:1"}}
augment: {{recipe: tomato}}
export:
  - {{out: yolo, format: yolo}}
  - {{out: coco, format: coco}}
"""
_TRAINING = """\
train:
  - {model: bsmamba, out: run-bsmamba, epochs: 8, imgsz: 96, batch: 8, pretrained: false}
  - {model: aslvn, out: run-aslvn, epochs: 8, imgsz: 96, batch: 8, pretrained: false}
"""


def demo(
    out: AnyPath | None = None, *, train: bool = True, on_step: Callable[[Summary], None] | None = None
) -> list[Summary]:
    """Draw four small sources into a new folder, write a pipeline file for them, and run it."""
    if train:
        require_training()
    names = (Path("demo" if number == 1 else f"demo-{number}") for number in count(1))
    folder = Path(out) if out else next(name for name in names if not name.exists())
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise FileError(folder, "exists: choose a new or empty folder")
    sources = "\n".join(f"    - {root.relative_to(folder).as_posix()}" for root in write_sources(folder / "sources"))
    pipeline = folder / "pipeline.yaml"
    pipeline.write_text(_CURATION.format(sources=sources) + (_TRAINING if train else ""))
    summaries = run_pipeline(pipeline, on_step=on_step)
    notes = ["Its leaves are drawn, so its scores say nothing about real plants", f"Copy {pipeline} for your own data"]
    summaries.append(Summary(title=f"The demo is in {folder}", notes=notes))
    if on_step:
        on_step(summaries[-1])
    return summaries
