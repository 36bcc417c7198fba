"""Starts the product and opens its pages in Chromium. It runs inside the sandbox, and imports nothing of Shiftline.

It reads `plan.json` beside itself. It then answers each `ask-N.json` that appears there with `report-N.json` and one
picture per load, until it is ended.
"""

import asyncio
import itertools
import json
import os
import re
import shlex
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any
from urllib.parse import parse_qs, urlsplit

Json = dict[str, Any]

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_ARGUMENTS = (
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1, EXCLUDE ::1",
    "--no-proxy-server",
    "--disable-gpu",
    "--disable-lcd-text",
    "--disable-partial-raster",
)
# Chromium would draw its address bar's menus, and start a spare process, for every load. That doubles a load's cost.
_UNUSED_FEATURES = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess"
# Chromium reads only the last --disable-features, so ours must be joined to the one that Playwright passes.
_LAUNCHER = """#!/bin/sh
disabled=--disable-features=
for argument; do case $argument in --disable-features=*) disabled=$argument, ;; esac; done
exec {chromium} "$@" "$disabled"{features}
"""
_SCREENS = {False: {"width": 1280, "height": 800}, True: {"width": 390, "height": 844}}
_TALLEST = 6000
_QUIET_SECONDS, _MOCKED_SECONDS, _LONGEST_REQUEST_SECONDS = 0.08, 0.5, 15
# The page's clock stands still, and moves by this much whenever the network is quiet.
_TICK_MILLISECONDS = 500
_TICKS_PER_LOAD, _FURTHER_TICKS, _TICKS_PER_STEP, _TICKS_TO_WAIT = 3, 10, 2, 20
_LOADING_SECONDS = 15
_LOG_BYTES = 20_000
# Following such a link would end the session or remove data, or it leads to a file.
_NOT_FOLLOWED = re.compile(
    r"(?i)(log|sign)[-_]?(out|off)|delete|destroy|remove|\.(css|js|json|xml|pdf|zip|csv|png|jpe?g|gif|svg)($|\?)"
)
_DESCRIBE = "it => `<${it.localName}> ${(it.innerText || it.ariaLabel || it.alt || it.value || '').slice(0, 100)}`"
_LINKS = """() => [...document.querySelectorAll("a[href]:not([download], [data-method], [data-turbo-method])")]
  .map((link) => String(link.href))"""
# Markup that only waits in a script or a <template> has not been rendered.
_MARKS = """(mark) => {
  const copy = document.implementation.createHTMLDocument().importNode(document.documentElement, true);
  copy.querySelectorAll("script, template").forEach((element) => (element.innerHTML = ""));
  return [...copy.outerHTML.matchAll(new RegExp(mark + "([0-9]{1,9})", "g"))].map((found) => Number(found[1]));
}"""
_PASSWORD = "input[type=password]"
_LOGIN_PATH = re.compile(r"(?i)(^|[/#])(log|sign)[-_]?in(\.\w+)?$")
_CLICKABLE = ("button", "link", "tab", "menuitem", "checkbox", "radio", "option")
_SAME_RANDOM_NUMBERS = """{
  let state = 1;
  Math.random = () => (state = (state * 48271) % 2147483647) / 2147483647;
  crypto.getRandomValues = (array) => {
    const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
    bytes.forEach((_, index) => (bytes[index] = Math.random() * 256));
    return array;
  };
  crypto.randomUUID = () =>
    "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, () => Math.floor(Math.random() * 16).toString(16));
}"""
_HIDE = """(selectors) => selectors.forEach((selector) => document.querySelectorAll(selector).forEach(
  (element) => element.style.setProperty("display", "none", "important")))"""
# A page is not ready while it is blank, shows nothing but an animation, or says that it is busy.
_IS_LOADING = """() => {
  const text = (document.body?.innerText ?? "").trim();
  const shows = (selector) => [...document.querySelectorAll(selector)].some((element) => element.checkVisibility());
  const spins = document.getAnimations().some((one) => one.effect.getTiming().iterations === Infinity);
  return /^\\s*(loading|please wait)[\\s.…]*$/im.test(text)
    || shows("[aria-busy=true], [role=progressbar]:not([aria-valuenow]), progress:not([value])")
    || (!text && (spins || !shows("img, svg, canvas, video, iframe, input, textarea, embed, object")));
}"""


class StepFailed(Exception):
    pass


class LoggedOut(StepFailed):
    pass


class Visit:
    """One load of a page, in a browser context of its own."""

    def __init__(self, page: Any, plan: Json) -> None:
        self.page = page
        self.plan = plan
        self.seen: Json = {"errors": [], "offline": {}, "marks": [], "reached": [], "observed": []}
        self._pending: set[Any] = set()
        self._asked = ""
        # The password field that was last filled, and the cookies and storage as they were then.
        self._password: tuple[Any, Json] | None = None
        # The source and target addresses of the forms that were sent since the password was filled.
        self._form_places: set[str] = set()
        page.on("pageerror", lambda error: self.note(f"page error: {error.stack or error.message}"))
        page.on("crash", lambda _: self.note("page error: the page crashed the browser"))
        page.on("console", self._on_console)
        page.on("request", self._on_request)
        page.on("response", self._on_response)
        page.on("requestfinished", self._pending.discard)
        page.on("requestfailed", self._on_failure)
        page.on("dialog", lambda dialog: dialog.accept())

    def note(self, error: str) -> None:
        self.seen["errors"] = [*self.seen["errors"][:99], error[:2000]]

    async def carry_out(self, wanted: Json, picture: Path) -> None:
        from playwright.async_api import Error

        await self._open(wanted["path"])
        # A page's own steps may be about the login, but one that ends on `open` must show the page that it names.
        ends_on_open = not wanted["steps"] or wanted["steps"][-1]["action"] == "open"
        arrival = [{"action": "arrive", "target": "", "text": "open"}] if ends_on_open else []
        for step in [*wanted["steps"], *arrival]:
            try:
                await self._take(step)
                if not step["text"].startswith("log in,"):
                    self.seen["marks"] += await self._marks()
            except (StepFailed, Error) as error:
                self.seen["failed_step"] = f"{step['text']}: {str(error).splitlines()[0]}"
                self.seen["is_logged_out"] = isinstance(error, LoggedOut) or step["text"].startswith("log in")
                break
        await self._await_content()
        self.seen["marks"] += await self._marks()
        await self.page.evaluate(_HIDE, self.plan["hide"])
        self.seen["loading"] = await self.page.evaluate(_IS_LOADING)
        self.seen["tree"] = await self._tree()
        self.seen["height"] = await self.page.evaluate("document.documentElement.scrollHeight")
        area = {"x": 0, "y": 0, "width": _TALLEST, "height": _TALLEST}
        await self.page.screenshot(path=picture, full_page=True, clip=area, animations="disabled")

    async def follow_links(self, paths: list[str], most: int) -> None:
        """Open `paths` and the product's own links, nearest first, and note the marks on each page."""
        from playwright.async_api import Error

        root = self.plan["url"]
        waiting = [self.page.url, *(root + path for path in paths)]
        tried: set[tuple[str, ...]] = set()
        while waiting and len(tried) < most:
            address = waiting.pop(0)
            path = address.removeprefix(root)
            if not address.startswith(f"{root}/") or _shape(address) in tried or _NOT_FOLLOWED.search(path):
                continue
            tried.add(_shape(address))
            with suppress(Error):
                await self._open(path)
                if self.page.url.startswith(f"{root}/"):
                    reached = {"path": self.page.url.removeprefix(root), "status": self.seen["status"]}
                    self.seen["reached"].append({**reached, "marks": await self._marks()})
                    # A list's filters and pages are many, and seldom render anything new.
                    waiting = sorted([*waiting, *await self.page.evaluate(_LINKS)], key=lambda link: "?" in link)

    async def _marks(self) -> list[int]:
        from playwright.async_api import Error

        # A server's error page may quote a template.
        if self.seen["status"] < 500:
            with suppress(Error):
                return list(set(await self.page.evaluate(_MARKS, self.plan["mark"])))
        return []

    async def _open(self, path: str) -> None:
        self._asked = self.plan["url"] + path
        response = await self.page.goto(self._asked)
        self.seen["status"] = response.status if response else 200
        await self._settle(_TICKS_PER_LOAD)
        # A page may still be loading its data, each piece after a timer.
        tree = await self._tree()
        for _ in range(_FURTHER_TICKS):
            await self._settle(1)
            tree, earlier = await self._tree(), tree
            if tree == earlier and not self._pending:
                break

    async def _await_content(self) -> None:
        """Wait until the page stops showing that it is loading. A quiet network is not proof of that."""
        deadline = time.monotonic() + min(_LOADING_SECONDS, self.plan["seconds"] / 3)
        has_waited = False
        while time.monotonic() < deadline and not self._has_crashed:
            await self.page.evaluate(_HIDE, self.plan["hide"])
            if not await self.page.evaluate(_IS_LOADING):
                return await self._settle(_TICKS_PER_STEP) if has_waited else None
            has_waited = True
            await asyncio.sleep(_TICK_MILLISECONDS / 1000)
            await self._settle(1)
        return None

    @property
    def _has_crashed(self) -> bool:
        return any(error.startswith("page error") for error in self.seen["errors"])

    async def _tree(self) -> str:
        return str(await self.page.locator(":root").aria_snapshot())

    async def _take(self, step: Json) -> None:
        action, target = step["action"], step["target"]
        if action == "open":
            return await self._open(target)
        if action == "arrive":
            return await self._refuse_login_page()
        if action == "return":
            await self._refuse_failed_login()
            await self._open(target)
            await self._refuse_login_page()
            return self._observe(f"log in: the steps ran, and {target} then did not lead to the login")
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
        return None if action.startswith("expect") else await self._settle(_TICKS_PER_STEP)

    def _observe(self, text: str) -> None:
        self.seen["observed"].append(text[:200])

    async def _described(self, element: Any) -> str:
        from playwright.async_api import Error

        with suppress(Error):
            return " ".join((await element.evaluate(_DESCRIBE, timeout=1000)).split())
        return "an element that has since gone"

    async def _refuse_failed_login(self) -> None:
        """A login that worked has left its form, or has stored something in the browser without sending the form.

        Rails, Laravel and Flask renew their cookie when they show the form again, so a cookie alone shows nothing.
        """
        field, stored = self._password or (None, None)
        if not (field and await field.count()):
            return
        is_shown_again = _place(self.page.url) in self._form_places and await field.is_visible()
        if is_shown_again or await self._stored() == stored:
            raise LoggedOut("the login form is still there. Check the user and the password in browser.login")

    async def _refuse_login_page(self) -> None:
        asked, shown = (_place(url) for url in (self._asked, self.page.url))
        named = [_place(self.plan["url"] + path) for path in self.plan["login_paths"]]
        # A login that starts at the home page only says where the link to it is.
        is_login = (shown in named and shown != _place(self.plan["url"])) or _LOGIN_PATH.search(shown)
        if shown != asked and (is_login or await self.page.locator(_PASSWORD).filter(visible=True).count() == 1):
            raise LoggedOut(f"it redirects to the login at {shown or '/'}")

    async def _stored(self) -> Json:
        session = await self.page.evaluate("JSON.stringify(sessionStorage)")
        return {**await self.page.context.storage_state(indexed_db=True), "session": session}

    async def _await_element(self, action: str, target: str) -> Any:
        for _ in range(_TICKS_TO_WAIT):
            found = [locator for locator in self._locators(action, target) if await locator.count()]
            if bool(found) != (action == "expect no"):
                return found[0].first if found else None
            await self._settle(1)
        raise StepFailed("it is on the page" if action == "expect no" else "it is not on the page")

    def _locators(self, action: str, target: str) -> list[Any]:
        """The locators for `target`, with exact matches first."""
        page = self.page
        locators = [page.locator(target)] if target.startswith("css=") else []
        for exact in () if locators else (True, False):
            if action == "fill":
                locators += [page.get_by_label(target, exact=exact), page.get_by_placeholder(target, exact=exact)]
            else:
                roles = _CLICKABLE if action == "click" else ("button", "img")
                locators += [page.get_by_role(role, name=target, exact=exact) for role in roles]
                locators.append(page.get_by_text(target, exact=exact))
        return [locator.filter(visible=True) for locator in locators]

    async def _settle(self, ticks: int) -> None:
        from playwright.async_api import Error

        for _ in range(ticks):
            await self._await_quiet()
            try:
                await self.page.clock.run_for(_TICK_MILLISECONDS)
            except Error as error:
                # An error in a timer's function is raised here, and not in the page.
                self.note(f"page error: {error.message.removeprefix('Clock.run_for: ')}")
        await self._await_quiet()

    async def _await_quiet(self) -> None:
        """Wait until no request is pending. A request that stays open, as in long polling, is waited for only once."""
        began = quiet_since = time.monotonic()
        while time.monotonic() < min(began + _LONGEST_REQUEST_SECONDS, quiet_since + _QUIET_SECONDS):
            # A service worker that mocks a server may answer only once the page's clock has moved.
            only_data = all(request.resource_type in ("xhr", "fetch") for request in self._pending)
            if self.page.context.service_workers and only_data and time.monotonic() > began + _MOCKED_SECONDS:
                return
            await asyncio.sleep(0.01)
            if self._pending:
                quiet_since = time.monotonic()
        self._pending.clear()

    def _on_request(self, request: Any) -> None:
        # Turbo and Inertia send a form from a script, and get a page in answer.
        wants_page = request.resource_type == "document" or "text/html" in request.headers.get("accept", "")
        if request.method == "POST" and wants_page:
            self._form_places |= {_place(self.page.url), _place(request.url)}
        if request.resource_type not in ("eventsource", "media"):
            self._pending.add(request)

    def _on_console(self, message: Any) -> None:
        # A failed request is reported with its address, by the other listeners.
        if message.type != "error" or message.text.startswith("Failed to load resource"):
            return
        address = message.text.split("'")[1] if message.text.startswith("WebSocket connection to '") else ""
        if _is_outside(address):
            self.seen["offline"][urlsplit(address).hostname] = "websocket"
        else:
            self.note(f"console error: {message.text}")

    def _on_response(self, response: Any) -> None:
        if response.status >= 400 and urlsplit(response.url).path != "/favicon.ico":
            self.note(f"failed request: {response.request.method} {response.url} answered {response.status}")

    def _on_failure(self, request: Any) -> None:
        self._pending.discard(request)
        if _is_outside(request.url):
            self.seen["offline"][request.url.partition("?")[0][:200]] = request.resource_type
        elif request.failure != "net::ERR_ABORTED":
            self.note(f"failed request: {request.method} {request.url}: {request.failure}")


def _place(address: str) -> str:
    """The path, with the route that a single-page application keeps after the `#`."""
    parts = urlsplit(address)
    route = parts.fragment.partition("?")[0] if parts.fragment.startswith(("/", "!/")) else ""
    return (parts.path.rstrip("/") + (f"/#{route}" if route.strip("!/") else "")).rstrip("/")


def _shape(address: str) -> tuple[str, ...]:
    """What addresses of one kind of page share: the path without its numbers, and the names in the query."""
    return re.sub(r"\d+", "0", _place(address)), *sorted(parse_qs(urlsplit(address).query))


def _is_outside(address: str) -> bool:
    parts = urlsplit(address)
    return parts.scheme in ("http", "https", "ws", "wss") and parts.hostname not in _LOOPBACK


async def _load(browser: Any, plan: Json, wanted: Json, picture: Path) -> Json:
    from playwright.async_api import Error

    phone = wanted["phone"]
    context = await browser.new_context(
        viewport=_SCREENS[phone],
        is_mobile=phone,
        has_touch=phone,
        locale="en-US",
        timezone_id="UTC",
        ignore_https_errors=True,
        accept_downloads=False,
    )
    context.set_default_timeout(0)
    await context.add_init_script(_SAME_RANDOM_NUMBERS)
    await context.clock.install(time=wanted["now"] - 60)
    await context.clock.pause_at(wanted["now"])
    visit = Visit(await context.new_page(), plan)
    try:
        await asyncio.wait_for(visit.carry_out(wanted, picture), plan["seconds"])
    except TimeoutError:
        visit.note(f"page error: it did not finish loading in {plan['seconds']:.0f} s")
    except Error as error:
        visit.note(f"page error: {error.message.splitlines()[0]}")
    if "follow" in wanted and "status" in visit.seen and not visit.seen.get("failed_step", "").startswith("log in"):
        with suppress(TimeoutError):
            await asyncio.wait_for(visit.follow_links(**wanted["follow"]), plan["seconds"])
    await context.close()
    return visit.seen


def _answers(url: str) -> bool:
    parts = urlsplit(url)
    try:
        with socket.create_connection((parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)), 1):
            return True
    except OSError:
        return False


async def _start_product(plan: Json, log: Path) -> str:
    """Start the product and wait for it. Returns "" or why it does not answer. The sandbox ends it later."""
    with log.open("ab") as output:
        product = subprocess.Popen(plan["start"], stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    deadline = time.monotonic() + plan["seconds"]
    while not _answers(plan["url"]):
        if product.poll():
            return f"its command ended with exit {product.returncode}"
        if time.monotonic() > deadline:
            return f"nothing answered at {plan['url']} in {plan['seconds']:.0f} s"
        await asyncio.sleep(0.05)
    return ""


def _launcher(chromium: str, script: Path) -> str:
    """The program that starts Chromium. It is Chromium itself if the script's file system is mounted `noexec`."""
    script.write_text(_LAUNCHER.format(chromium=shlex.quote(chromium), features=_UNUSED_FEATURES))
    script.chmod(0o700)
    return str(script) if os.access(script, os.X_OK) else chromium


def _news(log: IO[bytes]) -> str:
    """The end of what the product has printed since the last call."""
    log.seek(max(log.tell(), os.fstat(log.fileno()).st_size - _LOG_BYTES))
    return log.read(_LOG_BYTES).decode(errors="replace")


def _report(folder: Path, number: int, report: Json) -> None:
    (folder / "report.new").write_text(json.dumps(report))
    (folder / "report.new").replace(folder / f"report-{number}.json")


async def _serve(plan: Json, folder: Path, log: IO[bytes]) -> None:
    from playwright.async_api import async_playwright

    if _answers(plan["url"]):
        return _report(folder, 0, {"not_started": f"another program already answers at {plan['url']}"})
    launcher = _launcher(plan["chromium"], folder / "chromium.sh")
    starting = asyncio.create_task(_start_product(plan, folder / "product.log"))
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=launcher, args=_ARGUMENTS)
        reason = await starting
        for number in itertools.count():
            while not (folder / f"ask-{number}.json").exists():
                await asyncio.sleep(0.03)
            if reason or (number and not _answers(plan["url"])):
                return _report(folder, number, {"not_started": reason or "it stopped answering", "log": _news(log)})
            loads = []
            for index, wanted in enumerate(json.loads((folder / f"ask-{number}.json").read_text())):
                picture = folder / f"{number}-{index}.png"
                seen = await _load(browser, plan, wanted, picture)
                # Vite answers 504 while it bundles a package that it has just discovered.
                if any(error.endswith("answered 504") for error in seen["errors"]):
                    seen = await _load(browser, plan, wanted, picture)
                loads.append({**seen, "log": _news(log)})
            _report(folder, number, {"loads": loads})


def main() -> None:
    folder = Path(__file__).parent
    plan = json.loads((folder / "plan.json").read_text())
    sys.path.append(plan["packages"])
    with (folder / "product.log").open("w+b", buffering=0) as log:
        asyncio.run(_serve(plan, folder, log))


if __name__ == "__main__":
    main()
