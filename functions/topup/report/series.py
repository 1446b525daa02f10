"""Each series as the page shows it: name, latest value, changes and completeness."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from topup import partitions, spans
from topup.arrow import Integers
from topup.grid import Grid
from topup.periods import bounds
from topup.record import SeriesResult, TableResult
from topup.series import extent
from topup.spans import Span
from topup.state import Series
from topup.store.table import StoredTable
from topup.summaries import Numbers, Summary

Points = tuple[Integers, NDArray[np.float64]]

_RECENT_PERIODS = 720
_RECENT_ROWS = 150_000
_MAP_WIDTH = 1000
_MOST_COLUMNS = 8


@dataclass
class Reading:
    """A series' latest number in one column, and its change in per cent."""

    column: str
    unit: str
    value: float
    on_period: float | None
    on_year: float | None


@dataclass
class SeriesView:
    id: str
    name: str
    state: Series
    result: SeriesResult
    flags: list[str]
    readings: list[Reading] = field(default_factory=list)
    missing: int = 0
    # Positions and widths on the completeness map.
    bar: tuple[float, float] | None = None
    holes: list[tuple[float, float]] = field(default_factory=list)


class SeriesReader:
    """Opens only the newest partitions and the one from a year before. The long views come from summaries."""

    def __init__(self, table: StoredTable) -> None:
        self.table, self.layout, self.calendar = table, table.layout, table.layout.calendar
        self.columns = self.layout.numeric[:_MOST_COLUMNS]
        self._opened: dict[str, dict[tuple[str, str], Points]] = {}
        self.hour = cache(self._hour)

    def _hour(self, period: int) -> int:
        """A period as hours since 1970. Weeks are drawn on the weekday that the source dates them."""
        times = self.table.manifest.times if self.layout.frequency == "weekly" else None
        return int(self.calendar.start(period).timestamp()) // 3600 + (
            24 * bounds(times[1])[0].weekday() if times else 0
        )

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        return {name: self.table.summary(name) for name in self.table.names}

    @cached_property
    def whole(self) -> Span | None:
        """From the table's first value to its last."""
        return spans.hull(
            filter(None, (extent(series, self.calendar) for series in self.table.manifest.series.values()))
        )

    @cached_property
    def recent_partitions(self) -> list[str]:
        chosen: list[str] = []
        rows = periods = 0
        for name, blob in sorted(self.table.manifest.partitions.items(), reverse=True):
            if periods >= _RECENT_PERIODS or (rows >= _RECENT_ROWS and len(chosen) > 1):
                break
            chosen.insert(0, name)
            rows, periods = (
                rows + blob.rows,
                periods + spans.length(self.calendar.numbers([blob.times] if blob.times else [])),
            )
        return chosen

    def recent(self, series: str, column: str) -> Points:
        """The series' numbers in the newest partitions."""
        pieces = [found for name in self.recent_partitions if (found := self._points(name).get((series, column)))]
        if not pieces:
            return np.zeros(0, np.int64), np.zeros(0)
        return np.concatenate([periods for periods, _ in pieces]), np.concatenate([values for _, values in pieces])

    def views(self, result: TableResult) -> list[SeriesView]:
        """Every series, those with problems first."""
        flags: dict[str, list[str]] = defaultdict(list)
        for finding in result.findings:
            if finding.series and finding.level != "info" and finding.check not in flags[finding.series]:
                flags[finding.series].append(finding.check)
        names = _names(self.table.manifest.series)
        views = [
            self._filled(SeriesView(name, names[name], state, result.series.get(name, SeriesResult()), flags[name]))
            for name, state in self.table.manifest.series.items()
        ]
        return sorted(views, key=lambda view: ("stale" not in view.flags, not view.flags))

    def position(self, span: Span) -> tuple[float, float]:
        """Where a range lies on the completeness map."""
        assert self.whole
        scale = _MAP_WIDTH / spans.length([self.whole])
        width = max(spans.length([span]) * scale, 3)
        return round(min((span[0] - self.whole[0]) * scale, _MAP_WIDTH - width)), round(width)

    def _filled(self, view: SeriesView) -> SeriesView:
        if known := extent(view.state, self.calendar):
            holes = self.calendar.numbers(view.state.holes)
            view.missing, view.bar = spans.length(holes), self.position(known)
            drawn = spans.union((int(x), int(x + width) - 1) for x, width in map(self.position, holes))
            view.holes = [(first, last - first + 1) for first, last in drawn]
            view.readings = list(filter(None, (self._reading(view, column, known[1]) for column in self.columns)))
        return view

    def _reading(self, view: SeriesView, column: str, last: int) -> Reading | None:
        unit, home = view.state.units.get(column, ""), partitions.name_for(view.state.last or "", self.layout.grain)
        periods, values = self.recent(view.id, column)
        if not len(periods):
            part = self.summaries.get(home, Summary()).series.get(view.id)
            spread = part and part.columns.get(column)
            return Reading(column, unit, spread.last, None, None) if spread else None
        if periods[-1] != last:
            return None
        # A trading-day series' previous period is the last trading day.
        follows = len(periods) > 1 and not (
            view.state.holes and self.calendar.number(view.state.holes[-1][1]) > periods[-2]
        )
        value = float(values[-1])
        return Reading(
            column,
            unit,
            value,
            _change(value, float(values[-2]) if follows else None),
            _change(value, self._year_before(view, column, last)),
        )

    def _year_before(self, view: SeriesView, column: str, period: int) -> float | None:
        start = self.calendar.start(period)
        day = min(start.day, 28) if start.month == 2 else start.day
        earlier = (
            start - timedelta(weeks=52)
            if self.layout.frequency == "weekly"
            else start.replace(year=start.year - 1, day=day)
        )
        wanted = self.calendar.at(earlier)
        closed_days = 4 if self.layout.frequency == "daily" and not view.state.weekend_rows else 0
        for moment in (earlier, self.calendar.end(wanted)):
            name = partitions.name_for(moment.date().isoformat(), self.layout.grain)
            periods, values = self._points(name).get((view.id, column), (np.zeros(0, np.int64), np.zeros(0)))
            position = int(np.searchsorted(periods, wanted, "right")) - 1
            if position >= 0 and wanted - periods[position] <= closed_days:
                return float(values[position])
        return None

    def _points(self, name: str) -> dict[tuple[str, str], Points]:
        if name not in self._opened:
            grid, found = Grid(self.table.rows(name), self.layout), {}
            for column in self.columns if grid.rows.num_rows else []:
                numbers = Numbers.of(grid, column)
                edges = [*numbers.starts.tolist(), len(numbers.values)]
                for first, end in pairwise(edges):
                    found[grid.ids[numbers.codes[first]], column] = (
                        numbers.periods[first:end],
                        numbers.values[first:end],
                    )
            self._opened[name] = found
        return self._opened[name]


def _change(value: float, before: float | None) -> float | None:
    return (value - before) / abs(before) * 100 if before else None


def _names(series: dict[str, Series]) -> dict[str, str]:
    """The fewest of the source's labels that tell the series apart."""

    def variety(labels: list[str]) -> int:
        return len({tuple(map(state.labels.get, labels)) for state in series.values()})

    known = list(dict.fromkeys(label for state in series.values() for label in state.labels))
    telling = known if len(series) == 1 else []
    for label in sorted(known, key=lambda label: -variety([label])):
        telling = [*telling, label] if variety([*telling, label]) > variety(telling) else telling
    return {
        name: state.labels.get("series-description") or " · ".join(filter(None, map(state.labels.get, telling))) or name
        for name, state in series.items()
    }
