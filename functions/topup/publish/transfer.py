"""Setting up BigQuery's Data Transfer Service to mirror a table's `latest.csv`."""

from topup.config.settings import Settings
from topup.errors import TopupError, UsageError
from topup.project import Project
from topup.publish.archive import LATEST
from topup.publish.choice import open_warehouse


def set_up_transfer(
    project: Project, settings: Settings, table: str, schedule: str, service_account: str | None
) -> str:
    """Create the transfer, or update the one made before. Returns its name."""
    if not (settings.publish.warehouse or "").startswith("bigquery") or settings.tables[table].mode != "replace":
        raise UsageError('A transfer needs a bigquery:// warehouse and a table in "replace" mode.')
    with open_warehouse(project, settings) as warehouse:
        from google.api_core.exceptions import GoogleAPIError
        from google.cloud import bigquery_datatransfer

        from topup.publish.bigquery import BigQuery, connection_options

        assert isinstance(warehouse, BigQuery)
        if not warehouse.owner(table):
            raise TopupError(
                f"The service needs the table and its schema to exist. Run `topup publish --table {table}` first."
            )
        config = bigquery_datatransfer.TransferConfig(
            display_name=f"topup {warehouse.dataset}.{table}",
            data_source_id="google_cloud_storage",
            destination_dataset_id=warehouse.dataset,
            schedule=schedule,
            params={
                "data_path_template": warehouse.address(table, LATEST),
                "destination_table_name_template": table,
                # The default, APPEND, would add every row again whenever the file is rewritten.
                "write_disposition": "MIRROR",
                "file_format": "CSV",
                "skip_leading_rows": "1",
                "allow_quoted_newlines": "true",
                "preserve_ascii_control_characters": "true",
            },
        )
        options = connection_options("BIGQUERY_TRANSFER_EMULATOR_HOST")
        client = bigquery_datatransfer.DataTransferServiceClient(transport="rest", **options)
        parent = f"projects/{warehouse.cloud_project}/locations/{warehouse.location.lower()}"
        request = {"transfer_config": config, "service_account_name": service_account or ""}
        try:
            for existing in client.list_transfer_configs(parent=parent, timeout=60):
                if existing.display_name == config.display_name:
                    config.name = existing.name
                    paths = ["params", "schedule", *(["service_account_name"] if service_account else [])]
                    updated = client.update_transfer_config(request | {"update_mask": {"paths": paths}}, timeout=60)
                    return str(updated.name)
            return str(client.create_transfer_config(request | {"parent": parent}, timeout=60).name)
        except GoogleAPIError as error:
            raise TopupError(
                f"The Data Transfer Service refused: {error}. docs/publishing.md lists the permissions it needs."
            ) from None
