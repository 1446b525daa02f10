"""The run log, split by month, and the latest result of each table."""

import csv
import shutil
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from topup.errors import TopupError
from topup.project import Project
from topup.record import Counts, Finding, RunRecord, SeriesResult, TableResult
from topup.store import metadata
from topup.store.commit import Transaction, settled

LATEST = "metadata/latest.json"
COLUMNS = (
    *("time", "run", "table", "series", "file", "kind", "asked_from", "asked_to", "received_from", "received_to"),
    *("rows_before", *Counts.__struct_fields__, "rows_after", "outcome", "health", "seconds", "url", "comment"),
)
_LONGEST_COMMENT = 2000


def read_latest(project: Project) -> RunRecord | None:
    """The last run, with the last result of every table that it left out."""
    with settled(project):
        path = project.root / LATEST
        return metadata.decode(path.read_bytes(), RunRecord, LATEST) if path.exists() else None


def previous_results(project: Project) -> dict[str, TableResult]:
    """The last result of each table. A damaged record must not stop the run that will replace it."""
    with suppress(TopupError):
        return latest.tables if (latest := read_latest(project)) else {}
    return {}


def write_latest(project: Project, record: RunRecord, log: bool = False) -> None:
    """Save the record as the latest and, if asked, add it to the log, both or neither."""
    with settled(project):
        known = previous_results(project)
        known |= {name: _standing(result, known.get(name)) for name, result in record.tables.items()}
        tables = {name: known[name] for name in project.raw_settings()["tables"] if name in known}
        change = Transaction(project, project.scratch / "log")
        change.place(LATEST).write_bytes(metadata.encode(msgspec.structs.replace(record, tables=tables), depth=4))
        if log:
            path = f"metadata/log/{record.started[:7]}.csv"
            if (project.root / path).exists():
                shutil.copyfile(project.root / path, change.place(path))
            with change.place(path).open("a", encoding="utf-8", newline="") as file:
                writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
                if not file.tell():
                    writer.writeheader()
                writer.writerows({name: _as_text(cell) for name, cell in row.items()} for row in _rows(record))
        change.commit()


def write_own_record(project: Project, record: RunRecord) -> None:
    """Leave this run's record for the process that started it. Dry runs leave one too."""
    (project.scratch / "run.json").write_bytes(msgspec.json.encode(record))


def read_own_record(project: Project, run: str | None = None) -> RunRecord | None:
    """The record of that run, or of the last one in this folder; None if it did not reach its last step."""
    with suppress(OSError, msgspec.DecodeError):
        record = msgspec.json.decode((project.scratch / "run.json").read_bytes(), type=RunRecord)
        return record if run in (None, record.id) else None
    return None


def table_rows(project: Project, months: int) -> Iterator[dict[str, str]]:
    """The log's rows for whole tables, from its last few files."""
    for path in sorted(project.root.glob("metadata/log/*.csv"))[-months:]:
        with path.open(encoding="utf-8", errors="replace", newline="") as file:
            yield from (row for row in csv.DictReader(file) if row.get("health"))


def _standing(result: TableResult, before: TableResult | None) -> TableResult:
    """Loading a file by hand asks nothing of the source, so it clears none of the source's problems."""
    if not before or result.kinds != ["load"] or before.kinds == ["load"] or not before.problems:
        return result
    status = result.status if before.ok else before.status
    return msgspec.structs.replace(
        result,
        kinds=["load", "earlier problems"],
        status=status,
        last_success=before.last_success,
        findings=before.problems + result.findings,
    )


def _rows(record: RunRecord) -> Iterator[dict[str, object]]:
    for name, table in record.tables.items():
        common = {"time": record.started, "run": record.id, "table": name}
        by_series: dict[str | None, list[Finding]] = {}
        for finding in table.findings:
            by_series.setdefault(finding.series, []).append(finding)
        yield common | _work(table) | {
            "rows_before": table.rows_before, "rows_after": table.rows_after, "outcome": table.status,
            "health": table.health, "seconds": record.seconds, "url": record.url,
            "comment": _comment(by_series.get(None, [])) or table.changes,
        }  # fmt: skip
        for file in table.files:
            sizes = {"rows_before": file.rows_before, "rows_after": file.rows_after}
            yield common | _counts(file) | sizes | {"file": file.name, "kind": "file", "outcome": file.status}
        for series in sorted({*table.series, *filter(None, by_series)}):
            result = table.series.get(series, SeriesResult())
            if result.changed or series in by_series:
                outcome = "updated" if result.changed else "unchanged"
                comment = _comment(by_series.get(series, []))
                yield common | _work(result) | {"series": series, "outcome": outcome, "comment": comment}


def _counts(result: Counts) -> dict[str, object]:
    return {name: getattr(result, name) for name in Counts.__struct_fields__}


def _work(result: TableResult | SeriesResult) -> dict[str, object]:
    ranges = (*(result.asked or ("", "")), *(result.received or ("", "")))
    named = dict(zip(("asked_from", "asked_to", "received_from", "received_to"), ranges, strict=True))
    return _counts(result) | named | {"kind": "+".join(result.kinds) or "check"}


def _comment(findings: list[Finding]) -> str:
    return " ".join(" ".join(finding.message for finding in findings).split())[:_LONGEST_COMMENT]


def _as_text(cell: object) -> object:
    # The log is opened in spreadsheets, where a cell that starts like a formula would run as one.
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
