"""What a link to EIA's API or its browser asks for."""

import re
from urllib.parse import parse_qsl, urlsplit

from msgspec import Struct

from topup.config.sources import EIA_URL

_THIS_COMPUTER = ("127.0.0.1", "::1", "localhost")


class Link(Struct):
    """A link without its key, sort order and paging."""

    base_url: str
    route: str
    frequency: str | None = None
    start: str | None = None
    has_end: bool = False
    values: list[str] = []
    facets: dict[str, list[str]] = {}


def parse_link(url: str, base_url: str | None) -> Link | None:
    """None if the address is not EIA's."""
    link = _browser_link(url, base_url) or _api_link(url, base_url)
    if link:
        given = {name: value.rstrip(";") for name, value in parse_qsl(urlsplit(url).query)}
        link.frequency, link.has_end = given.get("frequency"), "end" in given
        # A local-hourly start carries an offset, which an hourly one may not.
        link.start = re.sub(r"(T\d\d)[-+ ]\d\d(:\d\d)?$", r"\1", given.get("start", "")) or None
    return link


def _browser_link(url: str, base_url: str | None) -> Link | None:
    parts = urlsplit(url)
    if not (path := re.search(r"/opendata/browser/(.+?)/?$", parts.path)):
        return None
    lists = {name: list(filter(None, value.split(";"))) for name, value in parse_qsl(parts.query)}
    facets = {name: lists[name] for name in lists.get("facets", []) if lists.get(name)}
    return Link(base_url or EIA_URL, path[1], values=lists.get("data", []), facets=facets)


def _api_link(url: str, base_url: str | None) -> Link | None:
    """The user's key goes to the link's host, so a link that only looks like EIA's is not taken for one."""
    parts = urlsplit(url)
    if not (path := re.search(r"^(.*?/v2/)(.+?)(/data)?/?$", parts.path)):
        return None
    if parts.hostname == urlsplit(EIA_URL).hostname or (base_url and url.startswith(base_url)):
        link = Link(base_url or EIA_URL, path[2])
    elif parts.hostname in _THIS_COMPUTER and (path[3] or "frequency=" in parts.query):
        link = Link(f"{parts.scheme}://{parts.netloc}{path[1]}", path[2])
    else:
        return None
    for name, value in parse_qsl(parts.query):
        if facet := re.match(r"facets\[([^\]]+)\]", name):
            link.facets.setdefault(facet[1], []).append(value)
        elif re.match(r"data(\[|$)", name):
            link.values.append(value)
    return link
