"""Requests to a forge: its token, its paging, its redirects and its rate limits."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from shiftline import web
from shiftline.errors import Later, ShiftlineError, words_of
from shiftline.forge.answers import Answer, Answers
from shiftline.secrets import Secrets

if TYPE_CHECKING:
    from httpx import URL, Response

_MOST_PAGES = 50
_LONGEST_WAIT_SECONDS = 3600
_MOST_DOWNLOAD_BYTES = 10_000_000
# For each forge: when its rate limit ends, and how many times in a row that limit was reached.
_limited: dict[str, tuple[float, int]] = {}


class Declined(ShiftlineError):
    """The forge was reached, and refused the request."""

    def __init__(self, status: int, said: str) -> None:
        super().__init__(f"the forge answers {status}: {said.rstrip('.')}.")
        self.status, self.said = status, said


@dataclass(frozen=True)
class Api:
    """Where a repository is in a forge's API, and how that API is called."""

    root: str
    repository: str
    token_env: str
    token_header: tuple[str, str] = ("Authorization", "token {}")
    page_size: tuple[str, int] = ("per_page", 100)
    headers: Mapping[str, str] = field(default_factory=dict)
    keeps_answers: bool = True


class Rest:
    """A client for one repository. Paths are relative to that repository's address in the API."""

    def __init__(self, api: Api, secrets: Secrets, answers: Answers | None = None) -> None:
        self.api = api
        self._secrets = secrets
        self._answers = answers if api.keeps_answers else None

    def __call__(self, method: str, path: str, body: Any = None, *, accept: str = "", **query: str) -> Any:
        return _content(self._send(method, path, body, query, accept))

    def pages(self, path: str, key: str = "", **query: str) -> Iterator[Any]:
        """The items of every page. Pages are requested by number, since following a link could leak the token."""
        name, size = self.api.page_size
        for page in range(1, _MOST_PAGES + 1):
            response = self._send("GET", path, None, {**query, name: str(size), "page": str(page)})
            yield from (_content(response)[key] if key else _content(response)) or ()
            if "next" not in response.links and not response.headers.get("x-next-page"):
                return
        raise ShiftlineError(f"The forge has over {_MOST_PAGES} pages of {path}.")

    def download(self, address: str) -> bytes:
        """A file that the forge stores. It may redirect to an object store, which is not given the token."""
        return web.download(address, _MOST_DOWNLOAD_BYTES, self._headers(), home=self.api.root, needs_tls=False)

    def _headers(self) -> dict[str, str]:
        if not (token := self._secrets.variable(self.api.token_env).strip()):
            raise ShiftlineError(f"The forge needs a token in ${self.api.token_env}, which is not set.")
        name, template = self.api.token_header
        return {name: template.format(token), **self.api.headers}

    def _send(self, method: str, path: str, body: Any, query: dict[str, str], accept: str = "") -> "Response":
        until, times = _limited.get(self.api.root, (0, 0))
        if until > time.time():
            raise Later(f"The forge's rate limit lasts until {time.strftime('%H:%M', time.localtime(until))}.", until)
        response = self._request(method, path, body, query, accept)
        if response.is_success:
            _limited.pop(self.api.root, None)
            return response
        if (status := response.status_code) != 429:
            web.raise_if_down(response, "The forge")
        said = _content(response) if "json" in response.headers.get("content-type", "") else {}
        message = _cause(said if isinstance(said, dict) else {}) or response.reason_phrase
        if end := _end_of_rate_limit(response, message, times):
            _limited[self.api.root] = end, times + 1
            raise Later("The forge's rate limit is reached.", end)
        raise Declined(status, message)

    def _request(self, method: str, path: str, body: Any, query: dict[str, str], accept: str) -> "Response":
        """Send a request. A redirect, as from a renamed repository, is followed only on the forge's own host."""
        import httpx

        headers = self._headers() | {"Accept": accept or "application/json"}
        url = httpx.URL(f"{self.api.root}{self.api.repository}{path}")
        for _ in range(web.MOST_REDIRECTS + 1):
            url = url.copy_merge_params(query) if query else url
            try:
                response = self._exchange(method, url, body, dict(headers))
            except httpx.HTTPError as error:
                raise Later(f"The forge cannot be reached: {words_of(error)}.") from None
            if not response.next_request:
                return response
            moved = response.next_request.url
            if (moved.scheme, moved.netloc) != (url.scheme, url.netloc):
                site = f"{moved.scheme}://{moved.netloc.decode()}"
                raise ShiftlineError(f"The forge redirects to {site}, which is not given the token. Check forge.url.")
            url = moved
        raise ShiftlineError("The forge keeps redirecting. Check forge.url and forge.repo.")

    def _exchange(self, method: str, url: "URL", body: Any, headers: dict[str, str]) -> "Response":
        import httpx

        answers, key = self._answers if method == "GET" else None, f"{headers} {url}"
        if earlier := answers.get(key) if answers else None:
            headers["If-None-Match"] = earlier.etag
        response = web.client().request(method, url, json=body, headers=headers)
        if earlier and response.status_code == 304:
            # A full last page is fetched again, since its ETag stays the same when a further page is added.
            if "next" in earlier.link or not _is_full(earlier, url):
                return httpx.Response(200, headers={"link": earlier.link}, text=earlier.text)
            del headers["If-None-Match"]
            response = web.client().request(method, url, headers=headers)
        if answers and response.status_code == 200 and (etag := response.headers.get("etag")):
            answers.keep(key, Answer(etag=etag, link=response.headers.get("link", ""), text=response.text))
        return response


def _is_full(page: Answer, url: "URL") -> bool:
    """Whether the page is a bare list of full length. Other pages hold the total, so their ETags change with it."""
    size = url.params.get("per_page") or url.params.get("limit")
    return bool(size) and page.text.startswith("[") and len(json.loads(page.text)) >= int(size)


def _cause(said: dict[str, Any]) -> str:
    """The message of an error response, with the causes that a 422 lists in a separate field."""
    message = said.get("message") or (said.get("details") or {}).get("message")
    message = message or said.get("error_description") or said.get("error")
    errors = said.get("errors") or []
    if isinstance(message, dict):
        message = [f"{name} {_joined(causes)}" for name, causes in message.items()]
    if scope := said.get("scope"):
        errors = [f"it needs one of the scopes {scope}"]
    causes = [
        error.get("message") or f"{error.get('field') or error.get('resource')} is {error.get('code')}"
        if isinstance(error, dict)
        else error
        for error in (errors if isinstance(errors, list) else [errors])
    ]
    return ": ".join(filter(None, [_joined(message or ""), "; ".join(map(str, causes))]))[:500]


def _joined(words: object) -> str:
    return "; ".join(map(str, words)) if isinstance(words, list) else str(words)


def _end_of_rate_limit(response: "Response", message: str, times_before: int) -> float | None:
    """When to call again, or None if this is no rate limit. GitHub's secondary limit may show only in the message."""
    asked, reset = web.retry_time(response), response.headers.get("x-ratelimit-reset", "")
    used_up = response.headers.get("x-ratelimit-remaining") == "0"
    says_so = asked or used_up or re.search(r"(?i)rate limit|abuse detection", message)
    if not (response.status_code == 429 or (response.status_code == 403 and says_so)):
        return None
    if asked:
        return asked
    if used_up and reset.isdecimal():
        return int(reset)
    return time.time() + min(web.USUAL_WAIT_SECONDS << min(times_before, 10), _LONGEST_WAIT_SECONDS)


def _content(response: "Response") -> Any:
    try:
        return response.json() if response.content else {}
    except ValueError:
        raise ShiftlineError("The forge's answer is not JSON. Check forge.url.") from None
