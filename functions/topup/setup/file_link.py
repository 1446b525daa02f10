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
import pyarrow.compute as pc

from topup import arrow, limits
from topup.batch import ROW_NUMBER
from topup.config.fields import SECRET_PARAMETER
from topup.config.settings import Table
from topup.config.sources import HttpSettings, Reading
from topup.errors import DataError, TopupError, UsageError
from topup.project import Project
from topup.readers.formats import Contents, is_clutter, read_file
from topup.readers.header import Headers
from topup.readers.structured import JSON, from_records
from topup.setup import guessing
from topup.setup.proposal import Proposal, table_name
from topup.sources import versions
from topup.sources.http import Client, Network, place
from topup.wording import count, listing, size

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
    return _propose(name, source, [contents], settings, notes)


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
    proposal = _propose(name, {"type": "files", "path": pattern, **reading}, contents, settings, notes, len(files))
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


def _propose(
    name: str,
    source: dict[str, Any],
    contents: list[Contents],
    settings: dict[str, Any],
    notes: list[str],
    files: int = 1,
) -> Proposal:
    if not (samples := [each.rows for each in contents if each.rows.num_rows]):
        raise TopupError("There are no rows to judge the table by. Try again when there are.")
    shared = [column for column in samples[-1].column_names if all(column in rows.column_names for rows in samples)]
    if others := list(
        dict.fromkeys(column for rows in samples for column in rows.column_names if column not in shared)
    ):
        notes.append(
            f"Only some files have {listing(map(repr, others), 8)}. "
            "If one is another's name, list it in that column's aliases."
        )
    if not shared:
        raise TopupError("The files share no column. Add one kind of file at a time, or give --no-header and --names.")
    declared, rows = guessing.guess_columns(
        pa.concat_tables(each.select(shared) for each in samples), all(each.point_is_decimal for each in contents)
    )
    starts = [sum(each.num_rows for each in samples[:position]) for position in range(len(samples))]
    pieces = [rows.slice(start, each.num_rows) for start, each in zip(starts, samples, strict=True)]
    key, time = guessing.guess_key(pieces, declared), guessing.guess_time(rows, declared)
    is_journal = len(pieces) > 1 and not _reissued(pieces[-2], pieces[-1], key or shared[:1])
    if is_journal:
        key = guessing.guess_key([rows.group_by(shared, use_threads=False).aggregate([])], declared) or shared
    elif time not in key:
        time = None  # In master data, a date is one attribute among others.
    table: dict[str, Any] = {"source": source, "mode": "append" if is_journal else "replace"}
    times = pc.unique(pc.utf8_slice_codeunits(rows[time], 0, 10)).to_pylist() if time and not is_journal else []
    optional = {"key": key, "time": time, "columns": declared, "stale_after": guessing.guess_stale_after(times)}
    table |= {setting: value for setting, value in optional.items() if value}
    whole = rows if is_journal else pieces[-1]
    scale = files / len(contents) if is_journal else 1
    backfill = (
        f"{count(round(whole.num_rows * scale), 'row')}, about {size(whole.nbytes * scale)}, from "
        f"{count(files, 'file')}"
    )
    proposal = Proposal(name, table, pieces[-1], backfill, notes)
    proposal.choose_store(settings, whole.nbytes * scale, 0 if time else whole.nbytes * scale)
    return proposal


def _reissued(earlier: pa.Table, later: pa.Table, key: list[str]) -> bool:
    """Whether the later file repeats nearly all of the earlier one's keys, as a new version does."""
    repeated = arrow.positions(arrow.joined(earlier, key), arrow.joined(later, key)) >= 0
    return bool(repeated.mean() >= 0.8 and pc.count_distinct(arrow.joined(later, key)).as_py() * 2 > later.num_rows)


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
