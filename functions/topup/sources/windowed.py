"""Sources that are read in windows of time, side by side, with what was not answered remembered."""

from abc import abstractmethod
from collections import defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace

import msgspec
import pyarrow as pa

from topup import partitions, spans
from topup.batch import Batch, Delivery, Window
from topup.config.sources import SeriesSettings
from topup.errors import DataError, OutOfTimeError, TopupError, TransientError
from topup.periods import stamp
from topup.planning import Ask, Fetched, Offer, Planner
from topup.record import DeliveryResult, Finding
from topup.sources.base import Context, Source
from topup.sources.http import MOST_AT_ONCE, Client
from topup.spans import Span
from topup.state import Coverage, Layout, Manifest, Selector
from topup.wording import count

_SLOWEST_REPLY_SECONDS = 14
_AT_ONCE_WITHOUT_A_LIMIT = 16
_FAILURES_IN_A_ROW = 4


@dataclass
class Answer:
    """Rows for an ask. `complete` is false if they prove nothing about the rows that are absent."""

    ask: Ask
    rows: pa.Table | None
    complete: bool = True
    # What is left of the ask that was sent, cut into pieces that can go side by side.
    rest: list[Ask] = field(default_factory=list)


class WindowedSource(Source):
    """Planning, fetching and remembering. A subclass says what its API offers and reads one ask."""

    def __init__(self, context: Context, settings: SeriesSettings, url: str) -> None:
        super().__init__(context)
        self.client = Client(context.network, context.name, settings, url)
        self.delivery = Delivery("the source")
        self.failures: list[TopupError] = []
        self._settings = settings
        self._planner: Planner | None = None
        self._selectors: list[Selector] = []
        self._asks: list[Ask] = []
        self._answered: list[Ask] = []

    @abstractmethod
    def read(self, ask: Ask) -> Answer:
        """Fetch one ask. Called from several threads at once."""

    def pieces(self, ask: Ask) -> list[Ask]:
        """The ask as requests that can go side by side."""
        return [ask]

    def plan_asks(
        self, layout: Layout, offer: Offer | None, selectors: list[Selector], forget: bool = False
    ) -> list[Ask]:
        """Decide what to ask for. With no offer, that is everything; `forget` fetches all history again."""
        context = self.context
        self._selectors = selectors
        if offer is None:
            self._asks = [Ask(selectors, None, ("whole",))]
            return self._asks
        manifest = msgspec.structs.replace(
            context.manifest, progress=msgspec.structs.replace(context.manifest.progress)
        )
        damaged = [partitions.span_of(name, layout) or (offer.first, offer.last) for name in context.damaged]
        manifest.progress.coverage = [
            Coverage(
                entry.series, layout.calendar.texts(spans.subtract(layout.calendar.numbers(entry.fetched), damaged))
            )
            for entry in ([] if forget else manifest.progress.coverage)
        ]
        self._planner = Planner(context.table, manifest, layout, offer, context.options.clock, self._settings.start)
        self._asks = self._planner.asks(selectors, self._settings.ended, since := context.options.since)
        if context.options.drop_withdrawn and since:
            # Rows go wherever a window is complete, so no window may reach back before the period given.
            first = layout.calendar.number(since)
            self._asks = [
                replace(ask, span=(max(ask.span[0], first), ask.span[1]))
                for ask in self._asks
                if ask.span and ask.span[1] >= first
            ]
        return self._asks

    def fetch(self) -> Iterator[Batch]:
        waiting = deque(piece for ask in self._asks for piece in self.pieces(ask))
        self.context.meter.update(more=len(waiting))
        for answer in self._side_by_side(waiting):
            if answer.complete:
                self._answered.append(answer.ask)
            window = Window(answer.ask.span, answer.ask.selectors) if answer.complete else None
            yield Batch(self.delivery, answer.rows, window)
        self._report(unsent=len(waiting))
        if self.delivery.findings:
            yield Batch(self.delivery)

    def _side_by_side(self, waiting: deque[Ask]) -> Iterator[Answer]:
        rate = self._settings.requests_per_second
        at_once = min(MOST_AT_ONCE, int(rate * _SLOWEST_REPLY_SECONDS) + 1) if rate else _AT_ONCE_WITHOUT_A_LIMIT
        running: set[Future[Answer]] = set()
        strikes = 0
        with ThreadPoolExecutor(at_once) as pool:
            while running or (waiting and strikes < _FAILURES_IN_A_ROW):
                while waiting and len(running) < at_once and strikes < _FAILURES_IN_A_ROW:
                    running.add(pool.submit(self.read, waiting.popleft()))
                done, running = wait(running, return_when=FIRST_COMPLETED)
                for future in done:
                    try:
                        answer = future.result()
                    except TopupError as error:
                        self.failures.append(error)
                        strikes += _FAILURES_IN_A_ROW if isinstance(error, OutOfTimeError) else 1
                        continue
                    strikes = strikes if strikes >= _FAILURES_IN_A_ROW else 0
                    waiting.extendleft(reversed(answer.rest))
                    self.context.meter.update(done=1, more=len(answer.rest))
                    yield answer

    def _report(self, unsent: int) -> None:
        left = count(unsent + len(self.failures), "request")
        errors = [error for error in self.failures if not isinstance(error, OutOfTimeError)]
        if unreadable := [error for error in errors if isinstance(error, DataError)]:
            self.delivery.findings.append(Finding("readable", "error", unreadable[0].message, unreadable[0].detail))
        elif errors or (self.failures and not self._answered):
            # An error that will not pass by itself says more than one that might.
            error = min(errors or self.failures, key=lambda error: isinstance(error, TransientError))
            landed = f" The rest was fetched; {left} will be sent again." if self._answered else ""
            self.findings.append(Finding("fetch", "error", error.message + landed, error.detail))
        elif self.failures:
            message = f"The time budget ended with {left} to go. What came has landed; the next run carries on."
            self.findings.append(Finding("time_budget", "warning", message))

    def remember(self, manifest: Manifest, results: dict[Delivery, DeliveryResult]) -> None:
        """Whatever was asked for and did not land stops counting as fetched, so it is asked for again."""
        if not (planner := self._planner):
            return
        calendar, offer, before = planner.layout.calendar, planner.offer, planner.manifest.progress
        asked, answered = (
            _spans_by_selector(self._asks),
            _spans_by_selector(self._answered if self.landed(results) else []),
        )
        # Where the source cannot say where it ends, its newest period may still be growing.
        newest = calendar.number(manifest.times[1]) if manifest.times else offer.first
        limit = [(-(2**40), offer.last if offer.exact else min(newest, offer.last) - 1)]
        fetched = Fetched(before, calendar)
        coverage = {_name(entry.series): entry for entry in before.coverage}
        for selector in self._selectors:
            name = _name(selector)
            now = spans.union(spans.subtract(fetched.of(selector), asked[name]), spans.intersect(answered[name], limit))
            coverage[name] = Coverage(selector, calendar.texts(now))
        head = calendar.text(offer.last)
        _, audit_next, audit_runs_left = planner.audit()
        if self.context.options.drop_withdrawn:
            audit_next, audit_runs_left = before.audit_next, before.audit_runs_left
        manifest.progress = msgspec.structs.replace(
            before,
            coverage=list(coverage.values()),
            head=head,
            head_moved=before.head_moved if head == before.head else stamp(planner.now),
            audit_next=audit_next,
            audit_runs_left=audit_runs_left,
        )

    def landed(self, results: dict[Delivery, DeliveryResult]) -> bool:
        return self.delivery not in results or results[self.delivery].status != "held"

    def forget_answers(self, selectors: list[Selector]) -> None:
        """Count nothing as fetched for these."""
        names = set(map(_name, selectors))
        self._answered = [
            replace(ask, selectors=[selector for selector in ask.selectors if _name(selector) not in names])
            for ask in self._answered
        ]


def _name(selector: Selector) -> frozenset[tuple[str, str]]:
    return frozenset(selector.items())


def _spans_by_selector(asks: list[Ask]) -> dict[frozenset[tuple[str, str]], list[Span]]:
    # The pieces of one ask share their list of selectors, so each list is walked once.
    by_list: dict[int, tuple[list[Selector], list[Span]]] = {}
    for ask in asks:
        if ask.span and not ask.for_holes:
            by_list.setdefault(id(ask.selectors), (ask.selectors, []))[1].append(ask.span)
    found: dict[frozenset[tuple[str, str]], list[Span]] = defaultdict(list)
    for selectors, pieces in by_list.values():
        merged = spans.union(pieces)
        for selector in selectors:
            found[_name(selector)] += merged
    return found
