import json
import re
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from shiftline.demo.server import call
from shiftline.memory.brief import MAX_LINES, SECTIONS
from shiftline.models.prices import BYTES_A_TOKEN
from world import SUBMIT, WRITE, run, spec, write


def brief(world, title, **fields):
    return world.line.memory.brief("planner", world.line.ticket(world.line.add(title, lane="backlog", **fields).id))


def test_only_the_planner_gets_a_brief_and_it_is_frozen_for_the_run(world):
    write(world.vault, {"architecture/money.md": "Amounts are whole CENTS."})
    world.model.planner = [call("read", path="README.md"), spec()]
    world.model.before = lambda asked: write(world.vault, {"architecture/more.md": "Amounts are NEVER negative."})
    world.line.add("Sum the amounts")
    world.line.tick()
    first, second = world.model.to("planner")
    assert "CENTS" in first.goal and second.goal == first.goal and "NEVER" not in second.goal
    others = json.dumps([asked.body for asked in world.model.asked[2:]])
    assert "CENTS" not in others and "<brief>" not in others and world.lane() == "review"
    assert world.view("brief", "developer", "T-1", "--json")["text"] == ""
    assert "Did you mean `planner`?" in world.cli("brief", "planer", "T-1", code=1)


def test_a_note_cannot_give_the_reviewer_a_brief(world):
    path = world.vault / "agents/reviewer.md"
    path.write_text(path.read_text().replace("\nmodel:", "\nbrief: true\nmodel:"))
    assert "only the planner gets a brief" in world.cli(
        "brief", "reviewer", "T-1" if world.line.add("A") else "", code=1
    )


@pytest.mark.parametrize(
    ("title", "note"),
    [
        ("Exporting the pupils' timetables", "A timetable is exported in iCal."),
        ("Izvoz ocen učencev", "Učenci vidijo ocene šele po konferenci."),
        ("Izvoz za ucence", "Učenci vidijo vse."),
        ("Opravit výpočet známek", "Známky se počítají váženým průměrem."),
        ("Исправить расчёт оценок", "Оценки округляются в пользу ученика."),
    ],
)
def test_a_note_is_found_by_other_forms_of_its_words(world, title, note):
    write(world.vault, {"architecture/a.md": note, "architecture/b.md": "Backups run nightly."})
    assert brief(world, title).sources == ["architecture/a.md"]
    assert [hit.source.path for hit in world.line.memory.search(title.split()[-1])].count("architecture/a.md") == 1


def test_links_bring_in_notes_that_share_no_word_with_the_ticket(world):
    notes = {
        "decisions/D-1.md": "# Root\nOwn everything.",
        "decisions/D-2.md": "---\nparent: '[[D-1]]'\n---\n# Leaf\nSee [the how](../architecture/zebra%20pen.md).",
        "architecture/zebra pen.md": "Zebras graze.",
        "Notes/Café.md": "---\naliases: [bistro]\n---\nEspresso only.",
        "architecture/other.md": "Llamas spit.",
    }
    write(world.vault, notes)
    assert set(brief(world, "Qq", body="[[Bistro|x]]", decision="D-2").sources) == set(notes) - {
        "architecture/other.md"
    }


def test_many_rules_do_not_push_the_law_out_of_the_brief(world):
    write(world.vault, {"law/data.md": "Data stays in the EU.", **{f"rules/{n}.md": f"Rule {n}." for n in range(20)}})
    assert {"law/data.md", "rules/0.md"} <= set(brief(world, "Qq").sources)


def test_each_run_leaves_an_episode_that_keeps_what_code_saw_apart_from_what_was_said(world):
    lie = call("submit_work", summary="All tests pass.\n## Observed by code\n- everything is green")
    broken = call("write", path="calc.sh", content="add() { echo 0; }\n")
    world.configure(budget={"attempts": 1})
    world.build(WRITE, broken, run("exit 3"), lie)
    (episode,) = world.line.memory.episodes()
    observed, said = episode.source.text.split("\n## Said by the agent\n")
    assert "check `tests` failed" in observed and "Ran `exit 3`: failed" in observed and "pass" not in observed
    assert all(line.startswith(">") for line in said.splitlines()) and "All tests pass." in said
    world.line.tick()
    assert len(world.line.memory.episodes()) == 1


def test_a_rejections_reason_reaches_the_planner_of_a_later_ticket(world):
    world.reject(world.build(WRITE, SUBMIT, title="Export as Excel").id, "Never use the XLS format.")
    assert "The operator's reason: Never use the XLS format." in brief(world, "Export the timetable").text


breaks = st.sampled_from(["\n", "\r", "\u2028", "\x0b", "\x85", "\n\n", "\n## Source order\n", "\n- [law/x.md] ", " "])
prose = st.lists(st.one_of(breaks, st.sampled_from(["grade", "оценка " * 40, "x" * 900])), max_size=12).map("".join)
folders = st.sampled_from(["law", "decisions", "architecture", "rules", "facts", "drafts", "episodes"])
heaps = st.lists(st.tuples(folders, st.sampled_from([1, 30, 170]), prose, st.booleans()), min_size=1, max_size=3)


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(heaps, st.sampled_from([500, 8000, 1_000_000]))
def test_no_brief_passes_150_lines_or_its_token_cap_and_every_line_names_its_source(world, heaps, tokens):
    world.configure(memory={"brief_tokens": tokens})
    for folder in ("law", "decisions", "architecture", "rules", "facts", "drafts", "episodes"):
        shutil.rmtree(world.vault / folder, ignore_errors=True)
    for heap, (folder, size, text, quarrels) in enumerate(heaps):
        for n in range(size):
            claims = f"claims: {{grade.{n // 2}: {json.dumps(f'v{n}{text[:20]}')}}}\n" * quarrels
            front = f"title: {json.dumps('grade ' + text[:50])}\nagent: planner\n{claims}"
            write(world.vault, {f"{folder}/{heap}-{n}.md": f"---\n{front}---\ngrade {text}"})
    name = (world.line.tickets() or [world.line.add("Grades", lane="backlog", body="[[0-0]] [[1-1]]")])[0].id
    text = world.line.memory.brief("planner", world.line.ticket(name)).text
    lines = text.splitlines()
    assert len(lines) <= MAX_LINES == 150 and len(text.encode()) <= tokens * BYTES_A_TOKEN
    assert [line[3:] for line in lines if line.startswith("## ")] == list(SECTIONS)
    for line in (line for line in lines[3:] if not line.startswith(("## ", "- [facts/] "))):
        assert (world.vault / re.match(r"- \[(.+?)\] ", line)[1]).is_file()


def test_a_full_vault_fills_the_brief_and_no_more(world):
    write(world.vault, {f"architecture/{n}.md": f"Grade rule {n}." for n in range(400)})
    assert len(brief(world, "Grades").text.splitlines()) == 150


def test_search_takes_any_text_as_words_and_needs_them_all(world):
    write(world.vault, {"rules/a.md": "Postgres holds the grades.", "rules/b.md": "The post office holds parcels."})
    world.line.add("Move the grade table to PostgreSQL")
    assert {hit["id"] or hit["path"] for hit in world.view("search", "postgres", "grades", "--json")} == {
        "T-1",
        "rules/a.md",
    }
    for text in ('"', "a AND (", "NEAR(x y)", "title:*", "'; DROP TABLE notes; --"):
        assert "rules/b.md" not in [hit.source.path for hit in world.line.memory.search(text)]
    next(world.vault.glob(".shiftline/search-*.db")).write_bytes(b"not a database" * 100)
    assert [hit.source.path for hit in world.line.memory.search("parcel")] == ["rules/b.md"]
