"""Giving each load a browser context of its own, which may begin with the session of an earlier login."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import scripts
from .links import follow_links
from .visit import Json, Visit, first_line

_SCREENS = {False: {"width": 1280, "height": 800}, True: {"width": 390, "height": 844}}
_REFUSALS = (302, 303, 307, 401, 403)
_WANTS_HTML = {"Accept": "text/html", "Accept-Language": "en-US"}


class Loader:
    """Loads pages of one start of the product."""

    def __init__(self, browser: Any, plan: Json) -> None:
        self._browser = browser
        self._plan = plan
        # By whether it is on a phone.
        self._sessions: dict[bool, Json] = {}

    async def load(self, wanted: Json, picture: Path) -> Json:
        seen = await self._load_logged_in(wanted, picture)
        # Vite answers 504 while it bundles a package that it has just discovered.
        if any(error.endswith("answered 504") for error in seen["errors"]):
            seen = await self._load_logged_in(wanted, picture)
        return seen

    async def _load_logged_in(self, wanted: Json, picture: Path) -> Json:
        """If its first `login_steps` log in, a kept session stands in for all of them but the return to the page."""
        steps, count = wanted["steps"], wanted["login_steps"]
        if not count:
            return await self._load(wanted, picture)
        steps = [*steps[: count - 1], {**steps[count - 1], "keeps_session": True}, *steps[count:]]
        if session := self._sessions.pop(wanted["phone"], None):
            seen = await self._load({**wanted, "steps": steps[count - 1 :], "resumes": True}, picture, session)
            if wanted["phone"] in self._sessions:
                return {**seen, "actions": seen["actions"] + count - 1, "offline": session["offline"] | seen["offline"]}
        return await self._load({**wanted, "steps": steps}, picture)

    async def _load(self, wanted: Json, picture: Path, session: Json | None = None) -> Json:
        from playwright.async_api import Error

        phone, seconds = wanted["phone"], self._plan["seconds"]
        context = await self._browser.new_context(
            viewport=_SCREENS[phone],
            is_mobile=phone,
            has_touch=phone,
            locale="en-US",
            timezone_id="UTC",
            ignore_https_errors=True,
            accept_downloads=False,
            storage_state=session and {name: session["stored"][name] for name in ("cookies", "origins")},
        )
        context.set_default_timeout(0)
        await context.add_init_script(scripts.SAME_RANDOM_NUMBERS)
        await context.clock.install(time=wanted["now"] - 60)
        await context.clock.pause_at(wanted["now"])
        visit = Visit(await context.new_page(), self._plan)
        try:
            await asyncio.wait_for(visit.carry_out(wanted, picture), seconds)
        except TimeoutError:
            visit.note(f"page error: it did not finish loading in {seconds:.0f} s")
        except Error as error:
            visit.note(f"page error: {first_line(error)}")
        if visit.session and await self._is_logged_in(context, session or visit.session):
            self._sessions[phone] = session or visit.session
        if "follow" in wanted:
            has_lapsed = session and phone not in self._sessions
            if "status" in visit.seen and not (has_lapsed or visit.seen.get("failed_step", "").startswith("log in")):
                with suppress(TimeoutError):
                    await asyncio.wait_for(follow_links(visit, **wanted["follow"]), seconds)
            visit.seen["errors"] = []
        await context.close()
        return visit.seen

    async def _is_logged_in(self, context: Any, session: Json) -> bool:
        """Whether the server is seen to honour the session: it gives it a page that it does not give to a stranger.

        A product may end a session at any time, and a page that anyone may see would not tell.
        """
        # What a page keeps for its own tab cannot be handed to another.
        if session["stored"]["session"] != "{}":
            return False
        if "guarded" not in session:
            async with await self._browser.new_context(ignore_https_errors=True) as stranger:
                refused = [one for one in session["addresses"] if await self._status(stranger, one) in _REFUSALS]
            session["guarded"] = refused[0] if refused else ""
        return await self._status(context, session["guarded"]) == 200

    async def _status(self, context: Any, address: str) -> int | None:
        from playwright.async_api import Error

        if address.startswith(f"{self._plan['url']}/"):
            with suppress(Error):
                limit = self._plan["seconds"] / 3 * 1000
                answer = await context.request.get(address, headers=_WANTS_HTML, max_redirects=0, timeout=limit)
                return int(answer.status)
        return None
