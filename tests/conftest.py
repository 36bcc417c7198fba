import os

import pytest
from hypothesis import settings

from shiftline import redact
from shiftline.boundary.bubblewrap import sandbox_starts
from shiftline.demo.server import serve
from world import Script, World, need

settings.register_profile("seeded", derandomize=True, max_examples=150, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the user's state, git settings or keys."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_BASE_URL", "_API_BASE", "_AUTH_TOKEN")) or name.startswith("SHIFTLINE_"):
            monkeypatch.delenv(name)
    monkeypatch.setattr(redact, "_known", frozenset())


@pytest.fixture
def model():
    return Script()


@pytest.fixture
def world(tmp_path, model):
    """Runs in the sandbox wherever one starts. The script's commands are known, so elsewhere it runs without."""
    with serve(model) as address:
        made = World(tmp_path, model, address)
        if not sandbox_starts():
            made.configure(boundary={"sandbox": "none"})
        yield made
        made.line.stop()
        made.line.close()


@pytest.fixture
def sandboxed():
    need(sandbox_starts(), "bubblewrap")
