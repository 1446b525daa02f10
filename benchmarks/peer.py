"""The same refresh with dlt into DuckDB, tuned: one-page windows fetched side by side, yielding Arrow tables.

    peer.py BASE_URL FOLDER FIRST_HOUR LAST_HOUR

Runs in an environment of its own, and leaves the row count in FOLDER/rows.
"""

import os
import sys
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import chain
from pathlib import Path
from typing import Any

os.environ |= {"RUNTIME__DLTHUB_TELEMETRY": "false", "RUNTIME__LOG_LEVEL": "ERROR", "EXTRACT__WORKERS": "10"}

import dlt
import pyarrow as pa
from dlt.sources.helpers.rest_client import RESTClient
from dlt.sources.helpers.rest_client.paginators import OffsetPaginator

KEY = ["period", "parent", "subba"]
HOURS_IN_A_PAGE = 60

base_url, folder, first_hour, last_hour = sys.argv[1:]
database = Path(folder, "peer.duckdb")
is_update = database.exists()
Path(folder).mkdir(exist_ok=True)
pipeline = dlt.pipeline(
    "peer", pipelines_dir=folder, destination=dlt.destinations.duckdb(str(database)), dataset_name="eia"
)


def one_value(statement: str) -> Any:
    with pipeline.sql_client() as client:
        return client.execute_sql(statement)[0][0]


def windows() -> Iterator[tuple[str, str]]:
    start, end = datetime.fromisoformat(first_hour), datetime.fromisoformat(last_hour)
    if is_update:
        start = datetime.fromisoformat(one_value("select max(period) from demand")) - timedelta(days=7)
    while start <= end:
        yield start.isoformat()[:13], min(start + timedelta(hours=HOURS_IN_A_PAGE - 1), end).isoformat()[:13]
        start += timedelta(hours=HOURS_IN_A_PAGE)


def demand(window: tuple[str, str]) -> pa.Table:
    query = {"api_key": "peer", "data[]": "value", "start": window[0], "end": window[1]}
    query |= {f"sort[{position}][column]": column for position, column in enumerate(KEY)}
    paging = OffsetPaginator(limit=5000, limit_param="length", total_path="response.total")
    pages = RESTClient(base_url, paginator=paging, data_selector="response.data").paginate(
        "electricity/rto/region-sub-ba-data/data/", params=query
    )
    return pa.Table.from_pylist(list(chain.from_iterable(pages))).select([*KEY, "value"])


source = dlt.resource(windows) | dlt.transformer(demand, primary_key=KEY, parallelized=True)
pipeline.run(source, write_disposition="merge" if is_update else "append")
Path(folder, "rows").write_text(str(one_value("select count(*) from demand")))
