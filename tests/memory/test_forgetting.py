from shiftline.journal.events import Briefed
from world import git, write

OLD = "date: 2001-01-01T00:00:00+00:00"


def archived(world):
    return sorted(str(path.relative_to(world.vault / "archive")) for path in world.vault.glob("archive/**/*.md"))


def test_expired_superseded_and_old_notes_are_archived_whole_and_law_and_decisions_never_are(world):
    fading = {
        "drafts/old.md": "Grades are letters.",
        "episodes/first.md": f"---\n{OLD}\nagent: reviewer\n---\nGrades.",
        "rules/freeze.md": "---\r\nexpires: 2001-01-01\r\n---\r\nGrades are frozen.\r\n",
    }
    lasting = {
        "episodes/podcast.md": f"---\n{OLD}\n---\nThe operator's own.",
        "law/act.md": f"---\nexpires: 2001-01-01\n{OLD}\n---\nGrades are private.",
        "decisions/D-1.md": f"---\nexpires: 2001-01-01\nsuperseded_by: D-2\n{OLD}\n---\nGrades.",
        "architecture/new.md": "---\nsupersedes: ['[[old]]', act]\n---\nGrades are numbers.",
        "drafts/upstart.md": "---\nsupersedes: new\nexpires: 2999-01-01\n---\nGrades.",
    }
    write(world.vault, fading | lasting)
    ticket = world.line.ticket(world.line.add("Grades", lane="backlog").id)
    assert not set(world.line.memory.brief("planner", ticket).sources) & set(fading)
    assert not world.line.tick()
    assert archived(world) == list(fading) and "archived rules/freeze.md: it expired on 2001-01-01" in world.said()
    assert all((world.vault / "archive" / path).read_bytes() == text.encode() for path, text in fading.items())
    assert git(world.vault, "status", "--porcelain", "archive") == ""

    assert "rules/freeze.md is back" in world.cli("restore", "freeze")
    world.line.memory.restore("first")
    world.line.tick()
    assert archived(world) == ["drafts/old.md"]
    assert "Grades are frozen" in world.line.memory.brief("planner", ticket).text


def test_a_fact_fades_by_disuse_only_once_briefs_have_done_without_it(world):
    write(world.vault, {f"facts/F-{n}.md": f"---\nsubject: s{n}\nvalue: v\n{OLD}\n---\n" for n in (1, 2, 3)})
    world.configure(probes={"s3": "echo v"})
    world.line.tick()
    assert archived(world) == []
    world.line.journal.append(*(Briefed(run=f"run-{n}", sources=["facts/F-1.md"]) for n in range(20)))
    world.line.tick()
    assert archived(world) == ["facts/F-2.md"]
    assert world.line.memory.restore("F-2") == "facts/F-2.md"
