"""The control room under Textual's pilot."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual import events

from shiftline_tui.room.app import Room

HOSTILE = "[/ [[N]] \x1b[2J \u202e"


class Seat:
    def __init__(self, pilot):
        self.press = pilot.press
        self.pause = pilot.pause
        self.room = pilot.app

    async def type(self, text):
        await self.press(*text, "enter")

    async def paste(self, text):
        self.room.post_message(events.Paste(text))
        await self.pause()

    def screen(self):
        return "\n".join(strip.text for strip in self.room.screen._compositor.render_strips())

    async def sees(self, condition):
        deadline = time.monotonic() + 30
        while not (condition in self.screen() if isinstance(condition, str) else condition()):
            assert time.monotonic() < deadline, f"{condition} never came:\n{self.screen()}"
            await asyncio.sleep(0.05)


@asynccontextmanager
async def seated(world, size=(80, 24), products=None, **options):
    room = Room(products or world.line, **options)
    async with room.run_test(size=size, notifications=True) as pilot:
        seat = Seat(pilot)
        await seat.sees(lambda: room.snapshot.board)
        yield seat
    assert room.crash is None
