"""Any JSON API as a source, by settings alone."""

import hashlib
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta
from urllib.parse import quote

import jmespath
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs

from topup import arrow, safety, spans
from topup.batch import Delivery
from topup.config.sources import ApiSource, Bound
from topup.errors import TransientError
from topup.grid import Grid
from topup.planning import Ask, Offer
from topup.readers.cleaning import clean
from topup.readers.header import Headers
from topup.readers.structured import cell_text
from topup.record import DeliveryResult, Finding
from topup.selection import describe, distinct
from topup.sources.api_pages import PagedReader, Request
from topup.sources.base import Context, Plan, declared_layout
from topup.sources.http import place
from topup.sources.windowed import Answer, WindowedSource
from topup.spans import Span
from topup.state import Manifest, Selector

_READINGS = 3
# A backfill in slices can stop when time runs out and carry on in the next run.
_PERIODS_IN_A_SLICE = 744
_PROBES_AT_ONCE = 16


class JsonApi(WindowedSource):
    """Reads in windows if the API can be asked for a time, and otherwise everything on each run."""

    def __init__(self, context: Context) -> None:
        assert isinstance(context.table.source, ApiSource)
        self.settings = context.table.source
        self._series = distinct(self.settings.series or [{}])
        first_url = self._request(self.settings.url, {}, self._series[0]).url
        super().__init__(context, self.settings, first_url)
        self._reader = PagedReader(self.client, self.settings)
        self._token: str | None = None
        layout = declared_layout(context.table)
        # Without a frequency the rows form no series, and windows are counted in days.
        self._layout = layout if layout.regular else structs.replace(layout, facets=sorted(self._series[0]))
        self._layout.frequency = layout.frequency or ("daily" if self.settings.since else None)

    def check(self) -> Plan:
        context, calendar = self.context, self._layout.calendar
        self._token = self._probe()
        quiet = bool(self._token and self._token == context.manifest.progress.token and not context.damaged)
        self._present = calendar.at(context.options.clock)
        if self.settings.since and self.settings.start:
            first = calendar.number(self.settings.start)
            offer = Offer(first, self._present, exact=False, open_ended=not self.settings.until, quiet=quiet)
            asks = self.plan_asks(self._layout, offer, self._series)
        else:
            asks = [] if quiet and not context.options.since else self.plan_asks(self._layout, None, self._series)
        return Plan(self._layout, asks=asks, followed=self._series, ended=self.settings.ended)

    def pieces(self, ask: Ask) -> list[Ask]:
        names = self._series[0].keys()
        selectors = distinct([{name: selector[name] for name in names} for selector in ask.selectors])
        slices = spans.slices(ask.span, _PERIODS_IN_A_SLICE) if ask.span and self.settings.until else [ask.span]
        lists = [[selector] for selector in selectors]
        return [replace(ask, selectors=one, span=span) for span in slices for one in lists]

    def read(self, ask: Ask) -> Answer:
        was_empty = False
        for reading in range(_READINGS):
            # Each reading reaches one period further on either side. That makes it a differently written
            # request, and it means that an API which leaves out its bounds still covers the window.
            rows, agrees = self._reader.rows(self._data_request(ask, margin=reading + 1))
            if agrees and (rows.num_rows or was_empty or ask.for_holes):
                return self._answer(ask, rows)
            was_empty = agrees
        raise TransientError(
            f"The pages of {place(self.settings.url)} did not add up to their stated total in {_READINGS} readings. "
            "Check source.paging and source.total."
        )

    def remember(self, manifest: Manifest, results: dict[Delivery, DeliveryResult]) -> None:
        super().remember(manifest, results)
        manifest.progress = structs.replace(
            manifest.progress, token=self._token if self.landed(results) and not self.failures else None
        )

    def _answer(self, ask: Ask, rows: pa.Table) -> Answer:
        table, stored, selector = self.context.table, self.context.manifest.layout.columns, ask.selectors[0]
        if not rows.num_rows:
            is_window = bool(ask.span or table.mode == "replace")
            if not is_window and stored:
                message = f"The API sent no rows for {describe(selector)}. The stored ones are kept."
                self.findings.append(Finding("fetch", "warning", message))
            return Answer(ask, None, complete=is_window and not ask.for_holes)
        rows = Headers(table, stored).named(rows, numbered=False)
        for position, (name, value) in enumerate(selector.items()):
            rows = rows.drop_columns([name] if name in rows.column_names else []).add_column(
                position, name, pa.repeat(value, rows.num_rows)
            )
        if not self.settings.fields:
            # Many APIs leave out a field that is null.
            rows = arrow.conform(
                rows, list(dict.fromkeys([*rows.column_names, *(name for name in stored if name not in table.key)]))
            )
        rows = clean(
            rows, table.columns, self._layout, f"The reply for {describe(selector)}" if selector else "The reply"
        )
        if ask.span:
            wanted = Grid(rows, self._layout).within(
                (ask.span[0], ask.span[1] if ask.span[1] < self._present else 2**40)
            )
            return Answer(
                ask, rows.filter(wanted | arrow.mask(pc.equal(rows[table.time], ""))), complete=not ask.for_holes
            )
        if table.mode == "replace":
            return Answer(ask, rows)
        # An API that cannot be asked for a time may serve only its latest rows. It is taken as complete
        # only after its oldest day, so that history which has rolled out of it is never deleted.
        dated = rows.filter(pc.not_equal(rows[table.time], "")) if table.time else rows.slice(0, 0)
        if not dated.num_rows:
            return Answer(ask, rows, complete=False)
        return Answer(replace(ask, span=(int(Grid(dated, self._layout).periods.min()) + 1, 2**40)), rows)

    def _data_request(self, ask: Ask, margin: int) -> Request:
        request = self._request(self.settings.url, self.settings.params, ask.selectors[0])
        own: set[str] = set()
        for bound, moment in self._bounds(ask.span, margin) if ask.span else []:
            text = str(int(moment.timestamp())) if bound.format == "unix" else moment.strftime(bound.format)
            request.parameters[bound.param] = (request.parameters[bound.param] if bound.param in own else "") + text
            own.add(bound.param)
        return request

    def _bounds(self, span: Span, margin: int) -> list[tuple[Bound, datetime]]:
        calendar, since, until = self._layout.calendar, self.settings.since, self.settings.until
        assert since
        found = [(since, calendar.start(span[0] - margin))]
        # Rows may be dated in the future, as forecasts are, so the newest window is left open where it can be.
        if until and (span[1] < self._present or until.param == since.param):
            found.append((until, calendar.start(span[1] + margin + 1) - timedelta(seconds=1)))
        return found

    def _request(self, url: str, parameters: dict[str, str], selector: Selector) -> Request:
        def fill(text: str, in_url: bool = False) -> str:
            # One pass, so that neither a series' value nor a secret is searched for names in its turn.
            def value(match: re.Match[str]) -> str:
                if match[0].startswith("$") or match[1] not in selector:
                    return safety.expand(match[0], in_url)
                return quote(selector[match[1]], safe=";,") if in_url else selector[match[1]]

            return re.sub(r"\$?\{(\w+)\}", value, text)

        filled = ({name: fill(value) for name, value in pairs.items()} for pairs in (parameters, self.settings.headers))
        return Request(fill(url, in_url=True), *filled)

    def _probe(self) -> str | None:
        """A digest of what the metadata requests say, and of the settings that the answer holds for."""
        if not (probe := self.settings.metadata):
            return None
        requests = {repr(r): r for r in (self._request(probe.url, probe.params, selector) for selector in self._series)}
        with ThreadPoolExecutor(_PROBES_AT_ONCE) as pool:
            said = [
                cell_text(jmespath.search(probe.changed, document))
                for document, _ in pool.map(self._reader.document, requests.values())
            ]
        return (
            hashlib.sha256(repr((said, self.context.table.model_dump())).encode()).hexdigest()[:16]
            if all(said)
            else None
        )
