"""Calls every documented method, and reads every field and property of what comes back."""

import threading
import time
from pathlib import Path

from shapes import Shapes
from stage import git, makes, replace_in, unpack, until, write

from shiftline.config import Config, ConfigError, Rule
from shiftline.desk import Desk, Reading
from shiftline.errors import ShiftlineError
from shiftline.journal.events import Merged, TicketMoved
from shiftline.journal.views import Request
from shiftline.library import Found, Library
from shiftline.line import AlreadyRunning, Line
from shiftline.status import Status

vault, model = unpack()
saw = Shapes("python", keys_are_fields=False)


def refused(error, method, **arguments):
    try:
        method(**arguments)
    except error as raised:
        assert str(raised)
    else:
        raise AssertionError(f"{method.__name__} raised no {error.__name__}")


def waiting(ticket):
    return next(request for request in line.inbox() if request.ticket == ticket)


# Opening
Line(root=vault).close()
Line.find(given=vault).close()
line = Line.find()
assert isinstance(saw("config", line.config()), Config)
assert isinstance(line.memory, Library) and isinstance(line.merges, Desk)
refused(ShiftlineError, line.card, name="T-99")

# Tickets and requests, as they were stored
lanes = {card.id: card.lane for card in saw("tickets", line.tickets())}
assert lanes == {"T-1": "done", "T-2": "review", "T-3": "review", "T-4": "blocked", "T-5": "building"}
assert saw("card", line.card(name="T-1")).decision == "D-2"
assert saw("ticket", line.ticket(name="T-1")).criteria[0].text == "It is there"
assert "T-2" in saw("why", line.why(names=["T-2"], board=None)) and "T-5" in line.why()
inbox = saw("inbox", line.inbox())
request = saw("request", line.request(name=waiting("T-2").id))
assert isinstance(request, Request) and request.asks.kind == "merge"
assert saw("requests", line.requests(ticket="T-1"))[-1].verdict == "approved"
assert "+made" in saw("diff", line.diff(request=request))
saw("freed_by", line.freed_by(requests=inbox, board=None))

# One run
assert saw("post", line.post(name="T-5", text="Keep it short.")).agent == "developer"
(run,) = saw("runs", line.runs(last=1, ticket="T-5"))
assert [message["role"] for message in saw("transcript", line.transcript(run=run.id))].count("assistant") == 2
assert saw("run_record", line.run_record(run=run.id)).turns == 2
assert len(saw("context", line.context(run=run.id)).turns) == 2
assert saw("stop_run", line.stop_run(name=run.id)).id == run.id and line.card("T-5").lane == "backlog"
assert saw("retry", line.retry(name="T-5")) and line.card("T-5").lane == "ready"
assert saw("move", line.move(name="T-5", lane="dropped")).lane == "dropped"

# Memory
memory = line.memory
assert all(isinstance(found, Found) for found in saw("search", memory.search(text="halves", limit=5)))
assert saw("note", memory.note(name="D-2")).source.title == "Halves round up"
assert saw("facts", memory.facts())[0].source.id == "F-1"
fact = saw("propose", memory.propose(subject="db.version", value="15", note="The README says so.", by="a script"))
assert saw("retract", memory.retract(name=fact.id, why="It is 16.")).fact.state == "retracted"
saw("retract", memory.retract("F-1"))
assert saw("contradictions", memory.contradictions())[0].winner.value == "accepted"
assert [branch.decision.id for branch in saw("decisions", memory.decisions())] == ["D-1", "D-2"]
assert "decisions/D-2.md" in saw("brief", memory.brief(agent="planner", ticket=line.ticket("T-1"))).sources
assert len(saw("skills", memory.skills())) == 2
saw("adopt", memory.adopt(skill="tidy"))
assert (vault / "skills/tidy/SKILL.md").is_file()
assert saw("restore", memory.restore(name="rules/old.md")) == "rules/old.md"
steps = []
(account,) = saw("import_", memory.import_(path=Path("incoming"), progress=lambda done, total: steps.append(total)))
assert steps and (vault / account.target).is_file()

# A change: comments, rework and a merge
merges = line.merges
assert saw("comment", merges.comment(name=request.id, path="two.txt", line=1, text="Say more."))[0].line == 1
assert saw("comments", merges.comments(request=request))[0].text == "Say more."
saw("reading", merges.reading(request=request))
saw("reject", line.reject(name=request.id, why="Make it better."))
model.developer, heard = makes("two", "better"), []
assert saw("tick", line.tick(report=heard.append, take_over=False)) is True
saw("tick's report", heard)
reading = saw("reading", merges.reading(waiting("T-2")))
assert isinstance(reading, Reading) and reading.since.id == request.id and "+better" in reading.interdiff
assert saw("take", merges.take(ticket="T-3", into=Path("product").resolve())) == Path("product").resolve()

# An engine in this process carries out decisions
on_duty = threading.Event()
options = {"report": heard.append, "take_over": False, "started": on_duty.set}
engine = threading.Thread(target=line.run, kwargs=options, daemon=True)
engine.start()
assert on_duty.wait(120) and saw("status", line.status()).on_duty
refused(AlreadyRunning, line.start)
saw("approve", line.approve(name=waiting("T-2").id))
assert git("product", "show", "main:two.txt") == "better\n"
line.pause()
assert line.status().engine == "paused"
saw("answer", line.answer(name=waiting("T-4").id, text="Blue."))
line.move("T-4", "backlog")
line.resume()
assert saw("actions_under_way", line.actions_under_way()) == []
saw("revert", line.revert(ticket="T-2", why="Not yet."))
assert "two.txt" not in git("product", "ls-tree", "main")
assert saw("stop", line.stop()) is True
engine.join(120)

# Decisions with no engine
prune = saw("ask_to_prune", merges.ask_to_prune(tickets=["T-1"]))
revert = saw("ask_to_revert", merges.ask_to_revert(ticket="T-1"))
assert saw("decide", line.decide(name=revert, verdict="rejected", text="Keep it.")).verdict == "rejected"
saw("decide_all", line.decide_all(names=[prune], verdict="approved", text=""))
assert all(isinstance(each, Request) for each in line.decided())
line.settle()
saw("outcome", line.outcome(name=prune, stop=threading.Event()))
assert line.decided() == [] and "shiftline/T-1" not in git("product", "branch")
assert saw("policy", merges.policy())[0].rule.name == "texts"
saw("policy", merges.policy(trial=Rule(name="trial", paths=["**"], max_lines=50, labels=[], enabled=True)))
refused(ShiftlineError, merges.resume_rule, name="texts")

# New tickets
card = line.add(title="Later", lane="backlog", body="Text.", after=["T-3"], decision="D-1", priority="low", source="a")
assert saw("add", card).after == ("T-3",)
assert saw("prioritise", line.prioritise(name=card.id, priority="high")).priority == "high"
write(vault, {"tickets/copy.md": (vault / card.path).read_text()})
assert list(saw("renumber", line.renumber())) == ["tickets/copy.md"]

# Looking
assert isinstance(saw("status", line.status()), Status)
assert len(saw("bus", line.bus(ticket="T-1", last=1, agent=None))) == 1
saw("bus", line.bus())
assert len(line.log(ticket="T-1", last=2)) == 2
events = [entry.event for entry in saw("log", line.log())]
assert [event.ticket for event in events if isinstance(event, Merged)][:2] == ["T-1", "T-2"]
assert any(isinstance(event, TicketMoved) and event.target == "dropped" for event in events)
assert saw("spend", line.spend(ticket="T-5")).calls == 2
saw("report", line.report())
saw("report", line.report(since="2d", until="today", by="day"))
saw("digest", line.digest(since=0))
assert saw("visit", line.visit()) < saw("last_visit", line.last_visit()) < time.time() + 5
replace_in(vault / "shiftline.toml", "readable = []", 'readable = ["/usr/share"]')
assert saw("status", line.status()).boundary_changes
line.acknowledge(changes=line.status().boundary_changes)
assert not line.status().boundary_changes
stop, changed = threading.Event(), []
threading.Thread(target=lambda: changed.extend(stop.set() for _ in line.changes(stop=stop)), daemon=True).start()
until(lambda: line.post("T-4", "Anything new?") or changed)

# The machine
assert any(each.state == "ok" for each in saw("doctor", list(line.doctor(unattended=False, notify=False))))
assert saw("sandbox", line.sandbox()) == "bubblewrap"
assert '"-m" "shiftline" "run"' in saw("service", line.service(kind="systemd")).text
line.start(until_exit=True, take_over=False)
assert line.status().on_duty and line.stop()
line.backup(file=Path("saved.tar.gz"))
copy = Line.from_backup(file=Path("saved.tar.gz"), vault=Path("copy"))
assert copy.status().engine == "paused" and copy.tickets() == line.tickets()
write("copy", {"shiftline.toml": "nonsense = 1"})
refused(ConfigError, copy.config)
copy.close()
line.close()
saw.compare()
