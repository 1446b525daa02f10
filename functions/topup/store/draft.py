"""A table as it would be after this run: staged beside the stored one, then committed whole or dropped."""

import copy
import hashlib
import re
import shutil
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from topup import arrow, limits
from topup.buckets import refuse_if_temporary
from topup.errors import TopupError
from topup.grid import Grid
from topup.series import emptied, updated_series
from topup.state import Blob, Layout, Manifest
from topup.store import csvfile, metadata
from topup.store.commit import Transaction, settled
from topup.store.table import StoredTable
from topup.summaries import Numbers, Summary, summarise
from topup.wording import size

_KEY_WIDTH = 24
_MOST_MARKERS = 20


class Draft(StoredTable):
    """Staged files are named by their hash, so going back to an earlier manifest undoes a change."""

    def __init__(self, base: StoredTable, folder: Path) -> None:
        super().__init__(base.project, base.name, fork(base.manifest))
        self.base, self.folder, self.hashes = base, folder, base.hashes
        self.extra_files: dict[str, Path] = {}
        self.strays: list[str] = []
        # Set once the stored summaries no longer tell what the series were counted from.
        self.recount = False
        folder.mkdir(parents=True, exist_ok=True)

    @property
    def has_staged_files(self) -> bool:
        return any(self.folder.iterdir())

    def locate(self, blob: Blob, path: str) -> Path:
        staged = self._staged(blob)
        return staged if staged.exists() else self.base.locate(blob, path)

    def summary_file(self, name: str) -> Path:
        staged = self._staged(self.manifest.partitions[name]).with_suffix(".json")
        return staged if staged.exists() else super().summary_file(name)

    def put(self, name: str, grid: Grid) -> tuple[Summary, dict[str, Numbers]]:
        """Stage a partition's new rows, which are in stored order."""
        rows, layout = grid.rows, self.layout
        if not rows.num_rows:
            self.manifest.partitions.pop(name, None)
            return Summary(), {}
        with ThreadPoolExecutor(1) as other_core:
            written = other_core.submit(self.stage, csvfile.encode(rows), rows.num_rows)
            summary, numbers = summarise(grid) if layout.regular else (Summary(), {})
            blob = self.manifest.partitions[name] = _described(rows, layout)
            blob.hash, blob.bytes = written.result().hash, written.result().bytes
        if not layout.regular:
            return summary, numbers
        summary.hash = blob.hash
        self._staged(blob).with_suffix(".json").write_bytes(metadata.encode(summary))
        return summary, numbers

    def stage(self, pieces: Iterable[bytes], rows: int) -> Blob:
        """Write a file among the staged ones."""
        digest, partial = hashlib.sha256(), self.folder / "partial"
        with partial.open("wb") as file:
            for piece in pieces:
                digest.update(piece)
                file.write(piece)
        blob = Blob(digest.hexdigest(), rows, partial.stat().st_size)
        partial.replace(self._staged(blob))
        return blob

    def count_series(self, now: str) -> None:
        """Bring each series' extent and holes level with the staged partitions."""
        manifest, base = self.manifest, self.base
        if not self.layout.regular:
            manifest.series = {}
        elif self.recount:
            before = {name: emptied(series) for name, series in base.manifest.series.items()}
            manifest.series = updated_series(
                before, ((Summary(), self.summary(n)) for n in self.names), self.layout, now
            )
        else:
            old, new = base.manifest.partitions, manifest.partitions
            changed = [name for name in sorted({*old, *new}) if old.get(name) != new.get(name)]
            pairs = ((base.summary(name), self.summary(name)) for name in changed)
            manifest.series = updated_series(base.manifest.series, pairs, self.layout, now)

    def refuse_oversize(self) -> None:
        """Stop a write that GitHub would refuse when it is pushed."""
        for name, blob in self.manifest.partitions.items():
            if blob.bytes > limits.GIT_FILE_BYTES and not self.manifest.bucket:
                raise TopupError(
                    f"{metadata.partition_path(self.name, name)} would be {size(blob.bytes)}, and GitHub refuses files "
                    f'over {size(limits.GIT_FILE_BYTES)}. Set "store": "bucket" for this table, or a finer "partition".'
                )

    def commit(self) -> None:
        """Make the draft the stored table."""
        manifest, base = self.manifest, self.base.manifest
        change = Transaction(self.project, self.folder / "transaction")
        before, after = _files(self.name, base), _files(self.name, manifest)
        moving = manifest.bucket != base.bucket
        for path, blob in after.items():
            if moving or self._staged(blob).exists():
                self._keep(change, path, blob)
        for path in {*before, *self.strays}.difference(() if manifest.bucket else after):
            change.delete(path)
        self._commit_summaries(change)
        for path, file in self.extra_files.items():
            shutil.copyfile(file, change.place(path))
        change.place(metadata.manifest_path(self.name)).write_bytes(metadata.encode(manifest))
        with settled(self.project):
            change.commit()
            wanted = {self.cached(blob) for blob in after.values()}
            for outdated in set(self.project.scratch.glob(f"cache/{self.name}/*.csv")) - wanted:
                with suppress(OSError):
                    outdated.unlink()

    def _keep(self, change: Transaction, path: str, blob: Blob) -> None:
        source = self.locate(blob, path)
        if self.manifest.bucket:
            # Objects go up first and are never overwritten with other content, so the committed
            # manifest stays readable whatever becomes of this run.
            refuse_if_temporary("publish.bucket", self.bucket.is_local)
            self.bucket.upload(source, self.object_name(blob))
            if not self.base.manifest.bucket and path in _files(self.name, self.base.manifest):
                # The copy in the working tree is about to go, so read this one back first.
                self.cached(blob).unlink(missing_ok=True)
                self.download(blob)
            elif source == self._staged(blob):
                self.cached(blob).parent.mkdir(parents=True, exist_ok=True)
                source.replace(self.cached(blob))
        elif source != self._staged(blob):
            shutil.copyfile(source, change.place(path))
        elif not self.base.is_intact(blob, path):
            source.replace(change.place(path))

    def _commit_summaries(self, change: Transaction) -> None:
        wanted = self.manifest.partitions if self.layout.regular else {}
        for name in self.base.manifest.partitions.keys() - wanted.keys():
            change.delete(metadata.summary_path(self.name, name))
        for name, blob in wanted.items():
            if (staged := self._staged(blob).with_suffix(".json")).exists():
                staged.replace(change.place(metadata.summary_path(self.name, name)))

    def _staged(self, blob: Blob) -> Path:
        return self.folder / f"{blob.hash}.csv"


def fork(manifest: Manifest) -> Manifest:
    """A copy that can be changed freely, as long as its series and blobs are replaced and not edited."""
    parts = {name: copy.copy(value) for name, value in msgspec.structs.asdict(manifest).items()}
    return Manifest(**parts)


def key_bounds(rows: pa.Table, layout: Layout) -> pa.Array:
    """The first key column, padded so that numbers of different lengths still order as numbers."""
    return pc.utf8_lpad(pc.utf8_slice_codeunits(rows[layout.key[0]], 0, _KEY_WIDTH), _KEY_WIDTH, " ")


def _files(table: str, manifest: Manifest) -> dict[str, Blob]:
    partitions = {metadata.partition_path(table, name): blob for name, blob in manifest.partitions.items()}
    return partitions | {metadata.revision_path(table, name): blob for name, blob in manifest.revisions.items()}


def _described(rows: pa.Table, layout: Layout) -> Blob:
    blob = Blob("", rows.num_rows, 0)
    if layout.time and (last := rows[layout.time][-1].as_py()):
        undated = pc.sum(pc.equal(rows[layout.time], "")).as_py() if not rows[layout.time][0].as_py() else 0
        blob.times = rows[layout.time][undated].as_py(), last
    if layout.keys_can_move:
        extremes = pc.min_max(key_bounds(rows, layout)).as_py()
        blob.keys = extremes["min"], extremes["max"]
    markers: set[str] = set()
    for name in layout.columns:
        if name in layout.measures or layout.types.get(name) == "decimal":
            scale, texts = _scale_and_markers(rows[name])
            blob.scales |= {name: scale} if scale else {}
            markers.update(texts)
    blob.markers = sorted(markers)[:_MOST_MARKERS]
    return blob


def _scale_and_markers(cells: pa.ChunkedArray) -> tuple[int, list[str]]:
    characters, markers, scale = arrow.text_bytes(cells), [], 0
    if characters.translate(None, b"0123456789.-") or b"--" in characters:
        unusual = pc.invert(pc.match_substring_regex(cells, r"^(-?\d+\.?\d*|-?\.\d+|)$"))
        for text in pc.unique(cells.filter(unusual)).to_pylist():
            if re.match(arrow.NUMBER, text):
                scale = max(scale, -int(Decimal(text).as_tuple().exponent))
            else:
                markers.append(text)
        cells = cells.filter(pc.invert(unusual))
    if b"." in characters and len(cells):
        point = pc.find_substring(cells, ".")
        places = pc.subtract(pc.subtract(pc.binary_length(cells), point), 1)
        scale = max(scale, pc.max(pc.if_else(pc.greater_equal(point, 0), places, 0)).as_py())
    return scale, markers
