"""Text, JSON, YAML and XML files as people save them. Every failure is a FileError."""

import math
import unicodedata
from pathlib import Path
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, ParseError

import charset_normalizer
import msgspec
import yaml
from defusedxml import DefusedXmlException, ElementTree

from leafcurate.files.atomic import write_atomically
from leafcurate.schemas.errors import FileError

T = TypeVar("T")

MAX_ANNOTATION_BYTES = 2 * 1024**3
# Unrestricted, the detector takes short GBK for Korean.
_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]


def decode(data: bytes) -> str | None:
    # Annotations are mostly digits and punctuation, which the default threshold rejects as noise. Its ranking would
    # also take a few accented letters in sound UTF-8 for Chinese.
    readings = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    best = min(readings, key=lambda reading: "utf_8" not in reading.could_be_from_charset, default=None)
    return None if best is None else str(best)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_ANNOTATION_BYTES:
            raise FileError(path, "over the 2 GB limit for an annotation file")
        data = path.read_bytes()
    except OSError as error:
        raise FileError(path, error.strerror or str(error)) from error
    if (text := decode(data)) is None:
        raise FileError(path, "not text in UTF-8, UTF-16, GBK or Windows-1252")
    return text


def parse_json(text: str, path: Path, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=shape, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise FileError(path, str(error)) from error


def read_json(path: Path, shape: type[T]) -> T:
    return parse_json(read_text(path), path, shape)


def read_yaml(path: Path, shape: type[T]) -> T:
    try:
        # Every scalar stays text until `shape` asks for a number: YAML 1.1 reads 7:2:1 as 25321 and `no` as false.
        loaded = yaml.load(read_text(path), Loader=_TextLoader)
        return msgspec.convert({} if loaded is None else loaded, shape, strict=False)
    except (yaml.YAMLError, msgspec.ValidationError, RecursionError, ValueError) as error:
        raise FileError(path, " ".join(str(error).replace('in "<unicode string>",', "at").split())) from error


class _TextLoader(yaml.SafeLoader):
    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def parse_xml(text: str, path: Path) -> Element:
    try:
        return ElementTree.fromstring(text.lstrip())
    except DefusedXmlException as error:
        raise FileError(path, "declares XML entities, which are refused") from error
    except (ParseError, ValueError) as error:
        raise FileError(path, f"not valid XML ({error})") from error


def number(value: Any) -> float:
    """A number written with a decimal point or comma; NaN for anything else."""
    if type(value) is float:
        return value
    try:
        return float(_as_python_writes(str(value)))
    except ValueError:
        return math.nan


def numbers(fields: list[str]) -> list[float]:
    """As `number` for each, but all NaN if one is."""
    try:
        return list(map(float, _as_python_writes("\n".join(fields)).split("\n")))
    except ValueError:
        return [math.nan] * len(fields)


def _as_python_writes(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace(",", ".").replace("_", " ")


def write_json(path: Path, content: Any, *, indent: int = -1, whole: bool = False) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    encoded = msgspec.json.encode(content)
    (write_atomically if whole else Path.write_bytes)(
        path, encoded if indent < 0 else msgspec.json.format(encoded, indent=indent) + b"\n"
    )
