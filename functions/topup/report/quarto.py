"""Finding or installing Quarto, and running it on `refresh.qmd`."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from filelock import FileLock
from platformdirs import user_cache_path

from topup import options as run_options
from topup import progress
from topup.errors import TopupError, UsageError
from topup.options import Options
from topup.project import Project

VERSION = "1.9.38"
DOCUMENT = "refresh.qmd"


def quarto_command() -> list[str]:
    """The Quarto on PATH; failing that conda-forge's; failing that the `quarto-cli` package."""
    if found := shutil.which("quarto") or shutil.which("quarto", path=sysconfig.get_path("scripts")):
        return [found]
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    home = user_cache_path("topup") / f"quarto-{VERSION}-{'conda' if conda else 'pip'}"
    if conda:
        install = [
            [
                conda,
                "create",
                "--yes",
                "--prefix",
                str(home),
                "--override-channels",
                "-c",
                "conda-forge",
                f"quarto={VERSION}",
            ]
        ]
        # This build finds its parts through variables that only activation sets.
        command = [
            conda,
            "run",
            *["--no-capture-output"] * (Path(conda).stem == "conda"),
            "--prefix",
            str(home),
            "quarto",
        ]
    else:
        scripts = home / ("Scripts" if os.name == "nt" else "bin")
        install = [
            [sys.executable, "-m", "venv", str(home)],
            [str(scripts / "python"), "-m", "pip", "install", "--no-deps", f"quarto-cli=={VERSION}"],
        ]
        command = [str(scripts / "quarto")]
    _install_once(home, install)
    return command


def require_document(project: Project) -> None:
    if not (project.root / DOCUMENT).is_file():
        raise UsageError(
            f"There is no {DOCUMENT} here. `topup init` adds it and keeps your settings; or use --no-report."
        )


def render(project: Project, options: Options) -> str | None:
    """Render the document, showing its progress. Returns the end of Quarto's log if it failed."""
    command = [*quarto_command(), "render", DOCUMENT, "--to", "html", "--no-execute-daemon", "--no-cache"]
    with TemporaryDirectory(dir=project.scratch) as folder, progress.open_display() as display:
        relay, log = Path(folder, "progress"), Path(folder, "log")
        relay.touch()
        environment = _environment(options) | {progress.RELAY_VARIABLE: str(relay)}
        display("Starting Quarto", 0, 0)
        with log.open("wb") as output, relay.open(encoding="utf-8") as events:
            process = subprocess.Popen(
                command, cwd=project.root, env=environment, stdout=output, stderr=output, stdin=subprocess.DEVNULL
            )
            unread = ""
            while True:
                finished = process.poll() is not None
                *lines, unread = (unread + events.read()).split("\n")
                for line in lines:
                    display(*json.loads(line))
                if finished:
                    break
                time.sleep(0.05)
        return log.read_text(errors="replace")[-4000:] if process.returncode else None


def preview(project: Project) -> int:
    """Serve the report and draw it again on each save, with nothing fetched or logged."""
    command = [*quarto_command(), "preview", DOCUMENT]
    return subprocess.run(command, cwd=project.root, env=_environment(Options(report_only=True))).returncode


def _environment(options: Options) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name != "GITHUB_TOKEN"}
    package_root = str(Path(__file__).parents[2])
    return inherited | {
        run_options.VARIABLE: msgspec.json.encode(options).decode(),
        "QUARTO_PYTHON": sys.executable,
        # This environment's kernel must win over one that the user has registered under the same name.
        "JUPYTER_PREFER_ENV_PATH": "1",
        "PYTHONPATH": os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), package_root])),
    }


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
