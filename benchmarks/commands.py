"""Everything that a user calls, at the usual size and at ten times that. Always on generated data."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import TOPUP, Bench, Cost, Row, Source, commit, timed

_PUBLISH = {"publish": {"bucket": "../bucket", "warehouse": "duckdb:///w.duckdb"}}
_READ_A_MONTH = "import topup; topup.read('t', start='2024-06', end='2024-06')"
_COMMANDS = {
    "`status`": ["status"],
    "`verify`": ["verify"],
    "`export`, CSV": ["export", "t"],
    "`export --as-of`, CSV": ["export", "t", "--as-of", "HEAD"],
    "`export`, Parquet": ["export", "t", "-o", "../t.parquet"],
    "`query`, a sum by series": ["query", "select subba, sum(value) from t group by 1"],
    "`diff`, a few days": ["diff", "HEAD", "--format", "csv"],
    "`load`, one row": ["load", "t", "../row.csv"],
    "`report`": ["report"],
}


def as_history_grows(bench: Bench) -> Iterator[Row]:
    (bench.folder / "row.csv").write_text("period,parent,subba,value\n2024-06-01T00,DEMO,S00001,1\n")
    costs = []
    for years in (5, 50):
        with bench.source("--years", str(years)) as source:
            costs.append(dict(_on_one_history(bench, source, f"{years}")))
    yield from _side_by_side(costs[0], costs[1], "50 years")


def _on_one_history(bench: Bench, source: Source, name: str) -> Iterator[tuple[str, Cost]]:
    folder = bench.project(name, t=source.table())
    yield "Backfill (one run)", source.refresh(folder)
    commit(folder)
    source.refresh(folder)
    yield "Daily run", bench.in_turn(source, lambda: source.refresh(folder))[0]
    for work, arguments in _COMMANDS.items():
        yield work, timed(folder, *TOPUP, *arguments)
    yield "`topup.read`, one month", timed(folder, sys.executable, "-c", _READ_A_MONTH)
    yield "`publish` to a folder and DuckDB, first", _publish(bench, source, folder)
    source.next_day()
    source.refresh(bench.project(name, t=source.table()))
    yield "`publish`, a day", _publish(bench, source, folder)


def _publish(bench: Bench, source: Source, folder: Path) -> Cost:
    return timed(bench.project(folder.name, _PUBLISH, t=source.table()), *TOPUP, "publish")


def many_series_and_tables(bench: Bench) -> Iterator[Row]:
    costs: list[dict[str, Cost]] = [{}, {}]
    for found, scale in zip(costs, (1, 10), strict=True):
        with bench.source("--monthly", "--series", str(5000 * scale), "--years", "10") as source:
            folder = bench.project(f"monthly{scale}", t=source.table())
            found["Monthly route, 5,000 series, ten years: backfill"] = source.refresh(folder)
            for latency in (0, 2):
                source.control(latency=latency)
                found[f"Monthly route: daily run, {latency} s latency"] = source.refresh(folder)
            found["Monthly route: `report`"] = timed(folder, *TOPUP, "report")
        with bench.source("--series", str(50 * scale), "--years", "1") as source:
            tables = {
                f"t{number}": source.table(series=[{"subba": f"S{number:05}"}], start="2024-10")
                for number in range(50 * scale)
            }
            source.refresh(folder := bench.project(f"tables{scale}", None, **tables))
            for latency in (0, 2):
                source.control(latency=latency)
                source.next_day()
                found[f"50 tables: daily run, {latency} s latency"] = source.refresh(folder)
    yield from _side_by_side(costs[0], costs[1], "ten times as many")


def _side_by_side(usual: dict[str, Cost], large: dict[str, Cost], label: str) -> Iterator[Row]:
    for work, cost in usual.items():
        time, memory = large[work].seconds / cost.seconds, large[work].megabytes / cost.megabytes
        ratios = f"{time:.2f}× the time, {memory:.2f}× the memory"
        yield work, cost, f"{label}: {large[work]}", ratios
