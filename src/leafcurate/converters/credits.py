"""Who made a source, and under which licence: as its own files say, or else as is known of the public sets."""

import re
from collections.abc import Sequence
from contextlib import suppress

from leafcurate.converters.entries import Entry
from leafcurate.converters.formats import FORMATS
from leafcurate.converters.manifest import manifests_in
from leafcurate.converters.source import Source
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.settings import Credit

_PLANTDOC = Credit("PlantDoc, by its class names: Singh, Jain, Jain, Kayal, Kumawat and Batra 2020", "CC BY 4.0")
_PLANTDOC_NAMES = {"Soyabean leaf", "Bell_pepper leaf spot", "Tomato two spotted spider mites leaf", "Tomato mold leaf"}
_LONGEST_TITLE = 200
_PAPERWORK = re.compile(r"([^/]+/)?(readme[^/]*|data\.ya?ml)", re.IGNORECASE)
_LICENCE_FILE = re.compile(r"([^/]+/)?(licen[cs]e|copying)(\.txt|\.md)?", re.IGNORECASE)
_LICENCE = re.compile(r"^[ \t]*licen[cs]e:[ \t]*(\S.{0,200}?)\s*$", re.IGNORECASE | re.MULTILINE)
_AUTHORS = re.compile(r"^[ \t]*(?:credit|authors?|url):[ \t]*(\S.{0,300}?)\s*$", re.IGNORECASE | re.MULTILINE)


def credits_of(source: Source, formats: Sequence[str], entries: Sequence[Entry]) -> list[Credit]:
    """An export passes on the credits of all its sources."""
    inherited = [credit for _, manifest in manifests_in(source) for credit in manifest.credits]
    if inherited:
        return list(dict.fromkeys(inherited))
    known = list(filter(None, (FORMATS[name].credit for name in formats if name in FORMATS)))
    names = {name for entry in entries for name in (*entry.class_names, *(shape.name for shape in entry.shapes or []))}
    if len(names & _PLANTDOC_NAMES) > 1:
        known.append(_PLANTDOC)
    paperwork = "\n".join(_text(source, path) for path in source.files if _PAPERWORK.fullmatch(path))
    authors, licence = _stated(_AUTHORS, paperwork), _stated(_LICENCE, paperwork)
    title = _licence_title(source)
    return [Credit(authors or credit.authors, licence or credit.licence or title) for credit in known or [Credit()]]


def _stated(field: re.Pattern[str], text: str) -> str | None:
    match = field.search(text)
    return match[1] if match else None


def _licence_title(source: Source) -> str | None:
    for path in filter(_LICENCE_FILE.fullmatch, source.files):
        first_line = _text(source, path).strip().partition("\n")[0]
        return first_line[:_LONGEST_TITLE].strip("# \r") or None
    return None


def _text(source: Source, path: str) -> str:
    with suppress(FileError):
        return source.read_text(path)
    return ""
