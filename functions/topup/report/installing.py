"""Finding Quarto, or installing it once for this user."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from topup.errors import TopupError

VERSION = "1.9.38"


def quarto_command() -> list[str]:
    """The Quarto on PATH; failing that conda-forge's; failing that the `quarto-cli` package."""
    if found := shutil.which("quarto") or shutil.which("quarto", path=sysconfig.get_path("scripts")):
        return [found]
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    return _from_conda_forge(conda) if conda else _from_package()


def _from_conda_forge(conda: str) -> list[str]:
    home = user_cache_path("topup") / f"quarto-{VERSION}-conda"
    channel = ["--override-channels", "-c", "conda-forge"]
    _install_once(home, [[conda, "create", "--yes", "--prefix", str(home), *channel, f"quarto={VERSION}"]])
    unbuffered = ["--no-capture-output"] if Path(conda).stem == "conda" else []
    # This build finds its parts through variables that only activation sets.
    return [conda, "run", *unbuffered, "--prefix", str(home), "quarto"]


def _from_package() -> list[str]:
    home = user_cache_path("topup") / f"quarto-{VERSION}-pip"
    scripts = home / ("Scripts" if os.name == "nt" else "bin")
    install = [str(scripts / "python"), "-m", "pip", "install", "--no-deps", f"quarto-cli=={VERSION}"]
    _install_once(home, [[sys.executable, "-m", "venv", str(home)], install])
    return [str(scripts / "quarto")]


def _install_once(home: Path, commands: list[list[str]]) -> None:
    if (done := home / "installed").exists():
        return
    home.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{home}.lock"):
        if done.exists():
            return
        print(f"Installing Quarto {VERSION} into {home}. This happens once.", file=sys.stderr, flush=True)
        shutil.rmtree(home, ignore_errors=True)
        for command in commands:
            result = subprocess.run(command, capture_output=True, text=True)
            if result.returncode:
                said = (result.stdout + result.stderr).strip()[-400:]
                raise TopupError(
                    f"Quarto could not be installed. Get it from https://quarto.org, or use --no-report. {said}"
                )
        done.touch()
