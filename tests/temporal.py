"""A real Temporal server on loopback, and `shiftline worker` processes that each have a state folder of their own."""

import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from world import SHIFTLINE, free_port


@contextmanager
def temporal_server(port=None):
    """Yields its address."""
    port = port or free_port()
    command = ["temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while subprocess.run(_describing(port), capture_output=True).returncode:
                assert server.poll() is None, "the server did not start"
                time.sleep(0.2)
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()


@contextmanager
def worker(folder: Path, *options, env=None):
    """Yields the process, once it listens."""
    folder.mkdir(exist_ok=True)
    env = os.environ | {"XDG_STATE_HOME": str(folder)} | (env or {})
    command = [SHIFTLINE, "worker", *map(str, options)]
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "takes runs" in process.stdout.readline()
            yield process
        finally:
            process.kill()


def _describing(port):
    return ["temporal", "operator", "namespace", "describe", "-n", "default", "--address", f"127.0.0.1:{port}"]
