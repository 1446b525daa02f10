"""Each table's state, from the metadata alone."""

import msgspec

from topup.outline import problem_lines
from topup.project import Project
from topup.record import Finding, Publication
from topup.store import metadata, runlog
from topup.store.commit import settled
from topup.wording import count


class TableStatus(msgspec.Struct):
    """`problems` are the last run's warnings and errors; `holes` counts the ranges missing in all series."""

    status: str
    rows: int
    newest: str | None
    series: int
    holes: int
    last_attempt: str | None
    last_success: str | None
    problems: list[Finding]


class Status(msgspec.Struct):
    tables: dict[str, TableStatus]
    unpublished: list[Publication]


def read_status(project: Project) -> Status:
    followed, names = project.raw_settings()["tables"], project.table_names()
    with settled(project):
        latest = runlog.read_latest(project)
        tables = {}
        for name in names:
            manifest, result = metadata.read_manifest(project, name), latest.tables.get(name) if latest else None
            tables[name] = TableStatus(
                result.status if result else "not refreshed yet" if name in followed else "no longer in series.json",
                manifest.rows,
                manifest.newest,
                len(manifest.series),
                sum(len(series.holes) for series in manifest.series.values()),
                result.attempted if result else None,
                result.last_success if result else None,
                [finding for finding in result.findings if finding.level != "info"] if result else [],
            )
    return Status(tables, latest.failed_publications if latest else [])


def status_json(status: Status) -> str:
    return msgspec.json.encode(status).decode()


def status_lines(status: Status) -> list[str]:
    lines = []
    for name, table in status.tables.items():
        facts = [table.status, count(table.rows, "row"), table.newest and f"newest {table.newest}"]
        facts += [
            count(table.series, "series") if table.series else None,
            count(table.holes, "hole") if table.holes else None,
        ]
        lines.append(f"{name}: {', '.join(filter(None, facts))}")
        if table.last_attempt:
            lines.append(f"  last attempt {table.last_attempt}, last success {table.last_success or 'never'}")
        lines += problem_lines(name, table.problems)
    lines += [each.summary for each in status.unpublished]
    return lines or ["There are no tables yet. Add one with `topup add URL`."]
