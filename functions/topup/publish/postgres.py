"""PostgreSQL as the warehouse."""

import psycopg
import pyarrow as pa

from topup import safety, sql
from topup.config.settings import Settings
from topup.project import Project
from topup.publish.transactional import Transactional
from topup.publish.warehouse import Load
from topup.store import csvfile
from topup.store.table import StoredTable
from topup.typed import Field, fields, with_nulls

# PostgreSQL cuts names at 63 bytes; this leaves room to number those that then collide.
_NAME_BYTES = 59
_SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")


class Postgres(Transactional):
    """Loads with COPY into the connection's current schema."""

    def __init__(self, project: Project, settings: Settings, read_only: bool) -> None:
        super().__init__(project, settings, read_only)
        self.connection = psycopg.connect(
            safety.expand(self.url, in_url=True), autocommit=True, connect_timeout=20, client_encoding="UTF8"
        )
        self.connection.execute("SET TimeZone = 'UTC'; SET standard_conforming_strings = on; SET lock_timeout = '5min'")
        if read_only:
            self.connection.execute("SET default_transaction_read_only = on")

    def columns(self, table: StoredTable) -> list[tuple[str, str]]:
        columns = fields(table.manifest)
        names = sql.distinct_names((field.name for field in columns), _legal)
        return [
            (name, _type(field, field.name == table.layout.time)) for name, field in zip(names, columns, strict=True)
        ]

    def comments(self, table: str) -> list[tuple[str | None]]:
        query = "SELECT obj_description(oid, 'pg_class') FROM pg_class WHERE oid = to_regclass(%s)"
        return list(self.connection.execute(query, [sql.identifier(table)]).fetchall())

    def insert(self, load: Load) -> None:
        table = load.table
        columns = ", ".join(sql.identifier(name) for name, _ in load.after.columns)
        with self.connection.cursor().copy(
            f"COPY {sql.identifier(table.name)} ({columns}) FROM STDIN (FORMAT csv)"
        ) as copy:
            for name in load.partitions:
                rows = table.rows(name)
                cells = {
                    f.name: with_nulls(rows[f.name], f).fill_null("") if f.is_measure else rows[f.name]
                    for f in fields(table.manifest)
                }
                for piece in csvfile.body(pa.table(cells)):
                    copy.write(piece)

    def created(self, load: Load) -> None:
        if load.table.layout.time:
            self.connection.execute(
                f"CREATE INDEX ON {sql.identifier(load.table.name)} ({sql.identifier(load.time_column[0])})"
            )

    def query(self, statement: str) -> pa.Table:
        cursor = self.connection.execute(statement)
        names = [column.name for column in cursor.description or []]
        rows = cursor.fetchall() if names else []
        return pa.Table.from_arrays(
            [pa.array([row[position] for row in rows]) for position in range(len(names))], names
        )


def _legal(name: str) -> str:
    return f"{name}_" if name in _SYSTEM_COLUMNS else name.encode()[:_NAME_BYTES].decode(errors="ignore")


def _type(field: Field, is_time: bool) -> str:
    if field.type == "text":
        # Partitions are taken out by ranges of time, which must order as they do in the files.
        return 'TEXT COLLATE "C"' if is_time else "TEXT"
    return "NUMERIC" if field.type == "decimal" else sql.column_type(field)
