"""Who made a source, and under which licence: as its own files say, or else as is known of the public sets."""

import re
from collections.abc import Sequence
from contextlib import suppress

from leafcurate.converters.entries import Entry
from leafcurate.converters.manifest import manifests_in
from leafcurate.converters.source import Source
from leafcurate.files.text import read_text
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.settings import Credit

_KNOWN = {
    "plantvillage": Credit("PlantVillage, by its layout: Mohanty, Hughes and Salathé 2016", "CC BY-SA 3.0"),
    "taiwan": Credit("The Taiwan set, by its layout: Huang and Chang 2020, doi 10.17632/ngdgg79rzb.1", "CC BY 4.0"),
    "plantdoc": Credit("PlantDoc, by its class names: Singh, Jain, Jain, Kayal, Kumawat and Batra 2020", "CC BY 4.0"),
}
_PLANTDOC_NAMES = {"Soyabean leaf", "Bell_pepper leaf spot", "Tomato two spotted spider mites leaf", "Tomato mold leaf"}
_PAPERWORK = re.compile(r"([^/]+/)?(readme[^/]*|data\.ya?ml)", re.IGNORECASE)
_LICENCE_FILE = re.compile(r"([^/]+/)?(licen[cs]e|copying)(\.txt|\.md)?", re.IGNORECASE)
_LICENCE = re.compile(r"^[ \t]*licen[cs]e:[ \t]*(\S.{0,200}?)\s*$", re.IGNORECASE | re.MULTILINE)
_AUTHORS = re.compile(r"^[ \t]*(?:credit|authors?|url):[ \t]*(\S.{0,300}?)\s*$", re.IGNORECASE | re.MULTILINE)


def credits_of(source: Source, formats: Sequence[str], entries: Sequence[Entry]) -> list[Credit]:
    """An export passes on the credits of all its sources."""
    if inherited := [credit for _, manifest in manifests_in(source) for credit in manifest.credits]:
        return list(dict.fromkeys(inherited))
    names = {name for entry in entries for name in (*entry.class_names, *(shape.name for shape in entry.shapes or []))}
    found = [*formats, *["plantdoc"] * (len(names & _PLANTDOC_NAMES) > 1)]
    known = [_KNOWN[name] for name in found if name in _KNOWN] or [Credit()]
    paperwork = "\n".join(_text(source, path) for path in source.files if _PAPERWORK.fullmatch(path))
    authors, licence = ((match and match[1]) for match in (_AUTHORS.search(paperwork), _LICENCE.search(paperwork)))
    titles = (_text(source, path).strip().partition("\n")[0] for path in source.files if _LICENCE_FILE.fullmatch(path))
    title = next(titles, "")[:200].strip("# \r")
    return [Credit(authors or credit.authors, licence or credit.licence or title or None) for credit in known]


def _text(source: Source, path: str) -> str:
    with suppress(FileError):
        return read_text(source.root / path)
    return ""
