"""A table from a link to EIA's API or its browser."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from topup import safety
from topup.config.sources import EIA_URL, HttpSettings
from topup.errors import TopupError, UsageError
from topup.freshness import PATIENCE
from topup.selection import Matcher
from topup.setup.proposal import Proposal, table_name
from topup.sources.eia import get_route
from topup.sources.eia_pages import PAGE_ROWS
from topup.sources.eia_replies import Page, read_page
from topup.sources.http import Client, Network
from topup.store import csvfile
from topup.wording import choices, count, size

_MOST_COMBINATIONS = 400


@dataclass
class Link:
    """What a link asks for. Its key, sort order and paging are dropped."""

    base_url: str
    route: str
    frequency: str | None = None
    start: str | None = None
    has_end: bool = False
    values: list[str] = field(default_factory=list)
    facets: dict[str, list[str]] = field(default_factory=dict)


def parse_link(url: str, base_url: str | None) -> Link | None:
    """None if the address is not EIA's. A mirror is known by `/v2/` and EIA's way of writing a query."""
    parts = urlsplit(url)
    query, is_eia = parse_qsl(parts.query), f".{parts.hostname}".endswith(".eia.gov")
    if browser := re.search(r"/opendata/browser/(.+?)/?$", parts.path):
        lists = {name: list(filter(None, value.split(";"))) for name, value in query}
        facets = {name: lists[name] for name in lists.get("facets", []) if lists.get(name)}
        link = Link(base_url or EIA_URL, browser[1], values=lists.get("data", []), facets=facets)
    elif (api := re.search(r"^(.*?/v2/)(.+?)(/data)?/?$", parts.path)) and (
        is_eia
        or any(re.match(r"(data|facets)\[|frequency$", n) for n, _ in query)
        or url.startswith(base_url or EIA_URL)
        or (api[3] and api[2].count("/"))
    ):
        link = Link(base_url or (EIA_URL if is_eia else f"{parts.scheme}://{parts.netloc}{api[1]}"), api[2])
        for name, value in query:
            if facet := re.match(r"facets\[([^\]]+)\]", name):
                link.facets.setdefault(facet[1], []).append(value)
            elif re.match(r"data(\[|$)", name):
                link.values.append(value)
    else:
        return None
    given = {name: value.rstrip(";") for name, value in query}
    link.frequency, link.has_end = given.get("frequency"), "end" in given
    link.start = re.sub(r"(T\d\d)[-+ ]\d\d(:\d\d)?$", r"\1", given.get("start", "")) or None
    return link


def eia_client(base_url: str) -> Client:
    return Client(Network(600), "", HttpSettings(), safety.expand(base_url))


def propose(link: Link, settings: dict[str, Any], name: str | None) -> Proposal:
    if link.route.startswith("seriesid/"):
        raise UsageError(
            "EIA's seriesid addresses ignore start and end. Find the series with `topup browse`, and add its route."
        )
    client = eia_client(link.base_url)
    route = get_route(client, link.base_url, link.route)
    if not route.frequency:
        raise UsageError(
            f"{link.route} is a group of routes. {choices('', (f'{link.route}/{child.id}' for child in route.routes))}"
        )
    frequencies = {str(entry.id): entry.frequency for entry in route.frequency if entry.frequency}
    frequency = (link.frequency or route.default_frequency or next(iter(frequencies))).replace("local-", "")
    if frequency not in frequencies:
        raise UsageError(f"{link.route} has no frequency {frequency!r}. {choices(frequency, frequencies)}")
    key, values = ["period", *sorted(str(facet.id) for facet in route.facets)], link.values or list(route.units)

    def newest(facets: dict[str, list[str]], length: int) -> Page:
        parameters = [("api_key", safety.secret(safety.EIA_KEY)), ("frequency", frequency), ("length", str(length))]
        parameters += [("data[]", value) for value in values] + ([("start", link.start)] if link.start else [])
        parameters += [(f"facets[{facet}][]", value) for facet, found in facets.items() for value in found]
        parameters += [("sort[0][column]", "period"), ("sort[0][direction]", "desc")]
        return client.get(
            f"{link.base_url.rstrip('/')}/{link.route}/data/", partial(read_page, key=key, values=values), parameters
        )

    for facet, wanted in link.facets.items():
        known = (
            [str(entry.id) for entry in get_route(client, link.base_url, f"{link.route}/facet/{facet}").facets]
            if facet in key
            else wanted
        )
        for value in set(wanted) - set(known):
            raise UsageError(f"EIA has no {facet} {value!r}. {choices(value, known)}")
    page = newest(link.facets, PAGE_ROWS)
    if not page.rows.num_rows:
        raise TopupError("EIA has no rows for that link. Check its facets and start in EIA's browser.")
    series = _existing(link.facets, page, lambda facets: bool(newest(facets, 1).rows.num_rows))
    source: dict[str, Any] = {"type": "eia", "route": link.route, "frequency": frequency}
    optional = {
        "series": series,
        "values": link.values if set(values) != set(route.units) else None,
        "start": link.start,
    }
    source |= {setting: value for setting, value in optional.items() if value} | (
        {"base_url": link.base_url} if link.base_url != EIA_URL else {}
    )
    total_bytes = sum(map(len, csvfile.body(page.rows))) * page.total / page.rows.num_rows
    backfill = (
        f"{count(page.total, 'row')}, about {size(total_bytes)} in {count(-(-page.total // PAGE_ROWS), 'request')}"
    )
    notes = [f"Its key is {', '.join(key)}, and its time column is period."] + [
        "The link's end was left out, so that the table keeps growing."
    ] * link.has_end
    if same := _same_table(settings["tables"], source, route.default_frequency, name):
        taken = Matcher(settings["tables"][same]["source"].get("series") or [{}])
        more = [selector for selector in series or [{}] if not taken.positions(selector)]
        return Proposal(same, {}, page.rows, backfill, ["The table's own start and values apply."], more)
    stale_after = f"{PATIENCE[frequencies[frequency]][0]}d"
    table = {"source": source, "mode": "merge", "stale_after": stale_after}
    proposal = Proposal(
        table_name(link.route.rpartition("/")[2].removesuffix("-data"), name, settings["tables"]),
        table,
        page.rows,
        backfill,
        notes,
    )
    proposal.choose_store(settings, total_bytes, 0)
    return proposal


def _existing(
    facets: dict[str, list[str]], page: Page, has_rows: Callable[[dict[str, list[str]]], bool]
) -> list[dict[str, str]]:
    """The combinations of facet values that exist. EIA's lists select all of them, most of which may not."""
    combinations = (
        [dict(zip(facets, values, strict=True)) for values in product(*map(dict.fromkeys, facets.values()))]
        if facets
        else []
    )
    seen = {tuple(row.values()) for row in page.rows.select(list(facets)).to_pylist()} if facets else set()
    unseen = [combination for combination in combinations if tuple(combination.values()) not in seen]
    if len(unseen) > _MOST_COMBINATIONS:
        raise UsageError(
            f"The link selects {len(combinations):,} combinations of facet values. Choose values for fewer facets."
        )
    absent = [
        each
        for each in unseen
        if page.rows.num_rows == page.total or not has_rows({facet: [value] for facet, value in each.items()})
    ]
    return [combination for combination in combinations if combination not in absent]


def _same_table(
    tables: dict[str, Any], source: dict[str, Any], default_frequency: str | None, name: str | None
) -> str | None:
    for candidate, table in tables.items():
        other = table["source"]
        alike = (
            other.get("route", "").strip("/") == source["route"]
            and other.get("frequency", default_frequency) == source["frequency"]
        )
        if alike and name in (None, candidate):
            return candidate
    return None
