"""The warehouse that the settings name. Its driver may be an extra, so it is imported only now."""

from topup.buckets import missing_extra
from topup.config.settings import Settings
from topup.errors import TopupError
from topup.project import Project
from topup.publish.duck import DuckDb
from topup.publish.warehouse import Warehouse


def open_warehouse(project: Project, settings: Settings, read_only: bool = False) -> Warehouse:
    scheme = (settings.publish.warehouse or "").partition(":")[0]
    if scheme == "duckdb":
        return DuckDb(project, settings, read_only)
    try:
        if scheme == "bigquery":
            from topup.publish.bigquery import BigQuery

            return BigQuery(project, settings)
        from topup.publish.postgres import Postgres

        return Postgres(settings, read_only)
    except ImportError:
        raise TopupError(missing_extra("bigquery" if scheme == "bigquery" else "postgres")) from None
