"""The stored vault whose developer speaks the Agent Client Protocol builds a ticket, and a rule merges it."""

from stage import git, unpack

from shiftline.line import Line

vault, model = unpack("outside-vault")
line = Line(vault)
line.tick()
assert line.card("T-1").lane == "done", (line.why(["T-1"]), line.inbox())
assert git("outside-product", "show", "main:outside.txt") == "made\n"
assert "outside.txt" in (vault / ".shiftline/hook.log").read_text()
assert [agent for agent, _, _ in model.asked] == ["reviewer"]

line.revert("T-1")
assert line.merges.resume_rule(name="texts") == "texts"
