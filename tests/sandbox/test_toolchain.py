"""Installing `[toolchain]` from a mirror on loopback, and what commands then get."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from conda_mirror import conda_mirror
from shiftline.config.toolchain import ToolchainSettings
from shiftline.disk import remove_tree
from shiftline.errors import Interrupted
from shiftline.sandbox import toolchain
from shiftline.sandbox.bubblewrap import sandbox_starts
from shiftline.sandbox.prefixes import NotInstalled, installed_prefix, packages_in, prefix_of
from shiftline.secrets import Secrets
from shiftline.trees.inputs import inputs_of_setup
from world import free_port, need, processes, proven, until

NODE = ("nodejs=7",)
INSTALL = (
    "from shiftline.sandbox.prefixes import installed_prefix; from shiftline.secrets import Secrets\n"
    f"installed_prefix({NODE}, Secrets())"
)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setattr(toolchain, "SYSTEM_PATH", [str(tmp_path / "compiler")])
    (tmp_path / "compiler").mkdir()
    for name in ("cc", "c++", "make"):
        (tmp_path / "compiler" / name).touch(0o755)
    with conda_mirror(tmp_path / "data", monkeypatch) as mirror:
        yield mirror


def test_processes_that_install_at_once_share_one_download(mirror):
    mirror.may_send.clear()
    with subprocess.Popen([sys.executable, "-c", INSTALL]) as other, ThreadPoolExecutor() as threads:
        until(lambda: mirror.downloads)
        waiting = threads.submit(installed_prefix, NODE, Secrets())
        with pytest.raises(Interrupted):
            installed_prefix(NODE, Secrets(), lambda: True)
        mirror.may_send.set()
        assert packages_in(waiting.result()) == ["nodejs 7.1.0 0"]
    assert other.returncode == 0 and len(mirror.downloads) == 1


def test_an_install_that_was_killed_is_not_used_and_is_made_again(mirror):
    mirror.may_send.clear()
    prefix = prefix_of(NODE)
    with subprocess.Popen([sys.executable, "-c", INSTALL]) as first:
        until(lambda: mirror.downloads)
        first.kill()
    until(lambda: not processes(str(prefix)))
    prefix.mkdir(exist_ok=True)
    (prefix / "half-written").touch()
    assert packages_in(prefix) == []
    mirror.may_send.set()
    assert subprocess.check_output([installed_prefix(NODE, Secrets()) / "bin/node"]) == b"v7.1.0\n"
    assert not (prefix / "half-written").exists()


def test_a_download_that_differs_from_the_index_is_refused(mirror):
    mirror.publish("6.0.0")
    mirror.files["/conda-forge/noarch/nodejs-7.1.0-0.tar.bz2"] = mirror.files[
        "/conda-forge/noarch/nodejs-6.0.0-0.tar.bz2"
    ]
    with pytest.raises(NotInstalled):
        installed_prefix(NODE, Secrets())
    assert not prefix_of(NODE).exists()


def test_the_mirror_and_proxy_of_a_condarc_are_used(mirror, tmp_path, monkeypatch):
    closed = f"http://127.0.0.1:{free_port()}"
    for name in ("CONDA_CHANNEL_ALIAS", "NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CONDARC", str(tmp_path / "condarc"))
    (tmp_path / "condarc").write_text(f"channel_alias: {closed}\nproxy_servers:\n  http: {mirror.address}\n")
    installed_prefix(NODE, Secrets())
    assert mirror.downloads == [f"{closed}/conda-forge/noarch/nodejs-7.1.0-0.tar.bz2"]


def test_commands_get_the_toolchain_first_and_cannot_change_it(mirror, world):
    need(sandbox_starts(), "bubblewrap")
    world.configure(toolchain={"node": 7}, boundary={"path": ["/usr/bin"]})
    result = world.line._trees().sandbox.try_out('node; echo >> "$(command -v node)"')
    assert result.output.startswith("v7.1.0\n") and "Read-only" in result.output


def test_results_are_not_reused_once_the_same_setting_gives_another_build(mirror, world):
    world.configure(toolchain={"node": "7"})
    trees = world.line._trees()
    base = trees.mirror.fetch_base()
    before = inputs_of_setup(trees.mirror, trees.sandbox, base).key
    mirror.publish("7.2.0")
    assert inputs_of_setup(trees.mirror, trees.sandbox, base).key == before
    remove_tree(prefix_of(NODE).parent)
    assert inputs_of_setup(trees.mirror, trees.sandbox, base).key != before


def test_doctor_names_the_versions_that_exist_and_runs_no_check_on_the_hosts(mirror, world):
    world.configure(toolchain={"node": "8"}, checks={"tests": "node | grep v7.1.0"})
    said = " ".join(world.cli("doctor", "check", code=1).split())
    assert "has no nodejs 8" in said and "It has 7.1.0" in said and "check tests" not in said
    world.configure(toolchain={"node": "7"})
    assert "node 7.1.0" in world.cli("doctor", "toolchain")


def test_a_compiler_is_installed_only_where_the_host_has_none(mirror, tmp_path):
    settings = ToolchainSettings(node="24", python="3.13", packages=["libvips"])
    assert toolchain.toolchain_sets(settings) == {"python": ("python=3.13", "pip", "libvips"), "node": ("nodejs=24",)}
    (tmp_path / "compiler/cc").unlink()
    assert list(toolchain.toolchain_sets(settings)) == ["python", "node", "compiler"]
    assert toolchain.toolchain_sets(ToolchainSettings()) == {}


def test_tickets_wait_on_one_request_until_the_version_is_corrected(mirror, world):
    world.configure(toolchain={"node": "8"})
    request = world.build(*proven())
    assert not request.merge and "has no nodejs 8" in f"{request.asks.title} {request.asks.detail}"
    world.configure(toolchain={"node": "7"})
    world.settle(request.id)
    world.line.tick()
    assert [bool(request.merge) for request in world.line.inbox()] == [True]
