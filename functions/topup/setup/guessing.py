"""Proposing types, a key and a time column from a sample. Where in doubt, text and no key."""

import re
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from itertools import chain, combinations, pairwise
from statistics import median
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from topup import arrow
from topup.config.settings import Column
from topup.periods import PERIOD, bounds
from topup.readers.cleaning import convert
from topup.readers.numbers import CellError
from topup.state import ColumnType

_CODE = re.compile(r"(?i)((^|[^a-z])(id|code|key|ref|reference|number|no|zip|cik|account|phone)|(?-i:[a-z]I[Dd]))$")
_KEY_CANDIDATES = 10
_DEFAULT_DAYS = 90


def guess_columns(rows: pa.Table, point_is_decimal: bool) -> tuple[dict[str, dict[str, str]], pa.Table]:
    """Declarations for the columns whose every value has one type, and the rows as they would be stored."""
    declared = {}
    for position, name in enumerate(rows.column_names):
        cells = arrow.flat(rows[name])
        for kind in _plausible(name, cells):
            with suppress(CellError):
                stored = convert(cells, Column(type=kind), point_is_decimal)
                declared[name] = {"type": kind} | _spelling(kind, cells, stored)
                rows = rows.set_column(position, name, stored)
                break
    return declared, rows


def guess_aliases(files: list[pa.Table]) -> dict[str, str]:
    """Headers that stand where most files have another, and the column that each seems to mean."""
    usual = Counter(tuple(rows.column_names) for rows in files).most_common(1)[0][0]
    alike = (rows.column_names for rows in files if rows.num_columns == len(usual))
    pairs = ((header, column, names) for names in alike for header, column in zip(names, usual, strict=True))
    return {header: column for header, column, names in pairs if header not in usual and column not in names}


def guess_key(files: list[pa.Table], declared: dict[str, dict[str, str]], with_amounts: bool = False) -> list[str]:
    """The fewest columns that are never blank and tell apart the rows of each file."""
    names = files[0].column_names
    filled = [
        name
        for name in names
        if not any(pc.any(pc.equal(pc.utf8_trim_whitespace(rows[name]), "")).as_py() for rows in files)
    ]
    # An amount that happens to differ in every row is a poor key: a restated one would count as a new row.
    amounts = [name for name in filled if declared.get(name, {}).get("type") == "decimal" and name != names[0]]
    labels = sorted(
        (name for name in filled if name not in amounts), key=lambda name: not _CODE.search(name) and name != names[0]
    )
    for candidates in [labels[:_KEY_CANDIDATES]] + [labels[:_KEY_CANDIDATES] + amounts[:2]] * with_amounts:
        for key in chain.from_iterable(combinations(candidates, width) for width in (1, 2, 3)):
            if all(_unique(rows.slice(0, 2000), key) for rows in files) and all(_unique(rows, key) for rows in files):
                return [name for name in filled if name in key]
    return []


def guess_time(rows: pa.Table, declared: dict[str, dict[str, str]]) -> str | None:
    """The first column that dates every row."""
    for name in rows.column_names:
        pattern = "." if declared.get(name, {}).get("type") in ("date", "timestamp") else f"^{PERIOD.pattern}$"
        looks_dated = name in declared or re.search(r"(?i)date|period|month|year|quarter|time", name)
        if (
            looks_dated
            and pc.all(pc.match_substring_regex(rows[name], pattern)).as_py()
            and declared.get(name, {}).get("type") in (None, "date", "timestamp")
        ):
            return str(name)
    return None


def guess_stale_after(times: list[str]) -> str:
    """Three of the usual steps between the newest times, and never under a week."""
    days = sorted({bounds(time[:10])[0] for time in times})[-30:]
    step = (
        median((later - earlier) / timedelta(days=1) for earlier, later in pairwise(days))
        if len(days) > 2
        else _DEFAULT_DAYS / 3
    )
    return f"{max(7, round(3 * step))}d"


def _unique(rows: pa.Table, key: tuple[str, ...]) -> bool:
    return bool(pc.count_distinct(arrow.joined(rows, key)).as_py() == rows.num_rows)


def _plausible(name: str, cells: pa.Array) -> list[ColumnType]:
    filled = cells.filter(pc.not_equal(cells, ""))
    if not len(filled) or _CODE.search(name):
        return []

    def every(pattern: str) -> Any:
        return pc.all(pc.match_substring_regex(filled, pattern, ignore_case=True)).as_py()

    if every(r"^(true|false)$"):
        return ["boolean"]
    if every(r"^\s*(\d{1,4}[-/. ](\d{1,2}|[a-z]{3,9})[-/. ]\d{1,4}|[a-z]{3,9} \d{1,2}, \d{4})([T ].*)?$"):
        return ["date", "timestamp"]
    # A leading zero marks a code; four digits in a column about time mark a year.
    if pc.any(pc.match_substring_regex(filled, r"^-?0\d")).as_py() or (
        every(r"^\d{4}$") and re.search(r"(?i)year|date|period", name)
    ):
        return []
    # A whole amount today may have pence tomorrow, and a decimal takes both.
    return ["decimal"]


def _spelling(kind: ColumnType, cells: pa.Array, stored: pa.Array) -> dict[str, str]:
    """What this sample settles and a later, shorter file might not."""
    pairs = zip(cells.slice(0, 5000).to_pylist(), stored.slice(0, 5000).to_pylist(), strict=True)
    for text, plain in pairs:
        if (
            kind in ("date", "timestamp")
            and (parts := re.match(r"\s*(\d{1,2})[-/. ](\d{1,2})[-/. ]", text))
            and int(parts[1]) != int(parts[2])
        ):
            return {"date_order": "mdy" if int(parts[1]) == int(plain[5:7]) else "dmy"}
        if kind == "decimal" and "," in text and "." in plain:
            return {"decimal_mark": "." if "." in text and text.rindex(".") > text.rindex(",") else ","}
    return {}
