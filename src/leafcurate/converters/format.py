"""What a format's module provides. `formats.py` lists them, and tests/converters/test_contract.py tests them all."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from leafcurate.converters.entries import Entry, Exported
from leafcurate.converters.source import Source
from leafcurate.schemas.settings import Credit

Files = Mapping[str, str | bytes]

# Every format's sample shows one photo of this size, with these objects, or with the first one's class alone.
SAMPLE_SIZE = (100, 80)
SAMPLE_OBJECTS = [("tomato/late_blight", (10, 20, 50, 60)), ("tomato/early_blight", (62, 12, 92, 36))]


class Format(NamedTuple):
    looks_for: str  # completes "Looked for:" when a source holds nothing that is known
    read: Callable[[Source], list[Entry]]  # gives nothing where the source is not in this format
    write: Callable[[Path, list[str], Sequence[Exported]], None] | None = None
    # The smallest source in this format, given the bytes of its JPEG photo. A format that writes needs none.
    sample: Callable[[bytes], Files] | None = None
    # "folders" are classes too, but told by where a photo lies, with no annotation file.
    holds: Literal["boxes", "classes", "folders"] = "boxes"
    credit: Credit | None = None  # for the layout of one public set
    # Takes the place of `read`, after all the others and whichever format was asked for: gives an entry for each
    # photo that has none yet.
    read_remaining: Callable[[Source, Mapping[str, Entry]], list[Entry]] | None = None
    # Adds what this format knows of any source's photos, such as the leaf in a file's name.
    enrich: Callable[[Source, list[Entry]], None] | None = None
