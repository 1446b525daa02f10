"""One table's way through the five steps."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from traceback import extract_tb

from msgspec import structs

from topup import arrow, safety
from topup.batch import Batch, Delivery
from topup.config.settings import Settings
from topup.errors import TopupError
from topup.options import Options
from topup.partitions import choose_grain
from topup.periods import stamp
from topup.pipeline import results
from topup.pipeline.reshape import reshape
from topup.pipeline.review import Review, Reviewer
from topup.progress import Meter
from topup.project import Project
from topup.quality.references import Values
from topup.quality.series import SeriesTests, note_withdrawals
from topup.quality.table import table_findings
from topup.record import Finding, TableResult
from topup.sources import open_source
from topup.sources.base import Context
from topup.sources.http import Network
from topup.state import Version
from topup.store import repair
from topup.store.commit import UnfinishedCommitError
from topup.store.draft import Draft
from topup.store.spool import Spool
from topup.store.table import StoredTable


class Job:
    """A table's failure is a finding in its result. It never ends the run."""

    stored: StoredTable
    draft: Draft

    def __init__(self, project: Project, settings: Settings, options: Options, name: str) -> None:
        self.project, self.settings, self.options, self.name = project, settings, options, name
        self.table = settings.tables[name]
        self.result = TableResult(
            run=options.run, attempted=stamp(options.clock), private=self.table.report == "status"
        )
        self.failure: Finding | None = None
        self.reviews: dict[Delivery, Review] = {}
        self._spools: dict[Delivery, Spool] = {}
        self._findings: list[Finding] = []
        self._folders = (project.scratch / "work" / name / str(number) for number in count())

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except UnfinishedCommitError as error:
            self._findings.append(Finding("storage", "error", f"{error.message} The next command finishes it."))
        except TopupError as error:
            self.failure = Finding(
                "storage" if hasattr(self, "draft") else "fetch", "error", error.message, error.detail
            )
        except OSError as error:
            message = (
                f"A file could not be read or written ({error}). The table is as it was. "
                "Free some space or fix the folder."
            )
            self.failure = Finding("storage", "error", message)
        except Exception as error:
            frame = extract_tb(error.__traceback__)[-1]
            message = (
                f"Topup met an unexpected {type(error).__name__} in {frame.name}. The table is as it was. "
                "Please report this."
            )
            self.failure = Finding("internal", "error", message, str(error)[:500])

    def check(self, network: Network, meter: Meter) -> None:
        """Step 1: what is stored, what the source has, and so what to ask for."""
        self.stored = StoredTable(self.project, self.name)
        manifest = self.stored.manifest
        self.result.rows_before = manifest.rows
        self._damaged = repair.damaged_partitions(self.stored)
        scratch = next(self._folders)
        context = Context(
            self.name, self.table, manifest, self.project.root, scratch, self.options, network, meter, self._damaged
        )
        self.source = open_source(context)
        self.plan = self.source.check()
        if manifest.partitions and manifest.origin != self.plan.origin:
            raise TopupError(
                f"The stored rows are from {manifest.origin or 'another kind of source'}, and the settings now say "
                f"{self.plan.origin or 'something else'}. Give the new source a table of its own; "
                "this one keeps its rows."
            )
        grain = self.table.partition or manifest.layout.grain or repair.grain_on_disk(self._damaged)
        if not self.plan.layout.time:
            grain = "none"
        elif not (manifest.layout.time or self.table.partition) and manifest.partitions:
            grain = "year"
        self.layout = structs.replace(self.plan.layout, grain=grain)

    def fetch(self) -> None:
        """Step 2: spool what the source sends."""
        for batch in self.source.fetch():
            if batch.rows is not None and batch.rows.num_rows:
                self._refuse_secrets(batch)
                self.layout.grain = self.layout.grain or choose_grain(self.layout, self.table.mode, batch.rows)
            if batch.delivery not in self._spools:
                self._spools[batch.delivery] = Spool(batch.delivery, next(self._folders))
            self._spools[batch.delivery].add(batch, self.layout)

    def judge(self, values: Values, protect_used: bool) -> None:
        """Step 3: stage the table as it would be, holding what fails. May be called again to start over."""
        now = self.options.clock
        draft = self.draft = Draft(self.stored, next(self._folders))
        repair.recover_layout(draft, self._damaged, self.layout)
        self._findings = repair.salvage(draft, self._damaged, self.options.run)
        repair.rebuild_missing_summaries(draft)
        reshape(draft, self.layout, self.table, next(self._folders))
        reviewer = Reviewer(draft, self.settings, self.options, self.source.mirrors_absence, values, protect_used)
        self.reviews = {}
        for delivery, spool in self._spools.items():
            review = self.reviews[delivery] = reviewer.review(spool)
            if review.result.status == "updated":
                draft.manifest.changed = stamp(now)
            if reviewer.mode == "replace" and not review.held and draft.layout.columns:
                self._note_version(delivery)
        manifest = draft.manifest
        manifest.origin, manifest.title = self.plan.origin, self.plan.title or manifest.title
        manifest.bucket = self.settings.publish.bucket if self.table.store == "bucket" else None
        draft.refuse_oversize()
        draft.count_series(stamp(now))
        self.source.remember(manifest, {delivery: review.result for delivery, review in self.reviews.items()})
        self._test_table()

    def commit(self) -> None:
        """Step 4: land the draft, all or nothing."""
        if not self.options.dry_run and (self.draft.manifest != self.stored.manifest or self.draft.has_staged_files):
            self.draft.commit()

    def removes_used_values(self, values: Values) -> bool:
        reviews = (review for review in self.reviews.values() if not review.held)
        return any(next(review.references.still_used("", values), None) for review in reviews)

    def finish(self, previous: TableResult | None) -> TableResult:
        """Step 5: the table's part of the run record."""
        result = self.result
        if hasattr(self, "source"):
            result.requests = self.source.requests
            result.findings += self.source.findings
        if self.failure:
            result.findings.append(self.failure)
            results.leave_unchanged(result, self.stored.manifest if hasattr(self, "stored") else None)
        else:
            results.describe_landing(
                result,
                self.plan,
                self.stored.manifest,
                self.draft.manifest,
                list(self.reviews.items()),
                self._is_snapshot,
            )
            result.findings += self._findings
        results.conclude(result, self.table, previous)
        shutil.rmtree(self.project.scratch / "work" / self.name, ignore_errors=True)
        return result

    @property
    def _is_snapshot(self) -> bool:
        return self.table.mode == "replace"

    def _test_table(self) -> None:
        manifest, now = self.draft.manifest, self.options.clock
        tallies = [review.tally for review in self.reviews.values()]
        self.result.series = results.series_results(self.plan, manifest, tallies)
        for tally in tallies:
            self._findings += note_withdrawals(manifest, self.name, tally.withdrawn, tally.received)
        tests = SeriesTests(self.table, self.stored.manifest, manifest, now)
        self._findings += tests.findings(self.result.series, self.plan.followed, self.plan.ended)
        self._findings += table_findings(
            self.table, manifest, now, revised=any(tally.counts.revised for tally in tallies)
        )
        self._findings += repair.still_lost(self.draft, self.options.accept or self.options.replace)

    def _note_version(self, delivery: Delivery) -> None:
        manifest = self.draft.manifest
        if manifest.versions and manifest.versions[-1].digest == manifest.digest:
            return
        wanted, taken = (
            delivery.version or f"{self.options.clock:%Y-%m-%d}",
            {version.name for version in manifest.versions},
        )
        name = next(name for name in (wanted if n == 1 else f"{wanted}_{n}" for n in count(1)) if name not in taken)
        manifest.versions.append(Version(name, manifest.digest))
        # The table may move on before the archive has this version: later in this run, or while the bucket is down.
        if self.settings.publish.bucket and not self.options.dry_run:
            self.draft.write_csv(self.draft.version_file(manifest.versions[-1]))

    def _refuse_secrets(self, batch: Batch) -> None:
        assert batch.rows is not None
        for column in batch.rows.columns if safety.secret_spellings() else []:
            if name := safety.secret_in(arrow.text_bytes(column)):
                raise TopupError(
                    f"The rows from {batch.delivery.name} hold the value of {name}, so they were not stored. "
                    "Leave that field out or, if the value is no secret, write it plainly in series.json."
                )
