"""The commands for getting started."""

from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from topup.cli.output import say, table_lines
from topup.errors import UsageError
from topup.project import Project

if TYPE_CHECKING:
    from topup.record import RunRecord

BaseUrl = Annotated[str | None, Option(metavar="URL", help="Where the EIA API is, if not at EIA.")]


def init(
    folder: Annotated[Path, Argument(metavar="[DIR]")] = Path(),
    update: Annotated[
        bool, Option("--update", help="Replace the machinery; keep settings, data and your own cells.")
    ] = False,
) -> None:
    """Start a self-contained data repository."""
    from topup.setup.scaffold import scaffold

    written = scaffold(folder.resolve(), update)
    if written:
        say(f"Wrote {', '.join(written)}.")
    else:
        say("Everything is in place." + ("" if update else " --update replaces the machinery."))
    if "series.json" in written:
        say("Next, in that folder: `topup add URL`, and then `topup refresh`.")


def add(
    target: Annotated[
        str, Argument(metavar="URL", help="An EIA link, the address of a file or JSON reply, or a file or folder.")
    ],
    name: Annotated[str | None, Option(help="The table's name.")] = None,
    names: Annotated[
        str | None, Option(metavar="A,B,C", help="The columns, for a file with a wrong header or none.")
    ] = None,
    no_header: Annotated[bool, Option("--no-header", help="The file has no header row. Needs --names.")] = False,
    base_url: BaseUrl = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the proposal, and change nothing.")] = False,
) -> None:
    """Look at a source, and add it to series.json as a table or as more series."""
    from topup.setup.adding import propose
    from topup.setup.proposal import accept

    if no_header and not names:
        raise UsageError("--no-header needs --names, the columns in order.")
    reading: dict[str, Any] = {"names": [each.strip() for each in names.split(",")]} if names else {}
    if no_header:
        reading["header"] = False
    proposal = propose(project := Project(), target, name, reading, base_url)
    say(*table_lines(proposal.preview.column_names, proposal.first_rows), "", *proposal.lines())
    if proposal.adds_nothing:
        return
    if dry_run:
        say("This was a dry run: nothing was changed.")
    else:
        accept(project, proposal)
        say("Added to series.json. Next: `topup refresh`.")


def browse(
    route: Annotated[
        str, Argument(metavar="[ROUTE]", help="A route, or ROUTE/facet/NAME for all of a facet's values.")
    ] = "",
    base_url: BaseUrl = None,
) -> None:
    """List EIA's routes, or one route's frequencies, columns, facets and facet values."""
    from topup.setup.browse import browse_lines

    say(*browse_lines(route.strip("/"), base_url))


def demo(
    folder: Annotated[
        Path | None, Argument(metavar="[DIR]", help="An empty folder; a temporary one if left out.")
    ] = None,
) -> None:
    """Play two weeks of runs on generated data, with no key and no network."""
    from topup.demo.story import EVENTS, play

    folder = (folder or Path(mkdtemp(prefix="topup-demo-"))).resolve()
    if folder.exists() and any(folder.iterdir()):
        raise UsageError("The demo needs an empty folder, so that generated rows never mix with real ones.")
    folder.mkdir(parents=True, exist_ok=True)

    def tell(day: int, record: "RunRecord") -> None:
        table = record.tables["demand"]
        say(f"Day {day:2}: {table.summary}" + (f"  ← {EVENTS[day]}" if day in EVENTS else ""))

    rendered = play(folder, tell)
    say(*rendered.problems, error=True)
    if not (rendered.record and rendered.record.ok) or rendered.problems:
        raise Exit(1)
    say(f"The report on this generated data is {folder / '_site' / 'index.html'}")
