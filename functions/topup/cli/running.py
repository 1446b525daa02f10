"""The commands that run the five steps or draw the report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from topup.cli.output import print_json, say, table_lines
from topup.project import Project

if TYPE_CHECKING:
    from topup.options import Options
    from topup.record import RunRecord

AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show what would change, and save nothing.")]
Now = Annotated[str | None, Option(metavar="TIMESTAMP", help="The clock, for replays.")]


def refresh(
    no_report: Annotated[bool, Option("--no-report", help="Run without Quarto.")] = False,
    table: Annotated[str | None, Option(metavar="NAME", help="Only this table.")] = None,
    since: Annotated[str | None, Option(metavar="PERIOD", help="Read again from this period on.")] = None,
    accept: Annotated[bool, Option("--accept", help="Land what a guard held. Needs --table.")] = False,
    drop_withdrawn: Annotated[
        bool, Option("--drop-withdrawn", help="Remove rows that EIA no longer serves. Needs --table and --since.")
    ] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    now: Now = None,
) -> None:
    """Fetch, test and save every table, and write the report."""
    from topup.options import Options

    options = Options(
        table=table, since=since, accept=accept, drop_withdrawn=drop_withdrawn, dry_run=dry_run, now=now
    ).checked()
    if no_report:
        raise _conclude(_run(options), [], as_json)
    from topup.config.load import load_settings
    from topup.report.rendering import render_report

    load_settings(project := Project(), table)
    rendered = render_report(project, options)
    if not as_json and (project.site / "index.html").exists():
        say("The report is _site/index.html", error=True)
    raise _conclude(rendered.record, rendered.problems, as_json)


def load(
    table: str,
    files: Annotated[list[Path], Argument(metavar="FILE...", exists=True, dir_okay=False)],
    replace: Annotated[bool, Option("--replace", help="Swap the whole table for these files.")] = False,
    accept: Annotated[bool, Option("--accept", help="Land what a guard would hold.")] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    now: Now = None,
) -> None:
    """Load files into a table by hand, in the table's mode."""
    from topup.options import Options

    options = Options(
        table=table, files=list(map(str, files)), replace=replace, accept=accept, dry_run=dry_run, now=now
    )
    raise _conclude(_run(options), [], as_json)


def report(
    preview: Annotated[bool, Option("--preview", help="Serve it, and draw it again on each save.")] = False,
) -> None:
    """Write the report again, without fetching or logging."""
    from topup.config.load import load_settings
    from topup.options import Options
    from topup.report import quarto
    from topup.report.rendering import render_report

    load_settings(project := Project())
    if preview:
        raise Exit(quarto.preview(project))
    if problems := render_report(project, Options(report_only=True)).problems:
        say(*problems, error=True)
        raise Exit(1)
    say("The report is _site/index.html")


def github(step: Literal["refresh", "deliver"]) -> None:
    """One step of the workflow."""
    from topup.github import job

    raise Exit(0 if {"refresh": job.refresh_step, "deliver": job.deliver_step}[step](Project()) else 1)


def _run(options: "Options") -> "RunRecord":
    from topup.pipeline.steps import run_all

    return run_all(options)


def _conclude(record: "RunRecord | None", problems: list[str], as_json: bool) -> Exit:
    import msgspec

    from topup.outline import NO_TABLES, record_lines

    if record and as_json:
        print_json(msgspec.json.encode(record).decode())
    elif record:
        say(*record_lines(record) if record.tables else [NO_TABLES])
        if record.dry_run:
            say(*_sample_lines(record), "This was a dry run: nothing was saved.")
    say(*problems, error=True)
    return Exit(0 if record and record.ok and not problems else 1)


def _sample_lines(record: "RunRecord") -> list[str]:
    lines = []
    for name, table in record.tables.items():
        for change, rows in table.samples.items():
            lines += ["", f"{name}: {len(rows)} of {getattr(table, change):,} rows that would be {change}"]
            lines += table_lines(list(rows[0]), [[row.get(column) for column in rows[0]] for row in rows])
    return lines
