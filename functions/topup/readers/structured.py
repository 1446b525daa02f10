"""Parquet, workbooks and JSON, whose typed values are written out as text with no digit lost or invented."""

import io
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from itertools import chain
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from topup import arrow, limits
from topup.config.sources import Reading
from topup.errors import DataError
from topup.readers.header import LEADING_ROWS, Headers
from topup.wording import choices, size


class Digits(str):
    """A JSON number with a fraction or exponent, exactly as it was written."""


JSON = msgspec.json.Decoder(float_hook=Digits)


def cell_text(value: Any) -> str:
    """One value from JSON, a workbook or a user's function."""
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float | Decimal):
        return format(Decimal(str(value)), "f").removesuffix(".0" if isinstance(value, float) else "")
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() and not value.tzinfo else value.isoformat()
    if isinstance(value, dict | list):
        return msgspec.json.encode(
            value, enc_hook=lambda item: msgspec.Raw(item.encode()) if isinstance(item, Digits) else str(item)
        ).decode()
    return value.isoformat() if isinstance(value, date | time) else str(value)


def text_column(values: Iterable[Any]) -> pa.Array:
    column = pa.array([value if type(value) is str else str(cell_text(value)) for value in values], pa.string())
    return _without_nul(column)


def from_records(records: list[Any]) -> pa.Table:
    """JSON objects as rows. Nested fields become `outer.inner`; lists stay JSON."""
    if not all(isinstance(record, Mapping) for record in records):
        raise DataError("has a row that is not an object with named fields.")
    rows = [
        dict(_flattened(record)) if any(type(cell) is dict for cell in record.values()) else record
        for record in records
    ]
    names = dict.fromkeys(chain.from_iterable(rows))
    if len(names) > limits.COLUMNS:
        raise DataError(f"has more than the limit of {limits.COLUMNS:,} fields.")
    # A null where other rows have an object is no column of its own.
    parents = {name.rpartition(".")[0] for name in names}
    kept = [name for name in names if name not in parents or any(row.get(name) is not None for row in rows)]
    return pa.table({name: text_column(row.get(name) for row in rows) for name in kept})


def from_arrow(table: pa.Table) -> pa.Table:
    """Typed columns as text."""
    return pa.Table.from_arrays([_typed_column(arrow.flat(column)) for column in table.columns], table.column_names)


def read_json_lines(content: bytes) -> pa.Table:
    """JSON Lines, or one JSON list of objects."""
    try:
        records = JSON.decode_lines(content)
        return from_records(records[0] if len(records) == 1 and isinstance(records[0], list) else records)
    except RecursionError:
        raise DataError("is nested too deeply to be a table.") from None
    except msgspec.DecodeError as error:
        offset = str(error).rpartition("(byte ")[2].rstrip(")")
        line = content.count(b"\n", 0, int(offset) if offset.isdecimal() else len(content.rstrip())) + 1
        raise DataError(f"is not valid JSON in line {line}. It may be cut off.") from None


def read_parquet(content: bytes) -> pa.Table:
    import pyarrow.parquet

    too_large = DataError(
        f"is over the limit of {size(limits.FILE_BYTES)}, once unpacked. Split it into smaller files."
    )
    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(content))
        columns = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        if file.metadata.num_rows * len(columns) * 4 > limits.FILE_BYTES:
            raise too_large
        pieces, unpacked = [arrow.empty(columns)], 0
        for batch in file.iter_batches(16_384, columns=columns):
            pieces.append(from_arrow(pa.Table.from_batches([batch])))
            if (unpacked := unpacked + pieces[-1].nbytes) > limits.FILE_BYTES:
                raise too_large
        return pa.concat_tables(pieces)
    except (pa.ArrowException, OSError):
        raise DataError("is a Parquet file that is cut off or damaged. Deliver it again.") from None


def read_workbook(content: bytes, settings: Reading, headers: Headers) -> pa.Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        if settings.sheet and settings.sheet not in book.sheet_names:
            raise DataError(f"has no sheet {settings.sheet!r}. {choices(settings.sheet, book.sheet_names)}")
        sheets = [
            sheet
            for sheet in map(book.get_sheet_by_name, [settings.sheet] if settings.sheet else visible)
            if sheet.height
        ]
        if len(sheets) > 1:
            raise DataError(
                f"has several sheets. Name one in source.sheet. {choices('', (sheet.name for sheet in sheets))}"
            )
        grid = sheets[0].to_python(skip_empty_area=False) if sheets else []
    except CalamineError:
        raise DataError("is a workbook that is damaged or has a password. Save it again as .xlsx.") from None
    leading = [[cell_text(cell) for cell in row] for row in grid[:LEADING_ROWS]]
    skipped = headers.locate(leading, settings)
    columns = zip(*grid[skipped:], strict=True)
    # Excel itself keeps 15 digits; those beyond them are noise from binary arithmetic.
    texts = (
        text_column(float(f"{cell:.15g}") if type(cell) is float else cell for cell in column) for column in columns
    )
    cells = pa.table({str(position): column for position, column in enumerate(texts)})
    return headers.label(cells, leading[skipped - 1] if settings.header else [], skipped + 1, settings)


def _flattened(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _typed_column(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_floating(kind):
        texts = pc.if_else(pc.is_nan(column), None, column).cast(pa.string()).fill_null("")
        if b"e" not in arrow.text_bytes(texts):
            return texts
        return text_column(Decimal(text) if "e" in text else text for text in texts.to_pylist())
    if pa.types.is_timestamp(kind):
        encoded = column.dictionary_encode(null_encoding="encode")
        return text_column(encoded.dictionary.cast(pa.timestamp("us", kind.tz and "UTC"), safe=False).to_pylist()).take(
            encoded.indices
        )
    if pa.types.is_nested(kind) or (pa.types.is_temporal(kind) and not pa.types.is_date(kind)):
        return text_column(column.to_pylist())
    return _without_nul(column.cast(pa.string()).fill_null(""))


def _without_nul(column: pa.Array) -> pa.Array:
    if arrow.SEPARATOR.encode() in arrow.text_bytes(column):
        raise DataError("has a NUL character in a value, which no CSV reader or warehouse accepts. Remove it.")
    return column
