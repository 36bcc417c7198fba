from shiftline.demo.server import call
from world import write

RULE = "Invoices are always sent by post, on paper.\n"
DRAFT = "We stopped using paper.\nInvoices are sent only by e-mail.\n"


def report(asked, other_quote=None):
    texts = {"rules/post.md": "Invoices are always sent by post", "drafts/mail.md": "Invoices are sent only by e-mail"}
    own = next(path for path in texts if f"<changed_note>\n{path}" in asked.goal)
    other = next(path for path in texts if path != own)
    found = {"subject": "how invoices go", "quote": texts[own], "other_path": other}
    return call("submit_contradictions", contradictions=[{**found, "other_quote": other_quote or texts[other]}])


def hire(world, script):
    small = {"name": "openai/little", "api_base": world.address, "price": {"input": 1, "output": 1}}
    world.configure(memory={"librarian": True}, models={"small": small})
    world.model.librarian = script
    write(world.vault, {"rules/post.md": RULE, "drafts/mail.md": DRAFT, "law/zoo.md": "Zebras graze."})


def brief(world):
    return world.line.memory.brief("planner", world.line.ticket("T-1")).text


def test_it_is_off_until_the_operator_turns_it_on(world):
    write(world.vault, {"rules/post.md": RULE, "drafts/mail.md": DRAFT})
    world.line.tick()
    assert world.model.asked == []


def test_it_reads_changed_notes_on_the_small_model_and_only_the_operator_settles(world):
    hire(world, report)
    world.line.add("Send invoices", lane="backlog")
    for _ in range(2):
        world.line.tick()
    assert [asked.body["model"] for asked in world.model.asked] == ["little"] * 2
    assert world.line.status().calls == 2
    (request,) = world.line.inbox()
    assert request.asks.by == "librarian" and "only by e-mail" in world.view("show", request.id)
    assert "e-mail" in brief(world)
    world.approve(request.id)
    assert "e-mail" not in brief(world) and "by post" in brief(world)

    world.model.librarian = [call("submit_contradictions", contradictions=[])]
    write(world.vault, {"rules/tax.md": "Invoices show the tax apart."})
    world.line.tick()
    (asked,) = world.model.asked[2:]
    assert "<changed_note>\nrules/tax.md" in asked.goal and "e-mail" not in asked.goal


def test_a_quote_that_is_not_in_the_note_reaches_nobody_and_is_paid_for_a_few_times_only(world):
    hire(world, lambda asked: report(asked, "Invoices are sent by pigeon"))
    for _ in range(2):
        world.line.tick()
    assert world.line.inbox() == [] and len(world.model.asked) == 6
    assert "does not hold these words" in world.model.asked[-1].last


def test_its_request_goes_when_a_quote_does_and_it_keeps_to_the_budget_and_the_pause(world):
    hire(world, report)
    world.line.pause()
    world.line.tick()
    world.line.resume()
    world.configure(budget={"day_usd": 0})
    world.line.tick()
    assert world.model.asked == []
    world.configure(budget={"day_usd": 1})
    world.line.tick()
    assert len(world.line.inbox()) == 1
    (world.vault / "drafts/mail.md").unlink()
    world.line.tick()
    assert world.line.inbox() == []


def test_it_stops_reading_while_the_inbox_is_full_of_contradictions(world, monkeypatch):
    monkeypatch.setattr("shiftline.watchers.librarian.MOST_OPEN", 1)
    hire(world, report)
    world.line.tick()
    (request,) = world.line.inbox()
    assert len(world.model.asked) == 1
    world.reject(request.id, "Both hold.")
    world.line.tick()
    assert len(world.model.asked) == 2
