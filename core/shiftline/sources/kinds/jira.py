"""The issues that a query finds in Jira Cloud or Jira Data Center."""

import re
from base64 import b64encode
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlsplit

from shiftline.errors import Later, ShiftlineError, words_of
from shiftline.journal.events import IssueTaken
from shiftline.log import ignoring
from shiftline.sources.jira_text import as_document, markdown_of
from shiftline.sources.protocol import MAX_ITEMS, Access, Item, Picture, TicketSource
from shiftline.vault.pictures import ENDINGS
from shiftline.web import client, raise_if_down

_FIELDS, _PAGE_SIZE = "summary,description,status,attachment", 100
# A token with scopes works only at this host, and not at the site's own.
_GATEWAY = "api.atlassian.com"


class Refused(ShiftlineError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Jira(TicketSource):
    """An account's mail address means Jira Cloud, since Data Center takes a token alone."""

    def __init__(self, access: Access) -> None:
        super().__init__(access)
        settings, variable = access.config.sources[access.name], access.vault.secrets.variable
        self._table, self._token_name, self._query = f"[sources.{access.name}]", settings.token_env, settings.query
        self._root = (settings.url or variable("JIRA_URL").strip()).rstrip("/")
        email, token = settings.email or variable("JIRA_EMAIL").strip(), variable(settings.token_env).strip()
        if not re.fullmatch(r"https?://[^\s@\[\]]+", self._root):
            raise ShiftlineError(f'Set `url` under {self._table}, as in url = "https://acme.atlassian.net".')
        if not re.fullmatch(r"[!-~]+", token):
            raise ShiftlineError(f"Jira needs a token in ${settings.token_env}, which is not set to one.")
        self._host = urlsplit(self._root).hostname or ""
        if not email and self._host.endswith((".atlassian.net", _GATEWAY)):
            raise ShiftlineError(f"Jira Cloud needs `email` under {self._table}: that of the token's account.")
        self._is_cloud = bool(email)
        login = f"Basic {b64encode(f'{email}:{token}'.encode()).decode()}" if email else f"Bearer {token}"
        self._login = {"Authorization": login}
        # Without `failFast`, Cloud leaves out a field that it fails to load, which would look like an edit.
        self._wanted = {"fields": _FIELDS} | ({"failFast": "true"} if email else {})
        self._downloads: dict[str, dict[str, str]] = {}

    def items(self) -> Iterator[Item]:
        self._try_login()
        found: list[Any] = []
        for page in self._pages():
            found += page
            if len(found) > MAX_ITEMS:
                raise ShiftlineError(f"The query finds over {MAX_ITEMS:,} issues. Add `AND statusCategory != Done`.")
        if not re.search(r"(?i)\border\s+by\b", self._query or ""):
            found.sort(key=lambda issue: int(issue["id"]))
        return map(self._item, found)

    def look_up(self, id: str) -> Item | None:
        try:
            return self._item(self._call("GET", f"/issue/{quote(id, safe='')}", **self._wanted))
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return None

    def id_of(self, taken: IssueTaken) -> str | None:
        # Every site numbers its issues from 10000.
        return super().id_of(taken) if taken.url.startswith(f"{self._site}/browse/") else None

    def pictures(self, item: Item) -> Iterator[Picture]:
        return (Picture.fetched(name, address, self._login) for name, address in self._downloads[item.id].items())

    def post(self, id: str, text: str) -> None:
        body = {"body": as_document(text) if self._is_cloud else text}
        try:
            self._call("POST", f"/issue/{quote(id, safe='')}/comment", body)
        except Refused:
            self._try_login()
            if self.look_up(id):
                raise

    def try_rights(self, item: Item | None, *, posts: bool) -> None:
        # Cloud's search finds nothing, and gives no error, for an account that may see no project.
        needed = {"BROWSE_PROJECTS": "Browse Projects"} | ({"ADD_COMMENTS": "Add Comments"} if posts else {})
        query = ({"issueId": item.id} if item else {}) | ({"permissions": ",".join(needed)} if self._is_cloud else {})
        rights = self._call("GET", "/mypermissions", **query)["permissions"]
        for key, name in needed.items():
            if not rights.get(key, {}).get("havePermission"):
                raise ShiftlineError(f"The account lacks Jira's permission {name}{f' on {item.key}' if item else ''}.")

    def _try_login(self) -> None:
        """With a bad token, other calls are answered as for an anonymous user, to whom every issue seems gone."""
        self._call("GET", "/myself")

    @cached_property
    def _site(self) -> str:
        """The address at which people open the issues."""
        return str(self._call("GET", "/serverInfo")["baseUrl"]) if self._host == _GATEWAY else self._root

    def _pages(self) -> Iterator[list[Any]]:
        query = {"jql": self._query or "", "maxResults": str(_PAGE_SIZE), **self._wanted}
        position: dict[str, str] = {}
        # The server may give fewer issues than were asked for, and Cloud even none, before the last page.
        for _ in range(MAX_ITEMS // 10):
            page = self._call("GET", "/search/jql" if self._is_cloud else "/search", **query, **position)
            issues = page.get("issues") or []
            yield issues
            reached = page.get("startAt", 0) + len(issues)
            if self._is_cloud and page.get("nextPageToken") and not page.get("isLast"):
                if page["nextPageToken"] == position.get("nextPageToken"):
                    break
                position = {"nextPageToken": page["nextPageToken"]}
            elif not self._is_cloud and issues and reached < page["total"]:
                position = {"startAt": str(reached)}
            else:
                return
        raise ShiftlineError("Jira's search gives page after page, with no end.")

    def _item(self, issue: Any) -> Item:
        fields, id = issue["fields"], str(issue["id"])
        downloads, others = dict[str, str](), []
        for attached in sorted(fields.get("attachment") or (), key=lambda attached: int(attached["id"])):
            file, number = attached["filename"], int(attached["id"])
            if file.lower().endswith(ENDINGS):
                name = quote(file, safe="")
                downloads[f"{number}-{name}" if name in downloads else name] = self._address(number, name)
            else:
                others.append(file)
        self._downloads[id] = downloads
        body = markdown_of(fields.get("description"))
        body += f"\n\nAlso attached in Jira: {', '.join(others)}" if others else ""
        is_done = ((fields.get("status") or {}).get("statusCategory") or {}).get("key") == "done"
        url = f"{self._site}/browse/{issue['key']}"
        return Item(id, fields.get("summary") or "", body, url, issue["key"], is_done, tuple(downloads))

    def _address(self, number: int, name: str) -> str:
        """Where an attachment is. The address in the answer is not used, since the token goes only to `url`."""
        if self._is_cloud:
            return f"{self._root}/rest/api/3/attachment/content/{number}"
        return f"{self._root}/secure/attachment/{number}/{name}"

    def _call(self, method: str, path: str, body: Any = None, **query: str) -> Any:
        import httpx

        url = f"{self._root}/rest/api/{3 if self._is_cloud else 2}{path}"
        headers = {**self._login, "Accept": "application/json"}
        try:
            response = client().request(method, url, params=query, json=body, headers=headers)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Later(f"{self._root} cannot be reached: {words_of(error)}.") from None
        raise_if_down(response)
        said = None
        with ignoring(ValueError, doing="read Jira's answer"):
            said = response.json()
        if response.is_success and isinstance(said, dict):
            return said
        raise Refused(response.status_code, self._cause(response.status_code, path, said))

    def _cause(self, status: int, path: str, said: Any) -> str:
        told = said if isinstance(said, dict) else {}
        words = " ".join(map(str, [*told.get("errorMessages", ()), *(told.get("errors") or {}).values()]))
        words = (words or str(told.get("message", "")))[:400]
        if status == 401:
            wrong = "It is wrong, has expired or lacks a scope" if self._is_cloud else "It is wrong or has expired"
            email = "is not that of `email`" if self._is_cloud else "is for Jira Cloud, which also needs `email`"
            return f"Jira refuses the token in ${self._token_name}. {wrong}, or it {email} under {self._table}."
        if status == 403 and path == "/myself":
            advice = "Check that it has access to Jira, and sign in once with a browser in case it is locked."
            return f"Jira refuses the account of the token in ${self._token_name}. {advice} {words}".strip()
        if status == 400 and path.startswith("/search"):
            advice = f"Check `query` under {self._table}, and that the account has the permission Browse Projects."
            return f"Jira refuses the query: {words} {advice}"
        if status < 400 or (status in (404, 410) and not path.startswith("/issue/")):
            kind = "Jira Cloud (Data Center takes no `email`)" if self._is_cloud else "Jira Data Center"
            return f"{self._root} does not answer as {kind}. Set `url` under {self._table} to the site's address."
        return f"Jira answers {status}. {words}".strip()


SOURCE = Jira
