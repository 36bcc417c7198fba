"""Requests to a forge: its token, its paging and its rate limits."""

import os
import time
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from shiftline.config import Forge
from shiftline.errors import Later, ShiftlineError

if TYPE_CHECKING:
    from httpx import Client, Response

_SECONDS, _MOST_PAGES = 30, 50
# Until when each forge has asked not to be called.
_limited: dict[str, float] = {}


class Declined(ShiftlineError):
    """The forge has answered, and said no."""

    def __init__(self, status: int, said: str) -> None:
        super().__init__(f"the forge answers {status}: {said.rstrip('.')}.")
        self.status, self.said = status, said


class Rest:
    """Paths are taken from the repository's own."""

    def __init__(self, settings: Forge) -> None:
        site = (settings.url or "https://api.github.com").rstrip("/")
        self._root = site if settings.kind == "github" else f"{site.removesuffix('/api/v1')}/api/v1"
        self._settings = settings

    def __call__(self, method: str, path: str, body: Any = None) -> Any:
        return _content(self._send(method, path, body))

    def pages(self, path: str, key: str = "", **query: str) -> Iterator[Any]:
        """A page is asked for by its number, since the token would follow a link to any address."""
        size = {"per_page": "100"} if self._settings.kind == "github" else {"limit": "50"}
        for page in range(1, _MOST_PAGES + 1):
            response = self._send("GET", path, None, {**query, **size, "page": str(page)})
            yield from (_content(response)[key] if key else _content(response)) or ()
            if "next" not in response.links:
                return
        raise ShiftlineError(f"The forge has over {_MOST_PAGES} pages of {path}.")

    def _send(self, method: str, path: str, body: Any, query: dict[str, str] | None = None) -> "Response":
        import httpx

        if not (token := os.environ.get(self._settings.token_env, "").strip()):
            raise ShiftlineError(f"The forge needs a token in ${self._settings.token_env}, which is not set.")
        if (until := _limited.get(self._root, 0)) > time.time():
            raise Later(f"The forge's rate limit lasts until {time.strftime('%H:%M', time.localtime(until))}.", until)
        url, headers = f"{self._root}/repos/{self._settings.repo}{path}", {"Authorization": f"token {token}"}
        try:
            response = _client().request(method, url, json=body, params=query, headers=headers)
        except httpx.HTTPError as error:
            raise Later(f"The forge cannot be reached: {error or type(error).__name__}.") from None
        if response.is_success:
            return response
        status, told = response.status_code, response.headers
        if status == 429 or (status == 403 and ("retry-after" in told or told.get("x-ratelimit-remaining") == "0")):
            wait, reset = told.get("retry-after", ""), told.get("x-ratelimit-reset", "")
            _limited[self._root] = (
                time.time() + int(wait) if wait.isdecimal() else int(reset) if reset.isdecimal() else time.time() + 60
            )
            raise Later("The forge's rate limit is reached.", _limited[self._root])
        if status >= 500:
            raise Later(f"The forge answers {status}.")
        said = _content(response) if "json" in told.get("content-type", "") else {}
        raise Declined(
            status, str(said.get("message") or said.get("details", {}).get("message") or response.reason_phrase)[:300]
        )


@cache
def _client() -> "Client":
    import httpx

    return httpx.Client(timeout=_SECONDS, headers={"Accept": "application/json"})


def _content(response: "Response") -> Any:
    try:
        return response.json() if response.content else {}
    except ValueError:
        raise ShiftlineError("The forge's answer is not JSON. Check forge.url.") from None
