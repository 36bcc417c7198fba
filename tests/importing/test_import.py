import json
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest

from shiftline.line import Line
from shiftline.vault.notes import read_note
from world import git, write

# Other people's files: a Backlog.md board, MADR records, skills and an Obsidian vault.
SAMPLES = Path(os.environ.get("REAL_SAMPLES") or Path(__file__).parents[3] / "shared" / "real")
real = pytest.mark.skipif(not SAMPLES.is_dir(), reason="needs $REAL_SAMPLES")


def task(name, title, status="To Do", more=""):
    return f"---\nid: {name}\ntitle: {title}\nstatus: {status}\nassignee: [@sam]\n{more}---\n\nText of {title}.\n"


BOARD = {
    "config.yml": "project_name: shop\nstatuses: [To Do, In Progress, Done]\n",
    "tasks/task-2 - Pay.md": task("task-2", "Pay", "In Progress", "dependencies:\n  - task-1\n  - task-9\n"),
    "tasks/task-2.1 - Tax.md": task("task-2.1", "Tax: 20%", more="parent_task_id: task-2\npriority: medium\n"),
    "tasks/task-3 - Bad.md": "---\nid: task-3\n",
    "completed/task-1 - Cart.md": task("task-1", "Cart", "Done").replace("\n", "\r\n"),
    "archive/tasks/task-1 - Test.md": task("task-1", "Test"),
    "assets/logo.png": b"\x89PNG",
}
NYGARD = {
    "0001-use-mysql.md": "# 1. Use MySQL\n\n## Status\n\nSuperseded by [2. Use Postgres](0002-use-postgres.md)\n",
    "0002-use-postgres.md": "# 2. Use Postgres\n\n## Status\n\nAccepted\n\n## Decision\n\n![](img/db.png)\n",
    "0003-pool.md": "---\nstatus: proposed\nparent: ADR-0002\n---\n# Pool\n",
    "img/db.png": b"\x89PNG",
    "template.md": "# Title\n\n## Status\n\n## Decision\n",
    "2023 Trip.md": "Fun.\n",
}


def bring(world, name, files):
    write(world.folder / name, files)
    return {one.path: one for one in world.line.memory.import_(world.folder / name)}


def test_a_board_keeps_its_ids_links_and_text_and_spends_nothing(world):
    world.line.add("Mine", lane="backlog")
    accounts = bring(world, "backlog", BOARD)
    assert sorted(accounts) == sorted(BOARD)
    assert "line 1: the front matter" in accounts["tasks/task-3 - Bad.md"].reason
    assert "task-9" in accounts["tasks/task-2 - Pay.md"].reason
    cards = {card.title: card for card in world.line.tickets()}
    assert [cards[title].lane for title in ("Cart", "Test", "Pay", "Tax: 20%")] == ["done", "dropped"] + ["backlog"] * 2
    assert cards["Pay"].after == (cards["Cart"].id,) and world.view("show", "TASK-2", "--json")["title"] == "Pay"
    tax = world.line.ticket("task-2.1").note
    assert (tax.text("parent"), tax.text("assignee"), tax.body) == (cards["Pay"].id, "[@sam]", "\nText of Tax: 20%.")
    assert not world.line.tick() and world.model.asked == [] and len(world.line.bus()) == 2
    assert git(world.vault, "status", "--porcelain", "tickets") == ""


def test_a_second_import_adds_only_what_is_new_though_tasks_have_moved_and_been_renamed(world):
    board = {**BOARD, "tasks/task-4 - Old.md": task("task-4", "Old", more="created_date: 2025-01-02\n")}
    bring(world, "backlog", board)
    board["completed/task-2 - Pay.md"] = board.pop("tasks/task-2 - Pay.md")
    board["tasks/task-4 - New.md"] = board.pop("tasks/task-4 - Old.md").replace("Old", "New")
    board["tasks/task-5 - Ship.md"] = task("task-5", "Ship", more="dependencies: [task-2]\n")
    again = bring(world, "copy/backlog", board)
    assert [path for path, one in again.items() if one.outcome == "imported"] == ["tasks/task-5 - Ship.md"]
    assert world.line.card("task-5").after == (world.line.card("task-2").id,)
    other = bring(world, "other", {**BOARD, "config.yml": "project_name: bank\n"})
    assert Counter(one.outcome for one in other.values())["imported"] == 4


def test_decision_records_keep_their_status_and_links_and_take_no_id_that_is_held(world):
    write(world.vault, {"decisions/D-2.md": "# Mine\n"})
    accounts = bring(world, "adr", NYGARD)
    assert sorted(path for path, one in accounts.items() if one.outcome == "skipped") == ["2023 Trip.md", "template.md"]
    tree = {one["title"]: (one["id"], one["status"], one["parent"]) for one in world.view("decisions", "--json")}
    assert tree == {
        "1. Use MySQL": ("D-1", "superseded", None),
        "Mine": ("D-2", None, None),
        "2. Use Postgres": ("D-4", "accepted", None),
        "Pool": ("D-3", "open", "D-4"),
    }
    assert (world.vault / "decisions/img/db.png").exists() and (world.vault / "decisions/0002-use-postgres.md").exists()
    changed = {**NYGARD, "0003-pool.md": "# Pool, reworded\n"}
    assert {one.outcome for one in bring(world, "adr", changed).values()} == {"skipped"}


def test_a_skill_comes_with_its_files_and_replaces_no_other(world):
    write(world.vault, {"skills/mine/SKILL.md": "---\ndescription: Mine\n---\n"})
    skill = "---\ndescription: Theirs\n---\n"
    files = {"a/SKILL.md": skill, "a/bin/x.sh": "ls", "mine/SKILL.md": skill, "mine/y.md": "", "mute/SKILL.md": "Hi"}
    write(world.folder / "skills", files)
    (world.folder / "skills/a/bin/x.sh").chmod(0o755)
    accounts = bring(world, "skills", files)
    assert git(world.vault, "ls-tree", "HEAD", "skills/a/bin/x.sh").startswith("100755")
    assert [path for path, one in accounts.items() if one.outcome == "imported"] == ["a/SKILL.md", "a/bin/x.sh"]
    assert "description" in accounts["mute/SKILL.md"].reason
    assert {one.name: one.description for one in world.line.memory.skills()} == {"a": "Theirs", "mine": "Mine"}


def test_a_folder_with_nothing_to_import_is_an_error_and_keys_and_links_stay_out(world):
    world.keys(SHOP_TOKEN="tok-0123456789abcdef")
    write(world.folder / "adr", {"0001-key.md": "# Key\ntok-0123456789abcdef\n"})
    (world.folder / "adr/0002-link.md").symlink_to(world.vault / "contract.md")
    said = world.cli("import", world.folder / "adr", code=1)
    assert "one of your keys" in said and "it is a link" in said and not (world.vault / "decisions").exists()
    assert "There is no" in world.cli("import", "nowhere", code=1)


def test_a_renamed_project_is_not_imported_twice_and_its_links_old_prefix_still_resolves(world):
    files = {"tasks/back-7 - Pay.md": task("BACK-7", "Pay", more="created_date: 2025-01-02\n")}
    for name in ("shop", "store"):
        bring(world, "backlog", files | {"config.yml": f"project_name: {name}\nstatuses: [To Do, Done]\n"})
    assert len(world.line.tickets()) == 1 and world.view("show", "task-7", "--json")["title"] == "Pay"


@pytest.mark.parametrize(("last", "lane"), [("Blocked", "backlog"), ("Finished", "done"), ("Hotovo", "done")])
def test_a_boards_last_column_means_done_unless_it_says_otherwise(world, last, lane):
    bring(world, "b", {"config.yml": f"statuses: [New, {last}]\n", "tasks/task-1 - A.md": task("task-1", "A", last)})
    assert world.lane() == lane


def test_two_projects_records_at_one_path_both_arrive_and_an_old_id_means_the_imported_one(world):
    write(world.vault, {"decisions/D-1.md": "# Mine\n"})
    for name in ("CSV", "Postgres"):
        bring(world, f"{name}/app/docs/adr", {"0001-first.md": f"# Use {name}\n\n## Status\n\nAccepted\n"})
    assert [one.decision.title for one in world.line.memory.decisions()] == ["Mine", "Use CSV", "Use Postgres"]
    assert world.line.memory.decision("D-1").decision.title == "Mine"
    assert world.line.memory.decision("ADR-0001").decision.title != "Mine"


def test_a_link_is_never_guessed_from_its_number(world):
    links = "parent_task_id: epic-11\ndependencies: [bug-11, task-5, 'https://example.com/11', 11, TASK-011]\n"
    files = {f"tasks/task-{n} - {title}.md": task(f"task-{n}", title) for n, title in [(11, "A"), (5, "B"), (5, "C")]}
    reason = bring(world, "b", files | {"tasks/task-1 - D.md": task("task-1", "D", more=links)})[
        "tasks/task-1 - D.md"
    ].reason
    ticket = world.line.ticket("task-1")
    assert ticket.note.text("parent") == "" and ticket.card.after == (world.line.card("task-11").id,)
    assert all(
        text in reason for text in ("its parent is epic-11", "bug-11", "task-5, which 2 tasks", "example.com/11")
    )


def test_a_link_finds_its_own_prefix_first_and_then_the_boards_new_one(world):
    files = {f"tasks/{name} - A.md": task(name, name) for name in ("epic-11", "back-11")}
    files["tasks/back-1 - B.md"] = task("back-1", "B", more="parent_task_id: epic-11\ndependencies: [task-11]\n")
    accounts = bring(world, "b", files | {"config.yml": "task_prefix: back\n"})
    ticket, epic, other = world.line.ticket("back-1"), world.line.card("epic-11"), world.line.card("back-11")
    assert (ticket.note.text("parent"), ticket.card.after) == (epic.id, (other.id,))
    assert accounts["tasks/back-1 - B.md"].reason == ""


def test_a_records_link_to_a_missing_record_leads_to_none_of_the_vaults_own(world):
    write(world.vault, {"decisions/D-2.md": "---\nstatus: accepted\n---\n# Mine\n"})
    record = "---\nstatus: accepted\nparent: ADR-0002\nsupersedes: ADR-0002\n---\n# Pool\n"
    assert "ADR-0002" in bring(world, "adr", {"0003-pool.md": record})["0003-pool.md"].reason
    assert world.line.memory.decision("D-2").barred is None
    assert [one.title for one in world.line.memory.decision("D-3").chain] == ["Pool"]


def test_a_status_in_the_text_is_read_and_one_that_is_not_understood_is_reported(world):
    cases = [
        ("**Status**: Completed", "done", ""),
        ("- **Status:** ✅ Done (2025-05-02)", "done", ""),
        ("Owner: Sam | Status: Won't do", "dropped", ""),
        ("| Field | Value |\n|---|---|\n| **Status** | Closed |", "done", ""),
        ("## Status\n\nShipped", "done", ""),
        ("## Status: Done", "done", ""),
        ("## Metadata\n- Status: done\n- Priority: High\n- Depends on: task-1, task-2", "done", ""),
        ("Status: In progress", "backlog", ""),
        ("Status: Done (partly)", "backlog", "is not known"),
        ("Status: Not completed", "backlog", "is not known"),
        ("```\nStatus: Done\n```\n## Step 1\nStatus: Done", "backlog", "no status"),
    ]
    files = {f"tasks/task-{n} - A.md": f"# A\n\n{text}\n" for n, (text, _, _) in enumerate(cases, 1)}
    files["tasks/task-1 - A.md"] = "\ufeff" + files["tasks/task-1 - A.md"].replace("\n", "\r\n")
    accounts = bring(world, "b", files)
    for path, (text, lane, remark) in zip(files, cases, strict=True):
        assert world.lane(accounts[path].id) == lane, text
        assert remark in accounts[path].reason if remark else not accounts[path].reason, text
    assert (world.line.card("task-7").priority, world.line.card("task-7").after) == ("high", ("T-1", "T-2"))


def test_an_image_arrives_however_it_is_linked_or_is_reported(world):
    links = [
        "![](img/a.png?raw=true)",
        '![](img/b.png "A title")',
        "![](<img/c d.png>)",
        "![e][ref]\n\n[ref]: img/e.png#light",
        '<img width="9" src="img/f.png">',
        "![[img/g.png|300]]",
        "![](../images/h.png)",
        "![](gone.png) ![](../hooks/i.png) ![](https://example.com/j.png) `![](k.png)`",
    ]
    images = [f"adr/img/{name}.png" for name in ("a", "b", "c d", "e", "f", "g")]
    files = dict.fromkeys([*images, "images/h.png", "hooks/i.png", "b/assets/l.png"], b"\x89PNG")
    files["adr/0001-a.md"] = "# A\n\n" + "\n\n".join(links)
    files["b/tasks/task-1 - A.md"] = task("task-1", "A") + "![](../assets/l.png?raw=true)"
    reason = bring(world, "docs", files)["adr/0001-a.md"].reason
    arrived = {str(path.relative_to(world.vault)) for path in world.vault.rglob("*.png")}
    assert arrived == {*(name.replace("adr", "decisions") for name in images), "images/h.png", "assets/l.png"}
    assert [part.split()[0] for part in reason.split("; ")] == ["gone.png", "../hooks/i.png"]


@pytest.mark.parametrize("own", ["contract.md", "agents/planner.md", "tickets/Opera.md"])
def test_init_takes_none_of_the_operators_notes_for_its_own(world, own):
    notes = world.folder / "notes"
    write(notes, {own: "Mine.\n", "drafts/Novel.md": "Once.\n"})
    assert f"{own} is a note of yours" in world.cli("init", notes, "--repo", world.product, code=1)
    assert not (notes / "shiftline.toml").exists()
    (notes / own).unlink()
    assert "Your notes in drafts/ now count as sources" in world.cli("init", notes, "--repo", world.product)


@real
@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("backlog-md", {"ticket": 657, "note": 12, "decision": 1}),
        ("adr-madr", {"decision": 19}),
        ("skills-superpowers", {"skill": 14}),
        ("obsidian-kepano", {}),
    ],
)
def test_every_file_of_a_real_set_is_accounted_for_and_imported_once(world, name, kinds):
    source, steps = SAMPLES / name, []
    accounts = world.line.memory.import_(source, lambda done, total: steps.append((done, total)))
    files = {str(path.relative_to(source)) for path in source.rglob("*") if path.is_file()}
    assert {one.path for one in accounts} - {".obsidian"} == {
        path for path in files if not path.startswith(".obsidian/")
    }
    imported = [one for one in accounts if one.outcome == "imported"]
    assert Counter(one.kind for one in imported) == kinds and len(steps) == len(imported)
    assert all(one.reason for one in accounts if one not in imported)
    assert all(read_note(world.vault / one.target).body == read_note(source / one.path).body for one in imported)
    assert {(card.lane, card.problem) for card in world.line.tickets()} <= {
        (lane, None) for lane in ("backlog", "done", "dropped")
    }
    head = git(world.vault, "rev-parse", "HEAD")
    assert {one.outcome for one in world.line.memory.import_(source)} == {"skipped"}
    assert not world.line.tick() and world.line.inbox() == [] and git(world.vault, "rev-parse", "HEAD") == head


@real
@pytest.mark.parametrize("within", [".", "Work/line"])
def test_init_in_an_obsidian_vault_leaves_its_notes_alone_and_wikilinks_resolve(world, within):
    obsidian = Path(shutil.copytree(SAMPLES / "obsidian-kepano", world.folder / "obsidian"))
    before = {path: path.read_bytes() for path in obsidian.rglob("*") if path.is_file()}
    options = ("--model", "openai/scripted", "--api-base", world.address, "--check", "sh tests/run.sh")
    world.cli("init", obsidian / within, "--repo", world.product, *options)
    line = Line(obsidian / within)
    line.add("Make it", body="In the spirit of [[Evergreen notes turn ideas into objects that you can manipulate|it]].")
    line.tick()
    assert "Notes/Evergreen notes turn ideas" in json.dumps(world.model.to("planner")[0].goal)
    assert {path: path.read_bytes() for path in before} == before
    assert "Notes/" not in git(obsidian / within, "ls-files") and line.memory.contradictions() == []
