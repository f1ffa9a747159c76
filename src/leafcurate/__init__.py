"""Merge, deduplicate, split, augment and export plant-disease images, and train detectors on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from leafcurate.dataset import Dataset, audit
    from leafcurate.detectors.api import Predictor, compress, evaluate, load_detector, monitor, predict, train
    from leafcurate.installation.command import doctor
    from leafcurate.parallel.progress import show_progress
    from leafcurate.pipeline.demo.command import demo
    from leafcurate.pipeline.run import run_pipeline
    from leafcurate.reviewing.command import review
    from leafcurate.schemas.errors import CurateError
    from leafcurate.schemas.summary import Summary

__all__ = [
    "CurateError",
    "Dataset",
    "Predictor",
    "Summary",
    "audit",
    "compress",
    "demo",
    "doctor",
    "evaluate",
    "load_detector",
    "monitor",
    "predict",
    "review",
    "run_pipeline",
    "show_progress",
    "train",
]

# Loaded on first use, so that `curate --help` and the workers import only what they need.
_MODULE_OF = {
    "CurateError": "schemas.errors",
    "Dataset": "dataset",
    "Predictor": "detectors.api",
    "Summary": "schemas.summary",
    "audit": "dataset",
    "compress": "detectors.api",
    "demo": "pipeline.demo.command",
    "doctor": "installation.command",
    "evaluate": "detectors.api",
    "load_detector": "detectors.api",
    "monitor": "detectors.api",
    "predict": "detectors.api",
    "review": "reviewing.command",
    "run_pipeline": "pipeline.run",
    "show_progress": "parallel.progress",
    "train": "detectors.api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'leafcurate' has no attribute '{name}'")
    return getattr(import_module(f"leafcurate.{_MODULE_OF[name]}"), name)
