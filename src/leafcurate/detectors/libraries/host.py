"""Ultralytics changes the process that imports it or trains with it. That process may be a user's own program."""

import os
import random
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import cv2
import numpy as np
import PIL.Image
import torch

from leafcurate.detectors import CACHE, ULTRALYTICS_SETTINGS


@contextmanager
def ultralytics_contained() -> Iterator[None]:
    """Give Ultralytics our settings for this block, and afterwards undo what it did to the process."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with ExitStack() as undo:
        undo.callback(_restore_environment, dict(os.environ))
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        undo.callback(cv2.setNumThreads, cv2.getNumThreads())
        undo.callback(setattr, PIL.Image, "open", PIL.Image.open)
        undo.callback(setattr, torch, "save", torch.save)
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        undo.callback(torch.set_rng_state, torch.get_rng_state())
        undo.enter_context(np.printoptions())
        undo.enter_context(warnings.catch_warnings())
        for name, value in ULTRALYTICS_SETTINGS.items():
            os.environ.setdefault(name, value)
        yield


def _restore_environment(before: dict[str, str]) -> None:
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update(before)
