"""Input past a limit, given to a process that has 600 MB and 20 seconds of processor time."""

import os
import subprocess

from shiftline.demo.server import call
from world import SHIFTLINE, SUBMIT, run, write

LAUGHS = "".join(f"  a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))


def capped(world, *args):
    command = ["prlimit", "--data=600000000", "--cpu=20", SHIFTLINE, *args]
    done = subprocess.run(command, cwd=world.vault, capture_output=True, text=True)
    assert done.returncode in (0, 1) and "Unexpected" not in done.stderr, done.stderr
    return done.stdout + done.stderr


def test_a_note_past_a_limit_is_named_and_hides_no_other(world):
    notes = {
        "12 aliases": f"claims:\n  a0: &a0 lol\n{LAUGHS}",
        "100 levels": f"claims:\n  {'- ' * 9000}x\n",
        "nested too deeply": f"after: {'[' * 9000}{']' * 9000}\n",
        "20,000 characters": "labels:\n" + "  - label\n" * 3000,
    }
    write(world.vault, {f"tickets/{n}.md": f"---\n{text}---\nText\n" for n, text in enumerate(notes.values())})
    write(world.vault, {"tickets/huge.md": "", "tickets/fine.md": "---\nx: [&a [b], *a]\n---\n# Fine\n"})
    os.truncate(world.vault / "tickets/huge.md", 5_000_000_000)
    listed = capped(world, "list")
    assert [cause for cause in [*notes, "1,000,000 bytes", "backlog   Fine"] if cause not in listed] == []
    assert "Fine" in capped(world, "search", "fine")


def test_too_many_tickets_are_refused(world):
    for folder in ("a", "b"):
        write(world.vault, {f"tickets/{folder}/first.md": "# One\n"})
        first = f"{world.vault}/tickets/{folder}/first.md"
        for number in range(50_000):
            os.link(first, f"{first}{number}.md")
    assert "over 100,000 notes" in capped(world, "list")


def test_a_change_that_is_too_large_goes_back_and_a_flood_of_output_is_clipped(world, model):
    too_long, too_heavy = run("seq 500001 >made; yes | head -c 700M"), run("rm made; truncate -s 201M made")
    model.developer = [too_long, SUBMIT, too_heavy, SUBMIT, call("ask", question="Now?")]
    world.line.add("Make it", lane="ready")
    capped(world, "tick")
    flood, lines, _, size = model.results()
    assert len(flood) < 17_000
    assert "too large to examine: over 500,000 lines" in lines and "too large to examine: over 200 MB" in size
