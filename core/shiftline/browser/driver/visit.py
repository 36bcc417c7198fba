"""One load of a page: taking its steps, and noting what it shows."""

import asyncio
import json
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from . import scripts
from .addresses import is_outside, place

Json = dict[str, Any]

_TALLEST = 6000
_QUIET_SECONDS, _MOCKED_SECONDS, _LONGEST_REQUEST_SECONDS = 0.08, 0.5, 15
# The page's clock stands still, and moves by this much whenever the network is quiet.
_TICK_MILLISECONDS = 500
_TICKS_PER_LOAD, _FURTHER_TICKS, _TICKS_PER_STEP, _TICKS_TO_WAIT = 3, 10, 2, 20
_LOADING_SECONDS = 15
_PASSWORD = "input[type=password]"
_LOGIN_PATH = re.compile(r"(?i)(^|[/#])(log|sign)[-_]?in(\.\w+)?$")
_CLICKABLE = ("button", "link", "tab", "menuitem", "checkbox", "radio", "option")
_FIELDS = "input:not([type=submit], [type=button]), textarea, select"
_TARGETS = {
    "fill": ("fields", _FIELDS),
    "click": ("buttons and links", "button, [type=submit], [role=button], a[href]"),
}
_MOST_OFFERED = 12


class StepFailed(Exception):
    pass


class LoggedOut(StepFailed):
    pass


class Visit:
    """One load of a page, in a browser context of its own."""

    def __init__(self, page: Any, plan: Json) -> None:
        self.page = page
        self.plan = plan
        # What a later load needs to begin as this one was after its login.
        self.session: Json | None = None
        self.seen: Json = {"errors": [], "offline": {}, "marks": [], "reached": [], "observed": [], "actions": 0}
        self._pending: set[Any] = set()
        self._last_activity = 0.0
        self._asked = ""
        # The status of the document on screen, which a step may have replaced since `open`.
        self._shown_status = 0
        # The password field that was last filled, and the cookies and storage as they were then.
        self._password: tuple[Any, Json] | None = None
        # The source and target addresses of the forms that were sent since the password was filled.
        self._form_places: set[str] = set()
        page.on("pageerror", lambda error: self.note(f"page error: {error.stack or error.message}"))
        page.on("crash", lambda _: self.note("page error: the page crashed the browser"))
        page.on("console", self._on_console)
        page.on("request", self._on_request)
        page.on("response", self._on_response)
        page.on("requestfinished", self._on_finished)
        page.on("requestfailed", self._on_failure)
        page.on("dialog", lambda dialog: dialog.accept())

    def note(self, error: str) -> None:
        self.seen["errors"] = [*self.seen["errors"][:99], error[:2000]]

    async def carry_out(self, wanted: Json, picture: Path) -> None:
        from playwright.async_api import Error

        if not wanted.get("resumes"):
            await self.open(wanted["path"])
        # A page's own steps may be about the login, but one that ends on `open` must show the page that it names.
        ends_on_open = not wanted["steps"] or wanted["steps"][-1]["action"] == "open"
        arrival = [{"action": "arrive", "target": "", "text": "open"}] if ends_on_open else []
        for step in [*wanted["steps"], *arrival]:
            try:
                await self._take(step)
                self.seen["actions"] += step["action"] not in ("expect", "expect no", "arrive")
                if not step["text"].startswith("log in,"):
                    self.seen["marks"] += await self.marks()
            except (StepFailed, Error) as error:
                self.seen["failed_step"] = f"{step['text']}: {first_line(error)}"
                self.seen["is_logged_out"] = isinstance(error, LoggedOut) or step["text"].startswith("log in")
                break
        await self._await_content()
        if "follow" in wanted:
            return
        self.seen["marks"] += await self.marks()
        await self.page.evaluate(scripts.HIDE, self.plan["hide"])
        self.seen["loading"] = await self.page.evaluate(scripts.IS_LOADING)
        if not wanted["hides"]:
            await self.page.evaluate(scripts.SHOW_AGAIN)
        self.seen["tree"] = await self.tree()
        self.seen["height"] = await self.page.evaluate("document.documentElement.scrollHeight")
        picture.write_bytes(await self.screenshot())
        with suppress(Error):
            self.seen["obscured"] = await self.page.evaluate(scripts.OBSCURED)

    async def screenshot(self) -> bytes:
        area = {"x": 0, "y": 0, "width": _TALLEST, "height": _TALLEST}
        return bytes(await self.page.screenshot(full_page=True, clip=area, animations="disabled"))

    async def marks(self) -> list[int]:
        from playwright.async_api import Error

        # A server's error page may quote a template.
        if self._shown_status < 500:
            with suppress(Error):
                finders = (scripts.MARKS, scripts.STYLE_MARKS)
                return list({mark for one in finders for mark in await self.page.evaluate(one, self.plan["mark"])})
        return []

    async def open(self, path: str) -> None:
        self._asked = self.plan["url"] + path
        response = await self.page.goto(self._asked)
        self.seen["status"] = response.status if response else 200
        self._last_activity = time.monotonic()
        await self._tick(_TICKS_PER_LOAD)
        # A page may still be loading its data, each piece after a timer.
        content = await self.content()
        for _ in range(_FURTHER_TICKS):
            await self._settle(1)
            content, earlier = await self.content(), content
            if content == earlier and not self._pending:
                break

    async def _await_content(self) -> None:
        """Wait until the page stops showing that it is loading. A quiet network is not proof of that."""
        deadline = time.monotonic() + min(_LOADING_SECONDS, self.plan["seconds"] / 3)
        has_waited = False
        while time.monotonic() < deadline and not self._has_crashed:
            await self.page.evaluate(scripts.HIDE, self.plan["hide"])
            if not await self.page.evaluate(scripts.IS_LOADING):
                return await self._settle(_TICKS_PER_STEP) if has_waited else None
            has_waited = True
            await asyncio.sleep(_TICK_MILLISECONDS / 1000)
            await self._settle(1)
        return None

    @property
    def _has_crashed(self) -> bool:
        return any(error.startswith("page error") for error in self.seen["errors"])

    async def tree(self) -> str:
        return str(await self.page.locator(":root").aria_snapshot())

    async def content(self) -> str:
        from playwright.async_api import Error

        try:
            return str(await self.page.evaluate(scripts.CONTENT))
        except Error:
            # The page is just leaving for another, which the tree waits for.
            return await self.tree()

    async def _take(self, step: Json) -> None:
        from playwright.async_api import Error

        action, target = step["action"], step["target"]
        if action == "open":
            return await self.open(target)
        if action == "post":
            return await self._post(target, step["value"])
        if action == "arrive":
            return await self._refuse_login_page()
        if action == "return":
            await self._refuse_failed_login()
            # The page was first opened without the login.
            refusals = tuple(f"{self.plan['url']}{target} answered {status}" for status in (401, 403))
            self.seen["errors"] = [error for error in self.seen["errors"] if not error.endswith(refusals)]
            is_clean, offline, landing = not self.seen["errors"], dict(self.seen["offline"]), self.page.url
            await self.open(target)
            await self._refuse_login_page()
            if is_clean and step.get("keeps_session"):
                with suppress(Error):
                    addresses = list(dict.fromkeys([self.page.url, landing]))
                    self.session = {"stored": await self._stored(), "offline": offline, "addresses": addresses}
            return self._observe(f"log in: it worked, and {target} opened")
        if action == "press":
            await self.page.keyboard.press(target)
        else:
            element = await self._await_element(action, target)
            if action == "expect":
                self._observe(f"{step['text']}: matched {await self._described(element)}")
            elif action == "click":
                await element.click(timeout=5000)
            elif action == "fill" and await element.evaluate("element => element.tagName") == "SELECT":
                await element.select_option(step["value"], timeout=5000)
            elif action == "fill":
                if await element.get_attribute("type") == "password":
                    self._password, self._form_places = (element, await self._stored()), set()
                await element.fill(step["value"], timeout=5000)
        if not action.startswith("expect"):
            self._last_activity = time.monotonic()
            await self._settle(_TICKS_PER_STEP)
        return None

    async def _post(self, path: str, body: str) -> None:
        """Send JSON or a form's fields, with the page's cookies. It keeps those that the answer sets."""
        kind = "application/json" if body.startswith(("{", "[")) else "application/x-www-form-urlencoded"
        answer = await self.page.request.post(
            self.plan["url"] + path, data=body.encode(), headers={"Content-Type": kind}, max_redirects=0
        )
        if answer.status >= 400:
            text = " ".join((await answer.body())[:200].decode(errors="replace").split())
            raise StepFailed(f"it answered {answer.status}: {text}")

    def _observe(self, text: str) -> None:
        self.seen["observed"].append(text[:200])

    async def _described(self, element: Any) -> str:
        from playwright.async_api import Error

        with suppress(Error):
            return " ".join((await element.evaluate(scripts.DESCRIBE, timeout=1000)).split())
        return "an element that has since gone"

    async def _refuse_failed_login(self) -> None:
        """A login that worked has left its form, or has stored something in the browser without sending the form.

        Rails, Laravel and Flask renew their cookie when they show the form again, so a cookie alone shows nothing.
        """
        field, stored = self._password or (None, None)
        if not (field and await field.count()):
            return
        is_shown_again = place(self.page.url) in self._form_places and await field.is_visible()
        if is_shown_again or await self._stored() == stored:
            raise LoggedOut("the login form is still there. Check the user and the password in browser.login")

    async def _refuse_login_page(self) -> None:
        asked, shown = (place(url) for url in (self._asked, self.page.url))
        named = [place(self.plan["url"] + path) for path in self.plan["login_paths"]]
        # A login that starts at the home page only says where the link to it is.
        is_login = (shown in named and shown != place(self.plan["url"])) or _LOGIN_PATH.search(shown)
        if shown != asked and (is_login or await self.page.locator(_PASSWORD).filter(visible=True).count() == 1):
            raise LoggedOut(f"it redirects to the login at {shown or '/'}")

    async def _stored(self) -> Json:
        session = await self.page.evaluate("JSON.stringify(sessionStorage)")
        return {**await self.page.context.storage_state(indexed_db=True), "session": session}

    async def _await_element(self, action: str, target: str) -> Any:
        for _ in range(_TICKS_TO_WAIT):
            found = await self._first_match(action, target)
            if (found is None) == (action == "expect no"):
                return found
            await self._settle(1)
        raise StepFailed(
            "it is on the page" if action == "expect no" else f"it is not on the page{await self._offer(action)}"
        )

    async def _first_match(self, action: str, target: str) -> Any:
        """Playwright calls an element visible even if it was moved off the page, which `expect` must not accept."""
        for locator in self._locators(action, target):
            for number, is_on_page in enumerate(await locator.evaluate_all(scripts.ARE_ON_THE_PAGE)):
                if is_on_page or action != "expect":
                    return locator.nth(number)
        return None

    async def _offer(self, action: str) -> str:
        """The end of a message, which lists what this action could be taken on."""
        if action not in _TARGETS:
            return ""
        kind, selector = _TARGETS[action]
        found = (" ".join(str(name or "").split())[:60] for name in await self.page.evaluate(scripts.NAMES, selector))
        names = [f'"{name}"' for name in dict.fromkeys(found) if name]
        listed = ", ".join(names[:_MOST_OFFERED]) + (", …" if names[_MOST_OFFERED:] else "")
        return f". Its {kind} are {listed}" if names else f", which has no {kind}"

    def _locators(self, action: str, target: str) -> list[Any]:
        """The locators for `target`, with exact matches first."""
        page = self.page
        locators = [page.locator(target)] if target.startswith("css=") else []
        for exact in () if locators else (True, False):
            if action == "fill":
                locators += [page.get_by_label(target, exact=exact), page.get_by_placeholder(target, exact=exact)]
                if exact:
                    name = json.dumps(target, ensure_ascii=False)
                    locators.append(page.locator(f":is({_FIELDS}):is([name={name}], [id={name}])"))
            else:
                roles = _CLICKABLE if action == "click" else ("button", "img")
                locators += [page.get_by_role(role, name=target, exact=exact) for role in roles]
                locators.append(page.get_by_text(target, exact=exact))
        return [locator.filter(visible=True) for locator in locators]

    async def _settle(self, ticks: int) -> None:
        """As `_tick`, and then give whatever the last tick has set going the time to send a request."""
        await self._tick(ticks)
        await asyncio.sleep(_QUIET_SECONDS)
        await self._await_quiet()

    async def _tick(self, ticks: int) -> None:
        from playwright.async_api import Error

        for _ in range(ticks):
            await self._await_quiet()
            try:
                await self.page.clock.run_for(_TICK_MILLISECONDS)
            except Error as error:
                # An error in a timer's function is raised here, and not in the page.
                self.note(f"page error: {error.message.removeprefix('Clock.run_for: ')}")
            with suppress(Error, TimeoutError):
                await asyncio.wait_for(self.page.evaluate(scripts.IDLE), _QUIET_SECONDS)
        await self._await_quiet()

    async def _await_quiet(self) -> None:
        """Wait until no request is pending. A request that stays open, as in long polling, is waited for only once."""
        began = time.monotonic()
        while self._pending or time.monotonic() < self._last_activity + _QUIET_SECONDS:
            if time.monotonic() > began + _LONGEST_REQUEST_SECONDS:
                break
            # A service worker that mocks a server may answer only once the page's clock has moved.
            only_data = all(request.resource_type in ("xhr", "fetch") for request in self._pending)
            if self.page.context.service_workers and only_data and time.monotonic() > began + _MOCKED_SECONDS:
                return
            await asyncio.sleep(0.01)
        self._pending.clear()

    def _on_request(self, request: Any) -> None:
        # Turbo and Inertia send a form from a script, and get a page in answer.
        wants_page = request.resource_type == "document" or "text/html" in request.headers.get("accept", "")
        if request.method == "POST" and wants_page:
            self._form_places |= {place(self.page.url), place(request.url)}
        if request.resource_type not in ("eventsource", "media"):
            self._pending.add(request)

    def _on_finished(self, request: Any) -> None:
        if request in self._pending:
            self._pending.remove(request)
            self._last_activity = time.monotonic()

    def _on_console(self, message: Any) -> None:
        # A failed request is reported with its address, by the other listeners.
        if message.type != "error" or message.text.startswith("Failed to load resource"):
            return
        address = message.text.split("'")[1] if message.text.startswith("WebSocket connection to '") else ""
        if is_outside(address):
            self.seen["offline"][urlsplit(address).hostname] = "websocket"
        else:
            self.note(f"console error: {message.text}")

    def _on_response(self, response: Any) -> None:
        if response.request.resource_type == "document" and not response.frame.parent_frame:
            self._shown_status = response.status
        if response.status >= 400 and urlsplit(response.url).path != "/favicon.ico":
            self.note(f"failed request: {response.request.method} {response.url} answered {response.status}")

    def _on_failure(self, request: Any) -> None:
        self._on_finished(request)
        if is_outside(request.url):
            self.seen["offline"][request.url.partition("?")[0][:200]] = request.resource_type
        elif request.failure != "net::ERR_ABORTED":
            self.note(f"failed request: {request.method} {request.url}: {request.failure}")


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
