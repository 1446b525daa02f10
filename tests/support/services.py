"""PostgreSQL and the cloud emulators, on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.programs import find_program

EMULATORS = Path(sys.prefix) / "emulators" / "bin"


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextmanager
def serving(command, port, **options):
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **options) as process,
    ):
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0 or process.poll() is not None:
                        break
                time.sleep(0.1)
            log.seek(0)
            assert process.poll() is None, log.read().decode()
            yield
        finally:
            process.kill()


@contextmanager
def postgres_server(programs):
    """The address of a new server, less its database's name."""
    folder, port = Path(tempfile.mkdtemp()), free_port()
    # PostgreSQL refuses to run as root.
    options = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
    if options:
        shutil.chown(folder, "nobody")
    subprocess.run(
        [programs / "initdb", "-D", folder / "db", "-U", "topup", "-A", "trust", "-E", "UTF8", "--no-sync"],
        check=True,
        capture_output=True,
        **options,
    )
    control = [programs / "pg_ctl", "-D", folder / "db", "-l", folder / "log", "-w"]
    subprocess.run(
        [*control, "-o", f"-p {port} -h 127.0.0.1 -k {folder}", "start"], check=True, capture_output=True, **options
    )
    try:
        yield f"postgresql://topup@127.0.0.1:{port}/"
    finally:
        subprocess.run([*control, "-m", "immediate", "stop"], capture_output=True, **options)
        shutil.rmtree(folder)


@pytest.fixture(scope="session")
def postgres(request):
    with postgres_server(Path(find_program(request.config, "initdb", "postgresql")).resolve().parent) as url:
        yield url


@pytest.fixture(scope="session")
def s3():
    port = free_port()
    with serving([EMULATORS / "moto_server", "-H", "127.0.0.1", "-p", port], port):
        keys = {"AWS_ACCESS_KEY_ID": "none", "AWS_SECRET_ACCESS_KEY": "none", "AWS_DEFAULT_REGION": "us-east-1"}
        yield {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", **keys}


@pytest.fixture(scope="session")
def gcs(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("gcs"), free_port()
    command = [EMULATORS / "gcp-storage-emulator", "start", "--host", "127.0.0.1", "--port", port]
    with serving(command, port, cwd=folder, env=os.environ | {"STORAGE_BASE": str(folder), "STORAGE_DIR": "objects"}):
        yield SimpleNamespace(env={"STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{port}"}, root=folder / "objects")


@pytest.fixture(scope="session")
def bigquery(gcs, tmp_path_factory):
    home, port = tmp_path_factory.mktemp("bigquery"), free_port()
    environment = os.environ | {"HOME": str(home), "BQEMU_GCS_LOCAL_ROOT": str(gcs.root)}
    # The emulator wants DuckDB's spatial extension, which it would otherwise download.
    extension = next(EMULATORS.parent.glob("lib/*/site-packages/**/spatial.duckdb_extension"))
    subprocess.run(
        [EMULATORS / "python", "-c", "import duckdb, sys; duckdb.install_extension(sys.argv[1])", extension],
        env=environment,
        check=True,
    )
    command = [
        EMULATORS / "bqemulator",
        "start",
        "--rest-host",
        "127.0.0.1",
        "--rest-port",
        port,
        "--grpc-host",
        "127.0.0.1",
        "--grpc-port",
        free_port(),
    ]
    with serving(command, port, cwd=home, env=environment):
        yield {"BIGQUERY_EMULATOR_HOST": f"http://127.0.0.1:{port}"}
