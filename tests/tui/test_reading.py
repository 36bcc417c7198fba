"""Reading a change in the room."""

import asyncio
import re

import httpx

from seat import seated
from shiftline.demo.server import Said
from shiftline_tui.render.highlighting import changed_spans
from shiftline_tui.render.wrapping import breaks
from shiftline_tui.room.keys import rebind
from shiftline_tui.room.page_server import serve_page
from starts import starts_with
from world import SUBMIT, WRITE, commit, put, run, until


def build_a_large_change(world):
    commit(world.product, {"a.py": "total = price * 2\n"})
    files = {f"{name}.py": "".join(f"{name}_{number} = {number}\n" for number in range(60)) for name in "bc"}
    files["a.py"] = "total = price * count\n"
    world.build(Said([call for item in files.items() for call in put(*item).calls]), SUBMIT)


@starts_with(build_a_large_change)
async def test_a_large_change_is_read_by_file_searched_and_approved_with_a_follow_up(world):
    async with seated(world) as seat:
        await seat.press("d")
        await seat.sees("a.py (1 of 3)")
        assert "+total = price * count" in seat.screen() and "Checks" not in seat.screen()
        await seat.press("space", "ctrl+d", "ctrl+d")
        await seat.sees(lambda: "b.py (2 of 3)" in seat.screen() and "b.py (new)" not in seat.screen())
        await seat.press("f")
        await seat.sees("✓    +1   -1 a.py")
        await seat.press("escape", "/")
        await seat.type("_41 =")
        await seat.sees("/_41 =: 1 of 2")
        await seat.press("n", "L", "j", "j", "c", *"Why", "ctrl+j", *"these?", "enter")
        await seat.sees("> these?")
        await seat.press("A", *"Name them", "ctrl+g")
        await seat.sees("It also adds the ticket: Name them")
        await seat.press("y")
        await seat.sees(lambda: world.lane() == "done")
    follow_up = world.line.ticket("T-2")
    assert follow_up.card.after == ("T-1",) and "c.py:44: Lines 42-44: Why these?" in follow_up.note.body


@starts_with(build_a_large_change)
async def test_a_wide_terminal_shows_both_sides_and_one_key_goes_round_request_ticket_and_transcript(world):
    async with seated(world, (160, 45)) as seat:
        await seat.press("d")
        await seat.sees(lambda: re.search(r"1 -total = price \* 2 +│ 1 \+total = price \* count", seat.screen()))
        await seat.press("|")
        await seat.sees(lambda: not re.search(r"price \* 2 +│ 1", seat.screen()))
        for text in ("tickets/T-1.md", "» submit_work", "R-1 merge T-1"):
            await seat.press(".")
            await seat.sees(text)


async def test_a_commands_output_is_shown_while_it_runs(world, model):
    world.keys(SOME_API_KEY="sk-0123456789abcdef")
    model.developer = [run("echo sk-0123456789ab''cdef $((6 * 7)) so far; sleep 60"), WRITE, SUBMIT]
    world.line.add("Make it", lane="ready")
    with world.running():
        async with seated(world) as seat:
            await seat.press("3")
            await seat.sees("[secret] 42 so far")
            assert "[secret] 42 so far" in await asyncio.to_thread(world.cli, "show", "T-1")
    assert list(world.line.vault.output.iterdir()) == []


async def test_over_ssh_the_page_is_served_behind_a_token_with_the_tunnels_command(world, monkeypatch):
    monkeypatch.setenv("SSH_CONNECTION", "127.0.0.2 5000 127.0.0.1 2222")
    world.build()
    async with seated(world) as seat:
        await seat.press("P")
        await seat.sees("ssh -L")
        address, port = re.search(r"http://127.0.0.1:(\d+)/[\w-]+", seat.screen()).group(0, 1)
        assert f"ssh -L {port}:127.0.0.1:{port} -N -p 2222" in seat.screen()
    assert "<h1>Make it</h1>" in httpx.get(address, trust_env=False).text
    assert httpx.get(address[:-1], trust_env=False).status_code == 404


def test_a_page_is_served_for_a_limited_time():
    def is_gone():
        try:
            return httpx.get(address, trust_env=False).text != "Hello"
        except httpx.TransportError:
            return True

    _, address = serve_page("Hello", seconds=0.3)
    until(is_gone, 20)


def test_only_the_changed_words_are_marked_and_code_is_wrapped_between_words():
    assert changed_spans("total = price * count", "total = price * 2") == [(16, 21)]
    assert changed_spans("import os", "total = price * 2") == []
    assert breaks("return scaled(first_value, second_value)", 20) == [0, 14, 27, 40]


def test_a_binding_of_the_operators_takes_its_key_from_a_newer_action():
    groups, problem = rebind({"approve": "A"})
    assert not problem and [key.name for key in groups["Inbox"] if key.key == "A"] == ["approve"]
