"""The EIA API v2 as a source."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from msgspec import structs

from topup import safety, spans
from topup.batch import Batch, Delivery
from topup.config.sources import EiaSource
from topup.errors import TopupError
from topup.grid import Grid
from topup.planning import Ask, Offer
from topup.record import DeliveryResult, Finding
from topup.selection import Matcher, describe, distinct, facets_of
from topup.series import extent
from topup.sources.base import Context, Plan
from topup.sources.eia_pages import PAGE_ROWS, WindowReader
from topup.sources.eia_replies import Page, Route, labels_and_units, read_route
from topup.sources.http import Client
from topup.sources.windowed import Answer, WindowedSource
from topup.state import Layout, Manifest, Selector
from topup.wording import choices, listing

# Keeps an address to a few kilobytes; the longest that the gateway takes is not published.
_SELECTORS_IN_A_REQUEST = 100
_BEFORE_ANY_DATA = "1900"


def get_route(client: Client, base_url: str, path: str) -> Route:
    """The metadata of a route, or the values of one of its facets."""
    url = f"{safety.expand(base_url).rstrip('/')}/{path}".rstrip("/") + "/"
    return client.get(url, read_route, [("api_key", safety.secret(safety.EIA_KEY))])


class Eia(WindowedSource):
    """One route at one frequency."""

    mirrors_absence = False

    def __init__(self, context: Context) -> None:
        assert isinstance(context.table.source, EiaSource)
        self.settings = context.table.source
        super().__init__(context, self.settings, safety.expand(self.settings.base_url))
        self._described: dict[str, tuple[int, dict[str, object]]] = {}
        self._lock = threading.Lock()
        self._found_nothing = False

    def check(self) -> Plan:
        settings, stored = self.settings, self.context.manifest.layout
        route = self._route = self._metadata(settings.route)
        if route.routes or not route.frequency:
            children = (f"{settings.route}/{child.id}" for child in route.routes)
            raise self._mistake("route", "is a group of routes and has no rows of its own", settings.route, children)
        frequency_id = settings.frequency or route.default_frequency or str(route.frequency[0].id)
        frequencies = {str(entry.id): entry.frequency for entry in route.frequency if entry.frequency}
        if frequency_id not in frequencies:
            raise self._mistake("frequency", "is not one that the route has", frequency_id, frequencies)
        facets = sorted(str(facet.id) for facet in route.facets)
        self._check_names(route, facets)
        key_facets = stored.facets if stored.regular else facets
        values = list(dict.fromkeys(settings.values or route.units))
        layout = self._layout = Layout(
            columns=["period", *key_facets, *values],
            key=["period", *key_facets],
            time="period",
            frequency=frequencies[frequency_id],
            regular=True,
            facets=key_facets,
            measures=values,
        )
        if new_facets := set(facets) - set(key_facets):
            message = (
                f"EIA has added the facet {listing(sorted(new_facets))} to this route. Rows that only it tells "
                "apart are rejected as duplicates. "
                "Give this table a new name in series.json to start one that has the facet."
            )
            self.findings.append(Finding("columns", "warning", message))
        url = f"{safety.expand(settings.base_url).rstrip('/')}/{settings.route}/data/"
        parameters = [("api_key", safety.secret(safety.EIA_KEY)), ("frequency", frequency_id)]
        self._reader = WindowReader(self.client, url, parameters, layout, sorted({*facets, *key_facets}), self._notice)
        offer = self._offered(route, is_default=frequency_id == (route.default_frequency or frequency_id))
        times = self.context.manifest.times
        self._newest_stored = layout.calendar.number(times[1]) if times else offer.last
        selectors = distinct(settings.series or [{}])
        asks = self.plan_asks(layout, offer, selectors, forget=not set(values) <= set(stored.measures))
        title = safety.redact(route.name or route.description or settings.route)
        return Plan(
            layout,
            title,
            f"EIA {settings.route}, {frequency_id}",
            asks,
            followed=self._in_key(selectors),
            ended=settings.ended,
        )

    def pieces(self, ask: Ask) -> list[Ask]:
        """Few large requests. Where the stored series tell how many rows will come, each is one page."""
        assert ask.span
        alike = defaultdict(list)
        for selector in sorted(ask.selectors, key=lambda selector: sorted(selector.items())):
            alike[frozenset(selector)].append(selector)
        pieces = []
        for group in alike.values():
            for start in range(0, len(group), _SELECTORS_IN_A_REQUEST):
                selectors = group[start : start + _SELECTORS_IN_A_REQUEST]
                known = self._stored_extents(selectors)
                sized = known and ask.span[0] >= min(first for first, _ in known)
                width = max(1, (PAGE_ROWS - 1) // len(known)) if sized else spans.length([ask.span])
                pieces += [replace(ask, selectors=selectors, span=span) for span in spans.slices(ask.span, width)]
        return pieces

    def read(self, ask: Ask) -> Answer:
        answer = self._reader.read(ask)
        self._found_nothing |= not answer.complete and not ask.for_holes
        return answer

    def fetch(self) -> Iterator[Batch]:
        yield from super().fetch()
        selectors = distinct(self.settings.series or [{}])
        matcher = Matcher(self._in_key(selectors))
        series = {*self.context.manifest.series, *self._described}
        found = {position for name in series for position in matcher.positions(facets_of(name, self._layout.facets))}
        unknown = [] if self.failures else [s for position, s in enumerate(selectors) if position not in found]
        self.forget_answers(unknown)
        self.findings += [Finding("series", "error", self._why_no_rows(selector)) for selector in unknown[:20]]
        if self._found_nothing and not unknown:
            message = (
                "EIA has no rows at all for some of these series just now. "
                "The stored rows are kept and asked for again."
            )
            self.findings.append(Finding("withdrawn", "warning", message))

    def remember(self, manifest: Manifest, results: dict[Delivery, DeliveryResult]) -> None:
        super().remember(manifest, results)
        stated = {
            column: unit for column, unit in self._route.units.items() if unit and column in self._layout.measures
        }
        for name, (period, row) in self._described.items():
            series = manifest.series.get(name)
            if series and (period >= self._newest_stored or not (series.labels or series.units)):
                labels, units = labels_and_units(row, self._layout.key, self._layout.measures)
                manifest.series[name] = structs.replace(series, labels=labels, units=stated | series.units | units)

    def _metadata(self, path: str) -> Route:
        base_url = self.settings.base_url
        return self.context.network.once((base_url, path), lambda: get_route(self.client, base_url, path))

    def _check_names(self, route: Route, facets: list[str]) -> None:
        for setting in ("series", "ended"):
            for position, selector in enumerate(getattr(self.settings, setting)):
                for name in selector.keys() - set(facets):
                    raise self._mistake(
                        f"{setting}[{position}]", f"names {name!r}, which is not a facet here", name, facets
                    )
        for name in set(self.settings.values) - set(route.units):
            raise self._mistake("values", f"names {name!r}, which is not a data column here", name, route.units)

    def _mistake(self, setting: str, problem: str, wrong: str, valid: Iterable[str]) -> TopupError:
        return TopupError(
            f"series.json: tables.{self.context.name}.source.{setting} {problem}. {choices(wrong, valid)}"
        )

    def _offered(self, route: Route, is_default: bool) -> Offer:
        """A route's first and last period describe its default frequency only."""
        calendar = self._layout.calendar
        first, last = calendar.number(_BEFORE_ANY_DATA), calendar.at(self.context.options.clock)
        with suppress(ValueError):
            stated = calendar.number(str(route.start_period)), calendar.last_number(str(route.end_period))
            return Offer(*stated, exact=True) if is_default else Offer(first, max(last, stated[1]), exact=False)
        return Offer(first, last, exact=False)

    def _in_key(self, selectors: list[Selector]) -> list[Selector]:
        return [{name: value for name, value in s.items() if name in self._layout.facets} for s in selectors]

    def _stored_extents(self, selectors: list[Selector]) -> list[spans.Span]:
        matcher, layout = Matcher(selectors), self._layout
        series = (
            s for name, s in self.context.manifest.series.items() if matcher.positions(facets_of(name, layout.facets))
        )
        return [found for each in series if (found := extent(each, layout.calendar))]

    def _notice(self, page: Page, grid: Grid) -> None:
        """Take labels and units from each series' first page, and again from its newest rows."""
        if grid.layout.facets != self._layout.facets:
            grid = Grid(grid.rows, self._layout)
        if all(name in self._described for name in grid.ids) and not (grid.periods >= self._newest_stored).any():
            return
        last_rows = np.zeros(len(grid.ids), np.int64)
        np.maximum.at(last_rows, grid.codes, np.arange(len(grid.codes)))
        rows = zip(grid.ids, grid.periods[last_rows].tolist(), page.whole_rows(last_rows.tolist()), strict=True)
        with self._lock:
            for name, period, row in rows:
                if name not in self._described or period > self._described[name][0]:
                    self._described[name] = period, row

    def _why_no_rows(self, selector: Selector) -> str:
        place = f"series.json: tables.{self.context.name}.source.series"
        for facet, value in selector.items():
            with suppress(TopupError):
                valid = [str(entry.id) for entry in self._metadata(f"{self.settings.route}/facet/{facet}").facets]
                if value not in valid:
                    return f"{place}: EIA has no {facet} {value!r}. {choices(value, valid)}"
        since = f" from {self.settings.start} on" if self.settings.start else ""
        return (
            f"{place}: EIA has no rows for {describe(selector)}{since}. Check that these facet values go together, "
            f"and `start`; `topup browse {self.settings.route}` lists them."
        )
