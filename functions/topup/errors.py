"""The ways Topup fails, grouped by what the caller should do."""

from collections.abc import Iterator
from contextlib import contextmanager


class TopupError(Exception):
    """A failure that a person can act on.

    `message` names the cause and the next step and holds no cell of a table. Cells go in `detail`,
    which is left out wherever a table has `"report": "status"`.
    """

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(f"{message} {detail}".strip())
        self.message, self.detail = message, detail


class UsageError(TopupError):
    """Bad settings or a bad command, found before anything is touched."""


class DataError(TopupError):
    """A file or reply that cannot be read as it stands. It is held."""


class TransientError(TopupError):
    """A request that may well work if it is sent again."""

    def __init__(self, message: str, detail: str = "", retry_after: float = 0) -> None:
        super().__init__(message, detail)
        self.retry_after = retry_after


class OutOfTimeError(TopupError):
    """The run's time budget is spent. The rest is fetched by the next run."""


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into advice on installing the extra that brings it."""
    try:
        yield
    except ImportError:
        advice = f"`./run` installs it; so does `pip install '.[{extra}]'` in a clone."
        raise TopupError(f"The {extra} extra is not installed. {advice}") from None
