"""What every warehouse does the same way: find what differs, load only that, and count."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib import import_module

import msgspec
import pyarrow as pa

from topup.buckets import missing_extra
from topup.config.settings import Settings
from topup.errors import TopupError
from topup.partitions import WHOLE
from topup.periods import TextSpan
from topup.project import Project
from topup.record import Publication
from topup.sql import literal
from topup.store.table import StoredTable
from topup.wording import count

_KINDS = {"duckdb": ("duck", "DuckDb"), "postgres": ("postgres", "Postgres"), "bigquery": ("bigquery", "BigQuery")}


class Loaded(msgspec.Struct):
    """What a warehouse holds of a table: its columns and types, and each partition's hash and times."""

    columns: list[tuple[str, str]] = []
    partitions: dict[str, tuple[str, TextSpan | None]] = {}


@dataclass
class Load:
    """One atomic change. With `outdated` None, the whole table is overwritten."""

    table: StoredTable
    before: Loaded | None
    after: Loaded
    partitions: list[str]
    outdated: list[TextSpan | None] | None

    def condition(self, time: str, value: Callable[[str], str] = literal) -> str:
        """SQL that is true for the rows to be taken out."""
        if self.outdated is None:
            return "TRUE"
        parts = (
            f"{time} BETWEEN {value(span[0])} AND {value(span[1])}" if span else f"{time} IS NULL"
            for span in self.outdated
        )
        return " OR ".join(parts) or "FALSE"

    @property
    def time_column(self) -> tuple[str, str]:
        """The time column's name and type in the warehouse."""
        layout = self.table.layout
        return self.after.columns[layout.columns.index(layout.time) if layout.time else 0]


class CountError(TopupError):
    """The warehouse does not hold as many rows as the table."""

    def __init__(self, table: StoredTable, found: int) -> None:
        super().__init__(
            f"After loading, the warehouse had {count(found, 'row')} of {table.name}, not {table.manifest.rows:,}."
        )


class Warehouse(AbstractContextManager["Warehouse"]):
    """A subclass speaks to one kind of database."""

    def __init__(self, project: Project, settings: Settings, read_only: bool) -> None:
        self.project, self.settings, self.url = project, settings, settings.publish.warehouse or ""

    @abstractmethod
    def columns(self, table: StoredTable) -> list[tuple[str, str]]:
        """The table's columns, named and typed for this warehouse."""

    @abstractmethod
    def owner(self, table: str) -> bool | None:
        """True if Topup created the table, False if something else did, and None if there is none."""

    @abstractmethod
    def loaded(self, table: str) -> Loaded:
        """What was last loaded."""

    @abstractmethod
    def count(self, table: str) -> int:
        """The rows that the table holds."""

    @abstractmethod
    def load(self, load: Load) -> None:
        """Make the change, and raise CountError if the rows then differ in number."""

    @abstractmethod
    def query(self, statement: str) -> pa.Table:
        """The answer to a user's statement."""

    def sync(self, table: StoredTable) -> Publication:
        """Bring the warehouse level with one table."""
        name, manifest = table.name, table.manifest
        is_ours = self.owner(name)
        if is_ours is False and name not in self.settings.publish.overwrite:
            raise TopupError(
                f"The warehouse has a table {name!r} that Topup did not create, so it was left alone. "
                f'Rename one of them, or add "overwrite": ["{name}"] to publish in series.json.'
            )
        before = self.loaded(name) if is_ours else None
        after = Loaded(self.columns(table), {n: (blob.hash, blob.times) for n, blob in manifest.partitions.items()})
        whole = Load(table, before, after, table.names, None)
        if before == after and self.count(name) == manifest.rows:
            return Publication(name, "warehouse", "unchanged", f"Already level, with {count(manifest.rows, 'row')}.")
        load = whole
        if before and before.columns == after.columns and before != after and self._can_patch(name, before, after):
            changed = [n for n in table.names if before.partitions.get(n) != after.partitions[n]]
            # Both the old and the new extent are cleared, so that a load which is repeated adds nothing twice.
            stale = [entry[1] for n, entry in before.partitions.items() if after.partitions.get(n) != entry]
            load = Load(
                table, before, after, changed, list(dict.fromkeys([*stale, *(after.partitions[n][1] for n in changed)]))
            )
        try:
            self.load(load)
        except CountError:
            if load is whole:
                raise
            self.load(load := whole)  # Rows were added or deleted by someone else.
        done = "Overwrote the table" if load is whole else f"Loaded {count(len(load.partitions), 'partition')}"
        return Publication(
            name, "warehouse", "updated", f"{done}; it has {count(manifest.rows, 'row')}.", len(load.partitions)
        )

    def _can_patch(self, name: str, before: Loaded, after: Loaded) -> bool:
        return self.settings.tables[name].mode != "replace" and WHOLE not in {*before.partitions, *after.partitions}


def open_warehouse(project: Project, settings: Settings, read_only: bool = False) -> Warehouse:
    """The warehouse in the settings. Its driver is imported only now."""
    kind = (settings.publish.warehouse or "").partition(":")[0].removesuffix("ql")
    module, name = _KINDS[kind]
    try:
        warehouse: Warehouse = getattr(import_module(f"topup.publish.{module}"), name)(project, settings, read_only)
    except ImportError:
        raise TopupError(missing_extra(kind)) from None
    return warehouse
