"""Lists of records as Parquet files, with the columns taken from the record's fields."""

import io
from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import polars as pl
from msgspec import Struct, inspect

from leafcurate.curation.store.migrations import with_current_columns
from leafcurate.schemas.errors import FileError

Record = TypeVar("Record", bound=Struct)

_BATCH_ROWS = 20_000
_SCALARS: dict[type, Any] = {
    inspect.StrType: pl.String,
    inspect.LiteralType: pl.String,
    inspect.IntType: pl.Int64,
    inspect.FloatType: pl.Float64,
    inspect.BoolType: pl.Boolean,
}


def _column_type(field: Any) -> Any:
    match field:
        case inspect.UnionType():
            return _column_type(next(option for option in field.types if not isinstance(option, inspect.NoneType)))
        case inspect.ListType():
            return pl.List(_column_type(field.item_type))
        case inspect.TupleType():
            return pl.List(_column_type(field.item_types[0]))
        case inspect.StructType():
            return pl.Struct({member.name: _column_type(member.type) for member in field.fields})
    return _SCALARS[type(field)]


def to_parquet(rows: Sequence[Struct], record: type[Struct]) -> bytes:
    schema = _column_type(inspect.type_info(record)).to_schema()
    batches = (rows[start : start + _BATCH_ROWS] for start in range(0, len(rows) or 1, _BATCH_ROWS))
    table = pl.concat(pl.DataFrame([_column(batch, *column) for column in schema.items()]) for batch in batches)
    buffer = io.BytesIO()
    table.write_parquet(buffer, row_group_size=_BATCH_ROWS)
    return buffer.getvalue()


# JSON is the fastest road between nested records and polars: both ends are compiled.
def _column(rows: Sequence[Struct], name: str, kind: Any) -> pl.Series:
    values = list(map(attrgetter(name), rows))
    if not kind.is_nested():
        return pl.Series(name, values, kind)
    return pl.Series(name, list(map(msgspec.json.Encoder().encode, values))).cast(pl.String).str.json_decode(kind)


def read_records(path: Path, record: type[Record]) -> Iterator[Record]:
    decoder = msgspec.json.Decoder(record)
    try:
        table = with_current_columns(pl.scan_parquet(path.read_bytes()))
        for start in range(0, table.select(pl.len()).collect().item(), _BATCH_ROWS):
            buffer = io.BytesIO()
            table.slice(start, _BATCH_ROWS).collect().write_ndjson(buffer)
            yield from decoder.decode_lines(buffer.getbuffer())
    except (OSError, pl.exceptions.PolarsError, msgspec.DecodeError) as error:
        raise FileError(path, f"this table of the dataset is missing or damaged ({error})") from error
