"""Getting all the rows of one window from EIA, without believing any page that could be hiding some."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs

from topup import arrow, limits, spans
from topup.errors import TopupError, TransientError
from topup.grid import NO_PERIOD, Grid
from topup.planning import Ask
from topup.sources.eia_replies import Page, read_page
from topup.sources.http import Client, Parameters, Reply
from topup.sources.windowed import Answer
from topup.state import Layout

PAGE_ROWS = 5000
_READINGS = 5
_AFTER_THE_HOUR = ":00:00Z"
# Series come and go, so a window sized from the average must leave room.
_PAGE_FILL = 0.97


class _DisagreementError(Exception):
    """Two replies cannot both be right."""


@dataclass
class _Page:
    """A page's rows, with periods as they are stored."""

    grid: Grid
    total: int

    @property
    def rows(self) -> pa.Table:
        return self.grid.rows


@dataclass
class WindowReader:
    """Reads asks from one route."""

    client: Client
    url: str
    parameters: Parameters
    layout: Layout
    # Every facet of the route, which may be more than the table's key has.
    facets: list[str]
    notice: Callable[[Page, Grid], None]

    def read(self, ask: Ask) -> Answer:
        for reading in range(_READINGS):
            try:
                # The gateway caches by URL, so each new reading asks for a different length.
                return self._read(ask, PAGE_ROWS - reading)
            except _DisagreementError:
                continue
        assert ask.span
        described = self.layout.calendar.describe(ask.span)
        raise TransientError(f"EIA's pages for {described} disagreed in {_READINGS} readings. The next run asks again.")

    def _read(self, ask: Ask, length: int) -> Answer:
        assert ask.span
        first, last = ask.span
        page = self._get(ask, first, last, length)
        size = page.rows.num_rows
        if not size:
            if page.total:
                raise _DisagreementError
            return Answer(ask, None, complete=not ask.for_holes and self._proven_empty(ask, length))
        if size < length:
            return Answer(ask, self._wanted(ask, page) if size == page.total else self._continued(ask, page, length))
        if page.total > limits.PAGES * PAGE_ROWS:
            raise TopupError(
                f"EIA has {page.total:,} rows for this, over the limit of {limits.PAGES:,} pages. Ask for less."
            )
        # A full page. Keep its whole periods, and cut what follows into windows of about a page each:
        # those need no offsets, so rows that arrive meanwhile cannot shift them.
        periods = page.grid.periods
        if (np.diff(periods, prepend=first) < 0).any():
            return Answer(ask, self._continued(ask, page, length))
        end = max(int(periods[0]), int(periods[-1]) - 1)
        done = replace(ask, span=(first, min(end, last)))
        rows = self._wanted(done, page) if end < periods[-1] else self._continued(done, page, length)
        to_come = max(page.total - max(rows.num_rows, int((periods <= end).sum())), 1)
        width = max(1, int((last - end) * PAGE_ROWS * _PAGE_FILL / to_come))
        return Answer(done, rows, rest=[replace(ask, span=span) for span in spans.slices((end + 1, last), width)])

    def _continued(self, ask: Ask, page: _Page, length: int) -> pa.Table:
        """A page and those after it. Each is asked to repeat the row before it, which shows that none was skipped."""
        assert ask.span
        key = ["period", *self.facets]
        pieces, size = [self._wanted(ask, page)], page.rows.num_rows
        while True:
            following = self._get(ask, *ask.span, length, offset=size - 1)
            keys, known = arrow.joined(following.rows, key), arrow.joined(page.rows, key)
            if not len(keys) or keys[0] != known[-1]:
                # `total` can overcount for good. A short page followed by nothing new is then the end.
                if len(known) < length and following.total == page.total and (arrow.positions(keys, known) >= 0).all():
                    return pa.concat_tables(pieces)
                raise _DisagreementError
            page, size = following, size + len(keys) - 1
            pieces.append(self._wanted(ask, page, skipped=1))
            if len(keys) == 1 or (len(keys) < length and size == page.total):
                return pa.concat_tables(pieces)

    def _wanted(self, ask: Ask, page: _Page, skipped: int = 0) -> pa.Table:
        """Lists of facet values select every combination of them, which can be more than was meant."""
        assert ask.span
        wanted = page.grid.within(ask.span) & page.grid.selected(ask.selectors)
        wanted[:skipped] = False
        return (page.rows if wanted.all() else page.rows.filter(wanted)).select(self.layout.columns)

    def _proven_empty(self, ask: Ask, length: int) -> bool:
        """An empty reply proves nothing, so ask for the nearest row on either side, which does."""
        assert ask.span
        first, last = ask.span
        few = PAGE_ROWS + 1 - length
        for start, end, direction in ((first, None, "asc"), (None, last, "desc")):
            nearest = self._get(ask, start, end, few, direction=direction)
            if nearest.rows.num_rows:
                if nearest.grid.within(ask.span).any():
                    raise _DisagreementError
                return True
        return False

    def _get(
        self, ask: Ask, first: int | None, last: int | None, length: int, offset: int = 0, direction: str = "asc"
    ) -> _Page:
        calendar, key = self.layout.calendar, ["period", *self.facets]
        parameters = [*self.parameters, *(("data[]", name) for name in self.layout.measures)]
        values = defaultdict(set)
        for selector in ask.selectors:
            for facet, value in selector.items():
                values[facet].add(value)
        parameters += [(f"facets[{facet}][]", value) for facet in sorted(values) for value in sorted(values[facet])]
        if first is not None:
            parameters.append(("start", calendar.text(first).removesuffix(_AFTER_THE_HOUR)))
        if last is not None:
            # Some petroleum routes have left out an annual `end`; the extra year is dropped again.
            end = calendar.end(last + (self.layout.frequency == "annual" and direction == "asc"))
            parameters.append(("end", calendar.write(end).removesuffix(_AFTER_THE_HOUR)))
        for position, column in enumerate(key):
            parameters += [(f"sort[{position}][column]", column), (f"sort[{position}][direction]", direction)]
        parameters += [("offset", str(offset)), ("length", str(length))]
        page, grid = self.client.get(self.url, self._parse, parameters)
        # A request that checks or continues another expects rows, so its own emptiness is doubted at once.
        if not page.rows.num_rows and (offset or length < PAGE_ROWS):
            page, grid = self.client.get(self.url, self._parse, parameters[::-1])
        if first is not None and last is not None:
            self.notice(page, grid)
        return _Page(grid, page.total)

    def _parse(self, reply: Reply) -> tuple[Page, Grid]:
        page = read_page(reply, ["period", *self.facets], self.layout.measures)
        rows = page.rows
        if self.layout.frequency == "hourly":
            rows = rows.set_column(0, "period", pc.binary_join_element_wise(rows["period"], _AFTER_THE_HOUR, ""))
        grid = Grid(rows, structs.replace(self.layout, facets=self.facets))
        try:
            dated = NO_PERIOD not in grid.periods
        except ValueError:
            dated = False
        if not dated:
            raise TransientError("it sent a row that cannot be dated")
        return page, grid
