"""Large generated journals and snapshots."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks.harness import TOPUP, Bench, Cost, Row, middle, stored_rows, timed

_COLUMNS = {"paid": {"type": "date"}, "amount": {"type": "decimal"}}
_REFRESH = [*TOPUP, "refresh", "--no-report"]


def _payments(path: Path, numbers: range, version: int = 0) -> None:
    """Ids are scattered, so no range rules them out. One amount in a hundred changes with the version."""
    n = np.arange(numbers.start, numbers.stop)

    def text(values: Any, prefix: str = "") -> pa.Array:
        return pc.binary_join_element_wise(prefix, pa.array(values).cast(pa.string()), "")

    cents = n * 7919 % 10**7 + version * (n % 100 == 0)
    columns = {
        "id": text(n * 2654435761 % 2**32, "P"),
        "paid": text(np.datetime64("2020-01-01") + n // 2740),
        "account": text(n % 500, "ACC"),
        "supplier": text(n * 31 % 20000, "Generated supplier "),
        "amount": pc.binary_join_element_wise(text(cents // 100), pc.utf8_lpad(text(cents % 100), 2, "0"), "."),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def _table(mode: str, path: str = "inbox/*", **more: Any) -> dict[str, Any]:
    return {"source": {"type": "files", "path": path}, "mode": mode, "key": ["id"], "columns": _COLUMNS, **more}


def large_files(bench: Bench) -> Iterator[Row]:
    yield from _journals(bench)
    yield from _snapshots(bench)
    yield from _through_a_bucket(bench)


def _journals(bench: Bench) -> Iterator[Row]:
    for rows in (500_000, 5_000_000):
        folder = bench.project(f"journal{rows}", t=_table("append", time="paid"))
        _payments(folder / "inbox" / "0.csv", range(rows))
        yield f"Journal: first load of {rows:,} rows", timed(folder, *_REFRESH), "", ""
        (folder / "inbox" / "0.csv").unlink()
        costs: list[Cost] = []
        for delta in range(bench.repeat):
            _payments(folder / "inbox" / f"{delta + 1}.csv", range(rows + delta * 10_000, rows + (delta + 1) * 10_000))
            costs.append(timed(folder, *_REFRESH))
        assert stored_rows(folder) == rows + bench.repeat * 10_000
        yield f"Journal of {rows:,} rows: a 10,000-row delta", middle(costs), "", ""


def _snapshots(bench: Bench) -> Iterator[Row]:
    for rows in (100_000, 1_000_000):
        folder, costs = bench.project(f"snapshot{rows}", t=_table("replace")), []
        for version in range(bench.repeat + 1):
            _payments(folder / "inbox" / "snapshot.csv", range(version * 100, rows + version * 100), version)
            costs.append(timed(folder, *_REFRESH))
        yield f"Snapshot of {rows:,} rows: compare and replace", middle(costs[1:]), "", ""
        yield f"`export`, xlsx, {rows:,} rows", timed(folder, *TOPUP, "export", "t", "-o", "t.xlsx"), "", ""


def _through_a_bucket(bench: Bench) -> Iterator[Row]:
    publish = {"publish": {"bucket": "../bucket", "warehouse": "duckdb:///../w.duckdb"}}
    folder = bench.project("bucketed", publish, t=_table("replace", "../bucket/inbox/*", store="bucket"))
    for version in (1, 2):
        _payments(snapshot := bench.folder / "bucket" / "inbox" / f"v{version}.csv", range(3_400_000), version)
        cost = timed(folder, *_REFRESH)
    committed = (path for name in ("data", "metadata") for path in (folder / name).rglob("*") if path.is_file())
    in_git = sum(path.stat().st_size for path in committed)
    work = f"Snapshot of {snapshot.stat().st_size / 1e6:.0f} MB: second version, through a folder bucket into DuckDB"
    yield work, cost, "", f"{in_git / 1000:.0f} KB in git"
