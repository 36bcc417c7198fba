"""Old entries of the stores are removed, and never one that is in use."""

import os
import time

from shiftline.sandbox.locks import named_lock
from shiftline.sandbox.old_folders import DAY, remove_old
from shiftline.sandbox.prefixes import installed_prefix, prefix_of, remove_unused_prefixes
from shiftline.secrets import Secrets
from world import write


def age(path, days):
    os.utime(path, (time.time() - days * DAY,) * 2)


def test_an_entry_stays_if_it_is_recent_among_the_latest_needed_or_locked(tmp_path):
    store = tmp_path / "store"
    for days, name in enumerate(["latest", "recent", "old", "needed", "locked"]):
        write(store, {f"{name}/file": ""})
        age(store / name, days)
    with named_lock(tmp_path, "locked"):
        options = {"is_needed": lambda entry: entry.name == "needed", "lock": lambda entry: entry.name}
        assert remove_old(store, idle_seconds=1.5 * DAY, **options) == [store / "old"]
    remove_old(store, keep=1)
    assert [entry.name for entry in store.iterdir()] == ["latest"] and not list(tmp_path.glob("scratch/*"))


def test_a_toolchain_goes_once_no_vault_has_used_it_for_a_month(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    prefixes = {name: prefix_of([name]) for name in ("ours", "theirs", "unused")}
    store = prefixes["ours"].parent
    write(store, {"cache/download": "", "installing-123/bin/program": ""})
    for prefix in prefixes.values():
        write(prefix, {"shiftline-packages.txt": "a 1 0"})
        age(prefix, 90)
    remove_unused_prefixes([])
    assert all(prefix.exists() for prefix in prefixes.values()) and (store / "cache").exists()

    for stamp in store.glob("used/*"):
        age(stamp, 31)
    installed_prefix(["theirs"], Secrets())
    remove_unused_prefixes([["ours"]])
    assert [name for name, prefix in prefixes.items() if prefix.exists()] == ["ours", "theirs"]
    assert (store / "installing-123").exists() and not (store / "cache").exists()


def test_doctor_removes_the_copies_and_empty_databases_of_earlier_configs(world, sandboxed):
    world.configure(product={"seed": 'cat "$SHIFTLINE_SETUP/word"'})
    for word in ("old", "recent", "current"):
        write(world.vault, {"setup/word": word})
        copy = world.line._trees().sandbox.setup_files
        age(copy, 1 if word == "recent" else 8)
    state = copy.parent.parent
    write(state, {"empty-databases/old.tar": ""})
    age(state / "empty-databases/old.tar", 8)
    world.cli("doctor", "check tests")
    assert {file.read_text() for file in state.glob("setup-files/*/word")} == {"recent", "current"}
    assert not list(state.glob("empty-databases/*"))
