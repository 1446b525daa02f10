"""The workflow's two steps: the refresh, which never sees the token, and the delivery, which needs it."""

import hashlib
import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from typing import Any

from msgspec import structs

from topup import actions
from topup.config.load import load_settings
from topup.errors import TopupError
from topup.git import git
from topup.github import api
from topup.github.alert import Problem
from topup.github.push import commit_and_push, credentials
from topup.options import Options
from topup.outline import Group, all_groups, headline, record_lines
from topup.project import Project
from topup.publish import publish
from topup.quality.table import repository_finding
from topup.record import RunRecord
from topup.report.rendering import refuse_secrets, render_report
from topup.safety import fenced, log_line, redact
from topup.store import runlog
from topup.store.history import is_shallow

_PROBLEMS_PASSED_ON = 25


def refresh_step(project: Project) -> bool:
    """Run with the button's inputs. Anything that broke is left in a file for the next step."""
    project.scratch.mkdir(exist_ok=True)
    (project.scratch / "run.json").unlink(missing_ok=True)
    _leave(
        project, ["The refresh step was cut short, most likely by its time limit. Lower time_budget in series.json."]
    )
    record = None
    try:
        options = Options(
            table=os.environ.get("TOPUP_TABLE") or None,
            since=os.environ.get("TOPUP_SINCE") or None,
            accept=os.environ.get("TOPUP_ACCEPT") == "true",
            dry_run=actions.is_rehearsal(),
            publish=False,
        )
        load_settings(project, options.table)
        rendered = render_report(project, options.checked())
        record, broken = rendered.record, rendered.problems
    except TopupError as error:
        broken = str(error).splitlines()
    _leave(project, broken)
    for line in [*(record_lines(record) if record else []), *broken]:
        print(log_line(line))
    return bool(record and record.ok and not broken)


def deliver_step(project: Project) -> bool:
    """Commit, push, publish, and tell the run's page and the later jobs how it went."""
    rehearsal, broken, pushed = actions.is_rehearsal(), [], False
    try:
        if not rehearsal:
            commit_and_push(project, lambda: _refresh_again(project))
            pushed = True
            broken += _publish(project)
    except TopupError as error:
        broken.append(str(error))
    with suppress(TopupError):
        project.raw_settings()  # So that the secrets which it names are looked for.
    try:
        refuse_secrets(project)
    except TopupError as error:
        broken.append(str(error))
    broken = list(dict.fromkeys([*_left(project), *broken]))
    record = runlog.read_own_record(project)
    about = _repository()
    is_public = about.get("private") is False or os.environ.get("TOPUP_PUBLIC_REPORT") == "true"
    site = "none" if not (project.site / "index.html").exists() else "pages" if is_public and pushed else "artifact"
    actions.set_output("site", site)
    # A run of one table says nothing new about the others, whose problems stay open.
    standing = structs.replace(record, tables=runlog.previous_results(project) | record.tables) if record else None
    actions.set_output("problems", json.dumps(_problems(standing, broken)))
    _summarise(record, broken, attached=site == "artifact" and not is_public, repository_kilobytes=about.get("size", 0))
    return bool(record and record.ok and not broken)


def _refresh_again(project: Project) -> None:
    """In a new process, since the new tip may bring new code; and without the token."""
    environment = {name: value for name, value in os.environ.items() if name != "GITHUB_TOKEN"}
    subprocess.run([sys.executable, "-m", "topup", "github", "refresh"], cwd=project.root, env=environment)


def _publish(project: Project) -> list[str]:
    """Publishing follows the push, and the report is then drawn again with its outcome."""
    if not (record := runlog.read_own_record(project)):
        return []
    settings = load_settings(project)
    if not (settings.publish.bucket or settings.publish.warehouse):
        return []
    record.published = publish(project, settings, list(settings.tables))
    if any(each.missing_versions for each in record.published) and is_shallow(project):
        git(project.root, "fetch", "--unshallow", "origin", env=credentials())
        record.published = publish(project, settings, list(settings.tables))
    runlog.write_latest(project, record)
    runlog.write_own_record(project, record)
    return render_report(project, Options(report_only=True)).problems


def _repository() -> dict[str, Any]:
    about = actions.repository()
    if "private" not in about and os.environ.get("GITHUB_TOKEN"):
        with suppress(TopupError):
            about = api.patiently(lambda: api.call("GET", ""))
    return about


def _problems(record: RunRecord | None, broken: list[str]) -> list[Problem]:
    problems = (
        [Problem(subject="the job", identity=_without_figures(broken[-1]), text="\n".join(broken))] if broken else []
    )
    for group in all_groups(record) if record else []:
        if group.needs_a_person:
            problems.append(Problem(subject=group.table, identity=_identity(group), text="\n".join(group.lines(5))))
    return [
        Problem(subject=p["subject"], identity=p["identity"], text=redact(p["text"])[-3000:])
        for p in problems[:_PROBLEMS_PASSED_ON]
    ]


def _identity(group: Group) -> str:
    said = [
        finding.series if group.check == "stale" else _without_figures(finding.message) for finding in group.findings
    ]
    return f"{group.check} {hashlib.sha256(repr(said).encode()).hexdigest()[:12]}"


def _without_figures(message: str) -> str:
    """The first sentence, without the counts that differ from day to day."""
    return re.sub(r"\b\d[\d,]* (?=request|row|day)", "", redact(message).partition(". ")[0])[:300]


def _summarise(record: RunRecord | None, broken: list[str], attached: bool, repository_kilobytes: int) -> None:
    groups = [group for group in all_groups(record) if group.level != "info"] if record else []
    sections = [
        f"## {'Dry run' if actions.is_rehearsal() else 'Refresh'}: {headline(record) if record else 'did not finish'}"
    ]
    if record:
        sections.append(
            "| Table | Status | Rows before | Added | Revised | Removed | Rows after |\n|---|---|--:|--:|--:|--:|--:|\n"
            + "\n".join(
                f"| {name} | {t.status} | {t.rows_before:,} | {t.added:,} | {t.revised:,} | {t.removed:,} | "
                f"{t.rows_after:,} |"
                for name, t in record.tables.items()
            )
        )
        sections += [fenced("\n".join(each.summary for each in record.published))] if record.published else []
    if broken:
        actions.annotate("error", "Topup", broken[-1])
        sections += ["**The job**", fenced("\n".join(broken))]
    for group in groups:
        actions.annotate(group.level, f"{group.table}: {group.check}", " ".join(group.lines(2)))
        sections += [f"**{group.table}: {group.check}** ({group.level})", fenced("\n".join(group.lines(5)))]
    for finding in repository_finding(repository_kilobytes * 1024):
        actions.annotate("warning", "Repository size", finding.message)
        sections.append(finding.message)
    if attached:
        sections.append(
            "The report is attached to this run and not deployed, because Pages is public even for a private "
            "repository. To deploy it anyway, set the repository variable `TOPUP_PUBLIC_REPORT` to `true`."
        )
    actions.add_summary("\n\n".join(sections))


def _leave(project: Project, broken: list[str]) -> None:
    (project.scratch / "broken.json").write_text(json.dumps([redact(line) for line in broken]))


def _left(project: Project) -> list[str]:
    path = project.scratch / "broken.json"
    return list(json.loads(path.read_text())) if path.exists() else ["The refresh step did not start. Read its log."]
