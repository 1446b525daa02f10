"""Applying a spooled delivery to a draft, one partition at a time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from topup import arrow, partitions, spans
from topup.arrow import Mask
from topup.batch import Window
from topup.changes import ADDED, REVISED, Comparison, Rules, compare, in_order
from topup.grid import Grid
from topup.state import Layout
from topup.store.draft import Draft, key_bounds
from topup.store.spool import Spool
from topup.summaries import Numbers, Summary


@dataclass
class Staged:
    """One partition, compared and, if it changed, staged."""

    name: str
    comparison: Comparison
    stored: Grid
    incoming: Grid
    rows: Grid
    # The stored rows for which the delivery is complete, and those for which it sent nothing at all.
    covered: Mask
    emptied: Mask
    summary: Summary
    numbers: dict[str, Numbers]


def stage(draft: Draft, spool: Spool, columns: list[str], rules: Rules, use_windows: bool) -> Iterator[Staged]:
    """Give the draft these columns and the spool's rows."""
    old_columns, stored_names = draft.layout.columns, set(draft.names)
    layout = draft.layout
    layout.columns = columns
    windows, empty_windows = (spool.windows, spool.empty_windows) if use_windows else ([], [])
    routed = _Routed(draft, spool)
    touched = {name for name in stored_names if columns != old_columns or _touching(windows, name, layout)}
    leaving: dict[str, list[pa.Table]] = defaultdict(list)
    for name in sorted(touched | routed.names):
        rows = arrow.conform(draft.rows(name, old_columns), columns) if name in stored_names else arrow.empty(columns)
        stored = Grid(rows if columns == old_columns else in_order(rows, layout)[0], layout)
        covered = _covered(stored, _touching(windows, name, layout))
        comparison = compare(stored.rows, routed.read(name), covered, layout, rules)
        if any(revision.column == layout.time for revision in comparison.revisions):
            _send_on(comparison, name, layout, leaving)
        grid = Grid(comparison.rows, layout)
        incoming = grid if not rows.num_rows and _is_same(comparison, columns) else Grid(comparison.incoming, layout)
        changed = columns != old_columns or comparison.removed.num_rows or (comparison.outcome <= REVISED).any()
        summary, numbers = draft.put(name, grid) if changed else (Summary(), {})
        emptied = _covered(stored, _touching(empty_windows, name, layout))
        yield Staged(name, comparison, stored, incoming, grid, covered, emptied, summary, numbers)
    for name, pieces in leaving.items():
        draft.put(name, Grid(in_order(pa.concat_tables([draft.rows(name), *pieces]), layout)[0], layout))


def _is_same(comparison: Comparison, columns: list[str]) -> bool:
    return bool(comparison.incoming.column_names == columns and (comparison.outcome == ADDED).all())


def _send_on(comparison: Comparison, name: str, layout: Layout, leaving: dict[str, list[pa.Table]]) -> None:
    """Take out the rows whose revised time puts them in another partition."""
    codes, names = partitions.homes(comparison.rows, layout)
    stays = np.array([home == name for home in names])[codes]
    for home, rows in partitions.split(comparison.rows.filter(~stays), layout):
        leaving[home].append(rows)
    comparison.rows, comparison.fresh = comparison.rows.filter(stays), comparison.fresh[stays]


def _touching(windows: list[Window], name: str, layout: Layout) -> list[Window]:
    span = partitions.span_of(name, layout) if windows else None
    return [w for w in windows if not (span and w.span) or (w.span[0] <= span[1] and span[0] <= w.span[1])]


def _covered(stored: Grid, windows: list[Window]) -> Mask:
    covered = np.zeros(stored.rows.num_rows, np.bool_)
    alike: dict[int, list[Window]] = defaultdict(list)
    for window in windows if stored.rows.num_rows else []:
        alike[id(window.selectors)].append(window)
    for group in alike.values():
        selected = stored.selected(group[0].selectors)
        if any(window.span is None for window in group):
            covered |= selected
        for span in spans.union(window.span for window in group if window.span):
            covered |= selected & stored.within(span)
    return covered


class _Routed:
    """The spool's rows, each under the partition in which its key is stored or first arrives.

    That is where its time puts it, unless the key lacks the time and turns up with two of them.
    """

    def __init__(self, draft: Draft, spool: Spool) -> None:
        self._spool, self.names = spool, set(spool.names)
        self._staying: dict[str, Mask] = {}
        self._arriving: dict[str, list[pa.Table]] = defaultdict(list)
        self._nothing = arrow.empty(draft.layout.order)
        if draft.layout.keys_can_move and spool.rows:
            self._route(draft)

    def read(self, name: str) -> pa.Table:
        rows = self._spool.read(name)
        if name in self._staying:
            rows = rows.filter(self._staying[name])
        return pa.concat_tables([rows, *self._arriving[name]]) if self._spool.rows else self._nothing

    def _route(self, draft: Draft) -> None:
        layout, spooled = draft.layout, self._spool.names
        pieces = [self._spool.read(name, layout.key) for name in spooled]
        incoming = pa.concat_tables(pieces)
        keys = arrow.joined(incoming, layout.key)
        extremes = pc.min_max(key_bounds(incoming, layout)).as_py()
        searched = [
            name
            for name, blob in draft.manifest.partitions.items()
            if not blob.keys or (blob.keys[0] <= extremes["max"] and extremes["min"] <= blob.keys[1])
        ]
        names = spooled + searched
        own = np.repeat(np.arange(len(spooled)), [piece.num_rows for piece in pieces])
        home = own.copy()
        stored = [arrow.joined(draft.rows(name, layout.key), layout.key) for name in searched]
        # One search over all partitions, so that the incoming keys are hashed once.
        found = arrow.positions(pa.chunked_array([keys, *stored]), keys)
        first, matches = found[: len(keys)], found[len(keys) :]
        places = [spooled.index(name) if name in self.names else len(spooled) + n for n, name in enumerate(searched)]
        home[matches[matches >= 0]] = np.repeat(np.array(places, np.int32), list(map(len, stored)))[matches >= 0]
        home = home[first]
        for position in np.unique(own[home != own]).tolist():
            homes = home[own == position]
            stays = self._staying[spooled[position]] = homes == position
            for name, rows in partitions.group(
                self._spool.read(spooled[position]).filter(~stays), homes[~stays], names
            ):
                self._arriving[name].append(rows)
                self.names.add(name)
