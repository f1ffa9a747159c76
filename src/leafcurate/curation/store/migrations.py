"""Reading what earlier format versions stored. A field that they lack takes its default."""

import polars as pl

_RENAMED_IN_FORMAT_3 = {"fuller": "wider_view"}


def with_current_columns(table: pl.LazyFrame) -> pl.LazyFrame:
    return table.rename(_RENAMED_IN_FORMAT_3, strict=False)
