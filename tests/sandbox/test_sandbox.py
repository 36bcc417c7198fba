import os
import shutil
import sys
import uuid
from pathlib import Path

import pytest

from shiftline.checks.running import run_checks
from shiftline.demo.server import call
from shiftline.journal.results.check import Checked
from shiftline.sandbox import bubblewrap, restricted, srt
from world import SUBMIT, commit, git, need, processes, write

SRT = pytest.param("srt", marks=pytest.mark.slow)
# For logic that lies above the sandbox, and so is the same in each.
ONCE = pytest.mark.parametrize("wall", ["bubblewrap"], indirect=True)


@pytest.fixture(autouse=True, params=["bubblewrap", SRT])
def wall(request, world, sandboxed):
    """Both sandboxes are held to each test here that is not marked `ONCE`."""
    need(request.param != "srt" or shutil.which("srt"), "srt")
    world.configure(boundary={"sandbox": request.param})
    return request.param


def run(command):
    return call("run", command=command)


def checks_on(world, files):
    """The results of the checks on a change that writes these files."""
    trees = world.line._trees()
    mirror, base = trees.mirror, trees.mirror.fetch_base()
    tree = mirror.git.tree_with(base, {path: mirror.git.store(text) for path, text in files.items()})
    return {result.name: result for result in run_checks(trees, mirror.commit(tree, [base], "Work"), base, [])}


def test_a_command_sees_no_home_vault_checkout_secret_or_network(world, monkeypatch, wall):
    home = world.folder / "home"
    write(home, {".ssh/id": "private"})
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter2")
    port = world.address.split(":")[2].split("/")[0]
    *hidden, env, network, system, here = world.try_tools(
        *(run(f"ls -A {path}") for path in (home, world.vault, world.product, f"{world.folder}/state/*/*", "/run")),
        run("env; cat /proc/*/environ"),
        run(f"echo >/dev/tcp/127.0.0.1/{port}"),
        run("touch /usr/x; touch /x; cat /etc/shadow"),
        run("pwd; id -u; touch ~/x /tmp/x x"),
    )
    assert not {".ssh", "contract.md", "calc.sh", "mirror.git", "sshd"} & set(" ".join(hidden).split())
    assert "hunter2" not in env
    assert "Connection refused" in network
    assert system.count("Read-only file system") == 2
    assert "root:" not in system
    assert here.endswith("\n[exit 0]") and here.startswith("/workspace\n1000\n") == (wall == "bubblewrap")


def test_readable_folders_are_read_only_and_do_not_uncover_the_vault(world):
    write(world.folder, {"tools/bin/greet": "#!/bin/sh\necho hello\n"})
    (world.folder / "tools/bin/greet").chmod(0o755)
    world.configure(boundary={"readable": [str(world.folder)], "path": [str(world.folder / "tools/bin")]})
    greeting, writing, vault = world.try_tools(
        run("greet"), run(f"touch {world.folder}/tools/x"), run(f"find {world.vault} {world.product} -type f")
    )
    assert (greeting, vault) == ("hello\n[exit 0]", "[exit 0]")
    assert "Read-only" in writing


def test_what_not_everyone_may_read_in_a_system_folder_is_hidden_unless_named_as_readable(world, monkeypatch):
    assert {Path("/etc"), Path("/opt"), Path("/usr/local")} <= set(restricted.SEARCHED)
    opt = world.folder / "opt"
    keys = {f"many/{number}/key": "private" for number in range(150)}
    write(opt, {"app/key": "private", "closed/key": "private", "app/open": "public\n", **keys})
    write(opt, {"named/key": "named\n", "closed/tool/file": "tool\n"})
    for name in ("app/key", "named/key", *keys):
        (opt / name).chmod(0o600)
    (opt / "closed").chmod(0o700)
    monkeypatch.setattr(restricted, "SEARCHED", (opt,))
    for sandbox in (bubblewrap, srt):
        monkeypatch.setattr(sandbox, "SYSTEM", (*sandbox.SYSTEM, opt))
    world.configure(boundary={"readable": [str(opt / "named"), str(opt / "closed/tool")]})
    (seen,) = world.try_tools(run(f"cd {opt}; cat app/* closed/key many/*/key named/key closed/tool/file 2>/dev/null"))
    assert seen.startswith("public\nnamed\ntool\n[exit 1]")


def test_file_tools_stay_in_the_workspace_through_links_too(world, wall):
    secret = world.folder / "secret"
    secret.write_text("private")
    _, *refused, inside = world.try_tools(
        run(f"ln -s {secret} link; ln -s {world.folder} folder; mkfifo pipe"),
        call("read", path="link"),
        call("read", path=str(secret)),
        call("write", path="folder/secret", content="x"),
        call("edit", path="../../../../../secret", old="private", new="x"),
        call("write", path=".git/config", content="x"),
        call("read", path="pipe"),
        call("read", path="/workspace/README.md" if wall == "bubblewrap" else "README.md"),
    )
    assert [result.split()[1:3] for result in refused[:4]] == [["is", "outside"]] * 4
    assert refused[4:] == ["The file tools do not reach into .git.", "There is no file pipe."]
    assert (secret.read_text(), inside) == ("private", "1\tA calculator.")


def test_the_host_runs_nothing_that_the_workspaces_git_settings_name(world):
    marker = world.folder / "ran"
    settings = [
        f"git config {key} 'touch {marker}; cat'" for key in ("core.fsmonitor", "filter.x.clean", "diff.x.textconv")
    ]
    request = world.build(run("; ".join([*settings, "echo '* filter=x diff=x' >.gitattributes"])), SUBMIT)
    world.approve(request.id)
    assert (world.product / ".gitattributes").exists()
    assert not marker.exists()


@pytest.mark.parametrize("wall", ["bubblewrap", SRT, "none"], indirect=True)
def test_a_command_that_overruns_returns_its_output_and_leaves_no_process(world):
    world.configure(boundary={"command_seconds": 3})
    marker = f"600.{uuid.uuid4().int % 10**9}"
    slow, left = world.try_tools(
        run(f"echo so far; sleep {marker} & sleep {marker}; echo done"), run(f"sleep {marker} &")
    )
    assert slow.startswith("so far\n[timed out after")
    assert left == "[exit 0]"
    assert processes(f"sleep {marker}") == []


@ONCE
def test_long_output_keeps_its_head_and_tail(world):
    (result,) = world.try_tools(run("seq 3000000"))
    assert result.startswith("1\n2\n")
    assert result.endswith("3000000\n[exit 0]")
    assert "characters left out" in result
    assert len(result) < 16_100


def test_services_start_fresh_in_each_sandbox_with_the_test_settings(world):
    world.configure(
        services={"db": {"start": 'sleep 0.2; echo "$MODE" >>/tmp/db; sleep 600', "ready": "test -s /tmp/db"}},
        product={"env": {"MODE": "test"}},
        checks={"db": 'test "$(cat /tmp/db)" = test'},
    )
    assert world.try_tools(run("echo more >>/tmp/db"), run("cat /tmp/db"))[1] == "test\n[exit 0]"
    assert checks_on(world, {"new": ""})["db"].passed


@ONCE
def test_a_service_that_cannot_start_says_why(world):
    world.configure(services={"db": {"start": "echo no disk; exit 1", "ready": "false"}})
    assert "The service db did not start:\nno disk\n[exit 125]" in world.build().asks.detail


def test_set_up_has_network_and_mirror_settings_runs_once_and_no_run_can_alter_it(world, monkeypatch, wall):
    home = world.folder / "home"
    write(home, {".npmrc": "token=private\n"})
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PIP_INDEX_URL", "http://127.0.0.1/simple")
    port = world.address.split(":")[2].split("/")[0]
    setup = f'curl -so /dev/null {world.address} && test -s ~/.npmrc -a -n "$PIP_INDEX_URL"'
    setup += " && mkdir deps && date +%N | tee deps/id >~/id"
    commit(world.product, {"requirements.txt": "a\n"})
    world.configure(product={"setup": setup}, checks={"tests": "cat deps/id && cmp deps/id ~/id"})
    world.configure(boundary={"allow": [f"127.0.0.1:{port}"]})
    if wall == "srt":
        # It has no fixed path, so it keeps no snapshot for a run to alter.
        assert world.try_tools(run("ls -A ~; env | grep PIP_INDEX; true")) == ["id\n[exit 0]"]
        return
    world.model.developer = [
        run("ls -A ~; env | grep PIP_INDEX; echo spoiled | tee deps/id >~/id; date +%N >new"),
        SUBMIT,
    ]
    first = world.build()
    assert world.model.results() == ["id\n[exit 0]"]
    assert [file.path for file in first.merge.evidence.files] == ["new"]
    assert "spoiled" not in world.events(Checked)[0].results[0].output
    commit(world.product, {"README.md": "Not a manifest.\n"})
    world.build()
    commit(world.product, {"requirements.txt": "b\n"})
    world.build()
    one, two, three = (checked.results[0].output for checked in world.events(Checked))
    assert one == two != three


@ONCE
def test_what_set_up_made_cannot_be_committed_and_a_change_has_its_own_set_up_script(world):
    commit(world.product, {"install.sh": "mkdir deps; echo base >deps/from\n"})
    world.configure(product={"setup": "sh install.sh"}, checks={"tests": "cat deps/from"})
    assert "deps/from belongs to set-up" in world.try_tools(run("git add -f deps"), SUBMIT)[1]
    assert checks_on(world, {"install.sh": "mkdir deps; echo own >deps/from"})["tests"].output.startswith("own")


@ONCE
def test_a_developer_that_edits_the_set_up_script_is_checked_with_it(world):
    commit(world.product, {"install.sh": "mkdir deps; echo base >deps/from\n"})
    world.configure(product={"setup": "sh install.sh"}, checks={"tests": "cat deps/from"})
    request = world.build(
        run("echo 'mkdir deps; echo agent >deps/from' >install.sh; git add -f deps"),
        SUBMIT,
        run("git rm -rq --cached deps"),
        SUBMIT,
    )
    assert "deps/from belongs to set-up" in world.model.results()[1]
    assert request.merge.evidence.checks[0].output.startswith("agent")


@ONCE
def test_a_broken_set_up_makes_one_request_for_all_tickets_and_costs_nothing(world):
    world.configure(product={"setup": "echo no such package; exit 3"})
    world.line.add("One")
    request = world.build()
    assert (world.line.inbox(), world.model.asked) == ([request], [])
    assert "no such package" in request.asks.detail
    world.configure(product={"setup": "true"})
    said = world.approve(request.id)
    assert "T-1 goes back to idea." in said and "T-2 goes back to building." in said


@pytest.mark.parametrize("wall", ["bubblewrap", "none"], indirect=True)
def test_a_product_installed_editable_is_checked_as_changed(world):
    commit(world.product, {"src/shop.py": "PRICE = 1\n", ".gitignore": ".venv\n"})
    python = Path(sys.base_prefix, "bin/python3")
    setup = f'{python} -m venv --without-pip .venv && echo "$PWD/src" >"$(echo .venv/lib/*/site-packages)/shop.pth"'
    world.configure(
        product={"setup": setup},
        checks={"tests": "cd / && $OLDPWD/.venv/bin/python -c 'import shop; assert shop.PRICE == 1, shop.PRICE'"},
        boundary={"readable": [sys.base_prefix]},
    )
    assert checks_on(world, {})["tests"].passed
    assert "AssertionError: 22" in checks_on(world, {"src/shop.py": "PRICE = 22\n"})["tests"].output


@ONCE
def test_nothing_hangs_on_signing_a_missing_identity_or_a_missing_message(world):
    Path(os.environ["GIT_CONFIG_GLOBAL"]).write_text(
        "[commit]\ngpgsign = true\n[gpg]\nprogram = sleep 600\n[user]\nuseConfigOnly = true\n"
    )
    world.configure(product={"sign": "never"})
    request = world.build(run("touch new; git add new; git commit; read line; git config commit.gpgsign true"), SUBMIT)
    assert "empty commit message" in world.model.results()[0]
    world.approve(request.id)
    assert git(world.product, "log", "-1", "--format=%an") == "Shiftline"


@pytest.mark.parametrize(
    "bwrap", [None, "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n"]
)
@ONCE
def test_without_a_sandbox_work_is_refused_with_the_remedy(world, bwrap):
    path = world.folder / "bin"
    path.mkdir()
    (path / "git").symlink_to(shutil.which("git"))
    if bwrap:
        (path / "bwrap").write_text(bwrap)
        (path / "bwrap").chmod(0o755)
    world.line.add("One", lane="ready")
    said = world.cli("tick", code=1, env={"PATH": str(path)})
    assert ("Permission denied" if bwrap else "apt install bubblewrap") in said
    assert (world.lane(), world.model.asked) == ("ready", [])


@ONCE
@pytest.mark.parametrize(
    ("profiles", "first_step"),
    [([], "apt install apparmor-profiles"), (["bwrap-userns-restrict"], "apparmor_parser -r"), (["bwrap"], "rm")],
)
def test_the_remedy_on_ubuntu_is_its_own_profile(tmp_path, monkeypatch, profiles, first_step):
    write(tmp_path, {"restricted": "1\n", **{f"profiles/{name}": "" for name in profiles}})
    monkeypatch.setattr(bubblewrap, "_APPARMOR", tmp_path / "restricted")
    monkeypatch.setattr(bubblewrap, "_PROFILES", tmp_path / "profiles")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(bubblewrap.SandboxMissing) as raised:
        bubblewrap.find_bubblewrap()
    said = str(raised.value)
    assert f"bubblewrap: `sudo {first_step}" in said and "bwrap-userns-restrict`" in said and "unconfined" not in said
