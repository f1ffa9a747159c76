"""The call that made a revision, kept so that a pipeline file can repeat it."""

from typing import Any

from msgspec import Struct


class InputFile(Struct):
    """A label map, taxonomy, recipe, sensor table or run."""

    key: str  # the option that named it
    path: str  # relative to the dataset
    data: bytes | None = None  # as it was then; None if it is part of a source, or a run


class Step(Struct):
    verb: str
    options: dict[str, Any] = {}  # by the keys of a pipeline file
    sources: list[str] = []  # relative to the dataset
    files: list[InputFile] = []
