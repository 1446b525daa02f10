"""Printing, for people and for programs."""

import csv
import json
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from itertools import islice

from topup.safety import log_line

_TABLE_ROWS = 200
_CELL_WIDTH = 60


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def say(*lines: str, error: bool = False) -> None:
    """Lines for a person, with no secret in them and nothing that a terminal or runner would act on."""
    stream = sys.stderr if error else sys.stdout
    text = "".join(f"{log_line(line)}\n" for line in lines)
    stream.write(text.encode(stream.encoding, "replace").decode(stream.encoding))
    stream.flush()


def print_json(text: str) -> None:
    """JSON with the one sequence escaped that the Actions runner acts on anywhere in a line."""
    sys.stdout.buffer.write(text.replace("##[", "#\\u0023[").encode() + b"\n")


def print_rows(columns: Sequence[str], rows: Iterable[Sequence[object]], style: Format = Format.TABLE) -> None:
    """Rows as an aligned table, CSV or JSON. Decimals keep their digits."""
    if style is Format.TABLE:
        return say(*table_lines(columns, rows))
    sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
    if style is Format.CSV:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(map(_text, row) for row in rows)
        return None
    import msgspec

    encoder = msgspec.json.Encoder(enc_hook=str, decimal_format="number")
    sys.stdout.write("[")
    for position, row in enumerate(rows):
        sys.stdout.write((",\n" if position else "") + encoder.encode(dict(zip(columns, row, strict=True))).decode())
    sys.stdout.write("]\n")
    return None


def table_lines(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    shown = [[log_line(_text(cell)) for cell in row] for row in [columns, *islice(rows, _TABLE_ROWS + 1)]]
    cells = [
        [cell if len(cell) <= _CELL_WIDTH else cell[: _CELL_WIDTH - 1] + "…" for cell in row]
        for row in shown[: _TABLE_ROWS + 1]
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells]
    return lines + [f"… only the first {_TABLE_ROWS} rows are shown; --format csv gives them all."] * (
        len(shown) > _TABLE_ROWS + 1
    )


def _text(cell: object) -> str:
    if isinstance(cell, datetime):
        return cell.isoformat().replace("+00:00", "Z")
    if isinstance(cell, Decimal):
        return format(cell, "f")
    return "" if cell is None else json.dumps(cell) if isinstance(cell, bool) else str(cell)
