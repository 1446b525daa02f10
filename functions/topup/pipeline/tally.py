"""Counting what became of a delivery's rows, in all and for each series."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from topup import arrow, spans
from topup.changes import ADDED, REJECTED, REVISED, UNCHANGED
from topup.grid import Grid
from topup.pipeline.staging import Staged
from topup.record import Counts
from topup.spans import Span

_SAMPLES = 10


class Tally:
    """Looks at each staged partition of one delivery."""

    def __init__(self) -> None:
        self.counts = Counts()
        self.times: list[str] = []
        self.samples: dict[str, list[dict[str, str]]] = defaultdict(list)
        self.series: dict[str, Counts] = defaultdict(Counts)
        self.received: dict[str, list[Span]] = defaultdict(list)
        self.new: dict[str, list[Span]] = defaultdict(list)
        self.withdrawn: dict[str, list[Span]] = defaultdict(list)

    def see(self, staged: Staged) -> None:
        comparison, incoming = staged.comparison, staged.incoming
        layout, outcome = incoming.layout, comparison.outcome
        self.counts.add(_counts(np.bincount(outcome, minlength=4).tolist(), comparison.removed.num_rows))
        if layout.time and len(outcome):
            self.times += filter(None, (incoming.rows[layout.time][end].as_py() for end in (0, -1)))
        self._sample("added", incoming.rows.take(np.flatnonzero(outcome == ADDED)[:_SAMPLES]), layout.columns)
        self._sample("removed", comparison.removed, layout.columns)
        revised = np.flatnonzero(outcome == REVISED)[:_SAMPLES]
        for position, row in zip(
            revised, self._sample("revised", incoming.rows.take(revised), layout.columns), strict=False
        ):
            for revision in comparison.revisions:
                for old in revision.old.filter(revision.where == position).to_pylist():
                    row[revision.column] = f"{old[:200] or 'blank'} → {row[revision.column] or 'blank'}"
        if layout.regular:
            self._by_series(staged)

    def _by_series(self, staged: Staged) -> None:
        comparison, incoming = staged.comparison, staged.incoming
        outcome = comparison.outcome
        table = np.bincount(incoming.codes * 4 + outcome, minlength=4 * len(incoming.ids)).reshape(-1, 4)
        for name, outcomes in zip(incoming.ids, table.tolist(), strict=True):
            self.series[name].add(_counts(outcomes))
        if comparison.removed.num_rows:
            removed = Grid(comparison.removed, incoming.layout)
            for name, number in zip(removed.ids, removed.counts(), strict=True):
                self.series[name].removed += number
        received = incoming.runs(np.ones(len(outcome), np.bool_))
        new = received if (outcome == ADDED).all() else incoming.runs(outcome == ADDED)
        withdrawn = staged.stored.runs(comparison.withdrawn) if comparison.withdrawn.any() else {}
        for total, found in ((self.received, received), (self.new, new), (self.withdrawn, withdrawn)):
            for name, runs in found.items():
                total[name] += runs

    def _sample(self, change: str, rows: pa.Table, columns: list[str]) -> list[dict[str, str]]:
        shown = rows.select([name for name in columns if name in rows.column_names])
        taken = arrow.sample(shown, _SAMPLES - len(self.samples[change]))
        self.samples[change] += taken
        return taken

    def newest_additions(self, series: str) -> list[Span]:
        return spans.union(self.new.get(series, []))[-_SAMPLES:]


def _counts(outcomes: list[int], removed: int = 0) -> Counts:
    return Counts(
        fetched=sum(outcomes),
        added=outcomes[ADDED],
        revised=outcomes[REVISED],
        unchanged=outcomes[UNCHANGED],
        rejected=outcomes[REJECTED],
        removed=removed,
    )
