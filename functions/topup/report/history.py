"""Past runs, as a strip of days and a list."""

from dataclasses import dataclass
from datetime import timedelta

from topup.git import ask_git
from topup.project import Project
from topup.record import RunRecord
from topup.report.clock import Clock
from topup.store import runlog

DAYS = 60
RUN_TRAILER = "Topup-Run"
_GRAVITY = ("healthy", "warning", "stale", "failed")
_RUNS_LISTED = 30


@dataclass
class PastRun:
    id: str
    time: str
    seconds: str
    url: str | None
    health: str = "healthy"
    added: int = 0
    revised: int = 0
    removed: int = 0
    commit: str | None = None


@dataclass
class History:
    """`days` holds each day with its worst result; None where there was no run."""

    days: list[tuple[str, str | None, int]]
    runs: list[PastRun]


def read_history(project: Project, record: RunRecord, clock: Clock) -> History:
    runs: dict[str, PastRun] = {}
    for row in runlog.table_rows(project, months=3):
        try:
            url = row["url"] if row["url"].startswith("https://") else None
            run = runs.setdefault(
                row["run"], PastRun(row["run"], clock.local(row["time"]).isoformat(), row["seconds"], url)
            )
            run.health = max(run.health, row["health"], key=_GRAVITY.index)
            run.added, run.revised, run.removed = (
                getattr(run, name) + int(row[name]) for name in ("added", "revised", "removed")
            )
        except (KeyError, ValueError, AttributeError):
            continue  # A log that was edited by hand must not take the page down.
    if record.id in runs:
        runs[record.id].health = max(runs[record.id].health, "healthy" if record.ok else "failed", key=_GRAVITY.index)
    today = clock.local(record.started).date()
    days = []
    for day in (str(today - timedelta(days=back)) for back in reversed(range(DAYS))):
        healths = [run.health for run in runs.values() if run.time.startswith(day)]
        days.append((day, max(healths, key=_GRAVITY.index, default=None), len(healths)))
    listed = list(runs.values())[::-1][:_RUNS_LISTED]
    _link_commits(project, listed)
    return History(days, listed)


def _link_commits(project: Project, runs: list[PastRun]) -> None:
    """A run cannot log the commit that holds its own log, so the commit names the run."""
    if not (urls := [run.url for run in runs if run.url]):
        return
    repository = urls[0].partition("/actions/")[0]
    log = ask_git(project.root, "log", "-200", f"--format=%H %(trailers:key={RUN_TRAILER},valueonly,separator=%x20)")
    commits = {run: commit for commit, _, run in (line.partition(" ") for line in log.splitlines())}
    for run in runs:
        if run.url:
            run.commit = (
                f"{repository}/commit/{commits[run.id]}"
                if run.id in commits
                else f"{repository}/search?type=commits&q={run.id}"
            )
