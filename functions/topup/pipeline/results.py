"""Filling in a table's part of the run record."""

from msgspec import structs

from topup import safety, spans
from topup.batch import Delivery
from topup.config.settings import Table
from topup.pipeline.review import Review
from topup.pipeline.tally import Tally
from topup.record import Finding, SeriesResult, TableResult
from topup.selection import Matcher, facets_of
from topup.sources.base import Plan
from topup.state import Manifest

_LEVELS = ("error", "warning", "info")


def series_results(plan: Plan, manifest: Manifest, tallies: list[Tally]) -> dict[str, SeriesResult]:
    """What was asked for and what came, for each series that was asked for or came."""
    calendar, found = manifest.layout.calendar, {}
    asks = [(ask, Matcher(ask.selectors)) for ask in plan.asks]
    for name in sorted({*manifest.series, *(name for tally in tallies for name in tally.series)}):
        facets = facets_of(name, manifest.layout.facets)
        own = [ask for ask, matcher in asks if matcher.positions(facets)]
        seen = [tally for tally in tallies if name in tally.series]
        if own or seen:
            result = found[name] = SeriesResult(kinds=list(dict.fromkeys(kind for ask in own for kind in ask.kinds)))
            asked = spans.hull(ask.span for ask in own if ask.span)
            received = spans.hull(span for tally in seen for span in tally.received[name])
            result.asked, result.received = (calendar.texts([span])[0] if span else None for span in (asked, received))
            for tally in seen:
                result.add(tally.series[name])
                result.new += calendar.texts(tally.newest_additions(name))
    return found


def describe_landing(
    result: TableResult,
    plan: Plan,
    before: Manifest,
    after: Manifest,
    reviews: list[tuple[Delivery, Review]],
    is_snapshot: bool,
) -> None:
    """The counts, ranges and findings of a table that got as far as its commit."""
    _describe_manifest(result, after)
    result.kinds = list(dict.fromkeys([*plan.kinds, *(kind for ask in plan.asks for kind in ask.kinds)]))
    if asked := spans.hull(ask.span for ask in plan.asks if ask.span):
        result.asked = after.layout.calendar.texts([asked])[0]
    if times := [time for _, review in reviews for time in review.tally.times]:
        result.received = min(times), max(times)
    if reviews:
        # Differs from the manifest's count only after a repair, whose rows are not the source's doing.
        result.rows_before = reviews[0][1].result.rows_before
    held = False
    last_good = max((position for position, (_, review) in enumerate(reviews) if not review.held), default=-1)
    for position, (delivery, review) in enumerate(reviews):
        result.add(review.result)
        result.files += [review.result] if delivery.is_file else []
        result.samples |= {change: rows for change, rows in review.tally.samples.items() if rows}
        if review.held and is_snapshot and position < last_good:
            passed = " A newer version has landed since, so nothing needs doing."
            result.findings += [
                structs.replace(f, level="warning", message=f.message + passed) for f in review.findings
            ]
        else:
            result.findings += review.findings
            held |= review.held
    result.status = (
        "held" if held else "updated" if result.changed or after.partitions != before.partitions else "unchanged"
    )
    result.checks = _checks(after, plan, bool(result.files))


def leave_unchanged(result: TableResult, manifest: Manifest | None) -> None:
    """For a table that failed before its commit."""
    result.series = {}
    if manifest:
        _describe_manifest(result, manifest)


def conclude(result: TableResult, table: Table, previous: TableResult | None) -> None:
    """Settle the status, and make everything fit to be shown."""
    errors = {finding.check for finding in result.findings if finding.level == "error"}
    if errors and (result.status != "held" or errors & {"fetch", "storage"}):
        result.status = "held" if errors <= {"order", "damage"} else "failed"
    result.last_success = result.attempted if result.ok else previous.last_success if previous else None
    if result.checks:
        declared = table.columns.values()
        result.checks += ["references"] * bool(table.references) + ["custom"] * bool(table.tests)
        result.checks += ["bounds"] * any((column.min, column.max) != (None, None) for column in declared)
        result.checks += ["stale"] * bool(table.stale_after and "stale" not in result.checks)
    result.findings.sort(key=lambda finding: (_LEVELS.index(finding.level), finding.check != "stale"))
    result.findings = [_shown(finding, result.private) for finding in result.findings]
    if result.private:
        result.series, result.samples = {}, {}


def _describe_manifest(result: TableResult, manifest: Manifest) -> None:
    result.rows_after, result.newest = manifest.rows, manifest.newest


def _shown(finding: Finding, private: bool) -> Finding:
    if private:
        return Finding(finding.check, finding.level, safety.redact(finding.message))
    return structs.replace(finding, message=safety.redact(f"{finding.message} {finding.detail}".strip()), detail="")


def _checks(manifest: Manifest, plan: Plan, has_files: bool) -> list[str]:
    """The checks that apply to the table, so that the report can list those that passed."""
    checks = ["fetch", "damage", "size"]
    if manifest.layout.regular:
        checks += ["range", "row_count", "gaps", "duplicates", "non_numeric", "spikes", "flat", "units", "stale"]
        checks += ["withdrawn"] * bool(plan.origin)
    elif has_files or plan.asks:
        checks += ["readable", "columns", "row_count", "duplicates", "conflict", "shrink"]
    return checks
