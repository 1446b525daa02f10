"""Everything that the page shows about one table."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from topup import arrow
from topup.errors import TopupError
from topup.outline import Group, groups
from topup.periods import parse_moment
from topup.project import Project
from topup.quality import CHECKS
from topup.quality.table import lateness_advice
from topup.record import TableResult
from topup.report import charts, markup
from topup.report.clock import Clock
from topup.report.downloads import Download, resource, write_downloads
from topup.report.series import SeriesReader, SeriesView
from topup.state import Manifest
from topup.store.revisions import OWN_COLUMNS, days_late, recent_revisions
from topup.store.table import StoredTable
from topup.typed import fields

SERIES_LISTED = 100
_CHARTED_AT_FIRST = 4
_REVISIONS_LISTED = 30
_REVISION_FILES = 5
_PREVIEW_ROWS = 12
_AXIS_LABELS = 5


@dataclass
class Check:
    name: str
    meaning: str
    groups: list[Group]

    @property
    def outcome(self) -> str:
        return next((group.level for group in self.groups if group.level != "info"), "passed")


@dataclass
class TableView:
    name: str
    result: TableResult
    checks: list[Check]
    title: str = ""
    noun: str = "period"
    unavailable: str = ""
    series: list[SeriesView] = field(default_factory=list)
    axis: list[str] = field(default_factory=list)
    chart: dict[str, Any] = field(default_factory=dict)
    chart_files: dict[str, int] = field(default_factory=dict)
    preview: list[dict[str, str]] = field(default_factory=list)
    types: dict[str, str] = field(default_factory=dict)
    revisions: list[dict[str, str]] = field(default_factory=list)
    revision_count: int = 0
    lateness: str = ""
    versions: list[str] = field(default_factory=list)
    downloads: list[Download] = field(default_factory=list)
    read_options: str = ""
    resource: dict[str, Any] | None = None


def table_view(project: Project, name: str, result: TableResult, clock: Clock, room: int) -> TableView:
    """The view, with the table's chart and download files written into the site."""
    found = groups(name, result.findings)
    applied = {*result.checks, *(group.check for group in found)}
    checks = [
        Check(check, meaning, [g for g in found if g.check == check])
        for check, meaning in CHECKS.items()
        if check in applied
    ]
    view = TableView(
        name, result, sorted(checks, key=lambda check: ("error", "warning", "passed").index(check.outcome))
    )
    try:
        table = StoredTable(project, name)
        view.title = table.manifest.title
        if table.layout.columns and not result.private:
            _add_contents(view, table, project.site, clock)
            view.downloads = write_downloads(table, project.site, room)
            view.resource = (
                resource(table, view.downloads) if all(download.on_site for download in view.downloads) else None
            )
    except Exception as error:
        # The status must be published even when the rows cannot be read or drawn.
        cause = error.message if isinstance(error, TopupError) else f"Drawing them raised {type(error).__name__}."
        return TableView(name, result, view.checks, unavailable=cause)
    return view


def _add_contents(view: TableView, table: StoredTable, site: Path, clock: Clock) -> None:
    manifest, layout = table.manifest, table.layout
    revisions = list(recent_revisions(table, _REVISION_FILES))
    view.revisions = _listed(revisions, table)
    view.revision_count, view.lateness = (
        sum(blob.rows for blob in manifest.revisions.values()),
        lateness_advice(manifest.lateness),
    )
    # Left to guess, pandas reads the id 0001 as 1 and the code NA as missing.
    texts = {field.name: "str" for field in fields(manifest) if field.type == "text"}
    view.read_options = f"dtype={json.dumps(texts)}, keep_default_na=False, na_values={json.dumps(_missing(manifest))}"
    view.versions = [version.name for version in manifest.versions]
    if layout.regular and manifest.series:
        reader = SeriesReader(table)
        view.series, view.noun = reader.views(view.result), layout.calendar.noun
        own = [rows for rows in revisions if rows["run"][0].as_py() == view.result.run]
        chunks = (
            list(charts.series_payloads(reader, view.series, pa.concat_tables(own) if own else None))
            if reader.columns
            else []
        )
        if whole := reader.whole:
            ticks = (whole[0] + (whole[1] - whole[0]) * step // (_AXIS_LABELS - 1) for step in range(_AXIS_LABELS))
            view.axis = [layout.calendar.text(tick)[:10] for tick in ticks]
    else:
        chunks = list(filter(None, [charts.plain_payload(table)]))
        view.types = {
            column: layout.types.get(column, "text") + (", key" if column in layout.key else "")
            for column in layout.columns
        }
        dated = [name for name in table.names if manifest.partitions[name].times]
        if (name := (dated or table.names or [""])[-1]) and (
            not manifest.bucket or table.cached(manifest.partitions[name]).exists()
        ):
            rows = table.rows(name)
            view.preview = arrow.sample(
                rows.slice(max(0, rows.num_rows - _PREVIEW_ROWS) if dated else 0), _PREVIEW_ROWS
            )
    _write_charts(view, chunks, site, clock, hourly=layout.frequency == "hourly" and layout.regular)


def _missing(manifest: Manifest) -> list[str] | dict[str, list[str]]:
    markers = manifest.markers
    return {name: ["", *markers] for name in manifest.layout.measures} if markers else [""]


def _write_charts(
    view: TableView, chunks: list[dict[str, charts.Payload]], site: Path, clock: Clock, hourly: bool
) -> None:
    (site / "charts").mkdir(exist_ok=True)
    for number, chunk in enumerate(chunks):
        name = f"{view.name}.{number}"
        (site / "charts" / f"{name}.js").write_text(markup.script(name, chunk), "utf-8")
        view.chart_files |= dict.fromkeys(chunk, number)
    if view.chart_files:
        first = list(view.chart_files.items())[:_CHARTED_AT_FIRST]
        has_history = any(line["history"] for payload in chunks[0].values() for line in payload.get("lines", []))
        view.chart = {
            "table": view.name,
            "zone": clock.zone if hourly else None,
            "picked": first,
            "history": has_history,
        }
    if rest := view.series[SERIES_LISTED:]:
        html = str(markup.render("more_series.html", table=view, rest=rest, clock=clock))
        (site / "charts" / f"{view.name}.more.js").write_text(markup.script(f"{view.name}.more", html), "utf-8")


def _listed(revisions: list[pa.Table], table: StoredTable) -> list[dict[str, str]]:
    layout, listed = table.layout, list[dict[str, str]]()
    for rows in revisions:
        # A removed row has a line for each of its values; one is enough here.
        is_removal = pc.equal(rows["change"], "removed")
        first_column = arrow.flat(rows["column"].filter(is_removal))[:1]
        rows = rows.filter(pc.or_(pc.invert(is_removal), pc.is_in(rows["column"], first_column)))
        for row in reversed(arrow.sample(rows.slice(max(0, rows.num_rows - _REVISIONS_LISTED)), _REVISIONS_LISTED)):
            found, time = parse_moment(row["run"].partition("-")[0]), row.get(layout.time or "")
            late = days_late(layout, layout.calendar.last_number(time), found) if time else None
            key = " · ".join(cell for name, cell in row.items() if name not in OWN_COLUMNS)
            listed.append(row | {"key": key, "found": found.isoformat(), "late": "" if late is None else f"{late:,} d"})
    return listed[:_REVISIONS_LISTED]
