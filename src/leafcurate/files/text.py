"""Text, JSON, YAML and XML files as people save them. Every failure is a FileError."""

import math
import os
import unicodedata
from pathlib import Path
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, ParseError

import msgspec
import yaml
from defusedxml import DefusedXmlException, ElementTree

from leafcurate.files.atomic import write_atomically
from leafcurate.files.encodings import DEFAULT_DECODER, TextDecoder
from leafcurate.schemas.errors import FileError

T = TypeVar("T")

MAX_ANNOTATION_BYTES = 2 * 1024**3
_MAX_YAML_VALUES = 1_000_000  # a list of every plant species would be smaller


def read_text(path: Path, decoder: TextDecoder = DEFAULT_DECODER) -> str:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            if os.fstat(file.fileno()).st_size > MAX_ANNOTATION_BYTES:
                raise FileError(path, "over the 2 GB limit for an annotation file")
            data = file.read()
    except OSError as error:
        raise FileError(path, error.strerror or str(error)) from error
    return decoder.decode(data, path)


def parse_json(text: str, path: Path, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=shape, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise FileError(path, str(error)) from error


def read_json(path: Path, shape: type[T], decoder: TextDecoder = DEFAULT_DECODER) -> T:
    return parse_json(read_text(path, decoder), path, shape)


def parse_yaml(text: str, path: Path, shape: type[T], *, unique_keys: bool = True) -> T:
    """Without `unique_keys`, a repeated key has its last value, as it does for other programs."""
    try:
        loader = _TextLoader(text)
        root = loader.get_single_node()
        if root is None:
            return msgspec.convert({}, shape)
        if _count_values(root, {}, unique_keys) > _MAX_YAML_VALUES:
            raise FileError(path, f"holds over {_MAX_YAML_VALUES:,} values once its aliases are written out")
        return msgspec.convert(loader.construct_document(root) or {}, shape, strict=False)
    except RecursionError as error:
        raise FileError(path, "is nested too deeply, or holds itself") from error
    except (yaml.YAMLError, msgspec.ValidationError, ValueError) as error:
        raise FileError(path, " ".join(str(error).replace('in "<unicode string>",', "at").split())) from error


def read_yaml(path: Path, shape: type[T], decoder: TextDecoder = DEFAULT_DECODER) -> T:
    return parse_yaml(read_text(path, decoder), path, shape)


class _TextLoader(yaml.SafeLoader):
    """Every scalar stays text until a number is asked for: YAML 1.1 reads 7:2:1 as 25321 and `no` as false."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def _count_values(node: yaml.Node, counted: dict[yaml.Node, int], unique_keys: bool) -> int:
    """How large a node is with its aliases written out. Each node is visited once, however often it is named."""
    if node not in counted:
        children = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            children = [child for pair in node.value for child in pair]
            if unique_keys:
                _refuse_repeated_keys(node)
        counted[node] = 1 + sum(_count_values(child, counted, unique_keys) for child in children)
    return counted[node]


def _refuse_repeated_keys(mapping: yaml.MappingNode) -> None:
    lines: dict[str, int] = {}
    for key, _ in mapping.value:
        if isinstance(key, yaml.ScalarNode):
            line = key.start_mark.line + 1
            if key.value in lines:
                raise ValueError(f"'{key.value}' is given twice, on lines {lines[key.value]} and {line}")
            lines[key.value] = line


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
    """`whole` writes atomically, for a file that another process may be reading."""
    path.parent.mkdir(parents=True, exist_ok=True)
    encoded = msgspec.json.encode(content)
    if indent >= 0:
        encoded = msgspec.json.format(encoded, indent=indent) + b"\n"
    if whole:
        write_atomically(path, encoded)
    else:
        path.write_bytes(encoded)
