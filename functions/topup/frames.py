"""Tables as DataFrames."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from topup import arrow
from topup.errors import UsageError
from topup.periods import bounds, parse_moment
from topup.project import Project
from topup.selection import facets_of
from topup.state import Layout, Manifest, Selector
from topup.store.commit import settled
from topup.store.history import open_table
from topup.typed import frame
from topup.wording import choices

Wanted = str | Mapping[str, str]
Time = str | int | date


def read(
    table: str,
    series: Wanted | Sequence[Wanted] | None = None,
    start: Time | None = None,
    end: Time | None = None,
    as_of: str | date | None = None,
    folder: str | Path = ".",
) -> Any:
    """A table as a typed pandas DataFrame. Only the partitions between `start` and `end` are opened.

    `series` is a name such as `"CISO/PGAE"`, one facet value, a dict of column values, or a list of those.
    `start` and `end` are inclusive: `end="2024-06"` takes all of June. `as_of` is a date or a commit.
    """
    project = Project(Path(folder).resolve())
    with settled(project):
        stored = open_table(project, table, as_of.isoformat() if isinstance(as_of, date) else as_of)
        layout = stored.layout
        if (start or end) and not layout.time:
            raise UsageError(f"The table {table!r} has no time column, so start and end do not apply.")
        first, last = _moment(start, 0), _moment(end, 1)
        selectors = _selectors(series, stored.manifest)
        pieces = [arrow.empty(layout.columns)]
        for name in stored.names:
            times = stored.manifest.partitions[name].times
            if (first or last) and not (times and _within(times[0], None, last) and _within(times[1], first, None)):
                continue
            rows = stored.rows(name)
            pieces.append(_filtered(rows, layout, selectors, first, last))
    return frame(pa.concat_tables(pieces), stored.manifest)


def _moment(time: Time | None, side: int) -> datetime | None:
    if time is None:
        return None
    text = time.isoformat() if isinstance(time, date) else str(time)
    try:
        if len(text) > len("2024-01-01T00"):
            return parse_moment(text)
        return bounds(text)[side] + side * timedelta(hours=1, microseconds=-1)
    except ValueError as error:
        raise UsageError(f"start and end must be dates or periods: {error}.") from None


def _within(time: str, first: datetime | None, last: datetime | None) -> bool:
    moment = _moment(time, 0) if time else None
    return bool(moment and (not first or moment >= first) and (not last or moment <= last))


def _filtered(
    rows: pa.Table, layout: Layout, selectors: list[Selector] | None, first: datetime | None, last: datetime | None
) -> pa.Table:
    if selectors is not None:
        wanted = np.zeros(rows.num_rows, np.bool_)
        for names in {tuple(selector) for selector in selectors}:
            keys = [arrow.SEPARATOR.join(selector.values()) for selector in selectors if tuple(selector) == names]
            wanted |= arrow.mask(pc.is_in(arrow.joined(rows, names), pa.array(keys, pa.string())))
        rows = rows.filter(wanted)
    if (first or last) and rows.num_rows:
        codes, times = arrow.encode(rows[layout.time])
        rows = rows.filter(np.array([_within(time, first, last) for time in times], np.bool_)[codes])
    return rows


def _selectors(series: Wanted | Sequence[Wanted] | None, manifest: Manifest) -> list[Selector] | None:
    """A name that matches nothing is an error: an empty frame would look like a result."""
    if series is None:
        return None
    known = {name: facets_of(name, manifest.layout.facets) for name in manifest.series}
    selectors = []
    for wanted in [series] if isinstance(series, str | Mapping) else series:
        if isinstance(wanted, str):
            found = (
                [known[wanted]]
                if wanted in known
                else [facets for facets in known.values() if wanted in facets.values()]
            )
        else:
            for column in wanted.keys() - set(manifest.layout.columns):
                raise UsageError(f"The table has no column {column!r}. {choices(column, manifest.layout.columns)}")
            exists = (
                not known
                or wanted.keys() - set(manifest.layout.facets)
                or any(wanted.items() <= f.items() for f in known.values())
            )
            found = [dict(wanted)] if exists else []
        if not found:
            raise UsageError(f"The table has no series {wanted!r}. {choices(str(wanted), known)}")
        selectors += found
    return selectors
