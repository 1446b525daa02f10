"""Finding the programs that some tests need."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock


def find_program(config, name, package=None):
    """From PATH or Debian's PostgreSQL folder, or else installed from conda-forge beside the environment."""
    home = Path(sys.prefix) / "programs" / (package or name)
    places = [Path(sys.executable).parent, *sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1], home / "bin"]
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)

    def look():
        return shutil.which(name) or next(filter(None, (shutil.which(name, path=place) for place in places)), None)

    with FileLock(Path(sys.prefix) / "programs.lock"):
        if not look() and conda and package:
            subprocess.run(
                [conda, "create", "-y", "-q", "-p", home, "--override-channels", "-c", "conda-forge", package],
                check=True,
            )
    return look() or missing(config, name)


def missing(config, name):
    """A plain run skips what it cannot get. `--all` fails instead, but for actionlint, which only conda supplies."""
    (pytest.fail if config.getoption("--all") and name != "actionlint" else pytest.skip)(f"{name} is not installed")
