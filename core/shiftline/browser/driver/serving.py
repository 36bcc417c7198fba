"""Starts the product and Chromium, and answers requests for pages.

It reads `plan.json` in its folder. It then answers each `ask-N.json` that appears there with `report-N.json` and one
picture per load, until it is ended.
"""

import asyncio
import itertools
import json
import os
import shlex
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from .loading import Loader
from .visit import Json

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
_LOG_BYTES = 20_000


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
        loader = Loader(await playwright.chromium.launch(executable_path=launcher, args=_ARGUMENTS), plan)
        reason = await starting
        for number in itertools.count():
            while not (folder / f"ask-{number}.json").exists():
                await asyncio.sleep(0.03)
            if reason or (number and not _answers(plan["url"])):
                return _report(folder, number, {"not_started": reason or "it stopped answering", "log": _news(log)})
            loads = []
            for index, wanted in enumerate(json.loads((folder / f"ask-{number}.json").read_text())):
                seen = await loader.load(wanted, folder / f"{number}-{index}.png")
                loads.append({**seen, "log": _news(log)})
            _report(folder, number, {"loads": loads})


def main(folder: Path) -> None:
    plan = json.loads((folder / "plan.json").read_text())
    sys.path.append(plan["packages"])
    with (folder / "product.log").open("w+b", buffering=0) as log:
        asyncio.run(_serve(plan, folder, log))
