"""What to ask an API for, worked out from the stored table alone. No network, disk or clock."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from topup import spans
from topup.config.settings import Table
from topup.freshness import has_ended
from topup.periods import Calendar, duration, parse_moment
from topup.selection import Matcher, facets_of
from topup.series import extent
from topup.spans import Span
from topup.state import Layout, Manifest, Progress, Selector, Series

HOLES_ARE_RECENT = timedelta(days=45)
_ROWS_WORTH_ONE_REQUEST = 4500


@dataclass(frozen=True)
class Ask:
    """Some series over some periods; with no span, over all time."""

    selectors: list[Selector]
    span: Span | None
    kinds: tuple[str, ...]

    @property
    def for_holes(self) -> bool:
        """Such an ask is expected to come back empty, and is repeated anyway."""
        return self.kinds == ("holes",)


@dataclass(frozen=True)
class Offer:
    """What the source has. If `exact`, there is nothing after `last`; otherwise `last` is just the present."""

    first: int
    last: int
    exact: bool
    # The source cannot be asked for a slice that ends in the past.
    open_ended: bool = False
    # The source says that nothing has changed since it was last read.
    quiet: bool = False


class Fetched:
    """The periods that count as fetched, for any selector or series."""

    def __init__(self, progress: Progress, calendar: Calendar) -> None:
        self._selectors = [entry.series for entry in progress.coverage]
        self._spans = [calendar.numbers(entry.fetched) for entry in progress.coverage]
        self._matcher = Matcher(self._selectors)

    def of(self, selector: Selector) -> list[Span]:
        """A selector's own record or, for a new one, that of broader ones."""
        found = self._matcher.positions(selector)
        own = [position for position in found if self._selectors[position] == selector]
        return spans.union(*(self._spans[position] for position in own or found))


@dataclass
class Planner:
    """Plans one run of one table."""

    table: Table
    manifest: Manifest
    layout: Layout
    offer: Offer
    now: datetime
    start: str | None = None

    def asks(self, selectors: list[Selector], ended: list[Selector], since: str | None) -> list[Ask]:
        """New rows first, so that they land even if time runs out."""
        calendar, progress = self.layout.calendar, self.manifest.progress
        fetched = Fetched(progress, calendar)
        again = {"lookback": self._lookback(), "audit": self.audit()[0], "since": self._since(since)}
        again_spans = spans.union(*again.values())
        head = calendar.number(progress.head) if progress.head else None
        wanted, groups = [], defaultdict(list)
        for selector in selectors:
            missing = spans.subtract([(self._first, self.offer.last)], fetched.of(selector))
            if self.offer.quiet and fetched.of(selector):
                missing = [span for span in missing if span[1] < self.offer.last]
            wanted.append(self._widened(spans.union(missing, again_spans)))
            groups[tuple(wanted[-1]), tuple(missing)].append(selector)
        asks = []
        for (all_spans, missing_spans), group in groups.items():
            new = [span for span in missing_spans if head is not None and span[0] >= self._newest(head)]
            reasons = {"backfill": spans.subtract(missing_spans, new), "new": new, **again}
            for span in reversed(all_spans):
                asks.append(
                    Ask(group, span, tuple(kind for kind, why in reasons.items() if spans.intersect([span], why)))
                )
        return asks + list(self._hole_asks(selectors, wanted, ended))

    def audit(self) -> tuple[list[Span], str | None, int]:
        """This run's slice of older history, where the next begins, and how many runs the round has left."""
        calendar, progress, runs = self.layout.calendar, self.manifest.progress, self.table.audit_runs
        if not runs or not (stored := self._stored):
            return [], None, 0
        last = min([stored[1], *(first - 1 for first, _ in self._lookback())])
        left = min(progress.audit_runs_left or runs, runs)
        if self.offer.open_ended:
            return [(self._floor, last)] * (left == 1), None, left - 1
        first = max(calendar.number(progress.audit_next) if progress.audit_next else stored[0], self._floor)
        end = min(last, first + -(-(last - first + 1) // left) - 1)
        # A round starts before the oldest stored row, where late history may have appeared.
        chosen = spans.union([(first if progress.audit_next else self._floor, end)])
        return (chosen, None, 0) if end >= last or not chosen else (chosen, calendar.text(end + 1), left - 1)

    @cached_property
    def _stored(self) -> Span | None:
        times = self.manifest.times
        return self.layout.calendar.numbers([times])[0] if times else None

    @cached_property
    def _first(self) -> int:
        return max(self.offer.first, self.layout.calendar.number(self.start)) if self.start else self.offer.first

    @property
    def _floor(self) -> int:
        """The oldest period worth reading again, which the source may since have withdrawn."""
        oldest = min(self._first, self._stored[0]) if self._stored else self._first
        return max(oldest, self.layout.calendar.number(self.start)) if self.start else oldest

    @property
    def _top(self) -> int:
        return max(self.offer.last, self._stored[1]) if self._stored else self.offer.last

    def _newest(self, head: int) -> int:
        return min(head, self._stored[1]) if self._stored else head

    def _lookback(self) -> list[Span]:
        calendar, setting = self.layout.calendar, self.table.lookback
        periods = calendar.periods_in(duration(setting)) if setting else max(calendar.periods_in(timedelta(days=7)), 3)
        if not periods or not self._stored or self.offer.quiet:
            return []
        return spans.union([(max(self._floor, self._newest(calendar.at(self.now)) - periods), self._top)])

    def _since(self, since: str | None) -> list[Span]:
        if not since:
            return []
        oldest = min(self._floor, self._stored[0]) if self._stored else self._floor
        return spans.union([(max(oldest, self.layout.calendar.number(since)), self._top)])

    def _widened(self, wanted: list[Span]) -> list[Span]:
        return [(wanted[0][0], self._top)] if wanted and self.offer.open_ended else wanted

    def _hole_asks(self, selectors: list[Selector], asked: list[list[Span]], ended: list[Selector]) -> Iterator[Ask]:
        followed, marked = Matcher(selectors), Matcher(ended)
        holes, already = {}, {}
        for name, series in {} if self.offer.quiet else self.manifest.series.items():
            facets = facets_of(name, self.layout.facets)
            if positions := followed.positions(facets):
                already[name] = spans.union(*(asked[position] for position in positions))
                if found := spans.subtract(self._recent_holes(series, bool(marked.positions(facets))), already[name]):
                    holes[name] = found
        groups = defaultdict(list)
        for cluster, names in _clusters(holes):
            for name in sorted(names):
                for span in spans.subtract([cluster], already[name]):
                    groups[span].append(facets_of(name, self.layout.facets))
        yield from (Ask(group, span, ("holes",)) for span, group in groups.items())

    def _recent_holes(self, series: Series, marked_ended: bool) -> list[Span]:
        calendar, progress, offer = self.layout.calendar, self.manifest.progress, self.offer
        if not (known := extent(series, calendar)):
            return []
        # Age is told by the source's clock. A monthly source is months behind ours, and a hole that
        # it shows today is a new one.
        moved = progress.head != calendar.text(offer.last) or not offer.exact
        waited = self.now - parse_moment(progress.head_moved) if progress.head_moved and not moved else timedelta()
        recent = calendar.at(min(calendar.end(offer.last), self.now) + waited - HOLES_ARE_RECENT)
        holes = [hole for hole in calendar.numbers(series.holes) if hole[1] >= recent]
        # A series that has just appeared among others may have come with its history.
        if self._stored and known[0] >= max(recent, self._stored[0] + 1):
            holes.append((self._first, known[0] - 1))
        if not marked_ended and (known[1] + 1 >= recent or (moved and not has_ended(series, self.table, self.layout))):
            holes.append((known[1] + 1, offer.last))
        return spans.intersect(holes, [(self._first, offer.last)])


def _clusters(holes: dict[str, list[Span]]) -> Iterable[tuple[Span, set[str]]]:
    """Holes gathered into few ranges. A request costs the same whatever its size, so fill each one."""
    clusters: list[tuple[Span, set[str]]] = []
    for (first, last), name in sorted((hole, name) for name, found in holes.items() for hole in found):
        if clusters:
            (start, end), names = clusters[-1]
            rows = (max(end, last) - start + 1) * (len(names) + (name not in names))
            if first <= end or rows <= _ROWS_WORTH_ONE_REQUEST:
                names.add(name)
                clusters[-1] = (start, max(end, last)), names
                continue
        clusters.append(((first, last), {name}))
    return clusters
