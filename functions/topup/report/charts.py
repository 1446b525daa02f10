"""The data behind the charts, in small files that the page loads only when they are wanted."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from topup import arrow, partitions
from topup.grid import Grid
from topup.periods import bounds
from topup.report.series import SeriesReader, SeriesView
from topup.spans import Span
from topup.store.table import StoredTable

Payload = dict[str, Any]

_POINTS_IN_A_FILE = 12_000
_PLAIN_POINTS = 3000
_PLAIN_COLUMNS = 6
_HISTORY_STEPS = 240


def series_payloads(
    reader: SeriesReader, views: list[SeriesView], revised: pa.Table | None
) -> Iterator[dict[str, Payload]]:
    """The series' charts by id, a file's worth at a time. Times are hours since 1970."""
    marks = _revised_periods(revised, reader)
    chunk: dict[str, Payload] = {}
    points = 0
    for view in views:
        lines = [_line(reader, view, column, marks[view.id, column]) for column in reader.columns]
        calendar = reader.calendar
        chunk[view.id] = {
            "name": view.name,
            "lines": [line for line in lines if line["times"] or line["history"]],
            "holes": [_hours(reader, span) for span in calendar.numbers(view.state.holes[-200:])],
            "new": []
            if view.result.added >= view.state.rows
            else [_hours(reader, span) for span in calendar.numbers(view.result.new)],
        }
        points += sum(len(line["times"]) + 3 * len(line["history"]) for line in lines)
        if points >= _POINTS_IN_A_FILE:
            yield chunk
            chunk, points = {}, 0
    if chunk:
        yield chunk


def plain_payload(table: StoredTable) -> dict[str, Payload]:
    """For a table without series: its numbers if it has one row a date, or else its rows in each partition."""
    layout, blobs = table.layout, table.manifest.partitions
    if layout.time and layout.key == [layout.time] and blobs:
        rows = pa.concat_tables(table.rows(name) for name in table.names[-24:])
        rows = rows.slice(max(0, rows.num_rows - _PLAIN_POINTS))
        times = np.array([bounds(time)[0].timestamp() // 3600 for time in rows[layout.time].to_pylist()])
        lines = []
        for column in layout.numeric or [name for name in layout.columns if name != layout.time]:
            known = ~np.isnan(values := arrow.floats(rows[column]))
            if known.mean() > 0.5:
                points = {"times": times[known].tolist(), "values": values[known].tolist()}
                lines.append({"column": column, "unit": column, "history": [], "revised": [], **points})
        if lines:
            return {"all": {"name": table.name, "lines": lines[:_PLAIN_COLUMNS], "holes": [], "new": []}}
    if len(blobs) > 1:
        return {"all": {"bars": {"names": table.names, "rows": [blobs[name].rows for name in table.names]}}}
    return {}


def _hours(reader: SeriesReader, span: Span) -> Span:
    return reader.hour(span[0]), reader.hour(span[1])


def _line(reader: SeriesReader, view: SeriesView, column: str, revised: list[int]) -> Payload:
    periods, values = reader.recent(view.id, column)
    parts = (summary.series.get(view.id) for summary in reader.summaries.values())
    spreads = [part.columns.get(column) if part else None for part in parts]
    history = []
    step = -(-len(spreads) // _HISTORY_STEPS)
    for start in range(0, len(spreads), step) if len(reader.recent_partitions) < len(spreads) else []:
        if group := [spread for spread in spreads[start : start + step] if spread]:
            low, high = min(group, key=lambda spread: spread.low), max(group, key=lambda spread: spread.high)
            history.append([reader.hour(low.low_at), low.low, reader.hour(high.high_at), high.high])
        elif history and history[-1]:
            history.append([])
    return {
        "column": column,
        "unit": view.state.units.get(column) or column,
        "times": list(map(reader.hour, periods.tolist())),
        "values": [int(value) if value.is_integer() and abs(value) < 1e15 else value for value in values.tolist()],
        "history": history,
        "revised": [reader.hour(period) for period in revised],
    }


def _revised_periods(revised: pa.Table | None, reader: SeriesReader) -> dict[tuple[str, str], list[int]]:
    found = defaultdict(list)
    if revised is not None and reader.whole and set(reader.layout.key) <= set(revised.column_names):
        grid = Grid(revised, reader.layout)
        first = (partitions.span_of(reader.recent_partitions[0], reader.layout) or reader.whole)[0]
        chosen = np.flatnonzero(grid.periods >= first)
        for code, period, column in zip(
            grid.codes[chosen].tolist(),
            grid.periods[chosen].tolist(),
            revised["column"].take(chosen).to_pylist(),
            strict=True,
        ):
            found[grid.ids[code], column].append(period)
    return found
