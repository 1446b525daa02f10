"""The limits that every format is read within."""

from topup import limits
from topup.errors import DataError
from topup.wording import size


def refuse_too_large(byte_count: int) -> None:
    if byte_count > limits.FILE_BYTES:
        raise DataError(f"is over the limit of {size(limits.FILE_BYTES)}, once unpacked. Split it into smaller files.")


def refuse_too_wide(columns: int) -> None:
    if columns > limits.COLUMNS:
        raise DataError(f"has more than the limit of {limits.COLUMNS:,} columns. Check how its fields are separated.")
