"""Where a daily run's time goes, by Python's own timing of imports."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from time import perf_counter

from benchmarks.harness import TOPUP, Bench, Row, Source

_PACKAGES = {
    "Importing Arrow and NumPy": {"pyarrow", "numpy", "dateutil", "six"},
    "Importing pydantic": {"pydantic", "pydantic_core", "annotated_types", "typing_inspection", "typing_extensions"},
    "Importing requests": {"requests", "urllib3", "charset_normalizer", "idna", "certifi"},
    "Importing click, filelock, msgspec and tenacity": {"click", "filelock", "msgspec", "tenacity"},
    "Importing the standard library": sys.stdlib_module_names,
    "Importing Topup": {"topup"},
}
_IMPORT = re.compile(r"^import time: +(\d+) \| +\d+ \| +(\w+)", re.MULTILINE)


def daily_run(bench: Bench) -> Iterator[Row]:
    with bench.source() as source:
        source.refresh(folder := bench.project("breakdown", t=source.table()))
        days = [_shares(source, folder) for _ in range(bench.repeat)]
    for part in days[0]:
        yield part, f"{median(day[part] for day in days):.0%} of a daily run", "", ""


def _shares(source: Source, folder: Path) -> dict[str, float]:
    source.next_day()
    command = [sys.executable, "-X", "importtime", *TOPUP[1:], "refresh", "--no-report", "--now", source.noon]
    started = perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    microseconds = (perf_counter() - started) * 1e6
    imports = _IMPORT.findall(done.stderr)
    shares = {
        part: sum(int(own) for own, package in imports if package in packages) / microseconds
        for part, packages in _PACKAGES.items()
    }
    return shares | {"The five steps, and starting and ending the process": 1 - sum(shares.values())}
