"""After an edit of the config, set-up goes on from the last step that stands. What nothing needs is removed."""

import gzip
import shlex
import zipfile
from contextlib import suppress
from functools import partial

import pytest

from shiftline.config import Config
from shiftline.journal.events import Built
from shiftline.sandbox.base import Command
from shiftline.secrets import Secrets
from shiftline.trees.installing import SetupFailed, installation_in
from shiftline.trees.making import Trees
from shiftline.trees.variables import cannot_be_read, may_be_read
from shiftline.trees.workspace import discard_workspace, open_workspace
from world import commit, write

FILES = {"app/main.py": "READ_BY_THE_APP\n", "example.ini": "NAMED_IN_A_FILE\n", "build.sh": "env >built\n"}
# Each run of this step leaves another number.
INSTALL = "mkdir deps && echo $RANDOM$RANDOM >deps/id"
# A package manager that may run the scripts of packages.
WITH_SCRIPTS = "(pdm install --help >/dev/null 2>&1 || true)"


@pytest.fixture
def set_up(tmp_path, sandboxed):
    """Runs set-up with a config. Returns what a script then prints, and the record of the installation."""
    commit(tmp_path / "product", FILES)

    def run(setup, script="cat deps/id", quick=True, **product):
        product |= {"repo": str(tmp_path / "product"), "setup": setup}
        config = Config(product=product, checks={"tests": "true"}, models={"default": {"name": "openai/a"}})
        trees = Trees(config, tmp_path / "vault", tmp_path / "line", Secrets(), quick=quick)
        base = trees.mirror.fetch_base()
        with trees.laid_out(base, base, lambda: False) as tree:
            return trees.sandbox.run(tree, Command(script)).output, installation_in(tree)

    return run


def test_an_edit_repeats_only_the_steps_from_the_edited_one_on(set_up):
    with pytest.raises(SetupFailed):
        set_up(f"{INSTALL} && cp example.ini deps && echo spoilt >deps/id && false")
    first, done = set_up(f"{INSTALL} && cp example.ini deps && touch a")
    assert done.reused == 3 and "spoilt" not in first
    assert set_up(f"{INSTALL} && cp example.ini deps && touch a && touch b")[1].reused == 4

    output, resumed = set_up(f"{INSTALL} && cp example.ini deps && touch c", "cat deps/id; ls", quick=False)
    assert output.split() == [first.strip(), "app", "build.sh", "c", "deps", "example.ini"]
    other, clean = set_up(f"command {INSTALL} && cp example.ini deps && touch c", quick=False)
    assert other != first and clean.reused == 0
    assert (resumed.reads, resumed.made, resumed.paths) == (clean.reads, clean.made, clean.paths)


def test_a_step_is_not_reused_on_another_commit(set_up, tmp_path):
    set_up("cp example.ini copy && true", "cat copy")
    commit(tmp_path / "product", {"example.ini": "new\n"})
    assert set_up("cp example.ini copy && touch a", "cat copy")[0] == "new\n"


def test_later_steps_get_the_shell_and_the_temporary_files_that_earlier_ones_left(set_up):
    start = """set -eu; cd app; export A="$(printf 'a "b\\nc')"; B=$(mktemp); echo kept >"$B"; unset CI"""
    start += "; f() { echo f; }"
    set_up(f"{start}; true")
    last = '{ pwd; printenv A; cat "$B"; echo "${CI-gone}"; f; [[ $- = *e*u* ]]; } >out'
    output, done = set_up(f"{start}; {last}", "cat app/out")
    assert (output, done.reused) == ('/workspace/app\na "b\nc\nkept\ngone\nf\n', 7)


@pytest.mark.parametrize("start", ["(sleep 60 &)", "false", "pushd app"])
def test_a_state_that_cannot_be_restored_is_not_saved(set_up, start):
    set_up(f"{start}; touch a; touch b")
    assert set_up(f"{start}; touch a; touch c")[1].reused == 0


def test_a_step_that_leaves_a_secret_is_not_saved(set_up, tmp_path, monkeypatch):
    value = "a-private-value-1234"
    monkeypatch.setenv("TOKEN", value)
    secret = {"setup_secrets": ["TOKEN"]}
    set_up("touch a && echo $TOKEN >token && true", **secret)
    assert set_up("touch a && echo $TOKEN >token && grep -q $TOKEN token", **secret)[1].reused == 1
    assert not any(value.encode() in file.read_bytes() for file in tmp_path.glob("line/**/*") if file.is_file())


def test_only_a_quick_try_reuses_an_install_after_an_edit_of_a_variable_that_it_does_not_name(set_up):
    setup = f"{WITH_SCRIPTS} && {INSTALL} && cp example.ini deps && sh build.sh"
    first, _ = set_up(setup)
    output, done = set_up(setup, "cat deps/id; grep READ_BY built", env={"READ_BY_THE_APP": "1"})
    assert (output, done.assumed) == (f"{first}READ_BY_THE_APP=1\n", ["READ_BY_THE_APP"])
    assert set_up(setup, env={"NAMED_IN_A_FILE": "1"})[1].reused == 3

    output, done = set_up(setup, quick=False, env={"READ_BY_THE_APP": "1"})
    assert output != first and (done.reused, done.assumed) == (0, [])
    assert set_up(setup, env={"READ_BY_THE_APP": "1"})[0] == output


def test_the_line_keeps_an_install_that_only_unpacked_wheels_after_an_edit_of_a_variable(set_up, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "links"))
    (tmp_path / "links").mkdir()
    commit(tmp_path / "product", {"requirements.txt": "shop==1${SUFFIX}\n"})
    with zipfile.ZipFile(tmp_path / "links/shop-1-py3-none-any.whl", "w") as archive:
        archive.writestr("shop.py", "import os; print(os.environ['DEBUG'])")
        archive.writestr("shop-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: shop\nVersion: 1\n")
        archive.writestr("shop-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("shop-1.dist-info/RECORD", "")
    install = ".venv/bin/pip install -q --no-index -r requirements.txt"
    setup = f"python3 -m venv .venv && {install} && .venv/bin/python -m shop >built"
    run = partial(set_up, setup, "cat built")
    run(env={"DEBUG": "a", "SUFFIX": ".0"})
    output, done = run(quick=False, env={"DEBUG": "b", "SUFFIX": ".0"})
    assert (output, done.reused, done.assumed) == ("b\n", 2, [])
    assert run(quick=False, env={"DEBUG": "b", "SUFFIX": ".0.0"})[1].reused == 1


@pytest.mark.parametrize(
    "sign",
    [
        "home/.cache/pip-archives/shop-1.tar.gz",
        "home/.cache/uv/sdists-v9/pypi/shop/built",
        "repo/.venv/site-packages/shop-1.dist-info/direct_url.json",
        "repo/.venv/site-packages/unexplained-1.dist-info/RECORD",
        "repo/.venv/site-packages/shop.egg-link",
    ],
)
def test_an_install_that_may_have_built_a_package_may_have_read_any_variable(tmp_path, sign):
    wheel = ["home/.cache/pip-archives/Shop-1-py3-none-any.whl", "repo/.venv/site-packages/shop-1.dist-info/RECORD"]
    write(tmp_path, dict.fromkeys(wheel, ""))
    assert cannot_be_read(["DEBUG"], ["pip install shop"], tmp_path, [])
    assert not cannot_be_read(["PIP_NO_BINARY"], ["pip install shop"], tmp_path, [])
    write(tmp_path, {sign: ""})
    assert not cannot_be_read(["DEBUG"], ["pip install shop"], tmp_path, [])


@pytest.mark.parametrize(
    ("name", "is_read"),
    [
        *((name, True) for name in ("NODE_ENV", "npm_config_omit", "PIP_NO_BINARY", "CFLAGS", "PATH", "https_proxy")),
        *((name, True) for name in ("IN_THE_STEP", "IN_A_PACKAGE", "IN_AN_ARCHIVE")),
        ("LD_DB_ENGINE", False),
        ("IN_A", False),
    ],
)
def test_which_variables_an_install_may_read(tmp_path, name, is_read):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/install.js").write_text("process.env.IN_A_PACKAGE")
    (tmp_path / "home/source.tar.gz").write_bytes(gzip.compress(b"environ['IN_AN_ARCHIVE']" * 9))
    assert may_be_read([name], "echo $IN_THE_STEP", tmp_path, ()) == is_read


def kept(world):
    """The file that each snapshot's set-up made."""
    return sorted(file.name for file in world.folder.glob("state/*/*/snapshots/*/repo/made-*"))


def try_setup(world, setup, **options):
    world.configure(product={"setup": setup})
    return list(world.line.doctor("set-up", **options))


def test_doctor_says_what_it_assumed_and_exact_assumes_nothing(world, sandboxed):
    try_setup(world, WITH_SCRIPTS)
    world.configure(product={"env": {"COLOUR": "red"}})
    warning, check = world.line.doctor("check tests")
    assert (warning.state, check.state) == ("warning", "ok") and "COLOUR" in warning.text
    command = shlex.split(warning.text.split("`")[1])[1:]
    assert {found["state"] for found in world.cli(*command, "set-up", "--json")} == {"ok"}
    assert [found.name for found in world.line.doctor("check tests")] == ["check tests"]


def test_a_snapshot_is_removed_once_no_config_or_workspace_uses_it(world, sandboxed):
    try_setup(world, "touch made-a")
    try_setup(world, "false")
    assert kept(world) == ["made-a"]
    try_setup(world, "touch made-b")
    assert kept(world) == ["made-b"]

    trees = world.line._trees()
    trees.quick = True
    base = trees.mirror.fetch_base()
    open_workspace(trees, "T-1", base, base, lambda: False)
    try_setup(world, "touch made-c")
    assert kept(world) == ["made-b", "made-c"]
    discard_workspace(trees, "T-1")
    try_setup(world, "touch made-c")
    assert kept(world) == ["made-c"]

    # A process that is alive may still have trees that use it.
    try_setup(world, "touch made-d", exact=True)
    try_setup(world, "touch made-e")
    assert kept(world) == ["made-d", "made-e"]


def test_the_engine_keeps_the_snapshot_of_the_older_base_that_a_waiting_ticket_is_built_on(world, sandboxed):
    def moved(version):
        base = commit(world.product, {"version": version})
        world.cli("doctor", "set-up")
        return base

    world.configure(product={"setup": "touch made-$(cat version)"})
    ticket = world.line.add("Waits", lane="backlog").id
    old = moved("1")
    world.line.journal.append(Built(ticket=ticket, commit=old, base=old, digest="", summary=""))
    moved("2")
    moved("3")
    assert kept(world) == ["made-1", "made-3"]
    world.configure(product={"setup": ""})
    world.line.tick()
    assert kept(world) == []


@pytest.mark.parametrize("name", ["0", "1.shell"])
def test_a_link_among_the_records_of_steps_is_not_followed(set_up, tmp_path, name):
    private = tmp_path / "private"
    private.write_text("first\0only-on-the-host\0")
    with suppress(SetupFailed):
        set_up(f'true; ln -sf {private} "$SHIFTLINE_STEPS/{name}"; true')
    files = [file for file in tmp_path.glob("line/**/*") if file.is_file() and not file.is_symlink()]
    assert not [file for file in files if b"only-on-the-host" in file.read_bytes()]


def test_set_up_sees_the_vault_s_files_only_if_an_edit_of_them_repeats_it(set_up, tmp_path):
    commit(tmp_path / "product", {"build.sh": 'cat "$SHIFTLINE_SETUP/word" >built || echo hidden >built'})
    for word in ("one", "two"):
        write(tmp_path / "vault", {"setup/word": word})
        assert set_up("sh build.sh", "cat built")[0] == "hidden\n"
        assert set_up("sh build.sh", "cat built", env={"FILES": "$SHIFTLINE_SETUP"})[0] == word


def test_a_step_whose_script_reads_the_vault_s_files_is_repeated_though_only_a_later_step_names_them(set_up, tmp_path):
    commit(tmp_path / "product", {"build.sh": 'cat "$SHIFTLINE_SETUP/word" >built'})
    for word in ("one", "two"):
        write(tmp_path / "vault", {"setup/word": word})
        assert set_up('sh build.sh && ls "$SHIFTLINE_SETUP"', "cat built")[0] == word
