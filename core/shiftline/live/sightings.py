"""Whether a change is really being served. Every address comes from the config, and none from a ticket or a page."""

import html
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from shiftline.config import Config
from shiftline.config.product import PLACEHOLDERS
from shiftline.errors import SharedFailure, words_of
from shiftline.journal.evidence import Sighting
from shiftline.repo.branch_names import branch_of
from shiftline.sandbox.base import Command
from shiftline.secrets import without_login
from shiftline.trees.clean import clean_tree
from shiftline.trees.making import Trees
from shiftline.trees.manifests import named_by

MAX_PAGE_CHARS = 5_000_000
_FETCH_SECONDS = 10
_LONGEST_GAP_SECONDS = 5
_REDIRECTS = 5
_COMMIT = re.compile(r"(?<![0-9a-f])[0-9a-f]{7,64}(?![0-9a-f])")


@dataclass(frozen=True)
class Awaited:
    """A page passes if it shows one of `commits`, whole or shortened, or else `text`."""

    commits: Callable[[], Sequence[str]]
    text: str

    def found_in(self, page: str) -> str | None:
        shown = set(_COMMIT.findall(page.lower()))
        for commit in self.commits():
            if any(map(commit.startswith, shown)):
                return commit[:7]
        readable = " ".join(html.unescape(page).split())
        return f'"{self.text}"' if self.text and " ".join(self.text.split()) in readable else None

    def __str__(self) -> str:
        return f"{self.commits()[0][:7]}" + (f' or "{self.text}"' if self.text else "")


def address_for(template: str, ticket: str, commit: str, branch: str = "") -> str:
    """Fill in an address's placeholders. In the host name, which cannot hold a slash, the branch is its slug."""
    branch = branch or branch_of(ticket)
    slug = branch.lower().replace("/", "-")
    values = dict(zip(PLACEHOLDERS, (quote(branch), slug, ticket, commit), strict=True))
    host, path = re.split(r"(?<![:/])(?=[/?#]|$)", template, maxsplit=1)
    return re.sub(r"\{(\w+)\}", lambda name: values[name[1]], host.replace("{branch}", slug) + path)


def staging_files(config: Config, paths: Sequence[str]) -> list[str]:
    """Those of `paths` that the staging command names. A change to them would run with the network and secrets."""
    return sorted(named_by(config.live.staging or "", config.product.folder) & set(paths))


def stage(trees: Trees, ticket: str, commit: str, setup: str, cancelled: Callable[[], bool]) -> Sighting:
    live = trees.config.live
    if missing := [name for name in live.secrets if not trees.secrets.variable(name)]:
        raise SharedFailure(
            f"staging:{missing[0]}",
            f"Staging needs ${missing[0]}, which is not set.",
            "Put it in the environment file.",
        )
    env = {name: trees.secrets.variable(name) for name in live.secrets}
    env |= {
        "SHIFTLINE_TICKET": ticket,
        "SHIFTLINE_BRANCH": trees.mirror.names.of(ticket),
        "SHIFTLINE_COMMIT": commit,
    }
    with clean_tree(trees, commit, setup, cancelled) as tree:
        result = trees.sandbox.run(tree, Command(live.staging or "", network=True, env=env, cancelled=cancelled))
    if result.ok:
        return Sighting(stage="staging", passed=True, text=f"staging ran in {result.seconds:.1f} s")
    return Sighting(stage="staging", passed=False, text=f"staging failed ({result.ending})", detail=result.output)


def await_page(
    stage: str, address: str, awaited: Awaited, seconds: float, raise_if_stopped: Callable[[], None]
) -> Sighting:
    """Fetch until the page passes or the time is up. `raise_if_stopped` raises to give up."""
    deadline, gap, shown = time.monotonic() + seconds, 0.25, without_login(address)
    while True:
        raise_if_stopped()
        page, fault = _fetch(address)
        if found := awaited.found_in(page):
            return Sighting.model_validate({"stage": stage, "passed": True, "text": f"{shown} shows {found}"})
        if time.monotonic() >= deadline:
            text = f"{shown} did not show {awaited} in {seconds:g} s"
            detail = fault or f"The page begins: {' '.join(page[:2000].split())[:300]}"
            return Sighting.model_validate({"stage": stage, "passed": False, "text": text, "detail": detail})
        wake, gap = min(time.monotonic() + gap, deadline), min(gap * 2, _LONGEST_GAP_SECONDS)
        while time.monotonic() < wake:
            raise_if_stopped()
            time.sleep(0.25)


def _fetch(address: str) -> tuple[str, str]:
    """The page, or why there is none."""
    import httpx

    deadline = time.monotonic() + _FETCH_SECONDS
    try:
        with httpx.Client(timeout=_FETCH_SECONDS, headers={"Cache-Control": "no-cache"}) as client:
            request = client.build_request("GET", address)
            for _ in range(_REDIRECTS):
                response = client.send(request, stream=True)
                following = response.next_request
                if not following or (following.url.host, following.url.port) != (request.url.host, request.url.port):
                    break
                response.close()
                request = following
            if not response.is_success:
                elsewhere = " Redirects to other sites are not followed." if response.is_redirect else ""
                return "", f"It answers HTTP {response.status_code}.{elsewhere}"
            page = ""
            for text in response.iter_text():
                page += text
                if len(page) > MAX_PAGE_CHARS or time.monotonic() > deadline:
                    break
            return page, ""
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return "", f"It cannot be fetched: {words_of(error)}."
