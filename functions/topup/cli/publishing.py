"""The commands for buckets and warehouses."""

from typing import Annotated

from typer import Exit, Option

from topup.cli.output import say
from topup.cli.reading import OneTable
from topup.errors import UsageError
from topup.project import Project
from topup.wording import count, size


def publish(table: OneTable = None) -> None:
    """Bring the bucket and the warehouse level with the tables."""
    from topup.config.load import load_settings
    from topup.publish import levelling
    from topup.store import runlog

    settings = load_settings(project := Project(), table)
    if not settings.publish.has_targets:
        raise UsageError("There is nowhere to publish to. Set publish.bucket or publish.warehouse in series.json.")
    results = levelling.publish(project, settings, [table] if table else list(settings.tables))
    if latest := runlog.read_latest(project):
        latest.published = [each for each in latest.published if table and each.table != table] + results
        runlog.write_latest(project, latest)
    say(*(each.summary for each in results))
    raise Exit(1 if any(each.status == "failed" for each in results) else 0)


def move(table: str) -> None:
    """Move a table's files from git to the bucket, and verify them there."""
    from topup.pipeline.move import move_to_bucket

    manifest = move_to_bucket(Project(), table)
    moved = f"{count(manifest.rows, 'row')} ({size(manifest.bytes)})"
    say(
        f"Moved {moved} to {manifest.bucket}/{table}/objects, and verified them. "
        "Commit series.json, data/ and metadata/."
    )


def transfer(
    table: str,
    schedule: Annotated[str, Option(help="When the service runs.")] = "every 24 hours",
    service_account: Annotated[str | None, Option(metavar="EMAIL", help="The account that it runs as.")] = None,
) -> None:
    """Have BigQuery's Data Transfer Service mirror a table's latest.csv."""
    from topup.config.load import load_settings
    from topup.publish.transfer import set_up_transfer

    project = Project()
    say(f"The transfer is {set_up_transfer(project, load_settings(project, table), table, schedule, service_account)}.")
