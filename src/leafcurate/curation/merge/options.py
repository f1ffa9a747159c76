"""What `merge` is asked to do, and what a source remembers of that."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from msgspec import Struct

from leafcurate.parallel.pool import EVERY_CORE, Workers
from leafcurate.schemas.errors import UsageError
from leafcurate.schemas.records import Setting

_LONGEST_NAME = 100


class MergeOptions(Struct, kw_only=True):
    name: str | None = None
    format: str | None = None
    encoding: str | None = None
    crop: str | None = None
    label_map: Path | None = None
    only: Sequence[str] = ()
    taxonomy: Path | None = None
    setting: str | None = None
    boxes: str | None = None
    sensors: Sequence[Path] = ()
    model_inputs: Sequence[str] = ()
    strict: bool = False
    as_is: bool = False
    credit: str | None = None
    licence: str | None = None
    workers: Workers = EVERY_CORE

    def check(self, sources: int) -> None:
        if not sources:
            raise UsageError("name at least one source")
        if self.setting not in (None, *get_args(Setting)):
            raise UsageError(f"--setting is lab or field, not '{self.setting}'")
        if self.boxes not in (None, "leaf", "lesion"):
            raise UsageError(f"--boxes is leaf or lesion, not '{self.boxes}'")
        if self.name is None:
            return
        if sources > 1:
            raise UsageError("--name names one source: merge them one at a time")
        fits_a_path = self.name.isprintable() and len(self.name) <= _LONGEST_NAME and not set(self.name) & set("/\\")
        if not self.name.strip(" .") or not fits_a_path:
            raise UsageError(f"--name takes up to {_LONGEST_NAME} printable characters, without / or \\")

    def stated(self) -> dict[str, list[str]]:
        """As a source's facts store them, with files by name alone. One that is not repeated stays as it was."""
        given = {
            "--map": [self.label_map.name] if self.label_map else [],
            "--taxonomy": [self.taxonomy.name] if self.taxonomy else [],
            "--sensors": [path.name for path in self.sensors],
            "--model-input": list(self.model_inputs),
        }
        words = {
            "--format": self.format,
            "--encoding": self.encoding,
            "--setting": self.setting,
            "--boxes": self.boxes,
            "--credit": self.credit,
            "--licence": self.licence,
        }
        stated = {option: values for option, values in given.items() if values}
        stated |= {option: [word] for option, word in words.items() if word}
        if self.as_is:
            stated["--as-is"] = []
        return stated
