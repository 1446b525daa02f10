"""A table from a file or JSON reply on the web, or from a file or folder on this computer."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cmp_to_key
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import msgspec
import pyarrow as pa

from topup import limits
from topup.batch import ROW_NUMBER
from topup.config.fields import SECRET_PARAMETER
from topup.config.settings import Table
from topup.config.sources import HttpSettings, Reading
from topup.errors import DataError, TopupError, UsageError
from topup.project import Project
from topup.readers.formats import Contents, is_clutter, read_file
from topup.readers.header import Headers
from topup.readers.structured import JSON, from_records
from topup.setup.proposal import Proposal, table_name
from topup.setup.sampled import propose_from_rows
from topup.sources import versions
from topup.sources.http import Client, Network, place
from topup.wording import count

_FILES_SAMPLED = 24


def propose_url(url: str, settings: dict[str, Any], name: str | None, reading: dict[str, Any]) -> Proposal:
    parts = urlsplit(url)
    if parts.password:
        raise UsageError(
            "The address holds a password. Write this table by hand, with ${NAME} in the password's place."
        )
    reply = Client(Network(600), "", HttpSettings(), url).get(url, lambda reply: reply, most_bytes=limits.FILE_BYTES)
    if reply.status != 200:
        raise TopupError(f"{place(url)} answered with status {reply.status}. Check the address.")
    name = table_name(PurePosixPath(parts.path).name.partition(".")[0] or str(parts.hostname), name, settings["tables"])
    query = parse_qsl(parts.query, keep_blank_values=True)
    secrets = {
        key: re.sub(r"\W", "_", f"{name}_{key}").upper()
        for key, _ in query
        if key == "key" or SECRET_PARAMETER.search(key)
    }
    if secrets:
        written = (
            f"{quote(key, '$')}=${{{secrets[key]}}}" if key in secrets else urlencode({key: value})
            for key, value in query
        )
        url = parts._replace(query="&".join(written)).geturl()
    notes = [
        f"The address's {key} was not saved. Put it in the variable {variable}, and in a GitHub secret of that name."
        for key, variable in secrets.items()
    ]
    if found := _json_rows(reply.body):
        places, rows = found
        source, contents = {"type": "api", "url": url, **places}, Contents(rows)
        notes.append("If this API sends its rows in pages, add source.paging; docs/sources.md shows how.")
    else:
        with TemporaryDirectory() as folder:
            (path := Path(folder, "download")).write_bytes(reply.body)
            source, contents = {"type": "url", "url": url, **reading}, _read({place(url): path}, reading)[0]
    return propose_from_rows(name, source, [contents], settings, notes)


def propose_path(
    project: Project, path: Path, settings: dict[str, Any], name: str | None, reading: dict[str, Any]
) -> Proposal:
    path = path.resolve()
    files = [
        file
        for file in (sorted(path.glob("*")) if path.is_dir() else [path])
        if file.is_file() and not is_clutter(file.name)
    ]
    if not files:
        raise UsageError("That is neither a web address nor a file, or a folder with files in it.")
    files.sort(key=cmp_to_key(_by_version))
    name = table_name(path.name.partition(".")[0], name, settings["tables"])
    # The workflow sees only what is committed, so files from elsewhere are copied in.
    inside = path.is_relative_to(project.root)
    pattern = (path.relative_to(project.root).as_posix() + "/*" * path.is_dir()) if inside else f"inbox/{name}/*"
    notes = [] if inside else [f"{count(len(files), 'file')} will be copied to inbox/{name}/. Put later ones there."]
    contents = _read({file.name: file for file in files[-_FILES_SAMPLED:]}, reading)
    proposal = propose_from_rows(
        name, {"type": "files", "path": pattern, **reading}, contents, settings, notes, len(files)
    )
    proposal.copies = {} if inside else {f"inbox/{name}/{file.name}": file for file in files}
    return proposal


def _by_version(first: Path, second: Path) -> int:
    return versions.order(versions.mark_of(first.name), versions.mark_of(second.name))


def _read(files: dict[str, Path], reading: dict[str, Any]) -> list[Contents]:
    headers, contents = Headers(Table.model_construct(), []), []
    for name, path in files.items():
        try:
            found = read_file(path, Reading(**reading), headers)
        except DataError as error:
            raise TopupError(
                f"{name} {error.message} (Here, that is the option --names.)"
                if "source.names" in error.message
                else f"{name} {error.message}"
            ) from None
        found.rows = found.rows.drop_columns([ROW_NUMBER] if found.rows.num_columns else [])
        contents.append(found)
    return contents


def _json_rows(body: bytes) -> tuple[dict[str, str], pa.Table] | None:
    """For one JSON document: where its longest list of objects and its total are, and those rows."""
    with suppress(msgspec.DecodeError, RecursionError, UnicodeDecodeError):
        places = list(_places(JSON.decode(body), "", depth=3))
        lists = [
            (path, found)
            for path, found in places
            if isinstance(found, list) and found and all(isinstance(row, dict) for row in found)
        ]
        if lists:
            path, records = max(lists, key=lambda place: len(place[1]))
            totals = [
                p
                for p, found in places
                if re.search(r"(?i)(^|\.)(total|count|total_?count)$", p)
                and str(found).isdecimal()
                and not p.startswith(f"{path}[")
            ]
            return {"rows": path or "@"} | ({"total": totals[0]} if totals else {}), from_records(records)
    return None


def _places(value: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    yield path, value
    if depth and isinstance(value, dict):
        for key, item in value.items():
            yield from _places(item, f"{path}.{key if key.isidentifier() else json.dumps(key)}".lstrip("."), depth - 1)
    elif depth and isinstance(value, list) and len(value) <= 2:
        for position, item in enumerate(value):
            yield from _places(item, f"{path}[{position}]", depth - 1)
