"""Refusing one cell of a column."""

import pyarrow as pa
import pyarrow.compute as pc


class CellError(Exception):
    """The cell at this position cannot be read. `problem` continues "the value of the column…"."""

    def __init__(self, position: int, problem: str, advice: str = "") -> None:
        super().__init__(problem)
        self.position, self.advice = position, advice


def require(valid: pa.Array, problem: str, advice: str = "") -> None:
    """Raise CellError for the first cell that is not valid."""
    if pc.all(valid).as_py() is False:
        raise CellError(pc.index(valid, False).as_py(), problem, advice)
