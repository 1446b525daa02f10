"""The changes, by key, between two states of a table."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from msgspec import structs

from topup import arrow
from topup.changes import ADDED, Rules, compare, in_order
from topup.state import Layout
from topup.store.table import StoredTable

COLUMNS = ("table", "change", "key", "column", "old", "new")


def differences(old: StoredTable, new: StoredTable) -> Iterator[tuple[str, ...]]:
    """One row for each added row, removed row and revised value. Unchanged partitions are not opened."""
    columns = list(dict.fromkeys([*new.layout.columns, *old.layout.columns]))
    layout = structs.replace(new.layout if new.layout.columns else old.layout, columns=columns)
    before, after = old.manifest.partitions, new.manifest.partitions
    changed = [
        name
        for name in sorted({*before, *after})
        if name not in before or name not in after or before[name].hash != after[name].hash
    ]
    together = layout.keys_can_move or (before and after and old.layout.grain != new.layout.grain)
    for names in [changed] if together else [[name] for name in changed]:
        stored, incoming = (_rows(table, names, columns) for table in (old, new))
        result = compare(in_order(stored, layout)[0], incoming, np.ones(stored.num_rows, np.bool_), layout, Rules())
        for row in result.removed.to_pylist():
            yield new.name, "removed", _key(row, layout), "", _values(row, layout), ""
        for row in result.incoming.filter(result.outcome == ADDED).to_pylist():
            yield new.name, "added", _key(row, layout), "", "", _values(row, layout)
        for revision in result.revisions:
            rows = result.incoming.take(revision.where).to_pylist()
            for row, was in zip(rows, revision.old.to_pylist(), strict=True):
                yield new.name, "revised", _key(row, layout), revision.column, was, row[revision.column]


def _rows(table: StoredTable, names: list[str], columns: list[str]) -> pa.Table:
    pieces = (arrow.conform(table.rows(name), columns) for name in names if name in table.manifest.partitions)
    return pa.concat_tables([arrow.empty(columns), *pieces])


def _key(row: dict[str, str], layout: Layout) -> str:
    return ", ".join(f"{name}={row[name]}" for name in layout.key)


def _values(row: dict[str, str], layout: Layout) -> str:
    return ", ".join(f"{name}={cell}" for name, cell in row.items() if name not in layout.key)
