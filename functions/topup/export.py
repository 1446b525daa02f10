"""Writing a whole table to one file."""

from pathlib import Path

from topup import arrow
from topup.buckets import whole_file
from topup.errors import TopupError, UsageError
from topup.store.table import StoredTable
from topup.typed import Field, fields, typed

_SHEET_ROWS, _CELL_CHARACTERS, _EXCEL_DIGITS = 1_048_576, 32_767, 15


def export(table: StoredTable, target: Path) -> None:
    """CSV, Parquet or xlsx, by the file's ending. The file appears only once it is whole."""
    writers = {".csv": StoredTable.write_csv, ".parquet": _write_parquet, ".xlsx": _write_workbook}
    if target.suffix.lower() not in writers:
        raise UsageError(f"-o must end in one of {', '.join(writers)}.")
    if any(target.resolve().is_relative_to(table.project.root / folder) for folder in ("data", "metadata")):
        raise UsageError("-o must not point into data/ or metadata/, which only Topup writes.")
    writers[target.suffix.lower()](table, target)


def _write_parquet(table: StoredTable, target: Path) -> None:
    import pyarrow.parquet

    columns = fields(table.manifest)
    schema = typed(arrow.empty(table.layout.columns), columns).schema
    with whole_file(target) as partial, pyarrow.parquet.ParquetWriter(partial, schema) as writer:
        for name in table.names:
            writer.write_table(typed(table.rows(name), columns))


def _write_workbook(table: StoredTable, target: Path) -> None:
    import xlsxwriter

    if table.manifest.rows >= _SHEET_ROWS:
        raise TopupError(
            f"{table.name} has {table.manifest.rows:,} rows, more than a sheet holds. Export .parquet or .csv."
        )
    columns = fields(table.manifest)
    options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False, "remove_timezone": True}
    with whole_file(target) as partial, xlsxwriter.Workbook(partial, options) as book:
        sheet = book.add_worksheet(table.name[:31])
        styles = {
            "date": book.add_format({"num_format": "yyyy-mm-dd"}),
            "timestamp": book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }
        sheet.freeze_panes(1, 0)
        for position, field in enumerate(columns):
            sheet.set_column(position, position, 20 if field.type == "timestamp" else 14)
            sheet.write_string(0, position, field.name)
        line = 0
        for name in table.names:
            rows = table.rows(name)
            values = typed(rows, columns)
            cells = [
                map(_cell, rows[f.name].to_pylist(), values[f.name].to_pylist(), [f] * rows.num_rows) for f in columns
            ]
            for row in zip(*cells, strict=True):
                line += 1
                for position, cell in enumerate(row):
                    # `write` would take a text such as {=1+1} for a formula whatever the options say.
                    if isinstance(cell, str):
                        sheet.write_string(line, position, cell)
                    elif cell is not None:
                        sheet.write(line, position, cell, styles.get(columns[position].type))


def _cell(text: str, value: object, field: Field) -> object:
    """The typed value where Excel can hold it exactly, and otherwise the text."""
    if len(text) > _CELL_CHARACTERS:
        raise TopupError(f"A value of {field.name!r} is longer than an Excel cell holds. Export .parquet or .csv.")
    too_precise = field.type in ("integer", "decimal") and len(text.lstrip("-0.").replace(".", "")) > _EXCEL_DIGITS
    too_early = field.type in ("date", "timestamp") and text < "1900-03"
    return (text or None) if value is None or too_precise or too_early else value
