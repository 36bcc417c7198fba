import re

import pytest

from shiftline.demo.server import call
from shiftline.journal.events import Briefed
from shiftline.memory.brief import recalled
from shiftline.memory.forgetting import fading
from shiftline.memory.recall import recall
from world import spec, write


def fact(subject, value, note="", **fields):
    front = "".join(f"{key}: {text}\n" for key, text in {"subject": subject, "value": value, **fields}.items())
    return f"---\n{front}---\n{note}\n"


def many_facts(count, note=""):
    return {f"facts/F-{n}.md": fact(f"zone.{n}", f"v{n}", note) for n in range(10, 10 + count)}


def brief(world, title):
    return world.line.memory.brief("planner", world.line.ticket(world.line.add(title, lane="backlog").id))


def set_front_matter(world, role, text):
    write(world.vault, {f"agents/{role}.md": f"---\n{text}\n---\nYou are the {role}.\n"})


def test_spare_room_is_filled_with_confirmed_facts_that_share_no_word_with_the_ticket(world):
    hidden = {
        "facts/F-2.md": fact("a", "RETRACTED", state="retracted"),
        "facts/F-3.md": fact("b", "EXPIRED", expires="2001-01-01"),
        "facts/F-4.md": fact("c", "OVERRULED"),
        "facts/F-5.md": fact("d", "PROPOSED", state="proposed"),
        "law/c.md": "---\nclaims: {c: lawful}\n---\n",
    }
    needed = {"facts/F-1.md": fact("kitchen.cutoff", "07:30", "Cooking starts then.")}
    probed = {"facts/F-6.md": fact("e", "15", "AGENT'S NOTE", confirmed_by="probe")}
    write(world.vault, many_facts(38) | hidden | needed | probed)
    made = brief(world, "Cancel lunch")
    assert "kitchen.cutoff = 07:30: Cooking starts then." in made.text and "not fit" not in made.text
    assert set(made.sources) == {*many_facts(38), *needed, *probed, "law/c.md"}
    assert not re.search("RETRACTED|EXPIRED|OVERRULED|PROPOSED|AGENT'S NOTE", made.text)


def test_a_hundred_facts_all_fit_even_with_long_notes_and_many_weak_matches(world):
    facts = many_facts(100, "Оценка " * 45 + "lunch.")
    weak = {f"architecture/{n}.md": f"Lunch service {n}." for n in range(200)}
    write(world.vault, facts | weak | {"law/food.md": "Allergens are listed."})
    for title in ("Cancel lunch", "Оценка", "Qq"):
        text = brief(world, title).text
        assert all(f"zone.{n} = v{n}" in text for n in range(10, 110)) and "Allergens" in text
        assert len(text.encode()) <= 20_000 and len(text.splitlines()) <= 150


def test_the_brief_counts_what_it_left_out_and_recall_finds_it_for_a_run_that_retract_then_names(world):
    write(world.vault, many_facts(200) | {"facts/F-1.md": fact("kitchen.cutoff", "07:30")})
    world.model.planner = [call("recall", query="meals kitchen"), call("recall", query="qqq"), spec()]
    world.model.developer = [call("ask", question="Enough?")]
    world.line.add("Cancel lunch")
    world.line.tick()
    goal = world.model.to("planner")[0].goal
    left_out = 201 - goal.count("- [facts/F-")
    assert "07:30" not in goal and f"{left_out} more confirmed facts do not fit here. Use `recall`" in goal
    found, nothing = world.model.results("planner")
    assert "[facts/F-1.md] kitchen.cutoff = 07:30" in found and "No note" in nothing
    reliance = world.line.memory.retract("F-1")
    assert [run.agent for run in reliance.briefs] == ["planner"] and [card.id for card in reliance.tickets] == ["T-1"]

    set_front_matter(world, "planner", "tools: [read]")
    text = brief(world, "Cancel dinner").text
    assert "do not fit here" in text and "`recall`" not in text


def test_recall_gives_only_what_a_brief_may(world):
    notes = {
        "law/upload.md": "---\nclaims: {upload.limit: 10MB}\n---\n",
        "facts/F-1.md": fact("upload.limit", "LOSER"),
        "facts/F-2.md": fact("upload.host", "eu", "SECRET NOTE", state="proposed"),
        "facts/F-3.md": fact("upload.port", "RETRACTED", state="retracted"),
        "rules/old.md": "---\noverruled: [text]\n---\nUpload OVERRULED.",
        "archive/rules/gone.md": "Upload ARCHIVED.",
        "Diary.md": "Upload PRIVATE.",
    }
    write(world.vault, notes | many_facts(60))
    with recall(world.line.vault) as memory:
        found = recalled(memory, "upload", 10_000)
        by_name = [recalled(memory, name, 10_000).text for name in (*notes, "F-1", "[[Diary]]")]
        crowded = recalled(memory, "zone", 1000)
        assert recalled(memory, "F-42", 1000).sources[0] == "facts/F-42.md"
    assert "UNCONFIRMED: upload.host = eu" in found.text and "upload.limit = 10MB" in found.text
    assert set(found.sources) == {"law/upload.md", "facts/F-2.md"}
    assert not re.search("LOSER|SECRET|RETRACTED|OVERRULED|ARCHIVED|PRIVATE", "".join([found.text, *by_name]))
    assert "More notes match" in crowded.text and len(crowded.text) <= 1000
    assert crowded.sources == re.findall(r"\[(.+?)\]", crowded.text)


def test_only_a_role_that_gets_a_brief_has_recall(world):
    write(world.vault, {"facts/F-1.md": fact("kitchen.cutoff", "07:30")})
    set_front_matter(world, "planner", "tools: [read, recall]\nbrief: false")
    set_front_matter(world, "developer", "tools: [read, recall]")
    world.model.planner = [call("recall", query="kitchen"), spec()]
    world.line.add("Cancel lunch")
    world.line.tick()
    assert "There is no tool `recall`" in world.model.results("planner")[0] and not world.model.to("developer")
    agents = next(found for found in world.line.doctor() if found.name == "agents")
    assert agents.state == "failed" and "only the planner" in agents.text


def test_one_run_that_recalls_often_does_not_make_facts_look_unused(world):
    write(world.vault, {"facts/F-1.md": fact("a", "b", date="2001-01-01")})
    world.line.journal.append(*(Briefed(run="run-1", sources=[]) for _ in range(25)))
    with recall(world.line.vault) as memory:
        assert fading(memory, world.line.journal, world.line.config()) == {}
        world.line.journal.append(*(Briefed(run=f"run-{n}", sources=[]) for n in range(2, 21)))
        assert list(fading(memory, world.line.journal, world.line.config())) == ["facts/F-1.md"]


@pytest.mark.parametrize(
    ("sentence", "words", "absent", "title"),
    [
        ("学生的成绩保存在PostgreSQL数据库中。", ["成绩", "数据库", "库", "postgres"], "成数", "导出成绩单"),
        ("生徒の成績はデータベースに保存されます。", ["成績", "データベース", "ﾃﾞｰﾀ"], "テータ", "成績を出力"),
        ("학생들의 기말성적은 데이터베이스에 저장됩니다.", ["성적", "베이스"], "성장", "성적을 내보내기"),
        ("คะแนนของนักเรียนถูกเก็บไว้ในฐานข้อมูล", ["นักเรียน", "ข้อมูล"], "ข่อมูล", "ส่งออกรายชื่อนักเรียน"),
    ],
    ids=["Chinese", "Japanese", "Korean", "Thai"],
)
def test_a_word_is_found_inside_a_sentence_without_spaces(world, sentence, words, absent, title):
    long_opening = "天气很好" * 200
    write(world.vault, {"architecture/a.md": long_opening + sentence, "architecture/b.md": "备份每晚运行。"})
    write(world.vault, {".shiftline/search-2.db": b"an earlier release's index"})
    for word in words:
        (hit,) = world.line.memory.search(word)
        assert hit.source.path == "architecture/a.md" and sentence in hit.excerpt
        with recall(world.line.vault) as memory:
            assert sentence in recalled(memory, word, 10_000).text
    assert world.line.memory.search(absent) == [] and not (world.vault / ".shiftline/search-2.db").exists()
    made = brief(world, title)
    assert made.sources == ["architecture/a.md"] and sentence in made.text
