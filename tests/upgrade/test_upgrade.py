import json
import os
import pty
import random
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from shiftline.agents.catalog import tool_names
from shiftline.config import flattened
from shiftline.errors import ShiftlineError
from shiftline.line import Line
from shiftline.roles import DEVELOPER, TESTER, TICKET_ROLES
from shiftline.upgrade import record as upgrade_record
from shiftline.upgrade.merging import merge
from shiftline.upgrade.record import FIRST_NOTES
from shiftline.vault.agents import read_agent, roles_in
from shiftline.vault.notes import parse
from shiftline.vault.release import RECORD_NAME, STARTER
from world import SHIFTLINE, commit, git, template, write

STORED = Path(__file__).parents[1] / "releases/0.1.0/vaults.tar.gz"
PLANNER = "agents/planner.md"


@pytest.fixture
def old(tmp_path):
    """A vault that release 0.1.0 made, beside one with an outside agent."""
    subprocess.run(["tar", "-xzmf", STORED, "--no-same-owner", "-C", tmp_path], check=True)
    return tmp_path / "vault"


@pytest.fixture
def release(tmp_path, monkeypatch):
    """The starter notes of the release under test. They start as those of 0.1.0."""
    folder = shutil.copytree(FIRST_NOTES, tmp_path / "release")
    monkeypatch.setattr(upgrade_record, "STARTER", folder)
    return folder


def append(file, text):
    file.write_bytes(file.read_bytes() + text.encode())


def state(vault):
    files = [*vault.glob("agents/*"), *filter(Path.is_file, vault.iterdir())]
    return git(vault, "rev-parse", "HEAD"), {file: file.read_bytes() for file in files}


def actions(result):
    return {change.path: change.action for change in result.changes}


def command(vault, *options, code=0):
    words = [SHIFTLINE, "upgrade", *options]
    done = subprocess.run(words, cwd=vault, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return json.loads(done.stdout) if "--json" in options else done.stdout + done.stderr


def warnings(vault):
    """Doctor's findings about an upgrade. It is stopped before the ones that run anything."""
    found = []
    for diagnosis in Line(vault).doctor():
        if diagnosis.name == "upgrade":
            found.append((diagnosis.state, "shiftline upgrade" in diagnosis.text))
        if diagnosis.name in ("probe", "keys", "hooks", "git", "memory"):
            break
    return found


def test_a_stored_vault_is_upgraded_in_one_commit_and_only_when_told_to(old):
    git(old, "commit", "-qam", "The operator's settings")
    write(old, {"staged.md": "Mine."})
    git(old, "add", "staged.md")
    before = state(old)
    assert warnings(old) == [("warning", True)]
    assert "+tools:" in command(old, "--dry-run", "--yes") and "--yes" in command(old, code=1)
    assert state(old) == before

    result = command(old, "--yes", "--json")
    assert result["applied"] and result["from_release"] == "0.1.0"
    written = {change["path"] for change in result["changes"] if change["diff"]}
    assert git(old, "rev-parse", "HEAD~") == before[0] and PLANNER in written
    assert set(git(old, "show", "--format=", "--name-only").split()) == written | {RECORD_NAME}
    assert "A  staged.md" in git(old, "status", "--short")
    for note in STARTER.rglob("*.md"):
        assert (old / note.relative_to(STARTER)).read_bytes() == note.read_bytes()
    after = state(old)
    assert "up to date" in command(old, "--yes") and state(old) == after and warnings(old) == []


def test_a_stored_vault_keeps_its_outside_agent(old):
    line = Line(old.parent / "outside-vault")
    outside = read_agent(line.vault, DEVELOPER).command
    assert outside and line.upgrade().applied and read_agent(line.vault, DEVELOPER).command == outside
    tools = {role.name: tool_names(read_agent(line.vault, role)) for role in TICKET_ROLES}
    assert "recall" in tools["planner"] and line.config().checks


@pytest.mark.parametrize(("answer", "applied"), [("\n", False), ("y\n", True)])
def test_a_terminal_is_shown_the_diff_and_asked(old, answer, applied):
    ours, theirs = pty.openpty()
    with subprocess.Popen([SHIFTLINE, "upgrade"], cwd=old, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        while b"[y/N]" not in shown:
            shown += os.read(ours, 65536)
        assert b"+tools:" in shown and not (old / RECORD_NAME).exists()
        os.write(ours, answer.encode())
    os.close(ours)
    assert process.returncode == 0 and (old / RECORD_NAME).exists() == applied


def test_an_old_vault_has_the_defaults_and_the_tester_until_its_note_is_deleted(old):
    before = state(old)
    line = Line(old)
    config = line.config()
    assert (config.boundary.memory_mb, config.boundary.processes, config.boundary.disk_mb) == (4096, 512, 8192)
    assert (config.product.sign, config.product.ci, config.clock.stack) == ("auto", True, 4)
    tester = read_agent(line.vault, TESTER)
    assert TESTER in roles_in(line.vault) and state(old) == before

    assert "shiftline.toml" not in actions(line.upgrade()) and read_agent(line.vault, TESTER) == tester
    (old / "agents/tester.md").unlink()
    assert TESTER not in roles_in(line.vault)


def test_a_tester_that_was_added_to_an_old_vault_and_deleted_stays_deleted(old):
    commit(old, {"agents/tester.md": "You test.\n"})
    (old / "agents/tester.md").unlink()
    line = Line(old)
    assert TESTER not in roles_in(line.vault) and actions(line.upgrade())["agents/tester.md"] == "keep"
    assert TESTER not in roles_in(line.vault)


def test_a_new_vault_is_up_to_date_and_repeats_no_default(world):
    written = flattened(tomllib.loads((template() / "vault/shiftline.toml").read_text()))
    assert not [key for key in written if key.startswith(("budget.", "clock.")) or key.endswith(("_mb", "sign", "ci"))]
    assert RECORD_NAME in git(world.vault, "ls-files")
    result = world.line.upgrade()
    assert not result.changes and not result.applied and warnings(world.vault) == []


def test_each_note_is_treated_by_what_the_operator_did_to_it(old, release):
    for note in release.rglob("*.md"):
        append(note, "Second release.\n")
    write(release, {"agents/tester.md": "You test.\n", "agents/writer.md": "You write.\n"})
    windows = "\ufeff" + (old / "contract.md").read_text().replace("\n", "\r\n")
    write(old, {"contract.md": windows, "agents/writer.md": "Mine.\n", "agents/scout.md": "Scout.".encode("utf-16")})
    append(old / PLANNER, "Write in Czech.\n")
    (old / "agents/librarian.md").unlink()
    line = Line(old)
    result = line.upgrade()
    expected = {PLANNER: "merge", "contract.md": "replace", "agents/tester.md": "add", "agents/scout.md": "skip"}
    assert (expected | {"agents/librarian.md": "keep", "agents/writer.md": "keep"}).items() <= actions(result).items()
    assert (old / PLANNER).read_text().endswith("Second release.\nWrite in Czech.\n")
    assert "+Write in Czech." in git(old, "show", "HEAD~") and "+Write in Czech." not in git(old, "show", "HEAD")
    assert (old / "contract.md").read_bytes().decode() == windows + "Second release.\r\n"
    assert (old / "agents/writer.md").read_text() == "Mine.\n" and not (old / "agents/librarian.md").exists()
    again = line.upgrade()
    assert actions(again) == {"agents/scout.md": "skip"} and not again.applied

    # The next release merges from this one, and the note that was skipped merges from the one before.
    shutil.copy(FIRST_NOTES / "agents/scout.md", old / "agents")
    append(old / "agents/scout.md", "Be quick.\n")
    write(release, {PLANNER: (release / PLANNER).read_text().replace("Second release.", "Third release.")})
    assert actions(line.upgrade()) == {PLANNER: "merge", "agents/scout.md": "merge"}
    assert (old / PLANNER).read_text() == (release / PLANNER).read_text() + "Write in Czech.\n"
    assert (old / "agents/scout.md").read_text().endswith("Second release.\nBe quick.\n")

    line.upgrade(take=["agents/librarian.md", "agents/writer.md"])
    assert (old / "agents/librarian.md").exists() and (old / "agents/writer.md").read_text() == "You write.\n"
    assert git(old, "show", "HEAD~:agents/writer.md") == "Mine."
    with pytest.raises(ShiftlineError, match="not a starter note"):
        line.upgrade(take=["../x.md"])


def test_an_edit_made_while_the_plan_is_shown_stops_the_upgrade(old):
    def edit_and_agree(plan):
        append(old / PLANNER, "Late.\n")
        return True

    with pytest.raises(ShiftlineError, match="changed after"):
        Line(old).upgrade(confirm=edit_and_agree)
    assert (old / PLANNER).read_text().endswith("Late.\n") and not (old / RECORD_NAME).exists()


@pytest.mark.parametrize(
    ("record", "cause"), [('{"release": "99.0", "defaults": [], "notes": {}}', "newer"), ("{", "cannot be read")]
)
def test_a_record_that_is_newer_or_damaged_is_refused(old, record, cause):
    write(old, {RECORD_NAME: record})
    with pytest.raises(ShiftlineError, match=cause):
        Line(old).upgrade()
    assert warnings(old) == [("warning", True)]


def merged(base, ours, release):
    result = merge(parse(base), parse(ours), parse(release))
    return result.text, result.conflicts


@pytest.mark.parametrize(
    ("ours", "expected", "conflicts"),
    [
        ("model: big\ntools: [read, post, run]", "model: big\ntools: [read, run, recall]", ["model: small"]),
        ("model: default # cheap\ntools: Read # few", "model: small # cheap\ntools: [Read, recall] # few", []),
        (
            "mine: 1\nmodel: default\ntools:\n  - read # first\n  - post # why\n  - ask",
            "mine: 1\nmodel: small\ntools:\n  - read # first\n  # why\n  - ask\n  - recall",
            [],
        ),
        ("model: default", "model: small", ["tools: [read, ask, recall]"]),
    ],
)
def test_front_matter_merges_by_field_and_lists_by_item(ours, expected, conflicts):
    base = "---\nmodel: default\ntools: [read, ask, post]\n---\nText.\n"
    release = "---\nmodel: small\ntools: [read, ask, recall]\nbrief: true\n---\nText.\n"
    assert merged(base, f"---\n{ours}\n---\nText.\n", release) == (
        f"---\n{expected}\nbrief: true\n---\nText.\n",
        conflicts,
    )


def test_a_conflict_keeps_the_operators_text_and_the_rest_still_merges():
    assert merged("a\n\nb\n\nc\n", "mine\r\n\r\nb  \r\n\r\nc", "theirs\n\nb\n\nnew\n") == (
        "mine\r\n\r\nb  \r\n\r\nnew\r\n",
        ["theirs"],
    )
    assert merged("a\nb\n", "a\nmine\nb\n", "x\ny\n") == ("x\ny\nmine\n", [])
    assert merged("a\n", "a\nnew\nmine\n", "a\nnew\n") == ("a\nnew\nmine\n", [])


def test_no_merge_loses_a_line_of_the_operators_or_drops_one_of_the_releases_without_saying_so():
    chance = random.Random(1)
    base = [f"line {n}" if n % 3 else "" for n in range(1, 12)]

    def edited(by):
        choices = [[[line]] * 5 + [[], [f"{by} {n}"], [line, f"{by} {n}"]] for n, line in enumerate(base)]
        return [line for options in choices for line in chance.choice(options)]

    for _ in range(300):
        ours, release = edited("mine"), edited("theirs")
        text, conflicts = merged(*("\n".join(side) + "\n" for side in (base, ours, release)))
        lines = text.splitlines()
        assert [line for line in lines if "mine" in line] == [line for line in ours if "mine" in line]
        assert {line for line in release if "theirs" in line} <= {*lines, *"\n".join(conflicts).splitlines()}
