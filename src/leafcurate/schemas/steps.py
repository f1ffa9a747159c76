"""The call that made a revision, kept so that a pipeline file can repeat it."""

from typing import Any

from msgspec import Struct


class Step(Struct):
    verb: str
    options: dict[str, Any]  # by the keys of a pipeline file; paths are relative to the dataset
    files: dict[str, bytes] = {}  # the label maps, recipes and tables among those paths, as they were then
