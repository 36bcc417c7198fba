"""Following the product's own links, to find the pages that a change shows on."""

import asyncio
import hashlib
import re
from contextlib import suppress

from . import scripts
from .addresses import shape
from .visit import Visit

# Following such a link would end the session or remove data, or it leads to a file.
_NOT_FOLLOWED = re.compile(
    r"(?i)(log|sign)[-_]?(out|off)|delete|destroy|remove|\.(css|js|json|xml|pdf|zip|csv|png|jpe?g|gif|svg)($|\?)"
)


async def follow_links(visit: Visit, paths: list[str], most: int, goes_further: bool) -> None:
    """Open `paths`, and if it `goes_further` the product's own links, nearest first. Notes what each page shows."""
    from playwright.async_api import Error

    root = visit.plan["url"]
    waiting = [*([visit.page.url] if goes_further else []), *(root + path for path in paths)]
    tried: set[object] = set()
    while waiting and len(tried) < most:
        address = waiting.pop(0)
        path, kind = address.removeprefix(root), shape(address) if goes_further else address
        if not address.startswith(f"{root}/") or kind in tried or _NOT_FOLLOWED.search(path):
            continue
        tried.add(kind)
        # One page that hangs must not use up the time of the others.
        with suppress(Error, TimeoutError):
            links = await asyncio.wait_for(_reach(visit, path), visit.plan["seconds"] / 3)
            if goes_further:
                # A list's filters and pages are many, and seldom render anything new.
                waiting = sorted([*waiting, *links], key=lambda link: "?" in link)


async def _reach(visit: Visit, path: str) -> list[str]:
    """Open a page and note it, unless it leads out of the product. Returns its links."""
    page, root = visit.page, visit.plan["url"]
    visit.seen["errors"] = []
    # An address that differs only after its `#` would not be loaded anew.
    if "#" in path:
        await page.goto("about:blank")
    await visit.open(path)
    if not page.url.startswith(f"{root}/"):
        return []
    marks, links = await visit.marks(), await page.evaluate(scripts.LINKS)
    await page.evaluate(scripts.HIDE, visit.plan["hide"])
    reached = {
        "asked": path,
        "path": page.url.removeprefix(root),
        "status": visit.seen["status"],
        "marks": marks,
        "errors": visit.seen["errors"][:],
        "text": hashlib.sha256((await visit.content()).encode(errors="replace")).hexdigest(),
        "picture": hashlib.sha256(await visit.screenshot()).hexdigest(),
    }
    visit.seen["reached"].append(reached)
    return list(links)
