"""HTTP for forges and sources: one client, the wait that a server asks for, and downloading a picture."""

import time
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from shiftline.errors import Later, ShiftlineError, words_of
from shiftline.log import ignoring

if TYPE_CHECKING:
    from httpx import Client, Response

MOST_REDIRECTS = 3
_SECONDS, _DOWNLOAD_SECONDS = 30, 120
USUAL_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 60, 86_400


class NotFetched(ShiftlineError):
    """A picture cannot be downloaded, now or later. The message is a clause that can follow "because"."""


@cache
def client() -> "Client":
    from http.cookiejar import CookieJar, DefaultCookiePolicy

    import httpx

    # A session's cookie would outlive a token that has expired, and would reach other vaults of this process.
    return httpx.Client(timeout=_SECONDS, cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])))


def same_site(address: str, other: str) -> bool:
    """Whether both are web addresses with the same scheme, host and port."""
    with ignoring(ValueError, doing="read an address"):
        ours, theirs = urlsplit(address), urlsplit(other)
        return ours.scheme in ("http", "https") and ours[:2] == theirs[:2]
    return False


def retry_time(response: "Response") -> float | None:
    """When the server's `Retry-After` says to call again, if it does. That is at most a day from now."""
    seconds = retry_seconds(response.headers.get("retry-after", ""))
    return None if seconds is None else time.time() + seconds


def retry_seconds(wait: str) -> float | None:
    """The wait that a value such as "90", "1.5s" or a date asks for. That is at most a day."""
    from email.utils import parsedate_to_datetime

    if wait := wait.strip():
        with ignoring(ValueError, doing="read Retry-After"):
            if wait[0].isdigit():
                return min(float(wait.removesuffix("s")), _LONGEST_WAIT_SECONDS)
            return min(parsedate_to_datetime(wait).timestamp() - time.time(), _LONGEST_WAIT_SECONDS)
    return None


def raise_if_down(response: "Response", server: str = "") -> None:
    """Raises `Later` for a server's error or a rate limit, with the time to call again if there is one."""
    status, server = response.status_code, server or response.url.host
    if status == 429:
        raise Later(f"The rate limit of {server} is reached.", retry_time(response) or time.time() + USUAL_WAIT_SECONDS)
    if status == 408 or status >= 500:
        raise Later(f"{server} answers {status}.", retry_time(response))


def download(
    address: str, most_bytes: int, login: Mapping[str, str] | None = None, *, home: str = "", needs_tls: bool = True
) -> bytes:
    """Fetch a picture. It may redirect to an object store, which must use TLS unless `needs_tls` is off.

    Only the site of `home`, or else of `address`, is given the `login`.
    """
    import httpx

    place = address
    try:
        for _ in range(MOST_REDIRECTS + 1):
            if needs_tls and not (same_site(place, address) or place.startswith("https://")):
                raise NotFetched("its address is not one that Shiftline follows")
            with client().stream(
                "GET", place, headers=login if same_site(place, home or address) else None
            ) as response:
                if not response.next_request:
                    return _content(response, most_bytes)
                place = str(response.next_request.url)
    except httpx.InvalidURL:
        raise NotFetched("its address is not valid") from None
    except httpx.HTTPError as error:
        raise Later(f"A picture cannot be reached: {words_of(error)}.") from None
    raise NotFetched("its address keeps redirecting")


def _content(response: "Response", most_bytes: int) -> bytes:
    raise_if_down(response)
    if not response.is_success:
        raise NotFetched(f"its address answers {response.status_code}")
    if response.headers.get("content-type", "").startswith("text/html"):
        raise NotFetched("its address gives a web page, which may be asking for a login")
    content, deadline = bytearray(), time.monotonic() + _DOWNLOAD_SECONDS
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > most_bytes or time.monotonic() > deadline:
            raise NotFetched(f"it is over {most_bytes // 10**6} MB, or took too long")
    return bytes(content)
