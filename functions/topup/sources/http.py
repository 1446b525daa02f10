"""The HTTP layer of every source: pacing, retries, size limits, and redirects that carry no credentials."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast
from urllib.parse import urljoin, urlsplit

import tenacity

from topup import __version__, limits, safety
from topup.config.sources import HttpSettings
from topup.errors import OutOfTimeError, TopupError, TransientError
from topup.wording import size

if TYPE_CHECKING:
    import requests

T = TypeVar("T")
Parameters = Sequence[tuple[str, str]]

ATTEMPTS = 6
MOST_AT_ONCE = 56
_REDIRECTS = 5
_LONGEST_BACKOFF_SECONDS = 60


@dataclass(frozen=True)
class Reply:
    """One answer, read to its end."""

    status: int
    headers: Mapping[str, str]
    body: bytes
    url: str
    next_link: str | None

    @property
    def excerpt(self) -> str:
        """The start of the body, for a message."""
        return " ".join(safety.redact(self.body[:4000].decode(errors="replace")).split())[:300]


class Pace:
    """Spaces the requests to one host evenly, and further apart while the host says they are too many."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self.asked_interval = self._penalty = self._next = self._slowed = 0.0

    def wait(self, network: "Network") -> None:
        with self._turn:
            while (pause := self._next - time.monotonic()) > 0:
                network.sleep(pause)
            self._next = time.monotonic() + max(self.asked_interval, self._penalty)

    def throttled(self, retry_after: float) -> None:
        now = time.monotonic()
        self._next = max(self._next, now + retry_after)
        # Requests that were already under way all come back refused. Count them as one refusal.
        if now - self._slowed > 1:
            self._slowed, self._penalty = now, min(5, max(self.asked_interval, self._penalty, 0.15) * 1.5)

    def accepted(self) -> None:
        self._penalty *= 0.97


class Network:
    """What all of a run's requests share: connections, each host's pace and the time budget."""

    def __init__(self, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds
        self.requests: Counter[str] = Counter()
        self._shared: dict[object, tuple[threading.Lock, list[Any]]] = {}
        self._stopped = threading.Event()

    @cached_property
    def session(self) -> "requests.Session":
        import requests

        session = requests.Session()
        session.headers["User-Agent"] = f"topup/{__version__}"
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=MOST_AT_ONCE))
        return session

    def once(self, name: object, make: Callable[[], T]) -> T:
        """`make()`, called once however many tables want it."""
        lock, made = self._shared.setdefault(name, (threading.Lock(), []))
        with lock:
            if not made:
                made.append(make())
            return cast(T, made[0])

    def sleep(self, seconds: float) -> None:
        """Wait, unless the time budget would end first."""
        if time.monotonic() + seconds > self.deadline or self._stopped.wait(seconds):
            raise OutOfTimeError("The run's time budget ended before the source answered. The next run tries again.")

    def stop(self) -> None:
        """Make every waiting request give up, as after Ctrl-C."""
        self._stopped.set()


class Client:
    """One table's requests."""

    def __init__(self, network: Network, table: str, settings: HttpSettings, home: str) -> None:
        self._network, self._table, self._settings, self._home = network, table, settings, origin(home)
        self._pace = network.once(("pace", self._home), Pace)
        if settings.requests_per_second:
            self._pace.asked_interval = max(self._pace.asked_interval, 1 / settings.requests_per_second)

    def get(
        self,
        url: str,
        read: Callable[[Reply], T],
        parameters: Parameters = (),
        headers: Mapping[str, str] | None = None,
        most_bytes: int = limits.REPLY_BYTES,
    ) -> T:
        """What `read` makes of the reply. The request is sent again while either raises TransientError."""
        backoff = tenacity.wait_exponential(self._settings.retry_wait, _LONGEST_BACKOFF_SECONDS)

        def wait(state: tenacity.RetryCallState) -> float:
            error = cast(TransientError, state.outcome and state.outcome.exception())
            return max(backoff(state), error.retry_after)

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=wait,
            sleep=self._network.sleep,
            reraise=True,
        )
        try:
            return retrying(lambda: read(self._follow(url, parameters, headers or {}, most_bytes)))
        except TransientError as error:
            message = f"{place(url)} failed {ATTEMPTS} times: {error.message}. The next run asks again."
            raise TransientError(message, error.detail) from None

    def _follow(self, url: str, parameters: Parameters, headers: Mapping[str, str], most_bytes: int) -> Reply:
        for _ in range(_REDIRECTS + 1):
            at_home = origin(url) == self._home
            if not at_home and safety.secret_in(url.encode()):
                raise TopupError(
                    f"The source points on to {place(url)} with a secret in the address. It was not followed."
                )
            reply = self._send(url, parameters if at_home else (), headers if at_home else {}, most_bytes)
            if reply.status not in (301, 302, 303, 307, 308) or "Location" not in reply.headers:
                return reply
            url, parameters = urljoin(reply.url, reply.headers["Location"]), ()
        raise TopupError(f"{place(url)} redirects more than {_REDIRECTS} times. Check the address.")

    def _send(self, url: str, parameters: Parameters, headers: Mapping[str, str], most_bytes: int) -> Reply:
        import requests

        self._network.sleep(0)
        self._pace.wait(self._network)
        self._network.requests[self._table] += 1
        if self._network.requests[self._table] > limits.PAGES:
            raise TopupError(f"The table needs more than {limits.PAGES:,} requests in one run. Ask for less.")
        session = self._network.session
        # Looking up proxies and certificates takes as long as reading a page, so it is done once for each host.
        route = self._network.once(
            ("route", origin(url)), lambda: session.merge_environment_settings(url, {}, True, None, None)
        )
        try:
            request = session.prepare_request(requests.Request("GET", url, headers, params=parameters))
            with session.send(request, allow_redirects=False, timeout=self._settings.timeout, **route) as response:
                body = self._body(response, most_bytes)
        except (requests.exceptions.InvalidHeader, requests.exceptions.InvalidSchema, requests.exceptions.InvalidURL):
            raise TopupError(f"The request to {place(url)} has an address or header that cannot be sent.") from None
        except requests.RequestException as error:
            # The exception's own text holds the whole URL, key and all.
            raise TransientError(f"no complete reply came ({type(error).__name__})") from None
        reply = Reply(
            response.status_code, response.headers, body, response.url, response.links.get("next", {}).get("url")
        )
        if reply.status in (408, 429) or reply.status >= 500:
            retry_after = _retry_after(reply)
            if reply.status == 429:
                self._pace.throttled(retry_after)
            raise TransientError(f"it answered with status {reply.status}", reply.excerpt, retry_after)
        self._pace.accepted()
        return reply

    def _body(self, response: "requests.Response", most_bytes: int) -> bytes:
        stated = response.headers.get("Content-Length", "")
        pieces, received = [], 0
        too_large = stated.isdecimal() and int(stated) > most_bytes
        for piece in () if too_large else response.iter_content(1024 * 1024):
            self._network.sleep(0)
            pieces.append(piece)
            received += len(piece)
            if too_large := received > most_bytes:
                break
        if too_large:
            raise TopupError(
                f"{place(response.url)} sent more than the limit of {size(most_bytes)}. Ask for less at a time."
            )
        return b"".join(pieces)


def origin(url: str) -> tuple[str, str]:
    """The scheme, host and port. Credentials go nowhere else."""
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.rpartition("@")[2].lower()


def place(url: str) -> str:
    """An address fit for a message: no query, no secret."""
    return safety.redact(f"{origin(url)[1]}{urlsplit(url).path}")


def _retry_after(reply: Reply) -> float:
    from urllib3.exceptions import InvalidHeader
    from urllib3.util import Retry

    try:
        return Retry().parse_retry_after(reply.headers.get("Retry-After", "0"))
    except InvalidHeader:
        return 0
