"""The commands that only read."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from topup.cli.output import Format, print_json, print_rows, say
from topup.cli.running import AsJson
from topup.errors import TopupError, UsageError
from topup.project import Project

if TYPE_CHECKING:
    import pyarrow as pa

AsOf = Annotated[str | None, Option(metavar="DATE|COMMIT", help="As it stood then, from git history.")]
Style = Annotated[Format, Option("--format", help="How to print the rows.")]
OneTable = Annotated[str | None, Option(metavar="NAME", help="Only this table.")]


def status(as_json: AsJson = False) -> None:
    """Show each table's rows, newest period and open problems."""
    from topup.status import read_status, status_json, status_lines

    found = read_status(Project())
    print_json(status_json(found)) if as_json else say(*status_lines(found))


def verify() -> None:
    """Check every stored file against the metadata and the key."""
    from topup.arrow import skip_pandas_probe
    from topup.store.commit import settled
    from topup.store.table import StoredTable
    from topup.store.verify import faults
    from topup.wording import count

    skip_pandas_probe()
    project, sound = Project(), True
    names = project.table_names()
    with settled(project):
        for name in names:
            try:
                found = list(faults(table := StoredTable(project, name)))
            except TopupError as error:
                found = [str(error)]
            sound &= not found
            say(
                *(
                    f"{name}: {fault}"
                    for fault in found
                    or [f"sound, {count(table.manifest.rows, 'row')} in {count(len(table.names), 'file')}"]
                )
            )
    raise Exit(0 if sound else 1)


def export(
    table: str,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="A .csv, .parquet or .xlsx file.")
    ] = None,
    as_of: AsOf = None,
) -> None:
    """Print a whole table as CSV, or write it to a file."""
    from topup import export as writers
    from topup.arrow import skip_pandas_probe
    from topup.store.commit import settled
    from topup.store.history import open_table

    skip_pandas_probe()
    (project := Project()).raw_settings()
    with settled(project):
        stored = open_table(project, table, as_of)
        writers.export(stored, output) if output else sys.stdout.buffer.writelines(stored.csv())


def query(
    sql: str,
    style: Style = Format.TABLE,
    as_json: Annotated[bool, Option("--json", help="Short for --format json.")] = False,
    as_of: AsOf = None,
    warehouse: Annotated[bool, Option("--warehouse", help="Run it on the warehouse.")] = False,
) -> None:
    """Run SQL over the tables, with DuckDB."""
    from topup.arrow import skip_pandas_probe

    skip_pandas_probe()
    if warehouse and as_of:
        raise UsageError("The warehouse holds only today's tables, so --as-of cannot go with --warehouse.")
    answer = _ask_warehouse(Project(), sql) if warehouse else _ask_files(Project(), sql, as_of)
    print_rows(answer.column_names, _rows(answer), Format.JSON if as_json else style)


def diff(
    old: Annotated[str, Argument(metavar="A", help="A date or commit.")],
    new: Annotated[
        str | None, Argument(metavar="[B]", help="A later one; the tables as they are now if left out.")
    ] = None,
    table: OneTable = None,
    style: Style = Format.TABLE,
) -> None:
    """Show the rows added, removed and revised between two dates or commits."""
    from topup.arrow import skip_pandas_probe
    from topup.diff import COLUMNS, differences
    from topup.state import FORMAT, Manifest
    from topup.store.commit import settled
    from topup.store.history import tables_as_of
    from topup.store.table import StoredTable
    from topup.wording import choices

    skip_pandas_probe()
    (project := Project()).raw_settings()
    with settled(project):
        sides = [tables_as_of(project, when) for when in (old, new)]
        names = sorted({*sides[0], *sides[1]})
        if table and table not in names:
            raise UsageError(f"Neither state has a table {table!r}. {choices(table, names)}")
        pairs = (
            [side.get(name) or StoredTable(project, name, Manifest(FORMAT)) for side in sides]
            for name in ([table] if table else names)
        )
        print_rows(COLUMNS, (row for pair in pairs for row in differences(*pair)), style)


def _ask_files(project: Project, statement: str, as_of: str | None) -> "pa.Table":
    from topup import sql
    from topup.store.commit import settled
    from topup.store.history import tables_as_of

    project.raw_settings()
    with settled(project):
        tables = tables_as_of(project, as_of)
        # A table in a bucket is downloaded when it is opened, so open only those that may be meant.
        named = [table for name, table in tables.items() if re.search(rf"(?i)\b{name}\b", statement)]
        return sql.query(named or [table for table in tables.values() if not table.manifest.bucket], statement)


def _ask_warehouse(project: Project, statement: str) -> "pa.Table":
    from topup.config.load import load_settings
    from topup.publish.warehouse import open_warehouse

    if not (settings := load_settings(project)).publish.warehouse:
        raise UsageError("--warehouse needs publish.warehouse in series.json.")
    try:
        with open_warehouse(project, settings, read_only=True) as warehouse:
            return warehouse.query(statement)
    except Exception as error:
        raise TopupError(f"The query failed. {error}") from None


def _rows(answer: "pa.Table") -> Iterator[tuple[Any, ...]]:
    for batch in answer.to_batches(10_000):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
